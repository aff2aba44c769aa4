"""The words of a compiler's command line, grouped into options."""

import dataclasses
import re
from collections.abc import Iterable, Iterator, Sequence

# These hand the next word to another tool, so that it is a value even if it starts with a dash.
_PASSES_ON = re.compile(r"-X[a-z].*|-mllvm|--for-linker|-plugin-arg-.*|-target-feature")
_WORD = re.compile(
    r"""(?:[^ \t\r\n\\"']+|\\.?|"(?:[^"\\]|\\.)*"?|'(?:[^'\\]|\\.)*'?)+""", re.DOTALL
)
_QUOTING = re.compile(r"""\\(.)|(["'])((?:\\.|(?!\2).)*)\2?""", re.DOTALL)


@dataclasses.dataclass(frozen=True)
class Option:
    """An option and the word that follows it.

    Attributes:
        name: The first word, with any value that is joined to it.
        value: The next word, unless that is another option. It may also be an input file: only
            clang knows which options take a value.
        for_frontend: Whether it came behind `-Xclang`.
    """

    name: str
    value: str | None = None
    for_frontend: bool = False

    @property
    def words(self) -> tuple[str, ...]:
        """The option as the driver takes it."""
        own = (self.name,) if self.value is None else (self.name, self.value)
        return tuple(w for word in own for w in ("-Xclang", word)) if self.for_frontend else own

    def value_of(self, name: str) -> str | None:
        """Returns the value, joined or separate, if this is the option `name`."""
        if not self.name.startswith(name):
            return None
        return self.name.removeprefix(name) or self.value


def options(arguments: Sequence[str]) -> list[Option]:
    """Groups arguments into options. A word that follows no option stands alone, as a name."""
    found: list[Option] = []
    for word, for_frontend in _unwrapped(arguments):
        last = found[-1] if found else Option("")
        is_open = last.name[:1] == "-" and last.value is None and last.for_frontend == for_frontend
        if is_open and (word[:1] != "-" or _PASSES_ON.fullmatch(last.name)):
            found[-1] = Option(last.name, word, for_frontend)
        else:
            found.append(Option(word, None, for_frontend))
    return found


def flatten(grouped: Iterable[Option]) -> tuple[str, ...]:
    """Undoes `options`."""
    return tuple(word for option in grouped for word in option.words)


def split_response_file(text: str) -> list[str]:
    """Splits text as clang and GCC do. Unlike in a shell, a backslash escapes in any quotes."""

    def unquoted(match: re.Match[str]) -> str:
        return match[1] or re.sub(r"\\(.)", r"\1", match[3], flags=re.DOTALL)

    return [_QUOTING.sub(unquoted, word) for word in _WORD.findall(text)]


def _unwrapped(arguments: Sequence[str]) -> Iterator[tuple[str, bool]]:
    """Yields each argument, and whether it was wrapped so as to bypass the driver."""
    stream = iter(arguments)
    for argument in stream:
        if argument == "-Xclang" or argument.startswith("-Xclang="):
            yield argument.partition("=")[2] or next(stream, ""), True
        elif argument == "-Xpreprocessor" or argument.startswith("-Wp,"):
            for word in argument.split(",")[1:] or [next(stream, "")]:
                yield word, False
        else:
            yield argument, False
