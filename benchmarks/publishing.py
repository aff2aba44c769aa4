"""Keeping each part's tables as JSON, and writing them into the manual."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from compiler_opt.support import storage

ROOT = Path(__file__).parent.parent
PAGES = (ROOT / "README.md", ROOT / "docs/results.md")
BLOCK = re.compile(r"(?<=<!-- results: )([\w-]+) -->\n.*?(?=<!-- end -->)", re.DOTALL)

_FOLDER = ROOT / "benchmarks/results"
_HEADLINE = {
    "Shipped policy": "real-links",
    "`--measure`": "measure-products",
    "`tune`": "real-tune",
}

Table = Sequence[Sequence[str]]


def markdown(rows: Table) -> str:
    """Returns a table whose first row is its heading."""
    cells = [rows[0], ["---", *["--:"] * (len(rows[0]) - 1)], *rows[1:]]
    return "".join(f"| {' | '.join(row)} |\n" for row in cells)


def keep(part: str, options: Sequence[str], tables: Mapping[str, Table]) -> None:
    """Stores what a part has measured, and brings the manual up to date."""
    command = " ".join(["scripts/benchmark", part, *options])
    storage.write_json(_FOLDER / f"{part}.json", {"command": command, "tables": tables})
    for page in PAGES:
        storage.write(page, filled(page.read_text()))


def filled(page: str) -> str:
    """Returns a page in which each marked block holds the stored tables of its part."""
    return BLOCK.sub(lambda found: f"{found[1]} -->\n{_block(found[1])}", page)


def _block(part: str) -> str:
    if part == "headline":
        return _headline()
    if not (path := _FOLDER / f"{part}.json").exists():
        return f"`scripts/benchmark {part}` measures this. No figure is given for this version.\n"
    kept = json.loads(path.read_text())
    return "\n".join([f"From `{kept['command']}`:\n", *map(markdown, kept["tables"].values())])


def _headline() -> str:
    """Returns the change in size of each product, from the tables that have it."""
    rows: dict[str, dict[str, str]] = {}
    for name, part in _HEADLINE.items():
        path = _FOLDER / f"{part}.json"
        for heading, *lines in (
            json.loads(path.read_text())["tables"].values() if path.exists() else ()
        ):
            for line in lines:
                cells = dict(zip(heading, line, strict=True))
                column = name + ", full LTO" * (cells["LTO"] == "full")
                rows.setdefault(cells["Product"], {})[column] = cells["Change"]
    columns = list(dict.fromkeys(column for row in rows.values() for column in row))
    body = [[name, *(row.get(column, "") for column in columns)] for name, row in rows.items()]
    return markdown([["Product", *columns], *body])
