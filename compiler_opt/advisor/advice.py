"""What both routes into clang have in common."""

import dataclasses
import enum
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


class Fate(enum.IntEnum):
    """What becomes of a tweak once it is measured."""

    UNDONE = 0
    KEPT_IF_SMALLER = 1
    KEPT = 2

    def keeps(self, growth: float) -> bool:
        """Returns whether the next tweak starts from one that grew its function by so much."""
        return self == Fate.KEPT or (self == Fate.KEPT_IF_SMALLER and growth < 0)


class PassQuestion(NamedTuple):
    """Asks for a function's size with a set of `choices`, and after each tweak that flips some."""

    start: int
    tweaks: Sequence[tuple[int, Fate]] = ()


@dataclasses.dataclass(frozen=True, eq=False)
class Plans:
    """The passes of the functions in one module that may have others than clang's.

    Attributes:
        bodies: The functions.
        offered: The set of `choices` that each may have.
        chosen: The set that each has.
        observations: The features of each.
        at_link: Whether this is the link stage of LTO.
        sizes: For each function that was asked about, its bytes at the start and after each tweak.
            None is a tweak that would do harm.
    """

    bodies: list[tuning.Body]
    offered: list[int]
    chosen: list[int]
    observations: model.Observations
    at_link: bool
    sizes: Mapping[str, Sequence[int | None]]

    def sample(self, count: int) -> "Plans":
        """Returns the plans of about `count` of the functions."""
        rows = slice(None, None, len(self.bodies) // count + 1)
        seen = model.Observations(self.observations.names, self.observations.values[rows].copy())
        parts = self.bodies[rows], self.offered[rows], self.chosen[rows]
        return Plans(*parts, seen, self.at_link, {})


@dataclasses.dataclass(frozen=True)
class Request:
    """How to answer clang in one compile.

    Attributes:
        policy: Gives the answers.
        overrides: Answers that take the place of the policy's, and of its guard's.
        seed: If set, answers are drawn at random with the policy's odds.
        questions: What to measure on the side. That needs the plugin. No usable code comes out.
        in_binary: For the questions, the functions that the linker keeps as things are.
        pass_questions: As `questions`, about the passes of the functions with these names.
    """

    policy: model.Decider
    overrides: dict[tuning.Site, bool] = dataclasses.field(default_factory=dict)
    seed: int | None = None
    questions: Sequence[Question] = ()
    in_binary: Sequence[str] = ()
    pass_questions: Mapping[str, PassQuestion] = dataclasses.field(default_factory=dict)

    @property
    def asks(self) -> bool:
        """Whether it is for the measuring engine, so that no usable code comes out."""
        return bool(self.questions or self.pass_questions)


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
        plans: The other kind of decision, if the policy has passes and this stage makes the code.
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
    plans: Plans | None = None

    def sample(self, count: int) -> "Trace":
        """Returns a small trace, of about `count` of the decisions."""
        rows = slice(None, None, len(self.sites) // count + 1)
        seen = model.Observations(self.observations.names, self.observations.values[rows].copy())
        inlined, plans = self.inlined[rows].copy(), self.plans and self.plans.sample(count)
        return Trace(self.sites[rows], seen, inlined, applied=self.applied, plans=plans)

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
