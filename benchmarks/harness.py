"""What the benchmark's parts share."""

import dataclasses
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from benchmarks import projects, publishing
from compiler_opt.support import errors
from compiler_opt.toolchain import llvm, process

COMMAND = (sys.executable, "-m", "compiler_opt")


@dataclasses.dataclass(frozen=True)
class Outcome:
    """A finished compiler-opt command.

    Attributes:
        value: What it printed for --json.
        seconds: Its wall time.
        core_minutes: Its processor time, with that of its compilers.
        megabytes: The most memory that it, or one of its compilers, held.
    """

    value: Any
    seconds: float
    core_minutes: float
    megabytes: float

    def ratio(self, size: str = "linked", part: str = "") -> float:
        """Returns the policy's size against the heuristic's, in all or in one part of a summary."""
        sizes = self.value[part] if part else self.value
        return float(sizes["policy"][size] / sizes["baseline"][size])


@dataclasses.dataclass(frozen=True)
class Bench:
    """The folder that keeps sources, corpora and runs; the clang; and what was asked for."""

    work: Path
    clang: llvm.Clang
    only: Sequence[str] = ()
    seeds: int = 3
    products: Sequence[str] = ()
    minutes: float = 5
    jobs: int = 1
    tables: dict[str, publishing.Table] = dataclasses.field(default_factory=dict)

    def chosen(self, default: Iterable[str]) -> list[projects.Project]:
        """Returns the projects to measure."""
        return [projects.BY_NAME[name] for name in self.only or default]

    def test_projects(self, language: str | None = None) -> list[projects.Project]:
        """Returns the test projects, unless others were asked for."""
        found = self.chosen(project.name for project in projects.with_role("test"))
        return [project for project in found if language in (None, project.language)]

    def corpus(self, project: projects.Project, variant: str = "", cflags: str = "") -> Path:
        """Returns a project's corpus; a `variant` has `cflags` added."""
        return projects.corpus_folder(project, self.work, self.clang, variant, cflags.split())

    def fresh(self, name: str) -> Path:
        """Returns the path of a scratch folder that does not exist yet."""
        path = self.work / "scratch" / name
        shutil.rmtree(path, ignore_errors=True)
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def run(self, *words: object, labels: Path | None = None) -> Outcome:
        """Runs a compiler-opt command, with a store of `labels` or else with an empty one."""
        command, started = [*COMMAND, *map(str, words), "--json"], time.monotonic()
        with (
            tempfile.TemporaryDirectory() as empty,
            process.start(
                command,
                stdout=subprocess.PIPE,
                stderr=None,
                env={"COMPILER_OPT_LABELS": str(labels or empty)},
            ) as child,
        ):
            printed = child.stdout.read() if child.stdout else b""
            _, status, usage = os.wait4(child.pid, 0)
            child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode:
            raise errors.Error(f"This failed: {process.quote(command)}")
        seconds, cores = time.monotonic() - started, (usage.ru_utime + usage.ru_stime) / 60
        return Outcome(
            json.loads(printed, parse_int=_whole), seconds, cores, usage.ru_maxrss / 1024
        )

    def flag(self, policy: Path | None = None, *more: str) -> str:
        """Returns what `flags` prints for a policy; for None, the shipped one."""
        options = [*(["--policy", str(policy)] if policy else []), *more]
        return process.run([*COMMAND, "flags", *options]).stdout.strip()

    def show(self, title: str, rows: Sequence[Sequence[object]]) -> None:
        """Prints a table, and keeps it for --publish."""
        self.tables[title] = [[str(cell) for cell in row] for row in rows]
        print(f"\n## {title}\n\n{publishing.markdown(self.tables[title])}", flush=True)


def _whole(digits: str) -> int | str:
    """Leaves as text an expanded size of thousands of digits, which Python refuses to read."""
    return int(digits) if len(digits) < 100 else digits


def params(*bindings: str) -> list[str]:
    """Returns the options for gin bindings."""
    return [word for binding in bindings for word in ("--gin_param", binding)]


# The shipped policy, where a run starts by default, has seen some of the projects.
FROM_NOTHING = params("Training.warm_start='heuristic'")


def percent(ratio: float) -> str:
    """Returns a ratio as a change; a saving is negative."""
    return f"{ratio - 1:+.2%}"


def mean(ratios: Iterable[float]) -> str:
    """Returns the geometric mean of some ratios as a change."""
    listed = list(ratios)
    return percent(statistics.geometric_mean(listed)) if listed else "n/a"
