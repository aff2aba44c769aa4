"""Where a policy and the heuristic differ, and what each difference is worth."""

import dataclasses
import math
import time
from collections.abc import Iterator

import numpy as np

from compiler_opt.builds import building, compare, linking, stacks
from compiler_opt.evaluate import explain_passes
from compiler_opt.inlining import features
from compiler_opt.oracle import flipping, means, pricing, situations
from compiler_opt.policy import model, tuning
from compiler_opt.support import console
from compiler_opt.toolchain import demangle

_BUILDS_AT_A_TIME = 4


@dataclasses.dataclass(frozen=True)
class Difference:
    """A call that the policy answers otherwise than the heuristic would.

    Attributes:
        place: Its file and line.
        caller: The function that it is in by then, demangled.
        callee: Likewise.
        inlined: The policy's answer.
        confidence: How sure the network is; None where its guard or a tuning decided.
        saved: The linked bytes that are lost if this one call gets the heuristic's answer, so
            negative if the policy is wrong. None if there was no time to measure it.
        saved_by_all: The same, if all calls of the callee get that answer.
    """

    place: str
    caller: str
    callee: str
    inlined: bool
    confidence: float | None
    saved: float | None
    saved_by_all: float | None


def explain(
    builder: building.Builder, policy: model.Policy, seconds: float
) -> tuple[compare.Comparison, list[Difference], list[explain_passes.Treatment]]:
    """Returns the totals, the calls and the functions. Those with the largest effect are first."""
    deadline, baseline = time.monotonic() + seconds, builder.baseline
    compiled = builder.compile(builder.corpus.modules, policy, "Compiling with the policy")
    comparison = builder.measure(baseline, compiled, policy)
    inquiries = [_Inquiry(baseline[row.target], row.policy, policy) for row in comparison.rows]
    treatments = explain_passes.explain(builder, policy, comparison, deadline)
    try:
        for inquiry in inquiries:
            inquiry.measure(pricing.Oracle(builder), deadline)
    except KeyboardInterrupt:
        console.note("Stopped early, so some calls are not measured.")
    differences = [one for inquiry in inquiries for one in inquiry.differences()]
    names = demangle.demangled(
        builder.clang, [n for d in differences for n in (d.caller, d.callee)]
    )
    readable = [
        dataclasses.replace(d, caller=names[d.caller], callee=names[d.callee]) for d in differences
    ]
    readable.sort(key=lambda d: (-abs(d.saved_by_all or 0), d.callee, -abs(d.saved or 0), d.place))
    return comparison, readable, treatments


class _Inquiry:
    """The differences in one build, and what reversing each has shown so far."""

    def __init__(self, linker: linking.Linker, build: linking.Build, policy: model.Policy) -> None:
        self._situation = situations.InBuild(linker, build, policy)
        self._found = found = self._situation.decisions
        default = found.observations.column(features.DEFAULT_DECISION).tolist()
        self._rows = {
            s: row for row, s in enumerate(found.sites) if found.inlined[row] != default[row]
        }
        self._growth: dict[flipping.Flip, float] = {}

    def _flips(self, site: tuning.Site) -> tuple[flipping.Flip, flipping.Flip]:
        """Returns the flip of one call, and that of all calls of its callee."""
        inline = not self._found.inlined[self._rows[site]]
        everywhere = tuning.every_call(site.callee)
        return self._found.flip(site, inline), self._found.flip(everywhere, inline)

    def measure(self, oracle: pricing.Oracle, deadline: float) -> None:
        """Asks the engine about every flip. The rest are probed together, and then one by one."""
        pairs = list(map(self._flips, self._rows))
        flips = list(dict.fromkeys([*(group for _, group in pairs), *(one for one, _ in pairs)]))
        budget = means.Allowance(_BUILDS_AT_A_TIME, is_late=lambda: time.monotonic() > deadline)
        ways: list[tuple[means.Name, int | None]] = [("engine", None), ("link", None), ("link", 1)]
        for name, at_once in ways:
            left = [flip for flip in flips if flip not in self._growth]
            while left and not budget.is_late():
                answers = oracle.ask({self._situation: left[:at_once]}, [name], budget)
                self._growth |= {f: g.bytes for f in answers.tried if (g := answers.of(f))}
                tried = set(answers.tried)
                left = [flip for flip in left if flip not in tried]

    def differences(self) -> Iterator[Difference]:
        """Yields each difference, with its bytes if they have been measured."""
        found, policy = self._found, self._situation.policy
        odds = np.abs(policy.logits(found.observations))
        chances = model.probabilities(odds).tolist()
        overrides = policy.tuning.overrides if policy.tuning else {}
        for site, row in self._rows.items():
            is_fixed = odds[row] == math.inf or any(k in overrides for k in site.override_keys())
            yield Difference(
                found.places[row],
                stacks.symbol(site.caller),
                stacks.symbol(site.callee),
                found.inlined[row],
                None if is_fixed else chances[row],
                *map(self._growth.get, self._flips(site)),
            )
