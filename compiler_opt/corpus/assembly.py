"""Putting the files that inline assembly includes into the module.

The back end opens them, and it runs in another folder, later, or on another machine.
"""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from compiler_opt.binary import bitstream
from compiler_opt.project import words
from compiler_opt.support import storage

NOT_FOUND = re.compile(r"Could not find (?:incbin|include) file")

_DEEPEST_INCLUDE = 16
_SEARCH_OPTIONS = ("-I", "-iquote", "-isystem", "-internal-isystem")
# A line of the module's own assembly, which LLVM 23 only indents; or a statement in a function.
_IN_IR = re.compile(rb'(^module asm |^ +|(?P<in_function> asm (?:\w+ )*))"([^"]*)"', re.MULTILINE)
_DIRECTIVE = re.compile(
    rb"""\.(incbin|include)[ \t]*"([^"\\\n]+)"
    (?:[ \t]*,[ \t]*(0x[0-9a-f]+|0|[1-9]\d*)?)? (?:[ \t]*,[ \t]*(0x[0-9a-f]+|0|[1-9]\d*))?
    (?=[ \t]*(?:$|[;\#@]|/[/*]))""",
    re.VERBOSE | re.IGNORECASE | re.MULTILINE,
)
# As octal, no byte means anything to the assembler, or to the substitution of operands.
_OCTAL = [b"\\%03o" % byte for byte in range(256)]


def includes_files(bitcode: bytes) -> bool:
    """Returns whether a module's assembly may name a file."""
    directives = (".incbin", ".include", ".INCBIN", ".INCLUDE")
    return any(bitstream.has_text(bitcode, directive) for directive in directives)


def search_path(cc1_flags: Sequence[str], directory: Path) -> list[Path]:
    """Returns the folders in which the assembler looks, in its order."""
    named = (o.value_of(name) for o in words.options(cc1_flags) for name in _SEARCH_OPTIONS)
    return list(dict.fromkeys([directory, *(directory / name for name in named if name)]))


class Embedder:
    """Replaces directives by the contents of their files.

    Attributes:
        files: Those that were read.
    """

    def __init__(self, folders: Sequence[Path]) -> None:
        self._folders = folders
        self.files: list[Path] = []

    def embed(self, module: bytes) -> bytes:
        """Rewrites textual IR. What only the assembler can work out, such as a macro, stays."""
        return _IN_IR.sub(self._statement, module)

    def _statement(self, match: re.Match[bytes]) -> bytes:
        # In a function, more lines would change what LLVM takes the statement's length to be.
        depth = 0 if match["in_function"] else _DEEPEST_INCLUDE
        return b'%s"%s"' % (match[1], _escaped(self._expand(_unescaped(match[3]), depth)))

    def _expand(self, text: bytes, depth: int) -> bytes:
        def contents(match: re.Match[bytes]) -> bytes:
            is_binary = match[1].lower() == b"incbin"
            paths = (folder / os.fsdecode(match[2]) for folder in self._folders)
            path = next(filter(Path.is_file, paths), None)
            if not path or not (is_binary or (depth and _starts_line(match))):
                return match[0]
            self.files.append(path)
            data = storage.read_bytes(path)
            if not is_binary:
                return self._expand(data, depth - 1) + b"\n"
            skip, count = int(match[3] or b"0", 0), int(match[4], 0) if match[4] else None
            return b'.ascii "%s"' % b"".join(_OCTAL[byte] for byte in data[skip:][:count])

        return _DIRECTIVE.sub(contents, text)


def _starts_line(match: re.Match[bytes]) -> bool:
    """One that does not may be in a comment, which the file's second line would leave."""
    return not match.string[: match.start()].rpartition(b"\n")[2].strip()


def _unescaped(text: bytes) -> bytes:
    return re.sub(rb"\\(\\|..)", lambda m: m[1] if m[1] == b"\\" else bytes([int(m[1], 16)]), text)


def _escaped(text: bytes) -> bytes:
    return text.replace(b"\\", b"\\5C").replace(b'"', b"\\22").replace(b"\n", b"\\0A")
