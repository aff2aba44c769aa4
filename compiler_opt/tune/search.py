"""The search: measure or probe many flips, and confirm those that won by a real link."""

import functools
import math
import operator
import time
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np

from compiler_opt.builds import building, stacks
from compiler_opt.corpus import store
from compiler_opt.probes import attribution, flipping, link_probes, measuring
from compiler_opt.tune import candidates, choosing, pinning, stack_limit

_PROBES = 4  # For each confirming build.
_LEAST_CYCLES = 4  # A project too large for this many is searched a part at a time.
_PATIENCE = 20  # Cycles without a gain after which a way of searching counts as spent.

_Savings = dict[flipping.Flip, float]


class _Way(NamedTuple):
    """A target, and how its flips are tried."""

    target: store.Target
    by: Literal["engine", "probes"]


class Search:
    """Makes `state` smaller.

    Attributes:
        state: The best so far.
        compiles: The compiles that have tried flips so far.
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
        self._choosers = {target: choosing.Chooser(random) for target in searched}
        self._failures = {_Way(t, "engine"): 0 for t in searched}
        self._failures |= {_Way(t, "probes"): 0 for t in searched}

    @property
    def is_finished(self) -> bool:
        """Whether nothing is left that is worth trying."""
        return not self._failures

    def run(self, deadline: float) -> Iterator[None]:
        """Searches until the deadline, and yields after each cycle."""
        most_work = (deadline - time.monotonic()) / self._seconds_a_byte
        most_work /= _LEAST_CYCLES * (_PROBES + 1)
        # In bytes a second. Probes have their first turn once the engine has slowed down.
        rates = {way: math.inf if way.by == "engine" else 0.0 for way in self._failures}
        while self._failures and time.monotonic() < deadline:
            way = max(self._failures, key=rates.__getitem__)
            started, size = time.monotonic(), self.state.size
            work = min(most_work, sum(m.work for m in self.state.targets[way.target].episodes))
            # Whatever is found, there must be time to confirm it.
            affordable = int((deadline - started) / (work * self._seconds_a_byte)) - 1
            if affordable < 1:
                return
            has_tried = self._cycle(way, min(affordable, _PROBES), most_work, deadline)
            gain = size - self.state.size
            self._failures[way] = 0 if gain else self._failures[way] + 1
            rate = (gain + 1) / (time.monotonic() - started) / (self._failures[way] + 1)
            if rates[way] == math.inf:
                rates[_Way(way.target, "probes")] = rate / 8
            rates[way] = rate
            is_spent = self._failures[way] >= _PATIENCE and time.monotonic() < deadline
            if not has_tried or is_spent:
                del self._failures[way]
            yield

    def _cycle(self, way: _Way, builds: int, most_work: float, deadline: float) -> bool:
        """Tries flips for the time of some builds, and confirms. False if there were none."""
        decisions = link_probes.Decisions(self.state.targets[way.target])
        rows = decisions.rows({m for m in self._focus if m not in self._builder.faults})
        attempt = self._measure if way.by == "engine" else self._probe
        savings = attempt(way.target, decisions, rows, builds, most_work, deadline)
        if savings is None:
            return False
        chosen = _compatible(sorted(savings, key=lambda flip: -savings[flip]))
        while chosen:
            fewer = self._confirm(chosen, savings, is_pinned=way.by == "engine")
            chosen = fewer if time.monotonic() < deadline else []
        return True

    def _measure(
        self,
        target: store.Target,
        decisions: link_probes.Decisions,
        rows: Sequence[int],
        builds: int,
        most_work: float,
        deadline: float,
    ) -> _Savings | None:
        """Returns the flips that the engine finds to win, or None if it measured nothing."""
        build, policy, chooser = decisions.build, self.state.policy, self._choosers[target]
        part = min(1, most_work / sum(module.work for module in build.episodes))
        # The engine generates code about as fast as a build does.
        code = builds * part * measuring.work(build, build.functions)
        flips = chooser.questions(decisions, policy, rows, most_work, code)
        measurer = measuring.Measurer(
            self._builder.baseline[target], decisions, policy, choosing.SAMPLE_CODE
        )
        growths, compiles = measurer.measure(
            self._builder, flips, lambda: time.monotonic() > deadline
        )
        self.compiles += compiles
        for flip in flips:
            chooser.note(build, flip, growths.get(flip))
        return (
            {f: -g.bytes for f, g in growths.items() if g.bytes + g.error < 0} if growths else None
        )

    def _probe(
        self,
        target: store.Target,
        decisions: link_probes.Decisions,
        rows: Sequence[int],
        builds: int,
        most_work: float,
        deadline: float,
    ) -> _Savings | None:
        """Returns the flips that win in real links, or None if there was nothing to try."""
        policy, chooser = self.state.policy, self._choosers[target]
        packed = chooser.propose(decisions, policy, rows, most_work, builds)
        planned = [decisions.probe(self._builder.baseline[target], policy, some) for some in packed]
        savings: _Savings = {}
        results = self._builder.rebuild(planned, lambda: time.monotonic() > deadline)
        for probe, after in zip(planned, results, strict=True):
            self.compiles += len(probe.modules)
            effects = probe.effects(after)
            own = attribution.of_each(effects, len(probe.flips))
            for flip, growth in zip(probe.flips, own, strict=True):
                chooser.record(decisions.build, flip, growth)
            savings |= {
                functools.reduce(operator.or_, (probe.flips[i] for i in sorted(group))): -growth
                for group, growth in effects.items()
                if growth < 0
            }
        return savings if packed else None

    def _confirm(
        self, flips: Sequence[flipping.Flip], savings: _Savings, is_pinned: bool
    ) -> list[flipping.Flip]:
        """Keeps `flips` if a clean build with them is better, or else returns fewer to try."""
        pins = pinning.pins(self.state.traces(), self.state.tuned, flips) if is_pinned else {}
        trial = candidates.answering(self._builder, self.state, flipping.overrides(flips), pins)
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
