"""Rewards: turning compiles into steps to learn from."""

import collections
import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import ClassVar, Protocol

import gin
import numpy as np

from compiler_opt.advisor import base
from compiler_opt.collect import episodes, probes, sharing
from compiler_opt.policy import model

_MAX_STEPS_FROM_A_FLIP = 4


@dataclasses.dataclass(frozen=True, eq=False)
class Steps:
    """Decisions, each with its reward.

    Attributes:
        observations: A row for each step, and a column for each feature that the learner reads.
        actions: Whether the step inlines.
        rewards: What that was worth.
    """

    observations: model.Integers
    actions: model.Booleans
    rewards: model.Floats

    def __len__(self) -> int:
        return len(self.actions)

    def take(self, rows: model.Integers) -> "Steps":
        """Returns the steps at these positions."""
        return Steps(self.observations[rows], self.actions[rows], self.rewards[rows])


def concatenate(parts: Sequence[Steps], width: int) -> Steps:
    """Joins steps, which may be none, of `width` features."""
    return Steps(
        np.concatenate([np.zeros((0, width), np.int64), *(part.observations for part in parts)]),
        np.concatenate([np.zeros(0, bool), *(part.actions for part in parts)]),
        np.concatenate([np.zeros(0, np.float32), *(part.rewards for part in parts)]),
    )


@dataclasses.dataclass(frozen=True)
class Context:
    """What a reward needs to know about one module.

    Attributes:
        compiler: Runs the compiles.
        policy: The policy being trained.
        episode: The module, compiled with that policy.
        shares: The shares of its target's functions.
        random: For this module and iteration alone, so the order of work does not matter.
    """

    compiler: episodes.Compiler
    policy: model.Policy
    episode: episodes.Episode
    shares: sharing.Shares
    random: np.random.Generator


class Reward(Protocol):
    """A way to find out what decisions are worth."""

    # Whether a reward is one action's measured lead over the other. Such steps need no baseline,
    # and stay true after the policy has moved on.
    is_advantage: ClassVar[bool]

    def jobs(self, context: Context) -> list[Callable[[], Steps]]:
        """Returns independent jobs, each of which compiles the module and gives steps."""


@gin.configurable
@dataclasses.dataclass(frozen=True)
class ProbeCredit:
    """Measures each decision's own effect. A step is the answer that won, and by how many bytes.

    Attributes:
        compiles: Probe compiles of a module in each iteration.
        group_fraction: The part of the flips that change all calls of a callee. With single flips
            alone, "inline everywhere" confirms itself: the first call kept pays for the body.
        curiosity: The chance that a decision beyond doubt is probed, against a toss-up's.
    """

    is_advantage: ClassVar[bool] = True
    compiles: int = 3
    group_fraction: float = 0.6
    curiosity: float = 0.05

    def jobs(self, context: Context) -> list[Callable[[], Steps]]:
        """See `Reward.jobs`."""
        trace, random = context.episode.trace, context.random
        logits = context.policy.logits(trace.observations)
        chance = model.probabilities(logits)
        calls = collections.Counter(site.callee for site in trace.sites)
        crowding = np.sqrt([calls[site.callee] for site in trace.sites])
        weights = (4 * chance * (1 - chance) + self.curiosity) / crowding
        order = np.argsort(random.exponential(size=len(weights)) / (weights + 1e-9))
        order = order[np.isfinite(logits[order])]  # What the guard refuses cannot be learned.
        flipper = probes.Flipper(trace)
        as_group = random.random(len(order)) < self.group_fraction
        flips = (
            flipper.group(index) if group else flipper.single(index)
            for index, group in zip(order.tolist(), as_group, strict=True)
        )
        return [
            functools.partial(_probe, context, chosen, int(random.integers(1 << 31)))
            for chosen in probes.pack(flips, self.compiles)
        ]


def _probe(context: Context, flips: list[probes.Flip], seed: int) -> Steps:
    before, random = context.episode, np.random.default_rng(seed)
    after = context.compiler.run(
        before.module, base.Request(context.policy, probes.overrides(flips))
    )
    rows, actions, rewards = [], [], []
    for flip, growth in zip(
        flips, probes.growth(before, after, flips, context.shares), strict=True
    ):
        if abs(growth) < 1e-6:
            continue
        chosen = random.permutation(flip.decisions)[:_MAX_STEPS_FROM_A_FLIP].tolist()
        rows += chosen
        actions += [flip.inline == (growth < 0)] * len(chosen)
        rewards += [abs(growth) / len(chosen)] * len(chosen)
    observations = before.trace.observations.select(context.policy.features)[rows]
    return Steps(observations, np.array(actions, bool), np.array(rewards, np.float32))


@gin.configurable
@dataclasses.dataclass(frozen=True)
class ModuleReward:
    """MLGO's reward: all decisions of a sampled episode get the module's saving, in percent.

    The saving is in object size, against the policy's own greedy episode.

    Attributes:
        compiles: Sampled episodes of a module in each iteration.
        max_steps: The most steps that one episode gives.
    """

    is_advantage: ClassVar[bool] = False
    compiles: int = 3
    max_steps: int = 1000

    def jobs(self, context: Context) -> list[Callable[[], Steps]]:
        """See `Reward.jobs`."""
        seeds = context.random.integers(1 << 31, size=self.compiles).tolist()
        return [functools.partial(self._sample, context, seed) for seed in seeds]

    def _sample(self, context: Context, seed: int) -> Steps:
        episode = context.compiler.run(
            context.episode.module, base.Request(context.policy, seed=seed)
        )
        saving = 100 * (1 - episode.contents.size / context.episode.contents.size)
        seen, inlined = episode.trace.observations, episode.trace.inlined
        steps = Steps(
            seen.select(context.policy.features), inlined, np.full(len(seen), saving, "f4")
        )
        free = np.flatnonzero(~context.policy.refuses(seen))
        return steps.take(np.random.default_rng(seed).permutation(free)[: self.max_steps])
