"""The deepest stacks of a comparison, as JSON and as text."""

import dataclasses
import re
from collections.abc import Sequence
from typing import Any

from compiler_opt.builds import compare, stacks
from compiler_opt.report import text
from compiler_opt.toolchain import demangle

_NAME_LENGTH = 60
_ENTRIES_SHOWN = 3  # Of those that grew most, besides the deepest.
_MARKS = {stacks.RECURSION: "R", stacks.INDIRECT: "I", stacks.UNKNOWN: "U"}


def shortened(name: str) -> str:
    """Cuts a long C++ name down: first its template arguments and parameters, then its middle."""
    for brackets in ("<>", "()"):
        if len(name) > _NAME_LENGTH:
            count = 1
            while count:  # From the inside out; a NUL stands for what is gone.
                name, count = re.subn(r"[{0}][^{0}{1}]+[{1}]".format(*brackets), "\0", name)
            name = name.replace("\0", "...".join(brackets))
    half = _NAME_LENGTH // 2
    return name if len(name) <= _NAME_LENGTH else f"{name[: half - 3]}...{name[-half:]}"


@dataclasses.dataclass(frozen=True)
class Stacks:
    """The stacks of some binaries.

    Attributes:
        changes: The name and the stacks of each row of a comparison; None where they are unknown.
        names: The demangled name of each function in those.
        note: Why stacks are unknown, if any are.
        cure: What to do about that, if one of those must be checked; otherwise "".
    """

    changes: Sequence[tuple[str, stacks.Change | None]]
    names: dict[str, str]
    note: str
    cure: str = ""

    @classmethod
    def of(cls, comparison: compare.Comparison, gauge: stacks.Gauge) -> "Stacks":
        """Measures each target of `comparison`."""
        changes = [(r.target.name, gauge.compare(r.baseline, r.policy)) for r in comparison.rows]
        entries = [entry for _, change in changes if change for entry in change.entries]
        symbols = {name for e in entries for name in (e.name, *e.baseline.path, *e.policy.path)}
        unknown = ", ".join(name for name, change in changes if not change)
        note = f"The stack of {unknown} was not checked: {gauge.why_unknown}." if unknown else ""
        pairs = zip(comparison.rows, changes, strict=True)
        is_needed = any(gauge.is_needed(row.baseline) for row, (_, change) in pairs if not change)
        return cls(changes, demangle.demangled(gauge.clang, symbols), note, gauge.cure * is_needed)

    def added_to(self, value: dict[str, Any]) -> dict[str, Any]:
        """Returns a comparison's JSON with the key `stack` in each of its targets."""
        pairs = zip(value["targets"], self.changes, strict=True)
        targets = [{**one, "stack": change and self._json(change)} for one, (_, change) in pairs]
        return {**value, "targets": targets}

    def _json(self, change: stacks.Change) -> dict[str, Any]:
        def deepest(side: str) -> dict[str, Any]:
            entry = max(change.entries, key=lambda entry: getattr(entry, side).bytes)
            depth: stacks.Depth = getattr(entry, side)
            return {
                "bytes": depth.bytes,
                "entry": self.names[entry.name],
                "path": [self.names[name] for name in depth.path],
                "open": sorted(depth.open),
            }

        entries = [
            {
                "name": self.names[entry.name],
                "baseline": entry.baseline.bytes,
                "policy": entry.policy.bytes,
                "open": sorted(entry.policy.open),
            }
            for entry in change.entries
        ]
        sides = {side: deepest(side) for side in ("baseline", "policy")}
        growth = {"growth": change.growth, "limit": change.limit, "shared": change.is_shared}
        return {**sides, **growth, "entries": entries}

    def rows(self) -> list[tuple[str, str, str, str, str]]:
        """Returns the cells for each binary, its deepest entry point, and those that grew most."""
        rows = []
        for target, change in self.changes:
            if not change:
                continue
            before = max(entry.baseline.bytes for entry in change.entries)
            deepest = max(change.entries, key=lambda entry: entry.policy.bytes)
            grown = [entry for entry in change.entries[:_ENTRIES_SHOWN] if entry.growth > 0]
            shown = [(target, before, deepest.policy)] + [
                (f"  {shortened(self.names[entry.name])}", entry.baseline.bytes, entry.policy)
                for entry in dict.fromkeys([deepest, *grown])
            ]
            rows += [
                (name, f"{old:,}", f"{new.bytes:,}", f"{new.bytes - old:+,}", _marks(new))
                for name, old, new in shown
            ]
        return rows

    def legend(self) -> str:
        """Explains the marks in `rows`, and says what was not measured."""
        used = "".join(row[-1] for row in self.rows())
        marks = [f"{reason} ({mark})" for reason, mark in _MARKS.items() if mark in used]
        parts = [f"The true depth can be greater because of {', '.join(marks)}."] * bool(marks)
        parts += [
            f"In {target}, entry points run on top of each other on one stack, which can grow by "
            f"{change.growth:,} bytes in all."
            for target, change in self.changes
            if change and change.is_shared and change.growth > 0
        ]
        return " ".join([*parts, self.note]).strip()

    def lines(self) -> list[str]:
        """Returns the table and its legend, for a terminal."""
        header, rows = (
            ("Deepest stack, in bytes", "Heuristic", "Policy", "Change", "Open"),
            self.rows(),
        )
        return [
            *(["", text.table([header, *rows])] if rows else []),
            *filter(None, [self.legend()]),
        ]

    def breaches(self) -> list[str]:
        """Says of each binary whose stack grew by more than its limit where that is."""
        return [
            f"{target}: the stack of {shortened(self.names.get(worst.name, worst.name))} grows by "
            f"{worst.growth:,} bytes, more than --max_stack_growth {change.limit}. "
            "`compiler-opt tune` makes a policy that keeps to the limit."
            for target, change in self.changes
            if change
            for worst in change.too_deep[:1]
        ]


def _marks(depth: stacks.Depth) -> str:
    return "".join(mark for reason, mark in _MARKS.items() if reason in depth.open)
