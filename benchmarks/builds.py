"""What the shipped policy costs in compile time."""

import json
import os
import shlex
import statistics
import subprocess
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from benchmarks import harness, projects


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
