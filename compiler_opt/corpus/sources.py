"""Finding the translation units in what the user named, and the targets they belong to."""

import dataclasses
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from compiler_opt.corpus import embedded, store
from compiler_opt.project import arguments, database
from compiler_opt.support import errors

_GENERIC_FOLDER = re.compile(r"\.?_?(build|out|obj|src|debug|release)([-_.].*)?", re.IGNORECASE)
_TARGET_IN_OUTPUT = re.compile(
    r"""(?:^|/)CMakeFiles/([^/]+)\.dir/   # CMake
    | (?:^|/)([^/]+)\.p/                  # Meson
    | (?:^|/)_objs/([^/]+)/               # Bazel
    | (?:^|/)(lib\w+_l?a)-[^/]+$          # Automake""",
    re.VERBOSE,
)


@dataclasses.dataclass(frozen=True)
class Source:
    """Something to make a module from.

    Attributes:
        file: C, C++, bitcode, or an object or archive with bitcode embedded.
        directory: Where its command runs.
        compile: How the build compiles it; None unless it is a source.
        target: What it is linked into.
        member: For embedded bitcode, which object of the file.
    """

    file: Path
    directory: Path
    compile: arguments.Compile | None
    target: store.Target
    member: embedded.Member | None = None


@dataclasses.dataclass(frozen=True)
class Skipped:
    """A file that gave no module, and why."""

    file: str
    reason: str


def discover(inputs: Sequence[Path], cflags: Sequence[str] = ()) -> list[Source | Skipped]:
    """Lists the translation units of databases, folders and single files.

    Each database or folder is a project, and the single files together are one more.

    Args:
        inputs: What the user named.
        cflags: Added to every compile.
    """
    found: list[Source | Skipped] = []
    projects: set[str] = set()

    def project(folder: Path) -> str:
        named = [part for part in folder.resolve().parts[1:] if not _GENERIC_FOLDER.fullmatch(part)]
        name = named[-1] if named else "project"
        name = f"{name}-{len(projects) + 1}" if name in projects else name
        projects.add(name)
        return name

    single_files = []
    for path in dict.fromkeys(database.absolute(Path.cwd(), str(path)) for path in inputs):
        if (path / database.FILE_NAME).is_file():
            path = path / database.FILE_NAME
        if not path.exists():
            raise errors.InputError(f"{path}: no such file or folder. Check the path.")
        if path.is_dir() and (fragments := database.fragments(path)):
            entries = [entry for fragment in fragments for entry in database.read(fragment)]
            found += _from_entries(entries, project(path), cflags)
        elif path.is_dir():
            includes = [f"-I{folder}" for folder in (path, path / "include") if folder.is_dir()]
            found += _from_files(_walk(path), project(path), [*includes, *cflags])
        elif (
            path.suffix
            in arguments.SOURCE_SUFFIXES | arguments.BITCODE_SUFFIXES | embedded.SUFFIXES
        ):
            single_files.append(path)
        elif path.suffix.lower() == ".json":
            found += _from_entries(database.read(path), project(path.parent), cflags)
        else:
            raise errors.InputError(
                f"{path}: not a kind of input that is known. Give a {database.FILE_NAME}, "
                "a corpus, or C, C++, .bc, .ll, .o or .a files."
            )
    if single_files:
        found += _from_files(single_files, project(single_files[0].parent), cflags)
    return found


def _walk(folder: Path) -> list[Path]:
    files = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name[0] != "." and name != "CMakeFiles"]
        if store.DESCRIPTION in names:
            continue  # Neither is a corpus that was stored among the sources.
        files += [Path(parent, name) for name in names]
    # Objects beside sources were made from them, and archives beside objects from those.
    for suffixes in (arguments.SOURCE_SUFFIXES | arguments.BITCODE_SUFFIXES, {".o"}, {".a"}):
        if wanted := [file for file in files if file.suffix in suffixes]:
            return sorted(wanted)
    raise errors.InputError(
        f"{folder}: holds no {database.FILE_NAME}, corpus, sources, bitcode or objects. "
        "Name the build folder of a project that exports its compile commands."
    )


def _from_files(
    files: Sequence[Path], project: str, cflags: Sequence[str]
) -> Iterator[Source | Skipped]:
    here = Path.cwd()
    for file in files:
        if file.suffix in arguments.BITCODE_SUFFIXES:
            yield Source(file, here, None, store.Target(project, project, assumed=True))
        elif file.suffix in embedded.SUFFIXES:
            is_archive = file.suffix == ".a"
            target = store.Target(project, file.stem if is_archive else project, not is_archive)
            yield from (Source(file, here, None, target, one) for one in embedded.members(file))
        else:
            entry = database.Entry(here, file, ("clang", "-Oz", "-fPIC"))
            yield from _from_entries([entry], project, cflags)


def _from_entries(
    entries: Sequence[database.Entry], project: str, cflags: Sequence[str]
) -> Iterator[Source | Skipped]:
    seen = set()
    for entry in entries:
        if entry.arguments:
            entry = dataclasses.replace(entry, arguments=(*entry.arguments, *cflags))
        try:
            command = arguments.parse(entry)
        except arguments.Unusable as reason:
            yield Skipped(str(entry.file), str(reason))
            continue
        if not entry.file.is_file():
            yield Skipped(str(entry.file), "the source is missing: deleted, or not yet generated")
            continue
        shown = _TARGET_IN_OUTPUT.search(command.output)
        name = next(filter(None, shown.groups())) if shown else project
        target = store.Target(project, name, assumed=not shown)
        # Libtool compiles each source twice, with and without these.
        flags = tuple(flag for flag in command.flags if flag not in ("-fPIC", "-DPIC"))
        if (key := (entry.file, target, flags)) in seen:
            yield Skipped(str(entry.file), "a duplicate of an earlier entry")
            continue
        seen.add(key)
        yield Source(entry.file, entry.directory, command, target)
