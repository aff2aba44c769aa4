"""Credit: the reward that asks the oracle about each decision. A step is the answer that won."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from typing import ClassVar

import gin
import numpy as np

from compiler_opt.collect import rewards
from compiler_opt.inlining import risks
from compiler_opt.labels import table
from compiler_opt.oracle import kinds, means, pricing, situations
from compiler_opt.policy import model
from compiler_opt.support import errors, validation

_TYPICAL_BYTES, _SMALLEST_BYTES = 80_000, 20_000  # Of a linked target.
_UNMEASURED_FOR_EACH, _FEWEST_UNMEASURED, _MOST_UNMEASURED = 4, 2048, 16384
_LABELS_FOR_EACH_PRIOR = 4


@gin.configurable
@dataclasses.dataclass(frozen=True)
class Credit(kinds.Choice):
    """Measures by the cheapest means that is right. It also has the settings of `Choice`.

    Attributes:
        compiles: The probes of a module or target in each iteration. The engine generates as much
            code as they would.
        sample_bytes: Of a flip that changes more code, the engine measures only this much.
        caution: Credit is multiplied by this where the heuristic's answer won. Above 1, the policy
            leaves the heuristic only where that pays clearly.
        doubts: Where the heuristic's answer lost, credit is divided by a number for each kind of
            call in `risks.Risk`, as in {'shared': 2.0}.
        left_to_clang: The kinds of call whose labels all teach the heuristic's answer.
        prior_bytes: For every fourth label, a decision that was not measured counts as a win of so
            many bytes for the heuristic.
        levelling: Credit is divided by the size of its target to this power, so that a byte of a
            small target counts for more.
    """

    is_advantage: ClassVar[bool] = True
    compiles: int = 3
    sample_bytes: validation.Count = 3000
    caution: float = 1.0
    doubts: Mapping[risks.Risk, validation.Factor] | None = None
    left_to_clang: Sequence[risks.Risk] = ()
    prior_bytes: validation.Amount = 0.0
    levelling: validation.Fraction = 0.0

    def means(self, oracle: pricing.Oracle, part_linked: float) -> tuple[means.Name, ...]:
        """See `Reward.means`."""
        return oracle.cheapest(part_linked)

    def collect(self, draw: rewards.Draw) -> rewards.Collected:
        """See `Reward.collect`."""
        needs_heuristic = self.caution != 1 or self.doubts or self.left_to_clang or self.prior_bytes
        if needs_heuristic and draw.builder.compiler.advisor.route != "plugin":
            raise errors.InputError(
                f"{type(self).__name__}.caution, .doubts, .left_to_clang and .prior_bytes need "
                "the heuristic's answers, which only the plugin route gives. Leave them out."
            )
        kind, places = draw.oracle.kind, self._situations(draw)
        questions = {here: kind.flips(here, self, draw.random) for here in places}
        budget = means.Allowance(self.compiles, self.sample_bytes, draw.is_late)
        answers = draw.oracle.ask(questions, draw.by, budget)
        found = table.join(answers.labels.values())
        won = found.filter(table.column(found, "bytes") > 0)
        count = min(max(_UNMEASURED_FOR_EACH * len(won), _FEWEST_UNMEASURED), _MOST_UNMEASURED)
        labels = table.join([won, self._unmeasured(draw, places, count)])
        return rewards.Collected(labels, answers.compiles, answers.recalled)

    def steps(self, labels: table.Labels, names: Sequence[str]) -> rewards.Steps:
        """See `Reward.steps`."""
        steps, default = (
            rewards.Steps.of(labels, names),
            table.column(labels, "heuristic_action", -1),
        )
        sizes = table.column(labels, "size", _TYPICAL_BYTES).clip(_SMALLEST_BYTES)
        weights = (_TYPICAL_BYTES / sizes) ** self.levelling
        weights *= np.where(default == steps.actions, self.caution, 1)

        def feature(name: str) -> model.Integers:
            return table.observations(labels, [name]).column(name)

        for risk, doubt in (self.doubts or {}).items():
            weights /= np.where(risks.find(risk, feature) & (default != steps.actions), doubt, 1)
        for risk in self.left_to_clang:
            actions = np.where(risks.find(risk, feature), default != 0, steps.actions)
            steps = dataclasses.replace(steps, actions=actions)
        won = steps.worth(steps.rewards * weights).take(np.flatnonzero(steps.rewards > 0))
        if not self.prior_bytes:
            return won
        rows = np.flatnonzero(table.column(labels, "means", "") == table.UNMEASURED)
        rows = rows[:: max(1, len(rows) * _LABELS_FOR_EACH_PRIOR // max(len(won), 1))]
        prior = np.full(len(rows), self.prior_bytes, np.float32)
        return rewards.concatenate(
            [won, rewards.Steps(steps.observations[rows], default[rows] != 0, prior)]
        )

    def _situations(self, draw: rewards.Draw) -> list[situations.Situation]:
        if "compile" not in draw.by:
            linkers = draw.builder.link(draw.greedy, draw.policy)
            return [situations.InBuild(linker, linker.first, draw.policy) for linker in linkers]
        shares, pooled = functools.cache(draw.ledger.shares), self._pooled_fraction()
        places: list[situations.Situation] = []
        for episode in draw.greedy:
            parts = {episode.module.target: 1 - pooled, None: pooled}
            blend = {shares(target): part for target, part in parts.items() if part}
            places.append(situations.InModule(episode, draw.policy, blend))
        return places

    def _pooled_fraction(self) -> float:
        return 0.0

    def _unmeasured(
        self, draw: rewards.Draw, places: Sequence[situations.Situation], count: int
    ) -> table.Labels:
        """Returns about `count` of the network's decisions, as labels of no bytes."""
        kind = draw.oracle.kind
        traces = [
            (here, trace)
            for here in places
            for trace in map(kind.decisions, here.traces)
            if trace.sites and kind.has_say(here, trace.sites[0].at_link)
        ]
        chance = count / max(sum(len(trace.sites) for _, trace in traces), 1)
        lessons: dict[situations.Situation, list[tuple[kinds.Lesson, dict[str, object]]]] = {}
        for here, trace in traces:
            for row in np.flatnonzero(draw.random.random(len(trace.sites)) < chance).tolist():
                if here.module_of(decision := situations.Decision(trace, row)):
                    lesson = kinds.Lesson(decision, trace.inlined[row], 0.0)
                    lessons.setdefault(here, []).append((lesson, {}))
        common = {"means": table.UNMEASURED, "compiler": draw.builder.clang.version}
        return table.join(
            kinds.labels(kind, here, some, **common) for here, some in lessons.items()
        )


@gin.configurable
@dataclasses.dataclass(frozen=True)
class ProbeCredit(Credit):
    """Credit by probes: of one module's object, or of the linked binary where that would mislead.

    Attributes:
        pooled_fraction: The part of an object's credit that is reckoned as if all targets were
            linked into one program. A larger project shares more of the standard library's code.
    """

    pooled_fraction: validation.Fraction = 0.0

    def means(self, oracle: pricing.Oracle, part_linked: float) -> tuple[means.Name, ...]:
        """See `Reward.means`."""
        chosen = oracle.cheapest(part_linked, by_engine=False)
        if self.pooled_fraction and "compile" not in chosen:
            raise errors.InputError(
                "ProbeCredit.pooled_fraction is for probes of objects, but this build's bytes are "
                "read from its link. Set it to 0."
            )
        return chosen

    def _pooled_fraction(self) -> float:
        return self.pooled_fraction


@gin.configurable
@dataclasses.dataclass(frozen=True)
class LinkCredit(Credit):
    """Credit by probes of the linked binary."""

    def means(self, oracle: pricing.Oracle, part_linked: float) -> tuple[means.Name, ...]:
        """See `Reward.means`."""
        return ("link",)


@gin.configurable
@dataclasses.dataclass(frozen=True)
class EngineCredit(Credit):
    """Credit by the measuring engine. A target of which it tells nothing is probed."""

    def means(self, oracle: pricing.Oracle, part_linked: float) -> tuple[means.Name, ...]:
        """See `Reward.means`."""
        return ("engine", "link")
