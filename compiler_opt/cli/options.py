"""Options that several commands share."""

import argparse
import json
import math
import shlex
import typing
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from compiler_opt import passes
from compiler_opt.advisor import Route

if TYPE_CHECKING:
    from compiler_opt.builds import session
    from compiler_opt.corpus import extract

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


def add_cflags(parser: argparse.ArgumentParser) -> None:
    """Adds --cflags."""
    parser.add_argument(
        "--cflags",
        metavar="FLAGS",
        type=shlex.split,
        default=[],
        help="flags to add when compiling sources, as in --cflags='-Iinclude -DNDEBUG'",
    )


def add_inputs(parser: argparse.ArgumentParser) -> None:
    """Adds INPUT, and the options of every command that compiles it."""
    parser.add_argument(
        "inputs",
        metavar="INPUT",
        nargs="+",
        type=Path,
        help="a build folder, a compile_commands.json, a corpus, or sources, bitcode or objects",
    )
    add_clang(parser)
    parser.add_argument(
        "--jobs",
        metavar="N",
        type=at_least(int, 1),
        help="compiles at a time (default: one a core)",
    )
    add_cflags(parser)
    parser.add_argument(
        "--level",
        choices=("Oz", "Os", "O1", "O2", "O3"),
        help="the optimisation level for sources, whatever the build uses (default: that of a "
        "build for size whose link is known, else Oz)",
    )
    parser.add_argument(
        "--artifact",
        metavar="NAME",
        action="append",
        default=[],
        help="count only this binary of the build, by target or file name; may be repeated",
    )


def add_link_command(parser: argparse.ArgumentParser) -> None:
    """Adds --link_command."""
    parser.add_argument(
        "--link_command",
        metavar="COMMAND",
        type=shlex.split,
        default=[],
        help="measure this link, as in 'clang++ {objects} -Wl,--gc-sections -o {output}'",
    )


def add_session(parser: argparse.ArgumentParser) -> None:
    """Adds what `setup` reads."""
    add_inputs(parser)
    add_link_command(parser)
    parser.add_argument(
        "--scheduler", metavar="ADDRESS", help="run the compiles on this Dask scheduler's workers"
    )


def extraction(arguments: argparse.Namespace) -> "extract.Options":
    """Returns how the inputs become a corpus."""
    from compiler_opt.corpus import extract

    cflags, artifacts = tuple(arguments.cflags), tuple(arguments.artifact)
    return extract.Options(arguments.level, cflags, artifacts=artifacts)


def setup(arguments: argparse.Namespace, route: Route | None) -> "session.Setup":
    """Returns what to compile, and with what."""
    from compiler_opt.builds import session

    return session.Setup(
        arguments.inputs,
        arguments.clang,
        route,
        arguments.jobs,
        vars(arguments).get("scheduler"),
        extraction(arguments),
        arguments.link_command,
    )


def add_stack_limit(parser: argparse.ArgumentParser, effect: str) -> None:
    """Adds --max_stack_growth."""
    parser.add_argument(
        "--max_stack_growth",
        metavar="BYTES",
        type=at_least(int, 0),
        help=f"{effect} if an entry point's deepest stack grows by more (default: 1024, or 128 on "
        "bare metal)",
    )


def stack_binding(arguments: argparse.Namespace) -> list[str]:
    """Returns --max_stack_growth as a gin binding, which a run remembers."""
    limit = arguments.max_stack_growth
    return [] if limit is None else [f"Training.max_stack_growth={limit}"]


def add_minutes(parser: argparse.ArgumentParser, what: str, default: float = 5.0) -> None:
    """Adds --minutes."""
    text = f"the time budget {what} (default: {default:g})"
    parser.add_argument(
        "--minutes", metavar="N", type=at_least(float, 0.01), default=default, help=text
    )


def add_budget(parser: argparse.ArgumentParser, what: str) -> None:
    """Adds --minutes and --compiles."""
    add_minutes(parser, what)
    parser.set_defaults(minutes=None)
    parser.add_argument(
        "--compiles",
        metavar="N",
        type=at_least(int, 0),
        help="a budget of about N compiles in place of the clock, so that a seed's result repeats",
    )


def add_gin(parser: argparse.ArgumentParser) -> None:
    """Adds --gin_file and --gin_param."""
    add = parser.add_argument
    add("--gin_file", metavar="F", action="append", default=[], help="a gin file; may be repeated")
    add("--gin_param", metavar="K=V", action="append", default=[], help="a gin binding, likewise")


def add_report(parser: argparse.ArgumentParser) -> None:
    """Adds --report."""
    parser.add_argument(
        "--report",
        metavar="FILE",
        type=new_file_or(".html", ".htm"),
        help="also write an HTML page",
    )


def new_file_or(*suffixes: str) -> Callable[[str], Path]:
    """Returns an argparse type for a file to write, which may replace only one of its kind."""

    def file(text: str) -> Path:
        path = Path(text)
        if path.is_dir() or (path.exists() and path.suffix not in suffixes):
            raise argparse.ArgumentTypeError(f"{path} exists; name a new {suffixes[0]} file")
        return path

    return file


def add_policy(parser: argparse.ArgumentParser) -> None:
    """Adds --policy."""
    parser.add_argument(
        "--policy",
        help="a run folder, a policy file or an exported model (default: the shipped one)",
    )


def add_route(
    parser: argparse.ArgumentParser, which: str = "default: the plugin, if LLVM's headers are there"
) -> None:
    """Adds --route."""
    parser.add_argument(
        "--route",
        choices=typing.get_args(Route),
        help=f"how to reach clang's inliner ({which})",
    )


def add_decisions(
    parser: argparse.ArgumentParser, default: str = "all that the policy has"
) -> None:
    """Adds --decisions."""

    def kinds(text: str) -> list[str]:
        named = {word.strip().lower() for word in text.split(",")} - {""}
        if not named or not named <= set(passes.KINDS):
            raise argparse.ArgumentTypeError(f"{text!r} is not inlining, passes or inlining,passes")
        return [kind for kind in passes.KINDS if kind in named]

    parser.add_argument(
        "--decisions",
        metavar="KINDS",
        type=kinds,
        help=f"which of inlining,passes are ours, and not clang's (default: {default})",
    )


def add_measure(parser: argparse.ArgumentParser) -> None:
    """Adds --measure."""
    parser.add_argument(
        "--measure",
        action="store_true",
        help="generate the code of doubtful choices, and keep the smaller; builds take longer",
    )


def add_json(parser: argparse.ArgumentParser) -> None:
    """Adds --json."""
    parser.add_argument("--json", action="store_true", help="print the result as JSON")


def add_analysis(parser: argparse.ArgumentParser) -> None:
    """Adds the options of the static analyses."""
    add_clang(parser)
    add_cflags(parser)
    parser.add_argument("--language", choices=("c", "c++", "cl"), help="if the name does not say")
    formats = parser.add_mutually_exclusive_group()
    formats.add_argument("--json", action="store_true", help="print the result as JSON")
    formats.add_argument("--csv", action="store_true", help="print the result as CSV")


def report(
    arguments: argparse.Namespace,
    value: object,
    lines: list[str],
    rows: Iterable[Iterable[object]] = (),
) -> None:
    """Prints a command's result: `lines`, or `value` as JSON or `rows` as CSV if asked for."""
    if vars(arguments).get("csv"):
        from compiler_opt.report import (
            spreadsheet,  # `cc` imports this module, and must start fast.
        )

        text = spreadsheet.to_csv(rows)
    else:
        text = (json.dumps(value, indent=1) if arguments.json else "\n".join(lines)) + "\n"
    print(text.encode(errors="backslashreplace").decode(), end="")  # Names need not be UTF-8.
