"""The scratch copy in which a link runs: its inputs, and the tasks that lead up to it."""

import os
import re
import shutil
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from compiler_opt.project import libraries, link_words, tasks
from compiler_opt.toolchain import llvm, process

_IS_SCRIPT = re.compile(rb"\b(?:INCLUDE\s|(?:INPUT|GROUP|STARTUP)\s*\(|SECTIONS\s*\{)")
_ABSOLUTE_PATH = re.compile(rb'"(/[^"\n]+)"|(?<![^\s(,{])(/[\w.][^\s"(),;:]*)')


def lay_out(
    root: Path,
    files: Mapping[str, bytes | Path],
    archives: Mapping[str, libraries.Archive],
    commands: Sequence[link_words.Command],
    clang: llvm.Clang,
    run: Callable[[link_words.Command], object],
) -> None:
    """Makes, below `root`, all that the last of `commands` reads. `run` runs each of the others.

    Each file is given by its content, or by a copy.
    """
    known = {*files, *archives, *(path for command in commands for path in command.reads)}
    folders = {folder for command in commands for folder in (command.directory, *command.folders)}
    for folder in folders | {str(Path(path).parent) for path in known}:
        (root / folder[1:]).mkdir(parents=True, exist_ok=True)

    def in_copy(match: re.Match[bytes]) -> bytes:
        path = tasks.canonical(root, os.fsdecode(match[1] or match[2]))
        return b'"%s"' % os.fsencode(f"{root}{path}") if path in known else match[0]

    for path, content in files.items():
        data = content.read_bytes() if isinstance(content, Path) else content
        is_script = b"\0" not in data and _IS_SCRIPT.search(data)
        (root / path[1:]).write_bytes(_ABSOLUTE_PATH.sub(in_copy, data) if is_script else data)
    waiting = dict(archives)

    def archive(path: str) -> None:
        if one := waiting.pop(path, None):
            for member in one.members:
                archive(member)
            archiver = shutil.which(clang.home / "llvm-ar") or one.archiver
            members = [member[1:] for member in one.members]
            process.run([archiver, "qcs" + "T" * one.is_thin, path[1:], *members], cwd=root)

    for command in commands[:-1]:
        for path in command.reads:
            archive(path)
        run(command)
    for path in archives:
        archive(path)
