"""A user's learner, written against the first release as its manual showed. Never change it."""

import dataclasses

import gin
import tensorflow as tf
from compiler_opt.collect import builds, credit

from compiler_opt import validation
from compiler_opt.advisor import base as advisor_base
from compiler_opt.learn import base, networks


@gin.configurable
@dataclasses.dataclass(frozen=True)
class Leaning:
    step: validation.Amount = 1.0

    def start(self, network, reward, random):
        return LeaningLearner(self, network, reward)


class LeaningLearner(base.Learner):
    """Leans against inlining whenever a build shows that this is smaller."""

    def __init__(self, settings, network, reward):
        super().__init__(reward)
        self._step, self._weights, self._saved = settings.step, networks.Perceptron(network), 0
        self._updates = tf.Variable(0)

    def collect(self, batch):
        (linker,) = batch.link()
        leaned = dataclasses.replace(batch.policy, network=self.network().leaning(-self._step))
        modules = list(linker.first.episodes)
        change = builds.Change(linker, linker.first, modules, advisor_base.Request(leaned))
        self._saved = linker.first.sizes.linked - batch.rebuild([change])[0].sizes.linked
        return credit.Collected(credit.concatenate([], len(batch.policy.features)), len(modules))

    def observe(self, steps, random):
        assert isinstance(steps, credit.Steps)

    def update(self):
        if self._saved > 0:
            self._weights.parameters[-1].assign_sub([self._step])
        self._updates.assign_add(1)
        return {"loss": 0.0}

    def network(self):
        return self._weights.snapshot()

    def variables(self):
        return [*self._weights.parameters, self._updates]
