"""Comparisons as text for a terminal."""

import re
from collections.abc import Iterator, Mapping, Sequence

from compiler_opt.binary import image
from compiler_opt.builds import compare
from compiler_opt.corpus import selection
from compiler_opt.report import fitting

_LINKS = {
    "build": "in the build's own link",
    "given": "in the link that you gave",
    "model": "in a model link that stands in for the real one",
}

_DYNAMIC_TABLES = re.compile(r"\.(dyn(sym|str)|(gnu\.)?hash|gnu\.version.*|(rela?|got)\.plt)")


def table(rows: Sequence[Sequence[str]], prose: int = 0) -> str:
    """Aligns rows of cells: the first column and the last `prose` left, and the others right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    figures = range(1, len(widths) - prose)
    return "\n".join(
        "  ".join(
            (str.rjust if at in figures else str.ljust)(cell, widths[at])
            for at, cell in enumerate(row)
        ).rstrip()
        for row in rows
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
    sizes = size_table({**parts, "(total)": comparison} if len(parts) > 1 else parts)
    memory = [row for name, part in parts.items() for row in _memory(name, part.rows[0])]
    more = {("", "Heuristic", "Policy", "Change"): memory, fitting.HEADER: fitting.rows(comparison)}
    return "\n\n".join([sizes, *(table([head, *rows]) for head, rows in more.items() if rows)])


def _memory(name: str, row: compare.Row) -> list[tuple[str, ...]]:
    before, after = row.baseline.image, row.policy.image
    if not before or not after:
        return []
    pairs = {
        "flash": (row.baseline.sizes.linked, row.policy.sizes.linked),
        "RAM": (before.ram, after.ram),
    }
    pairs = {**(pairs if row.is_firmware else {}), "xz": (before.compressed, after.compressed)}
    return [(f"{name}, {what}", f"{a:,}", f"{b:,}", change(a, b)) for what, (a, b) in pairs.items()]


def lack(comparison: compare.Comparison) -> str:
    """Returns why the figures are not those of the whole build, or ""."""
    failed, left = comparison.failed, comparison.unextracted
    parts = [f"{selection.listing(failed)} did not compile"] if failed else []
    return ", and ".join(parts + [f"{left} sources were not extracted"] * bool(left))


def verdict(comparison: compare.Comparison) -> str:
    """Returns the result in a sentence, after what it is not the result of, and what now fits."""
    saved = comparison.baseline.linked - comparison.policy.linked
    part = abs(1 - comparison.linked_vs_heuristic)
    amount = f"{abs(saved):,} bytes ({part:.2%}) {'smaller' if saved > 0 else 'LARGER'} than"
    result = f"size is {amount if saved else 'the same as'} with clang's heuristic"
    limits, scopes = [], []
    if reason := lack(comparison):
        limits.append(f"There is no figure for the whole build, since {reason}.")
        scopes.append("for the rest")
    if comparison.route == "channel":
        limits.append("The channel has no safety rules, so a build with the plugin will differ.")
        scopes.append("through the channel")
    start = f"{' and '.join(scopes).capitalize()}, linked" if scopes else "Linked"
    size = f"{start} {result}, {_LINKS[comparison.link]}."
    return " ".join([*limits, *fitting.headlines(comparison), size, *_dynamic_savings(comparison)])


def _dynamic_savings(comparison: compare.Comparison) -> Iterator[str]:
    """Tells of each library whose saving is mostly in its tables of symbols, and not in code."""
    for row in comparison.rows:
        before, after = row.baseline, row.policy
        tables = filter(_DYNAMIC_TABLES.fullmatch, before.sections)
        part = sum(before.sections[name] - after.sections.get(name, 0) for name in tables)
        if 0 < (saved := before.sizes.linked - after.sizes.linked) < 2 * part:
            old, new = (image.weak_exports(build.outputs[0].data) for build in (before, after))
            yield (
                f"The tables of dynamic symbols are {part:,} of the {saved:,} bytes that "
                f"{row.target.name} saves: {len(old - new):,} of its {len(old):,} weak exports "
                "are gone."
            )
