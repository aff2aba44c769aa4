"""Taking in bitcode that the user made, after checking that it is of any use."""

import re
from pathlib import Path

from compiler_opt.binary import bitstream
from compiler_opt.corpus import frontend_flags
from compiler_opt.support import errors, storage
from compiler_opt.toolchain import llvm, process

_RECIPE = "make it with `clang -Oz -Xclang -disable-llvm-passes -emit-llvm -c`"


def _target_flags(file: Path) -> list[str]:
    triple = bitstream.read_triple(storage.read_bytes(file))
    return [f"--target={triple}"] if triple else []


def converter(clang: Path, file: Path, plugin_flag: str = "") -> list[str | Path]:
    """Returns a command that reads the module in `file`, and runs no pass but a plugin's."""
    flags = [*_target_flags(file), "-w", "-fno-crash-diagnostics"]
    flags += [plugin_flag] if plugin_flag else ["-Xclang", "-disable-llvm-passes"]
    return [clang, *flags, "-emit-llvm", "-x", "ir", file]


def as_text(clang: Path, file: Path) -> str:
    """Returns a module as this clang prints it, or raises `CommandError`."""
    return process.run([*converter(clang, file), "-S", "-o", "-"]).stdout


def check(clang: llvm.Clang, file: Path) -> str:
    """Returns a module as text, or raises `CommandError` if `clang` has no inlining to do in it."""
    if (maker := bitstream.producer(storage.read_bytes(file))) > clang.major:
        raise errors.CommandError(
            f"bitcode from LLVM {maker} is newer than clang {clang.major}; "
            f"pass --clang clang-{maker}"
        )
    text = as_text(clang.path, file)
    _check_unoptimised(text)
    return text


def take_in(clang: llvm.Clang, file: Path, level: str, output: Path) -> frontend_flags.Product:
    """Writes the module in `file` to `output`, or raises `CommandError` with why it is no use."""
    text, command = check(clang, file), converter(clang.path, file)
    process.run([*command, "-Xclang", "-emit-llvm-uselists", "-c", "-o", output])
    model = "-fPIE" if '"PIE Level"' in text else "-fPIC" if '"PIC Level"' in text else "-fno-pic"
    cc1_flags = frontend_flags.from_driver(
        clang.path, (*_target_flags(file), "-w", f"-{level}", model), Path("/")
    )
    return frontend_flags.Product(cc1_flags, (str(file),))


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
