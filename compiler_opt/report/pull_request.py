"""A short summary in Markdown, for a comment on a pull request."""

import re
from collections.abc import Iterable, Sequence

from compiler_opt.builds import compare, stacks
from compiler_opt.report import details, fitting, stack_report, text


def summary(
    comparison: compare.Comparison,
    depths: stack_report.Stacks,
    functions: Sequence[details.Bytes],
    failures: Sequence[str],
    notes: Sequence[str],
) -> str:
    """Returns the verdict, a row for each artifact, and the functions that changed most."""
    parts = [f"### Size check {'failed' if failures else 'passed'}"]
    parts += ["\n".join(f"- **{_prose(failure)}**" for failure in failures)]
    parts += [f"{_prose(text.verdict(comparison))} The changes below are against that."]
    rows = map(_artifact, comparison.rows, (change for _, change in depths.changes))
    size = "Flash" if all(row.is_firmware for row in comparison.rows) else "Linked size"
    if not text.lack(comparison):  # Otherwise these would not be the artifacts' sizes.
        parts.append(_table(["Artifact", size, "RAM", "Deepest stack"], rows))
    if regions := fitting.rows(comparison):
        parts.append(_table(fitting.HEADER, ([_code(name), *rest] for name, *rest in regions)))
    if functions:
        cells = (
            [_code(stack_report.shortened(f.name)), _bytes(f.baseline, f.policy)] for f in functions
        )
        parts.append(_table(["Function that changed most", "Bytes"], cells))
    parts += ["\n".join(f"- {_prose(note.strip())}" for note in notes)]
    return "\n\n".join(filter(None, parts)) + "\n"


def _artifact(row: compare.Row, stack: stacks.Change | None) -> list[str]:
    before, after = row.baseline, row.policy
    ram = depth = "n/a"
    if row.is_firmware and before.image and after.image:
        ram = _bytes(before.image.ram, after.image.ram)
    if stack:
        deepest = max((entry.policy for entry in stack.entries), key=lambda one: one.bytes)
        depth = _bytes(max(entry.baseline.bytes for entry in stack.entries), deepest.bytes)
        depth = f"at least {depth}" if deepest.open else depth
    return [_code(row.target.name), _bytes(before.sizes.linked, after.sizes.linked), ram, depth]


def _bytes(before: int, after: int) -> str:
    return f"{after:,} ({after - before:+,})"


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---", *["--:"] * (len(header) - 1)], *rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _code(name: str) -> str:
    """Within a code span, only these could end the span, the cell or the row."""
    return "`" + re.sub(r"[`\r\n]", " ", name).replace("|", "\\|") + "`"


def _prose(sentence: str) -> str:
    return re.sub(r"[\\`*_\[\]<>&|~#@$!]", r"\\\g<0>", " ".join(sentence.split()))
