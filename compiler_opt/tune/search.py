"""The search: probe many flips, keep those that won, and confirm them by a real link."""

import functools
import math
import operator
import time
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from compiler_opt.builds import building, stacks
from compiler_opt.corpus import store
from compiler_opt.probes import attribution, flipping, link_probes
from compiler_opt.tune import candidates, moves, stack_limit

_PROBES = 4  # For each confirming build.
_LEAST_CYCLES = 4  # A project too large for this many is probed a part at a time.
_PATIENCE = 40  # Cycles without a gain after which a target counts as finished.


class Search:
    """Makes `state` smaller.

    Attributes:
        state: The best so far.
        compiles: The probe compiles so far.
    """

    def __init__(
        self,
        builder: building.Builder,
        state: candidates.Candidate,
        focus: set[store.Module],
        seconds_a_byte: float,
        seed: int,
        gauge: stacks.Gauge,
    ) -> None:
        """Prepares to search the decisions of the modules in `focus`."""
        self.state = state
        self.compiles = 0
        self._builder = builder
        self._focus = focus
        self._gauge = gauge
        self._seconds_a_byte = seconds_a_byte
        random = np.random.default_rng(seed)
        searched = [t for t, build in state.targets.items() if not focus.isdisjoint(build.episodes)]
        self._choosers = {target: moves.Chooser(random) for target in searched}
        self._failures = dict.fromkeys(searched, 0)

    @property
    def is_finished(self) -> bool:
        """Whether nothing is left that is worth trying."""
        return not self._failures

    def run(self, deadline: float) -> Iterator[None]:
        """Searches until the deadline, and yields after each cycle."""
        most_work = (deadline - time.monotonic()) / self._seconds_a_byte
        most_work /= _LEAST_CYCLES * (_PROBES + 1)
        rates = dict.fromkeys(self._failures, math.inf)
        while self._failures and time.monotonic() < deadline:
            target = max(self._failures, key=rates.__getitem__)
            started, size = time.monotonic(), self.state.size
            work = min(most_work, sum(m.work for m in self.state.targets[target].episodes))
            # Whatever the probes find, there must be time to confirm it.
            affordable = int((deadline - started) / (work * self._seconds_a_byte)) - 1
            if affordable < 1:
                return
            proposed = self._cycle(target, min(affordable, _PROBES), most_work, deadline)
            gain = size - self.state.size
            self._failures[target] = 0 if gain else self._failures[target] + 1
            rates[target] = (gain + 1) / (time.monotonic() - started) / (self._failures[target] + 1)
            is_spent = self._failures[target] >= _PATIENCE and time.monotonic() < deadline
            if not proposed or is_spent:
                del self._failures[target]
            yield

    def _cycle(self, target: store.Target, count: int, most_work: float, deadline: float) -> bool:
        """Probes and confirms once. Returns False if there was nothing to try."""
        build, policy = self.state.targets[target], self.state.policy
        chooser, linker = self._choosers[target], self._builder.baseline[target]
        decisions = link_probes.Decisions(build)
        focus = {module for module in self._focus if module not in self._builder.faults}
        packed = chooser.propose(build, decisions, policy, decisions.rows(focus), count, most_work)
        planned = [decisions.probe(linker, policy, flips) for flips in packed]
        winners = []
        results = self._builder.rebuild(planned, lambda: time.monotonic() > deadline)
        for probe, after in zip(planned, results, strict=True):
            self.compiles += len(probe.modules)
            effects = probe.effects(after)
            own = attribution.of_each(effects, len(probe.flips))
            for flip, growth in zip(probe.flips, own, strict=True):
                chooser.record(build, flip, growth)
            winners += [
                (growth, functools.reduce(operator.or_, (probe.flips[i] for i in sorted(group))))
                for group, growth in effects.items()
                if growth < 0
            ]
        savings = {flip: -growth for growth, flip in sorted(winners, key=lambda pair: pair[0])}
        chosen = _compatible(list(savings))
        while chosen:
            fewer = self._confirm(chosen, savings)
            chosen = fewer if time.monotonic() < deadline else []
        return bool(packed)

    def _confirm(
        self, flips: Sequence[flipping.Flip], savings: Mapping[flipping.Flip, float]
    ) -> list[flipping.Flip]:
        """Keeps `flips` if a clean build with them is better, or else returns fewer to try."""
        trial = candidates.answering(self._builder, self.state, flipping.overrides(flips))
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
