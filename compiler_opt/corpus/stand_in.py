"""The flags with which our clang stands in for the compiler that a build names."""

import functools
import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from compiler_opt.project import arguments, words
from compiler_opt.support import errors
from compiler_opt.toolchain import machines, process

_NAME = re.compile(r"(?:(.+)-)?(gcc|g\+\+|cc|c\+\+|clang|clang\+\+)(?:-[\d.]+)?")
_SPECS = re.compile(r"--?specs(=.*)?")
_TARGET = re.compile(r"-target|--target=.*")
_CHOOSES_HEADERS = re.compile(
    rf"""{_SPECS.pattern} | {_TARGET.pattern} | -m(?!llvm).* | -B.* | --sysroot.* | -isysroot.*
    | -nostd(?:lib)?inc.* | --?stdlib.* | --config.* | --gcc-.* | --picolibc-.*
    | -f(?:no-)?(?:exceptions|rtti)""",
    re.VERBOSE,
)
_CLANG_HEADERS = re.compile(r"/clang/[\d.]+/include$")
_GCC_HEADERS = re.compile(r"/lib/gcc[^/]*/[^/]+/[^/]+/include(-fixed)?$")


def options(
    clang: Path, command: arguments.Compile, given: Sequence[words.Option], directory: Path
) -> list[words.Option]:
    """Returns `given` with the compiler's own machine and headers, or raises `CommandError`."""
    name = command.compiler
    program = shutil.which(str(directory / name) if "/" in name else name)
    asked = [o for o in given if _CHOOSES_HEADERS.fullmatch(o.name) and not o.for_frontend]
    if program:
        language = "c" if command.language in ("c", "cpp-output") else "c++"
        first = _installed(clang, program, tuple(asked), language, directory)
    else:
        first = _absent(clang, name, any(_TARGET.fullmatch(option.name) for option in asked))
    return [*words.options(first), *(o for o in given if not _SPECS.fullmatch(o.name))]


def _absent(clang: Path, name: str, has_target: bool) -> tuple[str, ...]:
    """Goes by the name of a compiler that cannot be asked."""
    match = _NAME.fullmatch(Path(name).name)
    if has_target or (match and not match[1]):
        return ()
    if match and "clang" in match[2]:
        return (_target_flag(clang, name, match[1]),)
    raise errors.CommandError(
        f"the compiler {name} is not installed, so its machine and headers are unknown; "
        "put it on the PATH"
    )


@functools.cache
def _installed(
    clang: Path, program: str, asked: tuple[words.Option, ...], language: str, directory: Path
) -> tuple[str, ...]:
    match = _NAME.fullmatch(Path(program).name)
    if match and not match[1]:
        if Path(program).resolve() == clang.resolve():
            return ()
        is_elsewhere = any(_SPECS.fullmatch(o.name) or _TARGET.fullmatch(o.name) for o in asked)
        if not is_elsewhere and _system(_machine(program)) == _system(_machine(str(clang))):
            return ()
    triple = _machine(program)
    probe = [program, *words.flatten(asked), "-E", "-dM", "-v", "-x", language, os.devnull]
    answer = process.run(probe, cwd=directory, env={"LC_ALL": "C"}, timeout=60)
    flags = [_target_flag(clang, program, triple), *_header_flags(answer.stderr)]
    if home := re.search(r"^InstalledDir: (.+)", answer.stderr, re.MULTILINE):
        flags.append(f"--config-user-dir={home[1]}")  # A vendor's clang keeps its defaults there.
    if "__ARM_SIZEOF_MINIMAL_ENUM 1" in answer.stdout:
        flags.append("-fshort-enums")
    return tuple(flags)


@functools.cache
def _machine(program: str) -> str:
    try:
        said = process.run([program, "-dumpmachine"], timeout=60).stdout.strip()
    except errors.CommandError:
        said = ""
    if not re.fullmatch(r"[\w.-]+", said):
        raise errors.CommandError(
            f"the compiler {program} does not name its machine with -dumpmachine, as clang and "
            "GCC do; configure the build with one of those"
        )
    return said


def _system(triple: str) -> tuple[str, bool]:
    """Returns what two triples for one machine share, however their vendors spell them."""
    return triple.partition("-")[0], "linux" in triple and "android" not in triple


def _target_flag(clang: Path, compiler: str, triple: str) -> str:
    if not machines.can_compile(clang, triple):
        raise errors.CommandError(
            f"the compiler {compiler} is for {triple}, for which {clang.name} makes no ELF or "
            "WebAssembly objects; pass a --clang that does"
        )
    return f"--target={triple}"


def _header_flags(said: str) -> list[str]:
    listing = said.partition("<...> search starts here:")[2].partition("End of search")[0]
    flags = ["-nostdlibinc"]
    for folder in (os.path.normpath(line.strip()) for line in listing.strip().splitlines()):
        if _CLANG_HEADERS.search(folder):
            continue  # They have the include guards of ours, and would hide the C library's.
        # GCC's own stddef.h and intrinsics only fill in for those that clang lacks.
        is_cxx = "/c++" in folder and not _GCC_HEADERS.search(folder)
        flags += ["-cxx-isystem" if is_cxx else "-idirafter", folder]
    return flags
