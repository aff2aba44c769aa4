"""Whether a run survives being killed at any time."""

import contextlib
import random
import subprocess
import time
from pathlib import Path

from benchmarks import harness
from compiler_opt.labels import runs
from compiler_opt.policy import location, policy_file
from compiler_opt.support import errors, storage
from compiler_opt.toolchain import process
from compiler_opt.train import checkpoint

_KILLS = 20


def _generate(folder: Path, count: int) -> Path:
    """Writes C modules that share a header, each with some twenty inlining decisions."""
    dice = random.Random(0)
    storage.write(folder / "shared.h", "int sink(int);\n")
    for number in range(count):
        lines = ['#include "shared.h"']
        for index in range(6):
            calls = " + ".join(f"sink(x + {dice.randrange(99)})" for _ in range(dice.randint(1, 6)))
            uses = " ^ ".join(f"f{dice.randint(0, index)}(x * {n + 2})" for n in range(3))
            lines.append(f"static int f{index}(int x) {{ return {calls}; }}")
            lines.append(f"int m{number}_{index}(int x) {{ return {uses}; }}")
        (folder / f"m{number}.c").write_text("\n".join(lines))
    entries = [
        {"directory": ".", "file": f"m{n}.c", "command": f"cc -Oz -fPIC -c m{n}.c"}
        for n in range(count)
    ]
    storage.write_json(folder / "compile_commands.json", entries)
    return folder


def _compilers_of(folder: Path) -> list[str]:
    """Returns the running processes whose command names a file in `folder`."""
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            found += [path.parent.name] * (bytes(folder) in path.read_bytes())
    return found


def kills(bench: harness.Bench) -> None:
    """Kills one training command with SIGKILL at 20 random times, then lets it end."""
    sources, run, dice = (
        _generate(bench.fresh("kills/src"), 12),
        bench.fresh("kills/run"),
        random.Random(0),
    )
    words = ["train", str(sources), "--out", str(run), "--minutes", "0.4", *harness.FROM_NOTHING]
    survivors = damaged = setbacks = iteration = 0
    for kill in range(_KILLS):
        with process.start(
            [*harness.COMMAND, *words], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        ) as child:
            # The early ones hit the set-up.
            time.sleep(dice.uniform(*(2, 8) if kill < 8 else (9, 24)))
            if child.poll():
                raise errors.Error(f"The command failed after {kill} kills.")
            child.kill()
        time.sleep(0.2)
        survivors += len(_compilers_of(run.parent))
        try:
            if state := checkpoint.load(run):
                setbacks, iteration = setbacks + (state.iteration < iteration), state.iteration
                runs.load(run)
            list(map(policy_file.load, run.rglob(location.FILE_NAME)))
        except errors.Error:
            damaged += 1
    done = bench.run(*words)
    faults = {"Compilers left": survivors, "Damaged files": damaged, "Iterations lost": setbacks}
    figures = {**faults, "Iterations before": iteration, "At the end": done.value["iterations"]}
    bench.show("Kills", [[*figures], [*figures.values()]])
    if any(faults.values()):
        raise errors.Error(f"A kill did harm: {faults}")
