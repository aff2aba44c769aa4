"""One call from inputs to an exported policy."""

import contextlib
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
    seed, earlier_config = _read_record(job, run)
    settings = settings_lib.parse(job.gin_files, job.gin_params, earlier_config)
    if not (run / checkpoint.FILE_NAME).exists():
        warm_start.given_network(settings)  # Fails now if it is going to.
    executor = parallel.LocalExecutor(job.jobs)
    with storage.owning(run, _MARKER, "run"):
        options = dataclasses.replace(job.extraction, seconds=60 * job.minutes * _EXTRACTION_PART)
        corpus, clang = inputs.open_all(job.inputs, run / "corpus", job.clang, executor, options)
        needs_plugin = settings.architecture.features == "extended"
        advisor = routes.best(clang, "plugin" if needs_plugin else job.route)
        compiler = episodes.Compiler(clang, advisor, settings.schedule.compile_timeout)
        for line in inputs.assumptions(corpus):
            console.note(line)
        console.note(f"Training on {len(corpus.modules)} modules with clang {clang.version}.")
        record = {"version": FORMAT_VERSION, "inputs": _names(job), "seed": seed}
        storage.write_json(run / _RECORD, {**record, "gin": gin.config_str()})

        result, failure = _learn(job, run, corpus, compiler, executor, settings, seed)
        if isinstance(advisor, plugin_route.PluginAdvisor):
            library = deploy.deploy(clang, run / location.FILE_NAME)
            result = dataclasses.replace(result, flag=deploy.compile_flag(library))
        storage.write_json(run / "summary.json", result.to_json())
    if failure:
        raise failure
    return result


def _learn(
    job: Job,
    run: Path,
    corpus: store.Corpus,
    compiler: episodes.Compiler,
    executor: parallel.Executor,
    settings: settings_lib.Settings,
    seed: int,
) -> tuple[summary.Summary, errors.Error | None]:
    """Returns the summary, and the error that ended learning early if one did."""
    random = np.random.default_rng(seed)
    state = checkpoint.load(run)
    tf.random.set_seed(seed + (state.iteration << 32 if state else 0))
    held_out = state.held_out if state else None
    workload = workload_lib.Workload(corpus, compiler, executor, settings, random, held_out)
    if state:
        console.note(f"Resuming after iteration {state.iteration}.")
        state.current = dataclasses.replace(state.current, guard=settings.training.guard)
        warm_start.survey(workload, settings, state.current, random)
    else:
        origin = model.Origin(compiler.clang.major, corpus.triple)
        first = dataclasses.replace(warm_start.create(workload, settings, random), origin=origin)
        state = checkpoint.State(first, first, [workload_lib.key(m) for m in workload.held_out])

    trainer = loop.Loop(run, state, workload, settings, seed)
    budget, failure, interrupted = 60 * job.minutes, None, False
    try:
        with console.progress(budget) as update:
            trainer.run(job.started + budget, lambda text: update(time.monotonic() - job.started, text))
    except KeyboardInterrupt:
        if not state.history:
            raise
        console.note("Interrupted. Exporting the best policy so far; Ctrl-C again skips that.")
        interrupted = True
    except loop.Diverged as error:
        failure = error
    finally:
        with contextlib.suppress(OSError):  # A full disk has its own error on the way.
            storage.write(run / "operative_config.gin", gin.operative_config_str())
    policy_file.save(run / location.FILE_NAME, state.best)
    result = summary.conclude(run, state, workload, trainer.baseline, len(corpus.modules))
    return dataclasses.replace(result, interrupted=interrupted), failure


def _names(job: Job) -> list[str]:
    """Names the inputs, alike however they were spelled."""
    paths = (path.resolve() for path in job.inputs)
    return [str(p.parent if p.name in (database.FILE_NAME, store.DESCRIPTION) else p) for p in paths]


def _read_record(job: Job, run: Path) -> tuple[int, str]:
    """Returns the seed, and the gin configuration of a run that has something to resume."""
    path = run / _RECORD
    if not (run / checkpoint.FILE_NAME).exists():
        return job.seed or 0, ""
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
