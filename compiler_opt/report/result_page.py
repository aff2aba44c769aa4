"""The report: one page with which to defend a result in a code review."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from compiler_opt.builds import compare
from compiler_opt.policy import model
from compiler_opt.report import curves, details, pages, stack_report, text
from compiler_opt.toolchain import demangle, llvm

_ROWS = 10
_DECISIONS = 3000


@dataclasses.dataclass(frozen=True)
class Report:
    """What the page shows.

    Attributes:
        title: The command that made it.
        comparison: The result.
        policy: What gave it.
        curve: The seconds since the start, and linked size against the heuristic's by then.
        seconds_by_phase: Where the time went.
        deploy: The commands that put the policy into a build.
        reproduce: The command that was run.
        notes: What else the reader must know.
        stacks: The deepest stacks, if they were measured.
    """

    title: str
    comparison: compare.Comparison
    policy: model.Decider
    curve: Sequence[tuple[float, float]]
    seconds_by_phase: Mapping[str, float]
    deploy: Sequence[str]
    reproduce: str
    notes: Sequence[str] = ()
    stacks: stack_report.Stacks | None = None


def write(path: Path, report: Report, clang: llvm.Clang) -> None:
    """Writes the page."""
    comparison = report.comparison
    functions = _extremes(details.by_function(comparison))
    names = demangle.demangled(clang, (change.name for part in functions for change in part))
    pages.write(
        path,
        "report.html",
        report=report,
        verdict=text.verdict(comparison),
        change=text.change,
        curve=curves.plot([report.curve]),
        sections=details.by_section(comparison),
        modules=_extremes(details.by_module(comparison)),
        functions=[[c._replace(name=names[c.name]) for c in part] for part in functions],
        reliance=reliance(report.policy, comparison),
        clang=clang,
    )


def _extremes(changes: Sequence[details.Bytes]) -> list[list[details.Bytes]]:
    shrank = [change for change in changes[:_ROWS] if change.growth < 0]
    return [shrank, [change for change in changes[::-1][:_ROWS] if change.growth > 0]]


def reliance(policy: model.Decider, comparison: compare.Comparison) -> list[tuple[str, float]]:
    """Returns the features whose shuffling changes the most decisions, and what part of them."""
    seen = [t.observations for row in comparison.rows for t in row.policy.traces if t.sites]
    if not seen or not isinstance(policy, model.Policy) or not policy.network:
        return []
    network, random = policy.network, np.random.default_rng(0)
    values = np.concatenate([observations.select(network.features) for observations in seen])
    values = values[random.permutation(len(values))[:_DECISIONS]]
    answers = network.logits(model.Observations(network.features, values)) > 0
    parts = []
    for column, name in enumerate(network.features):
        shuffled = values.copy()
        shuffled[:, column] = random.permutation(values[:, column])
        changed = (network.logits(model.Observations(network.features, shuffled)) > 0) != answers
        parts.append((name, float(changed.mean())))
    return sorted((part for part in parts if part[1]), key=lambda part: -part[1])[:_ROWS]
