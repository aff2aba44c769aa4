"""Tracing each input of a link back to the compiles that it comes from."""

import collections
import dataclasses
import functools
import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

from compiler_opt.project import libraries, link_words, tasks


@dataclasses.dataclass
class Parts:
    """What goes into one link. Files are named by `tasks.canonical`.

    Attributes:
        inputs: The objects that are compiled, and the files that are taken as they are, in order.
        archives: The static libraries that are made anew.
        tasks: The other commands that are run again, in order.
        contents: Of those inputs that exist only inside a library.
    """

    inputs: dict[str, None] = dataclasses.field(default_factory=dict)
    archives: dict[str, libraries.Archive] = dataclasses.field(default_factory=dict)
    tasks: list[link_words.Command] = dataclasses.field(default_factory=list)
    contents: dict[str, bytes] = dataclasses.field(default_factory=dict)


class Origins:
    """Knows how a build makes its objects and static libraries."""

    def __init__(
        self,
        objects: Collection[str],
        history: Mapping[str, Sequence[tasks.Task]],
        links: Collection[str],
    ) -> None:
        """Takes the objects of C and C++, the later tasks that write each file, and the links."""
        self.made = {*objects, *history, *links}
        self._objects = objects
        self._history = history
        self._contents: dict[str, bytes] = {}
        self._copies: dict[str, str] = {}
        self._is_ours: dict[str, bool] = {}
        self._recipe = functools.cache(self._work_out)

    def parts(self, files: Iterable[str]) -> Parts:
        """Returns all that it takes to make `files` from our own objects."""
        parts, seen = Parts(), set()

        def visit(file: str) -> None:
            if file in seen:
                return
            seen.add(file)
            archive, commands = self._recipe(file) if self._holds_ours(file) else (None, [])
            if archive:
                parts.archives[file] = archive
            elif all(file in command.reads for command in commands):
                parts.inputs[file] = None
                parts.contents |= {file: self._contents[file]} if file in self._contents else {}
            for needed in _needs(archive, commands):
                visit(needed)
            parts.tasks += commands

        for file in files:
            visit(file)
        return parts

    def _holds_ours(self, file: str) -> bool:
        if file not in self._is_ours:
            self._is_ours[file] = False  # A file that is edited in place needs itself.
            needs = _needs(*self._recipe(file))
            self._is_ours[file] = file in self._objects or any(map(self._holds_ours, needs))
        return self._is_ours[file]

    def _work_out(self, file: str) -> tuple[libraries.Archive | None, list[link_words.Command]]:
        history = self._history.get(file, ())
        archiving = [task for task in history if task.archives]
        commands = [link_words.of_task(one, self.made) for one in history if not one.archives]
        edits = [command for command in commands if file in command.reads]
        if file in self._objects:
            return None, edits
        if len(edits) < len(commands) and not archiving:
            return None, commands
        plan = libraries.planned(archiving) if archiving else None
        if libraries.is_archive(Path(file)) and not (plan and self._is_stale(file, plan)):
            return self._as_found(file, plan), edits
        if plan:
            return (plan, edits) if len(edits) == len(commands) else (None, [])
        if (
            file.endswith(tasks.OBJECT_SUFFIXES)
            and file not in self._copies
            and Path(file).is_file()
        ):
            self._copies[file] = self._twin(Path(file).read_bytes(), Path(file).name, ())
        original = self._copies.get(file, "")
        return None, [link_words.copying(original, file)] * (original not in ("", file))

    def _is_stale(self, file: str, plan: libraries.Archive) -> bool:
        made = Path(file).stat().st_mtime
        objects = (Path(member) for member in plan.members if member in self._objects)
        return any(not path.exists() or path.stat().st_mtime > made for path in objects)

    def _as_found(self, file: str, plan: libraries.Archive | None) -> libraries.Archive:
        """Reads the library itself, since any command may have changed it."""
        found, planned = libraries.read(Path(file)), plan.members if plan else ()
        by_name = collections.defaultdict(list)
        for member in planned:
            by_name[Path(member).name].append(member)
        members = []
        for number, (name, content) in enumerate(found):
            if content is None:
                members.append(tasks.canonical(Path(file).resolve().parent, name))
                continue
            name = Path(name).name.strip(".\0") or "member"
            twin = self._twin(content, name, by_name[name])
            if not twin and by_name[name]:  # The library was edited, or the object is gone.
                known = [member for member in by_name[name] if member in self.made]
                namesakes = [one for one in self._objects if os.path.split(one)[1] == name]
                twin = known[0] if known else namesakes[0] if len(namesakes) == 1 else ""
                by_name[name] = by_name[name][1:]
            place = f"{file}.members/{number}/{name}"
            members.append(twin if Path(twin).name == name else place)
            if twin:
                self._copies[place] = twin
            else:
                self._contents[place] = content
        is_thin = any(content is None for _, content in found)
        return libraries.Archive(plan.archiver if plan else "ar", is_thin, tuple(members))

    def _twin(self, content: bytes, name: str, likely: Sequence[str]) -> str:
        """Returns a file that the build makes, and that has this content; or ""."""
        sized = self._by_size.get(len(content), [])
        ranked = sorted(sized, key=lambda path: (path not in likely, Path(path).name != name))
        return next((path for path in ranked if Path(path).read_bytes() == content), "")

    @functools.cached_property
    def _by_size(self) -> dict[int, list[str]]:
        found = collections.defaultdict(list)
        for path in filter(os.path.isfile, dict.fromkeys([*self._objects, *self._history])):
            found[Path(path).stat().st_size].append(path)
        return found


def _needs(archive: libraries.Archive | None, commands: Sequence[link_words.Command]) -> list[str]:
    return [*(archive.members if archive else ()), *(f for one in commands for f in one.reads)]
