"""The binaries that a build makes, and the objects that go into each."""

import collections
import dataclasses
import functools
import os
import re
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from compiler_opt.project import (
    arguments,
    bear,
    build_systems,
    database,
    libraries,
    link_words,
    origins,
    shipping,
    tasks,
)
from compiler_opt.support import errors


@dataclasses.dataclass(frozen=True)
class Artifact:
    """A program or a library. Files are named by `tasks.canonical`.

    Attributes:
        name: Its target in the build, or else its file's name.
        file: What the build makes.
        link: How; None for a static library, which is never linked, and for an unknown link.
        archives: The static libraries in it that hold objects of the build.
        inputs: Every other file that goes into it, in order, with the members of those libraries.
        tasks: What runs between the compiles and the link, such as `ld -r`, in order.
        contents: Of those inputs that exist only inside a library.
        role: Why the build makes it, if it does not ship.
        obstacle: Why its link cannot be run again, if it cannot.
        handled: The objects that an unknown program may have altered, each with its name.
    """

    name: str
    file: str
    link: link_words.Command | None
    archives: Mapping[str, libraries.Archive]
    inputs: tuple[str, ...]
    tasks: tuple[link_words.Command, ...] = ()
    contents: Mapping[str, bytes] = dataclasses.field(default_factory=dict)
    role: str = ""
    obstacle: str = ""
    handled: Mapping[str, str] = dataclasses.field(default_factory=dict)

    @property
    def is_linked(self) -> bool:
        """Whether it is a program or a shared library."""
        return bool(self.link or self.obstacle)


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
    def strays(self) -> dict[str, Path]:
        """The objects of C and C++ that reach no link, or else no library, and their sources."""
        ends = [artifact for artifact in self.artifacts if artifact.is_linked] or self.artifacts
        used = {path for artifact in ends for path in artifact.inputs}
        used |= {path for path in self.entries if path.endswith(database.PRECOMPILED_SUFFIXES)}
        linked = {entry.file for path, entry in self.entries.items() if path in used}
        return {
            path: entry.file
            for path, entry in self.entries.items()
            if entry.file not in linked and _is_ours(entry) and entry.file.is_file()
        }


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
    entries, history, links, others = _sorted_out(plan)
    objects = {path: None for path, entry in entries.items() if _is_ours(entry)}
    traced = origins.Origins(objects, history, [*entries, *links])
    handled = _handled(plan, {p: entries[p] for p in objects if p not in history}, others)

    def artifact(file: str, link: link_words.Command | None, reads: Sequence[str]) -> Artifact:
        parts, name = traced.parts(reads), plan.names.get(file, Path(file).name)
        inputs, before = tuple(parts.inputs), tuple(parts.tasks)
        tools = {path: handled[path] for path in inputs if path in handled}
        return Artifact(
            name, file, link, parts.archives, inputs, before, parts.contents, handled=tools
        )

    commands = {file: link_words.relocate(task, traced.made) for file, task in links.items()}
    found = [artifact(file, command, command.reads) for file, command in commands.items()]
    for task in others:
        file = tasks.canonical(task.directory, task.output) if task.output else task.makes
        named = [tasks.canonical(task.directory, word.rpartition("=")[2]) for word in task.words]
        reads = [path for path in named if path.endswith(tasks.OBJECT_SUFFIXES)]
        is_new = file not in traced.made and links.keys().isdisjoint(named)
        if reads and is_new and _may_be_binary(file, plan):
            why = f"it is linked by {task.words[0]}, which does not answer as clang or GCC does"
            found.append(dataclasses.replace(artifact(file, None, reads), obstacle=why))
    linked = [one for one in found if not entries.keys().isdisjoint(one.inputs)]
    inputs = {one.file: one.inputs for one in linked}
    sources = {f: [str(entries[p].file) for p in inputs[f] if p in entries] for f in inputs}
    roles = shipping.roles(plan, inputs, sources)
    found = [dataclasses.replace(one, role=roles.get(one.file, "")) for one in found]
    found += [artifact(f, None, [f]) for f in history if any(s.archives for s in history[f])]
    strays = Project(entries, found, plan).strays
    found = [_with_hidden_task(one, strays, plan, traced.made) for one in found]
    kept = [a for a in found if not entries.keys().isdisjoint(a.inputs)]
    return Project(entries, kept, plan)


def _sorted_out(
    plan: build_systems.Plan,
) -> tuple[
    dict[str, database.Entry], dict[str, list[tasks.Task]], dict[str, tasks.Task], list[tasks.Task]
]:
    """Returns the compile, the later tasks or the link that writes each file, and other tasks."""
    entries = {_object_of(entry): entry for entry in plan.entries}
    history: dict[str, list[tasks.Task]] = collections.defaultdict(list)
    links: dict[str, tasks.Task] = {}
    others = []
    for task in tasks.without_detours(plan.tasks):
        if task.compiles:
            entries |= {_object_of(entry): entry for entry in _compiles_of(task)}
        elif task.links or task.links_partly:
            is_there = all((task.directory / name).exists() for name in (".", *task.sources))
            if (
                plan.outputs is None
                and not is_there
                and not (task.directory / task.output).exists()
            ):
                continue  # What `configure` linked, to try the compiler, is gone.
            compiles, link = _apart(task)
            entries |= {_object_of(entry): entry for entry in compiles}
            output = tasks.canonical(task.directory, task.output)
            links |= {output: link} if task.links else {}
            history |= {output: [link]} if task.links_partly else {}
        elif task.archives:
            files = arguments.expand_response_files(task.archiving[1], task.directory) or [""]
            history[tasks.canonical(task.directory, files[0])].append(task)
        elif edits := task.edits:
            for file, edit in edits.items():
                history[tasks.canonical(task.directory, file)].append(edit)
        elif copies := task.copies:
            for copy, original in copies.items():
                if copy.endswith(tasks.OBJECT_SUFFIXES):
                    history[copy].append(tasks.Task(task.directory, ("cp", original, copy)))
        elif not task.is_driver:
            others.append(task)
    if plan.outputs is None:  # Nor does a program count that the build deleted, unless all are.
        links = {f: one for f, one in links.items() if not _was_deleted(f, plan)} or links
    entries = dict(zip(entries, database.with_precompiled(list(entries.values())), strict=True))
    return entries, dict(history), links, others


def _was_deleted(file: str, plan: build_systems.Plan) -> bool:
    """A file that is missing, and that no command has touched since its link, was never made."""
    if Path(file).exists() or not Path(file).parent.exists():
        return not Path(file).exists()
    name = Path(file).name
    for task in reversed(plan.tasks):
        if task.output.endswith(name) and tasks.canonical(task.directory, task.output) == file:
            return False
        if any(tasks.canonical(task.directory, w) == file for w in task.words if w.endswith(name)):
            break
    return True


def _handled(
    plan: build_systems.Plan, entries: Mapping[str, database.Entry], others: Sequence[tasks.Task]
) -> dict[str, str]:
    """Returns the wrapper or the unknown program that has had each object in its hands.

    An object is left out if it was built with a policy, or perhaps by other commands than these.
    """
    tools = {path: entry.wrapper for path, entry in entries.items() if entry.wrapper}
    for task in (task for task in others if not shipping.is_rm(task)):
        named = (word.rpartition("=")[2] for word in task.words[1:])
        paths = (tasks.canonical(task.directory, word) for word in named)
        tools |= {path: task.words[0] for path in paths if path in entries}
    described = [*plan.folder.glob("*.ninja")] or [plan.folder / database.FILE_NAME]
    recording = bear.recording_in(plan.folder)

    @functools.cache
    def runs_us(script: Path) -> bool:
        return script.is_file() and bool(re.search(rb"compiler-opt\W+cc\b", script.read_bytes()))

    def is_as_planned(path: str) -> bool:
        entry = entries[path]
        has_plugin = any(word.endswith("compiler-opt.so") for word in entry.arguments)
        if has_plugin or entry.is_launched_by_us or not Path(path).is_file():
            return False
        if plan.outputs is None:
            return recording is not None and _time(path) <= _time(recording)
        wrapper = Path(shutil.which(entry.wrapper) or entry.directory / entry.wrapper)
        # The database of CMake's Makefiles leaves launchers out.
        rules = [one / "build.make" for one in Path(path).parents if one.suffix == ".dir"]
        if any(map(runs_us, [wrapper, *rules])):
            return False
        return all(_time(one) <= _time(path) for one in (*described, wrapper) if one.is_file())

    return {path: tool for path, tool in tools.items() if is_as_planned(path)}


def _is_ours(entry: database.Entry) -> bool:
    return entry.file.suffix in arguments.SOURCE_SUFFIXES


def _may_be_binary(file: str, plan: build_systems.Plan) -> bool:
    """Returns whether a file is a program or shared library, or may be one once it is built."""
    if not os.path.isfile(file):  # noqa: PTH113  (It never raises.)
        is_planned = file in (plan.names or plan.outputs or ())
        return is_planned and tasks.is_named_like_a_binary(file)
    with Path(file).open("rb") as opened:
        start = opened.read(18)
    return start[:4] == b"\0asm" or (start[:4] == b"\x7fELF" and sum(start[16:]) in (2, 3))


def _with_hidden_task(
    artifact: Artifact, strays: Mapping[str, Path], plan: build_systems.Plan, made: set[str]
) -> Artifact:
    """Marks a link that takes a source's code from a task that we do not know.

    Such an input is newer than the source's object, and has the source's name among its symbols.
    """
    for path in artifact.inputs if strays and artifact.link else ():
        if path in made or not path.endswith(tasks.OBJECT_SUFFIXES):
            continue
        file = Path(path.partition(".members/")[0])
        if str(file) in (plan.outputs or ()) and not file.exists():
            why = f"{file} has not been built; run `{plan.how_to_build}` first"
            return dataclasses.replace(artifact, inputs=(*artifact.inputs, *strays), obstacle=why)
        is_generated = file.is_file() and (plan.outputs is None or str(file) in plan.outputs)
        data = (artifact.contents.get(path) or file.read_bytes()) if is_generated else b""
        for stray, source in strays.items() if data else ():
            is_older = not Path(stray).exists() or _time(stray) <= _time(file)
            if is_older and b"\0%s\0" % os.fsencode(source.name) in data:
                why = f"a step that is unknown to us puts the code of {source.name} into {file}"
                artifact = dataclasses.replace(
                    artifact, inputs=(*artifact.inputs, stray), obstacle=why
                )
    return artifact


def _time(file: str | Path) -> float:
    return Path(file).stat().st_mtime


def _object_of(entry: database.Entry) -> str:
    named = tasks.Task.of(entry.directory, entry.arguments).output or entry.output
    return tasks.canonical(entry.directory, named or f"{entry.file.stem}.o")


def _compiles_of(task: tasks.Task) -> list[database.Entry]:
    """Returns an entry for each source. Assembly and the like get none, and so stay as built."""
    sources = task.sources
    return [
        task.noted_in(
            database.Entry(
                task.directory,
                database.absolute(task.directory, source),
                tuple(word for word in task.words if word == source or word not in sources),
            )
        )
        for source in sources
    ]


def _apart(task: tasks.Task) -> tuple[list[database.Entry], tasks.Task]:
    """Splits a command that compiles and links, such as `cc a.c b.c -o app`."""
    objects = {source: f"{task.output}-{n}.o" for n, source in enumerate(task.sources)}
    compiles = [
        dataclasses.replace(entry, arguments=(*entry.arguments, "-c", "-o", objects[source]))
        for source, entry in zip(task.sources, _compiles_of(task), strict=True)
    ]
    return compiles, dataclasses.replace(task, words=tuple(objects.get(w, w) for w in task.words))
