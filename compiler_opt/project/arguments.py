"""Turning a build's own compile command into flags that are safe to run again.

What writes files, only affects diagnostics, or is ours to set goes. All else stays, known to us or
not. Nothing here runs clang, since `compiler-opt cc` loads this for every file of a build.
"""

import dataclasses
import re
from collections.abc import Sequence
from pathlib import Path

from compiler_opt.inlining import stages
from compiler_opt.project import database, precompiled, words
from compiler_opt.support import errors, storage

C_SUFFIXES = frozenset({".c", ".i"})
SOURCE_SUFFIXES = C_SUFFIXES | {
    *(".cc", ".cp", ".cpp", ".cxx", ".c++", ".C", ".CPP", ".ii"),
    *(".cppm", ".ccm", ".cxxm", ".c++m"),
}
BITCODE_SUFFIXES = frozenset({".bc", ".ll"})
NO_CODE_OPTIONS = frozenset({"-E", "-M", "-MM", "-fsyntax-only", "--precompile"})
MAX_RESPONSE_DEPTH = 16
MAX_ARGUMENTS = 200_000

HEADER_SUFFIXES = frozenset({".h", ".hh", ".hpp", ".hxx", ".h++", ".inc", ".inl", ".ipp"})
_LANGUAGES = frozenset({"c", "c++", "cpp-output", "c++-cpp-output"})
LAUNCHERS = frozenset({"buildcache", "ccache", "distcc", "env", "icecc", "sccache"})

# The long spellings of the options that are acted on here.
_SHORT_NAMES = {
    "--assemble": "-S",
    "--compile": "-c",
    "--debug": "-g",
    "--dependencies": "-M",
    "--include": "-include",
    "--language": "-x",
    "--optimize": "-O",
    "--output": "-o",
    "--preprocess": "-E",
    "--user-dependencies": "-MM",
    "--write-dependencies": "-MD",
    "--write-user-dependencies": "-MMD",
}
# Each goes with the word that follows it, which is its value or else an input file.
_DROPPED = re.compile(
    r"""-[cSvwTuz] | --? | -pipe | -pedantic.* | -W(?!a,).* | -R.* | -M(?:M?D|P|G|V) | -M[FJQT].*
    | -g(?!cc).* | -fdebug-.* | --?save-(?:temps|stats).* | -ftime-(?:trace|report).*
    | -fstack-usage | -fsave-optimization-record.* | -foptimization-record-.* | -fopt-info.*
    | -ftest-coverage | -fdump-.* | -fcallgraph-info.* | -fcrash-diagnostics.*
    | -fproc-stat-report.* | -fmodule-output.* | -f(?:experimental-)?modules-reduced-bmi
    | -fmodules-cache-path=.* | -fdeps-.* | -fmodule-mapper=.* | -fthin-link-bitcode=.*
    | -fdiagnostics-.* | -f(?:no-)?color-diagnostics | -fembed-bitcode.* | -emit-llvm
    | -fpch-.* | -fno-pch-timestamp | --param(?:=.*)? | -[Ll].* | -Xlinker | --for-linker
    | --?serialize-diagnostic(?:s|-file) | -dependency-(?:file|dot) | -module-dependency-dir
    | -(?:header-include|stack-usage|split-dwarf|opt-record|diagnostic-log)-file | -stats-file=.*
    | -split-dwarf-output | -index-store-path | -aux-info | -dump(?:base|base-ext|dir) | -wrapper
    | --warning-suppression-mappings=.* | -fpass-plugin=.*compiler-opt\.so
    | -fdepfile-entry=.* | -f(?:no-)?integrated-cc1""",
    re.VERBOSE,
)
# These change the linked bytes, but the model link sets them itself or does without them. Debug
# information is among them because, on RISC-V at least, it sways the code and the unwind tables.
_AS_BUILT = re.compile(
    r"""-f(?:no-)?(?:function-sections | data-sections | unique-section-names | fat-lto-objects
    | whole-program-vtables | virtual-function-elimination | profile-arcs | coverage-.*)
    | -pg? | --?coverage | -fdebug-info-for-profiling
    | -g(?:(?:gdb|lldb)?[0-3]? | dwarf(?:-\d)? | line-(?:tables|directives)-only | mlt)""",
    re.VERBOSE,
)
_LEVEL = re.compile(r"-O(\d*|[sgz]|fast)")
_OUTPUT = re.compile(r"-o(?!bjc|bject-file-name).*", re.DOTALL)
_LTO = re.compile(r"-flto(=.*)?|-fno-lto")
ML_INLINER_OPTION = re.compile(
    r"--?(enable-ml-inliner|ml-inliner|inliner-interactive|training-log)"
)


class Unusable(Exception):
    """An entry that is not a C or C++ compile, with the reason."""


class Unreadable(Unusable):
    """An entry that may well be one, but whose command we cannot read."""


@dataclasses.dataclass(frozen=True)
class Compile:
    """A compile command, taken apart.

    Attributes:
        compiler: The program, without its launchers.
        flags: What shapes the code, without source, output, language or optimisation level.
        language: The value for `-x`.
        output: The object file, as the build names it, or "".
        level: The build's last `-O` option, without the dash.
        lto: The kind of LTO that its object is for.
        as_built: More flags that shape the code, which only the build's own link can take.
        source: The source as the command spells it, which is what `__FILE__` gives.
        header: The precompiled header, which `flags` include as text.
    """

    compiler: str
    flags: tuple[str, ...]
    language: str
    output: str
    level: str
    lto: stages.LtoMode
    as_built: tuple[str, ...] = ()
    source: str = ""
    header: precompiled.Header | None = None


def parse(entry: database.Entry) -> Compile:
    """Takes an entry's command apart, or raises `Unusable`."""
    compiler, *rest = without_launchers(entry.arguments)
    if Path(compiler).name.removesuffix(".exe") in ("cl", "clang-cl"):
        raise Unreadable("a Windows (cl) command; only ELF and WebAssembly are supported")
    if "-cc1" in rest[:1]:
        raise Unusable("an internal step of the compiler")
    options = words.options(expand_response_files(rest, entry.directory))
    source = _take_source(options, entry)
    kept: list[words.Option] = []
    as_built: list[words.Option] = []
    language, output, level = "", entry.output, "O0"
    lto: stages.LtoMode = "none"
    for option in map(_short_form, options):
        name, for_driver = option.name, not option.for_frontend
        if name in NO_CODE_OPTIONS:
            raise Unusable(f"generates no code ({name})")
        if name == "-emit-pch":
            raise Unusable("a precompiled header")
        if for_driver and name.startswith("-x"):
            language = option.value_of("-x") or ""
        elif for_driver and _OUTPUT.fullmatch(name):
            output = option.value_of("-o") or ""
        elif _LEVEL.fullmatch(name):
            level = name[1:] if name != "-O" else "O1"
            kept += [words.Option("-ffast-math")] if name == "-Ofast" else []
        elif _LTO.fullmatch(name):
            lto = lto_of([name])
        elif _AS_BUILT.fullmatch(name):
            as_built.append(words.Option(name, None, option.for_frontend))
        elif not _is_dropped(option):
            kept.append(option)
    language = _language(entry.file, language, is_cxx_driver="++" in Path(compiler).name)
    kept, header = precompiled.as_text(kept, entry)
    flags, more = words.flatten(kept), words.flatten(as_built)
    return Compile(compiler, flags, language, output, level, lto, more, source, header)


def _take_source(options: list[words.Option], entry: database.Entry) -> str:
    """Removes the source from `options`, and returns it as they spell it."""
    for index, option in reversed(list(enumerate(options))):
        word = option.name if option.value is None else option.value
        if option.for_frontend or not word.endswith(entry.file.name):
            continue
        if (entry.directory / word).resolve() == entry.file.resolve():
            options[index : index + 1] = [] if option.value is None else [words.Option(option.name)]
            return word
    return str(entry.file)


def _short_form(option: words.Option) -> words.Option:
    name, is_joined, value = option.name.partition("=")
    if not (short := _SHORT_NAMES.get(name)):
        return option
    if short == "-O":
        return words.Option(short + value)
    return words.Option(short, value if is_joined else option.value, option.for_frontend)


def _is_dropped(option: words.Option) -> bool:
    if option.name == "-mllvm" or option.name.startswith("-mllvm="):
        return bool(ML_INLINER_OPTION.match(option.name.partition("=")[2] or option.value or ""))
    is_input = not option.name.startswith("-") and not option.for_frontend
    return is_input or bool(_DROPPED.fullmatch(option.name))


def lto_of(arguments: Sequence[str]) -> stages.LtoMode:
    """Returns the LTO mode that a compiler's arguments ask for."""
    last = ["-fno-lto", *filter(_LTO.fullmatch, arguments)][-1]
    return "none" if last == "-fno-lto" else "thin" if last == "-flto=thin" else "full"


def without_launchers(arguments: Sequence[str]) -> list[str]:
    """Returns a command without the ccache, distcc or the like before its compiler."""
    command = list(arguments)
    if not command:
        raise Unreadable("the command is empty, or has an unclosed quote")
    if Path(command[0]).name == "compiler-opt" and "--" in command[:-1]:
        return without_launchers(command[command.index("--") + 1 :])
    is_prefix = Path(command[0]).name in LAUNCHERS or re.match(r"\w+=", command[0])
    if is_prefix and command[1:] and not command[1].startswith("-"):
        return without_launchers(command[1:])
    return command


def expand_response_files(arguments: Sequence[str], directory: Path) -> list[str]:
    """Replaces each `@file` by the arguments in it."""
    return _expand(arguments, directory, depth=0, budget=[MAX_ARGUMENTS])


def _expand(arguments: Sequence[str], directory: Path, depth: int, budget: list[int]) -> list[str]:
    budget[0] -= len(arguments)  # One count for the whole recursion.
    if depth > MAX_RESPONSE_DEPTH or budget[0] < 0:
        raise Unreadable(
            f"response files nest more than {MAX_RESPONSE_DEPTH} deep, or give more than "
            f"{MAX_ARGUMENTS:,} arguments; does one include itself?"
        )
    expanded = []
    for argument in arguments:
        if not argument.startswith("@"):
            expanded.append(argument)
            continue
        path = directory / argument[1:]
        if path.suffix == ".modmap" and not path.exists():
            continue  # CMake names one for every C++20 source, but writes it only in the build.
        try:
            text = storage.decode(path, storage.read_bytes(path, 1 << 24))
        except errors.InputError as error:
            raise Unreadable(f"cannot read a response file: {error}") from None
        expanded += _expand(words.split_response_file(text), directory, depth + 1, budget)
    return expanded


def _language(file: Path, stated: str, is_cxx_driver: bool) -> str:
    # As plain C++, a module's interface gives the same object, and no file for its importers.
    stated = stated.replace("c++-module", "c++")
    if stated in _LANGUAGES and file.suffix not in HEADER_SUFFIXES:
        return stated
    if stated.endswith("header") or file.suffix in HEADER_SUFFIXES:
        raise Unusable("a header")
    if stated.startswith("assembler") or file.suffix in (".s", ".S", ".sx", ".asm"):
        raise Unusable("assembly")
    if file.suffix in (".o", ".obj", ".a", ".so", ".lo"):
        raise Unusable("a link step")
    if file.suffix == ".pcm":
        return "pcm"
    if stated not in ("", "none") or file.suffix not in SOURCE_SUFFIXES:
        raise Unusable("not C or C++")
    return "c" if file.suffix in C_SUFFIXES and not is_cxx_driver else "c++"
