"""Training for other code: several projects, each kind of LTO, and projects that select nothing."""

import pytest
from pyarrow import parquet

from compiler_opt import api
from compiler_opt.policy import policy_file, roles
from tests import support

QUICK = ["Cloning.steps=200", "credit/Cloning.steps=400", "credit/Cloning.averaging=10"]
QUICK += ["EngineCredit.group_fraction=1.0", "Training.validation_projects=['valid*']"]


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
    params = [*QUICK, "Training.test_projects=['test']", "Schedule.iterations=2"]
    return out, api.train(
        projects, out, gin_files=["shipped.gin"], gin_params=params, seed=support.SEED
    )


def test_only_training_projects_are_labelled_and_only_validation_projects_judge(run):
    out, summary = run
    labels = parquet.read_table(out / "labels").to_pydict()
    assert set(labels["project"]) == {"taught"}
    assert {"no-lto", "thin-link", "full-link"} <= set(labels["stage"])
    assert {one["target"]["project"] for one in summary["targets"]} == {"valid", "valid_arm"}
    assert {one["target"]["project"] for one in summary["test"]["targets"]} == {"test"}
    assert summary["test"]["policy"]["linked"] < summary["test_start"]["policy"]["linked"]


def test_the_policy_acts_only_where_it_has_gained(run):
    out, summary = run
    policy = policy_file.load(out / "policy.json")
    assert policy.roles["x86"].no_lto == "network"
    assert policy.roles["arm"] == policy.roles["default"] == roles.IDLE
    assert len(summary["proofs"]) == 6
    assert policy.origin.triple == ""


def test_an_exportable_policy_is_learned_from_the_same_labels(run, projects, tmp_path):
    params = [*QUICK, f"Training.steps_from='{run[0]}'", "Training.lto_modes=['none']"]
    summary = api.train(projects[:2], tmp_path, gin_files=["shipped_llvm.gin"], gin_params=params)
    assert (summary["compiles"], summary["beats_start"], summary["beats_heuristic"]) == (
        0,
        True,
        True,
    )
    assert summary["saved_model"] and summary["checked_decisions"]


def test_a_project_that_is_not_there_is_refused(projects, tmp_path, cli):
    words = ["train", *projects[:2], "--out", tmp_path]
    said = cli(*words, *support.params("Training.test_projects=['tset']"), status=2).err
    assert "taught, valid" in said
