"""The commands of a build, and which of them compile, archive and link."""

import contextlib
import dataclasses
import functools
import itertools
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from compiler_opt.project import arguments, database, shell

_DRIVER = re.compile(r".*(cc|\+\+|clang)(-[\d.]+)?(-posix)?")
_LINKER = re.compile(r"(.*-)?(ld(\.\w+)?|lld|gold|mold)(-[\d.]+)?")
_ARCHIVER = re.compile(r"(.*-|em)?ar(-[\d.]+)?")
OUTPUT = re.compile(r"(-o(?!format|magic|rphan|ptimize|bject-file|ut-implib)|--output(?:$|=))(.*)")
OBJECT_SUFFIXES = (".o", ".obj", ".lo", ".a")

_EDITOR = re.compile(r"(.*-)?(objcopy|strip)(-[\d.]+)?")
_COPIER = re.compile(r"cp|ln|install|copy(_if_different)?|create_(sym|hard)link|mv|rename")
_BINARY_SUFFIX = re.compile(r"(\.(elf|axf|out|exe|wasm|m?js|html|so|node|\d.*))?")
_NOT_A_LINK = arguments.NO_CODE_OPTIONS | {"-c", "-S", "-cc1"}
_PARTIAL = re.compile(r"(-Wl,(.*,)?)?(-r|-Ur|--relocatable)(,.*)?")
_NAMES_NO_INPUT = frozenset({"-o", "-MF", "-MT", "-MQ", "-include", "-imacros"})


def canonical(directory: Path, name: str) -> str:
    """Returns one spelling for a file, which need not exist and may itself be a link."""
    folder, base = os.path.split(directory / name)
    return os.path.normpath(Path(_real(folder), base))


@functools.lru_cache(maxsize=4096)
def _real(folder: str) -> str:
    return os.path.realpath(folder)


@dataclasses.dataclass(frozen=True)
class Task:
    """One run of a program.

    Attributes:
        directory: Where it runs.
        words: The program, without its launchers, and its arguments.
        acts_as_driver: Whether the program has answered as a compiler does, whatever its name.
        makes: The file that the build system says its line makes, or "".
        wrapper: The program that the build runs in its place, if it was followed from one.
        is_launched_by_us: Whether the build runs it through `compiler-opt cc`.
    """

    directory: Path
    words: tuple[str, ...]
    acts_as_driver: bool = False
    makes: str = ""
    wrapper: str = ""
    is_launched_by_us: bool = False

    @classmethod
    def of(cls, directory: Path, words: list[str] | tuple[str, ...]) -> "Task":
        """Returns the task that a command comes to once its launchers are gone."""
        task = cls(directory, tuple(arguments.without_launchers(words)) if words else ("",))
        if task.is_driver or task.is_linker or task.is_archiver:
            with contextlib.suppress(arguments.Unusable):  # It is refused if it is needed.
                rest = arguments.expand_response_files(task.words[1:], directory)
                task = cls(directory, (task.words[0], *rest))
        if task._may_link and not task.output:
            has_code = task.sources or any(word.endswith(".o") for word in task.words)
            task = cls(directory, (*task.words, "-o", "a.out")) if has_code else task
        launchers = words[: words.index(task.words[0])] if words else ()
        is_ours = any(Path(word).name == "compiler-opt" for word in launchers)
        return dataclasses.replace(task, is_launched_by_us=True) if is_ours else task

    def noted_in(self, entry: database.Entry) -> database.Entry:
        """Returns this task's entry, with how the build starts the compiler."""
        return dataclasses.replace(
            entry, wrapper=self.wrapper, is_launched_by_us=self.is_launched_by_us
        )

    def with_output(self, path: str) -> "Task":
        """Returns the task with another name for its `output`."""
        words = list(self.words)
        for at, word in enumerate(self.words):
            if (match := OUTPUT.fullmatch(word)) and (match[2] or words[at + 1 :]):
                words[at + (not match[2])] = match[1] * bool(match[2]) + path
        return dataclasses.replace(self, words=tuple(words))

    @functools.cached_property
    def is_driver(self) -> bool:
        """Whether the program is a compiler's driver."""
        return self.acts_as_driver or is_driver(self.words[0])

    @property
    def is_archiver(self) -> bool:
        """Whether the program is `ar`."""
        return bool(_ARCHIVER.fullmatch(Path(self.words[0]).name))

    @property
    def is_linker(self) -> bool:
        """Whether the program is a linker itself, and no compiler driver."""
        return is_linker(self.words[0])

    @property
    def compiles(self) -> bool:
        """Whether it makes objects and stops there."""
        return self.is_driver and "-c" in self.words

    @property
    def links(self) -> bool:
        """Whether it makes a program or a shared library."""
        return self._may_link and bool(self.output) and not self.links_partly

    @property
    def links_partly(self) -> bool:
        """Whether it joins objects into one, as `ld -r` does."""
        return self._may_link and bool(self.output) and any(map(_PARTIAL.fullmatch, self.words))

    @property
    def edits(self) -> dict[str, "Task"]:
        """For `objcopy` and `strip`, each object or library that it writes, with a task for it."""
        if not (tool := _EDITOR.fullmatch(Path(self.words[0]).name)):
            return {}
        files = [w for w in self.words[1:] if w.endswith(OBJECT_SUFFIXES) and "=" not in w]
        if tool[2] == "strip" and not self.output:
            own = {f: tuple(w for w in self.words if w == f or w not in files) for f in files}
            return {file: Task(self.directory, words) for file, words in own.items()}
        after = self.words[self.words.index(files[-1]) + 1 :] if files else ()
        is_converted = len(files) == 1 and after and not after[0].startswith("-")
        written = self.output or ("" if is_converted or not files else files[-1])
        return {written: self} if written.endswith(OBJECT_SUFFIXES) else {}

    @property
    def copies(self) -> dict[str, str]:
        """For `cp`, `mv` and the like, the original of each file that it writes, by `canonical`."""
        program, *rest = self.words[2:] or [""] if self.words[1:2] == ("-E",) else self.words
        names = [word for word in rest if not word.startswith("-")]
        if not _COPIER.fullmatch(Path(program).name) or len(names) < 2:
            return {}
        place = self.directory / names.pop()
        is_folder = place.is_dir() or len(names) > 1
        is_symbolic = "symlink" in program or (program.endswith("ln") and "s" in rest[0][:4])
        start = (place if is_folder else place.parent) if is_symbolic else self.directory
        return {
            canonical(place, Path(name).name if is_folder else ""): canonical(start, name)
            for name in names
        }

    @property
    def moves(self) -> bool:
        """Whether the originals of its `copies` are gone."""
        return Path(self.words[0]).name == "mv" or self.words[1:3] == ("-E", "rename")

    @property
    def archives(self) -> bool:
        """Whether it adds members to a static library, or deletes some."""
        if not self.is_archiver:
            return False
        letters, files = self.archiving
        return bool(files and re.search("[qrd]", letters))

    @property
    def archiving(self) -> tuple[str, list[str]]:
        """For an archiver, the letters that say what to do, and the library and its members."""
        letters, files = "", []
        for previous, word in itertools.pairwise(self.words):
            if word.startswith("--") or previous in ("--plugin", "--target"):
                letters += "T" * (word == "--thin")
            elif word.startswith("-") or not letters.strip("T"):
                letters += word
            else:
                files.append(word)
        return letters, files[bool(re.search("[abi]", letters)) :]  # Those name a position.

    @functools.cached_property
    def output(self) -> str:
        """The file that its last `-o` names, or ""."""
        matches = (
            (OUTPUT.fullmatch(w), after) for w, after in itertools.pairwise((*self.words, ""))
        )
        return ["", *(match[2] or after for match, after in matches if match)][-1]

    @property
    def sources(self) -> list[str]:
        """The C and C++ files among its inputs."""
        return [
            word
            for previous, word in zip(self.words, self.words[1:], strict=False)
            if os.path.splitext(word)[1] in arguments.SOURCE_SUFFIXES  # noqa: PTH122  (Faster.)
            and word[0] != "-"
            and previous not in _NAMES_NO_INPUT
        ]

    @property
    def _may_link(self) -> bool:
        return (self.is_driver or self.is_linker) and _NOT_A_LINK.isdisjoint(self.words)


def is_driver(program: str) -> bool:
    """Returns whether a program is a compiler's driver by its name."""
    return bool(_DRIVER.fullmatch(Path(program).name))


def is_named_like_a_binary(file: str) -> bool:
    """Returns whether a file's suffix, or its lack of one, suits a program or shared library."""
    return bool(_BINARY_SUFFIX.fullmatch(Path(file).suffix))


def is_linker(program: str) -> bool:
    """Returns whether a program is a linker by its name."""
    return bool(_LINKER.fullmatch(Path(program).name))


def is_clang(program: str) -> bool:
    """Returns whether a program is clang by its name, or by that of the file it leads to."""
    return "clang" in Path(program).name + Path(shutil.which(program) or program).resolve().name


def without_detours(found: Sequence[Task]) -> list[Task]:
    """Has each task whose output is then moved write it to its final place at once."""
    direct: list[Task] = []
    writers: dict[str, int] = {}
    for task in found:
        moved = task.copies if task.moves else {}
        if moved and writers.keys() >= set(moved.values()):
            for copy, original in moved.items():
                at = writers[copy] = writers.pop(original)
                one = direct[at]
                last = dataclasses.replace(one, words=(*one.words[:-1], copy))
                direct[at] = one.with_output(copy) if one.output else last
            continue
        converts = "objcopy" in Path(task.words[0]).name and task.words[-2:][0].endswith(
            OBJECT_SUFFIXES
        )
        written = task.words[-1] if converts else task.output * (task.is_driver or task.is_linker)
        if not task.compiles:  # An object that has been read under its name must keep that.
            for word in (word for word in task.words if word.endswith(OBJECT_SUFFIXES)):
                writers.pop(canonical(task.directory, word), None)
        if written:
            writers[canonical(task.directory, written)] = len(direct)
        direct.append(task)
    return direct


def from_shell(directory: Path, line: str, makes: str = "") -> Iterator[Task]:
    """Yields the commands of a line of the shell, without the wrappers that build systems add."""
    for folder, words in shell.commands(directory, line):
        is_cmake = words[1:3] in (["-E", "env"], ["-E", "time"]) and len(words) > 3
        task = Task.of(folder, words[3:] if is_cmake else words)
        if "--" in task.words and not (task.compiles or task.links):  # GN's, and CMake's checkers.
            task = Task.of(folder, task.words[task.words.index("--") + 1 :])
        yield dataclasses.replace(task, makes=makes)
