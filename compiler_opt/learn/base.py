"""What the training loop asks of a learning algorithm."""

import abc
import collections
from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import numpy as np
import numpy.typing as npt

from compiler_opt.collect import rewards
from compiler_opt.policy import model

State = Mapping[str, npt.NDArray[Any]]


class Learner(abc.ABC):
    """Improves a network. In each iteration it observes what was collected, and then updates."""

    def __init__(self, reward: rewards.Reward) -> None:
        self._reward = reward

    @abc.abstractmethod
    def observe(self, steps: rewards.Steps, random: np.random.Generator) -> None:
        """Takes in one iteration's steps. A resumed run shows it all earlier ones again."""

    def watch(self, decisions: model.Integers) -> None:  # noqa: B027
        """Takes in the features of a sample of that iteration's decisions, measured or not."""

    @abc.abstractmethod
    def update(self) -> dict[str, float]:
        """Learns from what it has seen, and returns metrics, of which "loss" is one."""

    @abc.abstractmethod
    def network(self) -> model.Network:
        """Returns the network of the collect policy, which is also the one that is judged."""

    def roll_back(self, network: model.Network) -> bool:
        """Goes on from an earlier network that linked smaller. False if this learner does not."""
        return False

    @abc.abstractmethod
    def variables(self) -> Sequence[Any]:
        """Returns the `tf.Variable`s that a checkpoint must hold, in a fixed order."""

    def train_step(self) -> int | None:
        """Returns the steps that its Keras optimiser has taken, if `variables` has one's."""
        counter = self._named().get("iteration")
        return None if counter is None else int(counter)

    def state(self) -> State:
        """Returns the variables' values, by name."""
        return {name: variable.numpy() for name, variable in self._named().items()}

    def restore(self, state: State) -> None:
        """Goes back to a state, or raises `ValueError` if it is another kind of learner's."""
        for name, variable in self._named().items():
            if name not in state:
                raise ValueError(f"the checkpoint has no {name}")
            variable.assign(state[name])

    def _named(self) -> dict[str, Any]:
        named, uses = {}, collections.Counter[str]()
        for variable in self.variables():
            name = variable.name.partition(":")[0]
            named[f"{name}.{uses[name]}" if uses[name] else name] = variable
            uses[name] += 1
        return named


class Algorithm(Protocol):
    """The settings of a learner. If they are also a `Reward`, the run collects by that one."""

    def start(
        self, network: model.Network, reward: rewards.Reward, random: np.random.Generator
    ) -> Learner:
        """Returns a learner that goes on from `network`."""
