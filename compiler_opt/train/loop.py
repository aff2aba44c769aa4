"""The training loop: collect, train, judge."""

import functools
from collections.abc import Callable, Mapping

import numpy as np

from compiler_opt.collect.collector import Collector, Observer
from compiler_opt.learn import base
from compiler_opt.train import teaching
from compiler_opt.train.journal import Journal
from compiler_opt.train.judging import Judge
from compiler_opt.train.settings import Settings


def run(
    learners: Mapping[Collector, base.Learner],
    judge: Judge,
    journal: Journal,
    settings: Settings,
    seed: int,
    deadline: float,
    goes_on: Callable[[], bool],
) -> None:
    """Improves the journal's policy, with a learner for each kind of decision, while `goes_on`."""
    state = journal.state

    def judge_current() -> float:
        with journal.timing("judging"):
            ratio = judge.consider(state.current)
        journal.judged(ratio, judge.best_ratio)
        return ratio

    while learners and goes_on():
        collect_policy, random = state.current, np.random.default_rng([seed, state.iteration])
        better = None if state.iteration % judge.period else judge.fallback(judge_current())
        for collector, learner in learners.items():
            kind = collector.kind

            # Clang runs the collect policy, and the oracle prices its decisions. The labels go to
            # the learner's replay buffer as trajectories, and to the run's folder.
            to_buffer = functools.partial(teaching.show, kind, learner, settings.reward, random)
            with journal.timing("collecting"):
                observers: list[Observer] = [to_buffer, journal.keep_labels]
                effort = collector.run(collect_policy, observers, random, deadline)

            # A worse policy was measured all the same, as that shows where it went wrong.
            earlier = better and kind.network(better)
            is_rolled_back = bool(earlier and learner.roll_back(earlier))

            # The agent trains on batches from the buffer's data set.
            with journal.timing("learning"):
                metrics = learner.update()
            journal.adopt(kind, learner, metrics["loss"])
            journal.count(kind, effort, {**metrics, "rolled_back": float(is_rolled_back)})
        journal.end_iteration()
    judge_current()
