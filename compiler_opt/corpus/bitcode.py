"""Taking in bitcode that the user made, after checking that it is of any use."""

import re
from pathlib import Path

from compiler_opt import errors, storage
from compiler_opt.corpus import frontend, frontend_flags
from compiler_opt.toolchain import process

_MAGIC = b"BC\xc0\xde"
_MODULE_BLOCK = 8
_TRIPLE_RECORD = 2
_ENTER_BLOCK, _PLAIN_RECORD = 1, 3
_RECIPE = "make it with `clang -Oz -Xclang -disable-llvm-passes -emit-llvm -c`"


class _Bits:
    """Reads LLVM's bitstream container."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self.position = 8 * len(_MAGIC)

    def fixed(self, width: int) -> int:
        start, shift = divmod(self.position, 8)
        self.position += width
        if self.position > 8 * len(self._data):
            raise EOFError
        return int.from_bytes(self._data[start : start + 5], "little") >> shift & (1 << width) - 1

    def variable(self, width: int) -> int:
        value, more = 0, 1 << width - 1
        for shift in range(0, 64, width - 1):
            chunk = self.fixed(width)
            value |= (chunk & more - 1) << shift
            if not chunk & more:
                break
        return value


def read_triple(data: bytes) -> str:
    """Returns the target triple of bitcode or textual IR, or "" if it names none.

    Clang cannot be asked: it replaces a module's triple with its own.
    """
    if not data.startswith(_MAGIC):
        match = re.search(rb'^target triple = "([\w.-]+)"', data, re.MULTILINE)
        return match[1].decode() if match else ""
    bits, width = _Bits(data), 2
    try:
        while (kind := bits.fixed(width)) in (_ENTER_BLOCK, _PLAIN_RECORD):
            if kind == _ENTER_BLOCK:
                block, inner_width = bits.variable(8), bits.variable(4)
                bits.position += -bits.position % 32
                words = bits.fixed(32)
                if block == _MODULE_BLOCK:
                    width = min(inner_width, 32)
                else:
                    bits.position += 32 * words
                continue
            code = bits.variable(6)
            values = [bits.variable(6) for _ in range(bits.variable(6))]
            if code == _TRIPLE_RECORD:
                return "".join(chr(value & 0x7F) for value in values)
    except EOFError:
        pass  # Clang will say what is wrong with the file.
    return ""


def take_in(clang: Path, file: Path, level: str, output: Path) -> frontend.Product:
    """Writes the module in `file` to `output`, or raises `CommandError` with why it is no use."""
    triple = read_triple(storage.read_bytes(file))
    flags = [*([f"--target={triple}"] if triple else []), f"-{level}", "-Wno-everything"]
    convert: list[str | Path] = [clang, *flags, "-emit-llvm", "-Xclang", "-disable-llvm-passes"]
    convert += ["-fno-crash-diagnostics", "-x", "ir", file]
    try:
        text = process.run([*convert, "-S", "-o", "-"]).stdout
    except errors.CommandError as error:
        versions = re.search(r"Producer: 'LLVM(\d+)[^']*' Reader: 'LLVM (\d+)", error.stderr)
        if versions and int(versions[1]) > int(versions[2]):
            raise errors.CommandError(
                f"bitcode from LLVM {versions[1]} is newer than clang {versions[2]}; "
                f"pass --clang clang-{versions[1]}"
            ) from None
        raise
    _check_unoptimised(text)
    process.run([*convert, "-Xclang", "-emit-llvm-uselists", "-c", "-o", output])
    model = "-fPIE" if '"PIE Level"' in text else "-fPIC" if '"PIC Level"' in text else "-fno-pic"
    cc1_flags = frontend_flags.from_driver(clang, (*flags, model), Path("/"))
    return frontend.Product(cc1_flags, (str(file),))


def _check_unoptimised(text: str) -> None:
    definitions = re.findall(r"^define .*", text, re.MULTILINE)
    groups = dict(re.findall(r"^attributes (#\d+) = (.*)", text, re.MULTILINE))
    attributes = [
        groups.get(name, "") for line in definitions for name in re.findall(r"#\d+", line)
    ]
    if any("optnone" in a for a in attributes) and not any("optsize" in a for a in attributes):
        raise errors.CommandError(f"made at -O0, which forbids inlining; {_RECIPE}")
    # Only the optimiser infers this mark; clang's front end never writes it.
    if re.search(r"^(define|declare) .*\) local_unnamed_addr", text, re.MULTILINE):
        raise errors.CommandError(f"already optimised, so its inlining is over; {_RECIPE}")
