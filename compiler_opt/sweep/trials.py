"""Sweeps: training once for each combination of gin values and seeds."""

import dataclasses
import json
import math
import random
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from compiler_opt.builds import session
from compiler_opt.support import console, errors, gin_config, storage
from compiler_opt.toolchain import process
from compiler_opt.train import settings, trainer

FORMAT_VERSION = 1
RESULT_FILE = "trial.json"

_MARKER = ".compiler-opt-sweep"
_MOST_TRIALS = 10_000
_GRACE_SECONDS = 1800  # Beyond its budget, after which a trial counts as hung.

Bindings = dict[str, str]


@dataclasses.dataclass(frozen=True)
class Trial:
    """One run of a sweep.

    Attributes:
        bindings: Its gin values.
        seed: Its seed.
        folder: Its run.
        linked_vs_heuristic: On the modules that it never learned from; None if it failed.
        error: Why it failed.
    """

    bindings: Bindings
    seed: int
    folder: Path
    linked_vs_heuristic: float | None = None
    error: str = ""


def parse_axis(text: str) -> tuple[str, list[str]]:
    """Takes `K=V1,V2` apart, leaving alone the commas within brackets and quotes."""
    name, _, rest = text.partition("=")
    values, depth, quote = [""], 0, ""
    for character in rest:
        if character == "," and not depth and not quote:
            values.append("")
            continue
        values[-1] += character
        if character in "'\"" and quote in ("", character):
            quote = "" if quote else character
        elif not quote:
            depth += (character in "([{") - (character in ")]}")
    values = [value.strip() for value in values]
    if not name.strip() or not all(values) or depth or quote:
        raise errors.InputError(f"--grid {text}: write it as Name.parameter=VALUE,VALUE.")
    return name.strip(), list(dict.fromkeys(values))


def combinations(grid: Sequence[str], samples: int | None) -> list[Bindings]:
    """Returns the whole grid, or `samples` points of it, the same ones each time."""
    axes = dict(map(parse_axis, grid))
    if len(axes) < len(grid):
        raise errors.InputError("--grid names one setting twice. Give all its values in one.")
    total = math.prod(map(len, axes.values()))
    wanted = min(samples or total, total)
    if wanted > _MOST_TRIALS:
        raise errors.InputError(f"The grid has {total:,} points. Draw fewer with --samples.")
    draws, numbers = random.Random(0), dict.fromkeys(range(total) if wanted == total else ())
    while len(numbers) < wanted:
        numbers[draws.randrange(total)] = None
    points = []
    for number in numbers:
        point = {}
        for name, values in reversed(axes.items()):
            number, index = divmod(number, len(values))
            point[name] = values[index]
        points.append(dict(reversed(point.items())))
    return points


def sweep(job: trainer.Job, points: Sequence[Bindings], seeds: Sequence[int]) -> list[Trial]:
    """Runs each trial that `job.out` does not hold yet, each in a process of its own."""
    out, common = job.out.absolute(), settings.Settings.parse(job.gin_files, job.gin_params)
    for name in points[0]:  # A bad value fails its own trial, but a bad name would fail them all.
        gin_config.parse(job.gin_files, [*job.gin_params, f"{name}=None"])
    if not common.training.held_out_fraction and not common.training.validation_projects:
        console.note("No modules are held out, so trials are ranked on what they trained on.")
    with storage.owning(out, _MARKER, "sweep"):
        with session.start(
            dataclasses.replace(job.setup, scheduler=None), out / "corpus"
        ) as opened:
            corpora = opened.corpus.folders
        setup = dataclasses.replace(job.setup, inputs=corpora, baselines=out / "baselines")
        shared = dataclasses.replace(job, setup=setup)
        identity = [*map(str, corpora), *map(gin_config.read, job.gin_files), *job.gin_params]
        identity += [*setup.link_command, *setup.extraction.artifacts]
        trials = []
        for point in points:
            for seed in seeds:
                name = storage.digest(*identity, json.dumps(point, sort_keys=True))[:8]
                trials.append(Trial(point, seed, out / "trials" / f"{name}-seed{seed}"))
        return [_run(shared, trial, f"{n}/{len(trials)}") for n, trial in enumerate(trials, 1)]


def _run(job: trainer.Job, trial: Trial, count: str) -> Trial:
    result, error = trial.folder / RESULT_FILE, ""
    bindings = [f"{name}={value}" for name, value in trial.bindings.items()]
    if not result.exists():
        console.note(f"Trial {count}: {' '.join(bindings)}, seed {trial.seed}")
        setup = job.setup
        order: dict[str, Any] = {
            "setup": [
                list(map(str, setup.inputs)),
                setup.clang,
                setup.route,
                setup.jobs,
                setup.scheduler,
                list(setup.link_command),
            ],
            "artifacts": setup.extraction.artifacts,
            "out": str(trial.folder),
            "minutes": job.minutes,
            "seed": trial.seed,
            "gin_files": job.gin_files,
            "gin_params": [*job.gin_params, *bindings],
            "baselines": str(setup.baselines),
            "hparams": trial.bindings,
        }
        command = [sys.executable, "-m", f"{__package__}.trial", json.dumps(order)]
        with (
            tempfile.TemporaryDirectory(prefix="compiler-opt-") as scratch,  # In case it is killed.
            process.start(
                command, stdout=subprocess.PIPE, stderr=None, env={"TMPDIR": scratch}
            ) as child,
        ):
            try:
                said = child.communicate(timeout=60 * job.minutes + _GRACE_SECONDS)[0].decode()
                error = said.strip() or f"it ended with status {child.returncode}"
            except subprocess.TimeoutExpired:
                error = "it ran far beyond its budget"
    if not result.exists():
        console.note(f"Trial {count} failed: {error}")
        return dataclasses.replace(trial, error=error)
    record = storage.read_json(result, "Delete it, to run the trial again.")
    storage.check_version(
        result, isinstance(record, dict) and record.get("version"), FORMAT_VERSION
    )
    return dataclasses.replace(trial, linked_vs_heuristic=record.get("linked_vs_heuristic"))
