"""Proximal policy optimisation, with TF-Agents' agent and its losses.

The policy that an update starts from is frozen as its *reference*. The probability ratio is clipped
against it, and the KL penalty holds the policy near it. With sampled episodes that is the PPO of
Schulman et al. (2017). With measured credit it departs from the paper in these ways:

- The advantage is the bytes by which the reference's answer beat the other one. So there is no
  critic, and advantages are not centred.
- Only some decisions are measured. Others fill half of each batch with no advantage, so that the
  KL penalty covers them too.
- A label is used again in later iterations, until it is replaced or expires.
- The policy acts greedily, so the scale of its log-odds is free. It is brought down before each
  update, since a policy gradient vanishes where the policy is sure.
"""

import abc
import dataclasses
import math
from typing import Any

import gin
import numpy as np
import tensorflow as tf
from tf_agents.agents.ppo import ppo_agent

from compiler_opt.collect import rewards
from compiler_opt.learn import base, networks, replay
from compiler_opt.policy import model
from compiler_opt.support import validation

KL_WEIGHT = "adaptive_kl_beta"  # The agent's variable, which is absent if that penalty is off.

_LARGEST_ADVANTAGE = 2.0
_FEWEST_BATCHES = 30  # Fewer change no answer, so a project with few calls would not learn.
_NOT_PADDING = 1e-20  # The agent takes a step whose return and advantage are both 0 for padding.


@gin.configurable
@dataclasses.dataclass(frozen=True)
class PPO:
    """How PPO is fed. The agent's own settings are those of `PPOAgent` in gin.

    Attributes:
        batches: Calls of `PPOAgent.train` in each iteration; with measured credit, at most.
        batch_size: Steps in each.
        learning_rate: For Adam.
        weight_decay: The part of each weight that is lost in a batch.
        averaging: The weights that are used are a moving average over about this many batches, or
            over a quarter of the iteration's if that is fewer.
        replay_capacity: The number of steps that are kept.
        reward_bytes: Measured credit is counted in this unit. A larger credit is never clipped,
            as rare large losses matter most; it is split into several steps.
        batches_per_label: With measured credit, the batches that each new step adds. An iteration
            has at least 30, if `batches` allows.
        label_life: A measured step is forgotten after this many iterations.
        confidence: With measured credit, the mean absolute log-odds that an update starts from.
        adam_epsilon: For Adam.
        uses_critic: Whether a critic's guess is taken off a sampled reward.
    """

    batches: int = 300
    batch_size: int = 256
    learning_rate: float = 2e-3
    weight_decay: validation.Fraction = 0.0
    averaging: int = 100
    replay_capacity: int = 100_000
    reward_bytes: float = 32.0
    batches_per_label: float = 1.0
    label_life: int = 20
    confidence: float = 2.5
    adam_epsilon: float = 1e-7
    uses_critic: bool = True

    def start(
        self, network: model.Network, reward: rewards.Reward, random: np.random.Generator
    ) -> base.Learner:
        """See `Algorithm.start`."""
        kind = _MeasuredLearner if reward.is_advantage else _SampledLearner
        return kind(self, network, reward, random)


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
    """What both kinds of reward share: the agent, and training it on the replay buffer."""

    def __init__(
        self,
        settings: PPO,
        start: model.Network,
        reward: rewards.Reward,
        random: np.random.Generator,
    ) -> None:
        super().__init__(reward)
        self._settings, width = settings, len(start.features)
        self._actor = networks.Actor(start, name="actor")
        self._average = networks.Actor(start, name="average")
        self._reference = networks.Actor(start, name="reference")
        self._critic: Any = networks.ZeroCritic(width)
        if settings.uses_critic and not reward.is_advantage:
            self._critic = networks.Perceptron(
                networks.with_new_weights(start, random), name="critic"
            )
        self._optimizer = tf.keras.optimizers.Adam(
            settings.learning_rate, epsilon=settings.adam_epsilon
        )
        self._optimizer.build([*self._actor.parameters, *self._critic.parameters])
        self._agent = (_MeasuredAdvantageAgent if reward.is_advantage else ppo_agent.PPOAgent)(
            replay.time_step_spec(width),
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
        self._replay = replay.Replay(width, settings.replay_capacity)
        self._draw = self._replay.batches(
            math.ceil(settings.batch_size / (1 + reward.is_advantage))
        )
        self._decisions = np.zeros((0, width), np.int32)
        self._train = tf.function(self._train_batches, autograph=False).get_concrete_function(
            tf.TensorSpec([], tf.int32), tf.TensorSpec([None, width], tf.int32)
        )

    @abc.abstractmethod
    def _batch(self, decisions: tf.Tensor) -> Any:
        """Returns the next trajectories to train on."""

    def watch(self, decisions: model.Integers) -> None:
        self._decisions = replay.as_int32(decisions)

    def _improve(self, reference: model.Network, batches: int) -> dict[str, float]:
        """Trains on from `reference`, and reports how far that moved the policy."""
        for net in (self._reference, self._actor, self._average):
            net.assign(reference)
        loss, clipped = self._train(tf.constant(batches), tf.constant(self._decisions)).numpy()
        old, new = (net(self._decisions)[0] for net in (self._reference, self._average))
        return {
            "loss": float(loss),
            "clip_fraction": float(clipped),
            "batches": batches,
            "replay_steps": len(self._replay),
            "approximate_kl": float(tf.reduce_mean(old.kl_divergence(new))),
            "entropy": float(tf.reduce_mean(new.entropy())),
        }

    def _train_batches(self, batches: tf.Tensor, decisions: tf.Tensor) -> tf.Tensor:
        settings = self._settings
        span = tf.clip_by_value(tf.cast(batches, tf.float32) / 4, 1.0, float(settings.averaging))

        def train() -> tf.Tensor:
            batch = self._batch(decisions)
            value, _ = self._critic(batch.observation)
            earned = batch.reward if self._critic.parameters else value  # Nothing is to be fitted.
            info = {
                "dist_params": {"logits": self._reference.logits(batch.observation)},
                "value_prediction": value,
                "return": tf.where(earned == 0, _NOT_PADDING, earned),
                "advantage": batch.reward - value,
            }
            result = self._agent.train(batch.replace(policy_info=info))
            self._actor.decay(settings.weight_decay)
            self._average.follow(self._actor, span)
            return tf.stack([result.loss, result.extra.clip_fraction])

        return replay.mean_of(train, batches, [2])

    def network(self) -> model.Network:
        return self._average.snapshot()

    def roll_back(self, network: model.Network) -> bool:
        self._average.assign(network)
        return True

    def variables(self) -> list[tf.Variable]:
        nets = (self._actor, self._average, self._critic)
        weights = [variable for net in nets for variable in net.parameters]
        kl_weight = [one for one in self._agent.variables if one.name.startswith(KL_WEIGHT)]
        return [*weights, *self._optimizer.variables, *kl_weight]

    def restore(self, state: base.State) -> None:
        now = self.state()  # A resumed run may switch the KL penalty on.
        super().restore({KL_WEIGHT: now[KL_WEIGHT], **state} if KL_WEIGHT in now else state)


class _SampledLearner(_Learner):
    """Learns from the episodes that the collect policy has just sampled."""

    def observe(self, steps: rewards.Steps, random: np.random.Generator) -> None:
        self._replay.clear()
        self._replay.add(steps, random)
        self.watch(steps.observations)

    def update(self) -> dict[str, float]:
        if not len(self._replay):
            return {"loss": 0.0}
        return self._improve(self.network(), self._settings.batches)

    def roll_back(self, network: model.Network) -> bool:
        self._replay.clear()  # The ratios need the policy that sampled these episodes.
        return super().roll_back(network)

    def _batch(self, decisions: tf.Tensor) -> Any:
        return self._draw()


class _MeasuredLearner(_Learner):
    """Learns from the labels that still hold, and keeps its answers where it has none."""

    _new_steps = 0

    def observe(self, steps: rewards.Steps, random: np.random.Generator) -> None:
        leads = steps.worth(steps.rewards / self._settings.reward_bytes)
        self._replay.add(leads.in_pieces(_LARGEST_ADVANTAGE), random)
        self._new_steps = len(steps)
        self.watch(steps.observations)

    def update(self) -> dict[str, float]:
        settings, ages = self._settings, self._replay.forget(self._settings.label_life)
        if not self._new_steps:
            return {"loss": 0.0}
        confidence = float(tf.reduce_mean(tf.abs(self._average.evaluate(self._decisions))))
        reference = _scaled(self.network(), min(1.0, settings.confidence / (confidence + 1e-9)))
        batches = max(_FEWEST_BATCHES, math.ceil(settings.batches_per_label * self._new_steps))
        metrics = self._improve(reference, min(settings.batches, batches))
        return {**metrics, "label_age": float(ages.mean())}

    def _batch(self, decisions: tf.Tensor) -> Any:
        """Returns the reference's own answers, and by how much each won or lost."""
        won = self._draw()
        rows = tf.random.uniform(tf.shape(won.action), 0, tf.shape(decisions)[0], tf.int32)
        seen = tf.concat([won.observation, tf.gather(decisions, rows)], 0)
        answers = tf.cast(self._reference.evaluate(seen) > 0, tf.int64)
        leads = tf.where(tf.split(answers, 2)[0] == won.action, won.reward, -won.reward)
        return replay.episodes(seen, answers, (), tf.concat([leads, tf.zeros_like(leads)], 0))


def _scaled(network: model.Network, factor: float) -> model.Network:
    """Returns a network with the same answers, whose log-odds are multiplied by `factor`."""
    *hidden, (kernel, bias) = network.layers
    last = (kernel * np.float32(factor), bias * np.float32(factor))
    return dataclasses.replace(network, layers=(*hidden, last))
