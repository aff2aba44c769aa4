"""Comparisons as text for a terminal."""

from collections.abc import Mapping, Sequence

from compiler_opt.builds import compare


def table(rows: Sequence[Sequence[str]]) -> str:
    """Aligns rows of cells: the first column to the left, and the others to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows
    )


def change(before: int, after: int) -> str:
    """Returns a change in size in percent; a saving is negative."""
    return f"{after / before - 1:+.2%}" if before else "n/a"


def size_table(parts: Mapping[str, compare.Comparison]) -> str:
    """Returns a row of sizes for each named comparison."""
    rows = [("", "Modules", "Heuristic", "Policy", "Linked", "Objects", ".text")]
    for name, part in parts.items():
        before, after = part.baseline, part.policy
        sizes = (str(part.modules), f"{before.linked:,}", f"{after.linked:,}")
        linked, text = change(before.linked, after.linked), change(before.text, after.text)
        rows.append((name, *sizes, linked, change(before.objects, after.objects), text))
    return table(rows)


def target_table(comparison: compare.Comparison) -> str:
    """Returns a row of sizes for each target, and their total."""
    several_projects = len(comparison.by_project()) > 1
    parts = {}
    for row in comparison.rows:
        prefix = f"{row.target.project}/" if several_projects and not row.target.assumed else ""
        parts[prefix + row.target.name] = compare.Comparison((row,))
    return size_table({**parts, "(total)": comparison} if len(parts) > 1 else parts)


def verdict(comparison: compare.Comparison) -> str:
    """Returns the result in a sentence."""
    saved = comparison.baseline.linked - comparison.policy.linked
    if not saved:
        return "Linked size is the same as with clang's heuristic."
    part = abs(1 - comparison.linked_vs_heuristic)
    return (
        f"Linked size is {abs(saved):,} bytes ({part:.2%}) {'smaller' if saved > 0 else 'LARGER'} "
        "than with clang's heuristic."
    )
