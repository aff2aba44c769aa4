"""Proximal policy optimisation, with TF-Agents' agent."""

import dataclasses
from typing import Any

import gin
import numpy as np
import tensorflow as tf
from tf_agents.agents.ppo import ppo_agent

from compiler_opt.learn import base, networks, replay
from compiler_opt.policy import model
from compiler_opt.rewards import credit
from compiler_opt.support import validation


@gin.configurable
@dataclasses.dataclass(frozen=True)
class PPO:
    """How PPO is fed. The agent's own settings are those of `PPOAgent` in gin.

    Attributes:
        batches: Calls of `PPOAgent.train` in each iteration.
        batch_size: Steps in each.
        learning_rate: For Adam.
        weight_decay: The part of each weight that is lost in a batch.
        averaging: The weights that are used are a moving average over about this many batches.
        replay_capacity: The number of steps that are kept.
        reward_bytes: Measured credit is counted in this unit. A larger credit is never clipped,
            as rare large losses matter most; it is split into several steps.
    """

    batches: int = 300
    batch_size: int = 256
    learning_rate: float = 2e-3
    weight_decay: validation.Fraction = 0.0
    averaging: int = 100
    replay_capacity: int = 100_000
    reward_bytes: float = 32.0

    def start(
        self, network: model.Network, reward: credit.Reward, random: np.random.Generator
    ) -> base.Learner:
        """See `Algorithm.start`."""
        return _Learner(self, network, reward, random)


class _MeasuredAdvantageAgent(ppo_agent.PPOAgent):
    """A `PPOAgent` whose rewards are already advantages.

    TF-Agents centres each batch's advantages on zero, which would turn a small measured win into
    a loss.
    """

    def policy_gradient_loss(
        self,
        time_steps: Any,
        actions: Any,
        log_probs: Any,
        advantages: Any,
        *rest: Any,
        **named: Any,
    ) -> Any:
        measured = time_steps.reward
        return super().policy_gradient_loss(
            time_steps, actions, log_probs, measured, *rest, **named
        )


class _Learner(base.Learner):
    def __init__(
        self,
        settings: PPO,
        start: model.Network,
        reward: credit.Reward,
        random: np.random.Generator,
    ) -> None:
        super().__init__(reward)
        self._settings = settings
        self._is_measured = is_measured = reward.is_advantage
        self._actor = networks.Actor(start)
        self._average = networks.Actor(start)
        # A measured advantage needs no baseline, so there the critic is as small as can be.
        shape = dataclasses.replace(start, layers=start.layers[-1:]) if is_measured else start
        self._critic = networks.Perceptron(networks.with_new_weights(shape, random))
        self._optimizer = tf.keras.optimizers.Adam(settings.learning_rate)
        self._optimizer.build([*self._actor.parameters, *self._critic.parameters])
        self._agent = (_MeasuredAdvantageAgent if is_measured else ppo_agent.PPOAgent)(
            replay.time_step_spec(len(start.features)),
            networks.ACTION_SPEC,
            optimizer=self._optimizer,
            actor_net=self._actor,
            value_net=self._critic,
            normalize_observations=False,
            normalize_rewards=False,
            update_normalizers_in_train=False,
            compute_value_and_advantage_in_train=False,
        )
        self._agent.initialize()
        # The policy that the clipping stays close to. Sampled steps came from the policy as it
        # was at collection. Measured ones hold for any policy, so it moves on with each batch.
        self._proximal = self._actor if is_measured else networks.Actor(start)
        self._replay = replay.Replay(len(start.features), settings.replay_capacity)
        self._train = tf.function(self._train_batches).get_concrete_function()

    def observe(self, steps: credit.Steps, random: np.random.Generator) -> None:
        if self._is_measured:
            rewards = steps.rewards / np.float32(self._settings.reward_bytes)
            pieces = np.ceil(rewards / 2).astype(np.int64)
            steps = dataclasses.replace(steps, rewards=(rewards / pieces).astype(np.float32))
            steps = steps.take(np.repeat(np.arange(len(steps)), pieces))
        else:
            self._replay.clear()
        self._replay.add(steps, random)

    def update(self) -> dict[str, float]:
        if not len(self._replay):
            return {"loss": 0.0}
        if not self._is_measured:
            for old, used in zip(self._proximal.parameters, self._average.parameters, strict=True):
                old.assign(used)
        metrics = {name: float(value) for name, value in self._train().items()}
        return {**metrics, "replay_steps": len(self._replay)}

    def _train_batches(self) -> dict[str, tf.Tensor]:
        settings = self._settings
        totals = tf.zeros(2)
        for _ in tf.range(settings.batches):
            batch = self._replay.sample(settings.batch_size)
            value = self._critic.evaluate(batch.observation)
            info = {
                "dist_params": {"logits": self._proximal.logits(batch.observation)},
                "value_prediction": value,
                "return": batch.reward,
                "advantage": batch.reward - value,
            }
            result = self._agent.train(batch.replace(policy_info=info))
            totals += tf.stack([result.loss, result.extra.clip_fraction])
            self._actor.decay(settings.weight_decay)
            self._average.follow(self._actor, settings.averaging)
        return {"loss": totals[0] / settings.batches, "clip_fraction": totals[1] / settings.batches}

    def network(self) -> model.Network:
        return self._average.snapshot()

    def variables(self) -> list[tf.Variable]:
        nets = (self._actor, self._average, self._critic)
        return [*(v for net in nets for v in net.parameters), *self._optimizer.variables]
