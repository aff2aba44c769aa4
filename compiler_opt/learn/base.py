"""What the training loop asks of a learning algorithm."""

import abc
from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
import numpy.typing as npt

from compiler_opt.policy import model
from compiler_opt.rewards import credit


class Learner(abc.ABC):
    """Improves a network. In each iteration it collects, observes and updates."""

    def __init__(self, reward: credit.Reward) -> None:
        self._reward = reward

    @property
    def links(self) -> bool:
        """See `Reward.links`."""
        return self._reward.links

    def collect(self, batch: credit.Batch) -> credit.Collected:
        """Tries things on the batch's modules. Most learners leave that to the run's reward."""
        return self._reward.collect(batch)

    @abc.abstractmethod
    def observe(self, steps: credit.Steps, random: np.random.Generator) -> None:
        """Takes in one iteration's steps. A resumed run shows it all earlier ones again."""

    @abc.abstractmethod
    def update(self) -> dict[str, float]:
        """Learns from what it has seen, and returns metrics, of which "loss" is one."""

    @abc.abstractmethod
    def network(self) -> model.Network:
        """Returns the network to collect with, and to judge."""

    def roll_back(self, network: model.Network) -> bool:
        """Goes on from an earlier network that linked smaller. False if this learner does not."""
        return False

    @abc.abstractmethod
    def variables(self) -> Sequence[Any]:
        """Returns the `tf.Variable`s that a checkpoint must hold, in a fixed order."""

    def state(self) -> list[npt.NDArray[Any]]:
        """Returns the variables' values."""
        return [variable.numpy() for variable in self.variables()]

    def restore(self, state: Sequence[npt.NDArray[Any]]) -> None:
        """Goes back to a state."""
        for variable, value in zip(self.variables(), state, strict=True):
            variable.assign(value)


class Algorithm(Protocol):
    """The settings of a learner."""

    def start(
        self, network: model.Network, reward: credit.Reward, random: np.random.Generator
    ) -> Learner:
        """Returns a learner that goes on from `network`."""
