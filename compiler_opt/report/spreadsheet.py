"""CSV in which users' text stays text."""

import csv
import io
from collections.abc import Iterable


def to_csv(rows: Iterable[Iterable[object]]) -> str:
    """Returns the rows as CSV. A string that a spreadsheet would run gets a quote in front."""

    def cell(value: object) -> object:
        is_formula = isinstance(value, str) and value.lstrip()[:1] in tuple("=+-@")
        return f"'{value}" if is_formula or str(value)[:1] in tuple("\t\r") else value

    text = io.StringIO()
    csv.writer(text, lineterminator="\r\n").writerows(map(cell, row) for row in rows)
    return text.getvalue()
