"""The search: measure or probe many flips, and confirm those that won by a real link."""

import functools
import math
import operator
import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from compiler_opt.builds import building, stacks
from compiler_opt.corpus import store
from compiler_opt.oracle import flipping, means, measuring, pricing, situations
from compiler_opt.support.budget import Budget
from compiler_opt.tune import candidates, choosing, pinning, stack_limit

_PROBES = 4  # For each confirming build.
_LEAST_CYCLES = 4  # A project too large for this many is searched a part at a time.
_PATIENCE = 20  # Cycles without a gain after which a way of searching counts as spent.

_Savings = dict[flipping.Flip, float]


class _Way(NamedTuple):
    """A target, and how its flips are tried."""

    target: store.Target
    by: means.Name


class Search:
    """The search over inlining decisions. See `tuner.Phase`."""

    def __init__(
        self,
        builder: building.Builder,
        state: candidates.Candidate,
        focus: set[store.Module],
        seed: int,
        gauge: stacks.Gauge,
    ) -> None:
        """Prepares to search the decisions of the modules in `focus`."""
        self.state = state
        self.compiles = 0
        self._builder = builder
        self._focus = focus
        self._gauge = gauge
        self._budget = Budget(0)
        self._oracle = pricing.Oracle(builder)
        random = np.random.default_rng(seed)
        searched = [t for t, build in state.targets.items() if not focus.isdisjoint(build.episodes)]
        self._choosers = {target: choosing.Chooser(random) for target in searched}
        self._failures = {_Way(t, "engine"): 0 for t in searched}
        self._failures |= {_Way(t, "link"): 0 for t in searched}

    @property
    def is_finished(self) -> bool:
        """Whether nothing is left that is worth trying."""
        return not self._failures

    def run(self, state: candidates.Candidate, budget: Budget) -> Iterator[candidates.Candidate]:
        """See `Phase.run`."""
        self.state, self.compiles, self._budget = state, 0, budget
        modules = [episode.module for episode in self.state.episodes()]
        build = len(modules) if self._counts_compiles else 1.1 * self._builder.baseline_seconds
        cost_a_byte = build / sum(module.work for module in modules)
        most_work = self._left() / cost_a_byte / (_LEAST_CYCLES * (_PROBES + 1))
        # In bytes for their cost. Probes have their first turn once the engine has slowed down.
        rates = {way: math.inf if way.by == "engine" else 0.0 for way in self._failures}
        while self._failures and not self._is_over():
            way = max(self._failures, key=rates.__getitem__)
            left, size = self._left(), self.state.size
            work = min(most_work, sum(m.work for m in self.state.targets[way.target].episodes))
            # Whatever is found, there must be enough left to confirm it.
            affordable = int(left / (work * cost_a_byte)) - 1
            if affordable < 1:
                return
            has_tried = self._cycle(way, min(affordable, _PROBES), most_work)
            gain = size - self.state.size
            self._failures[way] = 0 if gain else self._failures[way] + 1
            rate = (gain + 1) / (left - self._left() or 1) / (self._failures[way] + 1)
            if rates[way] == math.inf:
                rates[_Way(way.target, "link")] = rate / 8
            rates[way] = rate
            if not has_tried or (self._failures[way] >= _PATIENCE and not self._budget.is_late()):
                del self._failures[way]
            yield self.state

    @property
    def _counts_compiles(self) -> bool:
        return self._budget.compiles < math.inf

    def _left(self) -> float:
        """Returns what is left to spend: in compiles if they are the budget, else in seconds."""
        if self._counts_compiles:
            return self._budget.compiles - self.compiles
        return self._budget.deadline - time.monotonic()

    def _is_over(self) -> bool:
        return self._budget.used(self.compiles) >= 1

    def _cycle(self, way: _Way, builds: int, most_work: float) -> bool:
        """Tries flips for the cost of some builds, and confirms. False if there were none."""
        build, policy = self.state.targets[way.target], self.state.policy
        here = situations.InBuild(self._builder.baseline[way.target], build, policy)
        chooser, by_engine = self._choosers[way.target], way.by == "engine"
        rows = here.decisions.rows({m for m in self._focus if m not in self._builder.faults})
        if by_engine:
            part = min(1, most_work / sum(module.work for module in build.episodes))
            # The engine generates code about as fast as a build does.
            code = builds * part * measuring.work(build, build.functions)
            flips = chooser.questions(here.decisions, policy, rows, most_work, code)
        else:
            flips = chooser.propose(here.decisions, policy, rows, most_work, builds)
        most = math.inf if by_engine else builds
        spending = means.Allowance(most, choosing.SAMPLE_CODE, self._budget.is_late)
        answers = self._oracle.ask({here: flips}, [way.by], spending)
        self.compiles += answers.compiles
        for flip in answers.tried:
            growth = answers.of(flip)
            if by_engine:
                chooser.note(build, flip, growth)
            else:
                chooser.record(build, flip, growth.bytes if growth else None)
        savings = {
            functools.reduce(operator.or_, some): -growth.bytes
            for some, growth in answers.effects.items()
            if growth.bytes + growth.error < 0
        }
        chosen = _compatible(sorted(savings, key=lambda flip: -savings[flip]))
        while chosen:
            fewer = self._confirm(chosen, savings, is_pinned=by_engine)
            chosen = [] if self._is_over() else fewer
        return bool(answers.effects if by_engine else answers.tried)

    def _confirm(
        self, flips: Sequence[flipping.Flip], savings: _Savings, is_pinned: bool
    ) -> list[flipping.Flip]:
        """Keeps `flips` if a clean build with them is better, or else returns fewer to try."""
        pins = pinning.pins(self.state.traces(), self.state.tuned, flips) if is_pinned else {}
        trial = candidates.answering(self._builder, self.state, flipping.overrides(flips), pins)
        self.compiles += len({*trial.episodes()} - {*self.state.episodes()} if trial else ()) or 1
        if trial and trial.size < self.state.size and len(flips) == 1 and flips[0].decisions[1:]:
            # The stack may have room for some of its calls.
            part = stack_limit.repaired(self._builder, self._gauge, trial)
            self.compiles += part is not trial
            trial = part
        if trial and trial.size < self.state.size:
            if not (culprits := stack_limit.culprits(self._builder, self._gauge, trial)):
                scale = (self.state.size - trial.size) / sum(savings[flip] for flip in flips)
                self.state = trial.crediting(
                    {key: scale * savings[f] / len(f.answers) for f in flips for key in f.answers}
                )
                return []
            if 0 < len(others := stack_limit.innocent(flips, culprits)) < len(flips):
                return others
        return flipping.pack(flips, 1)[0][: len(flips) // 2]


def _compatible(flips: Sequence[flipping.Flip]) -> list[flipping.Flip]:
    """Returns the flips that change no callee of an earlier one. In one caller, effects add up."""
    chosen = []
    changed: set[str] = set()
    needed: set[str] = set()
    for flip in flips:
        if changed.isdisjoint(flip.needs) and needed.isdisjoint(flip.reach):
            chosen.append(flip)
            changed |= flip.reach
            needed |= flip.needs
    return chosen
