"""What each release stored still opens. Add a folder for a new version; never change an old one."""

import shutil

import numpy as np
import pytest

from compiler_opt.labels import runs
from compiler_opt.policy import policy_file
from tests import support

STORED = support.ROOT / "tests/stored"


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(STORED / "1", tmp_path / "stored")


@pytest.mark.parametrize("policy", ["run", "tuned.json"])
def test_a_stored_policy_saves_bytes_on_its_stored_corpus(policy, stored, cli_json):
    result = cli_json("evaluate", stored / "corpus", "--policy", stored / policy)
    assert (result["modules"], result["stale_overrides"]) == (2, 0)
    assert result["policy"]["linked"] < result["baseline"]["linked"]


def test_stored_passes_are_whole(cli_json):
    path = STORED / "3/passes.json"
    passes = policy_file.load(path).passes
    assert len(passes.overrides) == path.read_text().count('"body"') > 0
    result = cli_json("evaluate", support.ROOT / "tests/passes", "--policy", path, "--no_advice")
    assert result["stale_overrides"] == 0
    assert result["policy"]["linked"] < result["baseline"]["linked"]


def test_a_stored_tuning_is_whole(stored):
    lines = (stored / "tuned.json").read_text().count('"callee"')
    assert len(policy_file.load(stored / "tuned.json").tuning.overrides) == lines > 0


@pytest.mark.parametrize("version", ["1", "2", "3"])
def test_a_stored_run_resumes_with_each_variable_in_its_place(version, stored, tmp_path, cli_json):
    run = shutil.copytree(STORED / version / "run", tmp_path / "run")
    words, path = ["train", stored / "corpus", "--out", run], run / "checkpoint.npz"
    before = dict(np.load(path))
    # With so small a step, an iteration leaves every weight where the checkpoint had it.
    still = [
        "--gin_param",
        "PPO.learning_rate=1e-12",
        "--gin_param",
        "Training.rollback_margin=None",
    ]
    summary = cli_json(*words, *still, *support.iterations(4))
    after = dict(np.load(path))
    names = (
        "actor/kernel_0",
        "average/kernel_0",
        "average/bias_0",
        "average/kernel_1",
        "iteration",
    )
    places = names if version == "3" else [f"learner_{index}" for index in (0, 4, 5, 6, 10)]
    *first, last, updates = (before[place] for place in places)
    for name, value in zip(names[1:3], first[1:], strict=True):
        np.testing.assert_allclose(after[name], value, atol=1e-6)
    scales = after["average/kernel_1"] / last  # PPO tones down the policy's last layer.
    np.testing.assert_allclose(scales, scales[0, 0], rtol=1e-4)
    assert after["iteration"] > updates > 30
    assert len(runs.load(run)) > len(runs.load(STORED / version / "run")) > 0
    assert [judgement["iteration"] for judgement in summary["history"]] == [0, 1, 2, 3, 4]
    assert summary["beats_heuristic"]


def test_a_stored_link_gives_the_size_of_the_image_that_its_build_made(cli_json):
    result = cli_json("evaluate", STORED / "2/corpus", "--artifact", "fw.elf", "--no_advice")
    (image,) = result["targets"]
    assert (image["link"], image["modules"]) == ("build", 4)
    assert (image["baseline"]["flash"], image["baseline"]["ram"]) == (306, 260)


def test_a_stored_step_before_the_link_is_run(cli_json):
    (image,) = cli_json("evaluate", STORED / "3/corpus", "--no_advice")["targets"]
    assert (image["link"], image["modules"], image["baseline"]["flash"]) == ("build", 2, 52)
