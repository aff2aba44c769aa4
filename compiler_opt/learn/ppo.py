"""Proximal policy optimisation, with TF-Agents' agent and its losses.

The policy that an update starts from is frozen as its *reference*. The probability ratio is clipped
against it, and the KL penalty holds the policy near it. With sampled episodes that is the PPO of
Schulman et al. (2017). With measured credit it departs from the paper in these ways:

- The advantage is the bytes by which the reference's answer beat the other one. So there is no
  critic, and advantages are not centred.
- Only some decisions are measured. The others join each batch with no advantage, so that the KL
  penalty covers them too.
- A label is used again in later iterations, until it is replaced or expires.
- The policy acts greedily, so the scale of its log-odds is free. It is brought down before each
  update, since a policy gradient vanishes where the policy is sure.
"""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import gin
import numpy as np
import numpy.typing as npt
import tensorflow as tf
from tf_agents.agents.ppo import ppo_agent

from compiler_opt.learn import base, labels, networks, replay
from compiler_opt.policy import model
from compiler_opt.rewards import credit
from compiler_opt.support import validation

_MOST_DECISIONS = 50_000  # Of an iteration, for the KL penalty.
_LARGEST_ADVANTAGE = 2.0
_FEWEST_BATCHES = 30  # Fewer change no answer, so a project with few calls would not learn.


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
        self, network: model.Network, reward: credit.Reward, random: np.random.Generator
    ) -> base.Learner:
        """See `Algorithm.start`."""
        kind = _MeasuredLearner if reward.is_advantage else _Learner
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
    """Learns from the episodes that the last iteration sampled."""

    def __init__(
        self,
        settings: PPO,
        start: model.Network,
        reward: credit.Reward,
        random: np.random.Generator,
    ) -> None:
        super().__init__(reward)
        self._settings = settings
        self._random = random
        self._steps = credit.concatenate([], len(start.features))
        self._actor = networks.Actor(start)
        self._average = networks.Actor(start)
        self._reference = networks.Actor(start)
        # A measured advantage needs no baseline, so there the critic is as small as can be.
        is_measured = reward.is_advantage
        shape = dataclasses.replace(start, layers=start.layers[-1:]) if is_measured else start
        self._critic = networks.Perceptron(networks.with_new_weights(shape, random))
        self._optimizer = tf.keras.optimizers.Adam(
            settings.learning_rate, epsilon=settings.adam_epsilon
        )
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
        self._replay = replay.Replay(len(start.features), settings.replay_capacity)
        self._train = tf.function(self._train_batches).get_concrete_function(
            tf.TensorSpec([], tf.int32)
        )

    def observe(self, steps: credit.Steps, random: np.random.Generator) -> None:
        self._steps, self._random = steps, random

    def update(self) -> dict[str, float]:
        steps = self._steps
        return self._improve(self.network(), steps, steps.observations, self._settings.batches)

    def _improve(
        self, reference: model.Network, steps: credit.Steps, decisions: model.Integers, batches: int
    ) -> dict[str, float]:
        """Trains on from `reference`, and reports how far that moved it on `decisions`."""
        if not len(steps) or not batches:
            return {"loss": 0.0}
        for net in (self._reference, self._actor, self._average):
            net.assign(reference)
        self._replay.clear()
        self._replay.add(steps, self._random)
        metrics = {name: float(value) for name, value in self._train(tf.constant(batches)).items()}
        old, new = (net(decisions)[0] for net in (self._reference, self._average))
        return {
            **metrics,
            "batches": batches,
            "replay_steps": len(steps),
            "approximate_kl": float(tf.reduce_mean(old.kl_divergence(new))),
            "entropy": float(tf.reduce_mean(new.entropy())),
        }

    def _train_batches(self, batches: tf.Tensor) -> dict[str, tf.Tensor]:
        settings, count = self._settings, tf.cast(batches, tf.float32)
        span = tf.clip_by_value(count / 4, 1.0, float(settings.averaging))
        totals = tf.zeros(2)
        for _ in tf.range(batches):
            batch = self._replay.sample(settings.batch_size)
            value = self._critic.evaluate(batch.observation) * float(settings.uses_critic)
            info = {
                "dist_params": {"logits": self._reference.logits(batch.observation)},
                "value_prediction": value,
                "return": batch.reward,
                "advantage": batch.reward - value,
            }
            result = self._agent.train(batch.replace(policy_info=info))
            totals += tf.stack([result.loss, result.extra.clip_fraction])
            self._actor.decay(settings.weight_decay)
            self._average.follow(self._actor, span)
        return {"loss": totals[0] / count, "clip_fraction": totals[1] / count}

    def network(self) -> model.Network:
        return self._average.snapshot()

    def roll_back(self, network: model.Network) -> bool:
        self._average.assign(network)
        return True

    def variables(self) -> list[tf.Variable]:
        nets = (self._actor, self._average, self._critic)
        weights = [variable for net in nets for variable in net.parameters]
        return [*weights, *self._optimizer.variables, *self._kl_weight()]

    def restore(self, state: Sequence[npt.NDArray[Any]]) -> None:
        # The KL penalty's weight is absent from version 1, and wherever the penalty is off.
        now = self.state()
        is_one_apart = abs(len(state) - len(now)) == 1
        super().restore([*state, *now[len(state) :]][: len(now)] if is_one_apart else state)

    def _kl_weight(self) -> list[tf.Variable]:
        weight = self._agent._adaptive_kl_beta
        return [] if weight is None else [weight]


class _MeasuredLearner(_Learner):
    """Learns from the labels that still hold, and keeps its answers where it has none."""

    def __init__(
        self,
        settings: PPO,
        start: model.Network,
        reward: credit.Reward,
        random: np.random.Generator,
    ) -> None:
        super().__init__(settings, start, reward, random)
        self._labels = labels.Labels(len(start.features), settings.replay_capacity)
        self._decisions: model.Integers | None = None

    def collect(self, batch: credit.Batch) -> credit.Collected:
        collected = super().collect(batch)
        seen = [episode.trace.observations for episode in batch.greedy if episode.trace.sites]
        rows = [some.select(batch.policy.features) for some in seen]
        # The labels stand in for the decisions of an LTO link.
        every = np.concatenate([collected.steps.observations, *rows])
        self._decisions = batch.random.permutation(every)[:_MOST_DECISIONS]
        return collected

    def observe(self, steps: credit.Steps, random: np.random.Generator) -> None:
        super().observe(steps, random)
        self._labels.add(steps)

    def update(self) -> dict[str, float]:
        settings, decisions = self._settings, self._decisions
        if decisions is None:  # Another run's steps are learned whole, before any is collected.
            decisions, new = self._labels.steps.observations, len(self._labels.steps)
        else:
            self._labels.expire(settings.label_life)
            new = len(self._steps)
        if not new:
            return {"loss": 0.0}
        confidence = float(tf.reduce_mean(tf.abs(self._average.evaluate(decisions))))
        reference = _scaled(self.network(), min(1.0, settings.confidence / (confidence + 1e-9)))
        judged = self._advantages()
        rows = self._random.integers(len(decisions), size=max(len(judged), settings.batch_size))
        unjudged = credit.Steps(
            decisions[rows], self._answers(decisions[rows]), np.zeros(len(rows), np.float32)
        )
        judged = judged.take(np.resize(np.arange(len(judged)), len(rows)))
        steps = credit.concatenate([judged, unjudged], len(reference.features))
        batches = max(_FEWEST_BATCHES, math.ceil(settings.batches_per_label * new))
        metrics = self._improve(reference, steps, decisions, min(settings.batches, batches))
        ages = self._labels.ages
        return {**metrics, "replay_steps": len(ages), "label_age": float(ages.mean())}

    def _advantages(self) -> credit.Steps:
        """Returns the policy's own answer to each label's call, and by how much it won or lost."""
        won = self._labels.steps
        answers = self._answers(won.observations)
        leads = np.where(answers == won.actions, 1, -1) * won.rewards / self._settings.reward_bytes
        return credit.Steps(won.observations, answers, leads).in_pieces(_LARGEST_ADVANTAGE)

    def _answers(self, observations: model.Integers) -> model.Booleans:
        return np.asarray(self._average.evaluate(observations)) > 0


def _scaled(network: model.Network, factor: float) -> model.Network:
    """Returns a network with the same answers, whose log-odds are multiplied by `factor`."""
    *hidden, (kernel, bias) = network.layers
    last = (kernel * np.float32(factor), bias * np.float32(factor))
    return dataclasses.replace(network, layers=(*hidden, last))
