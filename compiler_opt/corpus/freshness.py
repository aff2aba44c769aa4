"""Telling whether a source would still give the module that it once gave."""

import collections
import functools
import os
import re
import time
from collections.abc import Iterable, Sequence
from pathlib import Path

from compiler_opt.corpus import frontend_flags, sources, stand_in
from compiler_opt.project import words
from compiler_opt.support import errors, storage
from compiler_opt.toolchain import driver, llvm

_EXTRACTING_PACKAGES = ("corpus", "project")
_SEARCH_OPTION = re.compile(r"-I|-i(?:quote|system|dirafter)|-[a-z-]+-isystem")
_NOT_OPENED = re.compile(r"-I|-f\w+-prefix-map=")  # By the driver.
_ASKED_FOR = re.compile(rb'__has_(?:include|embed)\w*\s*\(\s*[<"]([^>"\0\n]+)')


class Survey:
    """One look at the compiler and the files, each of which is read only once."""

    def __init__(self, clang: llvm.Clang) -> None:
        self._clang, self._started = clang, time.time_ns()
        self._read, self._listing = functools.cache(_read), functools.cache(_listing)
        self._plan = functools.cache(self._ask_driver)
        self._real = functools.cache(lambda folder, name: os.path.realpath(folder / name))
        package = Path(__file__).parent.parent
        code = (file for name in _EXTRACTING_PACKAGES for file in (package / name).glob("*.py"))
        programs = (stamp(path) for path in (clang.path, clang.home / "clang"))
        self._tools = storage.digest(
            clang.banner, str(clang.home), *programs, *map(Path.read_bytes, sorted(code))
        )

    def name(self, source: sources.Source, *settings: object) -> str:
        """Returns a name for a source with its flags and compilers, whatever the files hold."""
        flags: Sequence[words.Option] = ()
        if command := source.compile:
            given = words.options(command.flags)
            flags = stand_in.options(self._clang.path, command, given, source.directory)
        described = (source.file, source.directory, command, source.member, flags, settings)
        return storage.digest(self._tools, repr(described))

    def state(self, source: sources.Source, product: frontend_flags.Product) -> str:
        """Returns a name that changes with all else that clang made `product` from.

        That includes the headers that it looked for and did not find.
        """
        inputs, command = list(product.inputs), source.compile
        if not command:
            return storage.digest(*(self._read(path)[0] for path in inputs))
        inputs += [str(source.directory / command.header.binary)] if command.header else []
        flags, here = product.shared_flags, source.directory
        # Unless a flag names a file from its own folder, all folders can share one answer.
        values = (flag.rpartition("=")[2] for flag in flags if not _NOT_OPENED.match(flag))
        is_local = any(v[:1] not in "-/" and os.path.exists(f"{here}/{v}") for v in values)  # noqa: PTH110
        plan, named = self._plan(flags, command.language, here if is_local else Path("/"))
        found = self._candidates(inputs, {self._real(here, name) for name in (".", *named)})
        return storage.digest(plan, *(self._read(path)[0] for path in inputs), *sorted(found))

    def has_seen(self, inputs: Iterable[str]) -> bool:
        """Returns whether no file has been edited since this began, as during its compile."""
        try:
            return all(Path(path).stat().st_ctime_ns <= self._started for path in inputs)
        except OSError:
            return False

    def _ask_driver(
        self, flags: tuple[str, ...], language: str, directory: Path
    ) -> tuple[str, list[str]]:
        """Returns a name for the driver's plan, and the folders in which that seeks headers.

        The driver adds what the environment, its config files and the installed GCC say.
        """
        files = ["-c", "-fintegrated-as", "-x", language, os.devnull, "-o", os.devnull]
        try:
            plan = driver.plan(self._clang.path, [*flags, *files], directory)
        except errors.CommandError as error:
            return error.reason, []
        named = (
            option.value_of(match[0])
            for option in words.options(plan)
            if (match := _SEARCH_OPTION.match(option.name))
        )
        return storage.digest(*plan), [name for name in named if name]

    def _candidates(self, inputs: Sequence[str], searched: set[str]) -> set[str]:
        """Returns every file that one of the compile's `#include` lines could have meant."""
        names, homes = collections.defaultdict(set), set()
        for path in inputs:
            _, home, asked = self._read(path)
            homes.add(home)
            for inner, base in asked:
                names[inner].add(base)
            parts = home.split("/")
            for at in range(1, len(parts) + 1):
                if at == len(parts) or "/".join(parts[:at]) in searched:
                    names["/".join(parts[at:])].add(path.rpartition("/")[2])
        return {
            f"{folder}/{inner}/{base}"
            for folder in searched | homes
            for inner, bases in names.items()
            for base in self._listing(folder, inner) & bases
        }


def stamp(path: Path) -> str:
    """Returns what changes whenever a file is written."""
    try:
        status = path.stat()
    except OSError:
        return "missing"
    return f"{status.st_size} {status.st_mtime_ns}"


def _read(path: str) -> tuple[str, str, list[tuple[str, str]]]:
    """Returns a file's hash and folder, and the folder and name in each of its `__has_include`."""
    try:
        data = storage.read_bytes(Path(path))
    except errors.InputError:
        return "missing", "/", []
    asked = [os.path.split(os.fsdecode(name)) for name in _ASKED_FOR.findall(data)]
    return storage.digest(data), os.path.realpath(Path(path).parent), asked


def _listing(folder: str, inner: str) -> frozenset[str]:
    try:
        return frozenset(os.listdir(f"{folder}/{inner}"))  # noqa: PTH208  (Faster.)
    except OSError:
        return frozenset()
