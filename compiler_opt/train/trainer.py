"""One call from inputs to an exported policy."""

import dataclasses
import time
from collections.abc import Sequence
from pathlib import Path

import gin
import numpy as np
import tensorflow as tf

from compiler_opt.advisor import deploy, plugin_route
from compiler_opt.analysis import profile
from compiler_opt.builds import session as session_lib
from compiler_opt.inlining import features
from compiler_opt.policy import location, model, policy_file
from compiler_opt.rewards import probe_credit
from compiler_opt.support import console, errors, storage
from compiler_opt.train import checkpoint, loop, record, summary, warm_start
from compiler_opt.train import settings as settings_lib
from compiler_opt.train import workload as workload_lib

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
        baselines: A folder of the heuristic's objects that runs may share; None is the run's own.
        started: When the budget began, by `time.monotonic`.
    """

    setup: session_lib.Setup
    out: Path
    minutes: float = 5.0
    seed: int | None = None
    gin_files: Sequence[str] = ()
    gin_params: Sequence[str] = ()
    baselines: Path | None = None
    started: float = dataclasses.field(default_factory=time.monotonic)


def train(job: Job) -> summary.Summary:
    """Trains, or goes on training, and leaves the best policy in `job.out`."""
    run = job.out.absolute()
    with storage.owning(run, record.MARKER, "run"):
        state = checkpoint.load(run)
        seed, earlier_config = record.read(run, job.setup.inputs) if state else (0, "")
        seed = seed if job.seed is None else job.seed
        settings = settings_lib.parse(job.gin_files, job.gin_params, earlier_config)
        start = state or warm_start.open_teachers(settings)
        with session_lib.start(_setup(job, settings), run / "corpus") as session:
            settings = _fitted(settings, session)
            record.write(run, job.setup.inputs, seed, gin.config_str())
            result, stop = _train(job, session, settings, start, seed)
        storage.write_json(run / "summary.json", result.to_json())
    if isinstance(stop, errors.Error):
        raise stop
    return result


def _setup(job: Job, settings: settings_lib.Settings) -> session_lib.Setup:
    architecture, setup = settings.architecture, job.setup
    guard = settings.training.guard
    is_extended = architecture.features == "extended" or (guard and guard.needs_plugin)
    extraction = dataclasses.replace(setup.extraction, seconds=60 * job.minutes * _EXTRACTION_PART)
    route = "plugin" if is_extended or architecture.vocabulary else setup.route
    return dataclasses.replace(setup, route=route, extraction=extraction)


def _fitted(settings: settings_lib.Settings, session: session_lib.Session) -> settings_lib.Settings:
    """Returns the settings as they must be for this corpus and clang, or says why they cannot."""
    clang, training = session.compiler.clang, settings.training
    clang.lld()
    if settings.architecture.vocabulary and clang.major < features.FIRST_LLVM_WITH_EMBEDDINGS:
        raise errors.InputError(
            f"IR2Vec needs clang {features.FIRST_LLVM_WITH_EMBEDDINGS} or later, and this is "
            f"{clang.version}. Name one with --clang, or leave out Architecture.vocabulary."
        )
    if session.corpus.lto != "none" and not training.reward.links:
        console.note("The build uses LTO, so credit is read from its links, by LinkCredit.")
        training = dataclasses.replace(training, reward=probe_credit.LinkCredit())
    if training.reward.links and session.compiler.advisor.feature_set == "llvm":
        raise errors.InputError(
            "Credit from links, which LTO needs, takes the plugin route. "
            "`compiler-opt doctor` says how to get it."
        )
    console.note(f"Training on {len(session.corpus.modules)} modules with clang {clang.version}.")
    return dataclasses.replace(settings, training=training)


def _train(
    job: Job,
    session: session_lib.Session,
    settings: settings_lib.Settings,
    start: checkpoint.State | warm_start.Teachers,
    seed: int,
) -> tuple[summary.Summary, BaseException | None]:
    run, corpus, random = job.out.absolute(), session.corpus, np.random.default_rng(seed)
    timeout, baselines = settings.schedule.compile_timeout, job.baselines or run / "baselines"
    compiler = dataclasses.replace(session.compiler, timeout=timeout, baselines=baselines)
    if isinstance(start, checkpoint.State):
        state = start
        console.note(f"Resuming after iteration {state.iteration}.")
        tf.random.set_seed(seed + (state.iteration << 32))
        workload = workload_lib.Workload(
            corpus, compiler, session.executor, settings, state.held_out
        )
        state.current = dataclasses.replace(state.current, guard=settings.training.guard)
        warm_start.survey(workload, state.current, settings.schedule.survey_megabytes, random)
    else:
        tf.random.set_seed(seed)
        workload = workload_lib.Workload(corpus, compiler, session.executor, settings, None)
        first = dataclasses.replace(
            warm_start.create(workload, settings, start, random),
            origin=model.Origin(compiler.clang.major, corpus.triple, corpus.lto),
            heuristic_stages=tuple(settings.training.heuristic_stages),
            profile=profile.of_modules(compiler.clang, workload.training, session.executor),
        )
        state = checkpoint.State(first, first, list(map(workload_lib.key, workload.held_out)))

    learning = loop.Loop(run, state, workload, settings, seed)
    stop = _learn(job, learning, state)
    storage.write(run / "operative_config.gin", gin.operative_config_str())
    policy_file.save(run / location.FILE_NAME, state.best)
    result = summary.conclude(run, state, workload, learning.baseline, len(corpus.modules))
    flag = ""
    if isinstance(compiler.advisor, plugin_route.PluginAdvisor):
        flag = deploy.compile_flag(deploy.deploy(compiler.clang, run / location.FILE_NAME))
    return dataclasses.replace(result, flag=flag, interrupted=stop is not None), stop


def _learn(job: Job, learning: loop.Loop, state: checkpoint.State) -> BaseException | None:
    """Runs the loop. Returns what ended it early, if there is a policy to export all the same."""
    budget = 60 * job.minutes
    try:
        with console.progress(budget) as update:
            learning.run(
                job.started + budget, lambda text: update(time.monotonic() - job.started, text)
            )
    except (KeyboardInterrupt, loop.Diverged) as stop:
        if not state.history:
            raise
        console.note("Stopping early, and exporting the best policy so far. Ctrl-C skips that.")
        return stop
    return None
