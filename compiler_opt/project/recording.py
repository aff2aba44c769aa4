"""Running a build under Bear, and keeping its commands."""

import contextlib
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from compiler_opt.project import artifacts, bear, tasks
from compiler_opt.support import errors
from compiler_opt.toolchain import process


def record(command: Sequence[str], path: Path) -> int:
    """Runs a build, writes its commands to `path`, and returns its exit status.

    An earlier recording there stays in for as long as the build keeps one of its objects.
    """
    if not shutil.which(command[0]):
        raise errors.InputError(
            f"{command[0]}: no such program. Name the command that builds, as in "
            "`compiler-opt record -- make`; before a variable, write `env`."
        )
    if not shutil.which("bear"):
        raise errors.ToolchainError(
            "Builds are recorded with Bear 3 or 4, which is not installed. Install it: "
            + ("sudo apt-get install bear" if shutil.which("apt-get") else "its package is `bear`")
        )
    earlier, objects = list[bear.Run](), dict[str, int]()
    with contextlib.suppress(errors.InputError):  # A damaged one is replaced.
        if path.exists() and (project := artifacts.read(path)):
            earlier, objects = bear.runs(path), _times(project)
    with tempfile.TemporaryDirectory(prefix="compiler-opt-") as scratch:
        events = Path(scratch, bear.FILE_NAME)
        # The build keeps the terminal, so that it gets Ctrl-C and can tidy up.
        status = subprocess.call(["bear", "intercept", "--output", events, "--", *command])
        if not (runs := bear.runs(events) if events.exists() else []):
            raise errors.ToolchainError(
                f"Bear recorded nothing of `{process.quote(command)}`, and ended with status "
                f"{status}. Check that `bear --version` says 3 or 4."
            )
    if any(_time(file) == time for file, time in objects.items()):
        again = set(runs)
        runs = [*(run for run in earlier if run not in again), *runs]
    if not any(run.task.is_driver and run.task.sources for run in runs):
        cause = "failed before it compiled anything" if status else "compiled nothing"
        raise (errors.Error if status else errors.InputError)(
            f"`{process.quote(command)}` {cause}. Clean the build first, as with `make clean` or "
            "`scons -c`, so that it runs every compile."
        )
    bear.write(path, runs)
    return status


def unseen(project: artifacts.Project, since: float) -> list[str]:
    """Returns the objects and libraries that are linked, and that no recorded command has made."""
    made = {
        tasks.canonical(task.directory, name)
        for task in project.plan.tasks
        for name in (task.output, *(task.archiving[1][:1] if task.archives else ()))
    }
    inputs = {path for one in project.artifacts for path in one.inputs}
    files = {path.partition(".members/")[0] for path in inputs - project.entries.keys()} - made
    return sorted(
        file
        for file in files
        if file.endswith(tasks.OBJECT_SUFFIXES) and Path(file).is_relative_to(project.plan.folder)
        if 0 < _time(file) < since * 1e9
    )


def _times(project: artifacts.Project) -> dict[str, int]:
    return {file: time for file in project.entries if (time := _time(file))}


def _time(file: str) -> int:
    return Path(file).stat().st_mtime_ns if Path(file).exists() else 0
