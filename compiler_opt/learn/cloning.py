"""Behavioural cloning, with TF-Agents' agent."""

import dataclasses

import gin
import numpy as np
import tensorflow as tf
from tf_agents.agents.behavioral_cloning import behavioral_cloning_agent

from compiler_opt.collect import credit, module_reward
from compiler_opt.learn import base, networks, replay
from compiler_opt.policy import model


@gin.configurable
@dataclasses.dataclass(frozen=True)
class Cloning:
    """Teaches a network to imitate recorded decisions: as a warm start, or as the algorithm.

    Attributes:
        steps: Gradient steps; as the algorithm, in each iteration.
        batch_size: Decisions in each.
        learning_rate: For Adam.
        replay_capacity: As the algorithm, the number of decisions that are kept.
    """

    steps: int = 600
    batch_size: int = 256
    learning_rate: float = 3e-3
    replay_capacity: int = 30_000

    def start(
        self, network: model.Network, reward: credit.Reward, random: np.random.Generator
    ) -> base.Learner:
        """See `Algorithm.start`."""
        return _Learner(self, network, reward, self.replay_capacity)

    def fit(
        self, start: model.Network, demonstrations: credit.Steps, random: np.random.Generator
    ) -> model.Network:
        """Returns `start`, trained on the demonstrations."""
        capacity = len(demonstrations) + self.batch_size
        learner = _Learner(self, start, module_reward.BestOfSeveral(), capacity)
        learner.observe(demonstrations, random)
        learner.update()
        return learner.network()


class _Learner(base.Learner):
    def __init__(
        self, settings: Cloning, start: model.Network, reward: credit.Reward, capacity: int
    ) -> None:
        super().__init__(reward)
        self._actor = networks.Actor(start)
        self._optimizer = tf.keras.optimizers.Adam(settings.learning_rate)
        self._optimizer.build(self._actor.parameters)
        agent = behavioral_cloning_agent.BehavioralCloningAgent(
            replay.time_step_spec(len(start.features)),
            networks.ACTION_SPEC,
            cloning_network=self._actor,
            optimizer=self._optimizer,
            num_outer_dims=2,
        )
        agent.initialize()
        self._replay = replay.Replay(len(start.features), capacity)

        @tf.function
        def train() -> tf.Tensor:
            total = tf.constant(0.0)
            for _ in tf.range(settings.steps):
                total += agent.train(self._replay.sample(settings.batch_size)).loss
            return total / settings.steps

        self._train = train.get_concrete_function()

    def observe(self, steps: credit.Steps, random: np.random.Generator) -> None:
        self._replay.add(steps, random)

    def update(self) -> dict[str, float]:
        return {"loss": float(self._train()) if len(self._replay) else 0.0}

    def network(self) -> model.Network:
        return self._actor.snapshot()

    def variables(self) -> list[tf.Variable]:
        return [*self._actor.parameters, *self._optimizer.variables]
