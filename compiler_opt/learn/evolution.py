"""Evolution strategies, on true linked size. Its settings are also the reward that it needs."""

import dataclasses
from collections.abc import Sequence
from typing import ClassVar

import gin
import numpy as np
import tensorflow as tf

from compiler_opt.advisor import advice
from compiler_opt.builds import linking
from compiler_opt.collect import rewards
from compiler_opt.labels import table
from compiler_opt.learn import base, networks
from compiler_opt.oracle import means, pricing
from compiler_opt.policy import model


@gin.configurable
@dataclasses.dataclass(frozen=True)
class Evolution:
    """Builds with the weights moved each way along random directions, and follows the slope.

    A step is a direction: its subject is the seed of the noise, and its reward the bytes saved.

    Attributes:
        directions: Each costs two builds of the iteration's modules.
        deviation: Of the noise that is added to each weight.
        learning_rate: For Adam.
    """

    is_advantage: ClassVar[bool] = False
    directions: int = 4
    deviation: float = 0.05
    learning_rate: float = 0.02

    def start(
        self, network: model.Network, reward: rewards.Reward, random: np.random.Generator
    ) -> base.Learner:
        """See `Algorithm.start`."""
        return _Learner(self, network)

    def means(self, oracle: pricing.Oracle, part_linked: float) -> tuple[means.Name, ...]:
        """See `Reward.means`."""
        return ("link",)

    def collect(self, draw: rewards.Draw) -> rewards.Collected:
        """See `Reward.collect`."""
        linkers, rows, compiles = draw.builder.link(draw.greedy, draw.policy), [], 0
        drawn = [episode.module for episode in draw.greedy]
        for seed in draw.random.integers(1, 1 << 62, self.directions).tolist():
            changes = [
                linking.Change(
                    linker, linker.first, [m for m in drawn if m in linker.first.episodes], request
                )
                for request in (self._moved(draw.policy, seed, sign) for sign in (1, -1))
                for linker in linkers
            ]
            made = [one.sizes.linked for one in draw.builder.rebuild(changes, draw.is_late) if one]
            compiles += 2 * len(drawn)
            if made and len(made) == len(changes):
                forth, back = np.exp(np.log(np.maximum(made, 1)).reshape(2, -1).mean(axis=1))
                rows.append(
                    {"means": "weights", "subject": seed, "action": 0, "bytes": back - forth}
                )
        nothing = model.Observations((), np.zeros((len(rows), 0), np.int64))
        return rewards.Collected(table.make(rows, nothing), compiles)

    def steps(self, labels: table.Labels, names: Sequence[str]) -> rewards.Steps:
        """See `Reward.steps`."""
        return rewards.Steps.of(labels, ())

    def noise(self, network: model.Network, seed: int) -> list[model.Floats]:
        """Returns a direction: an array for each matrix and bias in turn."""
        random, shapes = np.random.default_rng(seed), (a.shape for x in network.layers for a in x)
        return [random.normal(0, self.deviation, shape).astype("f4") for shape in shapes]

    def _moved(self, policy: model.Policy, seed: int, sign: int) -> advice.Request:
        assert policy.network
        noise = iter(self.noise(policy.network, seed))
        layers = tuple(
            (weights + sign * next(noise), bias + sign * next(noise))
            for weights, bias in policy.network.layers
        )
        network = dataclasses.replace(policy.network, layers=layers)
        return advice.Request(dataclasses.replace(policy, network=network))


class _Learner(base.Learner):
    def __init__(self, settings: Evolution, start: model.Network) -> None:
        super().__init__(settings)
        self._settings = settings
        self._weights = networks.Perceptron(start)
        self._optimizer = tf.keras.optimizers.Adam(settings.learning_rate)
        self._optimizer.build(self._weights.parameters)
        self._steps = rewards.Steps.of(table.EMPTY, ())

    def observe(self, steps: rewards.Steps, random: np.random.Generator) -> None:
        self._steps = steps

    def update(self) -> dict[str, float]:
        if spread := float(np.linalg.norm(self._steps.rewards)):
            noises = [self._settings.noise(self.network(), seed) for seed in self._steps.subjects]
            slopes = -self._steps.rewards / np.float32(spread)
            gradients = [np.tensordot(slopes, each, 1) for each in zip(*noises, strict=True)]
            self._optimizer.apply_gradients(zip(gradients, self._weights.parameters, strict=True))
        return {"loss": spread}

    def network(self) -> model.Network:
        return self._weights.snapshot()

    def variables(self) -> list[tf.Variable]:
        return [*self._weights.parameters, *self._optimizer.variables]
