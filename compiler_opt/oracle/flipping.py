"""Probes: flipping many decisions in one compile.

A decision can change its callee, its caller, and whatever that caller was inlined into. Flips
whose reach does not overlap can share a compile, and each is credited with the change in size of
the functions within its reach.
"""

import collections
import dataclasses
from collections.abc import Iterable

from compiler_opt.advisor import advice
from compiler_opt.policy import tuning


@dataclasses.dataclass(frozen=True, eq=False)
class Flip:
    """Gives some calls the opposite answer.

    Attributes:
        answers: The overrides that do it.
        decisions: The positions in the trace of the decisions that it changes.
        reach: The functions that it can change directly.
        needs: Functions that other flips may need too, but must not change.
    """

    answers: dict[tuning.Site, bool]
    decisions: tuple[int, ...]
    reach: frozenset[str]
    needs: frozenset[str] = frozenset()

    def __or__(self, other: "Flip") -> "Flip":
        return Flip(
            self.answers | other.answers,
            tuple(dict.fromkeys(self.decisions + other.decisions)),
            self.reach | other.reach,
            self.needs | other.needs,
        )


class Holders:
    """Knows where the inliner has put copies of each function."""

    def __init__(self, traces: Iterable[advice.Trace]) -> None:
        self._inlined_into: dict[str, set[str]] = collections.defaultdict(set)
        self._known: dict[str, frozenset[str]] = {}
        for trace in traces:
            for site, inlined in zip(trace.sites, trace.inlined.tolist(), strict=True):
                if inlined:
                    self._inlined_into[site.callee].add(site.caller)

    def of(self, function: str) -> frozenset[str]:
        """Returns a function, and all that hold a copy of its body."""
        if function not in self._known:
            found, pending = {function}, [function]
            while pending:
                new = self._inlined_into[pending.pop()] - found
                found |= new
                pending += new
            self._known[function] = frozenset(found)
        return self._known[function]


class Flipper:
    """Makes the flips that one module's trace allows."""

    def __init__(self, trace: advice.Trace) -> None:
        self._sites = trace.sites
        self._inlined: list[bool] = trace.inlined.tolist()
        self._holders = Holders([trace])
        self._calls: dict[str, list[int]] = collections.defaultdict(list)
        self._groups: dict[tuple[str, bool], Flip] = {}
        for index, site in enumerate(trace.sites):
            self._calls[site.callee].append(index)

    def single(self, index: int) -> Flip:
        """Returns the flip of one decision."""
        site = self._sites[index]
        reach = self._holders.of(site.caller) | {site.callee}
        return Flip({site: not self._inlined[index]}, (index,), reach)

    def group(self, index: int) -> Flip:
        """Returns the flip that gives all calls of this decision's callee its opposite answer."""
        callee, inline = self._sites[index].callee, not self._inlined[index]
        if not callee:  # The channel has no names.
            return self.single(index)
        if (callee, inline) not in self._groups:
            changed = tuple(i for i in self._calls[callee] if self._inlined[i] != inline)
            callers = {self._sites[i].caller for i in changed}
            reach = frozenset({callee}).union(*map(self._holders.of, callers))
            self._groups[callee, inline] = Flip({tuning.every_call(callee): inline}, changed, reach)
        return self._groups[callee, inline]


def pack(flips: Iterable[Flip], compiles: int) -> list[list[Flip]]:
    """Puts each flip in turn into the first of `compiles` where it overlaps no other, if any."""
    bins: list[tuple[list[Flip], set[str], set[str]]] = [
        ([], set(), set()) for _ in range(compiles)
    ]
    placed = set()
    for flip in flips:
        if (key := frozenset(flip.answers.items())) in placed:
            continue
        placed.add(key)
        for members, changed, touched in bins:
            if touched.isdisjoint(flip.reach) and changed.isdisjoint(flip.needs):
                members.append(flip)
                changed |= flip.reach
                touched |= flip.reach | flip.needs
                break
    return [members for members, _, _ in bins if members]


def overrides(flips: Iterable[Flip]) -> dict[tuning.Site, bool]:
    """Returns the overrides that carry out `flips`."""
    return {key: inline for flip in flips for key, inline in flip.answers.items()}
