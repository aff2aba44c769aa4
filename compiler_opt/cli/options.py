"""Options that several commands share."""

import argparse
import json
import math
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

_Number = TypeVar("_Number", int, float)


def at_least(kind: Callable[[str], _Number], least: _Number) -> Callable[[str], _Number]:
    """Returns an argparse type for numbers from `least` up."""

    def number(text: str) -> _Number:
        value = kind(text)
        if not math.isfinite(value) or not least <= value < 1 << 31:
            raise argparse.ArgumentTypeError(f"must be at least {least}, and below 2^31")
        return value

    return number


def add_clang(parser: argparse.ArgumentParser) -> None:
    """Adds --clang."""
    parser.add_argument(
        "--clang",
        metavar="PATH",
        help="the clang to use (default: $COMPILER_OPT_CLANG, else the best on the PATH)",
    )


def add_inputs(parser: argparse.ArgumentParser) -> None:
    """Adds INPUT, and the options of every command that compiles it."""
    parser.add_argument(
        "inputs",
        metavar="INPUT",
        nargs="+",
        type=Path,
        help="a compile_commands.json or its folder, a corpus, or sources, bitcode or objects",
    )
    add_clang(parser)
    parser.add_argument(
        "--jobs",
        metavar="N",
        type=at_least(int, 1),
        help="compiles at a time (default: one a core)",
    )
    parser.add_argument(
        "--cflags",
        metavar="FLAGS",
        type=shlex.split,
        default=[],
        help="flags to add when compiling sources, as in --cflags='-Iinclude -DNDEBUG'",
    )
    parser.add_argument(
        "--level",
        choices=("Oz", "Os", "O1", "O2", "O3"),
        default="Oz",
        help="the optimisation level for sources, whatever the build uses (default: Oz)",
    )


def add_policy(parser: argparse.ArgumentParser) -> None:
    """Adds --policy."""
    parser.add_argument(
        "--policy",
        help="a run folder, a policy file or an exported model (default: the shipped one)",
    )


def add_route(parser: argparse.ArgumentParser) -> None:
    """Adds --route."""
    parser.add_argument(
        "--route",
        choices=("plugin", "channel"),
        help="how to reach clang's inliner (default: the plugin, if LLVM's headers are there)",
    )


def add_json(parser: argparse.ArgumentParser) -> None:
    """Adds --json."""
    parser.add_argument("--json", action="store_true", help="print the result as JSON")


def report(arguments: argparse.Namespace, value: object, lines: list[str]) -> None:
    """Prints a command's result, as JSON if that was asked for."""
    text = json.dumps(value, indent=1) if arguments.json else "\n".join(lines)
    print(text.encode(errors="backslashreplace").decode())  # File names need not be UTF-8.
