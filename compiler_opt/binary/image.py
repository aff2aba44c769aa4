"""What a linked program or library takes up, and where its functions ended."""

import collections
import dataclasses
import functools
import lzma
import re
import struct
from typing import NamedTuple

from compiler_opt.binary import elf, objects, wasm

_NOBITS, _LOAD = 8, 1
_WRITE, _ALLOC, _EXECUTABLE = 0x1, 0x2, 0x4
_LOCAL, _FUNC, _FILE = 0, 2, 4
_WASM_MAP_LINE = re.compile(r"^ +- +([0-9a-f]+) +([0-9a-f]+) {9}\S.*:\((.+)\)$", re.MULTILINE)


class Placed(NamedTuple):
    """A function in an image. Functions that the linker folded into one have one address.

    Attributes:
        address: Where it starts.
        size: Its code, after the linker's relaxation.
        file: For a local symbol, the name of its source file; otherwise None.
    """

    address: int
    size: int
    file: str | None = None


@dataclasses.dataclass(frozen=True, eq=False)
class Image:
    """A linked file.

    Attributes:
        sections: The bytes of all that is loaded and has contents, with all code as `objects.CODE`.
        ram: The bytes of variables, zeroed ones included, and of code that is copied out of flash.
        contents: Those sections, end to end.
    """

    sections: collections.Counter[str]
    ram: int
    contents: bytes

    @functools.cached_property
    def compressed(self) -> int:
        """The size of the contents after `xz -6`."""
        return len(lzma.compress(self.contents))


def read(data: bytes) -> Image:
    """Reads an ELF or WebAssembly image. Raises `ValueError` for anything else."""
    if data.startswith(wasm.MAGIC):
        loaded = wasm.loaded_sections(data)
        lengths = collections.Counter({name: len(body) for name, body in loaded.items()})
        return Image(lengths, 0, b"".join(loaded.values()))
    try:
        file = elf.File(data)
        copied = _copied_ranges(file)
    except (struct.error, IndexError):
        raise ValueError("a damaged ELF file") from None
    sizes: collections.Counter[str] = collections.Counter()
    contents, ram = [], 0
    for section in file.sections:
        if section.flags & _ALLOC:
            if section.type != _NOBITS:
                sizes[objects.CODE if section.flags & _EXECUTABLE else section.name] += section.size
                contents.append(file.content(section))
            is_copied = any(section.address in addresses for addresses in copied)
            if section.type == _NOBITS or (is_copied if copied else section.flags & _WRITE):
                ram += section.size
    return Image(sizes, ram, b"".join(contents))


def _copied_ranges(file: elf.File) -> list[range]:
    """Returns the addresses of what is stored in one place and used in another."""
    header, row = ("32xQ14xHH", "I12xQQQ") if file.is_64 else ("28xI10xHH", "I4xIII")
    start, width, count = struct.unpack_from(file.order + header, file.data)
    rows = (
        struct.unpack_from(file.order + row, file.data, start + n * width) for n in range(count)
    )
    return [
        range(at, at + size) for kind, at, stored, size in rows if kind == _LOAD and at != stored
    ]


def functions(data: bytes, link_map: str = "") -> dict[str, list[Placed]]:
    """Returns an image's functions by symbol. For WebAssembly they come from wasm-ld's map."""
    found = collections.defaultdict(list)
    if data.startswith(wasm.MAGIC):
        for offset, size, name in _WASM_MAP_LINE.findall(link_map):
            found[name].append(Placed(int(offset, 16), int(size, 16)))
        return found
    source = ""
    for symbol in elf.File(data).symbols():
        if symbol.type == _FILE:
            source = symbol.name
        elif symbol.type == _FUNC and symbol.section:
            file = source if symbol.binding == _LOCAL else None
            found[symbol.name].append(Placed(symbol.value, symbol.size, file))
    return found
