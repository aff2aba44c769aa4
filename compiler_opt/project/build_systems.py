"""Asking a build system what it runs. Nothing is written into the build folder."""

import dataclasses
import os
import re
import shlex
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from compiler_opt.project import bear, database, tasks, wrappers
from compiler_opt.support import errors, storage
from compiler_opt.toolchain import process

_CONFIGURATIONS = ("MinSizeRel", "Release", "RelWithDebInfo", "Debug")  # The likeliest to ship.
_CMAKE_LINK_RULE = re.compile(r"^(.+): \w+_LINKER__(.+)_[^_]*$", re.MULTILINE)
_CMAKE_STRING = r'"((?:[^"\\]|\\.)*)"'
_CMAKE_TEST = re.compile(
    rf"^\s*add_test\((?:\[=*\[.*?\]=*\]|\S+)((?: {_CMAKE_STRING})+)", re.MULTILINE
)
# How GoogleTest, Catch2 and doctest list a program's tests, in a file that is named after it.
_CMAKE_DISCOVERED_TESTS = re.compile(r'^include\("(?:.*/)?(.+_include.*)\.cmake"', re.MULTILINE)
_CMAKE_INSTALLED = re.compile(rf"\bFILES((?:\s+{_CMAKE_STRING})+)")
_MAKE_RULE = re.compile(r"^([^\s#][^:\n]*):.*\n((?:\t.*\n)*)", re.MULTILINE)
_OF_A_BUILD_FOLDER = ("CMakeCache.txt", "meson-private")
_HOLDS_NO_BUILD = re.compile(r"CMakeFiles|meson-private|\..*|.*-subbuild")
_CURE = "Configure the build again."
_TO_RECORD = "run `compiler-opt record -- {}` from a clean tree, and name that folder"
# For each file that describes a build, how to get a folder whose commands we can read.
_TO_CONFIGURE = {
    "CMakeLists.txt": "run `cmake -G Ninja -B build`, and name the folder `build`",
    "meson.build": "run `meson setup build`, and name the folder `build`",
    "GNUmakefile": _TO_RECORD.format("make"),
    "Makefile": _TO_RECORD.format("make"),
    "makefile": _TO_RECORD.format("make"),
    "SConstruct": _TO_RECORD.format("scons"),
    "configure": f"configure it, then {_TO_RECORD.format('make')}",
}


@dataclasses.dataclass(frozen=True)
class Plan:
    """What a build system says of one configuration. Files are named by `tasks.canonical`.

    Attributes:
        tasks: Its commands.
        entries: Those that compile a source which the build system names; they are no tasks.
        how_to_build: The command that builds it.
        folder: Where it is.
        names: The name of the target that makes each file, where known.
        tests: The folder and the command of each test.
        installed: What it installs.
        lines: The folder and the text of its commands for the shell, with the files they make.
        outputs: The files that it generates. None for a recording, which does not say.
        notes: What of it is left out.
    """

    tasks: Sequence[tasks.Task]
    entries: Sequence[database.Entry]
    how_to_build: str
    folder: Path = Path("/")
    names: dict[str, str] = dataclasses.field(default_factory=dict)
    tests: Sequence[tuple[Path, Sequence[str]]] = ()
    installed: frozenset[str] = frozenset()
    lines: Sequence[tuple[Path, str]] = ()
    outputs: frozenset[str] | None = None
    notes: Sequence[str] = ()


def ask(path: Path) -> Plan | None:
    """Reads the build at a folder, at its compile database, or at one of its Ninja files."""
    if path.suffix == ".ninja":
        return _ninja(path)
    if path.name in (bear.FILE_NAME, bear.OUR_FILE_NAME):
        return _recorded(path.parent.resolve() / path.name)
    if path.name != database.FILE_NAME and not path.is_dir():
        return None
    listing = path / database.FILE_NAME if path.is_dir() else path
    folder = listing.resolve().parent  # A link in the source folder leads to the build.
    if (home := _cached(folder, "CMAKE_CACHEFILE_DIR")) and Path(home).resolve() != folder:
        raise errors.InputError(
            f"{folder}: CMake configured this build at {home}, and its commands name that folder. "
            "Move it back, or configure a new build here."
        )
    if (folder / "build.ninja").is_file():
        plan = _ninja(_best_configuration(folder))
    elif (folder / "CMakeFiles/TargetDirectories.txt").is_file():
        plan = _cmake_makefiles(folder)
    elif recording := bear.recording_in(folder):
        return _recorded(recording)
    elif not listing.exists() and any((folder / name).exists() for name in _OF_A_BUILD_FOLDER):
        raise errors.InputError(
            f"{folder}: this build has neither a build.ninja nor CMake's Makefiles. Configure it "
            "again, for Ninja, and check that this succeeds."
        )
    else:
        return None
    return _with_inner_builds(plan)


def _recorded(path: Path) -> Plan:
    found, lines, program = bear.read(path)
    return Plan(found, [], process.quote([program, "-C", path.parent]), path.parent, lines=lines)


def _with_inner_builds(plan: Plan) -> Plan:
    """Returns a superbuild, which compiles nothing itself, as the builds in its folder together."""
    found = []
    for parent, folders, names in os.walk(plan.folder):
        folders[:] = sorted(name for name in folders if not _HOLDS_NO_BUILD.fullmatch(name))
        if Path(parent) != plan.folder and not {"build.ninja", "CMakeCache.txt"}.isdisjoint(names):
            found.append(Path(parent))
            folders.clear()
    if plan.entries or any(task.is_driver and task.sources for task in plan.tasks):
        others = [
            f"Not counted: the separate build in {one}. Name it to count it." for one in found
        ]
        return dataclasses.replace(plan, notes=[*plan.notes, *others])
    if not (inner := [one for one in map(ask, found) if one and one.entries]):
        return plan
    listed = ", ".join(os.path.relpath(one.folder, plan.folder) for one in inner)

    def joined(field: str) -> list[Any]:
        return [item for one in (plan, *inner) for item in getattr(one, field)]

    return dataclasses.replace(
        plan,
        tasks=joined("tasks"),
        entries=joined("entries"),
        names={file: name for one in inner for file, name in one.names.items()},
        tests=joined("tests"),
        installed=frozenset(joined("installed")),
        lines=joined("lines"),
        outputs=frozenset(joined("outputs")),
        notes=[f"Counting the builds inside {plan.folder}: {listed}.", *joined("notes")],
    )


def how_to_record(folder: Path) -> str:
    """Says how to get the commands of the build that a folder describes, if it describes one."""
    for name, task in _TO_CONFIGURE.items():
        if (folder / name).is_file():
            return f"To measure the build of {folder / name}, with its own flags and link, {task}."
    return ""


def one_configuration(entries: Sequence[database.Entry]) -> tuple[list[database.Entry], list[str]]:
    """Returns the entries of one of CMake's configurations in a database, and a note of that."""

    def of(entry: database.Entry) -> str:
        words = (word for word in entry.arguments if word.startswith("-DCMAKE_INTDIR="))
        return next(words, "").partition("=")[2].strip('"')

    chosen = min(filter(None, map(of, entries)), key=_preference, default="")
    return [entry for entry in entries if of(entry) in ("", chosen)], _counting(chosen)


def _counting(configuration: str) -> list[str]:
    return [f"Of the build's configurations, only {configuration} counts."] * bool(configuration)


def _preference(configuration: str) -> tuple[int, str]:
    return (*_CONFIGURATIONS, configuration).index(configuration), configuration


def _text(path: Path) -> str:
    return storage.decode(path, storage.read_bytes(path))


def _cached(folder: Path, name: str) -> str:
    """Returns a variable of CMake's cache, or "" if there is none."""
    cache = folder / "CMakeCache.txt"
    found = re.search(rf"^{name}:\w+=(.+)", _text(cache) if cache.exists() else "", re.MULTILINE)
    return found[1] if found else ""


def _best_configuration(folder: Path) -> Path:
    """Returns a Ninja file. Of CMake's for each configuration, one that was built goes first."""
    files = {file.stem.removeprefix("build-"): file for file in folder.glob("build-*.ninja")}
    if not files or not (folder / "CMakeCache.txt").exists():
        return folder / "build.ninja"
    log = _text(folder / ".ninja_log") if (folder / ".ninja_log").exists() else ""
    return files[min(files, key=lambda name: (f".dir/{name}/" not in log, _preference(name)))]


def _ninja(file: Path) -> Plan:
    folder = file.parent.resolve()
    named = _cached(folder, "CMAKE_MAKE_PROGRAM")
    program = next(filter(shutil.which, (named, "ninja", "ninja-build", "samu")), None)
    if not program:
        raise errors.ToolchainError(f"{file}: its links are read with ninja. Install that.")

    def tool(*words: str) -> str:
        try:
            return process.run([program, "-f", file.name, "-t", *words], cwd=folder).stdout
        except errors.CommandError as error:
            raise errors.InputError(f"{file}: {error.reason}. {_CURE}") from None

    edges = storage.parse_json(file, tool("compdb", "-x"), _CURE)
    edges = {edge["command"]: edge for edge in edges if edge["command"]}.values()
    given, sources, lines = [], {}, []
    for edge in edges:
        output = tasks.canonical(folder, edge["output"])
        own = list(tasks.from_shell(folder, edge["command"], output))
        given += own
        sources[output] = edge["file"]
        if not (len(own) == 1 and own[0].compiles):
            ends = [] if any(task.links for task in own) else [output, str(folder / edge["file"])]
            lines.append((folder, f"{edge['command']} ; {shlex.join([':', *ends])}"))
    found, entries = [], []
    for task in wrappers.followed(given):
        source = sources[task.makes]
        if task.compiles and source in task.words and task.directory == folder:
            entry = database.Entry(folder, database.absolute(folder, source), task.words)
            entries.append(task.noted_in(entry))
        else:
            found.append(task)
    targets = tool("targets", "all")
    made = (line.rpartition(": ") for line in targets.splitlines())
    rules = _CMAKE_LINK_RULE.findall(targets) if named else []
    is_default = file.name == "build.ninja"
    plan = Plan(
        found,
        entries,
        process.quote(["ninja", "-C", folder, *([] if is_default else ["-f", file.name])]),
        folder,
        {tasks.canonical(folder, output): _unescaped(name) for output, name in rules},
        lines=lines,
        outputs=frozenset(tasks.canonical(folder, f) for f, _, rule in made if rule != "phony"),
        notes=_counting("" if is_default else file.stem.removeprefix("build-")),
    )
    return _with_ctest(plan) if named else _with_meson(plan)


def _unescaped(rule: str) -> str:
    return re.sub(r"\.([0-9a-f]{2})", lambda match: chr(int(match[1], 16)), rule)


def _with_meson(plan: Plan) -> Plan:
    """Adds names, tests and installed files, if Meson made the build."""

    def listed(kind: str) -> Any:
        path = plan.folder / f"meson-info/intro-{kind}.json"
        return storage.read_json(path, _CURE) if path.exists() else []

    files = {tasks.canonical(plan.folder, f): t for t in listed("targets") for f in t["filename"]}
    return dataclasses.replace(
        plan,
        names={file: target["name"] for file, target in files.items()},
        tests=[(plan.folder, test["cmd"]) for test in [*listed("tests"), *listed("benchmarks")]],
        installed=frozenset(file for file, target in files.items() if target["installed"]),
    )


def _with_ctest(plan: Plan) -> Plan:
    """Adds tests and installed files. `ctest --show-only` would write into the build folder."""

    def found(pattern: re.Pattern[str], name: str) -> Iterator[tuple[Path, list[str]]]:
        for path in plan.folder.rglob(name):
            for match in pattern.finditer(_text(path)):
                words = re.findall(_CMAKE_STRING, match[1]) or [match[1]]
                yield path.parent, [re.sub(r"\\(.)", r"\1", word) for word in words]

    tests = list(found(_CMAKE_TEST, "CTestTestfile.cmake"))
    for folder, (stem,) in found(_CMAKE_DISCOVERED_TESTS, "CTestTestfile.cmake"):
        fitting = (n for n in plan.names.values() if re.match(rf"{re.escape(n)}[-_[]", stem))
        suite = max(fitting, key=len, default="")
        tests += [(folder, [file]) for file, name in plan.names.items() if name == suite]
    installed = found(_CMAKE_INSTALLED, "cmake_install.cmake")
    files = frozenset(
        tasks.canonical(folder, name) for folder, names in installed for name in names
    )
    return dataclasses.replace(plan, tests=tests, installed=files)


def _cmake_makefiles(folder: Path) -> Plan:
    given, names, lines, outputs = list[tasks.Task](), dict[str, str](), [], set()
    listing, compiles = folder / database.FILE_NAME, False
    for target in map(Path, _text(folder / "CMakeFiles/TargetDirectories.txt").splitlines()):
        compiles |= (target / "flags.make").exists()
        for output, line in _recipes(folder, target):
            outputs.add(output)
            lines.append((folder, f"{line} ; {shlex.join([':', output])}"))
            given += tasks.from_shell(folder, line, output)
            names |= {output: target.stem} if (target / "link.txt").is_file() else {}
    if compiles and not listing.exists():
        raise errors.InputError(
            f"{folder}: the build has no {database.FILE_NAME}. Run: "
            + process.quote(["cmake", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON", folder])
        )
    plan = Plan(
        wrappers.followed(given),
        wrappers.of_entries(database.read(listing)) if compiles else [],
        process.quote(["cmake", "--build", folder]),
        folder,
        names,
        lines=lines,
        outputs=frozenset(outputs),
    )
    return _with_ctest(plan)


def _recipes(folder: Path, target: Path) -> Iterator[tuple[str, str]]:
    """Yields each file that a target of CMake's Makefiles makes, and one line that makes it.

    The rules that compile are left to the compile database.
    """
    rules = target / "build.make"
    for output, recipe in _MAKE_RULE.findall(_text(rules) if rules.is_file() else ""):
        lines = []
        for line in recipe.replace("$(CMAKE_COMMAND)", "cmake").splitlines():
            if " -E cmake_link_script " in line:
                inside = shlex.join(["cd", str(target.parent.parent)])
                lines += [f"{inside} && {one}" for one in _text(target / "link.txt").splitlines()]
            elif not re.search(r"^\t@|(?<!\$)\$\(", line):
                lines.append(line.replace("$$", "$"))
        if lines and not output.endswith("/clean"):
            name = re.sub(r"\\(.)", r"\1", output)
            yield tasks.canonical(folder, name), " ; ".join(f"({line})" for line in lines)
