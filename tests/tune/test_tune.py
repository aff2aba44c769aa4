import json
import os
import shutil
import signal
import subprocess

import pytest

from compiler_opt.policy import policy_file, tuning
from tests import support


@pytest.fixture
def tune(cli_json, policies, tmp_path):
    def run(sources, start="heuristic", minutes=0.2):
        return cli_json(
            "tune",
            sources,
            "--policy",
            policies[start],
            "--out",
            tmp_path / "tuned.json",
            "--minutes",
            minutes,
            "--decisions=inlining",
        )

    return run


def inlined(path):
    return {
        key.callee
        for key, override in policy_file.load(path).tuning.overrides.items()
        if override.inline
    }


def test_a_shared_body_is_removed_from_all_modules_at_once(
    template_sources, tune, tmp_path, cli_json
):
    result = tune(template_sources)
    assert "_Z6sharedi" in inlined(tmp_path / "tuned.json")
    assert result["policy"]["linked"] < result["baseline"]["linked"]
    moved = shutil.copytree(template_sources, tmp_path / "else/where")
    again = cli_json("evaluate", moved, "--policy", tmp_path / "tuned.json")
    assert (again["policy"], again["stale_overrides"]) == (result["policy"], 0)


def test_the_policy_carries_what_the_link_shares_and_folds(tune, tmp_path):
    inline = "[[gnu::noinline]] inline int NAME(int x) { return sink(x * N) + 1; }\n"
    both, own, twin = (
        inline.replace("NAME", name).replace("N)", f"{n})")
        for name, n in (("both", 3), ("own", 5), ("twin", 5))
    )
    files = {
        "a.cpp": f"{support.small_source('a', 1)}int sink(int);\n{both}{own}"
        "int a(int x) { return both(x) + own(x); }\n",
        "b.cpp": f"int sink(int);\n{both}{twin}int b(int x) {{ return both(x) * twin(x); }}\n",
    }
    tune(support.write(tmp_path / "src", files))
    facts = policy_file.load(tmp_path / "tuned.json").tuning.files
    for name, symbol in (("a.cpp", "_Z3owni"), ("b.cpp", "_Z4twini")):
        assert facts[name].unshared == tuning.checksums([symbol])
        assert tuning.checksums([symbol]) in facts[name].folded
        assert tuning.checksums(["_Z4bothi"]) not in facts[name].folded


def test_a_bad_policy_gives_way_to_the_heuristic(small_corpus, tune, tmp_path):
    result = tune(small_corpus, "always", minutes=0.01)
    assert result["policy"]["linked"] <= result["baseline"]["linked"]
    assert all(
        file.uses_heuristic
        for file in policy_file.load(tmp_path / "tuned.json").tuning.files.values()
    )


def test_static_functions_of_one_name_do_not_collide(tune, tmp_path, cli_json):
    swapped = (
        support.small_source("b", 1)
        .replace("small", "x")
        .replace("large", "small")
        .replace("x0", "large0")
    )
    sources = support.write(
        tmp_path / "src", {"util.c": support.small_source("a", 1), "sub/util.c": swapped}
    )
    result = tune(sources)
    assert inlined(tmp_path / "tuned.json") == {"small0@util.c", "large0@sub/util.c"}
    moved = sources.rename(tmp_path / "moved")
    assert (
        cli_json("evaluate", moved, "--policy", tmp_path / "tuned.json")["policy"]
        == result["policy"]
    )


def test_after_a_change_only_that_is_stale_and_searched(tune, tmp_path, cli, cli_json):
    sources = support.write(
        tmp_path / "src", {f"{name}.c": support.small_source(name, 1) for name in "abc"}
    )
    tuned = tmp_path / "tuned.json"
    assert tune(sources, minutes=2)["finished"]
    before = tuned.read_text()
    assert tune(sources)["compiles"] == 0
    assert tuned.read_text() == before

    longer = " + ".join(f"b_sink({n})" for n in range(20))
    (sources / "b.c").write_text(
        "\n\n" + support.small_source("b", 1).replace("+ b_sink(0)", f"+ {longer}")
    )
    (sources / "c.c").write_text("// Only a comment.\n" + support.small_source("c", 1))
    stale = cli_json("evaluate", sources, "--policy", tuned)
    assert stale["stale_overrides"] == before.count('"callee": "small0@b.c"') > 0
    assert stale["policy"]["linked"] < stale["baseline"]["linked"]
    assert tune(sources)["searched_modules"] == 1
    assert inlined(tuned) == {"small0@a.c", "small0@c.c"}


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_stopping_leaves_the_best_so_far(stop, small_corpus, tmp_path, policies, cli_json):
    tuned = tmp_path / "tuned.json"
    command = [
        *support.COMMAND,
        "tune",
        small_corpus,
        "--policy",
        policies["heuristic"],
        "--out",
        tuned,
    ]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as child:
        support.wait_until(lambda: tuned.exists() and '"callee"' in tuned.read_text())
        child.send_signal(stop)
    assert child.returncode == (0 if stop == signal.SIGINT else -stop)
    result = cli_json("evaluate", small_corpus, "--policy", tuned)
    assert result["policy"]["linked"] < result["baseline"]["linked"]


def test_what_it_found_teaches_a_network(small_corpus, tune, tmp_path, cli_json):
    found = tune(small_corpus)
    shown = ["--gin_param", f"Training.demonstrations=['{tmp_path}/tuned.json']"]
    clone = cli_json(
        "train",
        small_corpus,
        "--out",
        tmp_path / "run",
        "--gin_file",
        "bc.gin",
        *support.NO_EXPORT,
        *shown,
    )
    assert clone["policy"]["linked"] == found["policy"]["linked"] < found["baseline"]["linked"]


def test_with_a_budget_in_compiles_a_seed_gives_one_result(template_corpus, tmp_path, policies):
    def tuned(name, jobs, store):
        words = ["tune", template_corpus, "--out", tmp_path / name, "--compiles", 30, "--json"]
        words += ["--policy", policies["heuristic"]]  # It leaves some calls to improve.
        env = {"PYTHONHASHSEED": str(jobs), "COMPILER_OPT_LABELS": str(tmp_path / store)}
        done = support.run(*support.COMMAND, *words, "--jobs", jobs, env=os.environ | env)
        return json.loads(done.stdout)["compiles"], (tmp_path / name).read_text()

    first = tuned("a.json", 1, "one")
    assert 15 < first[0] < 45
    assert '"callee"' in first[1]
    kept = set((tmp_path / "one").iterdir())
    assert tuned("b.json", 3, "other") == tuned("c.json", 2, "one") == first
    assert set((tmp_path / "one").iterdir()) == kept
