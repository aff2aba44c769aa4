"""One call from inputs to an exported policy."""

import dataclasses
import time
from collections.abc import Sequence
from pathlib import Path

import gin

from compiler_opt.builds import session
from compiler_opt.inlining import features
from compiler_opt.native import plugins
from compiler_opt.rewards import credit, probe_credit
from compiler_opt.support import console, errors, storage
from compiler_opt.toolchain import llvm
from compiler_opt.train import (
    checkpoint,
    collecting,
    crediting,
    loop,
    record,
    splitting,
    summary,
    warm_start,
)
from compiler_opt.train.settings import Settings

_EXTRACTION_PART = 0.4  # Of the time budget, at most.


@dataclasses.dataclass(frozen=True)
class Job:
    """What to train on, and for how long.

    Attributes:
        setup: The inputs and the toolchain.
        out: The run's folder. If it holds a run, that one goes on.
        minutes: The time budget of this call. Export comes on top.
        seed: For all that is random; None is 0, or a resumed run's own.
        gin_files: Applied after the default configuration, or a resumed run's.
        gin_params: Applied last.
        started: When the budget began, by `time.monotonic`.
    """

    setup: session.Setup
    out: Path
    minutes: float = 5.0
    seed: int | None = None
    gin_files: Sequence[str] = ()
    gin_params: Sequence[str] = ()
    started: float = dataclasses.field(default_factory=time.monotonic)


def train(job: Job) -> summary.Summary:
    """Trains, or goes on training, and leaves the best policy in `job.out`."""
    run, budget = job.out.absolute(), 60 * job.minutes
    with storage.owning(run, record.MARKER, "run"):
        stored = checkpoint.load(run)
        seed, earlier_config = record.read(run, job.setup.inputs) if stored else (0, "")
        seed = seed if job.seed is None else job.seed
        settings = Settings.parse(job.gin_files, job.gin_params, earlier_config)
        start = stored or warm_start.open_teachers(settings)
        with session.start(_setup(job, settings), run / "corpus") as builder:
            clang, modules = builder.clang, builder.corpus.modules
            _check_clang(settings, clang)
            reward = crediting.choose(builder, settings)
            started = job.started + _prepare(reward, clang)
            console.note(f"Training on {len(modules)} modules with clang {clang.version}.")
            record.write(run, job.setup.inputs, seed, gin.config_str())
            split = splitting.split(builder.corpus, settings, stored.held_out if stored else None)
            collector = collecting.Collector(builder, split)
            state = warm_start.begin(collector, settings, start, seed)
            learning = loop.Loop(run, state, collector, settings, reward, seed)
            stop = learning.run(started, budget)
            if not isinstance(stop, KeyboardInterrupt):
                learning.check_whole()
            result = summary.conclude(run, state, collector, learning, stop is not None)
    if isinstance(stop, errors.Error):
        raise stop
    return result


def _setup(job: Job, settings: Settings) -> session.Setup:
    architecture, setup = settings.architecture, job.setup
    guard = settings.training.guard
    excludes = settings.training.exclude_functions or settings.training.exclude_files
    is_extended = architecture.features == "extended" or excludes or (guard and guard.needs_plugin)
    extraction = dataclasses.replace(setup.extraction, seconds=60 * job.minutes * _EXTRACTION_PART)
    route = "plugin" if is_extended or architecture.vocabulary else setup.route
    return dataclasses.replace(
        setup,
        route=route,
        records_frames=True,
        extraction=extraction,
        timeout=settings.schedule.compile_timeout,
        baselines=setup.baselines or job.out.absolute() / "baselines",
    )


def _check_clang(settings: Settings, clang: llvm.Clang) -> None:
    if settings.architecture.vocabulary and clang.major < features.FIRST_LLVM_WITH_EMBEDDINGS:
        raise errors.InputError(
            f"IR2Vec needs clang {features.FIRST_LLVM_WITH_EMBEDDINGS} or later, and this is "
            f"{clang.version}. Name one with --clang, or leave out Architecture.vocabulary."
        )


def _prepare(reward: credit.Reward, clang: llvm.Clang) -> float:
    """Builds the engine if this is its first use, and returns the seconds that it took."""
    started = time.monotonic()
    if isinstance(reward, probe_credit.EngineCredit):
        plugins.plugin(clang, "measure")
    return time.monotonic() - started
