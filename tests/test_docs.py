"""The manual's worked examples are what the product really does."""

import re

import pytest

from compiler_opt.advisor import advice
from compiler_opt.builds import session
from compiler_opt.collect import credit
from compiler_opt.corpus import extract
from compiler_opt.oracle import flipping
from compiler_opt.policy import model
from tests import support, test_layers

INTERNALS = (support.ROOT / "docs/internals.md").read_text()


@pytest.fixture
def source(tmp_path):
    text = re.search(r"```c\n(.*?)```", INTERNALS, re.DOTALL)[1]
    return support.write(tmp_path, {"adc.c": text}) / "adc.c"


def table(*rows):
    return "".join(f"| {' | '.join(map(str, row))} |\n" for row in rows)


def test_the_worked_probe(clang, source, tmp_path):
    options = extract.Options(cflags=tuple(re.search(r"`-Oz (--target.*?)`", INTERNALS)[1].split()))
    setup = session.Setup([source], str(clang.path), "plugin", 1, extraction=options)
    never, reward = model.constant(False), credit.Credit(group_fraction=1.0)
    with session.start(setup, tmp_path / "corpus") as builder:
        draw = support.draw(builder, never, ["compile"])
        (before,), ledger = draw.greedy, draw.ledger
        trace, flipper = before.trace, flipping.Flipper(before.trace)
        (flips,) = flipping.pack(map(flipper.group, range(len(trace.sites))), 3)
        request = advice.Request(never, flipping.overrides(flips))
        after = builder.compiler.run(before.module, request)
        found, compiles, _ = reward.collect(draw)
        steps = reward.steps(found, never.features)

    def short(name):
        return f"`{name.partition('@')[0]}`"

    def size(episode, name):
        function = episode.contents.functions.get(name)
        return function.size if function else "gone"

    def answer(inline):
        return "inline" if inline else "keep"

    features = trace.observations.select(["cost_estimate", "callee_users"]).tolist()
    decisions = [
        (short(site.caller), short(site.callee), *row, answer(inlined))
        for site, row, inlined in zip(trace.sites, features, trace.inlined, strict=True)
    ]
    sizes = [(short(n), size(before, n), size(after, n)) for n in sorted(before.contents.functions)]
    growths = ledger.shares(before.module.target).effects(before, after, flips).values()
    effects = [
        (f"Inline every call of {short(site.callee)}", ", ".join(map(short, sorted(flip.reach))))
        for flip in flips
        for site in flip.answers
    ]
    credits = [(flip, f"{growth:+g}") for (flip, _), growth in zip(effects, growths, strict=True)]
    labels = sorted(
        (row[0], answer(action), f"{reward:g}")
        for row, action, reward in zip(
            steps.observations, steps.actions, steps.rewards, strict=True
        )
    )
    assert compiles == 1
    tables = [table(*rows) for rows in (decisions, effects, sizes, credits, labels)]
    assert all(f"|\n{one}\n" in INTERNALS for one in tables), "\n".join(tables)


def test_the_example_of_estimate_size(source, cli):
    page = (support.ROOT / "docs/analyses.md").read_text().replace("\\\n", "")
    flags, said = re.search(
        r"\$ compiler-opt estimate-size adc.c(.*?)\n(.*?)```", page, re.DOTALL
    ).groups()
    assert cli("estimate-size", source, *flags.split()).out == said


def test_the_table_of_packages_is_in_the_order_of_the_layers():
    rows = re.findall(
        r"^\| (`.*?`) \|", INTERNALS.split("## The packages")[1].split("##")[0], re.MULTILINE
    )
    assert re.findall(r"\w+", " ".join(rows)) == [n for n in test_layers.LAYERS if "__" not in n]
