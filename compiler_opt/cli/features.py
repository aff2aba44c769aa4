"""`compiler-opt features`."""

import argparse
from pathlib import Path

from compiler_opt.analysis import files, module_features
from compiler_opt.cli import options
from compiler_opt.report import text


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declares the command's arguments."""
    parser.add_argument(
        "files", metavar="FILE", nargs="+", type=Path, help="C, C++, OpenCL C, .ll or .bc"
    )
    options.add_analysis(parser)
    for name in module_features.COLUMNS[:5]:
        parser.add_argument(
            f"--{name}",
            metavar="N",
            type=options.at_least(int, 0),
            default=0,
            help="for the kernel row (default: 0)",
        )


def run(arguments: argparse.Namespace) -> int:
    """Prints each file's counts, ratios and kernel row."""
    given = [vars(arguments)[name] for name in module_features.COLUMNS[:5]]
    records = []
    rows: list[list[object]] = [["file", "target", "level", "id", *module_features.COLUMNS]]
    for path in arguments.files:
        counts, row = files.measure(
            path, arguments.language, given, arguments.cflags, arguments.clang
        )
        ratios = module_features.instcounts2ratios(counts)
        records.append({"file": str(path), **row._asdict(), "instcounts": counts, "ratios": ratios})
        rows.append([str(path), row.target, row.level, row.id, *row.features.values()])
    cells = [
        [f"{v:.4f}" if isinstance(v, float) else str(v) for v in column]
        for column in zip(*rows, strict=True)
    ]
    options.report(arguments, records, [text.table(cells)], rows)
    return 0
