"""Sizes from ELF files, 32- and 64-bit.

Every probe's object passes through here, and pyelftools takes longer to read one than clang takes
to make it. So this reads the few tables that it needs with `struct`.
"""

import collections
import struct
import zlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from compiler_opt.binary import objects

MAGIC = b"\x7fELF"
X86, ARM, X86_64, AVR, MSP430, AARCH64, RISCV = 3, 40, 62, 83, 105, 183, 243

_PROGBITS, _SYMTAB, _RELA, _REL, _SYMTAB_SHNDX = 1, 2, 4, 9, 18
# Program bits; arrays of constructors and destructors; x86-64's and Arm's unwind tables.
_COUNTED_TYPES = frozenset({1, 14, 15, 16, 0x70000001})
_DYNAMIC_LINKING = frozenset({".got", ".got.plt", ".plt", ".plt.got", ".plt.sec", ".interp"})
_ALLOC, _EXECUTABLE, _LINK_ORDER = 0x2, 0x4, 0x80
_LOCAL, _GLOBAL, _FUNC, _SECTION, _FILE = 0, 1, 2, 3, 4
_FIRST_RESERVED_INDEX, _EXTENDED_INDEX = 0xFF00, 0xFFFF
_VISIBLE = (0, 3)  # Default and protected.
_UNWIND_INDEX_BYTES = 8  # What the linker adds to .eh_frame_hdr for each entry.
_OWNED_PREFIXES = (".gcc_except_table.", ".rodata.", ".ARM.extab.text.")
_OUTLINED = "OUTLINED_FUNCTION_"
_FOLDING_DEPTH = 3

_Relocations = dict[int, list[tuple[int, int, int]]]


class Section(NamedTuple):
    """A section header."""

    name: str
    type: int
    flags: int
    address: int
    offset: int
    size: int
    link: int
    info: int

    @property
    def counts(self) -> bool:
        is_loaded = self.type in _COUNTED_TYPES and bool(self.flags & _ALLOC)
        return is_loaded and self.name not in _DYNAMIC_LINKING


def _mended(section: Section) -> Section:
    """GNU ld takes any section whose name starts with `.rel` for relocations, as `.relocate`."""
    is_doubtful = section.type in (_REL, _RELA) and section.flags & _ALLOC
    is_data = is_doubtful and not section.name.startswith((".rel.", ".rela."))
    return section._replace(type=_PROGBITS) if is_data else section


class Symbol(NamedTuple):
    """An entry of the symbol table."""

    name: str
    binding: int
    type: int
    is_visible: bool
    section: int
    value: int
    size: int

    @property
    def is_missing(self) -> bool:
        """Whether it is a strong symbol that the file uses, and does not define."""
        return self.binding == _GLOBAL and not (self.section or self.value)


class File:
    """An ELF file's tables. A damaged one raises `struct.error` or `IndexError`."""

    def __init__(self, data: bytes) -> None:
        if not data.startswith(MAGIC):
            raise ValueError("not an ELF file")
        self.data = data
        self.is_64 = data[4] == 2
        self.order = "<" if data[5] == 1 else ">"
        self.kind, self.machine = struct.unpack_from(self.order + "16xHH", data)
        header = "40xQ12xHH" if self.is_64 else "32xI12xHH"
        start, count, names_index = struct.unpack_from(self.order + header, data)
        row = struct.Struct(self.order + ("IIQQQQII16x" if self.is_64 else "IIIIIIII8x"))
        self._headers: tuple[int, int] = start, row.size
        first = row.unpack_from(data, start)  # It holds the two numbers if they are too large.
        count = count or first[5]
        rows = [row.unpack_from(data, start + index * row.size) for index in range(count)]
        names = rows[first[6] if names_index == _EXTENDED_INDEX else names_index][4]
        self.sections = [_mended(Section(self.string(names + r[0]), *r[1:])) for r in rows]

    @property
    def has_interpreter(self) -> bool:
        """Whether it is a program that is linked to shared libraries."""
        return any(section.name == ".interp" for section in self.sections)

    def string(self, offset: int) -> str:
        return self.data[offset : self.data.index(0, offset)].decode(errors="replace")

    def header_offset(self, index: int) -> int:
        """Returns where in the file a section's header is."""
        return self._headers[0] + index * self._headers[1]

    def word(self, offset: int) -> int:
        """Returns the pointer at a place in the file."""
        data = self.data[offset : offset + (8 if self.is_64 else 4)]
        return int.from_bytes(data, "little" if self.order == "<" else "big")

    def code_address(self, pointer: int) -> int:
        """Returns where a function starts. On Arm, the lowest bit of a pointer means Thumb."""
        return pointer & ~1 if self.machine == ARM else pointer

    def content(self, section: Section) -> bytes:
        return self.data[section.offset : section.offset + section.size]

    def table(self, section: Section, row: str) -> Iterator[tuple[int, ...]]:
        return struct.iter_unpack(self.order + row, self.content(section))

    def symbols(self, kind: int = _SYMTAB) -> list[Symbol]:
        by_type = {section.type: section for section in self.sections}
        if kind not in by_type:
            return []
        names = self.sections[by_type[kind].link].offset
        extended = list(self.table(by_type[_SYMTAB_SHNDX], "I")) if _SYMTAB_SHNDX in by_type else []
        symbols = []
        for index, row in enumerate(
            self.table(by_type[kind], "IBBHQQ" if self.is_64 else "IIIBBH")
        ):
            name, info, other, section, value, size = (
                row if self.is_64 else (row[0], *row[3:], *row[1:3])
            )
            if section >= _FIRST_RESERVED_INDEX:
                section = extended[index][0] if section == _EXTENDED_INDEX else 0
            text = (
                self.sections[section].name if info & 15 == _SECTION else self.string(names + name)
            )
            symbols.append(
                Symbol(text, info >> 4, info & 15, other & 3 in _VISIBLE, section, value, size)
            )
        return symbols

    def relocations(self, name: str = "") -> _Relocations:
        """Returns the offset, symbol and addend of each relocation, by the section it patches.

        Those are the sections called `name`, or else all that are loaded.
        """
        word, shift = ("Q", 32) if self.is_64 else ("I", 8)
        found = collections.defaultdict(list)
        for section in self.sections:
            patched = self.sections[section.info] if section.type in (_REL, _RELA) else None
            if patched and (patched.name == name if name else patched.flags & _ALLOC):
                rows = self.table(section, word * (3 if section.type == _RELA else 2))
                found[section.info] = [(r[0], r[1] >> shift, sum(r[2:])) for r in rows]
        return found


def section_sizes(data: bytes) -> dict[str, int]:
    """Returns the sections that count toward the size of a model link."""
    sizes: collections.Counter[str] = collections.Counter()
    for section in File(data).sections:
        if section.counts:
            sizes[objects.CODE if section.flags & _EXECUTABLE else section.name] += section.size
    return sizes


def section_contents(data: bytes, names: Sequence[str]) -> list[bytes]:
    """Returns the sections called `names`, empty where there is none. Raises `ValueError`."""
    try:
        file = File(data)
    except (struct.error, IndexError):
        raise ValueError("a damaged ELF file") from None
    found = {section.name: section for section in file.sections}
    return [file.content(found[name]) if name in found else b"" for name in names]


def read(data: bytes) -> objects.Contents:
    """Reads a relocatable object. Raises `ValueError` if it is not one, or is cut off."""
    try:
        file = File(data)
        symbols = file.symbols()
        functions = _functions(file, symbols)
    except (struct.error, IndexError):
        raise ValueError("a damaged ELF file") from None
    return objects.Contents(
        size=sum(section.size for section in file.sections if section.counts),
        functions=functions,
        file=next((s.name for s in symbols if s.type == _FILE), ""),
        strong_symbols={
            s.name: s.is_visible for s in symbols if s.binding == _GLOBAL and s.section
        },
    )


def _functions(file: File, symbols: list[Symbol]) -> dict[str, objects.Function]:
    # Of aliases, such as a constructor's two names, keep the one that the optimiser knows.
    at_place: dict[tuple[int, int], Symbol] = {}
    for symbol in symbols:
        if symbol.type == _FUNC and symbol.section:
            place = (symbol.section, symbol.value)
            if place not in at_place or file.sections[symbol.section].name.endswith(symbol.name):
                at_place[place] = symbol
    in_section = collections.Counter(section for section, _ in at_place)
    relocations = file.relocations()
    unwind = _unwind_bytes(file, symbols, relocations)
    tables: collections.Counter[str] = collections.Counter()
    for section in file.sections:
        if section.name.startswith(_OWNED_PREFIXES):
            prefix = next(p for p in _OWNED_PREFIXES if section.name.startswith(p))
            tables[section.name.removeprefix(prefix)] += section.size

    # A body is its bytes and what it refers to: another function by that one's body in turn,
    # anything else by name. lld never folds a function that has a table of its own.
    own = {
        s.section: zlib.crc32(
            s.name.encode() if tables[s.name] else file.content(file.sections[s.section])
        )
        for s in at_place.values()
    }
    names = [zlib.crc32(symbol.name.encode()) for symbol in symbols]
    bodies = dict(own)
    for _ in range(_FOLDING_DEPTH):
        bodies = {
            index: hash(
                (
                    start,
                    *(
                        (offset, bodies.get(symbols[target].section, names[target]), addend)
                        for offset, target, addend in relocations[index]
                    ),
                )
            )
            for index, start in own.items()
        }
    targets = [at_place.get((s.section, s.value), s).name for s in symbols]
    sizes = {
        s: s.size + tables[s.name] + unwind[s.section] // in_section[s.section]
        for s in at_place.values()
    }
    return {
        s.name: objects.Function(
            symbol=s.name,
            size=size,
            is_local=s.binding == _LOCAL,
            is_shared=s.binding not in (_LOCAL, _GLOBAL),
            body=bodies[s.section] if in_section[s.section] == 1 else zlib.crc32(s.name.encode()),
            code=s.size,
            uses=tuple(targets[target] for _, target, _ in relocations[s.section])
            if in_section[s.section] == 1
            else (),
            checksum=own[s.section],
        )
        for s, size in _without_outlined(sizes, symbols, relocations).items()
    }


def _without_outlined(
    sizes: dict[Symbol, int], symbols: list[Symbol], relocations: _Relocations
) -> dict[Symbol, int]:
    """Charges what the machine outliner made, as it does on Arm and RISC-V, to its callers."""
    outlined = {s.section: size for s, size in sizes.items() if s.name.startswith(_OUTLINED)}
    kept = {s: size for s, size in sizes.items() if not s.name.startswith(_OUTLINED)}
    callers = collections.defaultdict(list)
    for caller in kept if outlined else ():
        for _, target, _ in relocations[caller.section]:
            if symbols[target].section in outlined:
                callers[symbols[target].section].append(caller)
    for section, sharers in callers.items():
        for index, caller in enumerate(sharers):
            kept[caller] += (outlined[section] + index) // len(sharers)
    return kept


def _unwind_bytes(
    file: File, symbols: list[Symbol], relocations: _Relocations
) -> collections.Counter[int]:
    """Returns the size of the unwind entries for each section of code."""
    sizes: collections.Counter[int] = collections.Counter()
    for index, section in enumerate(file.sections):
        if section.flags & _LINK_ORDER and section.counts:  # Arm's .ARM.exidx
            entries = file.content(section)
            # The linker merges runs of entries that only say "cannot unwind".
            sizes[section.link] += 0 if entries[4:] == b"\1\0\0\0" else section.size
        elif section.name == ".eh_frame":
            targets = {offset: target for offset, target, _ in relocations[index]}
            offset = 0
            while offset + 8 <= section.size:
                length, parent = struct.unpack_from(
                    file.order + "II", file.data, section.offset + offset
                )
                if parent and offset + 8 in targets:
                    sizes[symbols[targets[offset + 8]].section] += 4 + length + _UNWIND_INDEX_BYTES
                offset += 4 + length
    return sizes
