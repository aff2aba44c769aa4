"""One call from inputs to an exported policy."""

import dataclasses
import math
from collections.abc import Sequence
from pathlib import Path

import gin
import numpy as np

from compiler_opt.builds import building, exclusions, session
from compiler_opt.collect.collector import Collector
from compiler_opt.corpus import variants
from compiler_opt.inlining import features
from compiler_opt.labels import runs, store
from compiler_opt.learn import base
from compiler_opt.native import plugins
from compiler_opt.oracle import kinds, pricing
from compiler_opt.support import console, errors, gin_config, storage
from compiler_opt.support.budget import Budget
from compiler_opt.train import (
    checkpoint,
    journal,
    judging,
    loop,
    record,
    splitting,
    summary,
    teaching,
    warm_start,
)
from compiler_opt.train.settings import Settings, operative

_EXTRACTION_PART = 0.4  # Of the time budget, at most.


@dataclasses.dataclass(frozen=True)
class Order:
    """What to train on, and for how long.

    Attributes:
        setup: The inputs and the toolchain.
        out: The run's folder. If it holds a run, that one goes on.
        budget: That of this call. Export comes on top.
        seed: For all that is random; None is 0, or a resumed run's own.
        gin_files: Applied after the default configuration, or a resumed run's.
        gin_params: Applied last.
    """

    setup: session.Setup
    out: Path
    budget: Budget
    seed: int | None = None
    gin_files: Sequence[str] = ()
    gin_params: Sequence[str] = ()


def train(order: Order) -> summary.Summary:
    """Trains, or goes on training, and leaves the best policy in `order.out`."""
    run, known = order.out.absolute(), store.Store()
    with storage.owning(run, record.MARKER, "run"), journal.logging_to(run) as log:
        stored = checkpoint.load(run)
        seed, earlier_config = record.read(run, order.setup.inputs) if stored else (0, "")
        seed = seed if order.seed is None else order.seed
        settings = Settings.parse(order.gin_files, order.gin_params, earlier_config)
        start = stored or warm_start.open_teachers(settings)
        with session.start(_setup(order, settings, known), run / "corpus") as opened:
            builder, schedule = _checked(opened, settings), settings.schedule
            # What a resumed run has excluded all along may have left the project since.
            excluded = settings.training.exclusions
            if not stored or stored.current.exclude | excluded != stored.current.exclude:
                exclusions.check(builder, excluded)
            split = splitting.split(builder.corpus, settings, stored.held_out if stored else None)
            collectors = [
                Collector(
                    pricing.Oracle(builder, known, kind),
                    settings.reward,
                    split.training,
                    schedule.iteration_megabytes,
                    schedule.target_megabytes,
                )
                for kind in warm_start.kinds_to_learn(settings, start, builder)
            ]
            if any("engine" in one.by for one in collectors):
                plugins.plugin(builder.clang, "measure")  # Not within an iteration's deadline.
            count, version = len(opened.corpus.modules), builder.clang.version
            console.note(f"Training on {count} modules with clang {version}.")
            record.write(run, order.setup.inputs, seed, gin.config_str())
            state = warm_start.begin(collectors, split, settings, start, seed)
            book = journal.Journal(run, state, log)
            with book.timing("judging"):
                judge = judging.Judge(builder, split, settings, state)
            stop = _learn(collectors, judge, book, settings, seed, order.budget)
            if not isinstance(stop, KeyboardInterrupt):
                judge.conclude()
                book.save()
            result = summary.conclude(run, state, builder, split, judge, stop is not None)
    if isinstance(stop, errors.Error):
        raise stop
    return result


def _learn(
    collectors: Sequence[Collector],
    judge: judging.Judge,
    book: journal.Journal,
    settings: Settings,
    seed: int,
    budget: Budget,
) -> BaseException | None:
    """Runs the loop until the schedule or the budget is at an end. Returns what ended it early."""
    state, schedule, before = book.state, settings.schedule, book.state.compiles
    most = min(
        before + budget.compiles, math.inf if schedule.compiles is None else schedule.compiles
    )
    budget = dataclasses.replace(budget, compiles=most - before)
    try:
        with console.progress(1) as update:

            def goes_on() -> bool:
                used = budget.used(state.compiles - before)
                update(
                    used, f"iteration {state.iteration}, best {judge.best_ratio - 1:+.2%} linked"
                )
                return used < 1 and (
                    schedule.iterations is None or state.iteration < schedule.iterations
                )

            with book.timing("preparing the learner"):
                started = {one: _learner(one.kind, book, settings, seed) for one in collectors}
            learners = {one: learner for one, learner in started.items() if learner}
            config = operative(state.current.guard, None if most == math.inf else int(most))
            storage.write(book.run / gin_config.OPERATIVE_CONFIG, config)
            loop.run(learners, judge, book, settings, seed, budget.deadline, goes_on)
    except (KeyboardInterrupt, journal.Diverged) as stop:
        if not state.history:
            raise
        console.note("Stopping early, and exporting the best policy so far. Ctrl-C skips that.")
        return stop
    return None


def _learner(
    kind: kinds.Kind, book: journal.Journal, settings: Settings, seed: int
) -> base.Learner | None:
    """Starts the learner, and shows it the given labels and those of earlier iterations."""
    state, training, random = book.state, settings.training, np.random.default_rng(seed)
    learner = teaching.start(settings, kind, state.current, state.learner, random)
    is_new = not teaching.state_of(state.learner, kind)
    if learner and training.given_labels:
        given = teaching.given(training.given_labels, settings)
        teaching.show(kind, learner, settings.reward, random, given)
        for _ in range(training.updates_on_given_steps * is_new):
            book.adopt(kind, learner, learner.update()["loss"])
    if learner and state.iteration:
        for labels in runs.read(book.run):
            teaching.show(kind, learner, settings.reward, random, labels)
    return learner


def _setup(order: Order, settings: Settings, known: store.Store) -> session.Setup:
    architecture, guard, setup = settings.architecture, settings.training.guard, order.setup
    excludes = settings.training.exclusions or "passes" in settings.training.decisions
    is_extended = architecture.features == "extended" or excludes or (guard and guard.needs_plugin)
    seconds = order.budget.seconds * _EXTRACTION_PART
    return dataclasses.replace(
        setup,
        route="plugin" if is_extended or architecture.vocabulary else setup.route,
        records_frames=True,
        extraction=dataclasses.replace(setup.extraction, seconds=seconds),
        timeout=settings.schedule.compile_timeout,
        kept_in=known.compiles,
    )


def _checked(builder: building.Builder, settings: Settings) -> building.Builder:
    """Returns the builder for all the kinds of LTO that the settings name, if they suit it."""
    clang, modes = builder.clang, settings.training.lto_modes
    if settings.architecture.vocabulary and clang.major < features.FIRST_LLVM_WITH_EMBEDDINGS:
        raise errors.InputError(
            f"IR2Vec needs clang {features.FIRST_LLVM_WITH_EMBEDDINGS} or later, and this is "
            f"{clang.version}. Name one with --clang, or leave out Architecture.vocabulary."
        )
    builder.is_plain = settings.training.link_is_plain
    return builder.with_corpus(variants.with_lto(builder.corpus, modes)) if modes else builder
