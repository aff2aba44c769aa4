"""The `-cc1` arguments that compile a module's bitcode to an object."""

import dataclasses
import functools
import itertools
import os
import re
from collections.abc import Sequence
from pathlib import Path

from compiler_opt.project import arguments
from compiler_opt.toolchain import driver

THINLTO_INDEX = "-fthinlto-index="
SECTION_FLAGS = ("-ffunction-sections", "-fdata-sections")

# These write side files, or name files of the build tree or of the clang installation.
_DROPPED_WITH_VALUE = frozenset(
    """
    -o -x -main-file-name -resource-dir -dependency-file -MT -split-dwarf-file
    -split-dwarf-output -opt-record-file -stack-usage-file -serialize-diagnostic-file
    -coverage-notes-file -coverage-data-file
    """.split()
)
_DROPPED = re.compile(
    r"""-fembed-bitcode.* | -fthinlto-index=.* | --warning-suppression-mappings=.*
    | -f(?:debug|coverage)-compilation-dir=.* | -ftime-trace.* | -stats-file=.*
    | -coverage-notes-file=.* | -fpass-plugin=.*compiler-opt\.so""",
    re.VERBOSE,
)
_OPENED = frozenset({"-load", "-mlink-bitcode-file", "-mlink-builtin-bitcode"})
_WRITTEN_AT_RUN_TIME = frozenset({"-coverage-data-file", "-fprofile-instrument-path"})
_AS_BUILT = re.compile(r"-f(?:function|data)-sections|-coverage-data-file=.*")


@dataclasses.dataclass(frozen=True)
class Product:
    """What is known of a module once its bitcode is written.

    Attributes:
        flags: The `-cc1` arguments that compile the bitcode.
        inputs: The files that it was made from, headers included.
        dropped: Flags of the build that clang does not have, or that we cannot follow.
        shared_flags: The driver's flags that made it, but for the macros, so that many share them.
    """

    flags: tuple[str, ...]
    inputs: tuple[str, ...]
    dropped: tuple[str, ...] = ()
    shared_flags: tuple[str, ...] = ()


def for_recompile(
    flags: Sequence[str], thinlto_index: Path | None = None, as_built: bool = False
) -> tuple[str, ...]:
    """Returns recorded arguments in a form that writes only the object.

    Unless `as_built`, each function and variable gets a section, as the model link needs.
    """
    kept = []
    stream = iter(flags)
    for flag in stream:
        if flag in _DROPPED_WITH_VALUE:
            next(stream, None)
        elif flag == "-mllvm":
            if not arguments.ML_INLINER_OPTION.match(option := next(stream, "")):
                kept += [flag, option]
        elif not _DROPPED.fullmatch(flag) and (as_built or not _AS_BUILT.fullmatch(flag)):
            kept.append(flag)
    if thinlto_index:
        # Without the second option a module that has moved compiles, with status 0, to nothing.
        kept += [f"{THINLTO_INDEX}{thinlto_index}", "-mllvm", "-thinlto-assume-merged"]
    return tuple(kept) if as_built else (*kept, *SECTION_FLAGS)


@functools.lru_cache(maxsize=256)
def from_driver(
    clang: Path, driver_flags: tuple[str, ...], directory: Path, as_built: bool = False
) -> tuple[str, ...]:
    """Asks clang's driver what `driver_flags` mean for a bitcode input."""
    tail = ["-c", "-fintegrated-as", "-x", "ir", "-", "-o", "out.o"]
    planned = driver.plan(clang, [*driver_flags, *tail], directory)
    return tuple(word for word in for_recompile(planned, as_built=as_built) if word != "-")


def with_absolute_paths(
    flags: Sequence[str], directory: Path
) -> tuple[tuple[str, ...], list[Path]]:
    """Returns arguments that work from any folder, and the files that they have clang open."""
    changed, files = [], []
    for before, flag in zip(["", *flags], flags, strict=False):
        head, sign, name = flag.rpartition("=")
        may_be_path = before in _OPENED or (sign and ("." in name or "/" in name))
        path = directory / name
        # Unlike Path's, this test takes a value that is too long to be a name.
        if may_be_path and head not in _WRITTEN_AT_RUN_TIME and os.path.isfile(path):  # noqa: PTH113
            flag = f"{head}{sign}{path}"
            files.append(path)
        changed.append(flag)
    return tuple(changed), files


def ignored(flags: Sequence[str]) -> tuple[str, ...]:
    """Returns the arguments that shape the code of a source, but not that of its bitcode."""
    is_single = ("-mthread-model", "single") in itertools.pairwise(flags)
    is_arm = triple(flags).startswith(("arm", "thumb"))
    return ("-mthread-model single",) if is_single and is_arm else ()


def triple(flags: Sequence[str]) -> str:
    """Returns the target triple that arguments of `-cc1` or of the driver name, or ""."""
    if "-triple" in flags[:-1]:
        return flags[flags.index("-triple") + 1]
    named = re.findall(r"(?:^|\0)(?:--target=|-target\0)([^\0]+)", "\0".join(flags))
    return str(named[-1]) if named else ""
