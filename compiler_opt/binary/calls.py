"""The frames and the calls of a linked ELF file.

They are read from the file itself, so they are the same with and without LTO, and take in what the
linker folded, dropped or added. The calls come from llvm-objdump.
"""

import bisect
import collections
import dataclasses
import re
import tempfile
from collections.abc import Container, Sequence
from pathlib import Path

from compiler_opt.binary import elf, frames, pointers
from compiler_opt.toolchain import process

_LOCAL, _SHARED, _PROGBITS, _ALLOC = 0, 3, 1, 0x2
# The processors whose branches we know, and the bytes that a call pushes on each.
_PUSHED = {elf.X86: 4, elf.X86_64: 8, elf.ARM: 0, elf.AARCH64: 0, elf.RISCV: 0, elf.AVR: 2}
_AVRS_WITH_LONG_ADDRESSES = (6, 106, 107)  # avr6, avrxmega6 and avrxmega7 push 3 bytes.
_CONDITION = "(?:eq|ne|cs|hs|cc|lo|mi|pl|vs|vc|hi|ls|ge|lt|gt|le)?"
_CALL = re.compile(rf"(?:r|e?i)?call[lq]?|(?:bl|blx){_CONDITION}|blxns|blr\w*|jalr?|cm\.jalt")
_INTERRUPT_RETURN = re.compile(r"[ms]ret|reti|eret|iret[lq]?")
# An instruction that starts like a branch or a call, writes Arm's program counter, or ends a
# handler; or one that the disassembler cannot read.
_BRANCH = re.compile(
    r"^ *([0-9a-f]+):\s+(?:(?:notrack|addr32|data16|rex64|bnd|repne|[cd]s)\s+)*"
    r"((?:(?:r|e?i)?(?:call|j)|b|cb|tb|cm\.j)[\w.]*|(?:ldr|mov)[\w.]*(?=\tpc,)"
    rf"|{_INTERRUPT_RETURN.pattern}|<unknown>)(?:\t(.*?))?(?: +[#@;] .*)?$",
    re.MULTILINE,
)
_TARGET = re.compile(r"(?:0x([0-9a-f]+) )?<([^>]+?)(\+0x[0-9a-f]+)?>")
_AVR_TARGET = re.compile(r"\.([+-]\d+)|0x[0-9a-f]+|\d+")
# A jump through a register other than those that hold a return address.
_INDIRECT_JUMP = re.compile(
    rf"jmp[lq]? \*|e?ijmp|cm\.jt|(?:bx{_CONDITION}|br|bra[ab]z?|jr) (?!lr|x30|ra|t0)"
    r"|(?:ldr|mov)\S* pc, (?!lr|\[sp)"
)
_STUB = re.compile(r"(.+)@plt|__\w+?Thunk_(.+)|__(.+)_veneer")
_INDIRECT_THUNK = re.compile(r"__llvm_(retpoline|lvi_thunk|slsblr_thunk)_|__x86_indirect_thunk")
_OUTLINED = "OUTLINED_FUNCTION_"
_VECTOR_ALIGNMENT = 128
_FAULT_VECTORS = slice(2, 7)  # Of a Cortex-M, from the NMI to the usage fault.
_VENDORS_VECTORS = range(7, 11)  # These places are reserved, and some hold a checksum.


@dataclasses.dataclass
class Function:
    """The code at one address.

    Attributes:
        names: Its symbols; there are several for aliases and for folded functions.
        frame: The bytes that a call of it puts on the stack; None if no record says.
        is_exported: Whether other binaries can call it.
        interrupts: How many interrupts it is known to handle. The reset counts as one.
        calls: The addresses of the functions that it calls.
        jumps: Those that it goes on to once its own frame is gone.
        calls_indirectly: Whether it calls or jumps through a pointer.
        calls_outside: Whether it calls something that is not in the file, or cannot be read.
    """

    names: list[str]
    frame: int | None = None
    is_exported: bool = False
    interrupts: int = 0
    calls: set[int] = dataclasses.field(default_factory=set)
    jumps: set[int] = dataclasses.field(default_factory=set)
    calls_indirectly: bool = False
    calls_outside: bool = False


def read(data: bytes, objects: Sequence[bytes], objdump: Path) -> dict[int, Function]:
    """Returns the functions of a file linked from `objects`; none if they record no frames."""
    if not data.startswith(elf.MAGIC) or not any(map(frames.are_in, (data, *objects))):
        return {}
    file = elf.File(data)
    sizes, pushed = frames.by_address(file, objects), _PUSHED.get(file.machine, 0)
    options = ["-d", "--no-show-raw-insn"]
    if file.machine == elf.AVR:
        pushed += file.word(36) & 0x7F in _AVRS_WITH_LONG_ADDRESSES  # From the header's flags.
        options.append("--mcpu=avrxmega7")  # The default has no `call`.
    is_library = file.kind == _SHARED and not file.has_interpreter
    functions: dict[int, Function] = {}
    ends: dict[int, int] = collections.defaultdict(int)
    for at, symbol, _ in frames.functions(file):
        function = functions.setdefault(at, Function([], calls_outside=file.machine not in _PUSHED))
        function.names.append(symbol.name)
        function.frame = sizes[at] + pushed if at in sizes else None
        function.is_exported |= is_library and symbol.binding != _LOCAL and symbol.is_visible
        ends[at] = max(ends[at], at + symbol.size)
    if not functions:
        return {}
    with tempfile.NamedTemporaryFile(prefix="compiler-opt-") as copy:
        Path(copy.name).write_bytes(data)
        listing = process.run([objdump, *options, copy.name]).stdout
    _add_calls(file, functions, ends, listing)
    vectors = _vector_table(file, functions)
    for at in functions.keys() & vectors:
        # What also serves a fault is the catch-all for interrupts that are never enabled.
        functions[at].interrupts = 1 if at in vectors[_FAULT_VECTORS] else vectors.count(at)
    return functions


def _vector_table(file: elf.File, starts: Container[int]) -> list[int]:
    """Returns the handler in each place of a Cortex-M's table, and -1 where there is none."""
    stored = [s for s in file.sections if s.type == _PROGBITS and s.flags & _ALLOC]
    for section in stored if file.machine == elf.ARM else ():
        for start in sorted(
            {0, *range(-section.address % _VECTOR_ALIGNMENT, section.size, _VECTOR_ALIGNMENT)}
        ):
            words = map(
                file.word, range(section.offset + start, section.offset + section.size - 3, 4)
            )
            # The stack pointer comes first, or 0 if a model link leaves it undefined. In a C++
            # vtable, the word before the functions points at something stored.
            top = next(words, 1)
            is_stored = any(0 < top - s.address < s.size for s in stored)
            if top % 4 or is_stored or (start and not top):
                continue
            table = [-1]
            for word in words:
                is_blank = (len(table) > 1 and not word) or len(table) in _VENDORS_VECTORS
                if word - 1 not in starts and not is_blank:
                    break
                table.append(word - 1 if word - 1 in starts else -1)
            if len(table) >= 4:
                return table
    return []


def _add_calls(
    file: elf.File, functions: dict[int, Function], ends: dict[int, int], listing: str
) -> None:
    starts, follower = sorted(functions), pointers.Follower(file, listing)
    by_name = {name: at for at, function in functions.items() for name in function.names}

    def holder(address: int) -> int | None:
        start = starts[bisect.bisect_right(starts, address) - 1]
        # Functions in assembly often have no size.
        return (
            start if start <= address and (address < ends[start] or start == ends[start]) else None
        )

    registers: dict[int, set[str]] = collections.defaultdict(set)  # Those that each calls through.
    outlined = []
    lacks_symbols = file.machine == elf.ARM and any(
        symbol.name and symbol.is_missing for symbol in file.symbols()
    )
    for line in _BRANCH.finditer(listing):
        place, mnemonic, operands = int(line[1], 16), line[2], line[3] or ""
        if (at := holder(place)) is None:
            continue
        function, is_call = functions[at], bool(_CALL.fullmatch(mnemonic))
        function.calls_outside |= mnemonic == "<unknown>"
        function.interrupts |= bool(_INTERRUPT_RETURN.fullmatch(mnemonic))
        address, name = _named_target(file, place, mnemonic, operands)
        if address is None:
            if not (is_call or _INDIRECT_JUMP.match(f"{mnemonic} {operands}")):
                continue
            found = follower.target(line.start(), at)
            address = None if found is None else file.code_address(found)
            # Only a slot of the GOT, or a target that the listing names, is the same on all paths.
            is_certain = address is not None and (name or operands.endswith("(%rip)"))
            function.calls_indirectly |= not is_certain
            if address is None:
                registers[at].add(operands.removeprefix("*"))
            if address is None or (address not in functions and not is_certain):
                continue
        function.calls_indirectly |= bool(_INDIRECT_THUNK.match(name))
        stub = _STUB.fullmatch(name)
        callee = by_name.get(stub[stub.lastindex or 0]) if stub else holder(address)
        # On Arm, lld turns a branch to an undefined function into one to the next instruction,
        # which after a tail call is the start of another function.
        is_undefined = address == place + 4 and (is_call if callee == at else lacks_symbols)
        if callee is None or (is_undefined and file.machine != elf.AVR):
            function.calls_outside = True
        elif callee != at or (is_call and (stub or address == at)):  # The rest stay within it.
            # What the outliner cut from a function's end still runs in that function's frame.
            is_nested = is_call or name.startswith(_OUTLINED)
            (function.calls if is_nested else function.jumps).add(callee)
            outlined += [(at, line.start(), callee)] * name.startswith(_OUTLINED)
    for at, position, callee in outlined:  # Such code finds its registers as its caller left them.
        values = (follower.value(register, position, at) for register in registers[callee])
        addresses = {file.code_address(value) for value in values if value is not None}
        functions[at].calls |= addresses & functions.keys()


def _named_target(
    file: elf.File, place: int, mnemonic: str, operands: str
) -> tuple[int | None, str]:
    """Returns the address and the symbol that a branch shows in the listing, if it does."""
    if file.machine == elf.AVR and (target := _AVR_TARGET.fullmatch(operands.strip())):
        if target[1]:
            return place + 2 + int(target[1]), ""
        return int(target[0], 0) if mnemonic in ("call", "jmp") else None, ""
    if operands.startswith("*") or not (target := _TARGET.search(operands)):
        return None, ""
    return int(target[1], 16) if target[1] else None, target[2]
