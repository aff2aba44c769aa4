"""Ordinary events that must not cost a tuning."""

import subprocess

import pytest

from compiler_opt.policy import policy_file
from tests import support


@pytest.fixture
def tune(cli_json, policies, tmp_path):
    def run(sources, minutes, *options):
        start = ["--policy", policies["heuristic"], "--minutes", minutes, "--decisions=inlining"]
        return cli_json("tune", sources, "--out", tmp_path / "tuned.json", *start, *options)

    return run


def test_a_budget_that_the_first_builds_use_up_finishes_nothing(tune, tmp_path):
    sources = support.write(tmp_path / "src", {"a.c": support.small_source("a", 120)})
    first = tune(sources, 0.01)
    assert (first["compiles"], first["finished"]) == (0, False)
    assert not policy_file.load(tmp_path / "tuned.json").tuning.files["a.c"].is_finished


def test_a_source_that_does_not_compile_keeps_its_tuning_until_it_is_deleted(
    tune, tmp_path, cli_json
):
    files = {"util.c": '#include "made.h"\n' + support.small_source("a", 1), "made.h": ""}
    sources = support.write(tmp_path / "src", {**files, "sub/util.c": support.small_source("b", 1)})
    path = tmp_path / "tuned.json"
    size, before = tune(sources, 1)["policy"], path.read_text()
    assert '"small0@util.c"' in before
    (sources / "made.h").unlink()
    assert cli_json("evaluate", sources, "--policy", path)["stale_overrides"] == 0
    tune(sources, 1)
    assert path.read_text() == before
    (sources / "made.h").touch()
    assert cli_json("evaluate", sources, "--policy", path)["policy"] == size

    (sources / "util.c").unlink()
    assert cli_json("evaluate", sources, "--policy", path)["stale_overrides"] > 0
    tune(sources, 1)
    assert {key.callee for key in policy_file.load(path).tuning.overrides} == {"small0@sub/util.c"}


def test_a_second_run_on_one_file_is_refused(template_corpus, small_corpus, tmp_path, cli):
    out = tmp_path / "tuned.json"
    with subprocess.Popen([*support.COMMAND, "tune", template_corpus, "--out", out]) as first:
        support.wait_until(out.exists)
        assert "another compiler-opt" in cli("tune", small_corpus, "--out", out, status=2).err
        first.terminate()
    assert list(tmp_path.iterdir()) == [out]


@pytest.mark.parametrize("mode", ["thin", "full"])
def test_nothing_is_stale_straight_after_tuning_under_lto(
    mode, template_sources, tune, tmp_path, cli_json
):
    assert tune(template_sources, 0.1, f"--cflags=-flto={mode}")["overrides"]
    for other in (f"-flto={mode}", "-fno-lto"):  # In another link, they are only idle.
        words = [
            "evaluate",
            template_sources,
            f"--cflags={other}",
            "--policy",
            tmp_path / "tuned.json",
        ]
        assert cli_json(*words)["stale_overrides"] == 0


def test_an_unfinished_corpus_is_refused_until_it_is_finished(
    small_sources, tmp_path, cli, cli_json
):
    corpus = support.extract(small_sources, tmp_path / "corpus")
    (corpus / "corpus_description.json").unlink()  # It is written last.
    assert "unfinished" in cli("evaluate", corpus, status=2).err
    assert cli_json("corpus", small_sources, "--out", corpus)["unchanged"] == 4
