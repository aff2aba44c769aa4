"""One call from inputs to an exported policy."""

import dataclasses
import time
from collections.abc import Sequence
from pathlib import Path

import gin
import numpy as np
import tensorflow as tf

from compiler_opt import console, errors, parallel, storage
from compiler_opt.advisor import deploy, plugin_route, routes
from compiler_opt.collect import episodes
from compiler_opt.corpus import database, extract, inputs, store
from compiler_opt.policy import file as policy_file
from compiler_opt.policy import location, model
from compiler_opt.runs import checkpoint, loop, summary, warm_start
from compiler_opt.runs import settings as settings_lib
from compiler_opt.runs import workload as workload_lib

FORMAT_VERSION = 1

_MARKER = ".compiler-opt-run"
_RECORD = "run.json"
_EXTRACTION_PART = 0.4  # Of the time budget, at most.


@dataclasses.dataclass(frozen=True)
class Job:
    """What to train on, and for how long.

    Attributes:
        inputs: Compile databases, corpora, sources or bitcode.
        out: The run's folder. If it holds a run, that one goes on.
        minutes: The time budget of this call. Export comes on top.
        seed: For all that is random; None is 0, or a resumed run's own.
        gin_files: Applied after the default configuration, or a resumed run's.
        gin_params: Applied last.
        clang: The clang to use; None finds one.
        route: "plugin" or "channel"; None takes the best that works.
        jobs: Compiles at a time; None is one a core.
        extraction: How sources become modules.
        started: When the budget began, by `time.monotonic`.
    """

    inputs: Sequence[Path]
    out: Path
    minutes: float = 5.0
    seed: int | None = None
    gin_files: Sequence[str] = ()
    gin_params: Sequence[str] = ()
    clang: str | None = None
    route: str | None = None
    jobs: int | None = None
    extraction: extract.Options = dataclasses.field(default_factory=extract.Options)
    started: float = dataclasses.field(default_factory=time.monotonic)


def train(job: Job) -> summary.Summary:
    """Trains, or goes on training, and leaves the best policy in `job.out`."""
    run = job.out.absolute()
    with storage.owning(run, _MARKER, "run"):
        state = checkpoint.load(run)
        seed, earlier_config = _read_record(job, run) if state else (job.seed or 0, "")
        settings = settings_lib.parse(job.gin_files, job.gin_params, earlier_config)
        teacher = None if state else warm_start.teacher(settings)
        corpus, compiler, executor = _prepare(job, run, settings)
        record = {"version": FORMAT_VERSION, "inputs": _names(job), "seed": seed}
        storage.write_json(run / _RECORD, {**record, "gin": gin.config_str()})

        random = np.random.default_rng(seed)
        tf.random.set_seed(seed + (state.iteration << 32 if state else 0))
        held_out = state.held_out if state else None
        workload = workload_lib.Workload(corpus, compiler, executor, settings, random, held_out)
        if state:
            console.note(f"Resuming after iteration {state.iteration}.")
            state.current = dataclasses.replace(state.current, guard=settings.training.guard)
            warm_start.survey(workload, state.current, settings.schedule.survey_megabytes, random)
        else:
            first = warm_start.create(workload, settings, teacher, random)
            first = dataclasses.replace(
                first, origin=model.Origin(compiler.clang.major, corpus.triple)
            )
            state = checkpoint.State(first, first, list(map(workload_lib.key, workload.held_out)))

        trainer = loop.Loop(run, state, workload, settings, seed)
        stop = _learn(job, trainer, state)
        storage.write(run / "operative_config.gin", gin.operative_config_str())
        policy_file.save(run / location.FILE_NAME, state.best)
        result = summary.conclude(run, state, workload, trainer.baseline, len(corpus.modules))
        flag = ""
        if isinstance(compiler.advisor, plugin_route.PluginAdvisor):
            flag = deploy.compile_flag(deploy.deploy(compiler.clang, run / location.FILE_NAME))
        result = dataclasses.replace(result, flag=flag, interrupted=stop is not None)
        storage.write_json(run / "summary.json", result.to_json())
    if isinstance(stop, errors.Error):
        raise stop
    return result


def _prepare(
    job: Job, run: Path, settings: settings_lib.Settings
) -> tuple[store.Corpus, episodes.Compiler, parallel.Executor]:
    """Tries the toolchain, then opens or extracts the corpus."""
    executor = parallel.LocalExecutor(job.jobs)
    clang = inputs.clang_for(job.inputs, job.clang)
    clang.lld()
    advisor = routes.best(
        clang, "plugin" if settings.architecture.features == "extended" else job.route
    )
    options = dataclasses.replace(job.extraction, seconds=60 * job.minutes * _EXTRACTION_PART)
    corpus = inputs.open_all(job.inputs, run / "corpus", clang, executor, options)
    console.note(f"Training on {len(corpus.modules)} modules with clang {clang.version}.")
    return corpus, episodes.Compiler(clang, advisor, settings.schedule.compile_timeout), executor


def _learn(job: Job, trainer: loop.Loop, state: checkpoint.State) -> BaseException | None:
    """Runs the loop. Returns what ended it early, if there is a policy to export all the same."""
    budget = 60 * job.minutes
    try:
        with console.progress(budget) as update:
            trainer.run(
                job.started + budget, lambda text: update(time.monotonic() - job.started, text)
            )
    except (KeyboardInterrupt, loop.Diverged) as stop:
        if not state.history:
            raise
        console.note("Stopping early, and exporting the best policy so far. Ctrl-C skips that.")
        return stop
    return None


def _names(job: Job) -> list[str]:
    """Names the inputs, alike however they were spelled."""
    paths = (path.resolve() for path in job.inputs)
    return [
        str(p.parent if p.name in (database.FILE_NAME, store.DESCRIPTION) else p) for p in paths
    ]


def _read_record(job: Job, run: Path) -> tuple[int, str]:
    """Returns the seed and the gin configuration with which to resume."""
    path = run / _RECORD
    cure = "Restore it, or give --out a new folder."
    record = storage.read_json(path, cure)
    kinds = {"inputs": list, "seed": int, "gin": str}
    storage.check_version(path, isinstance(record, dict) and record.get("version"), FORMAT_VERSION)
    if not all(isinstance(record.get(name), kind) for name, kind in kinds.items()):
        raise errors.InputError(f"{path}: damaged. {cure}")
    # Inputs that are gone have been moved, as happens when a run goes to another machine.
    others = {name for name in record["inputs"] if Path(name).exists()} - set(_names(job))
    if others:
        raise errors.InputError(
            f"{run}: this run trains on {', '.join(sorted(others))}. Name the same inputs to "
            "resume it, or give --out a new folder."
        )
    return record["seed"] if job.seed is None else job.seed, record["gin"]
