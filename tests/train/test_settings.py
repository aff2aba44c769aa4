"""A setting takes effect, or the run is refused."""

import pytest

from compiler_opt.support import errors, gin_config
from compiler_opt.train.settings import Settings
from tests import support


@pytest.mark.parametrize(
    ("params", "name", "compiles"),
    [
        ([], "Credit", 3),
        (["Credit.compiles=5"], "Credit", 5),
        (["ProbeCredit.compiles=5"], "ProbeCredit", 5),
        (["Training.reward=@LinkCredit()", "LinkCredit.compiles=5"], "LinkCredit", 5),
    ],
)
def test_the_reward_is_the_one_with_the_settings(params, name, compiles):
    reward = Settings.parse([], params).reward
    assert (type(reward).__name__, reward.compiles) == (name, compiles)


@pytest.mark.parametrize(
    ("files", "params", "said"),
    [
        (["general.gin"], ["ProbeCredit.defers=True"], "ProbeCredit.defers would do nothing"),
        ([], ["ProbeCredit.compiles=5", "LinkCredit.compiles=6"], "LinkCredit.compiles would"),
        ([], ["ModuleReward.compiles=5"], "ModuleReward.compiles would do nothing"),
        (["es.gin"], ["Training.reward=@Credit()"], "a reward of its own"),
        ([], ["Training.roles={'no-lto': 'link'}"], "only 'full-compile'"),
        ([], ["Training.roles={'ful-link': 'veto'}"], "Training.roles cannot be"),
        ([], ["Training.proves_roles=True"], "needs Training.validation_projects"),
        ([], ["Training.algorithm=@Guard()"], "It takes a Algorithm"),
        ([], ["Architecture.features='all'"], "one of 'llvm', 'llvm16', 'extended'"),
        ([], ["Architecture.hidden_units=(8, 0)"], "hidden_units cannot be"),
        ([], ["Architecture.ignored='node_count'"], "ignored cannot be"),
        ([], ["PPO.learning_rate=0"], "learning_rate cannot be"),
        ([], ["PPO.batches=1.5"], "batches cannot be"),
        ([], ["Credit.group_fraction=2"], "group_fraction cannot be"),
        ([], ["import compiler_opt.rl.gin_external_configurables"], "module_reward.gin"),
        ([], ["include 'compiler_opt/rl/inlining/gin_configs/common.gin'"], "ml-compiler-opt"),
    ],
)
def test_a_setting_that_cannot_act_is_refused(files, params, said):
    with pytest.raises(errors.InputError, match=said):
        Settings.parse(files, params)


@pytest.mark.parametrize(
    ("params", "said"),
    [
        (["Training.reward=@ModuleReward()"], "none under LTO"),
        (["ProbeCredit.pooled_fraction=0.5"], "Set it to 0"),
        (["Training.lto_modes=['thin']"], "built without LTO"),
    ],
)
def test_a_setting_that_does_not_suit_the_build_is_refused(
    params, said, small_sources, tmp_path, cli
):
    words = ["train", small_sources / "one.c", "--cflags=-flto", "--out", tmp_path]
    assert said in cli(*words, *support.params(*params), status=2).err


@pytest.mark.parametrize("name", sorted(p.name for p in gin_config.FOLDER.glob("shipped*.gin")))
def test_a_shipped_recipe_parses(name):
    settings = Settings.parse(["shipped_labels.gin", name], [])
    assert settings.training.proves_roles == (name == "shipped_roles.gin")
    assert settings.reward.thrift


def test_an_old_runs_configuration_is_rewritten():
    old = (
        "import compiler_opt.collect.probe_credit\nimport compiler_opt.learn.dqn\n"
        "compiler_opt.runs.settings.Schedule.iterations = 7\n"
        "Training.heuristic_stages = \\\n    ['full-compile',\n     'full-link']\n"
    )
    settings = Settings.parse([], [], gin_config.upgraded(old))
    assert settings.schedule.iterations == 7
    assert settings.training.roles == {"full-compile": "heuristic", "full-link": "heuristic"}
