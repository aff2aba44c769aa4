"""Steps to learn from, and what a reward is: a way to turn compiles into steps."""

import contextlib
import dataclasses
import time
from collections.abc import Callable, Sequence
from typing import ClassVar, NamedTuple, Protocol

import numpy as np

from compiler_opt.builds import building, episodes, linking
from compiler_opt.corpus import store
from compiler_opt.policy import model
from compiler_opt.probes import sharing
from compiler_opt.support import errors, parallel


@dataclasses.dataclass(frozen=True, eq=False)
class Steps:
    """Decisions, each with its reward.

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

    def __len__(self) -> int:
        return len(self.actions)

    def take(self, rows: model.Integers) -> "Steps":
        """Returns the steps at these positions."""
        return Steps(*(column[rows] for column in vars(self).values()))

    def in_pieces(self, largest: float) -> "Steps":
        """Splits each step whose reward is over `largest` in size, so that no batch is swamped."""
        pieces = np.ceil(abs(self.rewards) / largest).clip(1).astype(np.int64)
        each = dataclasses.replace(self, rewards=(self.rewards / pieces).astype(np.float32))
        return each.take(np.repeat(np.arange(len(self)), pieces))


def concatenate(parts: Sequence[Steps], width: int) -> Steps:
    """Joins steps, which may be none, of `width` features."""
    return Steps(
        np.concatenate([np.zeros((0, width), np.int64), *(part.observations for part in parts)]),
        np.concatenate([np.zeros(0, bool), *(part.actions for part in parts)]),
        np.concatenate([np.zeros(0, np.float32), *(part.rewards for part in parts)]),
        np.concatenate([np.zeros(0, np.int64), *(part.subjects for part in parts)]),
    )


class Collected(NamedTuple):
    """Steps, and the number of compiles that they took."""

    steps: Steps
    compiles: int


Job = Callable[[], Steps]


@dataclasses.dataclass(frozen=True)
class Batch:
    """The modules of one iteration.

    Attributes:
        builder: Compiles and links them again.
        policy: The policy being trained.
        greedy: The modules, compiled with that policy, in link order.
        ledger: What all modules emitted when they were last seen.
        random: For this iteration.
        deadline: When to stop collecting, by `time.monotonic`.
    """

    builder: building.Builder
    policy: model.Policy
    greedy: Sequence[episodes.Episode]
    ledger: sharing.Ledger
    random: np.random.Generator
    deadline: float

    @property
    def compiler(self) -> episodes.Compiler:
        """Runs one compile."""
        return self.builder.compiler

    @property
    def executor(self) -> parallel.Executor:
        """Runs many."""
        return self.builder.executor

    def is_late(self) -> bool:
        """Returns whether the time is up."""
        return time.monotonic() > self.deadline

    def run(self, jobs: Sequence[tuple[store.Module, Job]], compiles_each: int = 1) -> Collected:
        """Runs independent jobs, each of which compiles its module."""
        jobs = sorted(jobs, key=lambda pair: -pair[0].work)
        parts, compiles = [], 0
        with contextlib.closing(self.executor.map(lambda pair: pair[1](), jobs)) as results:
            for (module, _), result in zip(jobs, results, strict=True):
                compiles += compiles_each
                if isinstance(result, errors.CommandError):
                    self.builder.faults.add(module, result)
                else:
                    parts.append(result)
                if self.is_late():
                    break
        return Collected(concatenate(parts, len(self.policy.features)), compiles)

    def link(self) -> list[linking.Linker]:
        """See `Builder.link`."""
        return self.builder.link(self.greedy, self.policy)

    def rebuild(self, changes: Sequence[linking.Change]) -> list[linking.Build | None]:
        """See `Builder.rebuild`."""
        return self.builder.rebuild(changes, self.is_late)


class Reward(Protocol):
    """A way to find out what decisions are worth."""

    # Whether a reward is one action's measured lead over the other. Such steps need no baseline,
    # and stay true until the policy changes its answers around them.
    is_advantage: ClassVar[bool]
    # Whether it measures linked targets, so that a batch should hold few targets, each whole.
    links: ClassVar[bool]

    def collect(self, batch: Batch) -> Collected:
        """Compiles the batch's modules in other ways, and returns what that showed."""
