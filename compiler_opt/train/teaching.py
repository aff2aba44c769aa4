"""Starting a learner, and showing it labels."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from compiler_opt.collect import rewards
from compiler_opt.labels import runs, table
from compiler_opt.learn import base
from compiler_opt.policy import model
from compiler_opt.support import errors
from compiler_opt.train import migration
from compiler_opt.train.settings import Settings


def start(
    settings: Settings, policy: model.Policy, state: base.State, random: np.random.Generator
) -> base.Learner | None:
    """Returns the learner that goes on from a policy and a stored state, if the run has one."""
    algorithm = settings.training.algorithm
    if not algorithm or not policy.network:
        return None
    try:
        learner = algorithm.start(policy.network, settings.reward, random)
        if state:
            learner.restore(migration.learner_state(state, learner, algorithm))
    except (TypeError, ValueError) as error:
        raise errors.InputError(
            f"The learner does not start: {str(error).strip().splitlines()[-1]}\nCheck its gin "
            "settings. To change the algorithm or reward of a run, give --out a new folder."
        ) from None
    if hasattr(learner, "collect"):
        raise errors.InputError(
            f"{type(learner).__name__}.collect would never be called, as a learner does not "
            "collect. Write a reward: docs/experiments.md shows how."
        )
    return learner


def show(
    learner: base.Learner, reward: rewards.Reward, random: np.random.Generator, labels: table.Labels
) -> None:
    """Gives a learner the labels of one iteration."""
    names = learner.network().features
    learner.observe(reward.steps(labels, names), random)
    if reward.is_advantage:
        learner.watch(table.observations(labels, names).values)


def given(paths: Sequence[Path], settings: Settings) -> table.Labels:
    """Reads the labels of runs or tables, and returns those that the settings choose."""
    labels = table.where(table.join(map(runs.load, paths)), settings.training.labels_where or {})
    if not table.column(labels, "bytes").any():
        raise errors.InputError(
            f"{paths[0]}: no label has any bytes. Give a run that has learned for an iteration or "
            "more, and check Training.labels_where."
        )
    return labels
