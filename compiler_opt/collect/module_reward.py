"""Rewards that give one number to all decisions of a module, from its object's size."""

import abc
import dataclasses
from collections.abc import Sequence
from typing import ClassVar

import gin
import numpy as np

from compiler_opt.advisor import advice
from compiler_opt.builds import episodes
from compiler_opt.collect import rewards
from compiler_opt.labels import table
from compiler_opt.oracle import kinds, means, pricing, situations
from compiler_opt.support import errors


@dataclasses.dataclass(frozen=True)
class _ByModule(abc.ABC):
    """Labels each decision of an episode with the bytes by which it beat the greedy one.

    Attributes:
        max_steps: The most steps that one episode gives.
    """

    is_advantage: ClassVar[bool] = False
    max_steps: int = 1000

    def means(self, oracle: pricing.Oracle, part_linked: float) -> tuple[means.Name, ...]:
        """See `Reward.means`."""
        if oracle.builder.corpus.lto != "none":
            raise errors.InputError(
                f"{type(self).__name__} goes by the size of objects, which have none under LTO. "
                "Give --cflags=-fno-lto, or set Training.reward=None."
            )
        return ("compile",)

    def _collect(self, draw: rewards.Draw, episodes_each: int, compiles: int) -> rewards.Collected:
        tasks = [
            (greedy, seed)
            for greedy in draw.greedy
            if greedy.trace.sites
            for seed in draw.random.integers(1 << 31, size=episodes_each).tolist()
        ]

        def label(task: tuple[episodes.Episode, int]) -> table.Labels:
            if draw.is_late():
                return table.EMPTY
            greedy, seed = task
            episode = self._episode(draw, greedy, seed)
            trace, saved = episode.trace, greedy.contents.size - episode.contents.size
            free = np.flatnonzero(~draw.policy.refuses(trace.observations))
            lessons = [
                kinds.Lesson(situations.Decision(trace, row), trace.inlined[row], saved)
                for row in np.random.default_rng(seed).permutation(free)[: self.max_steps].tolist()
            ]
            here, version = situations.InModule(greedy, draw.policy), draw.builder.clang.version
            rows = [(lesson, {"means": "episode"}) for lesson in lessons]
            return kinds.labels(draw.oracle.kind, here, rows, compiler=version)

        parts = []
        for (greedy, _), result in zip(tasks, draw.builder.executor.map(label, tasks), strict=True):
            if isinstance(result, errors.CommandError):
                draw.builder.faults.add(greedy.module, result)
            else:
                parts.append(result)
        return rewards.Collected(table.join(parts), compiles * len(tasks))

    @abc.abstractmethod
    def _episode(self, draw: rewards.Draw, greedy: episodes.Episode, seed: int) -> episodes.Episode:
        """Returns an episode to learn from."""


@gin.configurable
@dataclasses.dataclass(frozen=True)
class ModuleReward(_ByModule):
    """MLGO's reward: all decisions of a sampled episode get the module's saving, in percent.

    Attributes:
        compiles: Sampled episodes of a module in each iteration.
    """

    compiles: int = 3

    def collect(self, draw: rewards.Draw) -> rewards.Collected:
        """See `Reward.collect`."""
        return self._collect(draw, self.compiles, 1)

    def steps(self, labels: table.Labels, names: Sequence[str]) -> rewards.Steps:
        """See `Reward.steps`."""
        steps = rewards.Steps.of(labels, names)
        return steps.worth(100 * steps.rewards / table.column(labels, "size", 100))

    def _episode(self, draw: rewards.Draw, greedy: episodes.Episode, seed: int) -> episodes.Episode:
        return draw.builder.compiler.run(greedy.module, advice.Request(draw.policy, seed=seed))


@gin.configurable
@dataclasses.dataclass(frozen=True)
class BestOfSeveral(_ByModule):
    """Gives the decisions of whichever policy made the module smallest, to be cloned.

    The policy itself competes with versions of it that lean toward or against inlining.

    Attributes:
        leanings: The spread, in log-odds, from which each rival's leaning is drawn.
    """

    leanings: Sequence[float] = (2.0, 4.0, 8.0)

    def collect(self, draw: rewards.Draw) -> rewards.Collected:
        """See `Reward.collect`."""
        return self._collect(draw, 1, len(self.leanings))

    def steps(self, labels: table.Labels, names: Sequence[str]) -> rewards.Steps:
        """See `Reward.steps`."""
        return rewards.Steps.of(labels, names).worth(np.ones(len(labels), np.float32))

    def _episode(self, draw: rewards.Draw, greedy: episodes.Episode, seed: int) -> episodes.Episode:
        rivals = [greedy]
        for leaning in np.random.default_rng(seed).normal(0, self.leanings).tolist():
            network = draw.policy.network and draw.policy.network.leaning(leaning)
            request = advice.Request(dataclasses.replace(draw.policy, network=network), seed=seed)
            rivals.append(draw.builder.compiler.run(greedy.module, request))
        return min(rivals, key=lambda episode: episode.contents.size)
