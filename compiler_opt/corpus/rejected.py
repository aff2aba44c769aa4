"""Leaving out the flags that clang says it does not have, such as GCC's or a vendor's."""

import dataclasses
import re
from collections.abc import Sequence

from compiler_opt.project import words

_OPTION = re.compile(
    r"error: (?:unknown argument:?|unsupported option|unsupported argument '[^']*' to option"
    r"|the clang compiler does not support|invalid value '[^']*' in) '([^']+)'"
)
_ASSEMBLER_OPTION = re.compile(r"unsupported argument '([^']*)' to option '(?:-Wa,|-Xassembler)'")
_LLVM_OPTION = re.compile(r"Unknown command line argument '-+([^'=]+)|for the -+(\S+) option:")
_PLUGIN = re.compile(r"error: unable to (?:find|load) plugin '([^']+)'")
_LOADS_PLUGIN = ("-fplugin=", "-fpass-plugin=", "-add-plugin", "-load")


def without(options: Sequence[words.Option], said: str) -> tuple[list[words.Option], list[str]]:
    """Returns the options that clang's errors in `said` do not name, and the text of the rest."""
    names = set(_OPTION.findall(said)) - {"-Wa,", "-Xassembler"}
    for_assembler = names | set(_ASSEMBLER_OPTION.findall(said))
    for_llvm = {unknown or refused for unknown, refused in _LLVM_OPTION.findall(said)}
    plugins = set(_PLUGIN.findall(said))

    def is_named(option: words.Option) -> bool:
        if option.name == "-Xassembler":
            return option.value in for_assembler
        if option.name.partition("=")[0] == "-mllvm":
            value = option.name.partition("=")[2] or option.value or ""
            return value.lstrip("-").partition("=")[0] in for_llvm
        spellings = {option.name, f"{option.name} {option.value}", option.name.split("=")[0] + "="}
        return (
            not names.isdisjoint(spellings)
            or any(option.value_of(name) in plugins for name in _LOADS_PLUGIN)
            or any(option.name == f"-plugin-arg-{plugin}" for plugin in plugins)
        )

    kept, dropped = [], []
    for option in options:
        if option.name.startswith("-Wa,"):
            parts = option.name.split(",")[1:]
            dropped += [f"-Wa,{part}" for part in parts if part in for_assembler]
            if rest := [part for part in parts if part not in for_assembler]:
                kept.append(dataclasses.replace(option, name=",".join(["-Wa", *rest])))
        elif is_named(option):
            dropped.append(" ".join(option.words))
        else:
            kept.append(option)
    return kept, dropped
