"""Compiling one source to bitcode from before inlining."""

import functools
import os
import re
import shutil
from pathlib import Path

from compiler_opt.corpus import frontend_flags, sources
from compiler_opt.project import arguments
from compiler_opt.support import errors
from compiler_opt.toolchain import process

# Use lists are kept because their order sways the optimiser: without them, the bitcode would not
# compile to the very object that the source does.
_EMIT_BITCODE = ("-c", "-emit-llvm", "-Xclang", "-disable-llvm-passes")
_KEEP_USE_LISTS = ("-Xclang", "-emit-llvm-uselists")
_COVERAGE = ("--coverage", "-coverage", "-fprofile-arcs")
_SPLITS_MODULE = re.compile(r"-fwhole-program-vtables|-fsplit-lto-unit|-fsanitize=.*cfi.*")
_REJECTED_FLAG = re.compile(
    r"error: (?:unknown argument:?|unsupported option|unsupported argument '[^']*' to option"
    r"|the clang compiler does not support|invalid value '[^']*' in) '([^']+)'"
)


def compile_source(
    clang: Path,
    source: sources.Source,
    command: arguments.Compile,
    level: str,
    line_tables: bool,
    output: Path,
    as_built: bool = False,
) -> frontend_flags.Product:
    """Writes the bitcode of `source` to `output`, and other files only beside it.

    With `as_built` and the build's own `level`, the bitcode compiles to the build's own object,
    debug information aside. Without, it is made for the model link.
    """
    flags = [*_cross_flags(command, source.directory), *command.flags, f"-{level}"]
    flags += [] if command.lto == "none" else [f"-flto={command.lto}"]
    flags += ["-gline-tables-only"] if line_tables else []
    flags += _as_built(command, source.directory) if as_built else frontend_flags.SECTION_FLAGS
    flags += ["-Wno-everything", "-Qunused-arguments"]
    depfile = output.with_suffix(".d")
    tail = [*_EMIT_BITCODE, *_KEEP_USE_LISTS, "-fno-crash-diagnostics"]
    tail += ["-MD", "-MT", "module", "-MF", str(depfile), "-o", str(output)]
    tail += ["-x", command.language, command.source if as_built else str(source.file)]
    dropped: list[str] = []
    while True:
        try:
            _emit(clang, [*flags, *tail], source.directory)
            break
        except errors.CommandError as error:
            named = _REJECTED_FLAG.findall(error.stderr)
            rejected = [flag for flag in flags if any(_is_option(flag, name) for name in named)]
            if not rejected:
                raise
            dropped += rejected
            flags = _without(flags, rejected)
    inputs = _read_depfile(depfile) if depfile.exists() else [str(source.file)]
    return frontend_flags.Product(
        frontend_flags.from_driver(clang, tuple(flags), source.directory, as_built),
        tuple(str(source.directory / name) for name in inputs),
        tuple(dropped),
    )


def _as_built(command: arguments.Compile, directory: Path) -> list[str]:
    flags = [flag for flag in command.as_built if flag not in _COVERAGE]
    if len(flags) < len(command.as_built):
        # The program holds the name of its counters' file. The notes' file is not written.
        counters = (directory / (command.output or Path(command.source).name)).with_suffix(".gcda")
        flags += ["-fprofile-arcs", "-Xclang", f"-coverage-data-file={counters}"]
    return flags


def _emit(clang: Path, words: list[str], directory: Path) -> None:
    if "-flto=thin" in words and any(map(_SPLITS_MODULE.fullmatch, words)):
        # ThinLTO's writer would split the module in two, which clang cannot read back.
        words = [w for w in frontend_flags.plan(clang, words, directory) if w != "-flto=thin"]
    process.run([clang, *words], cwd=directory)


def _is_option(flag: str, name: str) -> bool:
    return flag == name or (name.endswith("=") and flag.startswith(name))


def _without(flags: list[str], rejected: list[str]) -> list[str]:
    return [
        flag
        for flag, following in zip(flags, [*flags[1:], ""], strict=True)
        if flag not in rejected and not (flag == "-Xclang" and following in rejected)
    ]


def _read_depfile(path: Path) -> list[str]:
    text = os.fsdecode(path.read_bytes()).replace("\\\n", " ").removeprefix("module:")
    words = re.findall(r"(?:\\[ #]|[^ \n])+", text)
    return [re.sub(r"\\([ #])", r"\1", word).replace("$$", "$") for word in words]


def _cross_flags(command: arguments.Compile, directory: Path) -> list[str]:
    """Returns the flags that make clang stand in for a cross compiler."""
    if not command.cross_target:
        return []
    flags = [f"--target={command.cross_target}"]
    if "clang" in Path(command.compiler).name:
        return flags
    compiler = str(directory / command.compiler) if "/" in command.compiler else command.compiler
    if not shutil.which(compiler):
        raise errors.CommandError(
            f"the cross compiler {compiler} is not installed, and its headers are needed"
        )
    machine = tuple(f for f in command.flags if re.match(r"-m(?!llvm)|--sysroot=|-nostdinc", f))
    return [*flags, *_ask_gcc(compiler, machine, command.language)]


@functools.cache
def _ask_gcc(compiler: str, machine_flags: tuple[str, ...], language: str) -> tuple[str, ...]:
    """Returns flags for a GCC's system headers, and for the size of its enums."""
    probe = [compiler, *machine_flags, "-E", "-dM", "-v", "-x", language, os.devnull]
    answer = process.run(probe, env={"LC_ALL": "C"}, timeout=60)
    listing = answer.stderr.partition("<...> search starts here:")[2].partition("End of search")[0]
    flags = ["-nostdlibinc"]
    for folder in (os.path.normpath(line.strip()) for line in listing.strip().splitlines()):
        # GCC's own stddef.h and intrinsics only fill in for those that clang lacks.
        is_builtin = re.search(r"/lib/gcc[^/]*/[^/]+/[^/]+/include(-fixed)?$", folder)
        flags += ["-isystem" if "/c++" in folder and not is_builtin else "-idirafter", folder]
    if "__ARM_SIZEOF_MINIMAL_ENUM 1" in answer.stdout:
        flags.append("-fshort-enums")
    return tuple(flags)
