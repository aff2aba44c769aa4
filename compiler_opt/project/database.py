"""Reading `compile_commands.json`."""

import dataclasses
import itertools
import os
import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from compiler_opt.support import errors, storage

FILE_NAME = "compile_commands.json"
PRECOMPILED_SUFFIXES = (".pch", ".gch")

_CURE = "Generate it again, for example with `cmake -DCMAKE_EXPORT_COMPILE_COMMANDS=ON`."
_FRAGMENT_START = b'{ "directory": '
_WINDOWS_PATH = re.compile(r"[A-Za-z]:[\\/]|\\\\")


@dataclasses.dataclass(frozen=True)
class Entry:
    """One command of a build.

    Attributes:
        directory: The absolute folder that it runs in.
        file: The absolute path of its source.
        arguments: The program and its arguments. Empty if they could not be read.
        output: What it writes, if the database says.
        precompiled: The source of each precompiled header that the same build makes.
        wrapper: See `tasks.Task.wrapper`.
        is_launched_by_us: See `tasks.Task.is_launched_by_us`.
    """

    directory: Path
    file: Path
    arguments: tuple[str, ...]
    output: str = ""
    precompiled: Mapping[Path, Path] = dataclasses.field(default_factory=dict, compare=False)
    wrapper: str = dataclasses.field(default="", compare=False)
    is_launched_by_us: bool = dataclasses.field(default=False, compare=False)


@dataclasses.dataclass(frozen=True)
class _Record:
    directory: str
    file: str
    arguments: tuple[str, ...] | None = None
    command: str | None = None
    output: str | None = None


def absolute(directory: Path, name: str) -> Path:
    """Joins a path without following links, so that it stays as the build spells it."""
    joined = directory / name
    return joined.resolve() if ".." in joined.parts else joined


def fragments(folder: Path) -> list[Path]:
    """Returns the files in `folder` that `clang -MJ` wrote, one for each compile."""

    def is_fragment(path: Path) -> bool:
        with path.open("rb") as file:
            return file.read(len(_FRAGMENT_START)) == _FRAGMENT_START

    return [path for path in sorted(folder.glob("*.json")) if path.is_file() and is_fragment(path)]


def read(path: Path) -> list[Entry]:
    """Reads a compile database, or the fragments of one as `clang -MJ` writes them."""
    text = storage.decode(path, storage.read_bytes(path)).strip()
    if text.startswith("{"):
        text = f"[{text.removesuffix(',')}]"
    elif text.endswith("]") and (body := text[:-1].rstrip()).endswith(","):
        text = f"{body[:-1]}]"  # Fragments that someone put brackets around.
    records = storage.convert(path, storage.parse_json(path, text, _CURE), list[_Record], _CURE)
    if not records:
        raise errors.InputError(
            f"{path}: lists no commands. Generate it from a clean build, so that it sees every "
            "compile."
        )
    return with_precompiled([_entry(path, n, record) for n, record in enumerate(records, 1)])


def with_precompiled(entries: Sequence[Entry]) -> list[Entry]:
    """Tells the entries of one build which header each of its precompiled headers is made from."""
    made = {}
    for entry in entries:
        outputs = [after for word, after in itertools.pairwise(entry.arguments) if word == "-o"]
        if (output := [entry.output, *outputs][-1]).endswith(PRECOMPILED_SUFFIXES):
            made[absolute(entry.directory, output)] = entry.file
    return [dataclasses.replace(entry, precompiled=made) for entry in entries]


def _entry(path: Path, number: int, record: _Record) -> Entry:
    for name in filter(_WINDOWS_PATH.match, (record.directory, record.file)):
        raise errors.InputError(
            f"{path}: entry {number} is from a Windows build ({name}), and only ELF "
            "and WebAssembly are supported. Generate the database on Linux, or under WSL."
        )
    if record.arguments is None and record.command is None:
        raise errors.InputError(
            f'{path}: entry {number} has neither a "command" nor "arguments". {_CURE}'
        )
    try:
        arguments = record.arguments or tuple(shlex.split(record.command or ""))
    except ValueError:
        arguments = ()
    output = record.output or ""
    text = "".join((record.directory, record.file, output, *arguments))
    if "\0" in text or not _can_be_passed(text):
        raise errors.InputError(
            f"{path}: entry {number} has a character that no file name or argument can hold here. "
            f"Use a UTF-8 locale. {_CURE}"
        )
    directory = absolute(path.absolute().parent, record.directory)
    return Entry(directory, absolute(directory, record.file), arguments, output)


def _can_be_passed(text: str) -> bool:
    try:
        os.fsencode(text)
    except UnicodeEncodeError:
        return False
    return True
