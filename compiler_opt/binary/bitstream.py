"""The little that we read of LLVM's bitcode container ourselves, such as its symbols."""

import re
import struct

from compiler_opt.binary import objects

MAGIC = b"BC\xc0\xde"

_MODULE_BLOCK, _STRINGS_BLOCK, _SYMBOLS_BLOCK = 8, 23, 25
_TRIPLE_RECORD = 2
_ENTER_BLOCK, _PLAIN_RECORD = 1, 3
# The flags of a symbol, as llvm/Object/IRSymtab.h has them.
_VISIBILITY, _HIDDEN, _GLOBAL = 3, 1, 1 << 10
_NOT_STRONG = 1 << 3 | 1 << 4 | 1 << 5 | 1 << 11  # Undefined, weak, common or LLVM's own.


class _Bits:
    def __init__(self, data: bytes) -> None:
        self._data = data
        self.position = 8 * len(MAGIC)

    def fixed(self, width: int) -> int:
        start, shift = divmod(self.position, 8)
        self.position += width
        if self.position > 8 * len(self._data):
            raise EOFError
        return int.from_bytes(self._data[start : start + 5], "little") >> shift & (1 << width) - 1

    def variable(self, width: int) -> int:
        value, more = 0, 1 << width - 1
        for shift in range(0, 64, width - 1):
            chunk = self.fixed(width)
            value |= (chunk & more - 1) << shift
            if not chunk & more:
                break
        return value

    def block(self) -> tuple[int, int, int]:
        """Reads the head of a block: its kind, the width of its codes, and its length in bits."""
        kind, width = self.variable(8), self.variable(4)
        self.position += -self.position % 32
        return kind, min(width, 32), 32 * self.fixed(32)


def read_triple(data: bytes) -> str:
    """Returns the target triple of bitcode or textual IR, or "" if it names none.

    Clang cannot be asked: it replaces a module's triple with its own.
    """
    if not data.startswith(MAGIC):
        match = re.search(rb'^target triple = "([\w.-]+)"', data, re.MULTILINE)
        return match[1].decode() if match else ""
    bits, width = _Bits(data), 2
    try:
        while (code := bits.fixed(width)) in (_ENTER_BLOCK, _PLAIN_RECORD):
            if code == _ENTER_BLOCK:
                kind, inner_width, length = bits.block()
                if kind == _MODULE_BLOCK:
                    width = inner_width
                else:
                    bits.position += length
                continue
            record = bits.variable(6)
            values = [bits.variable(6) for _ in range(bits.variable(6))]
            if record == _TRIPLE_RECORD:
                return "".join(chr(value & 0x7F) for value in values)
    except EOFError:
        pass  # Clang will say what is wrong with the file.
    return ""


def has_text(data: bytes, text: str) -> bool:
    """Returns whether bitcode may hold `text` in a plain record, which is how it holds assembly.

    There a printable character takes two chunks of six bits, and a record starts at any bit.
    """
    bits = sum((ord(c) & 31 | 32 | ord(c) >> 5 << 6) << 12 * at for at, c in enumerate(text))
    length = 12 * len(text) // 8
    shifted = ((bits << shift).to_bytes(length + 2, "little") for shift in range(8))
    return any(pattern[1:length] in data for pattern in shifted)


def read(data: bytes) -> objects.Contents:
    """Reads an LTO object, which has symbols but as yet no sizes. Raises `ValueError`."""
    try:
        table, strings = _tables(data)
        start, count = struct.unpack_from("<II", table, 28)
        symbols = list(struct.iter_unpack("<II12xI", table[start : start + 24 * count]))
    except (EOFError, KeyError, struct.error):
        raise ValueError("bitcode without a symbol table") from None
    strong = {
        strings[at : at + size].decode(errors="replace"): flags & _VISIBILITY != _HIDDEN
        for at, size, flags in symbols
        if flags & _GLOBAL and not flags & _NOT_STRONG
    }
    return objects.Contents(size=0, functions={}, strong_symbols=strong)


def producer(data: bytes) -> int:
    """Returns the LLVM release that wrote some bitcode, or 0 if its symbol table does not say."""
    try:
        table, strings = _tables(data)
        start, size = struct.unpack_from("<II", table, 4)
        return int(strings[start : start + size].partition(b".")[0])
    except (EOFError, KeyError, ValueError, struct.error):
        return 0


def _tables(data: bytes) -> tuple[bytes, bytes]:
    """Returns the symbol table and its strings."""
    bits = _Bits(data)
    blobs: dict[int, bytes] = {}
    while len(blobs) < 2 and bits.fixed(2) == _ENTER_BLOCK:
        kind, _, length = bits.block()
        if kind in (_STRINGS_BLOCK, _SYMBOLS_BLOCK):
            blobs[kind] = _blob(data, bits.position)
        bits.position += length
    return blobs[_SYMBOLS_BLOCK], blobs[_STRINGS_BLOCK]


def _blob(data: bytes, position: int) -> bytes:
    """Returns the one blob of the block whose body starts at `position`."""
    bits = _Bits(data)
    bits.position = position + 24  # Past the definition of the record's layout, and its code.
    size = bits.variable(6)
    start = (bits.position + -bits.position % 32) // 8
    return data[start : start + size]
