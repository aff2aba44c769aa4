"""What is in a module: instruction counts, their ratios, and OmniTune's 42-column kernel row."""

import functools
import hashlib
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from compiler_opt.analysis import opcodes
from compiler_opt.binary import bitstream
from compiler_opt.corpus.bitcode import as_text, converter
from compiler_opt.support import errors
from compiler_opt.toolchain import llvm, process

OPENCL_TARGET = "nvptx64-nvidia-nvcl"

_OPCODES = """
    AShr Add Alloca And Br Call FAdd FCmp FDiv FMul FPExt FPToSI FSub GetElementPtr ICmp InsertValue
    Load Mul Or PHI Ret SDiv SExt SIToFP SRem Select Shl Store Sub Trunc UDiv Xor ZExt
""".split()
_RATIOS = [
    *(f"{name} insts" for name in _OPCODES),
    opcodes.BLOCKS,
    opcodes.MEMORY,
    opcodes.FUNCTIONS,
]
COLUMNS = (
    *("north", "south", "east", "west", "max_wg_size", "instruction_count"),
    *("ratio_" + key.replace(" ", "_").replace("-", "_") for key in _RATIOS),
)


class ProgramNotFoundError(errors.InputError):
    """There is no clang to run."""


class ClangError(errors.InputError):
    """Clang refused a source or its language."""


class OptError(errors.InputError):
    """LLVM could not read some bitcode."""


class Kernel(NamedTuple):
    """A row of the `kernels` table. Equal features have the same `id`.

    Attributes:
        id: The SHA-1 of the values.
        features: The values, in the order of `COLUMNS`.
        target: The triple that they were measured for.
        level: The `-O` option that the source got, or "default".
    """

    id: str
    features: dict[str, float]
    target: str
    level: str


def _clang(name: str | None) -> Path:
    try:
        return llvm.find(name).path
    except errors.Error as error:
        raise ProgramNotFoundError(str(error)) from None


def target_flags(language: str) -> list[str]:
    """Returns the flags that a language needs: OpenCL C has no host to compile for."""
    return [f"--target={OPENCL_TARGET}"] if language == "cl" else []


def bitcode(
    source: str | bytes | Path,
    language: str = "cl",
    *,
    flags: Sequence[str] = (),
    clang: str | None = None,
) -> bytes:
    """Compiles source text, or a source file, to bitcode. Bitcode is returned as it is.

    No `-O` is passed unless `flags` has one, so clang optimises OpenCL C and not C or C++.
    """
    if isinstance(source, bytes) and source.startswith(bitstream.MAGIC):
        return source
    program = _clang(clang)
    with tempfile.TemporaryDirectory(prefix="compiler-opt-") as scratch:
        path, output = Path(scratch, "source"), Path(scratch, "module.bc")
        if isinstance(source, Path):
            path = source.absolute()
        else:
            path.write_bytes(source.encode() if isinstance(source, str) else source)
        command: list[str | Path] = [program, *target_flags(language), *flags, "-emit-llvm", "-w"]
        command += ["-fno-crash-diagnostics", "-x", language, path]
        try:
            if language == "ir":
                command = converter(program, path)
            process.run([*command, "-c", "-o", output])
        except errors.CommandError as error:
            name = source if isinstance(source, Path) else "the source"
            reason = error.reason.replace(f"{scratch}/", "")
            raise ClangError(f"{name}: clang refused it as {language}: {reason}") from None
        return output.read_bytes()


def instcounts(module: bytes, *, clang: str | None = None) -> dict[str, int]:
    """Counts the instructions, blocks and functions that bitcode defines. Zeros are left out."""
    if not module:
        return {}
    with tempfile.NamedTemporaryFile(prefix="compiler-opt-", suffix=".bc") as file:
        Path(file.name).write_bytes(module)
        try:
            return opcodes.count(as_text(_clang(clang), Path(file.name)))
        except errors.CommandError as error:
            reason = error.reason.replace(file.name, "input")
            raise OptError(f"LLVM cannot read the bitcode: {reason}") from None


def instcounts2ratios(counts: Mapping[str, int]) -> dict[str, float]:
    """Returns the total as "instruction_count", and every other count as "ratio KEY" of it."""
    total = counts.get(opcodes.TOTAL, 0)
    ratios = {
        f"ratio {k}": n / total if total else 0.0 for k, n in counts.items() if k != opcodes.TOTAL
    }
    return {"instruction_count": total, **ratios}


def row(counts: Mapping[str, int], given: Sequence[int], target: str, level: str) -> Kernel:
    """Returns the row for some counts, after the five numbers that the caller gives."""
    ratios = instcounts2ratios(counts)
    values = [*given, ratios["instruction_count"], *(ratios.get(f"ratio {k}", 0) for k in _RATIOS)]
    checksum = hashlib.sha1(".".join(map(str, values)).encode()).hexdigest()
    return Kernel(checksum, dict(zip(COLUMNS, values, strict=True)), target, level)


def level_of(flags: Sequence[str]) -> str:
    """Returns the last `-O` option without its dash, or "default"."""
    return next((flag[1:] for flag in reversed(flags) if flag.startswith("-O")), "default")


def kernel(
    north: int = 0,
    south: int = 0,
    east: int = 0,
    west: int = 0,
    max_wg_size: int = 0,
    source: str | bytes = "",
    *,
    language: str = "cl",
    flags: Sequence[str] = (),
    clang: str | None = None,
) -> Kernel:
    """Returns the row for source text or bitcode, with its stencil extents and work-group limit."""
    known = _lookup((north, south, east, west, max_wg_size), source, language, tuple(flags), clang)
    return known._replace(features=dict(known.features))


@functools.lru_cache(maxsize=1024)
def _lookup(
    given: tuple[int, ...],
    source: str | bytes,
    language: str,
    flags: tuple[str, ...],
    clang: str | None,
) -> Kernel:
    module = bitcode(source, language, flags=flags, clang=clang)
    return row(
        instcounts(module, clang=clang), given, bitstream.read_triple(module), level_of(flags)
    )
