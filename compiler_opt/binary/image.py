"""What a linked program or library takes up, and where its functions ended."""

import collections
import dataclasses
import functools
import lzma
import re
import struct
from typing import NamedTuple

from compiler_opt.binary import elf, objects, wasm

_NOBITS, _DYNSYM, _LOAD = 8, 11, 1
_WRITE, _ALLOC, _EXECUTABLE, _TLS = 0x1, 0x2, 0x4, 0x400
_VARIABLES = re.compile(r"\.?[st]?(data|bss)(?!\.rel\.ro)\b")
_SAME_MEMORY = 16 << 20  # Addresses that are further apart lie in different memories.
_LOCAL, _WEAK, _FUNC, _FILE = 0, 2, 2, 4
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
    contents = []
    for section in file.sections:
        if section.flags & _ALLOC and section.type != _NOBITS:
            sizes[objects.CODE if section.flags & _EXECUTABLE else section.name] += section.size
            contents.append(file.content(section))
    return Image(sizes, _ram(file, copied), b"".join(contents))


def _ram(file: elf.File, copied: dict[range, range]) -> int:
    """Adds up the sections in RAM. No flag tells where an empty one is, but its neighbours do."""
    ram, flash, unclear = [], list(copied.values()), []
    for section in file.sections:
        place, is_empty = (
            range(section.address, section.address + section.size),
            section.type == _NOBITS,
        )
        if not section.flags & _ALLOC or (is_empty and section.flags & _TLS):  # It takes no room.
            continue
        may_vary = is_empty or (section.flags & _WRITE and not copied)
        if any(place.start in one for one in copied) or (
            may_vary and _VARIABLES.match(section.name)
        ):
            ram.append(place)
        elif may_vary and (is_empty or not section.flags & _EXECUTABLE):
            unclear.append((place, is_empty))
        else:
            flash.append(place)

    def is_in_flash(place: range, is_empty: bool) -> bool:
        ram_below, ram_above = _gaps(place, ram)
        below, above = _gaps(place, flash)
        if not is_empty:  # Such as the table of constructors, which is marked as writable.
            return min(below, above) < _SAME_MEMORY == min(ram_below, ram_above)
        if min(below, ram_below) < _SAME_MEMORY:
            return below < ram_below and below <= ram_above
        return above < ram_above

    ram += [place for place, is_empty in unclear if not is_in_flash(place, is_empty)]
    return sum(place.stop - place.start for place in ram)


def _gaps(place: range, others: list[range]) -> tuple[int, int]:
    """Returns how far the nearest of `others` is below and above, up to `_SAME_MEMORY`."""
    below = [max(place.start - one.stop, 0) for one in others if one.start <= place.start]
    above = [max(one.start - place.stop, 0) for one in others if one.start > place.start]
    return min([*below, _SAME_MEMORY]), min([*above, _SAME_MEMORY])


def weak_exports(data: bytes) -> set[str]:
    """Returns the weak symbols that an image offers to the dynamic linker."""
    symbols = elf.File(data).symbols(_DYNSYM) if data.startswith(elf.MAGIC) else []
    return {symbol.name for symbol in symbols if symbol.section and symbol.binding == _WEAK}


def stored_copies(data: bytes) -> list[range]:
    """Returns the addresses at which an image stores what its start-up code copies elsewhere."""
    return list(_copied_ranges(elf.File(data)).values()) if data.startswith(elf.MAGIC) else []


def _copied_ranges(file: elf.File) -> dict[range, range]:
    """Returns where each part that is used in one place is stored in another."""
    header, row = ("32xQ14xHH", "I12xQQQ") if file.is_64 else ("28xI10xHH", "I4xIII")
    start, width, count = struct.unpack_from(file.order + header, file.data)
    rows = (
        struct.unpack_from(file.order + row, file.data, start + n * width) for n in range(count)
    )
    return {
        range(at, at + size): range(stored, stored + size)
        for kind, at, stored, size in rows
        if kind == _LOAD and at != stored and size
    }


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
