"""The commands that Bear saw: in the formats of Bear 3 and Bear 4, and as `record` keeps them."""

import dataclasses
import json
import os
import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from compiler_opt.project import tasks
from compiler_opt.support import errors, storage

FILE_NAME = "events.json"
OUR_FILE_NAME = "compiler-opt-commands.json"
FORMAT_VERSION = 1

_WEB = (".js", ".mjs", ".html", ".wasm")
_CURE = "From a clean tree, run `compiler-opt record -- make`; or move the file away."


@dataclasses.dataclass(frozen=True)
class _Event:
    """A run of a program. Bear 4 may wrap that in `execution`, and Bear 3 also in `started`."""

    executable: str = ""
    arguments: tuple[str, ...] = ()
    working_dir: str = ""
    execution: "_Event | None" = None
    started: "_Event | None" = None


@dataclasses.dataclass(frozen=True)
class Run:
    """A run of a program. Its environment, which may hold secrets, is not kept."""

    directory: str
    arguments: tuple[str, ...]

    @property
    def task(self) -> tasks.Task:
        """The same, without launchers and response files."""
        return tasks.Task.of(Path(self.directory), self.arguments)


def recording_in(folder: Path) -> Path | None:
    """Returns the newer of a folder's recordings. An events.json may also be a project's own."""
    found = [path for path in (folder / OUR_FILE_NAME, folder / FILE_NAME) if path.is_file()]
    for path in sorted(found, key=lambda path: -path.stat().st_mtime):
        with path.open("rb") as file:
            if path.name == OUR_FILE_NAME or b'"working_dir"' in file.read(1 << 16):
                return path
    return None


def runs(path: Path) -> list[Run]:
    """Returns all that a build ran."""
    if path.name == OUR_FILE_NAME:
        stored = storage.read_versioned(path, FORMAT_VERSION, _CURE)
        return storage.convert(path, stored.get("commands"), list[Run], _CURE)
    lines = filter(str.strip, storage.decode(path, storage.read_bytes(path)).split("\n"))
    records = storage.parse_json(path, f"[{','.join(lines)}]", _CURE)
    events = storage.convert(path, records, list[_Event], _CURE)
    return [
        Run(run.working_dir, (run.executable, *run.arguments[1:]))
        for run in ((event.started or event).execution or event for event in events)
        if run.executable and run.working_dir
    ]


def write(path: Path, commands: Sequence[Run]) -> None:
    """Writes a recording of ours, with a line for each command."""
    lines = ",\n".join(json.dumps(vars(run)) for run in commands)
    storage.write(path, f'{{"version": {FORMAT_VERSION}, "commands": [\n{lines}\n]}}\n')


def read(path: Path) -> tuple[list[tasks.Task], list[tuple[Path, str]], str]:
    """Returns the build's tasks, every command as a line of the shell, and the first program."""
    ran = runs(path)
    every = [task for task in (run.task for run in ran) if not _tries_the_compiler(task)]
    found = list(_once_each(every))
    is_scons = any(Path(word).name == "scons" for run in ran for word in run.arguments[:2])
    has_gcc_lto = any(Path(task.words[0]).name == "lto-wrapper" for task in every)
    for task in found:
        # Within such a link GCC runs itself, with files of its own.
        is_gccs = has_gcc_lto and not task.links and not task.sources
        if not is_gccs and (lost := _lost_response_file(task)):
            cure = "For SCons, set MAXLINELENGTH so high that TEMPFILE writes none"
            raise errors.InputError(
                f"{path}: the build deleted its response file {lost}, so what "
                f"{Path(task.words[0]).name} was given is unknown. "
                f"{cure if is_scons else 'Have the build keep such files, or write none'}, and "
                "record it again from a clean tree."
            )
    if not any(task.sources for task in found if task.is_driver):
        raise errors.InputError(f"{path}: Bear saw nothing being compiled. {_CURE}")
    program = "scons" if is_scons else "make"
    return found, [(task.directory, shlex.join(task.words)) for task in every], program


def _tries_the_compiler(task: tasks.Task) -> bool:
    """Such a trial keeps no output, or has the name that Autoconf and SCons give theirs."""
    name = Path(task.output or "".join(task.sources)).name
    return task.output == os.devnull or bool(re.match(r"conftest([._]|$)", name))


def _once_each(every: Sequence[tasks.Task]) -> Iterator[tasks.Task]:
    """Leaves out the linkers that a driver ran, unless only they still show what was linked.

    Of a wrapper and the driver that it runs, both stay, and the later one counts.
    """
    found: dict[int, tasks.Task] = {}
    drivers: dict[str, int] = {}  # By what they link.
    compiled: set[tuple[Path, str]] = set()
    for number, task in enumerate(every):
        if task.links or task.links_partly:
            # Emscripten is asked for app.js, and has the linker write app.wasm.
            output = tasks.canonical(task.directory, task.output)
            output = str(Path(output).with_suffix("")) if output.endswith(_WEB) else output
            outer = drivers.get(output)
            if outer is not None and task.is_linker and not _lost_response_file(found[outer]):
                continue
            if outer is not None:
                del found[outer], drivers[output]
            drivers |= {} if task.is_linker else {output: number}
        # A distributing launcher compiles a preprocessed copy, which is gone.
        is_gone = task.compiles and not all((task.directory / s).exists() for s in task.sources)
        if not (is_gone and (task.directory, task.output) in compiled):
            found[number] = task
        compiled |= {(task.directory, task.output)} if task.compiles and task.output else set()
    yield from found.values()


def _lost_response_file(task: tasks.Task) -> str:
    if not (task.compiles or task.links or task.archives or (task.is_driver and not task.output)):
        return ""
    named = (word[1:] for word in task.words if word.startswith("@"))
    return next((name for name in named if not (task.directory / name).exists()), "")
