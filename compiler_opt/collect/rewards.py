"""What a reward is: a way to measure a policy's decisions, and to turn the labels into steps."""

import dataclasses
import time
from collections.abc import Sequence
from typing import ClassVar, NamedTuple, Protocol, runtime_checkable

import numpy as np

from compiler_opt.builds import building, episodes
from compiler_opt.labels import table
from compiler_opt.oracle import means, pricing, sharing
from compiler_opt.policy import model


@dataclasses.dataclass(frozen=True, eq=False)
class Steps:
    """Labels as a learner takes them. Each is an episode of a single step.

    Attributes:
        observations: A row for each step, and a column for each feature that the learner reads.
        actions: Whether the step inlines.
        rewards: What that was worth.
        subjects: For measured steps, a number that stands for the calls that were flipped. A later
            step with the same number is a newer measurement of the same thing. 0 is none.
    """

    observations: model.Integers
    actions: model.Booleans
    rewards: model.Floats
    subjects: model.Integers = dataclasses.field(default_factory=lambda: np.zeros(0, np.int64))

    def __post_init__(self) -> None:
        if self.subjects.shape != self.actions.shape:
            object.__setattr__(self, "subjects", np.zeros(self.actions.shape, np.int64))

    @classmethod
    def of(cls, labels: table.Labels, names: Sequence[str]) -> "Steps":
        """Returns a step for each label, with the features `names`, and its bytes as the reward."""
        actions, won, subjects = (table.column(labels, n) for n in ("action", "bytes", "subject"))
        return cls(table.observations(labels, names).values, actions != 0, won, subjects)

    def __len__(self) -> int:
        return len(self.actions)

    def take(self, rows: model.Integers) -> "Steps":
        """Returns the steps at these positions."""
        return Steps(*(column[rows] for column in vars(self).values()))

    def worth(self, rewards: model.Floats) -> "Steps":
        """Returns the steps with other rewards."""
        return dataclasses.replace(self, rewards=rewards.astype(np.float32))

    def in_pieces(self, largest: float) -> "Steps":
        """Splits each step whose reward is over `largest` in size, so that no batch is swamped."""
        pieces = np.ceil(abs(self.rewards) / largest).clip(1).astype(np.int64)
        return self.worth(self.rewards / pieces).take(np.repeat(np.arange(len(self)), pieces))


def concatenate(parts: Sequence[Steps]) -> Steps:
    """Joins steps."""
    return Steps(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))


class Collected(NamedTuple):
    """Labels, the compiles that they cost, and how many of their flips the store knew."""

    labels: table.Labels
    compiles: int
    recalled: int = 0


@dataclasses.dataclass(frozen=True)
class Draw:
    """The modules of one iteration.

    Attributes:
        oracle: Measures.
        by: The means that the reward has chosen.
        policy: The collect policy.
        greedy: The modules, compiled with that policy, in link order.
        ledger: What all modules emitted when they were last seen.
        random: For this iteration.
        deadline: When to stop collecting, by `time.monotonic`.
    """

    oracle: pricing.Oracle
    by: Sequence[means.Name]
    policy: model.Policy
    greedy: Sequence[episodes.Episode]
    ledger: sharing.Ledger
    random: np.random.Generator
    deadline: float

    @property
    def builder(self) -> building.Builder:
        """Compiles and links."""
        return self.oracle.builder

    def is_late(self) -> bool:
        """Returns whether the time is up."""
        return time.monotonic() > self.deadline


@runtime_checkable
class Reward(Protocol):
    """A way to find out what decisions are worth."""

    # Whether a step's reward is one action's measured lead over the other. Such steps need no
    # baseline, and stay true until the policy changes its answers around them.
    is_advantage: ClassVar[bool]

    def means(self, oracle: pricing.Oracle, part_linked: float) -> tuple[means.Name, ...]:
        """Returns how it measures in this corpus, or refuses it. See `Oracle.cheapest`."""

    def collect(self, draw: Draw) -> Collected:
        """Builds the drawn modules in other ways, and returns what that showed."""

    def steps(self, labels: table.Labels, names: Sequence[str]) -> Steps:
        """Returns what to learn from some labels, for a network that reads `names`."""
