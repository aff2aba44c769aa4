"""The search for each function's passes: the engine measures, and a real link confirms.

The engine sees one function at a time. The link also has the machine outliner and identical code
folding, through which one function's choices change what others cost.
"""

import collections
import dataclasses
import functools
import math
import time
from collections.abc import Iterator, Mapping, Sequence, Set

import numpy as np

from compiler_opt.builds import building, linking, stacks
from compiler_opt.corpus import store
from compiler_opt.oracle import means, measuring, passes, pricing, situations
from compiler_opt.policy import location, model, policy_file, tuning
from compiler_opt.support.budget import Budget
from compiler_opt.tune import candidates, pass_moves, stack_limit

_FIRST_TWEAKS, _MOST_TWEAKS = 4, 12  # Of a cycle, for each function. They double up to the most.
_TWEAKS_OF_A_BUILD = 2  # What a build costs in tweaks, until a cycle has shown it.
_RETRIES = 3


@dataclasses.dataclass(frozen=True)
class _Gain:
    """Better choices for a function, and for those that the linker has folded with it."""

    subjects: Sequence[passes.Subject]
    chosen: int
    saved: float

    @property
    def name(self) -> str:
        return self.subjects[0].body.function


class PassSearch:
    """See `tuner.Phase`."""

    def __init__(
        self,
        builder: building.Builder,
        focus: Set[store.Module],
        seed: int,
        gauge: stacks.Gauge,
    ) -> None:
        """Prepares to search the functions of the modules in `focus`."""
        self.compiles = 0
        self.is_finished = False
        self._builder, self._focus, self._gauge = builder, focus, gauge
        self._oracle = pricing.Oracle(builder, kind=passes.KIND)
        self._mover = pass_moves.Mover(np.random.default_rng(seed))
        self._tweaks = _FIRST_TWEAKS

    def run(self, state: candidates.Candidate, budget: Budget) -> Iterator[candidates.Candidate]:
        """See `Phase.run`."""
        self.compiles, self.is_finished = 0, False
        counts = budget.compiles < math.inf
        # In compiles if they are the budget, and else in seconds.
        build = len([*state.episodes()]) if counts else 1.2 * self._builder.baseline_seconds
        tweak = build / _TWEAKS_OF_A_BUILD

        def left() -> float:
            return budget.compiles - self.compiles if counts else budget.deadline - time.monotonic()

        # There must be enough left to start the engine, and to confirm what it finds.
        while (tweaks := min(self._tweaks, (left() - 2 * build) / tweak)) > 0.5:
            before = left()
            gains = self._find(state, tweaks, budget)
            if gains is None:
                self.is_finished = True
                return
            tweak, self._tweaks = (before - left()) / tweaks, min(2 * self._tweaks, _MOST_TWEAKS)
            tweak = max(tweak, build / _TWEAKS_OF_A_BUILD / _MOST_TWEAKS)
            state = self._confirmed(state, gains, budget)
            yield state

    def _find(
        self, state: candidates.Candidate, tweaks: float, budget: Budget
    ) -> list[_Gain] | None:
        """Tries so many tweaks in each function, on average. None if none is left to try."""
        guide = _guide(state.policy)
        plans, seen = {}, set[tuning.Body]()
        for target, build in state.targets.items():
            here = situations.InBuild(self._builder.baseline[target], build, state.policy)
            twins = {one: all_ for one, all_ in self._twins(here).items() if one.body not in seen}
            seen.update(one.body for all_ in twins.values() for one in all_)
            work = tweaks * measuring.work(build, (one.body.function for one in twins))
            walks = self._mover.propose([*twins], passes.chances(twins, guide), work)
            plans[here] = twins, walks
        asked: pricing.Questions = {
            here: [s for w in walks.values() for s in w] for here, (_, walks) in plans.items()
        }
        if not any(asked.values()):
            return None
        answers = self._oracle.ask(
            asked, ["engine"], means.Allowance(math.inf, is_late=budget.is_late)
        )
        self.compiles += answers.compiles
        gains = []
        for twins, walks in plans.values():
            for one, walk in walks.items():
                growths = [(tweak, g.bytes if (g := answers.of(tweak)) else None) for tweak in walk]
                chosen, growth = self._mover.outcome(one, growths)
                gains += [_Gain(twins[one], chosen, -growth)] * (growth < 0)
        return sorted(gains, key=lambda gain: -gain.saved)

    def _twins(self, here: situations.InBuild) -> dict[passes.Subject, list[passes.Subject]]:
        """Groups the functions that the linker has folded. They stay so only with equal choices."""
        functions, groups = here.build.functions, collections.defaultdict(list)
        for one in passes.subjects(here):
            groups[functions[one.body.function].body].append(one)
        counts = collections.Counter(function.body for function in functions.values())
        return {
            some[0]: some
            for body, some in groups.items()
            if len(some) == counts[body] and any(one.module in self._focus for one in some)
        }

    def _confirmed(
        self, state: candidates.Candidate, gains: Sequence[_Gain], budget: Budget
    ) -> candidates.Candidate:
        """Returns the smallest build with some of the gains that keeps the stack limit."""
        best, kept, trying = state, list[_Gain](), list(gains)
        for _ in range(_RETRIES + 1):
            if not trying:
                break
            trial = candidates.picking(self._builder, state, _picks(state.policy, trying))
            self.compiles += len({*trial.episodes()} - {*state.episodes()} if trial else ()) or 1
            culprits = stack_limit.culprits(self._builder, self._gauge, trial) if trial else set()
            if trial and not culprits and trial.size < best.size:
                best, kept = trial, trying
            fewer = _sound(state, trial, trying, culprits) if trial else trying
            if len(fewer) == len(trying):
                fewer = [] if best is not state else trying[: len(trying) // 2]
            is_worth_it = best is state or 10 * len(fewer) < 9 * len(trying)
            trying = fewer if is_worth_it and budget.used(self.compiles) < 1 else []
        for gain in gains:
            if not any(gain is one for one in kept):
                self._mover.refuse(gain.subjects[0])
        return best


def _guide(policy: model.Policy) -> model.Network | None:
    """Returns the network that orders the search: the policy's own, or else the shipped one."""
    triple = policy.origin.triple
    return (policy.passes or model.Passes()).guide(triple) or _shipped().guide(triple)


@functools.cache
def _shipped() -> model.Passes:
    return policy_file.load(location.shipped("extended")).passes or model.Passes()


def _picks(policy: model.Policy, gains: Sequence[_Gain]) -> Mapping[tuning.Body, tuning.Pick]:
    earlier, none = (policy.passes or model.Passes()).overrides, tuning.Pick(0)
    return {
        one.body: tuning.Pick(
            gain.chosen, earlier.get(one.body, none).saved + round(gain.saved / len(gain.subjects))
        )
        for gain in gains
        for one in gain.subjects
    }


def _sound(
    old: candidates.Candidate, new: candidates.Candidate, gains: Sequence[_Gain], culprits: Set[str]
) -> list[_Gain]:
    """Returns the gains whose functions did not grow in the real build, nor deepen its stack."""

    def sizes(builds: Mapping[store.Target, linking.Build]) -> dict[str, int]:
        return {n: f.size for build in builds.values() for n, f in build.functions.items()}

    before, after = sizes(old.targets), sizes(new.targets)
    return [
        gain
        for gain in gains
        if after.get(gain.name, 0) < before[gain.name] and stacks.symbol(gain.name) not in culprits
    ]
