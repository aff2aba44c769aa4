"""The replay buffer, which holds steps as TF-Agents trajectories."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf
from tf_agents.replay_buffers import tf_uniform_replay_buffer
from tf_agents.trajectories import time_step, trajectory

from compiler_opt.collect import rewards
from compiler_opt.learn import networks
from compiler_opt.policy import model


def time_step_spec(width: int) -> time_step.TimeStep:
    """Returns the spec of a step whose observation is a vector of `width` features."""
    return time_step.time_step_spec(tf.TensorSpec([width], tf.int32))


def as_int32(observations: model.Integers) -> Any:
    """Returns features as a time step holds them."""
    limits = np.iinfo(np.int32)
    return observations.clip(limits.min, limits.max).astype(np.int32)


def episodes(observations: Any, actions: Any, info: Any, rewards: Any) -> trajectory.Trajectory:
    """Returns steps as episodes of their own, since a reward holds all that follows from one."""
    return trajectory.single_step(observations, actions, info, rewards, tf.zeros_like(rewards))


class Replay:
    """Keeps the newest `capacity` steps, and draws from them uniformly."""

    def __init__(self, width: int, capacity: int) -> None:
        step, number = time_step_spec(width), tf.TensorSpec([], tf.int64)
        spec = trajectory.Trajectory(
            step.step_type,
            step.observation,
            networks.ACTION_SPEC,
            {"subject": number, "iteration": number},
            step.step_type,
            step.reward,
            step.discount,
        )
        # One lane, as more would have to be filled evenly.
        self._buffer = tf_uniform_replay_buffer.TFUniformReplayBuffer(spec, 1, capacity)
        self._iteration = 0
        several = tf.nest.map_structure(lambda s: tf.TensorSpec([None, *s.shape], s.dtype), spec)
        self._add = tf.function(self._add_each, [several], autograph=False)

    def __len__(self) -> int:
        return int(self._buffer.num_frames())

    def add(self, steps: rewards.Steps, random: np.random.Generator) -> None:
        """Adds one iteration's steps, in random order in case not all fit."""
        self._iteration += 1
        steps = steps.take(random.permutation(len(steps)))
        info = {"subject": steps.subjects, "iteration": np.full(len(steps), self._iteration)}
        actions = steps.actions.astype(np.int64)
        self._add(episodes(as_int32(steps.observations), actions, info, steps.rewards))

    def forget(self, life: int) -> model.Integers:
        """Drops the steps that are `life` iterations old, or whose subject has a newer one.

        Returns the ages of the rest.
        """
        if not len(self):
            return np.zeros(0, np.int64)
        held, _ = next(iter(self._everything))
        subjects, added = (held.policy_info[name].numpy() for name in ("subject", "iteration"))
        _, which = np.unique(subjects, return_inverse=True)
        newest = np.zeros(len(added), np.int64)
        np.maximum.at(newest, which, added)
        ages: model.Integers = self._iteration - added
        holds = ((added == newest[which]) | (subjects == 0)) & (ages < life)
        if not holds.all():
            self.clear()
            self._add(tf.nest.map_structure(lambda field: field[holds], held))
        return ages.compress(holds)

    def clear(self) -> None:
        """Forgets every step."""
        self._buffer.clear()

    def batches(self, size: int) -> Callable[[], trajectory.Trajectory]:
        """Returns a function that draws `size` steps, as trajectories of length 1."""
        iterator = iter(self._dataset(sample_batch_size=size, num_steps=1))
        return lambda: next(iterator)[0].replace(policy_info=())

    def trainer(
        self, step: Callable[[trajectory.Trajectory], tf.Tensor], batches: int, batch_size: int
    ) -> Callable[[], float]:
        """Returns a function that gives `step` some batches, and returns its mean loss on them."""
        draw = self.batches(batch_size)
        train = tf.function(lambda: mean_of(lambda: step(draw()), batches), autograph=False)
        compiled = train.get_concrete_function()
        return lambda: float(compiled()) if len(self) else 0.0

    @functools.cached_property
    def _everything(self) -> tf.data.Dataset:
        return self._dataset(num_steps=self._buffer.capacity, single_deterministic_pass=True)

    @tf.autograph.experimental.do_not_convert  # It is not needed, and takes seconds.
    def _dataset(self, **options: Any) -> tf.data.Dataset:
        in_turn = tf.data.Options()
        in_turn.autotune.enabled = False  # Reading ahead would make a seed's result vary.
        in_turn.experimental_optimization.inject_prefetch = False
        return self._buffer.as_dataset(**options).with_options(in_turn)

    def _add_each(self, steps: trajectory.Trajectory) -> None:
        def add(row: tf.Tensor) -> tuple[tf.Tensor]:
            self._buffer.add_batch(tf.nest.map_structure(lambda field: field[row : row + 1], steps))
            return (row + 1,)

        tf.while_loop(lambda row: row < tf.size(steps.action), add, (0,))


def mean_of(result: Callable[[], tf.Tensor], count: Any, shape: Any = ()) -> tf.Tensor:
    """Returns the mean of `count` calls of `result`, as one loop of a TensorFlow graph."""
    _, total = tf.while_loop(
        lambda done, _: done < count,
        lambda done, sum_: (done + 1, sum_ + result()),
        (0, tf.zeros(shape)),
    )
    return total / tf.cast(count, tf.float32)
