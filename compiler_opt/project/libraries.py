"""What a static library holds: by the file itself, or by the commands that will make it."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from compiler_opt.project import tasks
from compiler_opt.support import errors, storage

_PLAIN, _THIN = b"!<arch>\n", b"!<thin>\n"
_HEADER_BYTES = 60


class Archive(NamedTuple):
    """A static library: the program that makes it, whether it only names its members, and those."""

    archiver: str
    is_thin: bool
    members: tuple[str, ...]


def is_archive(path: Path) -> bool:
    """Returns whether a file exists and starts as a static library does."""
    try:
        with path.open("rb") as file:
            return file.read(len(_PLAIN)) in (_PLAIN, _THIN)
    except OSError:
        return False


def read(path: Path) -> list[tuple[str, bytes | None]]:
    """Returns each member's name and content. A thin archive has only paths, from its folder."""
    data = storage.read_bytes(path)
    found: list[tuple[bytes, bytes | None]] = []
    long_names, position = b"", len(_PLAIN)
    while position < len(data):
        header = data[position : position + _HEADER_BYTES]
        name, digits = header[:16].rstrip(), header[48:58].strip()
        is_member = name[:1] != b"/" or name[1:].isdigit()  # Others list symbols or long names.
        is_elsewhere = is_member and data.startswith(_THIN)
        start = position + _HEADER_BYTES
        size = int(digits) if digits.isdigit() and not is_elsewhere else 0
        if header[58:] != b"`\n" or not digits.isdigit() or start + size > len(data):
            raise errors.InputError(f"{path}: the archive is damaged or cut off. Build it again.")
        content, position = data[start : start + size], start + size + size % 2
        if name == b"//":
            long_names = content
        elif is_member:
            name = long_names[int(name[1:]) :].partition(b"/\n")[0] if name[:1] == b"/" else name
            found.append((name.rstrip(b"/"), None if is_elsewhere else content))
    return [(os.fsdecode(name), content) for name, content in found]


def planned(history: Sequence[tasks.Task]) -> Archive:
    """Returns what some runs of the archiver leave in a library that was not there before."""
    members: list[str] = []
    is_thin = False
    for task in history:
        letters, (_, *names) = task.archiving
        is_thin |= "T" in letters
        start = 0 if is_thin or "P" in letters else -1  # Members go by their paths, or their names.
        earlier: list[list[str] | None] = [member.split("/")[start:] for member in members]
        for path in (tasks.canonical(task.directory, name) for name in names):
            if re.search("[rd]", letters) and (key := path.split("/")[start:]) in earlier:
                at = earlier.index(key)
                earlier[at], members[at] = None, "" if "d" in letters else path
            elif "d" not in letters:
                members.append(path)
        members = list(dict.fromkeys(filter(None, members)))
    return Archive(history[0].words[0], is_thin, tuple(members))
