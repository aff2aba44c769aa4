"""`compiler-opt estimate-size`."""

import argparse
import decimal
import sys
from pathlib import Path

from compiler_opt.analysis import facts, files, size_estimation, thresholds
from compiler_opt.cli import options
from compiler_opt.report import text
from compiler_opt.support import errors, gin_config, validation
from compiler_opt.toolchain import llvm

_COLUMNS = ("name", "size", "expanded_size", "called_once", "is_root", "state", "reason")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declares the command's arguments."""
    parser.add_argument("file", metavar="FILE", type=Path, help="C, C++, OpenCL C, .ll or .bc")
    options.add_analysis(parser)
    options.add_gin(parser)
    parser.add_argument(
        "--apply",
        metavar="OUT",
        type=Path,
        help="write the module with its noinline marks, to a .ll or .bc file",
    )


def run(arguments: argparse.Namespace) -> int:
    """Prints each function's expanded size and final state."""
    gin_config.parse(arguments.gin_file, arguments.gin_param)
    settings, path, out = validation.checked(thresholds.Estimator), arguments.file, arguments.apply
    if out and (out.suffix not in (".ll", ".bc") or out.resolve() == path.resolve()):
        raise errors.InputError(f"{out}: give --apply a .ll or .bc file other than the input.")
    language = files.language(path, arguments.language)
    module = facts.Input(llvm.find(arguments.clang), path, language, tuple(arguments.cflags))
    result = size_estimation.estimate(module, settings)
    if out:
        size_estimation.apply(module, result, out)

    sys.set_int_max_str_digits(0)  # Each level of a chain of calls can double a size.
    sizes = result.expanded_sizes
    rows = [
        (n.name, n.size, sizes[n], n.is_called_once, n.is_root, n.state.value, n.reason)
        for n in sorted(result.nodes, key=lambda node: (-sizes[node], node.name))
    ]
    value = {
        "max_expanded_size": result.max_expanded_size,
        "max_size_before_trimming": result.max_size_before_trimming,
        "has_recursion": result.has_recursion,
        "needs_subroutines": result.needs_subroutines,
        "functions": [dict(zip(_COLUMNS, row, strict=True)) for row in rows],
    }
    numbers = text.table(
        [("", "Size", "Expanded"), *(("", _short(r[1]), _short(r[2])) for r in rows)]
    )
    words = ["Function: state (reason)", *(f"{r[0]}: {r[5]} ({r[6]})" for r in rows)]
    lines = [
        *map("  ".join, zip(numbers.splitlines(), words, strict=True)),
        "",
        f"The largest root expands to {_short(result.max_size_before_trimming)} instructions, and "
        f"in these states to {_short(result.max_expanded_size)}. "
        f"There is {'' if result.has_recursion else 'no '}recursion. "
        f"Subroutines are {'' if result.needs_subroutines else 'not '}needed.",
    ]
    options.report(arguments, value, lines, [_COLUMNS, *rows])
    return 0


def _short(size: int) -> str:
    return f"{size:,}" if size < 10**15 else f"{decimal.Decimal(size):.3e}"
