"""The binaries that a build makes, and the objects that go into each."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from compiler_opt.project import arguments, build_systems, database, link_words, steps
from compiler_opt.support import errors


class Archive(NamedTuple):
    """A static library: the program that makes it, whether it only names its members, and those."""

    archiver: str
    is_thin: bool
    members: tuple[str, ...]


@dataclasses.dataclass(frozen=True)
class Artifact:
    """A program or a library. Files are named by `steps.canonical`.

    Attributes:
        name: Its target in the build, or else its file's name.
        file: What the build makes.
        link: How; None for a static library, which is never linked.
        archives: The static libraries in it that the build makes.
        inputs: Every other file that goes into it, in order, with the members of those libraries.
        is_test: Whether the build only runs it as a test.
    """

    name: str
    file: str
    link: link_words.Command | None
    archives: Mapping[str, Archive]
    inputs: tuple[str, ...]
    is_test: bool = False


@dataclasses.dataclass(frozen=True)
class Project:
    """One configuration of a build.

    Attributes:
        entries: Its compiles, by the object that each makes.
        artifacts: Its links, then its static libraries.
        plan: What the build system said.
    """

    entries: Mapping[str, database.Entry]
    artifacts: Sequence[Artifact]
    plan: build_systems.Plan

    @property
    def strays(self) -> list[Path]:
        """The sources whose objects reach no link, or else no library, by steps that we know."""
        ends = [artifact for artifact in self.artifacts if artifact.link] or self.artifacts
        used = {path for artifact in ends for path in artifact.inputs}
        used |= {path for path in self.entries if path.endswith(database.PRECOMPILED_SUFFIXES)}
        linked = {entry.file for path, entry in self.entries.items() if path in used}
        files = {entry.file for entry in self.entries.values()} - linked
        return sorted(f for f in files if f.suffix in arguments.SOURCE_SUFFIXES and f.is_file())


def read(path: Path) -> Project | None:
    """Reads the build at `path`, if a build system that we know has one there."""
    if not (plan := build_systems.ask(path)):
        return None
    try:
        return from_plan(plan)
    except arguments.Unusable as problem:
        raise errors.InputError(
            f"{path}: {problem}\nRun `{plan.how_to_build}`. If that deletes its response files, "
            "have it keep them: for Ninja, build from clean with `-d keeprsp`."
        ) from None


def from_plan(plan: build_systems.Plan) -> Project:
    """Works out which commands make what. Raises `arguments.Unusable`."""
    entries = {_object_of(entry): entry for entry in plan.entries}
    archives: dict[str, Archive] = {}
    links: dict[str, steps.Step] = {}
    for step in plan.steps:
        if step.compiles:
            entries |= {_object_of(entry): entry for entry in _compiles_of(step)}
        elif step.archives:
            letters, files = step.archiving
            files = arguments.expand_response_files(files, step.directory) or [""]
            file, *members = (steps.canonical(step.directory, name) for name in files)
            earlier = archives[file].members if file in archives else ()
            archives[file] = Archive(
                step.words[0], "T" in letters, (*dict.fromkeys([*earlier, *members]),)
            )
        elif step.links:
            compiles, link = _apart(step)
            entries |= {_object_of(entry): entry for entry in compiles}
            links[steps.canonical(step.directory, step.output)] = link

    def artifact(file: str, link: link_words.Command | None, inputs: Sequence[str]) -> Artifact:
        reached = dict.fromkeys(_with_members(inputs, archives, set()))
        return Artifact(
            plan.names.get(file, Path(file).name),
            file,
            link,
            {path: archives[path] for path in reached if path in archives},
            tuple(path for path in reached if path not in archives),
            file in plan.tests,
        )

    entries = dict(zip(entries, database.with_precompiled(list(entries.values())), strict=True))
    made = {*entries, *archives, *links}
    found = [artifact(file, *link_words.relocate(step, made)) for file, step in links.items()]
    found += [artifact(file, None, [file]) for file in archives]
    return Project(entries, [a for a in found if not entries.keys().isdisjoint(a.inputs)], plan)


def _with_members(
    files: Sequence[str], archives: Mapping[str, Archive], seen: set[str]
) -> Iterator[str]:
    for file in files:
        yield file
        if file in archives and file not in seen:
            seen.add(file)
            yield from _with_members(archives[file].members, archives, seen)


def _object_of(entry: database.Entry) -> str:
    named = steps.Step.of(entry.directory, entry.arguments).output or entry.output
    return steps.canonical(entry.directory, named or f"{entry.file.stem}.o")


def _compiles_of(step: steps.Step) -> list[database.Entry]:
    """Returns an entry for each source. Assembly and the like get none, and so stay as built."""
    sources = step.sources
    return [
        database.Entry(
            step.directory,
            database.absolute(step.directory, source),
            tuple(word for word in step.words if word == source or word not in sources),
        )
        for source in sources
    ]


def _apart(step: steps.Step) -> tuple[list[database.Entry], steps.Step]:
    """Splits a command that compiles and links, such as `cc a.c b.c -o app`."""
    objects = {source: f"{step.output}-{n}.o" for n, source in enumerate(step.sources)}
    compiles = [
        dataclasses.replace(entry, arguments=(*entry.arguments, "-c", "-o", objects[source]))
        for source, entry in zip(step.sources, _compiles_of(step), strict=True)
    ]
    return compiles, steps.Step(step.directory, tuple(objects.get(w, w) for w in step.words))
