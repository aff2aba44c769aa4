"""A policy's level, exclusions and guard, from one file or run to the next."""

import dataclasses
import json
import os

import pytest

from compiler_opt.policy import fit, location, model, policy_file
from compiler_opt.train.settings import Settings
from tests import support

STORED = support.ROOT / "tests/stored"


def test_the_stored_policy_of_version_2_is_whole_and_acts(cli_json, tmp_path):
    policy = policy_file.load(STORED / "2/tuned.json")
    assert policy.exclude == model.Exclusions(("a_b1",), ("crypto/*.c",))
    assert (policy.origin.level, policy.guard.max_bare_metal_frame_growth) == ("size", 64)
    assert len(policy.tuning.overrides) == 6
    result = cli_json("evaluate", STORED / "1/corpus", "--policy", STORED / "2/tuned.json")
    assert result["stale_overrides"] == 0
    assert result["policy"]["linked"] < result["baseline"]["linked"]


@pytest.mark.parametrize("name", ["tuned.json", "run/policy.json"])
def test_what_train_or_tune_wrote_in_version_1_acts_only_for_size(name, cli, clang, small_sources):
    flag = cli("flags", "--policy", STORED / "1" / name).out.strip()
    words = [flag, "-Rpass=inline", "-Rpass-missed=inline", "-c", small_sources / "one.c"]
    for level in ("-O2", "-Oz"):
        said = support.run(clang.path, level, *words, "-o", os.devnull).stderr
        assert ("by compiler-opt" in said) == (level == "-Oz")


@pytest.mark.parametrize("feature_set", ["llvm", "extended"])
def test_the_shipped_policies_are_for_size_and_guard_frames(feature_set):
    policy = policy_file.load(location.shipped(feature_set))
    assert policy.origin.level == "size"
    assert "-finline-max-stacksize=256 (64 on bare metal)" in fit.frame_note(policy)


def test_a_policy_tuned_at_o2_acts_there_alone(cli_json, small_sources, tmp_path):
    out, source = tmp_path / "t.json", small_sources / "one.c"
    cli_json("tune", source, "--level", "O2", "--out", out, "--minutes", 0.5)
    at_o2 = cli_json("evaluate", source, "--level", "O2", "--policy", out, "--no_advice")
    at_oz = cli_json("evaluate", source, "--policy", out, "--no_advice")
    assert at_o2["policy"]["linked"] < at_o2["baseline"]["linked"]
    assert at_oz["policy"] == at_oz["baseline"]


@pytest.mark.parametrize(
    ("words", "level"),
    [
        ("clang -O2 -Oz -c a.c", "size"),
        ("clang -Os -O3 -c a.c -o a.bc", "speed"),
        ("clang -cc1 -O2 -x ir a.bc", "speed"),
        ("clang -O2 -c a.bc", "any"),
        ("clang -O2 -c a.o -fthinlto-index=a.thinlto.bc", "any"),
    ],
)
def test_the_level_of_a_command(words, level):
    assert fit.level_of([words.split()]) == level


def test_exclusions_survive_retuning(cli, small_sources, tmp_path):
    out = tmp_path / "t.json"
    words = ["tune", small_sources / "one.c", "--out", out, "--minutes", 0.5]
    cli(*words, "--exclude_function", "small[01]")
    cli("tune", small_sources / "two.c", *words[1:], "--exclude_file", "two.*")
    policy = policy_file.load(out)
    assert policy.exclude == model.Exclusions(("small[01]",), ("two.*",))
    callees = {key.callee.partition("@")[0] for key in policy.tuning.overrides}
    assert callees
    assert callees.isdisjoint({"small0", "small1"})


def test_the_channel_refuses_exclusions(cli, small_sources, tmp_path):
    policy = dataclasses.replace(support.POLICIES["never"], exclude=model.Exclusions(("f",)))
    policy_file.save(tmp_path / "p.json", policy)
    words = ["--policy", tmp_path / "p.json", "--route", "channel"]
    assert "excludes code" in cli("evaluate", small_sources, *words, status=2).err


@pytest.mark.parametrize(
    ("bindings", "cost", "frame"),
    [
        ([], 500, 256),
        (["Guard.max_callee_cost=None"], None, 256),
        (["Guard.max_callee_cost=9", "Training.max_stack_growth=40"], 9, 40),
    ],
)
def test_a_warm_start_keeps_its_guard_unless_told_otherwise(bindings, cost, frame):
    start = policy_file.load(location.shipped("llvm"))
    start = dataclasses.replace(start, exclude=model.Exclusions(("isr",)))
    training = Settings.parse([], [*bindings, "Training.exclude_functions=['aes']"]).training
    first = training.guarded(model.Policy(), start)
    assert (first.guard.max_callee_cost, first.guard.max_frame_growth) == (cost, frame)
    assert first.exclude.functions == ("isr", "aes")


def test_the_stored_policy_of_version_3_is_whole_and_acts(cli_json):
    path = STORED / "3/tuned.json"
    policy = policy_file.load(path)
    assert (
        json.loads(json.dumps(policy_file.to_json(policy)))["link"]
        == json.loads(path.read_text())["link"]
    )
    assert policy.link.redirected == ("wrapped",) and policy.link.placed_files == ("flash.c",)
    assert policy.row("thumbv7m").full_compile == "link" != policy.row("x86_64").full_compile
    result = cli_json("evaluate", STORED / "1/corpus", "--policy", path, "--no_advice")
    assert result["stale_overrides"] == 0
    assert result["policy"]["linked"] < result["baseline"]["linked"]
