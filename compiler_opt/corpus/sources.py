"""Finding the translation units in what the user named, and the targets they belong to."""

import collections
import dataclasses
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from compiler_opt.corpus import embedded, frontend_flags, selection, store
from compiler_opt.project import (
    arguments,
    artifacts,
    build_systems,
    database,
    link_effects,
    tasks,
    wrappers,
)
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
        object_file: What the build makes of it, if the build's own link takes that.
    """

    file: Path
    directory: Path
    compile: arguments.Compile | None
    target: store.Target
    member: embedded.Member | None = None
    object_file: str = ""


@dataclasses.dataclass(frozen=True)
class Skipped:
    """A file that gave no module.

    Attributes:
        file: Its path.
        reason: Why it gave none.
        is_lost: Whether it should have, unlike a header or a duplicate.
        target: The name of what it is linked into, if only its command tells.
    """

    file: str
    reason: str
    is_lost: bool = True
    target: str = ""


@dataclasses.dataclass
class Discovery:
    """What the inputs hold.

    Attributes:
        sources: What to make modules from.
        skipped: The files that are of no use.
        linked: Each target that a build links, and the command that makes that build.
        needed: The libraries and images that those are linked against, and that are not built yet.
            Each comes after those that it needs in turn.
        obstacles: Why the build's own links cannot be run, and the cure.
        notes: What was left out.
        redirected: See `store.Corpus.redirected`.
        placed_files: See `store.Corpus.placed_files`.
        placed_sections: See `store.Corpus.placed_sections`.
    """

    sources: list[Source] = dataclasses.field(default_factory=list)
    skipped: list[Skipped] = dataclasses.field(default_factory=list)
    linked: dict[store.Target, tuple[artifacts.Artifact, str]] = dataclasses.field(
        default_factory=dict
    )
    needed: dict[store.Target, tuple[artifacts.Artifact, str]] = dataclasses.field(
        default_factory=dict
    )
    obstacles: list[str] = dataclasses.field(default_factory=list)
    notes: list[str] = dataclasses.field(default_factory=list)
    redirected: set[str] = dataclasses.field(default_factory=set)
    placed_files: set[str] = dataclasses.field(default_factory=set)
    placed_sections: dict[str, None] = dataclasses.field(default_factory=dict)

    def add(self, found: Iterable[Source | Skipped], selector: selection.Selector | None) -> None:
        """Takes in translation units; with a `selector`, only those of the targets it takes."""
        for item in found:
            if isinstance(item, Skipped):
                if not (selector and item.target) or selector.takes(item.target):
                    self.skipped.append(item)
            elif not selector or selector.takes(item.target.name):
                self.sources.append(item)


def discover(
    inputs: Sequence[Path], selector: selection.Selector, cflags: Sequence[str] = ()
) -> Discovery:
    """Lists the translation units of builds, databases, folders and single files.

    Each build, database or folder is a project, and the single files together are one more.

    Args:
        inputs: What the user named.
        selector: Chooses among their binaries.
        cflags: Added to every compile.
    """
    found = Discovery()
    projects: set[str] = set()

    def project(folder: Path) -> str:
        named = [part for part in folder.resolve().parts[1:] if not _GENERIC_FOLDER.fullmatch(part)]
        name = named[-1] if named else "project"
        name = f"{name}-{len(projects) + 1}" if name in projects else name
        projects.add(name)
        return name

    single_files = []
    for path in dict.fromkeys(database.absolute(Path.cwd(), str(path)) for path in inputs):
        if not path.exists():
            raise errors.InputError(f"{path}: no such file or folder. Check the path.")
        folder = path if path.is_dir() else path.parent
        if (path / database.FILE_NAME).is_file():
            path = path / database.FILE_NAME
        if (build := artifacts.read(path)) and not build.entries:
            found.obstacles.append(
                f"{folder}: this build runs no compiler that answers as clang or GCC does. If it "
                f"makes other builds first, run `{build.plan.how_to_build}`. To measure its "
                "sources without it, name those files."
            )
        if build and build.entries:
            _add_build(found, build, project(folder), selector, cflags)
        elif path.is_dir() and (fragments := database.fragments(path)):
            entries = [entry for fragment in fragments for entry in database.read(fragment)]
            found.add(_from_entries(entries, project(path), cflags), selector)
        elif path.is_dir() and build:
            raise errors.InputError(found.obstacles[-1])
        elif path.is_dir():
            found.notes += filter(None, [build_systems.how_to_record(path)])
            includes = [f"-I{folder}" for folder in (path, path / "include") if folder.is_dir()]
            found.add(_from_files(_walk(path), project(path), [*includes, *cflags]), selector)
        elif (
            path.suffix
            in arguments.SOURCE_SUFFIXES | arguments.BITCODE_SUFFIXES | embedded.SUFFIXES
        ):
            single_files.append(path)
        elif path.suffix.lower() == ".json":
            entries, notes = build_systems.one_configuration(database.read(path))
            entries = wrappers.of_entries(entries)
            found.notes += notes
            if not build:
                found.notes += filter(None, [build_systems.how_to_record(folder)])
            found.add(_from_entries(entries, project(folder), cflags), selector)
        else:
            raise errors.InputError(
                f"{path}: not a kind of input that is known. Give a build folder, "
                f"a {database.FILE_NAME}, a corpus, or C, C++, .bc, .ll, .o or .a files. "
                f"{build_systems.how_to_record(folder)}".rstrip()
            )
    if single_files:
        found.add(_from_files(single_files, project(single_files[0].parent), cflags), selector)
    return found


def _add_build(
    found: Discovery,
    build: artifacts.Project,
    project: str,
    selector: selection.Selector,
    cflags: Sequence[str],
) -> None:
    """Adds the artifacts that count, and each of their sources once."""
    found.notes += build.plan.notes
    if not build.artifacts:  # It only compiles.
        found.add(_from_entries(list(build.entries.values()), project, cflags), selector)
        return
    chosen, notes = selector.of_project(build)
    found.notes += notes
    if not selector.wanted and (strays := sorted({file.name for file in build.strays.values()})):
        found.notes.append(
            f"Not counted, as the build links them into nothing: {selection.listing(strays)}."
        )
    needed = _unbuilt(chosen, {one.file: one for one in build.artifacts if one.link})
    every = {one.file: one for one in chosen} | needed
    names = collections.Counter(artifact.name for artifact in every.values())
    top = os.path.commonpath([Path(artifact.file).parent for artifact in build.artifacts])
    taken: set[str] = set()
    targets = {}
    for artifact in every.values():
        name = artifact.name if names[artifact.name] == 1 else os.path.relpath(artifact.file, top)
        target = targets[artifact.file] = store.Target(project, name, assumed=False)
        if artifact.obstacle:
            found.obstacles.append(
                f"{artifact.file}: its link cannot be run again, as {artifact.obstacle}. Give the "
                "link with --link_command, or choose other binaries with --artifact."
            )
        if artifact.link and artifact in chosen:
            found.linked[target] = artifact, build.plan.how_to_build
        for path in artifact.inputs:
            if path in build.entries and (path not in taken or not artifact.is_linked):
                taken.add(path)
                (item,) = _from_entries([build.entries[path]], project, cflags)
                if isinstance(item, Source):
                    item = _for_link(dataclasses.replace(item, target=target), path, artifact)
                elif artifact.link:
                    found.obstacles += _lacking(item, build.entries[path], artifact)
                    item = dataclasses.replace(
                        item, reason=f"{item.reason}; it is linked as the build made it"
                    )
                found.add([item], None)
    for other in build.artifacts:
        shared = taken.intersection(other.inputs) if other not in chosen else set()
        if shared and other.link and link_effects.may_have_any([other.link, *other.tasks]):
            effects = link_effects.of_link(other.link, other.tasks)
            found.redirected |= effects.redirected
            placed = effects.placed(shared, other.archives, other.tasks)
            found.placed_files |= {build.entries[path].file.name for path in placed}
            found.placed_sections |= dict.fromkeys(effects.script.placed_sections())
    found.needed |= {targets[f]: (one, build.plan.how_to_build) for f, one in needed.items()}


def _unbuilt(
    users: Iterable[artifacts.Artifact], links: dict[str, artifacts.Artifact]
) -> dict[str, artifacts.Artifact]:
    """Takes out of `links`, and returns, those that `users` read and that have not been run."""
    found: dict[str, artifacts.Artifact] = {}
    for path in (path for user in users for path in user.inputs):
        if not Path(path).exists() and (needed := links.pop(path, None)):
            found |= _unbuilt([needed], links) | {path: needed}
    return found


def _lacking(item: Skipped, entry: database.Entry, artifact: artifacts.Artifact) -> list[str]:
    """Says so if a policy would reach this source in the build, while we cannot compile it."""
    if entry.file.suffix not in arguments.SOURCE_SUFFIXES or not item.is_lost:
        return []
    return [
        f"{item.file}: {item.reason}. Without it, no size of {artifact.name} would be true. Run "
        "the build, and have it keep the files that it generates."
    ] * tasks.is_clang(tasks.Task.of(entry.directory, entry.arguments).words[0])


def _for_link(source: Source, path: str, artifact: artifacts.Artifact) -> Source:
    if not artifact.link or not source.compile:
        return source
    program = artifact.link.words[0]
    reads_bitcode = tasks.is_clang(program) or tasks.is_linker(program)  # GCC's LTO is its own.
    command = source.compile if reads_bitcode else dataclasses.replace(source.compile, lto="none")
    return dataclasses.replace(source, compile=command, object_file=path)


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
            entry = database.Entry(
                here, file, ("clang", "-Oz", "-fPIC", *frontend_flags.SECTION_FLAGS)
            )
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
            yield Skipped(str(entry.file), str(reason), isinstance(reason, arguments.Unreadable))
            continue
        shown = _TARGET_IN_OUTPUT.search(command.output)
        name = next(filter(None, shown.groups())) if shown else project
        target = store.Target(project, name, assumed=not shown)
        if not entry.file.is_file():
            why = "the source is missing: deleted, or not yet generated"
            yield Skipped(str(entry.file), why, target=name)
            continue
        # Libtool compiles each source twice, with and without these.
        flags = tuple(flag for flag in command.flags if flag not in ("-fPIC", "-DPIC"))
        if (key := (entry.file, target, flags)) in seen:
            yield Skipped(str(entry.file), "a duplicate of an earlier entry", is_lost=False)
            continue
        seen.add(key)
        yield Source(entry.file, entry.directory, command, target)
