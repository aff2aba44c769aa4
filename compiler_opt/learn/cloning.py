"""Behavioural cloning, with TF-Agents' agent."""

import dataclasses
from typing import Any

import gin
import numpy as np
import tensorflow as tf
from tf_agents.agents.behavioral_cloning import behavioral_cloning_agent

from compiler_opt.collect import module_reward, rewards
from compiler_opt.learn import base, networks, replay
from compiler_opt.policy import model
from compiler_opt.support import validation

_LARGEST_WEIGHT = 8.0


@gin.configurable
@dataclasses.dataclass(frozen=True)
class Cloning:
    """Teaches a network to imitate recorded decisions: as a warm start, or as the algorithm.

    With measured credit it imitates the answers that won, each weighted by the bytes that it won
    by. Unlike a policy gradient, that keeps pulling where the network is sure and wrong, so rare
    large losses get their full weight. With a module's reward it imitates the episodes that saved
    bytes, each weighted by its saving.

    Attributes:
        steps: Gradient steps; as the algorithm, in each iteration.
        batch_size: Decisions in each.
        learning_rate: For Adam.
        replay_capacity: As the algorithm, the number of decisions that are kept.
        reward_bytes: A step with measured credit counts as one decision for each this many bytes.
        weight_decay: The part of each weight that is lost in a step.
        input_decay: What the weights of each input lose in a step, as a root mean square. An input
            that does not earn as much back is switched off, which helps on unseen code.
        averaging: The weights that are used are a moving average over about this many steps.
    """

    steps: int = 600
    batch_size: int = 256
    learning_rate: float = 3e-3
    replay_capacity: int = 30_000
    reward_bytes: float = 8.0
    weight_decay: validation.Fraction = 0.0
    input_decay: validation.Amount = 0.0
    averaging: int = 1

    def start(
        self, network: model.Network, reward: rewards.Reward, random: np.random.Generator
    ) -> base.Learner:
        """See `Algorithm.start`."""
        return _Learner(self, network, reward, self.replay_capacity)

    def fit(
        self, start: model.Network, demonstrations: rewards.Steps, random: np.random.Generator
    ) -> model.Network:
        """Returns `start`, trained on the demonstrations."""
        learner = _Learner(self, start, module_reward.BestOfSeveral(), max(len(demonstrations), 1))
        learner.observe(demonstrations, random)
        learner.update()
        return learner.network()


class _Learner(base.Learner):
    def __init__(
        self, settings: Cloning, start: model.Network, reward: rewards.Reward, capacity: int
    ) -> None:
        super().__init__(reward)
        self._settings = settings
        self._actor = self._average = networks.Actor(start, name="actor")
        if settings.averaging > 1:
            self._average = networks.Actor(start, name="average")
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

        def step(batch: Any) -> tf.Tensor:
            loss = agent.train(batch, weights=batch.reward).loss
            if settings.weight_decay:
                self._actor.decay(settings.weight_decay)
            if settings.input_decay:
                self._actor.shrink_inputs(settings.input_decay)
            if self._average is not self._actor:
                self._average.follow(self._actor, settings.averaging)
            return loss

        self._train = self._replay.trainer(step, settings.steps, settings.batch_size)

    def observe(self, steps: rewards.Steps, random: np.random.Generator) -> None:
        unit = self._settings.reward_bytes if self._reward.is_advantage else 1
        weighted = steps.worth(steps.rewards / unit).take(np.flatnonzero(steps.rewards > 0))
        self._replay.add(weighted.in_pieces(_LARGEST_WEIGHT), random)

    def update(self) -> dict[str, float]:
        return {"loss": self._train(), "replay_steps": len(self._replay)}

    def network(self) -> model.Network:
        return self._average.snapshot()

    def variables(self) -> list[tf.Variable]:
        average = [] if self._average is self._actor else self._average.parameters
        return [*self._actor.parameters, *self._optimizer.variables, *average]
