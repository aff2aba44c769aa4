"""Training for other code: several projects, each kind of LTO, and projects that select nothing."""

import pytest
from pyarrow import parquet

from compiler_opt import api
from compiler_opt.policy import policy_file, roles
from tests import support

QUICK = ["Cloning.steps=200", "credit/Cloning.steps=400", "credit/Cloning.averaging=10"]
QUICK += ["EngineCredit.group_fraction=1.0"]
JUDGES = "Training.validation_projects=['valid*']"


@pytest.fixture(scope="module")
def projects(tmp_path_factory):
    """Three alike, and one for Arm in which no call can be inlined."""
    folder = tmp_path_factory.mktemp("projects")
    sources = {name: support.small_source(name, 2) for name in ("taught", "valid", "test")}
    sources["valid_arm"] = "int f(int x) { return x; }\n"
    return [
        support.extract(
            support.write(folder / "src" / name, {f"{name}.c": text}),
            folder / name,
            *["--target=thumbv7em-none-eabi"] * name.endswith("arm"),
        )
        for name, text in sources.items()
    ]


@pytest.fixture(scope="module")
def run(projects, tmp_path_factory):
    out = tmp_path_factory.mktemp("general") / "run"
    params = [*QUICK, JUDGES, "Training.test_projects=['test']", "Schedule.iterations=2"]
    return out, api.train(
        projects, out, gin_files=["shipped_labels.gin"], gin_params=params, seed=support.SEED
    )


def shipped(gin_file, labels, projects, folder, cli_json, *params):
    """Fits a policy to a run's labels and sets its roles, as the shipped recipe does."""
    settings = ["--gin_file", gin_file, *support.params(*QUICK), "--seed", support.SEED]
    cli_json("train", labels / "labels", "--out", folder / "fit", *settings)
    settings += ["--gin_file", "shipped_roles.gin"]
    settings += support.params(JUDGES, f"Training.warm_start='{folder / 'fit'}'", *params)
    summary = cli_json("train", *projects, "--out", folder / "run", *settings)
    return summary, policy_file.load(folder / "run/policy.json")


def test_only_training_projects_are_labelled_and_only_validation_projects_judge(run):
    out, summary = run
    labels = parquet.read_table(out / "labels").to_pydict()
    assert set(labels["project"]) == {"taught"}
    assert {"no-lto", "thin-link", "full-link"} <= set(labels["stage"])
    assert {one["target"]["project"] for one in summary["targets"]} == {"valid", "valid_arm"}
    assert {one["target"]["project"] for one in summary["test"]["targets"]} == {"test"}
    assert summary["test"]["policy"]["linked"] < summary["test_start"]["policy"]["linked"]


def test_the_policy_acts_only_where_it_has_gained(run, projects, tmp_path, cli_json):
    summary, policy = shipped("shipped.gin", run[0], projects, tmp_path, cli_json)
    assert policy.roles["x86"].no_lto == "network"
    assert policy.roles["arm"] == policy.roles["default"] == roles.IDLE
    assert len(summary["proofs"]) == 6
    assert (policy.origin.triple, policy.origin.train_step) == ("", 400)


def test_an_exportable_policy_is_learned_from_the_same_labels(run, projects, tmp_path, cli_json):
    summary, _ = shipped(
        "shipped_llvm.gin", run[0], projects[:2], tmp_path, cli_json, "Training.lto_modes=['none']"
    )
    assert (summary["compiles"], summary["beats_heuristic"]) == (0, True)
    assert summary["saved_model"] and summary["checked_decisions"]


def test_external_calls_are_labelled_only_on_the_users_word(run, tmp_path):
    text = "int sink(int);\nint outer(int x) { return sink(x) + 1; }\n"
    text += "static int inner(int x) { return sink(x) * 3; }\n"
    text += "int f(int x) { return outer(x) ^ inner(x); }\n"
    source, callees = support.write(tmp_path / "src", {"a.c": text}), []
    onward = [f"Training.warm_start='{run[0]}'", f"Training.steps_from=['{run[0]}']"]
    for files in ([], ["shipped_external_labels.gin"]):
        params = [*QUICK, *onward, "Training.updates_on_given_steps=1", "Schedule.iterations=1"]
        out = tmp_path / f"run{len(files)}"
        api.train([source], out, gin_files=["general.gin", *files], gin_params=params)
        names = parquet.read_table(out / "labels")["callee"].to_pylist()
        callees.append({name.partition("@")[0] for name in names})
    assert callees == [{"inner"}, {"inner", "outer"}]


def test_a_project_that_is_not_there_is_refused(projects, tmp_path, cli):
    words = ["train", *projects[:2], "--out", tmp_path]
    said = cli(*words, *support.params("Training.test_projects=['tset']"), status=2).err
    assert "taught, valid" in said
