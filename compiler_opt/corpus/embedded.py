"""Objects and archives that were built with `-Xclang -fembed-bitcode=all`."""

import functools
import os
from pathlib import Path, PurePosixPath

from compiler_opt.binary import elf
from compiler_opt.corpus import bitcode, frontend_flags
from compiler_opt.project import libraries
from compiler_opt.support import errors, storage
from compiler_opt.toolchain import llvm

SUFFIXES = frozenset({".o", ".a"})

Member = tuple[int, str]  # Its position in the archive, and its name; (0, "") for a lone object.

_RECIPE = "build it with `-Oz -Xclang -fembed-bitcode=all`, and without -flto"


def members(path: Path) -> list[Member]:
    """Lists the objects in an archive, or the object itself."""
    return [(index, name) for index, (name, _) in enumerate(_read(path, _stamp(path)))]


def take_in(clang: llvm.Clang, path: Path, member: Member, output: Path) -> frontend_flags.Product:
    """Writes an object's bitcode to `output`, or raises `CommandError` with why it is no use."""
    try:
        data = _read(path, _stamp(path))[member[0]][1]
        module, command = elf.section_contents(data, [".llvmbc", ".llvmcmd"])
    except ValueError as error:
        raise errors.CommandError(f"{member[1] or 'it'} is {error}; {_RECIPE}") from None
    flags = os.fsdecode(command).rstrip("\0").split("\0")
    if not module or not command:
        raise errors.CommandError(f"{member[1] or 'it'} holds no bitcode; {_RECIPE}")
    if "-disable-llvm-passes" in flags:
        raise errors.CommandError(f"without -Xclang, optimised bitcode is embedded; {_RECIPE}")
    output.write_bytes(module)
    bitcode.check(clang, output)
    return frontend_flags.Product(frontend_flags.for_recompile(flags), (str(path),))


def _stamp(path: Path) -> int:
    return path.stat().st_mtime_ns


@functools.lru_cache(maxsize=2)
def _read(path: Path, stamp: int) -> list[tuple[str, bytes]]:
    found = libraries.read(path) if libraries.is_archive(path) else None
    if found is None:
        return [("", storage.read_bytes(path))]
    if any(content is None for _, content in found):
        raise errors.InputError(f"{path}: a thin archive holds no objects. Name the objects.")
    return [(PurePosixPath(name).name.strip(".\0") or "member", c or b"") for name, c in found]
