"""Behavioural cloning, with TF-Agents' agent."""

import dataclasses

import gin
import numpy as np
import tensorflow as tf
from tf_agents.agents.behavioral_cloning import behavioral_cloning_agent

from compiler_opt.collect import credit
from compiler_opt.learn import networks, replay
from compiler_opt.policy import model


@gin.configurable
@dataclasses.dataclass(frozen=True)
class Cloning:
    """Teaches a network to imitate recorded decisions.

    Attributes:
        steps: Gradient steps.
        batch_size: Decisions in each.
        learning_rate: For Adam.
    """

    steps: int = 600
    batch_size: int = 256
    learning_rate: float = 3e-3

    def fit(
        self, start: model.Network, demonstrations: credit.Steps, random: np.random.Generator
    ) -> model.Network:
        """Returns `start`, trained on the demonstrations."""
        width = len(start.features)
        actor = networks.Actor(start)
        agent = behavioral_cloning_agent.BehavioralCloningAgent(
            replay.time_step_spec(width),
            networks.ACTION_SPEC,
            cloning_network=actor,
            optimizer=tf.keras.optimizers.Adam(self.learning_rate),
            num_outer_dims=2,
        )
        agent.initialize()
        buffer = replay.Replay(width, capacity=len(demonstrations) + self.batch_size)
        buffer.add(demonstrations, random)

        @tf.function
        def train() -> None:
            for _ in tf.range(self.steps):
                agent.train(buffer.sample(self.batch_size))

        train()
        return actor.snapshot()
