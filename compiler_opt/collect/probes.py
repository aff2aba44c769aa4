"""Probes: flipping many decisions in one compile, and telling their effects apart.

A decision can change its callee, its caller, and whatever that caller was inlined into. Flips
whose reach does not overlap can share a compile, and each is credited with the change in size of
the functions within its reach.
"""

import collections
import dataclasses
from collections.abc import Iterable, Sequence

from compiler_opt.advisor import base
from compiler_opt.collect import episodes, sharing


@dataclasses.dataclass(frozen=True)
class Flip:
    """Gives one call, or all calls of one callee, the opposite answer.

    Attributes:
        key: The override that does it.
        inline: The new answer.
        decisions: The positions in the trace of the decisions that it changes.
        reach: The functions that it can change directly.
    """

    key: base.Site
    inline: bool
    decisions: tuple[int, ...]
    reach: frozenset[str]


class Flipper:
    """Makes the flips that one trace allows."""

    def __init__(self, trace: base.Trace) -> None:
        self._sites = trace.sites
        self._inlined: list[bool] = trace.inlined.tolist()
        self._calls: dict[str, list[int]] = collections.defaultdict(list)
        self._inlined_into: dict[str, set[str]] = collections.defaultdict(set)
        self._holders: dict[str, frozenset[str]] = {}
        self._groups: dict[tuple[str, bool], Flip] = {}
        for index, (caller, callee, _) in enumerate(trace.sites):
            self._calls[callee].append(index)
            if self._inlined[index]:
                self._inlined_into[callee].add(caller)

    def single(self, index: int) -> Flip:
        """Returns the flip of one decision."""
        site = self._sites[index]
        reach = self._holding(site.caller) | {site.callee}
        return Flip(site, not self._inlined[index], (index,), reach)

    def group(self, index: int) -> Flip:
        """Returns the flip that gives all calls of this decision's callee its opposite answer."""
        callee, inline = self._sites[index].callee, not self._inlined[index]
        if not callee:  # The channel has no names.
            return self.single(index)
        if (callee, inline) not in self._groups:
            changed = tuple(i for i in self._calls[callee] if self._inlined[i] != inline)
            callers = {self._sites[i].caller for i in changed}
            reach = frozenset({callee}).union(*map(self._holding, callers))
            self._groups[callee, inline] = Flip(base.every_call(callee), inline, changed, reach)
        return self._groups[callee, inline]

    def _holding(self, function: str) -> frozenset[str]:
        """Returns a function, and all that hold a copy of its body."""
        if function not in self._holders:
            found, pending = {function}, [function]
            while pending:
                new = self._inlined_into[pending.pop()] - found
                found |= new
                pending += new
            self._holders[function] = frozenset(found)
        return self._holders[function]


def pack(flips: Iterable[Flip], compiles: int) -> list[list[Flip]]:
    """Puts each flip in turn into the first of `compiles` where it overlaps no other, if any."""
    bins: list[tuple[list[Flip], set[str]]] = [([], set()) for _ in range(compiles)]
    placed = set()
    for flip in flips:
        if (flip.key, flip.inline) in placed:
            continue
        placed.add((flip.key, flip.inline))
        for members, taken in bins:
            if taken.isdisjoint(flip.reach):
                members.append(flip)
                taken |= flip.reach
                break
    return [members for members, _ in bins if members]


def overrides(flips: Iterable[Flip]) -> dict[base.Site, bool]:
    """Returns the overrides that carry out `flips`."""
    return {flip.key: flip.inline for flip in flips}


def growth(
    before: episodes.Episode, after: episodes.Episode, flips: Sequence[Flip], shares: sharing.Shares
) -> list[float]:
    """Returns by how many linked bytes each flip grew the module."""
    old, new = before.contents.functions, after.contents.functions
    changes = {}
    for name, function in (new | old).items():
        if name not in old or name not in new:
            share = shares.of_presence(before.module.name, name, function)
            changes[name] = share * (function.size if name in new else -function.size)
        elif new[name].size != old[name].size:
            changes[name] = shares.of_size(name, function) * (new[name].size - old[name].size)
    if len(flips) == 1:
        return [sum(changes.values())]
    owners = _owners(flips, [*before.trace.sites, *after.trace.sites])
    totals = [0.0] * len(flips)
    for name, weighted in changes.items():
        if name in owners:
            totals[owners[name]] += weighted
    return totals


def _owners(flips: Sequence[Flip], sites: Sequence[base.Site]) -> dict[str, int]:
    """Gives each function to the flip that reaches it, or else is nearest in the call graph."""
    neighbours = collections.defaultdict(list)
    for caller, callee in dict.fromkeys(site[:2] for site in sites):
        neighbours[caller].append(callee)
        neighbours[callee].append(caller)
    owners = {name: index for index, flip in enumerate(flips) for name in sorted(flip.reach)}
    pending = collections.deque(owners)
    while pending:
        name = pending.popleft()
        for neighbour in neighbours[name]:
            if neighbour not in owners:
                owners[neighbour] = owners[name]
                pending.append(neighbour)
    return owners
