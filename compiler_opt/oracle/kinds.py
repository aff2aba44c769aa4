"""What the oracle and the collector ask of a kind of decision."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from compiler_opt.advisor import advice
from compiler_opt.labels import table
from compiler_opt.oracle import flipping, means, situations
from compiler_opt.passes import Kind as Name
from compiler_opt.policy import model
from compiler_opt.support import validation


@dataclasses.dataclass(frozen=True)
class Choice:
    """How flips are chosen.

    Attributes:
        group_fraction: The part of the callees whose calls are flipped all together. A callee that
            is inlined everywhere always is: alone, any one call kept would pay for the whole body,
            and so "inline everywhere" would confirm itself.
        curiosity: The chance that a decision beyond doubt is flipped, against a toss-up's.
        defers: Whether a callee's only call is flipped alone all the same. The inliner asks again
            wherever the caller is inlined, so the policy can learn to wait until it knows more.
        link_only: Whether, under LTO, only the link's decisions are flipped. The link knows more,
            and the engine is exact only there.
        thrift: In a linked target, a flip's chance is divided by the code that it changes, to this
            power. A flip in a small function teaches as much as one in a large one, for less.
    """

    group_fraction: validation.Fraction = 0.6
    curiosity: validation.Amount = 0.05
    defers: bool = False
    link_only: bool = False
    thrift: validation.Amount = 0.0


class Lesson(NamedTuple):
    """A decision, the action that won there, and its part of the bytes that were won."""

    decision: situations.Decision
    action: int
    bytes: float


class Kind(Protocol):
    """A kind of decision.

    Attributes:
        name: As labels give it.
        actions: What each action, by its number, does.
        heuristic: The feature that holds the action which clang would take.
        ways: The means by which its flips can be measured.
    """

    name: Name
    actions: tuple[str, ...]
    heuristic: str
    ways: Mapping[means.Name, means.Maker]

    def network(self, policy: model.Policy) -> model.Network | None:
        """Returns the network that a policy has for this kind."""

    def with_network(self, policy: model.Policy, network: model.Network) -> model.Policy:
        """Returns the policy with another."""

    def decisions(self, trace: advice.Trace) -> advice.Trace:
        """Returns those of this kind in a compile or a link, with their features and answers."""

    def has_say(self, situation: situations.Situation, at_link: bool) -> bool:
        """Returns whether the network answers in the compiles, or in the link."""

    def flips(
        self, situation: situations.Situation, choice: Choice, random: np.random.Generator
    ) -> Iterator[flipping.Flip]:
        """Yields the flips from which the network can learn, those that promise most first."""

    def lessons(
        self,
        situation: situations.Situation,
        after: Sequence[advice.Trace] | None,
        growths: Mapping[flipping.Flip, float],
    ) -> dict[flipping.Flip, list[Lesson]]:
        """Shares out each flip's bytes among one or more of its decisions.

        `after` has the decisions of the build with the flips, unless none was made.
        """


def labels(
    kind: Kind,
    situation: situations.Situation,
    lessons: Sequence[tuple[Lesson, Mapping[str, object]]],
    **common: object,
) -> table.Labels:
    """Returns a label for each lesson, with the further columns that come with it or all share."""
    if not lessons:
        return table.EMPTY
    decisions = [lesson.decision for lesson, _ in lessons]
    values = np.array([trace.observations.values[row] for trace, row in decisions])
    seen = model.Observations(decisions[0].trace.observations.names, values)
    is_known = kind.heuristic in seen.names  # The channel tells it only to a policy that reads it.
    defaults = seen.column(kind.heuristic).tolist() if is_known else [None] * len(seen)
    rows = [
        {
            **situation.describe(lesson.decision),
            **common,
            **more,
            "kind": kind.name,
            "action": int(lesson.action),
            "heuristic_action": default,
            "bytes": lesson.bytes,
        }
        for (lesson, more), default in zip(lessons, defaults, strict=True)
    ]
    return table.make(rows, seen)
