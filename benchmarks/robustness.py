"""Large corpora, killed runs and clusters."""

import contextlib
import json
import random
import subprocess
import sys
import time
from concurrent import futures
from pathlib import Path

from benchmarks import harness
from compiler_opt.labels import runs
from compiler_opt.policy import location, policy_file
from compiler_opt.support import errors, parallel, storage
from compiler_opt.toolchain import process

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


def scale(bench: harness.Bench) -> None:
    """Extracts and trains on 500 and on 5,000 generated modules, with a budget of one minute."""
    rows: list[list[object]] = [
        [
            "Modules",
            "Extraction, s",
            "ms a module",
            "Again, s",
            "First policy, s",
            "Training ends, s",
            "Peak MB",
            "Linked",
        ]
    ]
    for count in (500, 5000):
        sources, corpus, run = (
            _generate(bench.fresh("scale/src"), count),
            bench.fresh("scale/corpus"),
            bench.fresh("scale/run"),
        )
        first, again = (bench.run("corpus", sources, "--out", corpus) for _ in range(2))
        with futures.ThreadPoolExecutor(1) as pool:
            started = time.monotonic()
            training = pool.submit(
                bench.run, "train", corpus, "--out", run, "--minutes", 1, *harness.FROM_NOTHING
            )
            while not (run / location.FILE_NAME).exists() and not training.done():
                time.sleep(0.2)
            appeared, done = time.monotonic() - started, training.result()
        times = (first.seconds, 1000 * first.seconds / count, again.seconds, appeared, done.seconds)
        rows.append(
            [count, *map(round, times), round(done.megabytes), harness.percent(done.ratio())]
        )
    bench.show("Scale", rows)


def _compilers_of(folder: Path) -> list[str]:
    """Returns the running processes whose command names a file in `folder`."""
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            found += [path.parent.name] * (bytes(folder) in path.read_bytes())
    return found


def kills(bench: harness.Bench) -> None:
    """Kills one training command with SIGKILL at 20 random times, then lets it end."""
    from compiler_opt.train import checkpoint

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
            time.sleep(
                dice.uniform(*(2, 8) if kill < 8 else (9, 24))
            )  # The early ones hit the set-up.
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
    header = [
        "Kills",
        "Compilers left",
        "Damaged files",
        "Iterations lost",
        "Iterations before the last run",
        "After it",
        "Linked",
    ]
    bench.show(
        "Kills",
        [
            header,
            [
                _KILLS,
                survivors,
                damaged,
                setbacks,
                iteration,
                done.value["iterations"],
                harness.percent(done.ratio()),
            ],
        ],
    )


def cluster(bench: harness.Bench) -> None:
    """The same training on the local pool, and on a Dask worker for each core, on loopback."""
    folder, jobs = bench.fresh("cluster"), parallel.default_jobs()
    folder.mkdir()
    corpora = map(bench.corpus, bench.chosen(["muparser"]))
    words = ["train", *corpora, "--minutes", 60, *harness.FROM_NOTHING]
    words += harness.params("Schedule.iterations=2")
    local = bench.run(*words, "--out", folder / "local")
    with contextlib.ExitStack() as stack:
        file = folder / "scheduler.json"
        common = [
            "--host=127.0.0.1",
            "--no-dashboard",
            "--dashboard-address=127.0.0.1:0",
            f"--scheduler-file={file}",
        ]
        worker = ["worker", "--nthreads=1", "--no-nanny", f"--local-directory={folder}"]
        for role in [["scheduler", "--port=0"], *[worker] * jobs]:
            command = [sys.executable, "-m", "dask", *role, *common]
            stack.enter_context(process.start(command, stdout=None, stderr=subprocess.DEVNULL))
        time.sleep(8)
        address = json.loads(file.read_text())["address"]
        remote = bench.run(*words, "--out", folder / "remote", "--scheduler", address)
    policies = [(folder / name / location.FILE_NAME).read_bytes() for name in ("local", "remote")]
    spent = local.value["seconds_by_phase"]
    compiling = spent["compiling"] + spent["probing"]
    bench.show(
        "A cluster",
        [
            [
                "Local, s",
                "Dask, s",
                "Overhead",
                "Same policy",
                "The learner's share",
                "Cores that it can feed",
            ],
            [
                round(local.seconds),
                round(remote.seconds),
                harness.percent(remote.seconds / local.seconds),
                "yes" if policies[0] == policies[1] else "NO",
                f"{spent['learning'] / (spent['learning'] + compiling):.1%}",
                round(jobs * compiling / spent["learning"]),
            ],
        ],
    )
