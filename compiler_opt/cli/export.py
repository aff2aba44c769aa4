"""`compiler-opt export`."""

import argparse
import shlex
import typing
from pathlib import Path

from compiler_opt.cli import options
from compiler_opt.export import embedded, formats
from compiler_opt.inlining import stages
from compiler_opt.policy import location, roles
from compiler_opt.support import errors

_FAMILIES = [family for family in typing.get_args(stages.Family) if family != "other"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declares the command's arguments."""
    add = parser.add_argument
    which = parser.add_mutually_exclusive_group().add_argument
    which("policy", metavar="POLICY", nargs="?", help="the policy (default: a shipped one)")
    which(
        "--processor",
        choices=_FAMILIES,
        help="take the shipped `llvm` policy for code that runs on this (default: x86; but for "
        "--format clang, the plugin's policy, which serves all)",
    )
    add(
        "--policy_for",
        metavar="PROCESSOR=POLICY",
        type=_pair,
        action="append",
        default=[],
        help="for clang: another policy for one processor; may be repeated",
    )
    add("--format", choices=typing.get_args(location.ExportFormat), required=True)
    add("--out", metavar="DIR", type=Path, required=True, help="the folder to write")
    add("--target_triple", metavar="TRIPLE", help="for aot: where the LLVM that you build will run")
    options.add_clang(parser)
    options.add_json(parser)


def _pair(text: str) -> tuple[str, Path]:
    family, _, name = text.partition("=")
    if family not in _FAMILIES or not name:
        raise argparse.ArgumentTypeError(
            f"write PROCESSOR=POLICY, where the processor is one of {', '.join(_FAMILIES)}"
        )
    return family, Path(name).expanduser()


def run(arguments: argparse.Namespace) -> int:
    """Exports a policy for one of LLVM's own model runners."""
    if arguments.format == "clang":
        return _clang(arguments)
    if arguments.policy_for:
        raise errors.InputError(
            "--policy_for is for --format clang. LLVM does not tell a model the processor, so "
            "export one model for each."
        )
    path = location.resolve(arguments.policy, "llvm", arguments.processor or "x86")
    out = arguments.out.absolute()
    words = formats.export(path, arguments.format, out, arguments.target_triple, arguments.clang)
    usage = list(map(shlex.quote, words))
    whom = "clang" if arguments.format == "tflite" else "CMake when you build LLVM"
    lines = [f"Wrote {arguments.out}. Give these to {whom}:", *(f"  {line}" for line in usage)]
    if arguments.format == "tosa":
        lines += [
            "  -DLLVM_MLGO_MLIR_OPT=PATH -DLLVM_MLGO_MLIR_TRANSLATE=PATH",
            "The paths are those of mlir-opt and mlir-translate, built from the same source. "
            "Then give these to its clang:",
            f"  {' '.join(embedded.FLAGS)} -mllvm -mlgo-model={formats.MODEL_NAME}",
        ]
    options.report(arguments, {"out": str(out), "arguments": usage}, lines)
    return 0


def _clang(arguments: argparse.Namespace) -> int:
    if arguments.target_triple:
        raise errors.InputError(
            "--target_triple is for --format aot. The exported clang runs on this kind of "
            "machine, and compiles for every target that the installed one does."
        )
    paths: dict[roles.Key, Path] = {
        family: location.resolve(path) for family, path in arguments.policy_for
    }
    if len(paths) < len(arguments.policy_for):
        raise errors.InputError("--policy_for names one processor twice. Give it one policy.")
    paths["default"] = (
        location.shipped("llvm", arguments.processor)
        if arguments.processor
        else location.resolve(arguments.policy)
    )
    out = arguments.out.absolute()
    name = formats.export_clang(paths, out, arguments.clang)
    lines = [
        f"Wrote {arguments.out}, whose --version calls its policy {name}.",
        f"Give these to {arguments.out}/bin/clang or clang++:",
        f"  {' '.join(embedded.FLAGS)}",
        "And these to an LTO link:",
        f"  -fuse-ld=lld -Wl,{','.join(embedded.FLAGS)}",
    ]
    ours = {key: path for key, path in paths.items() if not location.is_foreign(path)}
    for_lld = {
        key: f"-Wl,{','.join(words)}"
        for key, path in ours.items()
        if (words := location.options_for_lld(path))
    }
    for key, flag in for_lld.items():
        which = "" if len(paths) == 1 else f" for {key.replace('default', 'other processors')}"
        lines += [f"And the policy's own options to any link by lld{which}:", f"  {flag}"]
    value = {"out": str(out), "arguments": list(embedded.FLAGS), "policy": name, "link": for_lld}
    options.report(arguments, value, lines)
    return 0
