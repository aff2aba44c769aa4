"""Finding a clang, and the lld and LLVM headers that belong to it."""

import dataclasses
import os
import re
import shutil
from pathlib import Path

from compiler_opt.support import errors
from compiler_opt.toolchain import process

SUPPORTED_MAJORS = range(19, 24)
REFERENCE_MAJOR = 22


def install_command(major: int = REFERENCE_MAJOR, banner: str = "") -> str:
    """Returns the command that installs clang, lld and LLVM's headers on this machine."""
    if shutil.which("apt-get") and "conda-forge" not in banner:
        return f"sudo apt-get install clang-{major} lld-{major} llvm-{major}-dev"
    return f"conda install -c conda-forge clangxx={major} lld={major} llvmdev={major}"


@dataclasses.dataclass(frozen=True)
class Clang:
    """A clang that runs and is of a supported version.

    Attributes:
        path: The program.
        version: For example "22.1.8".
        banner: The first line of `--version`, which tells one vendor's build from another's.
        target: The default target triple.
        home: The folder of the real program, which `path` may be a link to or a wrapper of.
    """

    path: Path
    version: str
    banner: str
    target: str
    home: Path

    @property
    def major(self) -> int:
        """The LLVM release, for example 22."""
        return int(self.version.partition(".")[0])

    def headers(self) -> Path | None:
        """Returns the include folder with this release's LLVM headers, if they are installed."""
        include = self.home.parent / "include"
        try:
            config = (include / "llvm/Config/llvm-config.h").read_text()
        except OSError:
            return None
        return include if f"LLVM_VERSION_MAJOR {self.major}\n" in config else None

    def lld(self) -> Path:
        """Returns the lld beside this clang, or else any on the PATH, which will do but for LTO."""
        beside = self.home / "ld.lld"
        others = (f"ld.lld-{major}" for major in reversed(SUPPORTED_MAJORS))
        for name in (str(beside), f"ld.lld-{self.major}", "ld.lld", *others):
            if found := shutil.which(name):
                return Path(found)
        raise errors.ToolchainError(
            f"Found no lld for {self.path}, and sizes are measured by linking. "
            f"Install it: {install_command(self.major, self.banner)}"
        )


def _inspect(name: str) -> Clang:
    found = shutil.which(name)
    if not found:
        raise errors.InputError(
            f"{name}: no such program. Name a clang that exists, or install one: "
            f"{install_command()}"
        )
    try:
        text = process.run([found, "--version"], timeout=30).stdout
    except errors.CommandError as error:
        raise errors.InputError(f"{found}: {error.reason}. Name a clang that runs.") from None
    version = re.search(r"clang version (\d+\.\d+\.\d+)", text)
    target = re.search(r"^Target: (\S+)", text, re.MULTILINE)
    if not version or not target:
        raise errors.InputError(f"{found}: not a clang. Install one: {install_command()}")
    installed = re.search(r"^InstalledDir: (.+)", text, re.MULTILINE)
    home = (Path(installed[1], "clang") if installed else Path(found)).resolve().parent
    clang = Clang(Path(found).absolute(), version[1], text.splitlines()[0], target[1], home)
    if clang.major not in SUPPORTED_MAJORS or clang.banner.startswith("Apple"):
        raise errors.InputError(
            f"{found}: {clang.banner} is not supported; LLVM's clang {SUPPORTED_MAJORS[0]} to "
            f"{SUPPORTED_MAJORS[-1]} is. Install one: {install_command()}"
        )
    return clang


def find(name: str | None = None, prefer_major: int | None = None) -> Clang:
    """Returns the clang called `name`, or $COMPILER_OPT_CLANG, or the best one on the PATH.

    Args:
        name: A program's name or path.
        prefer_major: A release to try first, such as the one that made a corpus.
    """
    if name := name or os.environ.get("COMPILER_OPT_CLANG"):
        return _inspect(name)
    names = [f"clang-{prefer_major}"] if prefer_major else []
    names += ["clang", *(f"clang-{major}" for major in reversed(SUPPORTED_MAJORS))]
    for candidate in names:
        try:
            return _inspect(candidate)
        except errors.InputError:
            continue
    raise errors.ToolchainError(
        f"Found no clang {SUPPORTED_MAJORS[0]} to {SUPPORTED_MAJORS[-1]} on the PATH. "
        f"Name one with --clang, or install one: {install_command()}"
    )
