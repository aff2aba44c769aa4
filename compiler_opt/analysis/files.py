"""The files that the analyses take."""

from collections.abc import Sequence
from pathlib import Path

from compiler_opt.analysis import module_features
from compiler_opt.binary import bitstream
from compiler_opt.project import arguments
from compiler_opt.support import errors, storage


def language(path: Path, stated: str | None) -> str:
    """Returns the value of clang's `-x` for a file that exists."""
    storage.read_bytes(path)
    if path.suffix in arguments.BITCODE_SUFFIXES:
        return "ir"
    if stated or path.suffix == ".cl":
        return stated or "cl"
    if path.suffix in arguments.SOURCE_SUFFIXES:
        return "c" if path.suffix in arguments.C_SUFFIXES else "c++"
    raise errors.InputError(
        f"{path}: not a C, C++, OpenCL C, .ll or .bc file by its name. Say which with --language."
    )


def measure(
    path: Path, stated: str | None, given: Sequence[int], flags: Sequence[str], clang: str | None
) -> tuple[dict[str, int], module_features.Kernel]:
    """Returns a file's instruction counts and kernel row."""
    kind = language(path, stated)
    module = module_features.bitcode(path, kind, flags=flags, clang=clang)
    counts = module_features.instcounts(module, clang=clang)
    level = "as given" if kind == "ir" else module_features.level_of(flags)
    return counts, module_features.row(counts, given, bitstream.read_triple(module), level)
