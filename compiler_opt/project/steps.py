"""The commands of a build, and which of them compile, archive and link."""

import dataclasses
import functools
import itertools
import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from compiler_opt.project import arguments, shell

_DRIVER = re.compile(r".*(cc|\+\+|clang)(-[\d.]+)?(-posix)?")
_LINKER = re.compile(r"(.*-)?(ld(\.\w+)?|lld|gold|mold)(-[\d.]+)?")
_ARCHIVER = re.compile(r"(.*-|em)?ar(-[\d.]+)?")
OUTPUT = re.compile(r"(-o(?!format|magic|rphan|ptimize|bject-file|ut-implib)|--output(?:$|=))(.*)")
_NOT_A_LINK = arguments.NO_CODE_OPTIONS | {"-c", "-S", "-cc1", "-r", "--relocatable", "-Wl,-r"}
_NAMES_NO_INPUT = frozenset({"-o", "-MF", "-MT", "-MQ", "-include", "-imacros"})


def canonical(directory: Path, name: str) -> str:
    """Returns one spelling for a file, which need not exist and may itself be a link."""
    folder, base = os.path.split(directory / name)
    return os.path.normpath(Path(_real(folder), base))


@functools.lru_cache(maxsize=4096)
def _real(folder: str) -> str:
    return os.path.realpath(folder)


@dataclasses.dataclass(frozen=True)
class Step:
    """One run of a program.

    Attributes:
        directory: Where it runs.
        words: The program, without its launchers, and its arguments.
    """

    directory: Path
    words: tuple[str, ...]

    @classmethod
    def of(cls, directory: Path, words: list[str] | tuple[str, ...]) -> "Step":
        """Returns the step that a command comes to once its launchers are gone."""
        step = cls(directory, tuple(arguments.without_launchers(words)) if words else ("",))
        if step._may_link and not step.output:
            has_code = step.sources or any(word.endswith(".o") for word in step.words)
            return cls(directory, (*step.words, "-o", "a.out")) if has_code else step
        return step

    @property
    def is_linker(self) -> bool:
        """Whether the program is a linker itself, and no compiler driver."""
        return is_linker(self.words[0])

    @property
    def compiles(self) -> bool:
        """Whether it makes objects and stops there."""
        return self._is_driver and "-c" in self.words

    @property
    def links(self) -> bool:
        """Whether it makes a program or a shared library."""
        return self._may_link and bool(self.output)

    @property
    def archives(self) -> bool:
        """Whether it adds members to a static library."""
        if not _ARCHIVER.fullmatch(Path(self.words[0]).name):
            return False
        letters, files = self.archiving
        return bool(files and re.search("[qr]", letters))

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
        return letters, files

    @property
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
        return (self._is_driver or self.is_linker) and _NOT_A_LINK.isdisjoint(self.words)

    @property
    def _is_driver(self) -> bool:
        return bool(_DRIVER.fullmatch(Path(self.words[0]).name))


def is_linker(program: str) -> bool:
    """Returns whether a program is a linker by its name."""
    return bool(_LINKER.fullmatch(Path(program).name))


def is_clang(program: str) -> bool:
    """Returns whether a program is clang by its name, or by that of the file it leads to."""
    return "clang" in Path(program).name + Path(shutil.which(program) or program).resolve().name


def from_shell(directory: Path, line: str) -> Iterator[Step]:
    """Yields the commands of a line of the shell, without the wrappers that build systems add."""
    for folder, words in shell.commands(directory, line):
        is_cmake = words[1:3] in (["-E", "env"], ["-E", "time"]) and len(words) > 3
        step = Step.of(folder, words[3:] if is_cmake else words)
        if "--" in step.words and not (step.compiles or step.links):  # GN's, and CMake's checkers.
            step = Step.of(folder, step.words[step.words.index("--") + 1 :])
        yield step
