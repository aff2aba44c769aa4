import csv

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests import support


def test_a_sweep_ranks_survives_a_failure_and_resumes(
    small_sources, tmp_path, cli, cli_json, label_store
):
    from tensorboard.backend.event_processing import event_accumulator

    words = [
        "sweep",
        small_sources,
        "--out",
        tmp_path,
        *support.QUICK,
        *support.GROUPS_ONLY,
        *support.NO_EXPORT,
        *support.iterations(3),
    ]
    words += ["--gin_param", "Training.held_out_fraction=0.3"]
    first = cli_json(*words, "--grid", "Training.algorithm=None,'<b>',@PPO()")["ranking"]
    assert [list(rank["bindings"].values()) for rank in first] == [["@PPO()"], ["None"], ["'<b>'"]]
    assert first[0]["mean"] < first[1]["mean"] == 1
    assert first[2]["failed"] == 1
    assert "<b>" not in (tmp_path / "results.html").read_text()
    assert (
        next(csv.DictReader((tmp_path / "results.csv").open()))["Training.algorithm"] == "'@PPO()"
    )
    assert first[0]["whole"] < first[0]["start"] == first[1]["whole"] == 1
    assert f"{first[0]['whole'] - 1:+.2%}" in (tmp_path / "results.txt").read_text()
    assert (tmp_path / "results.html").read_text().count("<svg") == 2
    events = event_accumulator.EventAccumulator(
        str(tmp_path / "trials" / first[0]["best_run"] / "tensorboard")
    )
    assert "_hparams_/session_start_info" in events.Reload().PluginTagToContent("hparams")

    # A trial of version 1 is measured anew, and by then the store has all that it needs.
    result = tmp_path / "trials" / first[1]["best_run"] / "trial.json"
    result.write_text((support.ROOT / "tests/stored/1/trial.json").read_text())
    kept = set(label_store.rglob("*"))
    old = cli(*words, "--grid", "Training.algorithm=None")
    assert "training added nothing" in old.out and "+0.00%" in old.out
    assert set(label_store.rglob("*")) == kept

    again = cli(*words, "--grid", "Training.algorithm=None", "--seeds", "0,1")
    assert "seed 1" in again.err
    assert "seed 0" not in again.err
    assert "±0.00%" in again.out


def test_a_misspelled_name_is_refused_before_any_trial(small_corpus, tmp_path, cli):
    assert (
        "batchs"
        in cli(
            "sweep", small_corpus, "--out", tmp_path / "s", "--grid", "PPO.batchs=1,2", status=2
        ).err
    )
    assert not (tmp_path / "s").exists()


@settings(derandomize=True, deadline=None)
@given(
    st.lists(
        st.sampled_from(["1", "(64, 64)", "[(1,2), 3]", "'a,b'", '"it\'s ("', "@PPO()"]),
        min_size=1,
        unique=True,
    ),
    st.integers(1, 30),
)
def test_a_sample_is_part_of_the_grid(values, samples):
    from compiler_opt.sweep import trials

    axes = [f"A.a={','.join(values)}", "B.b=1,2,3"]
    grid, some = trials.combinations(axes, None), trials.combinations(axes, samples)
    assert grid == [{"A.a": a, "B.b": b} for a in values for b in "123"]
    assert len({tuple(point.values()) for point in some if point in grid}) == min(
        samples, len(grid)
    )


@pytest.mark.parametrize("axis", ["A.a", "A.a=", "A.a=1,,2", "A.a=(1,2", "=1"])
def test_a_bad_axis_is_refused(axis, small_corpus, tmp_path, cli):
    assert (
        "Name.parameter="
        in cli("sweep", small_corpus, "--out", tmp_path, "--grid", axis, status=2).err
    )
