"""The three means of measuring flips: the engine, a compile and a link."""

import dataclasses
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple, Protocol, cast

from compiler_opt.advisor import advice
from compiler_opt.builds import building
from compiler_opt.oracle import attribution, flipping, measuring, situations
from compiler_opt.support import errors

Name = Literal["engine", "compile", "link"]
Effects = dict[frozenset[int], measuring.Growth]  # By the positions of flips in their trial.


class Allowance(NamedTuple):
    """What may be spent in each situation.

    Attributes:
        builds: The probes; or for the engine, as much code as so many builds would generate.
        sample_code: Of a flip that changes more bytes of code, the engine measures only so many.
        is_late: Says when to stop.
    """

    builds: float
    sample_code: float = math.inf
    is_late: Callable[[], bool] = lambda: False


@dataclasses.dataclass(frozen=True, eq=False)
class Trial:
    """Flips that are measured together.

    Attributes:
        situation: Where.
        flips: For the engine, only one.
        compiles: What it costs. Trials that name the same compile share it.
        detail: What else its result rests on.
    """

    situation: situations.Situation
    flips: Sequence[flipping.Flip]
    compiles: Sequence[object]
    detail: object = None


class Outcome(NamedTuple):
    """What a trial showed, and the decisions of its build if it made one."""

    effects: Effects
    after: Sequence[advice.Trace] | None = None


class Means(Protocol):
    """A way to measure, for one set of questions."""

    def plan(
        self, situation: situations.Situation, flips: Iterable[flipping.Flip]
    ) -> Iterator[Trial]:
        """Yields trials for as many of the first flips as the budget allows."""

    def run(self, trials: Sequence[Trial]) -> Mapping[Trial, Outcome]:
        """Returns the outcome of each trial that neither failed nor came too late."""


@dataclasses.dataclass
class Engine:
    """Asks the measuring engine, so that no flip needs a build or blurs another.

    It takes it that the policy keeps its other answers.
    """

    builder: building.Builder
    budget: Allowance
    _measurers: dict[object, measuring.Measurer] = dataclasses.field(default_factory=dict)

    def plan(
        self, situation: situations.Situation, flips: Iterable[flipping.Flip]
    ) -> Iterator[Trial]:
        """See `Means.plan`."""
        here, most = cast(situations.InBuild, situation), self.budget.sample_code
        measurer = measuring.Measurer(here.linker, here.decisions, here.policy, most)
        self._measurers[situation], left = measurer, self.budget.builds * max(here.work, 1)
        for flip in dict.fromkeys(flips):
            if left <= 0:
                return
            places = measurer.sample(flip)
            left -= measuring.work(here.build, [name for _, name in places])
            compiles = [(situation, module) for module, _ in places]
            yield Trial(situation, [flip], compiles, [(m and m.name, n) for m, n in places])

    def run(self, trials: Sequence[Trial]) -> Mapping[Trial, Outcome]:
        """See `Means.run`."""
        by_flip = {trial.flips[0]: trial for trial in trials}
        wanted: dict[measuring.Measurer, list[flipping.Flip]] = {}
        for flip, trial in by_flip.items():
            wanted.setdefault(self._measurers[trial.situation], []).append(flip)
        cores = self.builder.executor.jobs() / max(len(wanted), 1)
        asked = {measurer: measurer.inquiries(flips, cores) for measurer, flips in wanted.items()}
        inquiries = [inquiry for some in asked.values() for inquiry, _ in some]
        replies = map(_measured, self.builder.inquire(inquiries, self.budget.is_late))
        return {
            by_flip[flip]: Outcome({frozenset({0}): growth} if growth else {})
            for measurer, some in asked.items()
            for flip, growth in measurer.growths([(one, next(replies)) for one in some]).items()
        }


@dataclasses.dataclass
class Compile:
    """Probes one module, and reckons its share of the code that the linker merges."""

    builder: building.Builder
    budget: Allowance

    def plan(
        self, situation: situations.Situation, flips: Iterable[flipping.Flip]
    ) -> Iterator[Trial]:
        """See `Means.plan`."""
        for some in flipping.pack(flips, int(self.budget.builds)):
            yield Trial(situation, some, [object()])

    def run(self, trials: Sequence[Trial]) -> Mapping[Trial, Outcome]:
        """See `Means.run`."""
        trials = sorted(trials, key=lambda trial: -trial.situation.compiled[0].module.work)
        done = {}
        for trial, result in zip(trials, self.builder.executor.map(self._one, trials), strict=True):
            if isinstance(result, errors.CommandError):
                self.builder.faults.add(trial.situation.compiled[0].module, result)
            elif result:
                done[trial] = result
        return done

    def _one(self, trial: Trial) -> Outcome | None:
        if self.budget.is_late():
            return None
        here = cast(situations.InModule, trial.situation)
        request = advice.Request(here.policy, flipping.overrides(trial.flips))
        after = self.builder.compiler.run(here.episode.module, request)
        each = [(s.effects(here.episode, after, trial.flips), p) for s, p in here.shares.items()]
        blended = {
            group: sum(part * effects[group] for effects, part in each)
            for group in each[0][0]
            if all(group in effects for effects, _ in each)
        }
        return Outcome(_exact(blended), [after.trace])


@dataclasses.dataclass
class Link:
    """Probes a target's modules together, and reads the bytes from the linked binary."""

    builder: building.Builder
    budget: Allowance

    def plan(
        self, situation: situations.Situation, flips: Iterable[flipping.Flip]
    ) -> Iterator[Trial]:
        """See `Means.plan`."""
        here = cast(situations.InBuild, situation)
        for some in flipping.pack(flips, int(self.budget.builds)):
            modules = set().union(*map(here.decisions.modules_of, some))
            yield Trial(situation, some, [object() for _ in range(len(modules) or 1)])

    def run(self, trials: Sequence[Trial]) -> Mapping[Trial, Outcome]:
        """See `Means.run`."""
        places = [cast(situations.InBuild, trial.situation) for trial in trials]
        probes = [
            here.decisions.probe(here.linker, here.policy, trial.flips)
            for here, trial in zip(places, trials, strict=True)
        ]
        builds = self.builder.rebuild(probes, self.budget.is_late)
        return {
            trial: Outcome(_exact(probe.effects(after)), after.traces)
            for trial, probe, after in zip(trials, probes, builds, strict=True)
            if after
        }


Maker = Callable[[building.Builder, Allowance], Means]


def _measured(traces: Sequence[advice.Trace]) -> list[advice.Measured]:
    """Returns the answer to each question. Under ThinLTO, each module gives a part of it."""
    parts = zip(*(trace.measured for trace in traces if trace.measured), strict=True)
    return [{name: sizes for part in each for name, sizes in part.items()} for each in parts]


def _exact(effects: attribution.Effects) -> Effects:
    return {group: measuring.Growth(growth, 0.0) for group, growth in effects.items()}
