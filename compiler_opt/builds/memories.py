"""Which memory a link has put each function in, as its image shows."""

import collections
from typing import NamedTuple

from compiler_opt.binary import elf

_ALLOC, _TLS = 0x2, 0x400
_LOCAL, _FUNC, _FILE = 0, 2, 4
_WIDEST_GAP = 4096  # Within one memory, as alignment makes.


class Place(NamedTuple):
    """Where a function is.

    Attributes:
        section: The output section that holds it.
        memory: The names of all the sections that lie end to end with that one.
    """

    section: str
    memory: frozenset[str]


class Layout:
    """The places of an image's functions.

    Attributes:
        places: By symbol and, for a local one, the name of its source file; otherwise "".
    """

    def __init__(self, data: bytes) -> None:
        self.places: dict[tuple[str, str], Place] = {}
        self._by_symbol: dict[str, set[Place]] = collections.defaultdict(set)
        if not data.startswith(elf.MAGIC):
            return
        file, source = elf.File(data), ""
        memories = _memories(file)
        for symbol in file.symbols():
            name = file.sections[symbol.section].name
            if symbol.type == _FILE:
                source = symbol.name
            elif symbol.type == _FUNC and name in memories:
                place = Place(name, memories[name])
                self.places[symbol.name, source if symbol.binding == _LOCAL else ""] = place
                self._by_symbol[symbol.name].add(place)

    def find(self, symbol: str, file: str | None) -> Place | None:
        """Returns the place of a function that is static in `file`, or for None is not static."""
        if file is not None or (symbol, "") in self.places:
            return self.places.get((symbol, file or ""))
        found = self._by_symbol.get(symbol, set())  # A linker makes hidden symbols local.
        return next(iter(found)) if len(found) == 1 else None


def _memories(file: elf.File) -> dict[str, frozenset[str]]:
    loaded = [s for s in file.sections if s.flags & _ALLOC and not s.flags & _TLS and s.size]
    groups: list[list[str]] = []
    end = 0
    for section in sorted(loaded, key=lambda section: section.address):
        if not groups or not 0 <= section.address - end <= _WIDEST_GAP:  # Overlays overlap.
            groups.append([])
        groups[-1].append(section.name)
        end = section.address + section.size
    return {name: memory for memory in map(frozenset, groups) for name in memory}
