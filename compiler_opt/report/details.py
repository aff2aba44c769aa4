"""What a comparison shows beyond its totals."""

import collections
from collections.abc import Callable, Iterable
from typing import NamedTuple

from compiler_opt.binary import frames
from compiler_opt.builds import compare, linking, stacks


class Bytes(NamedTuple):
    """The bytes of something, with the heuristic and with the policy."""

    name: str
    baseline: int
    policy: int

    @property
    def growth(self) -> int:
        """Is negative for a saving."""
        return self.policy - self.baseline


def _changes(
    comparison: compare.Comparison, sizes: Callable[[linking.Build], Iterable[tuple[str, int]]]
) -> list[Bytes]:
    before: collections.Counter[str] = collections.Counter()
    after: collections.Counter[str] = collections.Counter()
    for row in comparison.rows:
        for totals, build in ((before, row.baseline), (after, row.policy)):
            for name, size in sizes(build):
                totals[name] += size
    changes = (Bytes(name, before[name], after[name]) for name in before.keys() | after.keys())
    return sorted(changes, key=lambda change: (change.growth, change.name))


def by_section(comparison: compare.Comparison) -> list[Bytes]:
    """Returns the linked sections, the one that shrank most first."""
    return _changes(comparison, lambda build: build.sections.items())


def by_function(comparison: compare.Comparison) -> list[Bytes]:
    """Returns the linked functions by symbol, the one that shrank most first."""
    return _changes(
        comparison,
        lambda build: ((stacks.symbol(name), f.size) for name, f in build.functions.items()),
    )


def by_module(comparison: compare.Comparison) -> list[Bytes]:
    """Returns the linked functions by the module that they came from, which LTO does not tell."""
    return _changes(
        comparison,
        lambda build: ((home.name, build.functions[n].size) for n, home in build.homes.items()),
    )


def largest_stack_growth(comparison: compare.Comparison) -> Bytes | None:
    """Returns the frame that grew most, of the functions in both binaries; None if unknown."""

    def sizes(build: linking.Build) -> dict[str, int]:
        known = [p for o in build.outputs for p in frames.by_name(o.data, build.natives).items()]
        return {stacks.symbol(name): size for name, size in sorted(known, key=lambda p: p[1])}

    changes = []
    for row in comparison.rows:
        before, after = sizes(row.baseline), sizes(row.policy)
        changes += [Bytes(name, before[name], after[name]) for name in before if name in after]
    return max(changes, key=lambda change: change.growth) if changes else None
