"""Which machines clang can compile for, and lld can link for."""

import functools
import tempfile
from pathlib import Path

from compiler_opt.support import errors
from compiler_opt.toolchain import llvm, process

_ELF, _WASM = b"\x7fELF", b"\0asm"
_SAMPLE = "int callee(int); int caller(int x) { return callee(x) + 1; }"


@functools.cache
def _sample_object(clang: Path, triple: str) -> bytes:
    """Returns a small object for `triple`, or nothing if clang can make none."""
    with tempfile.TemporaryDirectory(prefix="compiler-opt-") as scratch:
        Path(scratch, "a.c").write_text(_SAMPLE)
        command = [str(clang), f"--target={triple}", "-fintegrated-as", "-c", "a.c", "-o", "a.o"]
        try:
            process.run([*command, "-fno-crash-diagnostics"], cwd=Path(scratch))
        except errors.CommandError:
            return b""
        return Path(scratch, "a.o").read_bytes()


def can_compile(clang: Path, triple: str) -> bool:
    """Returns whether clang makes ELF or WebAssembly objects for `triple`."""
    return _sample_object(clang, triple).startswith((_ELF, _WASM))


def require_lld(clang: llvm.Clang, triple: str) -> None:
    """Raises `InputError` if lld, which makes the model link, does not know a machine."""
    data = _sample_object(clang.path, triple)
    if not data.startswith(_ELF):
        return
    with tempfile.TemporaryDirectory(prefix="compiler-opt-") as scratch:
        Path(scratch, "a.o").write_bytes(data)
        try:
            process.run([clang.lld(), "-r", "a.o", "-o", "out"], cwd=Path(scratch))
        except errors.CommandError as error:
            raise errors.InputError(
                f"lld cannot link code for {triple} ({error.reason}), so there is no model link "
                "to measure. Name the build folder, so that the build's own linker is used, or "
                "give --link_command."
            ) from None
