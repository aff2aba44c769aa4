"""Finding the commands in a line that a build gives to the shell. Nothing is run."""

import re
from collections.abc import Iterator
from pathlib import Path

_QUOTED = r"""\\(.)|'([^']*)'|"((?:[^"\\]|\\.)*)\""""
_WORD = rf"""(?:\$\([^()]*\)|[^\s;&|()<>\\'"$]+|\$|{_QUOTED})+"""
_TOKEN = re.compile(rf"\d*[<>]+&?\s*{_WORD}|(?P<end>[;&|()\n])|(?P<word>{_WORD})", re.DOTALL)


def commands(directory: Path, line: str) -> Iterator[tuple[Path, list[str]]]:
    """Yields the folder and words of each command in a line such as `cd lib && ar qc a.a a.o`."""
    folders, words = [directory], []
    for token in _TOKEN.finditer(f"{line} ;"):  # One that is neither kind is a redirection.
        if token["word"]:
            words.append(re.sub(_QUOTED, _unquoted, token["word"], flags=re.DOTALL))
        if not token["end"]:
            continue
        if len(words) == 2 and words[0] == "cd":
            folders[-1] /= words[1]
        elif len(words) == 3 and words[0].endswith("sh") and words[1] == "-c":
            yield from commands(folders[-1], words[2])
        elif words:
            yield folders[-1], words
        words = []
        if token["end"] == "(":
            folders.append(folders[-1])
        elif token["end"] == ")" and folders[1:]:
            folders.pop()


def _unquoted(match: re.Match[str]) -> str:
    return match[1] or match[2] or re.sub(r'\\([$`"\\])', r"\1", match[3] or "")
