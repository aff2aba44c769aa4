"""Passes in `tune`, `explain`, `train`, `flags` and `cc`."""

import json
import shutil

import pyarrow.parquet
import pytest

from compiler_opt.passes import choices
from compiler_opt.policy import model, policy_file
from tests import support
from tests.passes import forcing


@pytest.fixture
def sources(tmp_path):
    (tmp_path / "src").mkdir()
    for path in forcing.HERE.glob("*.c"):
        shutil.copy(path, tmp_path / "src")
    return tmp_path / "src"


@pytest.fixture
def tune(cli_json, sources, policies, tmp_path):
    def run(*words):
        start = ["--policy", policies["heuristic"], "--out", tmp_path / "tuned.json"]
        return cli_json("tune", sources, *start, "--decisions=passes", "--compiles=24", *words)

    return run


@pytest.mark.parametrize("lto", ["-fno-lto", "-flto=thin", "-flto"])
def test_a_clean_build_has_what_tune_found_and_runs(lto, sources, tune, clang, cli, tmp_path):
    link = f"{clang.path} -Oz -fuse-ld=lld {lto} -Wl,--gc-sections {{objects}} -o {{output}}"
    found = tune(f"--cflags={lto}", "--link_command", link)
    assert found["pass_overrides"] > 0 == found["overrides"]
    assert found["history"][-1]["linked"] == found["policy"]["linked"]
    asking = ["flags", "--policy", tmp_path / "tuned.json"]
    other = [
        "--cflags=-flto" if lto == "-fno-lto" else "--cflags=-fno-lto",
        "--no_advice",
        "--json",
    ]
    assert json.loads(cli("evaluate", sources, *asking[1:], *other).out)["stale_overrides"] == 0
    ours = [cli(*asking, *more).out.strip() for more in ([], ["--link"])]
    sizes, printed = [], []
    for flags in ([], ours):
        command = [clang.path, "-Oz", "-fuse-ld=lld", lto, "-Wl,--gc-sections", *flags]
        sections = ["-ffunction-sections", "-fdata-sections", "-fPIC"]
        support.run(*command, *sections, *sorted(sources.iterdir()), "-o", tmp_path / "a.out")
        sizes.append(support.loaded(tmp_path / "a.out"))
        printed.append(support.run(tmp_path / "a.out").stdout)
    assert sizes == [found["baseline"]["linked"], found["policy"]["linked"]]
    assert sizes[1] < sizes[0]
    assert printed[0] == printed[1]


def test_a_choice_is_explained_and_goes_stale_with_its_function(
    sources, tune, cli, cli_json, tmp_path
):
    tune()
    tuned = ["--policy", tmp_path / "tuned.json"]
    picks = policy_file.load(tuned[1]).passes.overrides
    shown = {one["function"]: one for one in cli_json("explain", sources, *tuned)["passes"]}
    assert shown.keys() == {body.function.partition("@")[0] for body in picks}
    (pick,) = (pick for body, pick in picks.items() if body.function == "scan")
    assert (shown["scan"]["choices"], shown["scan"]["tuned"]) == (choices.named(pick.chosen), True)
    assert shown["scan"]["saved"] == pick.saved > 0

    (sources / "sample.c").write_text("\n// Moved.\n" + forcing.SAMPLE.replace("% 11", "% 13"))
    said = cli("evaluate", sources, *tuned, "--no_advice").out
    assert said.count("Stale:") == 1
    assert f"Stale: the passes in scan, {pick.saved} bytes" in said
    assert tune()["searched_modules"] == 1
    assert cli_json("evaluate", sources, *tuned, "--no_advice")["stale_overrides"] == 0


def test_decisions_says_which_kinds_a_build_gets(clang, cli, tmp_path):
    text = forcing.SAMPLE + support.small_source("a", 1)
    source = support.write(tmp_path, {"a.c": text}) / "a.c"
    passes = model.Passes({"default": model.always(choices.GUESSED)})
    network = model.constant(True).network
    parts = {
        "inlining": model.Policy(network),
        "passes": model.Policy(passes=passes),
        "Passes, inlining": model.Policy(network, passes=passes),
    }
    for name, policy in parts.items():
        policy_file.save(tmp_path / f"{name}.json", policy)
    whole, command = tmp_path / "Passes, inlining.json", [clang.path, "-Oz", "-S", source, "-o-"]

    def built(*words):
        return support.run(*command, cli("flags", *words).out.strip()).stdout

    alone = {name: built("--policy", tmp_path / f"{name}.json") for name in parts}
    assert len(set(alone.values())) == 3
    for name, assembly in alone.items():
        words = ["--policy", whole, "--decisions", name]
        assert built(*words) == assembly
        assert support.run(*support.COMMAND, "cc", *words, "--", *command).stdout == assembly
    assert "inlining,passes" in cli("flags", "--decisions", "pases", status=2).err


def test_measuring_undoes_a_bad_guess_and_finds_a_good_one(clang, sources, cli_json, tmp_path):
    def change(network, *words):
        policy = model.Policy(passes=model.Passes({"default": network}))
        policy_file.save(tmp_path / "p.json", policy)
        options = ["--policy", tmp_path / "p.json", "--decisions=passes", "--no_advice", *words]
        result = cli_json("evaluate", sources, *options)
        return result["policy"]["linked"] - result["baseline"]["linked"]

    bad = model.always(
        choices.bits(["skip-codegenprepare", "skip-machine-cse", "add-lower-switch"])
    )
    assert change(bad) > 0 >= change(bad, "--measure")
    unsure = model.always(choices.bits(["layout-for-size", "basic-allocator"])).leaning(-2)
    assert change(unsure) == 0 > change(unsure, "--measure")


def test_train_learns_passes_from_code_and_from_labels(sources, cli, cli_json, tmp_path):
    quick = ["--gin_file", "passes.gin", "--seed", support.SEED, *support.iterations(2)]
    quick += support.params("credit/Cloning.steps=400", "credit/Cloning.averaging=20")
    quick += support.params("Training.held_out_fraction=0")
    result = cli_json("train", sources, "--out", tmp_path / "run", *quick)
    assert result["policy"]["linked"] < result["baseline"]["linked"]
    again = cli_json("evaluate", sources, "--policy", tmp_path / "run", "--no_advice")
    assert again["policy"] == result["policy"]

    cli("labels", tmp_path / "run", "--out", tmp_path / "l.parquet")
    labels = pyarrow.parquet.read_table(tmp_path / "l.parquet").to_pylist()
    assert {row["kind"] for row in labels} == {"passes"}
    assert {"scan", "blend"} <= {row["caller"] for row in labels}
    assert all(row[f"choice.{row['callee']}"] == 1 for row in labels)
    offline = cli_json("train", tmp_path / "l.parquet", "--out", tmp_path / "other", *quick)
    assert offline["gain"] > offline["start_gain"] == 0


def test_an_unknown_choice_is_refused_by_name(cli, tmp_path):
    value = policy_file.to_json(forcing.IDLE)
    value["passes"]["overrides"] = [{"function": "f", "body": "0", "choices": ["skip-verifier"]}]
    (tmp_path / "p.json").write_text(json.dumps(value))
    said = cli("flags", "--policy", tmp_path / "p.json", status=2).err
    assert "p.json" in said
    assert "'skip-verifier' is no choice" in said
