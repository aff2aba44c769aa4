"""Starting a learner, and showing it labels."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from compiler_opt.collect import rewards
from compiler_opt.labels import runs, table
from compiler_opt.learn import base
from compiler_opt.oracle import kinds
from compiler_opt.policy import model
from compiler_opt.support import errors
from compiler_opt.train import migration
from compiler_opt.train.settings import Settings

_PASSES = "passes/"  # In a checkpoint, before the names of that learner's arrays.


def start(
    settings: Settings,
    kind: kinds.Kind,
    policy: model.Policy,
    states: base.State,
    random: np.random.Generator,
) -> base.Learner | None:
    """Returns the learner that goes on from a policy and a stored state, if the run has one."""
    algorithm, network = settings.training.algorithm, kind.network(policy)
    state = state_of(states, kind)
    if not algorithm or not network:
        return None
    try:
        learner = algorithm.start(network, settings.reward, random)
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


def state_of(states: base.State, kind: kinds.Kind) -> base.State:
    """Returns one learner's arrays, of those of all."""
    return {n.removeprefix(_PASSES): value for n, value in states.items() if _is_of(kind, n)}


def with_state(states: base.State, kind: kinds.Kind, learner: base.Learner) -> base.State:
    """Returns the arrays of all learners, with one's as they are now."""
    prefix = _PASSES * (kind.name == "passes")
    others = {name: value for name, value in states.items() if not _is_of(kind, name)}
    return others | {prefix + name: value for name, value in learner.state().items()}


def _is_of(kind: kinds.Kind, array: str) -> bool:
    return array.startswith(_PASSES) == (kind.name == "passes")


def show(
    kind: kinds.Kind,
    learner: base.Learner,
    reward: rewards.Reward,
    random: np.random.Generator,
    labels: table.Labels,
) -> None:
    """Gives a learner those labels of one iteration that are of its kind."""
    names, labels = learner.network().features, table.of_kind(labels, kind.name)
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
