"""What both routes into clang have in common."""

import dataclasses
from collections.abc import Sequence
from typing import ClassVar, NamedTuple, Protocol

import numpy as np

from compiler_opt.policy import model


class Site(NamedTuple):
    """Names a decision: the n-th time, from 0, that `caller` was asked about `callee`.

    The channel knows no names. There both are "", so `occurrence` counts all decisions.
    """

    caller: str
    callee: str
    occurrence: int


def every_call(callee: str) -> Site:
    """Returns the key of an override that holds for all calls of `callee`."""
    return Site("", callee, -1)


@dataclasses.dataclass(frozen=True)
class Request:
    """How to answer clang in one compile.

    Attributes:
        policy: Gives the answers.
        overrides: Answers that take the place of the policy's, and of its guard's.
        seed: If set, answers are drawn at random with the policy's odds.
    """

    policy: model.Decider
    overrides: dict[Site, bool] = dataclasses.field(default_factory=dict)
    seed: int | None = None


@dataclasses.dataclass(frozen=True, eq=False)
class Trace:
    """The decisions of one compile, in order."""

    sites: list[Site]
    observations: model.Observations
    inlined: model.Booleans


NO_DECISIONS = Trace([], model.Observations((), np.zeros((0, 0), np.int64)), np.zeros(0, bool))


class Advisor(Protocol):
    """Answers clang's inlining questions."""

    feature_set: ClassVar[str]  # The most that it supplies: "llvm" or "extended".

    def compile(self, command: Sequence[str], request: Request, timeout: float) -> Trace:
        """Runs a clang command with our answers, or raises `CommandError`."""
