import json
import shutil
import sys

import numpy as np
import pytest

from compiler_opt import api
from compiler_opt.advisor import advice
from compiler_opt.corpus import store
from compiler_opt.policy import location, model, policy_file
from tests import support

FAST = [*support.QUICK, *support.NO_EXPORT]


def ratio(sizes):
    return sizes["policy"]["linked"] / sizes["baseline"]["linked"]


@pytest.fixture(scope="module")
def run(small_corpus, tmp_path_factory):
    out = tmp_path_factory.mktemp("train") / "run"
    params = [*support.QUICK[1::2], "Schedule.iterations=4", "Training.held_out_fraction=0.3"]
    params += support.GROUPS_ONLY[1:]
    return out, api.train(api.load_corpus(small_corpus), out, gin_params=params)


def test_ppo_improves_on_its_warm_start(run, small_corpus, small_sources, tmp_path, cli_json):
    out, summary = run
    forced = {
        path.name: path.read_text().replace(
            "static int small", "__attribute__((always_inline)) static int small"
        )
        for path in small_sources.glob("*.c")
    }
    known_best = cli_json("evaluate", support.write(tmp_path, forced), "--policy", out)["baseline"][
        "linked"
    ]
    assert summary["history"][0]["linked_vs_heuristic"] == pytest.approx(1, abs=0.01)
    assert summary["policy"]["linked"] <= known_best < summary["baseline"]["linked"]
    assert (summary["trained_on"]["modules"], summary["held_out"]["modules"]) == (3, 1)
    assert ratio(summary["held_out"]) < 1
    assert api.evaluate(small_corpus, out)["policy"] == summary["policy"]


def test_what_a_run_leaves(run, cli):
    from tensorboard.backend.event_processing import event_accumulator

    out, summary = run
    events = event_accumulator.EventAccumulator(str(out / "tensorboard")).Reload()
    assert {"size/linked_vs_heuristic", "learner/loss"} <= set(events.Tags()["tensors"])
    assert "PPOAgent.num_epochs = 1" in (out / "operative_config.gin").read_text()
    assert summary["checked_decisions"] > 50
    assert summary["flag"] == cli("flags", "--policy", out).out.strip()
    policy = policy_file.load(out / "saved_policy/policy.json")
    assert (policy.origin.llvm, policy.origin.lto, policy.feature_set) == (22, "none", "llvm")
    assert policy.profile["Call insts"] > 0.1


def test_a_run_resumes_only_on_its_own_inputs(
    run, small_corpus, template_corpus, tmp_path, cli, cli_json
):
    out = shutil.copytree(run[0], tmp_path / "run")
    assert "same inputs" in cli("train", template_corpus, "--out", out, status=2).err
    resumed = cli_json("train", small_corpus, "--out", out, *support.iterations(5))
    assert resumed["iterations"] == 5
    assert resumed["history"][:4] == run[1]["history"][:4]


def test_another_runs_steps_are_learned_without_a_compile(run, small_corpus, tmp_path, cli_json):
    borrowed = [
        "--gin_param",
        f"Training.steps_from='{run[0]}'",
        "--gin_param",
        "Training.updates_on_given_steps=3",
    ]
    summary = cli_json(
        "train", small_corpus, "--out", tmp_path, *support.QUICK, *support.iterations(0), *borrowed
    )
    assert (summary["compiles"], summary["beats_heuristic"]) == (0, True)


def test_a_checkpoint_is_never_unpickled(run, small_corpus, tmp_path, cli):
    class Trap:
        def __reduce__(self):
            return (tmp_path / "sprung").touch, ()

    out = shutil.copytree(run[0], tmp_path / "run")
    np.savez(out / "checkpoint.npz", state=np.array([Trap()], object))
    assert "damaged" in cli("train", small_corpus, "--out", out, status=2).err
    assert not (tmp_path / "sprung").exists()


def test_cloning_alone_says_that_it_saves_nothing(small_corpus, tmp_path, cli):
    said = cli("train", small_corpus, "--out", tmp_path, "--gin_file", "bc.gin", *FAST).out
    assert "No candidate beat the heuristic" in said
    assert "-fpass-plugin" not in said
    assert ratio(json.loads((tmp_path / "summary.json").read_text())) == 1


def test_the_channel_route_trains_too(template_corpus, tmp_path, cli):
    said = cli(
        "train",
        template_corpus,
        "--out",
        tmp_path,
        "--route",
        "channel",
        *support.QUICK,
        *support.iterations(4),
    ).out
    assert "smaller than with clang's heuristic" in said
    assert "Through the channel" in said


def test_the_same_seed_gives_the_same_policy_whatever_the_jobs(template_corpus, tmp_path, cli):
    def weights(name, *options):
        cli(
            "train",
            template_corpus,
            "--out",
            tmp_path / name,
            *FAST,
            *support.iterations(2),
            *options,
        )
        return np.load(tmp_path / name / "checkpoint.npz")["learner_0"].tobytes()

    assert weights("a", "--jobs", 1) == weights("b", "--jobs", 3) != weights("c", "--seed", 1)


def test_a_loss_that_is_no_number_stops_the_run_and_keeps_the_best(small_corpus, tmp_path, cli):
    diverging = ["--gin_param", "PPO.learning_rate=1e30", *support.iterations(5)]
    assert (
        "not a number"
        in cli("train", small_corpus, "--out", tmp_path, *FAST, *diverging, status=1).err
    )
    assert ratio(api.evaluate(small_corpus, tmp_path)) == 1


@pytest.mark.parametrize("hidden", [None, (8,)])
def test_a_run_starts_from_the_shipped_policy_in_the_shape_asked_for(
    hidden, template_corpus, tmp_path, cli, clang
):
    options = ["--gin_param", "Training.algorithm=None", *support.NO_EXPORT]
    options += ["--gin_param", f"Architecture.hidden_units={hidden}"] if hidden else []
    cli("train", template_corpus, "--out", tmp_path, *options)
    ours, shipped = map(policy_file.load, (tmp_path / "policy.json", location.shipped("extended")))
    if hidden:
        assert len(ours.network.layers[0][1]) == 8
    else:
        assert policy_file.to_json(ours)["network"] == policy_file.to_json(shipped)["network"]
    module, compiler = store.load(template_corpus).modules[0], support.compiler(clang)
    trace = compiler.run(module, advice.Request(model.HEURISTIC)).trace
    agreement = (ours.logits(trace.observations) > 0) == (shipped.logits(trace.observations) > 0)
    assert agreement.all()


def test_without_tf_agents_the_cure_is_named(small_corpus, tmp_path):
    script = (
        "import sys; sys.modules['tf_agents'] = None; from compiler_opt.cli import main; "
        f"print(main.main(['train', '{small_corpus}', '--out', '{tmp_path}']))"
    )
    done = support.run(sys.executable, "-c", script)
    assert done.stdout == "1\n"
    assert "--python 3.11" in done.stderr


def test_the_environment_is_valid_and_pays_the_bytes_saved(small_corpus, clang):
    from tf_agents.environments import utils

    from compiler_opt.advisor import advice

    module = api.load_corpus(small_corpus).modules[0]
    with api.environment(module) as environment:
        utils.validate_py_environment(environment, episodes=2)
        step = environment.reset()
        while not step.is_last():
            step = environment.step(np.int64(1))
    compiler = support.compiler(clang)
    sizes = [
        compiler.run(module, advice.Request(p)).contents.size
        for p in (model.HEURISTIC, support.POLICIES["always"])
    ]
    assert step.reward == sizes[0] - sizes[1] != 0
