"""What both routes into clang have in common."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import ClassVar, NamedTuple, Protocol

import numpy as np

from compiler_opt.advisor import Route
from compiler_opt.inlining import features
from compiler_opt.policy import model, tuning


class Question(NamedTuple):
    """Asks the measuring engine how large some functions would be with other answers."""

    answers: Mapping[tuning.Site, bool]
    functions: Sequence[str]


class Rebuilt(NamedTuple):
    """A function under a question's answers.

    Attributes:
        before: Its bytes as it is; 0 if it is not in the binary, and would have to be.
        after: Its bytes with the answers.
        checksum: Of its instructions then.
        calls: Its callees then.
        lost: The callees that it no longer has.
    """

    before: int
    after: int
    checksum: int
    calls: Sequence[str]
    lost: Sequence[str]


Measured = Mapping[str, Rebuilt]  # The functions that could be measured, by name.


@dataclasses.dataclass(frozen=True)
class Request:
    """How to answer clang in one compile.

    Attributes:
        policy: Gives the answers.
        overrides: Answers that take the place of the policy's, and of its guard's.
        seed: If set, answers are drawn at random with the policy's odds.
        questions: What to measure on the side. That needs the plugin. No usable code comes out.
        in_binary: For the questions, the functions that the linker keeps as things are.
    """

    policy: model.Decider
    overrides: dict[tuning.Site, bool] = dataclasses.field(default_factory=dict)
    seed: int | None = None
    questions: Sequence[Question] = ()
    in_binary: Sequence[str] = ()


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
        overruling: Those of them without which some call would have got the other answer.
        measured: The answer to each question; none if the engine does not know the target, or if
            inlining has doubled the module's size.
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
    overruling: Sequence[tuning.Site] = ()
    measured: Sequence[Measured] = ()

    def sample(self, count: int) -> "Trace":
        """Returns a small trace, of about `count` of the decisions."""
        rows = slice(None, None, len(self.sites) // count + 1)
        seen = model.Observations(self.observations.names, self.observations.values[rows].copy())
        return Trace(self.sites[rows], seen, self.inlined[rows].copy(), applied=self.applied)

    def only(self, is_kept: Sequence[bool] | model.Booleans) -> "Trace":
        """Returns a trace of some of the decisions."""
        rows = np.flatnonzero(is_kept)
        seen = model.Observations(self.observations.names, self.observations.values[rows])
        return Trace([self.sites[row] for row in rows], seen, self.inlined[rows])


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
