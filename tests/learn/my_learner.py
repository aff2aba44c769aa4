"""A user's learner and reward, written as the manual shows."""

import dataclasses

import gin
import tensorflow as tf

from compiler_opt.learn import base, networks


@gin.configurable
@dataclasses.dataclass(frozen=True)
class Mine:
    learning_rate: float = 1e-3

    def start(self, network, reward, random):
        return MyLearner(self, network, reward)


class MyLearner(base.Learner):
    """Leans toward the answer that won more bytes."""

    def __init__(self, settings, network, reward):
        super().__init__(reward)
        self._rate, self._weights = settings.learning_rate, networks.Perceptron(network)
        self._updates, self._lead = tf.Variable(0, name="updates"), 0.0

    def observe(self, steps, random):
        self._lead = steps.rewards[steps.actions].sum() - steps.rewards[~steps.actions].sum()

    def update(self):
        self._weights.parameters[-1].assign_add([self._rate * self._lead])
        self._updates.assign_add(1)
        return {"loss": 0.0}

    def network(self):
        return self._weights.snapshot()

    def variables(self):
        return [*self._weights.parameters, self._updates]
