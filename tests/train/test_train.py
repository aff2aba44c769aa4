import json
import re
import shutil
import sys

import numpy as np
import pytest
from pyarrow import parquet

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
    return out, api.train(api.load_corpus(small_corpus), out, gin_params=params, seed=support.SEED)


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
    import tensorflow as tf
    from tensorboard.backend.event_processing import event_accumulator

    out, summary = run
    events = event_accumulator.EventAccumulator(str(out / "tensorboard")).Reload()
    assert {"size/linked_vs_heuristic", "learner/loss"} <= set(events.Tags()["tensors"])
    assert "PPOAgent.num_epochs = 1" in (out / "operative_config.gin").read_text()
    assert "iteration 4, learner: loss=" in (out / "train.log").read_text()
    assert summary["checked_decisions"] > 50
    assert summary["flag"] == cli("flags", "--policy", out).out.strip()
    policy = policy_file.load(out / "saved_policy/policy.json")
    assert (policy.origin.llvm, policy.origin.lto, policy.feature_set) == (22, "none", "llvm")
    best = min(summary["history"], key=lambda judged: judged["linked_vs_heuristic"])
    log = (out / "train.log").read_text()
    batches = re.findall(r"iteration (\d+), learner: .* batches=(\d+)", log)
    taken = sum(int(count) for number, count in batches if int(number) <= best["iteration"])
    assert tf.saved_model.load(str(out / "saved_policy")).get_train_step() == taken > 0
    assert policy.profile["Call insts"] > 0.1


def test_a_run_resumes_only_on_its_own_inputs(
    run, small_corpus, template_corpus, tmp_path, cli, cli_json
):
    out = shutil.copytree(run[0], tmp_path / "run")
    assert "same inputs" in cli("train", template_corpus, "--out", out, status=2).err
    resumed = cli_json("train", small_corpus, "--out", out, *support.iterations(5))
    assert resumed["iterations"] == 5
    assert resumed["history"][:4] == run[1]["history"][:4]


def test_labels_are_a_table_that_is_learned_with_no_clang(
    run, small_corpus, tmp_path, cli, cli_json, monkeypatch
):
    path = tmp_path / "labels.parquet"
    assert cli_json("labels", run[0], "--out", path)["labels"] == run[1]["steps"]
    rows = [row for row in parquet.read_table(path).to_pylist() if row["bytes"]]
    small = next(row for row in rows if row["callee"].startswith("small"))
    assert (small["action"], small["heuristic_action"], small["project"]) == (1, 0, "small")
    assert small["caller"].split("_")[0] in small["module"] and small["callee_users"] >= 2

    with monkeypatch.context() as patch:
        patch.setenv("PATH", "")
        patch.setenv("COMPILER_OPT_CLANG", "/no/clang")
        updates = support.params("Training.updates_on_given_steps=4")
        summary = cli_json("train", path, "--out", tmp_path / "run", *support.QUICK, *updates)
    assert summary["gain"] > summary["start_gain"] and summary["saved_model"]
    assert ratio(api.evaluate(small_corpus, tmp_path / "run")) < 1
    mixed = cli("train", path, small_corpus, "--out", tmp_path / "other", status=2)
    assert "either labels or code" in mixed.err


def test_the_default_run_improves_the_shipped_policy_and_its_settings_replay_it(
    template_corpus, tmp_path, cli, cli_json, monkeypatch
):
    def policy_of(name, *options):
        monkeypatch.setenv("COMPILER_OPT_LABELS", str(tmp_path / f"{name}-store"))
        summary = cli_json("train", template_corpus, "--out", tmp_path / name, *options)
        weights = np.load(tmp_path / name / "checkpoint.npz")["average/kernel_0"].tobytes()
        return summary, weights, (tmp_path / name / "policy.json").read_text()

    summary, *first = policy_of("one", "--compiles", 12, "--jobs", 1, "--seed", support.SEED)
    shipped = api.evaluate(template_corpus, location.shipped("llvm"))
    assert summary["start_vs_heuristic"] == pytest.approx(ratio(shipped))
    assert ratio(summary) <= ratio(shipped) and summary["saved_model"]
    assert 12 <= summary["compiles"] < 24
    assert "engine" in parquet.read_table(tmp_path / "one/labels")["means"].to_pylist()
    config = ["--gin_file", tmp_path / "one/operative_config.gin", "--seed", support.SEED]
    assert policy_of("two", *config, "--jobs", 3)[1:] == tuple(first)


def test_a_worse_network_is_rolled_back_and_the_summary_says_that_nothing_was_added(
    run, small_corpus, tmp_path, cli, monkeypatch
):
    from compiler_opt.learn import ppo

    started_from, update = [], ppo._MeasuredLearner.update

    def ruin(learner):
        started_from.append(learner.network().layers[-1][1][0])
        metrics = update(learner)
        learner.roll_back(learner.network().leaning(-1000))
        return metrics

    monkeypatch.setattr(ppo._MeasuredLearner, "update", ruin)
    start = support.params(f"Training.warm_start='{run[0]}'", "Guard.max_soft_float_growth=0")
    said = cli("train", small_corpus, "--out", tmp_path, *start, *support.iterations(3)).out
    assert len(started_from) == 3 and len(set(started_from)) == 1
    assert "Training added nothing" in said


def test_the_saving_of_some_modules_is_set_against_their_part_of_the_link(
    run, small_corpus, tmp_path, cli_json
):
    link = ["--link_command", "clang-22 -fuse-ld=lld -shared -nostdlib {objects} -o {output}"]
    start = [f"Training.warm_start='{run[0]}'", "Training.held_out_fraction=0.3"]
    options = support.params(*start, "Training.algorithm=None", "Guard.max_soft_float_growth=0")
    corpus = support.extract(small_corpus.with_name("small"), tmp_path / "corpus", "-fPIC")
    summary = cli_json("train", corpus, "--out", tmp_path / "run", *link, *options)
    assert (summary["link"], summary["held_out"]["modules"]) == ("given", 1)
    for part in ("trained_on", "held_out"):
        assert 1 - ratio(summary[part]) == pytest.approx(1 - ratio(summary), rel=0.25)
    assert ratio(summary) < 0.99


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
    assert "Training added nothing" in said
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


def test_the_same_seed_gives_the_same_policy_whatever_the_jobs(
    template_corpus, tmp_path, cli, monkeypatch
):
    def weights(name, *options):
        monkeypatch.setenv("COMPILER_OPT_LABELS", str(tmp_path / f"{name}-store"))
        cli(
            "train",
            template_corpus,
            "--out",
            tmp_path / name,
            *FAST,
            *support.iterations(2),
            *options,
        )
        return np.load(tmp_path / name / "checkpoint.npz")["actor/kernel_0"].tobytes()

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
    assert ours.roles["default"].full_compile == shipped.roles["x86"].full_compile == "veto"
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
