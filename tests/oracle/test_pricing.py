"""The oracle: which means it takes, and that its store saves time and changes nothing."""

import dataclasses

import pytest

from compiler_opt.builds import building
from compiler_opt.collect import credit
from compiler_opt.corpus import store
from compiler_opt.labels import table
from compiler_opt.oracle import pricing
from compiler_opt.policy import model
from compiler_opt.support import parallel
from tests import support

NEVER = model.constant(False)


def builder_of(corpus, compiler, jobs=1):
    return building.Builder(store.load(corpus), compiler, parallel.LocalExecutor(jobs))


@pytest.fixture
def clang_runs(monkeypatch):
    """The commands that are run with a policy."""
    from compiler_opt.advisor import plugin_route

    seen, serving = [], plugin_route.serving
    monkeypatch.setattr(plugin_route, "serving", lambda asked: seen.append(asked) or serving(asked))
    return seen


@pytest.mark.parametrize(
    ("flags", "route", "part_linked", "by_engine", "expected"),
    [
        ("", "plugin", 1, True, ("engine", "link")),
        ("", "plugin", 0.1, True, ("compile",)),
        ("", "plugin", 1, False, ("compile",)),
        ("", "channel", 1, True, ("compile",)),
        ("-flto=thin", "plugin", 1, True, ("link",)),
        ("--target=riscv32-none-elf", "plugin", 1, True, ("link",)),
    ],
)
def test_the_means_suit_the_build(flags, route, part_linked, by_engine, expected, clang, tmp_path):
    sources = support.write(tmp_path / "src", {"a.c": support.small_source("a", 1)})
    corpus = support.extract(sources, tmp_path / "corpus", flags)
    oracle = pricing.Oracle(builder_of(corpus, support.compiler(clang, route)))
    assert oracle.cheapest(part_linked, by_engine) == expected


@pytest.mark.parametrize("by", ["engine", "compile", "link"])
def test_nothing_is_measured_twice_and_the_answers_are_the_same(
    by, clang, template_corpus, label_store, clang_runs
):
    compiler = dataclasses.replace(support.compiler(clang), kept_in=label_store / "_compiles")

    def collect(jobs):
        clang_runs.clear()
        builder = builder_of(template_corpus, compiler, jobs)
        return credit.Credit().collect(support.draw(builder, NEVER, [by])), len(clang_runs)

    (first, cold), (second, warm) = collect(1), collect(3)
    assert table.column(first.labels, "bytes").any()
    assert (first.recalled, warm) == (0, 0)
    assert second.recalled > 0 and cold > 2
    assert (second.labels, second.compiles) == (first.labels, first.compiles)

    for path in filter(lambda path: path.is_file(), label_store.rglob("*")):
        path.write_bytes(path.read_bytes()[:-20])
    third, runs = collect(3)
    assert (third.labels, third.recalled, third.compiles) == (first.labels, 0, first.compiles)
    assert runs >= cold


def test_a_label_holds_only_in_its_context(clang, tmp_path):
    def recalled(count, policy, by):
        sources = support.write(tmp_path / "src", {"a.c": support.small_source("a", count)})
        builder = builder_of(support.extract(sources, tmp_path / "corpus"), support.compiler(clang))
        return credit.Credit(1.0).collect(support.draw(builder, policy, [by])).recalled

    surer = dataclasses.replace(NEVER, network=NEVER.network.leaning(-1))
    for by in ("engine", "link"):
        assert recalled(1, NEVER, by) == recalled(2, NEVER, by) == 0
        assert recalled(1, model.constant(True), by) == 0
        # A probe lets the policy answer anew, and the engine goes by the answers alone.
        assert bool(recalled(1, surer, by)) == (by == "engine")


def test_a_store_that_cannot_be_written_costs_only_time(
    clang, template_corpus, tmp_path, monkeypatch, capfd
):
    (tmp_path / "file").touch()
    monkeypatch.setenv("COMPILER_OPT_LABELS", str(tmp_path / "file/labels"))
    compiler = dataclasses.replace(support.compiler(clang), kept_in=tmp_path / "file/compiles")
    draw = support.draw(builder_of(template_corpus, compiler), NEVER, ["compile"])
    assert table.column(credit.Credit().collect(draw).labels, "bytes").any()
    assert capfd.readouterr().err.count("Labels are not kept") == 1
