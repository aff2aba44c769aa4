"""Which programs of a build do not ship: its tests, its tools, and the first passes of a link."""

import collections
import os
import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from compiler_opt.project import arguments, build_systems, shell, tasks

TESTS, TOOLS, FIRST_PASSES = "tests", "tools of the build", "first passes of a link"

_NAMED_AS_A_TEST = re.compile(r"test|check|spec|unit|bench|fuzz|example|sample|demo", re.IGNORECASE)
_INCLUDED = (*arguments.HEADER_SUFFIXES, ".def")


def is_named_as_a_test(file: str, plan: build_systems.Plan) -> bool:
    """Returns whether a program's name or folder says that it is a test."""
    return bool(_NAMED_AS_A_TEST.search(os.path.relpath(file, plan.folder)))


def roles(
    plan: build_systems.Plan,
    inputs: Mapping[str, Collection[str]],
    sources: Mapping[str, Collection[str]],
) -> dict[str, str]:
    """Returns why each link that does not ship is made, given the inputs and sources of each."""
    found = dict.fromkeys(_tests(plan, inputs.keys()), TESTS)
    others = [file for file in inputs if file not in found]
    lines = _Lines(plan if others[1:] else None, inputs.keys())
    made = {file: lines.made_from(file) for file in others}

    def is_first_pass(first: str, last: str) -> bool:
        """The last has the code of the first, and beyond that only what is made from it."""
        more = set(sources[last]) - set(sources[first])
        if more - made[first] or len(more) == len(sources[last]):
            return False
        own = made[first] - {*inputs[first], *sources[first]}
        return not own.isdisjoint({*inputs[last], *more}) or _includes(sources[last], own)

    for file in filter(made.get, others):
        rest = [other for other in others if other != file]
        used = (path for other in rest for path in (*inputs[other], *sources[other]))
        if file in lines.programs and (
            any(path.endswith(_INCLUDED) for path in made[file]) or not made[file].isdisjoint(used)
        ):
            found[file] = TOOLS
        elif any(is_first_pass(file, last) and not is_first_pass(last, file) for last in rest):
            found[file] = FIRST_PASSES
    return {file: role for file, role in found.items() if file not in plan.installed}


def _includes(sources: Collection[str], files: Collection[str]) -> bool:
    names = [os.fsencode(Path(file).name) for file in files if file.endswith(_INCLUDED)]
    texts = (Path(source).read_bytes() for source in sources if names and Path(source).is_file())
    return any(name in text for text in texts for name in names)


def _tests(plan: build_systems.Plan, programs: Collection[str]) -> Iterator[str]:
    """Yields the program that each test runs, be it behind an emulator or the like.

    A script, or an emulator that boots an image, may as well be testing the product. There the
    program's name decides.
    """
    by_name = collections.defaultdict(list)
    for file in programs:
        by_name[Path(file).name].append(file)
    for folder, words in plan.tests:
        is_run = True
        for number, word in enumerate(words):
            path = tasks.canonical(folder, word)
            # CTest also looks in the test's own working folder, and in that of the configuration.
            is_sought = number == 0 and not word.startswith("/")
            named = [path] if path in programs else by_name[Path(word).name] if is_sought else []
            if named and is_run:
                yield from named
                break
            within = (tasks.canonical(folder, part) for part in (word, *re.split(r"[\s=,;]", word)))
            yield from (one for one in within if one in programs and is_named_as_a_test(one, plan))
            is_run &= word != "-kernel" and not _is_script(path)


def _is_script(path: str) -> bool:
    if not os.path.isfile(path):  # noqa: PTH113  (It never raises.)
        return False
    with Path(path).open("rb") as file:
        return b"\0" not in file.read(64)


class _Lines:
    """The files that a build's own scripts and tools are run on.

    Attributes:
        programs: Those that are themselves run.
    """

    def __init__(self, plan: build_systems.Plan | None, links: Collection[str]) -> None:
        self.programs: set[str] = set()
        self._links = links
        self._outputs = plan.outputs if plan else None
        self._beside: dict[str, list[set[str]]] = collections.defaultdict(list)
        for directory, line in plan.lines if plan else ():
            files = set()
            for folder, words in shell.commands(directory, re.sub(r"[<>]&?", " ", line)):
                task = tasks.Task.of(folder, words[3:] if words[1:3] == ["-E", "env"] else words)
                if not (task.is_driver or task.is_linker or task.is_archiver or is_rm(task)):
                    self.programs.add(tasks.canonical(folder, task.words[0]))
                    names = (word.rpartition("=")[2] for word in task.words)
                    files |= {tasks.canonical(folder, name) for name in names}
            for file in files:
                self._beside[file].append(files)

    def made_from(self, link: str) -> set[str]:
        """Returns the generated files that commands derive from what a link makes."""
        found, waiting = set[str](), [link]
        while waiting:
            near = {file for files in self._beside[waiting.pop()] for file in files} - found
            new = [f for f in near if f not in self._links and self._is_generated(f, link)]
            found.update(new)
            waiting += new
        return found

    def _is_generated(self, file: str, link: str) -> bool:
        if self._outputs is not None:
            return file in self._outputs
        are_there = os.path.isfile(file) and Path(link).exists()  # noqa: PTH113
        return are_there and Path(file).stat().st_mtime >= Path(link).stat().st_mtime


def is_rm(task: tasks.Task) -> bool:
    """Returns whether a task only deletes files."""
    return Path(task.words[0]).name == "rm" or task.words[1:3] in (("-E", "rm"), ("-E", "remove"))
