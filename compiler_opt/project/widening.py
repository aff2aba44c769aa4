"""Linker scripts in which every memory region has room for any image.

GNU ld can be told to write an image that overflows, but lld cannot. Everything keeps its address,
since what a script works out from a region's length still uses the true one.
"""

import dataclasses
import os
import re
from collections.abc import Mapping

from compiler_opt.project import link_effects, link_words

# Beside each region are two empty ones with these endings, whose lengths are its origin and its
# true length. So the linker's table of memory usage gives both, however the script computes them.
ORIGIN, LENGTH = "__origin", "__length"

_ROOM = 1 << 30
_COMMENT = re.compile(r"(?<![^\s(){};,])/\*.*?\*/|(?<!\S)#[^\n]*", re.DOTALL)
_REGION = re.compile(
    r"""(?<![\w.$-])([\w.$-]+) \s* (?:\([^()]*\))? \s* : \s*
    (?:ORIGIN|org|o) \s* = [^;{}]*? \b(?:LENGTH|len|l) \s* =""",
    re.VERBOSE,
)
_ALIAS = re.compile(r'\bREGION_ALIAS\s*\(\s*"?([^\s",]+)"?\s*,\s*"?([^\s")]+)"?\s*\)')
_LENGTH_OF = re.compile(r'\bLENGTH\s*\(\s*"?([^\s")]+)"?\s*\)')
_INCLUDE = re.compile(r'\bINCLUDE\s+("[^"]+"|[^\s;]+)')
_NAMES_A_FILE = re.compile(r"((?:-Wl,)?(?:-d?T|--?(?:default-)?script=)?)(.*)", re.DOTALL)


@dataclasses.dataclass(frozen=True)
class Scripts:
    """The widened scripts of a link.

    Attributes:
        files: Their contents, for the scratch copy.
        paths: The path of each, by the name that the link or another script has for it.
    """

    files: Mapping[str, bytes]
    paths: Mapping[str, str]

    def given_to(self, command: link_words.Command) -> link_words.Command:
        """Returns a link that reads these, even where it named a script outside the copy."""

        def in_copy(match: re.Match[str]) -> str:
            path = self.paths.get(match[2])
            return f"{match[1]}{link_words.ROOT}{path}" if path else match[0]

        words = (_NAMES_A_FILE.sub(in_copy, word, count=1) for word in command.words)
        return dataclasses.replace(command, words=tuple(words))


def widened(effects: link_effects.Effects) -> Scripts:
    """Rewrites the scripts that a link reads."""
    texts = {path: _COMMENT.sub(" ", text) for path, text in effects.scripts.items()}
    whole = "\n".join(texts.values())
    names = set(_REGION.findall(whole))
    for alias, name in _ALIAS.findall(whole) * 2:  # One may be of another, in an earlier file.
        names |= {alias} if name in names else set()
    paths = {name: path for name, path in effects.paths.items() if path in texts}

    def region(match: re.Match[str]) -> str:
        empty = ": ORIGIN = 0, LENGTH ="
        origin = f"{match[1]}{ORIGIN} {empty} ORIGIN({match[1]})"
        return f"{match[0]} {_ROOM}\n{origin}\n{match[1]}{LENGTH} {empty}"

    def aliases(match: re.Match[str]) -> str:
        more = f' REGION_ALIAS("{match[1]}{LENGTH}", {match[2]}{LENGTH})'
        return match[0] + more * (match[2] in names)

    def include(match: re.Match[str]) -> str:
        path = paths.get(match[1].strip('"'))
        return f'INCLUDE "{path}"' if path else match[0]

    def rewritten(text: str) -> bytes:
        text = _LENGTH_OF.sub(lambda m: f"LENGTH({m[1]}{LENGTH})" if m[1] in names else m[0], text)
        return os.fsencode(_INCLUDE.sub(include, _ALIAS.sub(aliases, _REGION.sub(region, text))))

    return Scripts({path: rewritten(text) for path, text in texts.items()}, paths)
