"""The commands of a build, and which of them compile, archive and link."""

import dataclasses
import functools
import os
import re
import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path

from compiler_opt.project import arguments

_DRIVER = re.compile(r".*(cc|\+\+|clang)(-[\d.]+)?(-posix)?")
_LINKER = re.compile(r"(.*-)?(ld(\.\w+)?|lld|gold|mold)(-[\d.]+)?")
_ARCHIVER = re.compile(r"(.*-|em)?ar(-[\d.]+)?")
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
        return cls(directory, tuple(arguments.without_launchers(words)) if words else ("",))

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
        makes_file = (self._is_driver or self.is_linker) and bool(self.output)
        return makes_file and _NOT_A_LINK.isdisjoint(self.words)

    @property
    def archives(self) -> bool:
        """Whether it adds members to a static library."""
        is_archiver = _ARCHIVER.fullmatch(Path(self.words[0]).name) and len(self.words) > 2
        return bool(is_archiver and re.fullmatch(r"-?[a-zA-Z]*[qr][a-zA-Z]*", self.words[1]))

    @property
    def output(self) -> str:
        """The value of its last `-o`, or ""."""
        pairs = zip(self.words, self.words[1:], strict=False)
        return ["", *(value for option, value in pairs if option == "-o")][-1]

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
    def _is_driver(self) -> bool:
        return bool(_DRIVER.fullmatch(Path(self.words[0]).name))


def is_linker(program: str) -> bool:
    """Returns whether a program is a linker by its name."""
    return bool(_LINKER.fullmatch(Path(program).name))


def is_clang(program: str) -> bool:
    """Returns whether a program is clang by its name, or by that of the file it leads to."""
    return "clang" in Path(program).name + Path(shutil.which(program) or program).resolve().name


def from_shell(directory: Path, line: str) -> Iterator[Step]:
    """Yields the commands of a line such as `cd lib && ar qc liba.a a.o`. Nothing is run."""
    lexer = shlex.shlex(line, posix=True, punctuation_chars="&;|")
    lexer.whitespace_split, lexer.commenters = True, ""
    commands: list[list[str]] = [[]]
    try:
        for word in lexer:
            if word in ("&&", "||", ";", "|"):
                commands.append([])
            else:  # Within double quotes shlex keeps the backslash of `\$ORIGIN`.
                commands[-1].append(word.replace("\\$", "$"))
    except ValueError:
        return  # An unclosed quote: no compiler or linker could run it either.
    for words in filter(None, commands):
        if words[0] == "cd" and len(words) == 2:
            directory /= words[1]
        else:
            yield Step.of(directory, words)
