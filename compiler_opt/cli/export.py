"""`compiler-opt export`."""

import argparse
import typing
from pathlib import Path

from compiler_opt.cli import options
from compiler_opt.inlining import stages
from compiler_opt.policy import location


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declares the command's arguments."""
    add = parser.add_argument
    which = parser.add_mutually_exclusive_group().add_argument
    which("policy", metavar="POLICY", nargs="?", help="the policy (default: a shipped `llvm` one)")
    which(
        "--processor",
        choices=[family for family in typing.get_args(stages.Family) if family != "other"],
        default="x86",
        help="take the shipped policy for code that runs on this (default: x86)",
    )
    add("--format", choices=typing.get_args(location.ExportFormat), required=True)
    add("--out", metavar="DIR", type=Path, required=True, help="the folder to write")
    add("--target_triple", metavar="TRIPLE", help="for aot: where the LLVM that you build will run")
    options.add_clang(parser)
    options.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    """Exports a policy for one of LLVM's own model runners."""
    path = location.resolve(arguments.policy, "llvm", arguments.processor)
    from compiler_opt.export import formats

    out = arguments.out.absolute()
    usage = formats.export(path, arguments.format, out, arguments.target_triple, arguments.clang)
    compilers = {"tflite": "clang", "clang": f"{arguments.out}/bin/clang or clang++"}
    whom = compilers.get(arguments.format, "CMake when you build LLVM")
    lines = [f"Wrote {arguments.out}. Give these to {whom}:", *(f"  {line}" for line in usage)]
    if arguments.format == "clang":
        lines[1:] = [f"  {' '.join(usage)}", "And these to a ThinLTO link:"]
        lines.append(f"  -fuse-ld=lld -Wl,{','.join(usage)}")
    options.report(arguments, {"out": str(out), "arguments": usage}, lines)
    return 0
