"""Holding the policy to its answers around a flip.

A flip changes the features of the calls near it, so the network may answer those otherwise. The
measuring engine takes it that they keep their answers. A *pin* is an override that makes it so.
"""

import collections
from collections.abc import Iterable, Sequence

from compiler_opt.advisor import advice
from compiler_opt.oracle import flipping
from compiler_opt.policy import tuning


def pins(
    traces: Iterable[advice.Trace], tuned: tuning.Tuning, flips: Sequence[flipping.Flip]
) -> dict[tuning.Site, bool]:
    """Returns pins for the calls of and in what `flips` change. None changes a present answer."""
    given: dict[tuple[str, str], set[bool]] = collections.defaultdict(set)
    for trace in traces:
        for site, inlined in zip(trace.sites, trace.inlined.tolist(), strict=True):
            given[site[:2]].add(inlined)
    kept = collections.defaultdict(set)
    for (caller, callee), answers in given.items():
        if False in answers:
            kept[caller].add(callee)

    changed = set[str]().union(*(flip.reach for flip in flips))
    wanted: dict[tuple[str, str], bool] = {}
    for flip in flips:  # The calls that it brings into a function stay calls.
        for key, inline in flip.answers.items():
            for callee in kept[key.callee] if inline else [key.callee]:
                wanted |= {
                    (name, callee): False for name in flip.reach if (name, callee) not in given
                }
    changed |= {callee for _, callee in wanted}  # They gain or lose callers.
    for pair, answers in given.items():
        if len(answers) == 1 and not changed.isdisjoint(pair):
            (wanted[pair],) = answers

    taken = {key[:2] for key in (*tuned.overrides, *flipping.overrides(flips))}
    return {
        tuning.every_call(callee, caller): inline
        for (caller, callee), inline in sorted(wanted.items())
        if (caller, callee) not in taken and ("", callee) not in taken
    }
