"""Q-learning, with TF-Agents' DQN agent: regression on the bytes that inlining saves."""

import dataclasses
from typing import Any

import gin
import numpy as np
import tensorflow as tf
from tf_agents.agents.dqn import dqn_agent

from compiler_opt.collect import rewards
from compiler_opt.learn import base, networks, replay
from compiler_opt.policy import model

_BYTES_A_LOGIT = 8.0  # Probes look where the log-odds are small, so those must stay meaningful.


@gin.configurable
@dataclasses.dataclass(frozen=True)
class DQN:
    """How DQN is fed. The agent's own settings are those of `DqnAgent` in gin.

    Attributes:
        batches: Calls of `DqnAgent.train` in each iteration.
        batch_size: Steps in each.
        learning_rate: For Adam.
        replay_capacity: The number of steps that are kept.
        reward_bytes: The unit of Q. The loss is quadratic up to an error of one unit.
    """

    batches: int = 600
    batch_size: int = 256
    learning_rate: float = 2e-3
    replay_capacity: int = 100_000
    reward_bytes: float = 32.0

    def start(
        self, network: model.Network, reward: rewards.Reward, random: np.random.Generator
    ) -> base.Learner:
        """See `Algorithm.start`."""
        if not reward.is_advantage:
            raise ValueError("DQN needs a reward for each decision, such as @ProbeCredit().")
        return _Learner(self, network, reward)


class QNetwork(networks.Perceptron):
    """Gives the value of keeping a call, which is 0, and of inlining it."""

    def __init__(self, weights: model.Network, unit: float, name: str) -> None:
        super().__init__(weights, name=name)
        self._unit = unit

    def call(self, observation: Any, step_type: Any = None, network_state: Any = ()) -> Any:
        saving = self.evaluate(observation) * self._unit
        return tf.stack([tf.zeros_like(saving), saving], axis=-1), network_state


class _Learner(base.Learner):
    def __init__(self, settings: DQN, start: model.Network, reward: rewards.Reward) -> None:
        super().__init__(reward)
        self._settings = settings
        unit = _BYTES_A_LOGIT / settings.reward_bytes
        self._q, self._target = QNetwork(start, unit, "q"), QNetwork(start, unit, "target")
        self._optimizer = tf.keras.optimizers.Adam(settings.learning_rate)
        self._optimizer.build(self._q.parameters)
        agent = dqn_agent.DqnAgent(
            replay.time_step_spec(len(start.features)),
            networks.ACTION_SPEC,
            q_network=self._q,
            target_q_network=self._target,
            optimizer=self._optimizer,
        )
        agent.initialize()
        self._replay = replay.Replay(len(start.features), settings.replay_capacity)

        def step(batch: Any) -> tf.Tensor:
            # The agent wants a next step. Its discount is 0, so any will do.
            return agent.train(tf.nest.map_structure(lambda x: tf.repeat(x, 2, 1), batch)).loss

        self._train = self._replay.trainer(step, settings.batches, settings.batch_size)

    def observe(self, steps: rewards.Steps, random: np.random.Generator) -> None:
        saved = np.where(steps.actions, steps.rewards, -steps.rewards) / self._settings.reward_bytes
        inlining = np.ones(len(steps), bool)
        self._replay.add(rewards.Steps(steps.observations, inlining, saved.astype("f4")), random)

    def update(self) -> dict[str, float]:
        return {"loss": self._train()}

    def network(self) -> model.Network:
        return self._target.snapshot()  # A moving average, and so the steadier of the two.

    def variables(self) -> list[tf.Variable]:
        return [*self._q.parameters, *self._target.parameters, *self._optimizer.variables]
