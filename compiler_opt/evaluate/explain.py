"""Where a policy and the heuristic differ, and what each difference is worth."""

import dataclasses
import time

from compiler_opt.advisor import advice
from compiler_opt.builds import building, compare, linking, stacks
from compiler_opt.inlining import features
from compiler_opt.policy import model, tuning
from compiler_opt.probes import flipping, link_probes
from compiler_opt.toolchain import demangle

_PROBES_AT_A_TIME = 4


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
) -> tuple[compare.Comparison, list[Difference]]:
    """Returns the totals and the differences, the one with the largest effect first."""
    deadline, request = time.monotonic() + seconds, advice.Request(policy)
    linkers = builder.baseline
    changes = [
        linking.Change(one, one.first, list(one.first.episodes), request)
        for one in linkers.values()
    ]
    made = builder.rebuild(changes)
    rows, differences = [], []
    for (target, linker), build in zip(linkers.items(), made, strict=True):
        rows.append(compare.Row(target, linker.first, build or linker.first))
        if build:
            differences += _differences(
                builder, linking.Change(linker, build, [], request), policy, deadline
            )
    names = demangle.demangled(
        builder.clang, [n for d in differences for n in (d.caller, d.callee)]
    )
    readable = [
        dataclasses.replace(d, caller=names[d.caller], callee=names[d.callee]) for d in differences
    ]
    readable.sort(key=lambda d: (-abs(d.saved_by_all or 0), d.callee, -abs(d.saved or 0), d.place))
    return compare.Comparison(tuple(rows)), readable


def _differences(
    builder: building.Builder, built: linking.Change, policy: model.Policy, deadline: float
) -> list[Difference]:
    found = link_probes.Decisions(built.start)
    default = found.observations.column(features.DEFAULT_DECISION).tolist()
    rows = {site: row for row, site in enumerate(found.sites) if found.inlined[row] != default[row]}
    singles = {site: found.flip(site, not found.inlined[row]) for site, row in rows.items()}
    groups = {
        site: found.flip(tuning.every_call(site.callee), not found.inlined[row])
        for site, row in rows.items()
    }
    growth = _measure(builder, built, found, [*groups.values(), *singles.values()], deadline)
    odds = policy.logits(found.observations)
    chances, overrides = (
        model.probabilities(abs(odds)).tolist(),
        policy.tuning.overrides if policy.tuning else {},
    )
    return [
        Difference(
            found.places[row],
            stacks.symbol(site.caller),
            stacks.symbol(site.callee),
            found.inlined[row],
            None
            if abs(odds[row]) == float("inf") or any(k in overrides for k in site.override_keys())
            else chances[row],
            growth.get(singles[site]),
            growth.get(groups[site]),
        )
        for site, row in rows.items()
    ]


def _measure(
    builder: building.Builder,
    built: linking.Change,
    found: link_probes.Decisions,
    flips: list[flipping.Flip],
    deadline: float,
) -> dict[flipping.Flip, float | None]:
    """Probes the flips together, then one by one those whose effects could not be told apart."""
    growth: dict[flipping.Flip, float | None] = {}
    alone: set[flipping.Flip] = set()
    while time.monotonic() < deadline:
        packed = flipping.pack((flip for flip in flips if flip not in growth), _PROBES_AT_A_TIME)
        if not packed:
            packed = [[f] for f in growth if growth[f] is None and f not in alone][
                :_PROBES_AT_A_TIME
            ]
            alone.update(flip for (flip,) in packed)
        if not packed:
            break
        planned = [found.probe(built.linker, built.request.policy, some) for some in packed]
        made = builder.rebuild(planned)
        for probe, after in zip(planned, made, strict=True):
            growth |= probe.growths(after)
    return growth
