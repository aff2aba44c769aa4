"""The replay buffer, which holds steps as TF-Agents trajectories."""

from collections.abc import Callable

import numpy as np
import tensorflow as tf
from tf_agents.replay_buffers import tf_uniform_replay_buffer
from tf_agents.trajectories import time_step, trajectory

from compiler_opt.learn import networks
from compiler_opt.rewards import credit

_LANES = 32  # Steps are added this many at a time.


def time_step_spec(width: int) -> time_step.TimeStep:
    """Returns the spec of a step whose observation is a vector of `width` features."""
    return time_step.time_step_spec(tf.TensorSpec([width], tf.int32))


def _trajectory(
    observations: tf.Tensor, actions: tf.Tensor, rewards: tf.Tensor
) -> trajectory.Trajectory:
    # A step's reward already holds all that follows from it, so each is an episode of its own.
    return trajectory.single_step(observations, actions, (), rewards, tf.zeros_like(rewards))


class Replay:
    """Keeps the newest `capacity` steps, and draws from them uniformly."""

    def __init__(self, width: int, capacity: int) -> None:
        step = time_step_spec(width)
        spec = trajectory.Trajectory(
            step.step_type,
            step.observation,
            networks.ACTION_SPEC,
            (),
            step.step_type,
            step.reward,
            step.discount,
        )
        self._buffer = tf_uniform_replay_buffer.TFUniformReplayBuffer(
            spec, batch_size=_LANES, max_length=max(1, capacity // _LANES)
        )
        self._add = tf.function(
            self._add_batches,
            input_signature=[
                tf.TensorSpec([None, _LANES, width], tf.int32),
                tf.TensorSpec([None, _LANES], tf.int64),
                tf.TensorSpec([None, _LANES], tf.float32),
            ],
        )

    def __len__(self) -> int:
        return int(self._buffer.num_frames())

    def add(self, steps: credit.Steps, random: np.random.Generator) -> None:
        """Adds steps, repeating a few to fill the last batch."""
        if not len(steps):
            return
        batches = -(-len(steps) // _LANES)
        steps = steps.take(np.resize(random.permutation(len(steps)), (batches, _LANES)))
        limits = np.iinfo(np.int32)
        observations = steps.observations.clip(limits.min, limits.max).astype(np.int32)
        self._add(observations, steps.actions.astype(np.int64), steps.rewards)

    def _add_batches(self, observations: tf.Tensor, actions: tf.Tensor, rewards: tf.Tensor) -> None:
        for index in tf.range(tf.shape(actions)[0]):
            self._buffer.add_batch(_trajectory(observations[index], actions[index], rewards[index]))

    def sample(self, count: int) -> trajectory.Trajectory:
        """Returns `count` steps, shaped as trajectories of length 1."""
        steps, _ = self._buffer.get_next(sample_batch_size=count)
        return tf.nest.map_structure(lambda field: field[:, tf.newaxis], steps)

    def trainer(
        self, step: Callable[[trajectory.Trajectory], tf.Tensor], batches: int, batch_size: int
    ) -> Callable[[], float]:
        """Returns a function that gives `step` some batches, and returns its mean loss on them."""

        @tf.function
        def train() -> tf.Tensor:
            total = tf.constant(0.0)
            for _ in tf.range(batches):
                total += step(self.sample(batch_size))
            return total / batches

        compiled = train.get_concrete_function()
        return lambda: float(compiled()) if len(self) else 0.0

    def clear(self) -> None:
        """Forgets every step."""
        self._buffer.clear()
