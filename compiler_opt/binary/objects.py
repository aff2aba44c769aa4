"""What we need to know of an object file, whatever its format."""

import dataclasses
from typing import NamedTuple

CODE = ".text"


class Function(NamedTuple):
    """A function in an object file.

    Attributes:
        symbol: Its name there.
        size: Its code, jump tables, unwind entry and exception table, in bytes.
        is_local: Whether only its own object can name it.
        is_shared: Whether other modules may hold copies, of which the linker keeps one.
        body: Equal for functions that identical code folding would merge.
        code: The part of `size` that is instructions of its own.
        uses: The symbols that its relocations name.
        checksum: The CRC-32 of its instructions, if it is such that a linker can fold it.
    """

    symbol: str
    size: int
    is_local: bool
    is_shared: bool
    body: int
    code: int
    uses: tuple[str, ...] = ()
    checksum: int | None = None


@dataclasses.dataclass(frozen=True)
class Contents:
    """The sizes and symbols of an object file.

    Attributes:
        size: The bytes that count toward linked size.
        functions: By symbol name.
        strong_symbols: The strong global definitions, and whether each is visible outside.
        file: The name of its source file, if it records that.
    """

    size: int
    functions: dict[str, Function]
    strong_symbols: dict[str, bool]
    file: str = ""
