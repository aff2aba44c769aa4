"""Policies in the projects' own builds: do they work, and what do they cost in time?"""

import json
import os
import re
import shlex
import statistics
import subprocess
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from benchmarks import debian, harness, projects
from compiler_opt.support import errors
from compiler_opt.toolchain import process


def _cmake_build(bench: harness.Bench, name: str, flag: str, options: str) -> Path:
    build, source = bench.fresh(f"build/{name}"), debian.fetch(name, bench.work)
    env = {**projects.compilers(bench.clang), "CFLAGS": f"-Oz {flag}", "CXXFLAGS": f"-Oz {flag}"}
    defines = [f"-D{option}" for option in f"CMAKE_BUILD_TYPE=None {options}".split()]
    process.run(["cmake", "-GNinja", "-S", source, "-B", build, *defines], env=env)
    if flag not in (build / "build.ninja").read_text():
        raise errors.Error(f"{name}: its build dropped the policy's flag.")
    process.run(["ninja", "-C", build], timeout=3600)
    return build


def leveldb_works(bench: harness.Bench) -> None:
    """Builds leveldb with `own-project`'s policy, then writes, reopens and reads a database."""
    flag = bench.flag(bench.work / "scratch/own/leveldb-0")
    build = _cmake_build(
        bench, "leveldb", flag, f"{projects.BY_NAME['leveldb'].cmake} BUILD_SHARED_LIBS=ON"
    )
    compiler, source = (
        projects.compilers(bench.clang)["CXX"],
        Path(__file__).with_name("use_leveldb.cpp"),
    )
    include = debian.fetch("leveldb", bench.work) / "include"
    link = [f"-L{build}", f"-Wl,-rpath,{build}", "-lleveldb"]
    process.run([compiler, "-Oz", flag, f"-I{include}", source, *link, "-o", build / "use"])
    said = process.run([build / "use", bench.fresh("database")]).stdout.strip()
    bench.show("leveldb, built by its own CMake", [["Program", "Says"], [source.name, said]])


def _medians(actions: Sequence[Callable[[], object]], rounds: int) -> list[float]:
    """Times the actions in turns, so that a change in the machine's speed hits all alike."""
    seconds: list[list[float]] = [[] for _ in actions]
    for _ in range(rounds):
        for action, taken in zip(actions, seconds, strict=True):
            started = time.perf_counter()
            action()
            taken.append(time.perf_counter() - started)
    return list(map(statistics.median, seconds))


def _runner(command: Sequence[str | Path], cwd: Path | None = None) -> Callable[[], object]:
    return lambda: subprocess.run(
        command, cwd=cwd, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )


def compile_time(bench: harness.Bench) -> None:
    """Compiles up to eight sources of each test project, with and without the shipped policy."""
    rows, flag, ratios = [["Project", "Heuristic, s", "Policy, s", "Ratio"]], bench.flag(), []
    for project in bench.test_projects():
        entries = json.loads(projects.configure(project, bench.work, bench.clang).read_text())
        plain = advised = 0.0
        for entry in entries[:: len(entries) // 8 + 1]:
            _, *words = entry.get("arguments") or shlex.split(entry["command"])
            command = [str(bench.clang.path), *words, "-Oz", "-o", os.devnull]
            folder = Path(entry["directory"])
            pair = _medians([_runner(command, folder), _runner([*command, flag], folder)], 3)
            plain, advised = plain + pair[0], advised + pair[1]
        ratios.append(advised / plain)
        rows.append([project.name, f"{plain:.1f}", f"{advised:.1f}", f"{ratios[-1]:.3f}"])
    bench.show(
        "Compile time from source",
        [*rows, ["**Geometric mean**", "", "", f"{statistics.geometric_mean(ratios):.3f}"]],
    )


def run_time(bench: harness.Bench) -> None:
    """Times bzip2, built with and without the shipped policy, on 5 MB of C++ source."""
    source, folder = debian.fetch("bzip2", bench.work), bench.fresh("bzip2")
    folder.mkdir()
    pattern = projects.BY_NAME["bzip2"].sources
    files = [
        path
        for path in sorted(source.glob("*.c"))
        if re.fullmatch(rf"{pattern}|bzip2\.c", path.name)
    ]
    for name, flags in (("plain", []), ("advised", [bench.flag()])):
        process.run([bench.clang.path, "-Oz", "-w", *flags, *files, "-o", folder / name])
    text = b"".join(
        map(Path.read_bytes, sorted(debian.fetch("draco", bench.work).rglob("*.[ch]*[ch]")))
    )
    (folder / "data").write_bytes((text * 9)[: 5 << 20])
    process.run([folder / "plain", "--keep", "data"], cwd=folder)
    rows = [["Job", "Heuristic, s", "Policy, s", "Ratio"]]
    for job, words in (("Compress", ["-zc", "data"]), ("Decompress", ["-dc", "data.bz2"])):
        plain, advised = _medians(
            [_runner([folder / n, *words], folder) for n in ("plain", "advised")], 9
        )
        rows.append([job, f"{plain:.3f}", f"{advised:.3f}", f"{advised / plain:.3f}"])
    bench.show("Run time of bzip2", rows)


def launcher(bench: harness.Bench) -> None:
    """The time that `cc` adds to a compile on the plugin route."""
    command = [str(bench.clang.path), "-Oz", "-x", "c", "-c", os.devnull, "-o", os.devnull]
    ways = [[*command, bench.flag()], [*harness.COMMAND, "cc", "--", *command]]
    by_flag, launched = (1000 * seconds for seconds in _medians(list(map(_runner, ways)), 31))
    rows = [
        ["An empty file", "Milliseconds"],
        ["By flag", f"{by_flag:.0f}"],
        ["By launcher", f"{launched:.0f}"],
    ]
    bench.show("The launcher", [*rows, ["**Added**", f"{launched - by_flag:.0f}"]])
