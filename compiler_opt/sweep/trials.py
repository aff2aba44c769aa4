"""Sweeps: training once for each combination of gin values and seeds."""

import dataclasses
import json
import math
import pickle
import random
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from compiler_opt.builds import session
from compiler_opt.support import console, errors, gin_config, storage
from compiler_opt.toolchain import process
from compiler_opt.train import settings, trainer

FORMAT_VERSION = 2
RESULT_FILE = "trial.json"

_MARKER = ".compiler-opt-sweep"
_CURE = "Delete it, to run the trial again."
_MOST_TRIALS = 10_000
_GRACE_SECONDS = 1800  # Beyond its budget, after which a trial counts as hung.

Bindings = dict[str, str]


@dataclasses.dataclass(frozen=True)
class Figures:
    """The linked sizes of a trial, against the heuristic's.

    Attributes:
        linked_vs_heuristic: Of the modules that it never learned from.
        whole: Of all modules that judged it.
        start: The same for the policy that it began with, if that was fit to use.
        test: Of the test projects, if there are any.
        curve: The seconds and the size at each judgement.
    """

    linked_vs_heuristic: float
    whole: float
    start: float | None
    test: float | None
    curve: list[tuple[float, float]]


@dataclasses.dataclass(frozen=True)
class Trial:
    """One run of a sweep.

    Attributes:
        bindings: Its gin values.
        seed: Its seed.
        folder: Its run.
        figures: Its result; None if it failed.
        error: Why it failed.
    """

    bindings: Bindings
    seed: int
    folder: Path
    figures: Figures | None = None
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


def sweep(order: trainer.Order, points: Sequence[Bindings], seeds: Sequence[int]) -> list[Trial]:
    """Runs each trial that `order.out` does not hold yet, each in a process of its own."""
    out, common = order.out.absolute(), settings.Settings.parse(order.gin_files, order.gin_params)
    for name in points[0]:  # A bad value fails its own trial, but a bad name would fail them all.
        gin_config.parse(order.gin_files, [*order.gin_params, f"{name}=None"])
    if not common.training.held_out_fraction and not common.training.validation_projects:
        console.note("No modules are held out, so trials are ranked on what they trained on.")
    with storage.owning(out, _MARKER, "sweep"):
        with session.start(
            dataclasses.replace(order.setup, scheduler=None), out / "corpus"
        ) as opened:
            corpora = opened.corpus.folders
        setup = dataclasses.replace(order.setup, inputs=corpora)
        shared = dataclasses.replace(order, setup=setup)
        identity = [*map(str, corpora), *map(gin_config.read, order.gin_files), *order.gin_params]
        identity += [*setup.link_command, *setup.extraction.artifacts]
        trials = []
        for point in points:
            for seed in seeds:
                name = storage.digest(*identity, json.dumps(point, sort_keys=True))[:8]
                trials.append(Trial(point, seed, out / "trials" / f"{name}-seed{seed}"))
        return [_run(shared, trial, f"{n}/{len(trials)}") for n, trial in enumerate(trials, 1)]


def _run(order: trainer.Order, trial: Trial, count: str) -> Trial:
    path = trial.folder / RESULT_FILE
    found = storage.read_versioned(path, FORMAT_VERSION, _CURE) if path.exists() else {}
    if found.get("version") != FORMAT_VERSION:
        bindings = [f"{name}={value}" for name, value in trial.bindings.items()]
        console.note(f"Trial {count}: {' '.join(bindings)}, seed {trial.seed}")
        # Version 1 has one figure, which is set against the whole binary. Its run is measured anew.
        budget = dataclasses.replace(order.budget, compiles=0) if found else order.budget
        params = [*order.gin_params, *bindings]
        own = trainer.Order(order.setup, trial.folder, budget, trial.seed, order.gin_files, params)
        if error := _in_process(own, trial.bindings):
            console.note(f"Trial {count} failed: {error}")
            return dataclasses.replace(trial, error=error)
        found = storage.read_versioned(path, FORMAT_VERSION, _CURE)
    return dataclasses.replace(trial, figures=storage.convert(path, found, Figures, _CURE))


def _in_process(order: trainer.Order, bindings: Bindings) -> str:
    """Runs a trial, and returns why it failed if it did."""
    command = [sys.executable, "-m", f"{__package__}.trial"]
    patience = order.budget.seconds + _GRACE_SECONDS
    with (
        tempfile.TemporaryDirectory(prefix="compiler-opt-") as scratch,  # In case it is killed.
        process.start(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=None,
            env={"TMPDIR": scratch},
        ) as child,
    ):
        try:
            said, _ = child.communicate(pickle.dumps((order, bindings)), patience)
        except subprocess.TimeoutExpired:
            return "it ran far beyond its budget"
    if not child.returncode:
        return ""
    return said.decode().strip() or f"it ended with status {child.returncode}"
