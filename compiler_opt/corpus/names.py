"""The names of a module's source and functions, and the exclusions that match them."""

import ctypes
import os
import posixpath
import re
from pathlib import Path
from typing import NamedTuple

from compiler_opt.corpus import bitcode, store
from compiler_opt.toolchain import llvm

_SOURCE = re.compile(r'^source_filename = "(.*)"', re.MULTILINE)
_DEFINED = re.compile(r'^define [^@]*@"?(?:\\01)?([^"(.]+)', re.MULTILINE)


class Names(NamedTuple):
    """The path of a module's source, as the plugin sees it, and the symbols of its functions."""

    source: str
    functions: list[str]


def read(clang: llvm.Clang, module: store.Module) -> Names:
    """Reads a module's names, or raises `CommandError`."""
    text = bitcode.as_text(clang.path, module.bitcode)
    spelt = os.fsencode(found[1] if (found := _SOURCE.search(text)) else module.name)
    source = re.sub(
        rb"\\(\\|\w\w)", lambda m: bytes.fromhex(m[1].decode().replace("\\", "5c")), spelt
    )
    return Names(os.path.normpath(Path.cwd() / os.fsdecode(source)), _DEFINED.findall(text))


def matches(pattern: str, text: str) -> bool:
    """Matches a shell pattern with the C library's function, which is what the plugin calls."""
    return not ctypes.CDLL(None).fnmatch(os.fsencode(pattern), os.fsencode(text), 0)


def matches_file(pattern: str, path: str) -> bool:
    """Returns whether a pattern fits an end of an absolute path, or of a folder on it."""
    before, is_deep, after = pattern.partition("**/")
    if is_deep:
        return matches_file(before + after, path) or matches_file(f"{before}*/{after}", path)
    rest = re.sub(r"^(\.\./)*", "", posixpath.normpath(pattern))
    whole = rest if rest.startswith("/") else f"*/{rest}"
    return matches(whole, path) or matches(f"{whole}/*", path)
