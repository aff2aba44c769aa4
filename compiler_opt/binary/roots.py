"""What an image holds though no code refers to it, such as a vector table."""

import re
from collections.abc import Iterable, Iterator

from compiler_opt.binary import elf

_LOCAL, _OBJECT, _FUNC = 0, 1, 2
_ORDINARY = re.compile(r"\.([lst]?(ro)?data\d*|[lst]?bss|text|ARM|gcc_except_table)(\..*)?")
_RENAMED = re.compile(r"(\.(llvm\.)?\d+)+$")  # By LTO.


def lost(objects: Iterable[bytes], before: bytes, after: bytes, is_collected: bool) -> list[str]:
    """Returns the roots of the image `before`, made of `objects`, that the image `after` lacks.

    A root is in a section that the source names. If the first link `is_collected`, so that it kept
    nothing by chance, so is any symbol that has a section to itself.
    """
    if not before.startswith(elf.MAGIC):
        return []
    gone = _defined(before) - _defined(after)
    roots, used = set[str](), set[str]()
    for file in (elf.File(data) for data in objects if data.startswith(elf.MAGIC)):
        symbols = file.symbols()
        targets = [symbols[index] for index in _referred_to(file)]
        used |= {one.name for one in targets if one.binding != _LOCAL}
        reached = {0, *(one.section for one in targets)}
        for one in symbols:
            if one.name in gone and one.section not in reached:
                home = file.sections[one.section].name
                if not _ORDINARY.fullmatch(home) or (is_collected and home.endswith(one.name)):
                    roots.add(one.name)
    return sorted(roots - used)


def _referred_to(file: elf.File) -> Iterator[int]:
    for patched, rows in file.relocations().items():
        if not file.sections[patched].name.startswith((".eh_frame", ".ARM.exidx")):
            yield from (symbol for _, symbol, _ in rows)


def _defined(image: bytes) -> set[str]:
    return {
        _RENAMED.sub("", one.name)
        for one in elf.File(image).symbols()
        if one.section and one.type in (_OBJECT, _FUNC)
    }
