"""Makes C and C++ binaries smaller than clang -Oz does, with a learned inlining policy."""

import argparse
import contextlib
import importlib
import os
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path

from compiler_opt.support import errors, storage

# Each is a module here, with `add_arguments(parser)` and `run(arguments) -> status`. Only the one
# that is called gets imported, so a command pays for no other's libraries.
COMMANDS = {
    "doctor": "Say what this machine can do, and how to install what is missing",
    "record": "Run a Make, Autotools or SCons build, and note its compiles and links",
    "corpus": "Extract a corpus from a compile database, sources or bitcode",
    "train": "Train a policy, and export it",
    "evaluate": "Compare a policy with clang's heuristic, by linked size",
    "flags": "Print the flag that makes clang use a policy",
    "cc": "Run a compiler with a policy",
    "export": "Export a policy for LLVM's own model runners, or as a clang with it inside",
    "tune": "Search one project's inlining for its smallest binary",
    "explain": "Show where a policy and the heuristic differ, and what that is worth",
    "sweep": "Train once for each combination of gin values",
    "labels": "Write the labels of a run as one Parquet table",
    "features": "Count the instructions in sources or bitcode",
    "estimate-size": "Estimate a module's size after complete inlining, and trim it",
}


class _About(argparse.Action):
    """Prints a fact about this installation, which is looked up only when it is asked for."""

    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        print(self.const())
        parser.exit()


def _version() -> str:
    import importlib.metadata  # Slow to import, and `cc` never needs it.

    return f"compiler-opt {importlib.metadata.version('compiler-opt')}"


def _cmake_dir() -> Path:
    return Path(__file__).parent.with_name("cmake")


@contextlib.contextmanager
def _cancel_as_interrupt() -> Iterator[None]:
    """Makes SIGTERM, with which a CI runner cancels a job, do what Ctrl-C does."""
    with contextlib.ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            before = signal.signal(signal.SIGTERM, signal.default_int_handler)
            stack.callback(signal.signal, signal.SIGTERM, before)
        yield


def _parse(words: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="compiler-opt", description=__doc__)
    for option, fact, summary in (
        ("--version", _version, "print the version"),
        ("--cmake_dir", _cmake_dir, "print the folder of the CMake package CompilerOpt"),
    ):
        parser.add_argument(option, action=_About, nargs=0, const=fact, help=summary)
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if name in words[:1]:
            module = importlib.import_module(f"compiler_opt.cli.{name.replace('-', '_')}")
            module.add_arguments(command)
            command.set_defaults(run=module.run, words=words)
    return parser.parse_args(words)


def main(words: Sequence[str] | None = None) -> int:
    """Runs a command, and returns its exit status."""
    try:
        with _cancel_as_interrupt():
            arguments = _parse(sys.argv[1:] if words is None else words)
            status: int = arguments.run(arguments)
        sys.stdout.flush()
    except errors.Error as error:
        print(f"compiler-opt: {error}", file=sys.stderr)
        return error.exit_status
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except OSError as error:
        print(f"compiler-opt: {storage.describe(error)}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("compiler-opt: interrupted.", file=sys.stderr)
        return 130
    return status
