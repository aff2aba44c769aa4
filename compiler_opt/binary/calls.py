"""The frames and the calls of a linked ELF file.

They are read from the file itself, so they are the same with and without LTO, and take in what the
linker folded, dropped or added. Frames come from `.stack_sizes`, and calls from llvm-objdump.
"""

import bisect
import collections
import dataclasses
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

from compiler_opt.binary import elf
from compiler_opt.toolchain import process

_FUNC, _LOCAL, _SHARED = 2, 0, 3
_ARM, _X86, _X86_64 = 40, 3, 62
_CONDITION = "(?:eq|ne|cs|hs|cc|lo|mi|pl|vs|vc|hi|ls|ge|lt|gt|le)?"
_CALL = re.compile(rf"call[lq]?|(?:bl|blx){_CONDITION}|blr\w*|jalr?")
# An instruction that starts like a branch or a call, on x86, Arm, AArch64 or RISC-V; or one
# that the disassembler cannot read.
_BRANCH = re.compile(
    r"^ *([0-9a-f]+):\s+(?:notrack\s+)?((?:call|j|b|cb|tb)[\w.]*|<unknown>)"
    r"(?:\t(.*?))?(?: +[#@] .*)?$",
    re.MULTILINE,
)
_TARGET = re.compile(r"(?:0x([0-9a-f]+) )?<([^>]+?)(\+0x[0-9a-f]+)?>")
# A jump through a register other than those that hold a return address.
_INDIRECT_JUMP = re.compile(rf"jmp[lq]? \*|(?:bx{_CONDITION}|br|jr) (?!lr|x30|ra|t0)")
_STUB = re.compile(r"(.+)@plt|__\w+?Thunk_(.+)|__(.+)_veneer")
_OUTLINED = "OUTLINED_FUNCTION_"


@dataclasses.dataclass
class Function:
    """The code at one address.

    Attributes:
        names: Its symbols; there are several for aliases and for folded functions.
        frame: The bytes that a call of it puts on the stack; None if no record says.
        is_exported: Whether other binaries can call it.
        calls: The addresses of the functions that it calls.
        jumps: Those that it goes on to once its own frame is gone.
        calls_indirectly: Whether it calls or jumps through a pointer.
        calls_outside: Whether it calls something that is not in the file.
    """

    names: list[str]
    frame: int | None = None
    is_exported: bool = False
    calls: set[int] = dataclasses.field(default_factory=set)
    jumps: set[int] = dataclasses.field(default_factory=set)
    calls_indirectly: bool = False
    calls_outside: bool = False


def frames(data: bytes) -> dict[str, int]:
    """Returns the frame of each function that has a record, without a pushed return address."""
    if not data.startswith(elf.MAGIC):
        return {}
    file = elf.File(data)
    sizes = dict(_records(file))
    known = [(sizes[at], symbol.name) for at, symbol in _symbols(file) if at in sizes]
    return {name: size for size, name in sorted(known)}  # Of namesakes, the largest.


def read(data: bytes, objdump: Path) -> dict[int, Function]:
    """Returns the functions by address; none if the file records no frames."""
    if not data.startswith(elf.MAGIC):
        return {}
    file = elf.File(data)
    sizes, symbols = dict(_records(file)), _symbols(file)
    if not sizes or not symbols:
        return {}
    pushed = {_X86: 4, _X86_64: 8}.get(file.machine, 0)
    is_library = file.kind == _SHARED and not file.has_interpreter
    functions: dict[int, Function] = {}
    ends: dict[int, int] = collections.defaultdict(int)
    for at, symbol in symbols:
        function = functions.setdefault(at, Function([]))
        function.names.append(symbol.name)
        function.frame = sizes[at] + pushed if at in sizes else None
        function.is_exported |= is_library and symbol.binding != _LOCAL and symbol.is_visible
        ends[at] = max(ends[at], at + symbol.size)
    with tempfile.NamedTemporaryFile(prefix="compiler-opt-") as copy:
        Path(copy.name).write_bytes(data)
        listing = process.run([objdump, "-d", "--no-show-raw-insn", copy.name]).stdout
    _add_calls(functions, ends, listing)
    return functions


def _address(file: elf.File, value: int) -> int:
    return value & ~1 if file.machine == _ARM else value  # Its lowest bit means Thumb.


def _symbols(file: elf.File) -> list[tuple[int, elf.Symbol]]:
    defined = (symbol for symbol in file.symbols() if symbol.type == _FUNC and symbol.section)
    return [(_address(file, symbol.value), symbol) for symbol in defined]


def _records(file: elf.File) -> Iterator[tuple[int, int]]:
    """Yields the entries of `.stack_sizes`. Each is an address, then a number in LEB128."""
    width = 8 if file.is_64 else 4
    entry = re.compile(rb"(.{%d})([\x80-\xff]*[\x00-\x7f])" % width, re.DOTALL)
    for section in file.sections:
        if section.name == ".stack_sizes":
            for address, number in entry.findall(file.content(section)):
                at = int.from_bytes(address, "little" if file.order == "<" else "big")
                size = sum((byte & 0x7F) << 7 * index for index, byte in enumerate(number))
                yield _address(file, at), size


def _add_calls(functions: dict[int, Function], ends: dict[int, int], listing: str) -> None:
    starts = sorted(functions)
    by_name = {name: at for at, function in functions.items() for name in function.names}

    def holder(address: int) -> int | None:
        start = starts[bisect.bisect_right(starts, address) - 1]
        # Functions in assembly often have no size.
        return (
            start if start <= address and (address < ends[start] or start == ends[start]) else None
        )

    for place, mnemonic, operands in _BRANCH.findall(listing):
        if (at := holder(int(place, 16))) is None:
            continue
        function, is_call = functions[at], bool(_CALL.fullmatch(mnemonic))
        function.calls_outside |= mnemonic == "<unknown>"
        if operands.startswith("*") or not (target := _TARGET.search(operands)):
            function.calls_indirectly |= is_call or bool(
                _INDIRECT_JUMP.match(f"{mnemonic} {operands}")
            )
            continue
        address, name, offset = target.groups()
        if stub := _STUB.fullmatch(name):
            callee = by_name.get(stub[stub.lastindex or 0])
        else:
            callee = holder(int(address, 16)) if address else by_name.get(name)
        # On Arm, lld turns the call of an undefined function into one of the next instruction.
        if callee is None or (is_call and offset and address == f"{int(place, 16) + 4:x}"):
            function.calls_outside = True
        elif callee != at or (is_call and not offset):  # The rest stay within the function.
            # What the outliner cut from a function's end still runs in that function's frame.
            is_nested = is_call or name.startswith(_OUTLINED)
            (function.calls if is_nested else function.jumps).add(callee)
