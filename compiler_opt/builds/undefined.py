"""Symbols that a policy's build needs from elsewhere, and the heuristic's does not.

The link of a library, and the model link, accept them. The binary then looks smaller, since a body
is missing, and fails where it is used.
"""

import ctypes
import re
from collections.abc import Iterable

from compiler_opt.binary import elf, wasm
from compiler_opt.support import errors

# What the C++ library, the unwinder and the compiler's own runtime define.
_RUNTIME = re.compile(
    r"_Z(?:[NKROTVIC]*(?:S|9__gnu_cxx|10__cxxabiv1)|n[wa]|d[la]).*|_Unwind_.*|_GLOBAL_OFFSET_TABLE_"
    r"|__(?:cxa|gxx|aeabi|gnu|riscv|aarch64|atomic|sync|stack_chk|tls|[a-z]+san)_.*"
    r"|__[a-z]+[hsdtx][ifc]\d?|__dso_handle|__dynamic_cast"
)


class NewlyUndefined(errors.CommandError):
    """A link succeeded only because it accepts undefined symbols."""


def check(before: Iterable[bytes], after: Iterable[bytes]) -> None:
    """Raises `NewlyUndefined` if the linked files `after` lack what those `before` did not need."""
    new = set().union(*map(_left_open, after)).difference(*map(_left_open, before))
    # The optimiser makes and removes calls of the C library, for which this machine's stands in.
    library = ctypes.CDLL(None)
    if missing := sorted(n for n in new if not _RUNTIME.fullmatch(n) and not hasattr(library, n)):
        raise NewlyUndefined(
            f"with the policy it needs {', '.join(missing[:3])}, which nothing in it defines and "
            "which clang's own inlining removes"
        )


def _left_open(image: bytes) -> set[str]:
    if image.startswith(wasm.MAGIC):
        return wasm.imported_functions(image)
    file = elf.File(image)
    if file.has_interpreter:
        return set()  # The linker has found all that a program needs.
    # A symbol with a version was found in a shared library.
    return {
        symbol.name for symbol in file.symbols() if symbol.is_missing and "@" not in symbol.name
    }
