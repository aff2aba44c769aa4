"""Running clang's driver, and asking it how it reads a command."""

import functools
import os
import re
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from compiler_opt.support import errors
from compiler_opt.toolchain import process

_LONGEST_COMMAND = 100_000  # In bytes. Linux may refuse as few as 128 KiB.


def run(
    clang: Path, arguments: Sequence[str], directory: Path | None = None
) -> subprocess.CompletedProcess[str]:
    """Runs clang with any number of arguments, or raises `CommandError`."""
    if sum(len(argument) + 1 for argument in arguments) < _LONGEST_COMMAND:
        return process.run([clang, *arguments], cwd=directory)
    quoted = (argument.replace("\\", "\\\\").replace('"', '\\"') for argument in arguments)
    with tempfile.NamedTemporaryFile(prefix="compiler-opt-") as file:
        Path(file.name).write_bytes(os.fsencode("".join(f'"{word}"\n' for word in quoted)))
        return process.run([clang, f"@{file.name}"], cwd=directory)


def plan(clang: Path, arguments: Sequence[str], directory: Path | None = None) -> list[str]:
    """Returns the `-cc1` arguments that the driver would run."""
    said = run(clang, ["-###", *arguments], directory).stderr
    word = r' "((?:[^"\\]|\\.)*)"'
    if not (job := re.search(rf' "-cc1"(?:{word})*', said, re.DOTALL)):
        command = process.quote([clang, "-###", *arguments], directory)
        raise errors.CommandError("clang planned no compile", command)
    return [re.sub(r"\\(.)", r"\1", text) for text in re.findall(word, job[0], re.DOTALL)]


@functools.cache
def takes_value(clang: Path, option: str) -> bool:
    """Returns whether the word after `option` is its value.

    No listing of clang's has every option and alias, but it complains of one that ends a command.
    """
    try:
        said = run(clang, ["-###", option]).stderr
    except errors.CommandError as error:
        said = error.stderr
    return f"argument to '{option}' is missing" in said


def target(command: Sequence[str]) -> str:
    """Returns the triple that a clang command compiles for, or "" if clang rejects the command."""
    clang, *arguments = command
    if "-cc1" in arguments and "-triple" in arguments[:-1]:
        return arguments[arguments.index("-triple") + 1]
    try:
        return run(Path(clang), ["-print-target-triple", *arguments]).stdout.strip()
    except errors.CommandError:
        return ""
