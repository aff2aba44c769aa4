"""Turning a build's own compile command into flags that are safe to run again.

What shapes the code stays. What writes files, only affects diagnostics, or is ours to set goes.
"""

import dataclasses
import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from compiler_opt.inlining import stages
from compiler_opt.project import database
from compiler_opt.support import errors, storage

C_SUFFIXES = frozenset({".c", ".i"})
SOURCE_SUFFIXES = C_SUFFIXES | {".cc", ".cp", ".cpp", ".cxx", ".c++", ".C", ".CPP", ".ii"}
BITCODE_SUFFIXES = frozenset({".bc", ".ll"})
NO_CODE_OPTIONS = frozenset({"-E", "-M", "-MM", "-fsyntax-only", "--precompile"})
MAX_RESPONSE_DEPTH = 16
MAX_ARGUMENTS = 200_000

_HEADER_SUFFIXES = frozenset({".h", ".hh", ".hpp", ".hxx", ".h++", ".inc", ".inl", ".ipp"})
_LANGUAGES = frozenset({"c", "c++", "cpp-output", "c++-cpp-output"})
_LAUNCHERS = frozenset({"buildcache", "ccache", "distcc", "env", "icecc", "sccache"})
_COMPILER = re.compile(r"(?:(.+)-)?(gcc|g\+\+|cc|c\+\+|clang|clang\+\+)(?:-[\d.]+)?")

# Options whose value is the next argument.
_DROPPED_WITH_VALUE = frozenset(
    """
    -MF -MJ -MQ -MT --serialize-diagnostics -serialize-diagnostics -gen-cdb-fragment-path
    -dependency-file -dependency-dot -header-include-file -stack-usage-file
    -split-dwarf-file -split-dwarf-output -opt-record-file -serialize-diagnostic-file
    -diagnostic-log-file -index-store-path -aux-info -dumpbase -dumpbase-ext -dumpdir
    --param -Xlinker -Xassembler -L -l -T -u -z -wrapper
    """.split()
)
_KEPT_WITH_VALUE = frozenset(
    """
    -D -U -I -F -B -isystem -iquote -idirafter -imacros -iprefix -iwithprefix
    -iwithprefixbefore -isysroot -ivfsoverlay --sysroot -target -arch -resource-dir --config
    """.split()
)
_DROPPED = re.compile(
    r"""-[cSvw] | -pipe | -pedantic.* | -W.* | -R.* | -M(?:M?D|P|G|V) | -M[FJQT].+
    | -g(?!cc).* | -fdebug-.* | --?save-(?:temps|stats).* | -ftime-(?:trace|report).*
    | -fstack-usage | -fsave-optimization-record.* | -foptimization-record-.* | -fopt-info.*
    | -ftest-coverage | -fdump-.*
    | -fcallgraph-info.* | -fcrash-diagnostics.* | -fproc-stat-report.* | -fmodule-output.*
    | -fmodules-cache-path=.* | -fdeps-.* | -fmodule-mapper=.* | -fthin-link-bitcode=.*
    | -fdiagnostics-.* | -f(?:no-)?color-diagnostics | -fembed-bitcode.* | -emit-llvm
    | -fpch-.* | -fno-pch-timestamp
    | --param=.* | --?specs=.* | -[Ll].+ | -stats-file=.* | --warning-suppression-mappings=.*
    | -fpass-plugin=.*compiler-opt\.so | -(?:fno-)?integrated-cc1""",
    re.VERBOSE,
)
# These change the linked bytes, but the model link sets them itself or has no runtime for them.
_AS_BUILT = re.compile(
    r"""-f(?:no-)?(?:function-sections | data-sections | unique-section-names | fat-lto-objects
    | whole-program-vtables | virtual-function-elimination | profile-arcs | coverage-.*)
    | -pg? | --?coverage""",
    re.VERBOSE,
)
_LTO = re.compile(r"-flto(=.*)?|-fno-lto")
ML_INLINER_OPTION = re.compile(
    r"--?(enable-ml-inliner|ml-inliner|inliner-interactive|training-log)"
)


class Unusable(Exception):
    """An entry that is not a C or C++ compile, with the reason."""


@dataclasses.dataclass(frozen=True)
class Compile:
    """A compile command, taken apart.

    Attributes:
        compiler: The program, without its launchers.
        flags: What shapes the code, without input, output, language or optimisation level.
        language: The value for `-x`.
        output: The object file, as the build names it, or "".
        level: The build's last `-O` option, without the dash.
        lto: The kind of LTO that its object is for.
        as_built: More flags that shape the code, which only the build's own link can take.
        source: The source as the command spells it, which is what `__FILE__` gives.
    """

    compiler: str
    flags: tuple[str, ...]
    language: str
    output: str
    level: str
    lto: stages.LtoMode
    as_built: tuple[str, ...] = ()
    source: str = ""

    @property
    def cross_target(self) -> str:
        """The triple in the compiler's name, as in `arm-none-eabi-gcc`, or ""."""
        match = _COMPILER.fullmatch(Path(self.compiler).name)
        return match[1] if match and match[1] and "-" in match[1] else ""


def parse(entry: database.Entry) -> Compile:
    """Takes an entry's command apart, or raises `Unusable`."""
    compiler, *rest = without_launchers(entry.arguments)
    if Path(compiler).name.removesuffix(".exe") in ("cl", "clang-cl"):
        raise Unusable("a Windows (cl) command; only ELF and WebAssembly are supported")
    if "-cc1" in rest[:1]:
        raise Unusable("an internal step of the compiler")
    flags: list[str] = []
    as_built: list[str] = []
    language, output, level, source = "", entry.output, "O0", str(entry.file)
    lto: stages.LtoMode = "none"
    stream = _unwrapped(expand_response_files(rest, entry.directory))

    def value() -> str:
        return next(stream, ("", False))[0]

    for argument, for_frontend in stream:
        wrap = _for_frontend if for_frontend else _for_driver
        if argument in NO_CODE_OPTIONS:
            raise Unusable(f"generates no code ({argument})")
        if argument == "-emit-pch":
            raise Unusable("a precompiled header")
        if argument in _DROPPED_WITH_VALUE:
            value()
        elif argument in _KEPT_WITH_VALUE:
            flags += wrap([argument, value()])
        elif argument == "-mllvm":
            if not ML_INLINER_OPTION.match(option := value()):
                flags += wrap([argument, option])
        elif argument in ("-include", "-include-pch"):
            flags += _include(argument, value(), entry.directory)
        elif argument.startswith("-x"):
            language = argument[2:] or value()
        elif argument.startswith("-o"):
            output = argument[2:] or value()
        elif argument.startswith("-O"):
            level = argument[1:] if argument != "-O" else "O1"
            flags += ["-ffast-math"] if argument == "-Ofast" else []
        elif _LTO.fullmatch(argument):
            lto = lto_of([argument])
        elif _AS_BUILT.fullmatch(argument):
            as_built += wrap([argument])
        elif _DROPPED.fullmatch(argument):
            continue
        elif for_frontend or (argument.startswith("-") and argument != "--"):
            flags += wrap([argument])
        elif _is_source(argument, entry):
            source = argument
    language = _language(entry.file, language, is_cxx_driver="++" in Path(compiler).name)
    return Compile(compiler, tuple(flags), language, output, level, lto, tuple(as_built), source)


def _is_source(word: str, entry: database.Entry) -> bool:
    path = entry.directory / word
    return path.name == entry.file.name and path.resolve() == entry.file.resolve()


def lto_of(words: Sequence[str]) -> stages.LtoMode:
    """Returns the LTO mode that a compiler's arguments ask for."""
    last = ["-fno-lto", *filter(_LTO.fullmatch, words)][-1]
    return "none" if last == "-fno-lto" else "thin" if last == "-flto=thin" else "full"


def without_launchers(arguments: Sequence[str]) -> list[str]:
    """Returns a command without the ccache, distcc or the like before its compiler."""
    words = list(arguments)
    if not words:
        raise Unusable("the command is empty, or has an unclosed quote")
    if Path(words[0]).name == "compiler-opt" and "--" in words[:-1]:
        return without_launchers(words[words.index("--") + 1 :])
    is_prefix = Path(words[0]).name in _LAUNCHERS or re.match(r"\w+=", words[0])
    if is_prefix and words[1:] and not words[1].startswith("-"):
        return without_launchers(words[1:])
    return words


def expand_response_files(arguments: Sequence[str], directory: Path) -> list[str]:
    """Replaces each `@file` by the arguments in it."""
    return _expand(arguments, directory, depth=0, budget=[MAX_ARGUMENTS])


def _expand(arguments: Sequence[str], directory: Path, depth: int, budget: list[int]) -> list[str]:
    budget[0] -= len(arguments)  # One count for the whole recursion.
    if depth > MAX_RESPONSE_DEPTH or budget[0] < 0:
        raise Unusable(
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
            words = shlex.split(storage.decode(path, storage.read_bytes(path, 1 << 24)))
        except (errors.InputError, ValueError) as error:
            raise Unusable(f"cannot read a response file: {error}") from None
        expanded += _expand(words, directory, depth + 1, budget)
    return expanded


def _unwrapped(arguments: Sequence[str]) -> Iterator[tuple[str, bool]]:
    """Yields each argument, and whether it was wrapped so as to bypass the driver."""
    stream = iter(arguments)
    for argument in stream:
        if argument == "-Xclang":
            yield next(stream, ""), True
        elif argument == "-Xpreprocessor" or argument.startswith("-Wp,"):
            words = argument.split(",")[1:] or [next(stream, "")]
            # Here, unlike in the driver, these two take a file name.
            yield from (("-MF" if word in ("-MD", "-MMD") else word, False) for word in words)
        else:
            yield argument, False


def _for_driver(arguments: list[str]) -> list[str]:
    return arguments


def _for_frontend(arguments: list[str]) -> list[str]:
    return [word for argument in arguments for word in ("-Xclang", argument)]


def _include(option: str, name: str, directory: Path) -> list[str]:
    """Includes a header as text: a precompiled one is tied to its compiler and its flags."""
    if option == "-include-pch":
        name = name.removesuffix(".pch").removesuffix(".gch")
        if not (directory / name).is_file():
            return []
    return _for_frontend(["-include", name])  # The driver would swap in NAME.gch.


def _language(file: Path, stated: str, is_cxx_driver: bool) -> str:
    if stated in _LANGUAGES and file.suffix not in _HEADER_SUFFIXES:
        return stated
    if stated.endswith("header") or file.suffix in _HEADER_SUFFIXES:
        raise Unusable("a header")
    if stated.startswith("assembler") or file.suffix in (".s", ".S", ".sx", ".asm"):
        raise Unusable("assembly")
    if file.suffix in (".o", ".obj", ".a", ".so", ".lo"):
        raise Unusable("a link step")
    if stated not in ("", "none") or file.suffix not in SOURCE_SUFFIXES:
        raise Unusable("not C or C++")
    return "c" if file.suffix in C_SUFFIXES and not is_cxx_driver else "c++"
