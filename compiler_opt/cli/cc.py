"""`compiler-opt cc`."""

import argparse

from compiler_opt.advisor import launcher
from compiler_opt.cli import options
from compiler_opt.support import errors


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declares the command's arguments."""
    options.add_policy(parser)
    options.add_decisions(parser)
    options.add_route(parser, "only the plugin builds; the channel has no safety rules")
    options.add_measure(parser)
    parser.add_argument("command", nargs=argparse.REMAINDER, metavar="-- COMPILER ARGS...")


def run(arguments: argparse.Namespace) -> int:
    """Becomes the compiler."""
    command = arguments.command[1:] if arguments.command[:1] == ["--"] else arguments.command
    if not command:
        raise errors.InputError("No compiler was given. Try: compiler-opt cc -- clang -Oz -c a.c")
    launcher.launch(
        command, arguments.policy, arguments.route, arguments.measure, arguments.decisions
    )
