"""Evolution strategies, on true linked size."""

import dataclasses

import gin
import numpy as np
import tensorflow as tf

from compiler_opt.advisor import advice
from compiler_opt.builds import linking
from compiler_opt.learn import base, networks
from compiler_opt.policy import model
from compiler_opt.rewards import credit


@gin.configurable
@dataclasses.dataclass(frozen=True)
class Evolution:
    """Builds with the weights moved each way along random directions, and follows the slope.

    Attributes:
        directions: Each costs two builds of the batch.
        deviation: Of the noise that is added to each weight.
        learning_rate: For Adam.
    """

    directions: int = 4
    deviation: float = 0.05
    learning_rate: float = 0.02

    def start(
        self, network: model.Network, reward: credit.Reward, random: np.random.Generator
    ) -> base.Learner:
        """See `Algorithm.start`. The reward is not used."""
        return _Learner(self, network, reward)


class _Learner(base.Learner):
    def __init__(self, settings: Evolution, start: model.Network, reward: credit.Reward) -> None:
        super().__init__(reward)
        self._settings = settings
        self._weights = networks.Perceptron(start)
        self._optimizer = tf.keras.optimizers.Adam(settings.learning_rate)
        self._optimizer.build(self._weights.parameters)
        self._slopes: list[tuple[float, list[model.Floats]]] = []

    @property
    def links(self) -> bool:
        return True

    def collect(self, batch: credit.Batch) -> credit.Collected:
        linkers, centre = batch.link(), self.network()
        self._slopes, compiles = [], 0
        for _ in range(self._settings.directions):
            noise = [
                batch.random.normal(0, self._settings.deviation, variable.shape).astype("f4")
                for variable in self._weights.parameters
            ]
            changes = [
                linking.Change(linker, linker.first, list(linker.first.episodes), request)
                for request in (_moved(batch.policy, centre, noise, sign) for sign in (1, -1))
                for linker in linkers
            ]
            made = [build.sizes.linked for build in batch.rebuild(changes) if build]
            compiles += sum(len(change.modules) for change in changes)
            if made and len(made) == len(changes):
                forth, back = np.log(np.maximum(made, 1)).reshape(2, -1).mean(axis=1)
                self._slopes.append((forth - back, noise))
        return credit.Collected(credit.concatenate([], len(centre.features)), compiles)

    def observe(self, steps: credit.Steps, random: np.random.Generator) -> None:
        """It learns from whole builds, so there are no steps."""

    def update(self) -> dict[str, float]:
        spread = float(np.sqrt(sum(slope**2 for slope, _ in self._slopes)))
        if spread:
            gradients = [
                sum(np.float32(slope / spread) * noise[index] for slope, noise in self._slopes)
                for index in range(len(self._weights.parameters))
            ]
            self._optimizer.apply_gradients(zip(gradients, self._weights.parameters, strict=True))
        return {"loss": spread}

    def network(self) -> model.Network:
        return self._weights.snapshot()

    def variables(self) -> list[tf.Variable]:
        return [*self._weights.parameters, *self._optimizer.variables]


def _moved(
    policy: model.Policy, centre: model.Network, noise: list[model.Floats], sign: int
) -> advice.Request:
    layers = tuple(
        (weights + sign * noise[2 * index], bias + sign * noise[2 * index + 1])
        for index, (weights, bias) in enumerate(centre.layers)
    )
    network = dataclasses.replace(centre, layers=layers)
    return advice.Request(dataclasses.replace(policy, network=network))
