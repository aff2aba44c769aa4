"""Sizes from WebAssembly files, as the tool conventions' "Linking" document lays objects out."""

import zlib
from collections.abc import Iterator

from compiler_opt.binary import objects

MAGIC = b"\0asm"

_CUSTOM, _IMPORT, _CODE, _DATA = 0, 2, 10, 11
_FUNCTION, _TABLE, _MEMORY = 0, 1, 2
_SEGMENT_INFO, _SYMBOL_TABLE = 5, 8
_FUNCTION_SYMBOL, _DATA_SYMBOL, _SECTION_SYMBOL = 0, 1, 3
_WEAK, _LOCAL, _HIDDEN, _UNDEFINED, _EXPLICIT_NAME = 1, 2, 4, 0x10, 0x40


class _Reader:
    def __init__(self, data: bytes) -> None:
        self.data = data
        self.position = 0

    def number(self) -> int:
        value = 0
        for shift in range(0, 70, 7):
            byte = self.data[self.position]
            self.position += 1
            value |= (byte & 0x7F) << shift
            if byte < 0x80:
                break
        return value

    def sized(self) -> bytes:
        size = self.number()
        self.position += size
        if self.position > len(self.data):
            raise IndexError(self.position)
        return self.data[self.position - size : self.position]

    def sections(self) -> Iterator[tuple[int, bytes]]:
        while self.position < len(self.data):
            yield self.number(), self.sized()


def loaded_sections(data: bytes) -> dict[str, bytes]:
    """Returns the sections that count toward linked size."""
    names = {_CODE: objects.CODE, _DATA: ".data"}
    return {names[kind]: body for kind, body in _Reader(data[8:]).sections() if kind in names}


def section_sizes(data: bytes) -> dict[str, int]:
    """Returns the sizes of those sections."""
    return {name: len(body) for name, body in loaded_sections(data).items()}


def imported_functions(data: bytes) -> set[str]:
    """Returns the functions that a linked module needs from its host."""
    imports = _Reader(dict(_Reader(data[8:]).sections()).get(_IMPORT, b"\0"))
    names = set()
    for _ in range(imports.number()):
        module, name, kind = imports.sized(), imports.sized(), imports.number()
        if kind == _TABLE:
            imports.number()  # The type of its elements.
        first = imports.number()  # A type; for a table or a memory, whether it has a maximum.
        for _ in range(1 + (first & 1) if kind in (_TABLE, _MEMORY) else kind != _FUNCTION):
            imports.number()
        if kind == _FUNCTION and module == b"env":  # Where the linker puts what is undefined.
            names.add(name.decode(errors="replace"))
    return names


def read(data: bytes) -> objects.Contents:
    """Reads a relocatable object. Raises `ValueError` if it is not one, or is cut off."""
    try:
        return _read(data)
    except IndexError:
        raise ValueError("a damaged WebAssembly file") from None


def _read(data: bytes) -> objects.Contents:
    sections, linking = {}, {}
    for kind, body in _Reader(data[8:]).sections():
        sections[kind], reader = body, _Reader(body)
        if kind == _CUSTOM and reader.sized() == b"linking":
            reader.number()  # Its version.
            linking = dict(reader.sections())
    code = _Reader(sections.get(_CODE, b"\0"))
    sizes = []
    for _ in range(code.number()):
        start = code.position
        code.sized()
        sizes.append(code.position - start)

    symbols = list(_symbols(_Reader(linking.get(_SYMBOL_TABLE, b"\0"))))
    defined = [(name, flags, index) for name, flags, index in symbols if index is not None]
    first = min((index for _, _, index in defined), default=0)  # Imports are numbered first.
    at_index = {index: (name, flags) for name, flags, index in reversed(defined)}  # No aliases.
    return objects.Contents(
        size=sum(section_sizes(data).values()) - _zeroed_bytes(sections, linking),
        functions={
            name: objects.Function(
                symbol=name,
                size=sizes[index - first],
                is_local=bool(flags & _LOCAL),
                is_shared=bool(flags & _WEAK),
                body=zlib.crc32(name.encode()),  # wasm-ld folds nothing.
                code=sizes[index - first],
            )
            for index, (name, flags) in at_index.items()
        },
        strong_symbols={
            name: not flags & _HIDDEN for name, flags, _ in symbols if not flags & (_WEAK | _LOCAL)
        },
    )


def _symbols(table: _Reader) -> Iterator[tuple[str, int, int | None]]:
    """Yields the name and flags of each defined function or datum, and a function's index."""
    for _ in range(table.number()):
        kind, flags = table.number(), table.number()
        is_defined = not flags & _UNDEFINED
        index = None if kind == _DATA_SYMBOL else table.number()
        has_name = kind == _DATA_SYMBOL or is_defined or flags & _EXPLICIT_NAME
        name = table.sized() if has_name and kind != _SECTION_SYMBOL else b""
        for _ in range(3 if kind == _DATA_SYMBOL and is_defined else 0):
            table.number()  # Its segment, offset and size.
        if is_defined and kind in (_FUNCTION_SYMBOL, _DATA_SYMBOL):
            yield name.decode(errors="replace"), flags, index


def _zeroed_bytes(sections: dict[int, bytes], linking: dict[int, bytes]) -> int:
    """Returns the size of the zero-filled data, which an object spells out and a link omits."""
    info = _Reader(linking.get(_SEGMENT_INFO, b"\0"))
    segments = _Reader(sections.get(_DATA, b"\0"))
    total = 0
    for _ in range(min(info.number(), segments.number())):
        name, _alignment, _flags = info.sized(), info.number(), info.number()
        is_passive = segments.number() & 1
        for _ in range(0 if is_passive else 3):
            segments.number()  # The expression that gives its address.
        size = len(segments.sized())
        total += size if name.startswith(b".bss") else 0
    return total
