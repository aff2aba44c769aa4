"""The function that a call through a register or a table reaches, where the code shows it.

With `-fno-plt`, `-mlong-calls` or a large code model, even a call by name is made that way.
"""

import re
from collections.abc import Iterator

from compiler_opt.binary import elf

_REL, _RELA, _DYNSYM, _NOBITS = 9, 4, 11, 8
_WRITE, _ALLOC, _EXECUTABLE = 0x1, 0x2, 0x4
_LINE = re.compile(r" *([0-9a-f]+):\s+([\w.]+)\t(.*?)(?: +[#@] (?:0x([0-9a-f]+))?.*)?")
_NUMBER = r"-?(?:0x[0-9a-f]+|\d+)"
_REGISTER = re.compile(r"%?[a-z]\w*")
_BASE_AND_OFFSET = re.compile(
    rf"({_NUMBER})\((\w+)\)|\[(\w+)(?:, #({_NUMBER}))?\]|(\w+), #?({_NUMBER})"
)
_ONLY_READS = re.compile(r"st.*|s[bhwd]|cm[pn].*|test.*|tst.*|push.*|call.*|[jb].*|[ct]bn?z")
_MAX_LINES = 2000  # So that time stays in proportion to the size of a function.
_MAX_STEPS = 8


class Follower:
    """Follows the indirect calls in llvm-objdump's listing of one linked file."""

    def __init__(self, file: elf.File, listing: str) -> None:
        self._file = file
        self._listing = listing
        self._is_x86 = file.machine in (elf.X86, elf.X86_64)
        self._relocated = dict(_relocated(file))

    def target(self, position: int, start: int) -> int | None:
        """Returns where the branch on the line at `position` goes, in the function at `start`.

        It reads upwards and ignores branches, so another path may call something else.
        """
        lines = self._lines_up(self._listing.find("\n", position), start)
        if not (line := next(lines, None)) or line.start() != position:
            return None
        operand = line[3].removeprefix("*").partition(" <")[0].rpartition(", ")[2]
        if line[4]:
            return self._constant(int(line[4], 16))
        if _REGISTER.fullmatch(operand):
            return self._value(operand, lines, _MAX_STEPS)
        return None if self._is_x86 else self._sum(operand, lines, _MAX_STEPS)

    def value(self, register: str, position: int, start: int) -> int | None:
        """Returns the constant in `register` before the line at `position`, in the same way."""
        return self._value(register, self._lines_up(position - 1, start), _MAX_STEPS)

    def _lines_up(self, end: int, start: int) -> Iterator[re.Match[str]]:
        for _ in range(_MAX_LINES):
            begin = self._listing.rfind("\n", 0, max(end, 0)) + 1
            if line := _LINE.fullmatch(self._listing, begin, max(end, 0)):
                if int(line[1], 16) < start:
                    return
                yield line
            end = begin - 1

    def _value(self, register: str, lines: Iterator[re.Match[str]], steps: int) -> int | None:
        """Returns the constant that the nearest of `lines` to write `register` puts there."""
        for line in lines if steps else ():
            place, mnemonic, operands, noted = line.groups()
            if self._is_x86:
                source, _, written = operands.rpartition(", ")
            else:
                written, _, source = operands.partition(" <")[0].partition(", ")
            if self._widest(written) != register or _ONLY_READS.fullmatch(mnemonic):
                continue
            name = mnemonic.partition(".")[0]
            if noted:  # An address relative to the program counter.
                return int(noted, 16) if name == "leaq" else self._constant(int(noted, 16))
            if name in ("mov", "movq", "mv") and _REGISTER.fullmatch(source):
                return self._value(source, lines, steps - 1)
            if name in ("add", "addi", "ldr", "ld", "lw"):
                total = self._sum(source, lines, steps - 1)
                return total if total is None or name[0] == "a" else self._constant(total)
            if not re.fullmatch(_NUMBER, source := source.lstrip("#$")):
                return None
            number = int(source, 0)
            if name == "movt":
                low = self._value(register, lines, steps - 1)
                return None if low is None else number << 16 | low
            if name == "auipc":
                return int(place, 16) + ((number ^ 0x80000) - 0x80000 << 12)
            return number if name in ("movw", "movl", "movabsq", "adr", "adrp") else None
        return None

    def _widest(self, register: str) -> str:
        """Returns the register that a part such as %eax, %r8d or w8 belongs to."""
        if self._file.machine == elf.X86_64:
            return re.sub(r"^%e", "%r", re.sub(r"(?<=\d)d$", "", register))
        return re.sub(r"^w(?=\d)", "x", register)

    def _sum(self, operand: str, lines: Iterator[re.Match[str]], steps: int) -> int | None:
        if not (match := _BASE_AND_OFFSET.fullmatch(operand)):
            return None
        base = self._value(match[2] or match[3] or match[5], lines, steps)
        offset = int(match[1] or match[4] or match[6] or "0", 0)
        return None if base is None else (base + offset) % (1 << (64 if self._file.is_64 else 32))

    def _constant(self, address: int) -> int | None:
        """Returns the pointer at `address`, unless the program can change it."""
        for section in self._file.sections:
            at = address - section.address
            if section.flags & _ALLOC and section.type != _NOBITS and 0 <= at < section.size:
                is_data = section.flags & (_WRITE | _EXECUTABLE) == _WRITE
                if is_data and not section.name.startswith((".got", ".data.rel.ro")):
                    return None
                return self._relocated.get(address, self._file.word(section.offset + at))
        return None


def _relocated(file: elf.File) -> Iterator[tuple[int, int]]:
    """Yields each place that the loader fills in, and its value if no library steps in."""
    word, shift = ("Q", 32) if file.is_64 else ("I", 8)
    symbols = file.symbols(_DYNSYM)
    for section in file.sections:
        if section.type in (_REL, _RELA) and section.flags & _ALLOC:
            for place, info, *addend in file.table(section, word * (2 + (section.type == _RELA))):
                if 0 < (index := info >> shift) < len(symbols):
                    yield place, symbols[index].value
                elif addend:
                    yield place, addend[0]
