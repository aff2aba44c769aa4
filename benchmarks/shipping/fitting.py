"""Fitting a network to the labels of many cases."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from benchmarks.shipping import labelling
from compiler_opt.inlining import features
from compiler_opt.learn import base, cloning, networks
from compiler_opt.policy import model
from compiler_opt.rewards import credit
from compiler_opt.support import tf_setup

# These describe a whole module, which in an LTO link is the whole program. And calls_refused also
# counts calls in dead code, which kept_calls does not.
_IGNORED = ("node_count", "edge_count", "module_definitions", "module_functions", "calls_refused")
_TYPICAL_BYTES = 80_000  # Of a linked case.
_SMALLEST_BYTES = 20_000

EXTENDED = networks.Architecture("extended", _IGNORED)
CLONING = cloning.Cloning(
    steps=6000,
    batch_size=512,
    learning_rate=2e-3,
    replay_capacity=2_000_000,
    reward_bytes=16,
    weight_decay=3e-4,
    input_decay=1e-4,
    averaging=1000,
)


@dataclasses.dataclass(frozen=True)
class Recipe:
    """How to fit.

    Attributes:
        architecture: The network's features and shape.
        algorithm: The learner.
        caution: A label counts so many times as much if the heuristic's answer won.
        prior_bytes: Each sampled decision counts as a win of so many bytes for the heuristic.
    """

    architecture: networks.Architecture = EXTENDED
    algorithm: base.Algorithm = CLONING
    caution: float = 1.1
    prior_bytes: float = 1.0


def weighted(labelled: labelling.Labelled) -> credit.Steps:
    """Returns a case's steps, with a byte of a small build counting for more."""
    scale = (_TYPICAL_BYTES / max(labelled.linked, _SMALLEST_BYTES)) ** 0.5
    return dataclasses.replace(labelled.steps, rewards=labelled.steps.rewards * scale)


def fit(
    recipe: Recipe,
    labels: Sequence[labelling.Labelled],
    seed: int = 0,
    start: model.Network | None = None,
) -> model.Network:
    """Returns a network that has learned the labels: a new one, or else `start`."""
    on_offer, random = labels[0].names, np.random.default_rng(seed)
    default = on_offer.index(features.DEFAULT_DECISION)
    measured = credit.concatenate([weighted(one) for one in labels], len(on_offer))
    measured.rewards[measured.observations[:, default] == measured.actions] *= recipe.caution
    states = np.concatenate([one.states[: len(one.steps) // 4] for one in labels])
    prior = credit.Steps(states, states[:, default] != 0, np.full(len(states), recipe.prior_bytes))
    steps = credit.concatenate([measured, prior], len(on_offer))

    names = recipe.architecture.feature_names(on_offer)
    seen = model.Observations(on_offer, steps.observations).select(names)
    tf_setup.load().random.set_seed(seed)
    first = start or recipe.architecture.create(names, seen, random)
    learner = recipe.algorithm.start(first, labelling.REWARD, random)
    learner.observe(dataclasses.replace(steps, observations=seen), random)
    learner.update()
    return learner.network()


def agreeing(
    recipe: Recipe, labels: Sequence[labelling.Labelled], members: int = 3
) -> model.Network:
    """Returns the clone of an ensemble that leaves the heuristic only where its members agree.

    Each member lacks a different part of the projects.
    """
    on_offer, random = labels[0].names, np.random.default_rng(0)
    projects = sorted({one.case.project for one in labels})
    rows = [rows for one in labels for rows in (one.steps.observations, one.states)]
    seen = model.Observations(on_offer, np.concatenate(rows))
    votes = []
    for member in range(members):
        kept = [one for one in labels if one.case.project not in projects[member :: 2 * members]]
        network = fit(recipe, kept, seed=member)
        votes.append(network.logits(seen) > 0)
    answers = np.where(seen.column(features.DEFAULT_DECISION), np.any(votes, 0), np.all(votes, 0))
    lesson = credit.Steps(seen.select(network.features), answers, np.ones(len(seen), np.float32))
    return dataclasses.replace(CLONING, weight_decay=0, input_decay=0).fit(network, lesson, random)
