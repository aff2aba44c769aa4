"""`train` hands over nothing that links larger than stock clang, or than its start."""

import pytest

from compiler_opt import api
from compiler_opt.policy import model, policy_file
from tests import support

# The guard lets all through, and has a limit that spares the export.
OPEN = ["Guard.max_cost=10000", "Guard.max_soft_float_growth=0"]


def ratio(sizes):
    return sizes["policy"]["linked"] / sizes["baseline"]["linked"]


@pytest.fixture
def misleading(tmp_path, monkeypatch):
    """A project judged by the one module in which it pays to inline everything."""
    from compiler_opt.collect import sampling

    lines = support.small_source("one").splitlines()
    files = {"gains.c": "\n".join(line for line in lines if "large" not in line)}
    sources = support.write(tmp_path / "src", files | {"loses.c": support.small_source("two")})
    monkeypatch.setattr(
        sampling, "sample", lambda modules, *_: [m for m in modules if "gains" in m.name]
    )
    return support.extract(sources, tmp_path / "corpus")


def test_a_harmful_network_gets_no_say(small_corpus, policies, tmp_path, cli):
    start = [f"Training.warm_start='{policies['always']}'", "Training.algorithm=None"]
    said = cli("train", small_corpus, "--out", tmp_path, *support.params(*OPEN, *start)).out
    assert "leaves every decision to clang" in said
    assert ratio(api.evaluate(small_corpus, tmp_path)) == 1
    assert policy_file.load(tmp_path / "policy.json").network


def test_what_wins_on_the_sample_and_loses_on_the_whole_is_not_handed_over(
    misleading, policies, tmp_path
):
    start = [f"Training.warm_start='{policies['always']}'", "Training.algorithm=None"]
    summary = api.train(misleading, tmp_path / "run", gin_params=[*OPEN, *start])
    assert summary["start_vs_heuristic"] < 1 and not summary["beats_heuristic"]
    assert ratio(summary["whole"]) == ratio(api.evaluate(misleading, tmp_path / "run")) == 1


def test_the_start_is_kept_if_it_is_smaller_on_the_whole(misleading, tmp_path, cli, monkeypatch):
    from compiler_opt.train import journal

    tuned = tmp_path / "tuned.json"
    cli("tune", misleading, "--out", tuned, "--compiles", 20, "--decisions=inlining")
    always = model.constant(True).network
    monkeypatch.setattr(
        journal, "learned", lambda _, __, old, loss: model.Policy(always, old.guard, old.origin)
    )
    params = [*OPEN, f"Training.warm_start='{tuned}'", "Schedule.iterations=1", "PPO.batches=1"]
    summary = api.train(misleading, tmp_path / "run", gin_params=[*params, "Cloning.steps=1"])
    before, after = (ratio(api.evaluate(misleading, one)) for one in (tuned, tmp_path / "run"))
    assert ratio(summary["whole"]) == after <= before < 1
