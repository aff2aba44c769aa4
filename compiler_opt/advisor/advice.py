"""What both routes into clang have in common."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import ClassVar, Protocol

import numpy as np

from compiler_opt.advisor import Route
from compiler_opt.inlining import features
from compiler_opt.policy import model, tuning


@dataclasses.dataclass(frozen=True)
class Request:
    """How to answer clang in one compile.

    Attributes:
        policy: Gives the answers.
        overrides: Answers that take the place of the policy's, and of its guard's.
        seed: If set, answers are drawn at random with the policy's odds.
    """

    policy: model.Decider
    overrides: dict[tuning.Site, bool] = dataclasses.field(default_factory=dict)
    seed: int | None = None


@dataclasses.dataclass(frozen=True, eq=False)
class Trace:
    """The decisions about one module, in order. Only the plugin fills in more than the first three.

    Attributes:
        sites: What was asked.
        observations: The features of each.
        inlined: The answers.
        places: The file and line of each, or "" without debug information.
        module: The name of the file that the compiler or linker read.
        source: The absolute path of the module's source.
        names: For each function's symbol, its name in `sites`.
        bodies: For each of those names, a fingerprint of the function before inlining.
        applied: The keys of the policy's overrides that gave an answer.
    """

    sites: list[tuning.Site]
    observations: model.Observations
    inlined: model.Booleans
    places: Sequence[str] = ()
    module: str = ""
    source: str = ""
    names: Mapping[str, str] = dataclasses.field(default_factory=dict)
    bodies: Mapping[str, str] = dataclasses.field(default_factory=dict)
    applied: Sequence[tuning.Site] = ()

    def sample(self, count: int) -> "Trace":
        """Returns a small trace, of about `count` of the decisions."""
        rows = slice(None, None, len(self.sites) // count + 1)
        seen = model.Observations(self.observations.names, self.observations.values[rows].copy())
        return Trace(self.sites[rows], seen, self.inlined[rows].copy(), applied=self.applied)


NO_DECISIONS = Trace([], model.Observations((), np.zeros((0, 0), np.int64)), np.zeros(0, bool))


class Advisor(Protocol):
    """Answers clang's inlining questions."""

    route: ClassVar[Route]
    feature_set: ClassVar[features.FeatureSet]  # The most that it supplies.

    @property
    def measures(self) -> bool:
        """Whether the measuring inliner runs after the policy."""

    def compile(self, command: Sequence[str], request: Request, timeout: float) -> Trace:
        """Runs a clang command with our answers, or raises `CommandError`."""
