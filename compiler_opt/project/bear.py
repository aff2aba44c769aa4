"""Reading the commands that `bear intercept` recorded, in the formats of Bear 3 and Bear 4."""

import dataclasses
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from compiler_opt.project import steps
from compiler_opt.support import errors, storage

FILE_NAME = "events.json"

_WEB = (".js", ".mjs", ".html", ".wasm")
_CURE = "From a clean tree, run `bear intercept -- make` again; or move the file away."


@dataclasses.dataclass(frozen=True)
class _Event:
    """A run of a program. Bear 4 may wrap that in `execution`, and Bear 3 also in `started`."""

    executable: str = ""
    arguments: tuple[str, ...] = ()
    working_dir: str = ""
    execution: "_Event | None" = None
    started: "_Event | None" = None


def is_recording(path: Path) -> bool:
    """A project may have a file of that name for a purpose of its own."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return b'"working_dir"' in file.read(1 << 16)


def read(path: Path) -> tuple[list[steps.Step], list[tuple[Path, str]], str]:
    """Returns the build's steps, every command as a line of the shell, and the first program."""
    lines = filter(str.strip, storage.decode(path, storage.read_bytes(path)).split("\n"))
    records = storage.parse_json(path, f"[{','.join(lines)}]", _CURE)
    events = storage.convert(path, records, list[_Event], _CURE)
    unwrapped = ((event.started or event).execution or event for event in events)
    runs = [run for run in unwrapped if run.executable and run.working_dir]
    every = [steps.Step.of(Path(r.working_dir), [r.executable, *r.arguments[1:]]) for r in runs]
    found = list(_once_each(every))
    is_scons = any(Path(word).name == "scons" for run in runs for word in run.arguments[:2])
    has_gcc_lto = any(Path(run.executable).name == "lto-wrapper" for run in runs)
    for step in found:
        # Within such a link GCC runs itself, with files of its own.
        is_gccs = has_gcc_lto and not step.links and not step.sources
        if not is_gccs and (lost := _lost_response_file(step)):
            cure = "For SCons, set MAXLINELENGTH so high that TEMPFILE writes none"
            raise errors.InputError(
                f"{path}: the build deleted its response file {lost}, so what "
                f"{Path(step.words[0]).name} was given is unknown. "
                f"{cure if is_scons else 'Have the build keep such files, or write none'}, and "
                "record it again from a clean tree."
            )
    if not any(step.sources for step in found if step.is_driver):
        raise errors.InputError(f"{path}: Bear saw nothing being compiled. {_CURE}")
    program = "scons" if is_scons else "make"
    return found, [(step.directory, shlex.join(step.words)) for step in every], program


def _once_each(every: Sequence[steps.Step]) -> Iterator[steps.Step]:
    """Leaves out the linkers that a driver ran, unless only they still show what was linked.

    Of a wrapper and the driver that it runs, both stay, and the later one counts.
    """
    found: dict[int, steps.Step] = {}
    drivers: dict[str, int] = {}  # By what they link.
    compiled: set[tuple[Path, str]] = set()
    for number, step in enumerate(every):
        if step.links or step.links_partly:
            # Emscripten is asked for app.js, and has the linker write app.wasm.
            output = steps.canonical(step.directory, step.output)
            output = str(Path(output).with_suffix("")) if output.endswith(_WEB) else output
            outer = drivers.get(output)
            if outer is not None and step.is_linker and not _lost_response_file(found[outer]):
                continue
            if outer is not None:
                del found[outer], drivers[output]
            drivers |= {} if step.is_linker else {output: number}
        # A distributing launcher compiles a preprocessed copy, which is gone.
        is_gone = step.compiles and not all((step.directory / s).exists() for s in step.sources)
        if not (is_gone and (step.directory, step.output) in compiled):
            found[number] = step
        compiled |= {(step.directory, step.output)} if step.compiles and step.output else set()
    yield from found.values()


def _lost_response_file(step: steps.Step) -> str:
    if not (step.compiles or step.links or step.archives or (step.is_driver and not step.output)):
        return ""
    named = (word[1:] for word in step.words if word.startswith("@"))
    return next((name for name in named if not (step.directory / name).exists()), "")
