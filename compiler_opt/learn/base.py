"""What the training loop asks of a learning algorithm."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
import numpy.typing as npt

from compiler_opt.collect import credit
from compiler_opt.policy import model


class Learner(Protocol):
    """Improves a network from steps."""

    def observe(self, steps: credit.Steps, random: np.random.Generator) -> None:
        """Takes in one iteration's steps."""

    def update(self) -> dict[str, float]:
        """Learns from what it has seen, and returns metrics, of which "loss" is one."""

    def network(self) -> model.Network:
        """Returns the network to collect with, and to judge."""

    def state(self) -> list[npt.NDArray[Any]]:
        """Returns what a checkpoint must hold, apart from the steps."""

    def restore(self, state: Sequence[npt.NDArray[Any]]) -> None:
        """Goes back to a state."""


class Algorithm(Protocol):
    """The settings of a learner."""

    def start(
        self, network: model.Network, reward: credit.Reward, random: np.random.Generator
    ) -> Learner:
        """Returns a learner that goes on from `network`."""
