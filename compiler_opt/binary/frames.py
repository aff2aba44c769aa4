"""The size of each function's stack frame, which clang records in `.stack_sizes`.

A linker script may discard that section, or take it for a part of `.stack*`. So what the linked
file lacks is read from its objects.
"""

import collections
import re
import struct
from collections.abc import Iterator, Sequence

from compiler_opt.binary import elf

SECTION = ".stack_sizes"

_LOCAL, _FUNC, _FILE = 0, 2, 4
_EXCLUDE = 0x80000000


def functions(file: elf.File) -> Iterator[tuple[int, elf.Symbol, str]]:
    """Yields each function's address and symbol, and for a local one its source file."""
    source = ""
    for symbol in file.symbols():
        if symbol.type == _FILE:
            source = symbol.name
        elif symbol.type == _FUNC and symbol.section:
            yield file.code_address(symbol.value), symbol, source * (symbol.binding == _LOCAL)


def by_address(file: elf.File, objects: Sequence[bytes]) -> dict[int, int]:
    """Returns the frames in a file that was linked from `objects`, without return addresses."""
    linked = [index for index, one in enumerate(file.sections) if one.name == SECTION]
    if linked and file.machine != elf.AVR:  # Its addresses are cut to 16 bits.
        return {file.code_address(at): size for i in linked for _, at, size in _records(file, i)}
    copies = collections.defaultdict(list)
    for data in objects:
        for symbol, source, size in _of_object(data):
            copies[symbol.name].append((source, symbol.size, size))
    found = {}
    for at, symbol, source in functions(file):
        # Of namesakes, that of the same source and length; the linker may have changed either.
        ranked = [(s == source, n == symbol.size, size) for s, n, size in copies[symbol.name]]
        if ranked:
            found[at] = max(ranked)[-1]
    return found


def by_name(data: bytes, objects: Sequence[bytes] = ()) -> dict[str, int]:
    """Returns the same by name, and of namesakes the largest."""
    if not data.startswith(elf.MAGIC):
        return {}
    file = elf.File(data)
    sizes = by_address(file, objects)
    known = [(sizes[at], symbol.name) for at, symbol, _ in functions(file) if at in sizes]
    return {name: size for size, name in sorted(known)}


def are_in(data: bytes) -> bool:
    """Returns whether `data` is an ELF file with records of frames."""
    may_be = data.startswith(elf.MAGIC) and SECTION.encode() in data  # This is much faster.
    return may_be and any(section.name == SECTION for section in elf.File(data).sections)


def hidden(data: bytes) -> bytes:
    """Returns an object whose records the linker leaves out, whatever its script says."""
    if not are_in(data):
        return data
    file, copy = elf.File(data), bytearray(data)
    word = file.order + ("Q" if file.is_64 else "I")
    for index, section in enumerate(file.sections):
        if section.name == SECTION:
            struct.pack_into(word, copy, file.header_offset(index) + 8, section.flags | _EXCLUDE)
    return bytes(copy)


def _records(file: elf.File, index: int) -> Iterator[tuple[int, int, int]]:
    """Yields the offset, address and size of each entry: a pointer, then a number in LEB128."""
    section = file.sections[index]
    width = 8 if file.is_64 else 2 if file.machine in (elf.AVR, elf.MSP430) else 4
    for match in re.finditer(
        rb"(?s)(.{%d})([\x80-\xff]*[\x00-\x7f])" % width, file.content(section)
    ):
        size = sum((byte & 0x7F) << 7 * place for place, byte in enumerate(match[2]))
        yield (
            match.start(),
            int.from_bytes(match[1], "little" if file.order == "<" else "big"),
            size,
        )


def _of_object(data: bytes) -> Iterator[tuple[elf.Symbol, str, int]]:
    if not are_in(data):
        return
    file, sizes = elf.File(data), {}
    symbols, relocations = file.symbols(), file.relocations(SECTION)
    for index, patches in relocations.items():
        targets = {offset: (symbols[symbol], addend) for offset, symbol, addend in patches}
        for offset, stored, size in _records(file, index):
            symbol, addend = targets[offset]
            sizes[symbol.section, file.code_address(symbol.value + addend + stored)] = size
    for at, symbol, source in functions(file):
        if (symbol.section, at) in sizes:
            yield symbol, source, sizes[symbol.section, at]
