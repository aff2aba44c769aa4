"""Telling apart the effects of the flips that shared a compile."""

import collections
from collections.abc import Callable, Collection, Mapping, Sequence

from compiler_opt.advisor import advice
from compiler_opt.oracle import flipping

_SPLIT_BYTES = 48  # A change this small that several flips may have caused is split among them.

Claims = dict[str, frozenset[int]]
# By how many bytes some flips, given by their positions, grew the code between them.
Effects = dict[frozenset[int], float]


def attribute(
    flips: Sequence[flipping.Flip],
    before: Sequence[advice.Trace],
    after: Sequence[advice.Trace],
    changes: Mapping[str, float],
    moved: Collection[str],
    is_crowded: bool = False,
) -> Effects:
    """Returns by how many bytes each flip grew the code, alone if that can be told.

    A flip changes features, so the policy may go on to inline a large body into the reach of
    another flip. One would then be credited with the whole body, and the other blamed for it.
    Such flips have only one effect between them.

    Args:
        flips: What was changed on purpose.
        before: The decisions without the flips.
        after: The decisions with them.
        changes: The growth of each function that changed.
        moved: Those of them that came or went.
        is_crowded: Whether flips may share a callee. Each then brings copies of it along, so only
            a call whose answer was reversed counts as a trade of its body.
    """
    if len(flips) == 1:
        return {frozenset({0}): sum(changes.values())}
    old, new = flipping.Holders(before), flipping.Holders(after)
    reversals = _reversals(before, after) if is_crowded else {}

    def traders(name: str) -> frozenset[str]:
        if not is_crowded:
            return old.of(name) ^ new.of(name)
        return frozenset[str]().union(*(old.of(c) | new.of(c) for c in reversals.get(name, ())))

    claims = _claims(flips, traders, moved)
    if not claims.keys() >= changes.keys():
        _spread(claims, [*before, *after])
    totals, groups = [0.0] * len(flips), [frozenset({index}) for index in range(len(flips))]
    for name, change in changes.items():
        claimants = claims.get(name, frozenset())
        if len(claimants) > 1 and abs(change) > _SPLIT_BYTES:
            joined = claimants.union(*(groups[index] for index in claimants))
            for index in joined:
                groups[index] = joined
        for index in claimants:
            totals[index] += change / len(claimants)
    return {g: round(sum(totals[index] for index in sorted(g)), 6) for g in dict.fromkeys(groups)}


def _reversals(
    before: Sequence[advice.Trace], after: Sequence[advice.Trace]
) -> dict[str, set[str]]:
    """Returns, by callee, the callers in which some calls went from one answer to the other."""
    more: collections.Counter[tuple[str, str, bool]] = collections.Counter()
    for sign, traces in ((-1, set(before) - set(after)), (1, set(after) - set(before))):
        for trace in traces:
            for site, inlined in zip(trace.sites, trace.inlined.tolist(), strict=True):
                more[site.caller, site.callee, inlined] += sign
    callers = collections.defaultdict(set)
    for (caller, callee, inlined), count in more.items():
        if count * more[caller, callee, not inlined] < 0:
            callers[callee].add(caller)
    return callers


def _claims(
    flips: Sequence[flipping.Flip], traders: Callable[[str], frozenset[str]], moved: Collection[str]
) -> Claims:
    """Gives each flip its reach, and the functions that traded a body with one in it."""
    claims: Claims = {}

    def claim(names: Collection[str], claimants: frozenset[int]) -> None:
        for name in names if claimants else ():
            claims[name] = claims.get(name, frozenset()) | claimants

    for index, flip in enumerate(flips):
        claim(flip.reach, frozenset({index}))
        for name in flip.reach:
            claim(traders(name), frozenset({index}))
    known = dict(claims)
    for name in moved:
        parties = traders(name) | {name}
        claimants = known.get(name) or frozenset[int]().union(*(known.get(p, ()) for p in parties))
        claim(parties, claimants)
    return claims


def _spread(claims: Claims, traces: Sequence[advice.Trace]) -> None:
    """Gives every other function to the flips that are nearest in the call graph."""
    neighbours = collections.defaultdict(list)
    for caller, callee in dict.fromkeys(
        s[:2] for trace in dict.fromkeys(traces) for s in trace.sites
    ):
        neighbours[caller].append(callee)
        neighbours[callee].append(caller)
    frontier = list(claims)
    while frontier:
        reached: Claims = {}
        for name in frontier:
            for neighbour in neighbours[name]:
                if neighbour not in claims:
                    reached[neighbour] = reached.get(neighbour, frozenset()) | claims[name]
        claims |= reached
        frontier = list(reached)
