"""Asking a build system what it runs. Nothing is written into the build folder."""

import dataclasses
import json
import re
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from compiler_opt.project import database, steps
from compiler_opt.support import errors, storage
from compiler_opt.toolchain import process

BEAR_EVENTS = "events.json"

_CONFIGURATIONS = ("MinSizeRel", "Release", "RelWithDebInfo", "Debug")  # The likeliest to ship.
_CMAKE_LINK_RULE = re.compile(r"^(.+): \w+_LINKER__(.+)_[^_]*$", re.MULTILINE)
_CMAKE_TEST = re.compile(r'^\s*add_test\((?:\[=*\[.*?\]=*\]|\S+) "([^"]+)"', re.MULTILINE)
_CMAKE_DISCOVERED_TESTS = re.compile(r'^include\("(.+)\[\d+\]_include\.cmake"', re.MULTILINE)
_CMAKE_INSTALLED = re.compile(r'TYPE EXECUTABLE[^"]*"([^"]+)"')
_CURE = "Configure the build again."
# For each file that describes a build, how to get a folder whose commands we can read.
_TO_CONFIGURE = {
    "CMakeLists.txt": "run `cmake -G Ninja -B build`, and name the folder `build`",
    "meson.build": "run `meson setup build`, and name the folder `build`",
    "GNUmakefile": "run `bear intercept -- make` from a clean tree, and name that folder",
    "Makefile": "run `bear intercept -- make` from a clean tree, and name that folder",
}
_BEAR_CURE = "From a clean tree, run `bear intercept -- make` again; or move the file away."


@dataclasses.dataclass(frozen=True)
class Plan:
    """What a build system says of one configuration. Files are named by `steps.canonical`.

    Attributes:
        steps: Its commands.
        entries: Those that compile a source which the build system names; they are no steps.
        how_to_build: The command that builds it.
        names: The name of the target that makes each file, where known.
        tests: The programs that it runs as tests and does not install.
        configuration: Which of several this is, or "".
    """

    steps: Sequence[steps.Step]
    entries: Sequence[database.Entry]
    how_to_build: str
    names: dict[str, str] = dataclasses.field(default_factory=dict)
    tests: frozenset[str] = frozenset()
    configuration: str = ""


def ask(path: Path) -> Plan | None:
    """Reads the build at a folder, at its compile database, or at one of its Ninja files."""
    if path.suffix == ".ninja":
        return _ninja(path)
    if path.name not in (database.FILE_NAME, BEAR_EVENTS) and not path.is_dir():
        return None
    listing = path / database.FILE_NAME if path.is_dir() else path
    folder = listing.resolve().parent  # A link in the source folder leads to the build.
    if (home := _cached(folder, "CMAKE_CACHEFILE_DIR")) and Path(home).resolve() != folder:
        raise errors.InputError(
            f"{folder}: CMake configured this build at {home}, and its commands name that folder. "
            "Move it back, or configure a new build here."
        )
    if (folder / "build.ninja").is_file():
        return _ninja(_best_configuration(folder))
    if (folder / "CMakeFiles/TargetDirectories.txt").is_file():
        return _cmake_makefiles(folder)
    events = folder / BEAR_EVENTS
    return _bear(events) if path.name == BEAR_EVENTS or _is_bears(events) else None


def how_to_record(folder: Path) -> str:
    """Says how to get the commands of the build that a folder describes, if it describes one."""
    for name, step in _TO_CONFIGURE.items():
        if (folder / name).is_file():
            return f"To measure the build of {folder / name}, with its own flags and link, {step}."
    return ""


def one_configuration(entries: Sequence[database.Entry]) -> tuple[list[database.Entry], str]:
    """Returns the entries of one of CMake's configurations in a database, and its name."""

    def of(entry: database.Entry) -> str:
        words = (word for word in entry.arguments if word.startswith("-DCMAKE_INTDIR="))
        return next(words, "").partition("=")[2].strip('"')

    chosen = min(filter(None, map(of, entries)), key=_preference, default="")
    return [entry for entry in entries if of(entry) in ("", chosen)], chosen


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
    found, entries = [], []
    for line, source in {edge["command"]: edge["file"] for edge in edges}.items():
        for step in steps.from_shell(folder, line):
            if step.compiles and source in step.words and step.directory == folder:
                entries.append(
                    database.Entry(folder, database.absolute(folder, source), step.words)
                )
            else:
                found.append(step)
    rules = _CMAKE_LINK_RULE.findall(tool("targets", "all")) if named else []
    names = {steps.canonical(folder, output): _unescaped(name) for output, name in rules}
    names, tests = (names, _cmake_tests(folder, names)) if named else _meson_targets(folder)
    is_default = file.name == "build.ninja"
    return Plan(
        found,
        entries,
        process.quote(["ninja", "-C", folder, *([] if is_default else ["-f", file.name])]),
        names,
        tests,
        "" if is_default else file.stem.removeprefix("build-"),
    )


def _unescaped(rule: str) -> str:
    return re.sub(r"\.([0-9a-f]{2})", lambda match: chr(int(match[1], 16)), rule)


def _meson_targets(folder: Path) -> tuple[dict[str, str], frozenset[str]]:
    """Returns `Plan.names` and `Plan.tests`, which are empty unless Meson made the build."""

    def listed(kind: str) -> Any:
        path = folder / f"meson-info/intro-{kind}.json"
        return storage.read_json(path, _CURE) if path.exists() else []

    files = [(steps.canonical(folder, f), t) for t in listed("targets") for f in t["filename"]]
    run = {word for test in [*listed("tests"), *listed("benchmarks")] for word in test["cmd"][:1]}
    installed = {file for file, target in files if target["installed"]}
    tests = {steps.canonical(folder, word) for word in run} - installed
    return {file: target["name"] for file, target in files}, frozenset(tests)


def _cmake_tests(folder: Path, names: dict[str, str]) -> frozenset[str]:
    """Reads CTest's files. `ctest --show-only` would write a log into the build folder."""

    def found(pattern: re.Pattern[str], name: str) -> set[str]:
        texts = map(_text, folder.rglob(name))
        files = (file.replace("\\$", "$") for text in texts for file in pattern.findall(text))
        return {steps.canonical(folder, file) for file in files}

    suites = {Path(stem).name for stem in found(_CMAKE_DISCOVERED_TESTS, "CTestTestfile.cmake")}
    run = found(_CMAKE_TEST, "CTestTestfile.cmake") | {f for f in names if names[f] in suites}
    return frozenset(run and run - found(_CMAKE_INSTALLED, "cmake_install.cmake"))


def _cmake_makefiles(folder: Path) -> Plan:
    if not (folder / database.FILE_NAME).exists():
        raise errors.InputError(
            f"{folder}: the build has no {database.FILE_NAME}. Run: "
            + process.quote(["cmake", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON", folder])
        )
    found, names = [], {}
    for target in map(Path, _text(folder / "CMakeFiles/TargetDirectories.txt").splitlines()):
        if (script := target / "link.txt").is_file():
            for line in _text(script).splitlines():
                for step in steps.from_shell(target.parent.parent, line):
                    found.append(step)
                    if step.links or step.archives:
                        made = step.archiving[1][0] if step.archives else step.output
                        names[steps.canonical(step.directory, made)] = target.stem
    entries, build = database.read(folder / database.FILE_NAME), ["cmake", "--build", str(folder)]
    return Plan(found, entries, process.quote(build), names, _cmake_tests(folder, names))


def _is_bears(path: Path) -> bool:
    """A project may have a file of that name for a purpose of its own."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return b'"working_dir"' in file.read(1 << 16)


def _bear(path: Path) -> Plan:
    try:
        found = list(_outermost(_text(path).splitlines()))
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise errors.InputError(
            f"{path}: not the events that Bear 3 records. {_BEAR_CURE}"
        ) from None
    if not any(step.sources for step in found):
        raise errors.InputError(f"{path}: Bear saw nothing being compiled. {_BEAR_CURE}")
    # What `configure` linked, to try the compiler, is gone.
    kept = [step for step in found if not step.links or (step.directory / step.output).exists()]
    return Plan(kept, [], process.quote(["make", "-C", path.parent]))


def _outermost(lines: Sequence[str]) -> Iterator[steps.Step]:
    """Yields the compiles, archivings and links, but not the programs that those ran in turn."""
    inner: set[int] = set()
    for line in filter(str.strip, lines):
        if started := json.loads(line).get("started"):
            run, is_inner = started["execution"], started.get("ppid") in inner
            step = steps.Step.of(
                Path(run["working_dir"]), [run["executable"], *run["arguments"][1:]]
            )
            if is_inner or step.compiles or step.archives or step.links:
                yield from () if is_inner else (step,)
                inner.add(started["pid"])
            else:
                inner.discard(started["pid"])  # The system has used the number again.
