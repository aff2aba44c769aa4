"""The report: one page with which to defend a result in a code review."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from compiler_opt.builds import compare
from compiler_opt.oracle import pricing
from compiler_opt.policy import model
from compiler_opt.report import curves, details, importance, pages, stack_report, text
from compiler_opt.toolchain import demangle, llvm

_ROWS = 10
_TRACES = 100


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
        drivers=_drivers(report.policy, comparison),
        clang=clang,
    )


def _extremes(changes: Sequence[details.Bytes]) -> list[list[details.Bytes]]:
    shrank = [change for change in changes[:_ROWS] if change.growth < 0]
    return [shrank, [change for change in changes[::-1][:_ROWS] if change.growth > 0]]


def _drivers(
    policy: model.Decider, comparison: compare.Comparison
) -> dict[str, list[importance.Driver]]:
    """Returns, for each kind of decision that has a network, the features that count most."""
    if not isinstance(policy, model.Policy) or not comparison.rows:
        return {}
    triple = next(iter(comparison.rows[0].baseline.episodes)).triple
    passes = policy.passes or model.Passes()
    networks = {"inlining": policy.network, "passes": passes.network(triple)}
    traces = [t for row in comparison.rows for t in row.policy.traces if t.sites or t.plans]
    found = {}
    for name, kind in pricing.KINDS.items():
        tables = map(kind.decisions, traces[:: len(traces) // _TRACES + 1])
        if (network := networks[name]) and (seen := [t.observations for t in tables if t.sites]):
            values = np.concatenate([one.select(network.features) for one in seen])
            found[str(name)] = importance.drivers(network, values)[:_ROWS]
    return found
