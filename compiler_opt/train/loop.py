"""The training loop."""

import contextlib
import dataclasses
import math
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
import tensorflow as tf

from compiler_opt.builds import compare, diagnosis, episodes, stacks
from compiler_opt.learn import base
from compiler_opt.policy import location, model, policy_file
from compiler_opt.rewards import credit
from compiler_opt.support import console, errors
from compiler_opt.train import checkpoint, collecting, sampling
from compiler_opt.train.settings import Settings

_UNFIT = 10.0  # The size ratio that stands for a failed link, or a stack that is too deep.


class Diverged(errors.Error):
    """The loss or the weights are no longer numbers."""


class Loop:
    """Improves `state`, keeping it and the best policy in the folder `run`."""

    def __init__(
        self,
        run: Path,
        state: checkpoint.Checkpoint,
        collector: collecting.Collector,
        settings: Settings,
        reward: credit.Reward,
        seed: int,
    ) -> None:
        self._run = run
        self._state = state
        self._collector = collector
        self._settings = settings
        self._reward = reward
        self._seed = seed
        self._started = time.monotonic() - state.seconds
        self._writer = tf.summary.create_file_writer(str(run / "tensorboard"))
        split = collector.split
        self.baseline = collector.builder.baseline_of(split.judged, split.judges_whole_targets)
        self._gauge = stacks.Gauge(collector.builder.clang, settings.training.max_stack_growth)
        self._gauge.require(linker.first for linker in self.baseline.values())
        # The sources may have changed since the last time, so an earlier score is not trusted.
        self.best_ratio = math.inf
        self.best_builds: compare.Comparison | None = None
        if state.history:
            self.best_builds = self._linked(collector.collect(split.judged, state.best), state.best)
            self.best_ratio = _ratio(self.best_builds)

    def run(self, started: float, budget: float) -> BaseException | None:
        """Learns for `budget` seconds from `started`, and returns what ended that early."""
        try:
            with console.progress(budget) as update:
                self._learn(started + budget, lambda text: update(time.monotonic() - started, text))
        except (KeyboardInterrupt, Diverged) as stop:
            if not self._state.history:
                raise
            console.note("Stopping early, and exporting the best policy so far. Ctrl-C skips that.")
            return stop
        return None

    def check_whole(self) -> None:
        """Holds the best policy to the stack limit in all modules, if only some have judged it.

        That takes a whole build, so it is done for firmware, or if the user gave the limit.
        """
        builder, best = self._collector.builder, self._state.best
        modules = builder.corpus.modules
        matters = self._gauge.limit is not None or any(m.is_bare_metal for m in modules)
        if matters and best.network and len(self._collector.split.judged) < len(modules):
            baseline = builder.baseline_of(modules, is_whole=True)
            compiled = builder.compile(modules, best, "Checking the stack", decisions_kept=1)
            if self._is_too_deep(builder.measure(baseline, compiled, best)):
                self._keep_heuristic()
                self._save()

    def _learn(self, deadline: float, show: Callable[[str], None]) -> None:
        """Learns until the schedule or the time is at an end."""
        state, collector, schedule = self._state, self._collector, self._settings.schedule
        with self._timing("preparing the learner"):
            learner = self._start_learner()
        period = self._judging_period()
        while learner and not self._is_over(deadline):
            random = np.random.default_rng([self._seed, state.iteration])
            batch = collector.draw(schedule.iteration_megabytes, random, learner.links)
            judged = collector.split.judged if state.iteration % period == 0 else []
            with self._timing("compiling"):
                compiled = collector.collect([*batch, *judged], state.current)
                is_worse = bool(judged) and self._is_worse(self._judge(compiled))
            show(f"iteration {state.iteration}, best {self.best_ratio - 1:+.2%} linked")

            drawn = set(batch)
            greedy = [episode for episode in compiled if episode.module in drawn]
            with self._timing("probing"):
                steps, compiles = learner.collect(
                    credit.Batch(
                        collector.builder, state.current, greedy, collector.ledger, random, deadline
                    )
                )
            with self._timing("learning"):
                # The worse policy was probed all the same, as that shows where it went wrong.
                best = state.best.network
                is_rolled_back = bool(is_worse and best and learner.roll_back(best))
                learner.observe(steps, random)
                metrics = {**learner.update(), "rolled_back": float(is_rolled_back)}
            checkpoint.save_steps(self._run, state.iteration, steps)
            self._adopt(learner, metrics["loss"])
            state.iteration += 1
            state.compiles += len(greedy) + compiles
            state.steps += len(steps)
            self._save()
            self._log({f"learner/{name}": value for name, value in metrics.items()})
            self._log(_collection_metrics(greedy, compiles, len(steps)))
        self._judge(collector.collect(collector.split.judged, state.current))

    def _start_learner(self) -> base.Learner | None:
        state, training = self._state, self._settings.training
        if not training.algorithm or not state.current.network:
            return None
        random = np.random.default_rng(self._seed)
        try:
            learner = training.algorithm.start(state.current.network, self._reward, random)
            if state.learner:
                learner.restore(state.learner)
        except (TypeError, ValueError) as error:
            raise errors.InputError(
                f"The learner does not start: {str(error).strip().splitlines()[-1]}\nCheck its gin "
                "settings. To change the algorithm or reward of a run, give --out a new folder."
            ) from None
        if training.steps_from:
            for steps in checkpoint.borrow_steps(Path(training.steps_from), state.current.features):
                learner.observe(steps, random)
            for _ in range(0 if state.learner else training.updates_on_given_steps):
                self._adopt(learner, learner.update()["loss"])
        for steps in checkpoint.load_steps(self._run, state.iteration):
            learner.observe(steps, random)
        return learner

    def _judging_period(self) -> int:
        """Returns the number of iterations from one judgement to the next."""
        collector, schedule = self._collector, self._settings.schedule
        batch = min(schedule.iteration_megabytes, sampling.megabytes(collector.split.training))
        # An iteration compiles its batch about four times, and judging shares the first of those.
        extra = sampling.megabytes(collector.split.judged) - batch
        return max(1, math.ceil(extra / max(4 * batch * schedule.judging_fraction, 1e-9)))

    def _is_over(self, deadline: float) -> bool:
        state, schedule = self._state, self._settings.schedule
        limits = ((state.iteration, schedule.iterations), (state.compiles, schedule.compiles))
        reached = any(limit is not None and count >= limit for count, limit in limits)
        return reached or time.monotonic() >= deadline

    def _adopt(self, learner: base.Learner, loss: float) -> None:
        """Makes the learner's network the current policy's."""
        state, network = self._state, learner.network()
        if not math.isfinite(loss) or not all(np.isfinite(w).all() for w, _ in network.layers):
            raise Diverged(
                f"The loss is not a number at iteration {state.iteration}, so training stopped. "
                "The best policy was kept. Lower the learning rate."
            )
        state.current = dataclasses.replace(state.current, network=network)
        state.learner = learner.state()

    @contextlib.contextmanager
    def _timing(self, phase: str) -> Iterator[None]:
        started, spent = time.monotonic(), self._state.seconds_by_phase
        yield
        spent[phase] = spent.get(phase, 0.0) + time.monotonic() - started

    def _linked(
        self, compiled: Sequence[episodes.Episode], policy: model.Policy
    ) -> compare.Comparison | None:
        """Links a candidate's objects. None if it is not fit to use."""
        judged = frozenset(self._collector.split.judged)
        try:
            comparison = self._collector.builder.measure(self.baseline, compiled, policy, judged)
        except diagnosis.LinkError as error:  # As when an image outgrows its flash.
            console.note(f"Passing over a candidate. {str(error).splitlines()[0]}")
            return None
        return None if self._is_too_deep(comparison) else comparison

    def _is_too_deep(self, comparison: compare.Comparison) -> bool:
        for row in comparison.rows:
            if entries := self._gauge.too_deep(row.baseline, row.policy):
                console.note(
                    f"Passing over a candidate. In {row.target.name} a stack grows by "
                    f"{entries[0].growth:,} bytes, more than --max_stack_growth allows."
                )
                return True
        return False

    def _keep_heuristic(self) -> None:
        """Makes the best policy one without a network, since no candidate is fit to use."""
        origin = dataclasses.replace(self._state.current.origin, beat_heuristic=False)
        self._state.best = model.Policy(origin=origin, exclude=self._state.current.exclude)
        self.best_builds = None

    def _judge(self, compiled: Sequence[episodes.Episode]) -> float:
        """Returns the current policy's size as a ratio, and keeps it if it is the best so far."""
        state, builds = self._state, self._linked(compiled, self._state.current)
        ratio = _ratio(builds)
        seconds = time.monotonic() - self._started
        state.history = [past for past in state.history if past.iteration < state.iteration]
        state.history.append(checkpoint.Judgement(state.iteration, state.compiles, seconds, ratio))
        if ratio < self.best_ratio:
            origin = dataclasses.replace(state.current.origin, beat_heuristic=ratio < 1)
            state.best, self.best_ratio = dataclasses.replace(state.current, origin=origin), ratio
            self.best_builds = builds
        if self.best_ratio >= _UNFIT:
            self._keep_heuristic()
        self._save()
        policy_file.save(self._run / location.FILE_NAME, state.best)
        self._log({"size/linked_vs_heuristic": ratio, "size/best_vs_heuristic": self.best_ratio})
        return ratio

    def _is_worse(self, ratio: float) -> bool:
        margin = self._settings.training.rollback_margin
        return margin is not None and ratio > self.best_ratio + margin

    def _save(self) -> None:
        self._state.seconds = time.monotonic() - self._started
        checkpoint.save(self._run, self._state)

    def _log(self, scalars: dict[str, float]) -> None:
        with self._writer.as_default(step=self._state.iteration):
            for name, value in scalars.items():
                tf.summary.scalar(name, value)
        self._writer.flush()


def _ratio(builds: compare.Comparison | None) -> float:
    return builds.mean_linked_vs_heuristic if builds else _UNFIT


def _collection_metrics(
    greedy: Sequence[episodes.Episode], compiles: int, steps: int
) -> dict[str, float]:
    inlined: model.Booleans = np.concatenate([[], *(episode.trace.inlined for episode in greedy)])
    return {
        "collect/inlined_fraction": float(inlined.sum() / max(len(inlined), 1)),
        "collect/steps_per_compile": steps / max(compiles, 1),
    }
