"""The Linux kernel, which relies on inlining in more ways than any other program."""

import re
import shutil
import subprocess
from pathlib import Path

from benchmarks import harness
from benchmarks.products import building
from compiler_opt.support import errors, storage
from compiler_opt.toolchain import process

_IMAGE = "arch/x86/boot/bzImage"
_SAME_EACH_TIME = {
    "KBUILD_BUILD_TIMESTAMP": "2023-01-01",
    "KBUILD_BUILD_USER": "benchmark",
    "KBUILD_BUILD_HOST": "benchmark",
    "KBUILD_BUILD_VERSION": "1",
}


def _source(bench: harness.Bench) -> Path:
    """Unpacks what Debian's package linux-source installs, once."""
    source = bench.work / "sources/linux-source"
    if not source.is_dir():
        archives = sorted(Path("/usr/src").glob("linux-source-*.tar.xz"))
        if not archives:
            raise errors.Error("/usr/src has no kernel. Install the package linux-source.")
        with storage.replacing(source) as draft:
            draft.mkdir()
            process.run(["tar", "-xf", archives[-1], "--strip-components=1"], cwd=draft)
    return source


def _build(bench: harness.Bench, source: Path, folder: Path, flag: str) -> None:
    """Builds from clean, and leaves all that was said in build.log."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    make = ["make", "-s", f"-C{source}", f"O={folder}", "ARCH=x86", f"LLVM={bench.clang.home}/"]
    process.run([*make, "tinyconfig"])
    # Stock clang 22 makes a mismatch of its own, which would end the build.
    process.run([source / "scripts/config", "-e", "SECTION_MISMATCH_WARN_ONLY"], cwd=folder)
    command = [*make, f"-j{bench.jobs}", f"KCFLAGS={flag}", "bzImage"]
    with process.start(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, env=_SAME_EACH_TIME
    ) as child:
        said = child.communicate()[0]
    if child.returncode:
        raise process.failure(command, child.returncode, said)
    storage.write(folder / "build.log", said)


def _warnings(folder: Path) -> set[str]:
    """Returns the compiler's, the linker's, objtool's and modpost's warnings, without offsets."""
    lines = (folder / "build.log").read_text().splitlines()
    return {re.sub(r"\+0x\w+", "", line) for line in lines if "warning:" in line.lower()}


def kernel(bench: harness.Bench) -> None:
    """Builds Linux's tinyconfig with and without the shipped policy, and compares the warnings."""
    source = _source(bench)
    stock, advised = (bench.work / f"kernel-{bench.clang.major}" / n for n in ("stock", "flags"))
    if not (stock / "build.log").exists():
        _build(bench, source, stock, "")
    _build(bench, source, advised, bench.flag())
    rows: list[list[object]] = [["Build", "vmlinux", "bzImage", "Warnings", "Section mismatches"]]
    for name, folder in (("Stock clang", stock), ("With the flag", advised)):
        sizes = building.linked_size(bench, folder / "vmlinux"), (folder / _IMAGE).stat().st_size
        warnings = _warnings(folder)
        mismatches = sum("section mismatch" in warning for warning in warnings)
        rows.append([name, *(f"{n:,}" for n in sizes), len(warnings) - mismatches, mismatches])
    bench.show("Linux", rows)
    if new := _warnings(advised) - _warnings(stock):
        raise errors.Error("\n".join(["The policy adds warnings:", *sorted(new)]))
    if (stock / _IMAGE).read_bytes() == (advised / _IMAGE).read_bytes():
        raise errors.Error("The flag changed nothing in the kernel, so this shows nothing.")
