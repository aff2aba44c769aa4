"""Readable names for C++ symbols."""

import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path

from compiler_opt.support import errors
from compiler_opt.toolchain import llvm, process


def demangled(clang: llvm.Clang, symbols: Iterable[str], *options: str) -> dict[str, str]:
    """Returns a name for each symbol. Without llvm-cxxfilt or c++filt, that is the symbol."""
    names = {symbol: symbol for symbol in symbols}
    mangled = [name for name in names if name.startswith("_Z") and name.isidentifier()]
    beside = str(clang.home / "llvm-cxxfilt")
    program = next(filter(shutil.which, (beside, "llvm-cxxfilt", "c++filt")), None)
    if program and mangled:
        with tempfile.NamedTemporaryFile(prefix="compiler-opt-") as file:
            Path(file.name).write_text("\n".join(mangled))
            try:
                lines = process.run(
                    [program, *options, f"@{file.name}"], timeout=60
                ).stdout.splitlines()
            except errors.CommandError:
                return names
        names.update(zip(mangled, lines, strict=False))
    return names
