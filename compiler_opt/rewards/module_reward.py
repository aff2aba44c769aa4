"""Rewards that give one number to all decisions of a module, from its object's size."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import ClassVar

import gin
import numpy as np

from compiler_opt.advisor import advice
from compiler_opt.builds import episodes
from compiler_opt.policy import model
from compiler_opt.rewards import credit

_GIN_MODULE = "compiler_opt.collect.module_reward"  # A gin file may spell out this released name.


def _steps(
    policy: model.Policy, trace: advice.Trace, reward: float, most: int, seed: int
) -> credit.Steps:
    seen = trace.observations
    rewards = np.full(len(seen), reward, np.float32)
    steps = credit.Steps(seen.select(policy.features), trace.inlined, rewards)
    free = np.flatnonzero(~policy.refuses(seen))
    return steps.take(np.random.default_rng(seed).permutation(free)[:most])


@gin.configurable(module=_GIN_MODULE)
@dataclasses.dataclass(frozen=True)
class ModuleReward:
    """MLGO's reward: all decisions of a sampled episode get the module's saving, in percent.

    The saving is against the policy's own greedy episode.

    Attributes:
        compiles: Sampled episodes of a module in each iteration.
        max_steps: The most steps that one episode gives.
    """

    is_advantage: ClassVar[bool] = False
    links: ClassVar[bool] = False
    compiles: int = 3
    max_steps: int = 1000

    def collect(self, batch: credit.Batch) -> credit.Collected:
        """See `Reward.collect`."""
        return batch.run(
            [
                (greedy.module, functools.partial(self._sample, batch, greedy, seed))
                for greedy in batch.greedy
                if greedy.trace.sites
                for seed in batch.random.integers(1 << 31, size=self.compiles).tolist()
            ]
        )

    def _sample(self, batch: credit.Batch, greedy: episodes.Episode, seed: int) -> credit.Steps:
        episode = batch.compiler.run(greedy.module, advice.Request(batch.policy, seed=seed))
        saving = 100 * (1 - episode.contents.size / greedy.contents.size)
        return _steps(batch.policy, episode.trace, saving, self.max_steps, seed)


@gin.configurable(module=_GIN_MODULE)
@dataclasses.dataclass(frozen=True)
class BestOfSeveral:
    """Gives the decisions of whichever policy made the module smallest, to be cloned.

    The policy itself competes with versions of it that lean toward or against inlining.

    Attributes:
        leanings: The spread, in log-odds, from which each rival's leaning is drawn.
        max_steps: The most steps that one episode gives.
    """

    is_advantage: ClassVar[bool] = False
    links: ClassVar[bool] = False
    leanings: Sequence[float] = (2.0, 4.0, 8.0)
    max_steps: int = 1000

    def collect(self, batch: credit.Batch) -> credit.Collected:
        """See `Reward.collect`."""
        seeds = batch.random.integers(1 << 31, size=len(batch.greedy)).tolist()
        jobs = [
            (greedy.module, functools.partial(self._best, batch, greedy, seed))
            for greedy, seed in zip(batch.greedy, seeds, strict=True)
            if greedy.trace.sites
        ]
        return batch.run(jobs, compiles_each=len(self.leanings))

    def _best(self, batch: credit.Batch, greedy: episodes.Episode, seed: int) -> credit.Steps:
        rivals = [greedy]
        for leaning in np.random.default_rng(seed).normal(0, self.leanings).tolist():
            network = batch.policy.network and batch.policy.network.leaning(leaning)
            request = advice.Request(dataclasses.replace(batch.policy, network=network), seed=seed)
            rivals.append(batch.compiler.run(greedy.module, request))
        best = min(rivals, key=lambda episode: episode.contents.size)
        return _steps(batch.policy, best.trace, 1.0, self.max_steps, seed)
