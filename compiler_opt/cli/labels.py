"""`compiler-opt labels`."""

import argparse
from pathlib import Path

from compiler_opt.cli import options
from compiler_opt.labels import runs, table
from compiler_opt.support import errors


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declares the command's arguments."""
    add = parser.add_argument
    add("source", metavar="RUN", type=Path, help="a run's folder, or that of the label store")
    add("--out", metavar="FILE.parquet", type=Path, required=True, help="the table to write")
    options.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    """Writes a run's labels as one table."""
    out = arguments.out
    if out.suffix != table.SUFFIX or out.is_dir():
        raise errors.InputError(f"{out}: give --out a file whose name ends in {table.SUFFIX}.")
    labels = runs.load(arguments.source)
    table.write(out, labels)
    measured = int((table.column(labels, "means", "") != table.UNMEASURED).sum())
    value = {"rows": len(labels), "labels": measured, "features": table.feature_names(labels)}
    line = f"Wrote {out}, with {measured:,} labels and {len(labels) - measured:,} other decisions."
    options.report(arguments, value, [line])
    return 0
