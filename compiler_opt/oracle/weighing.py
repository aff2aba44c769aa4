"""The engine as the means of measuring choices of passes.

One compile or link tries any number of tweaks in each function, and generates only that function's
code for each. A choice that acts before the engine sees the function needs a compile of its own,
which all functions share.
"""

import collections
import dataclasses
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import cast

from compiler_opt.advisor import advice
from compiler_opt.builds import building, linking
from compiler_opt.corpus import store
from compiler_opt.oracle import flipping, means, measuring, situations
from compiler_opt.passes import choices

_TWEAKS_OF_A_COMPILE = 2  # In each of its functions.
_BUILDS_FOR_EACH_EARLY = 8

# The compile of a module, or for None the link; and which of the runs of that.
_Place = tuple[situations.InBuild, store.Module | None, int]


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class Tweak(flipping.Flip):
    """Flips some choices of one function, on top of those of its earlier tweaks that were kept.

    Attributes:
        decision: That of the first of them.
        start: The function's choices as they are.
        flipped: Those to flip.
        fate: Whether it is kept for the later tweaks. One with an early choice never is.
    """

    decision: situations.Decision
    start: int
    flipped: int
    fate: advice.Fate

    @property
    def function(self) -> str:
        """Its function's name."""
        return self.decision.site.caller

    @property
    def is_early(self) -> bool:
        """Whether it needs a compile of its own."""
        return bool(self.flipped & choices.EARLY)


@dataclasses.dataclass
class Scales:
    """See `Means`. A trial is all of a function's late tweaks, or one early tweak."""

    builder: building.Builder
    budget: means.Allowance
    _runs: dict[means.Trial, int] = dataclasses.field(default_factory=dict)

    def plan(
        self, situation: situations.Situation, flips: Iterable[flipping.Flip]
    ) -> Iterator[means.Trial]:
        """See `Means.plan`."""
        here, builds = cast(situations.InBuild, situation), self.budget.builds
        left, by_function = builds * max(here.work, 1), collections.defaultdict(list)
        early = collections.Counter[str]()
        for tweak in cast(Iterable[Tweak], flips):
            if left <= 0:
                break
            if not tweak.is_early or early[tweak.function] < builds / _BUILDS_FOR_EACH_EARLY:
                early[tweak.function] += tweak.is_early
                left -= measuring.work(here.build, [tweak.function])
                by_function[tweak.function].append(tweak)
        for tweaks in by_function.values():
            late, module = [tweak for tweak in tweaks if not tweak.is_early], _home(here, tweaks[0])
            groups = [late, *([tweak] for tweak in tweaks if tweak.is_early)]
            for run, some in enumerate(groups):
                parts = range(math.ceil(len(some) / _TWEAKS_OF_A_COMPILE))
                compiles = [(here, module, run, part) for part in parts]
                if some:
                    detail = (some[0].start, [int(tweak.fate) for tweak in some])
                    self._runs[trial := means.Trial(here, some, compiles, detail)] = run
                    yield trial

    def run(self, trials: Sequence[means.Trial]) -> Mapping[means.Trial, means.Outcome]:
        """See `Means.run`."""
        asked: dict[_Place, dict[str, advice.PassQuestion]] = collections.defaultdict(dict)
        for trial in trials:
            here, module, run = self._place(trial)
            first, *_ = tweaks = cast(Sequence[Tweak], trial.flips)
            plain = advice.PassQuestion(first.start)
            if run:
                asked[here, module, 0].setdefault(first.function, plain)
                question = advice.PassQuestion(first.start ^ first.flipped)
            else:
                question = plain._replace(tweaks=[(tweak.flipped, tweak.fate) for tweak in tweaks])
            asked[here, module, run][first.function] = question
        sizes, done = self._sizes(asked), {}
        for trial in trials:
            here, module, run = self._place(trial)
            tweaks = cast(Sequence[Tweak], trial.flips)
            found = [sizes[here, module, one].get(tweaks[0].function) for one in (0, run)]
            if found[0] is not None and found[1] is not None:
                both = [*found[0][:1], *found[1]] if run else found[0]
                done[trial] = means.Outcome(dict(_growths(tweaks, both)))
        return done

    def _place(self, trial: means.Trial) -> _Place:
        here = cast(situations.InBuild, trial.situation)
        return here, _home(here, cast(Tweak, trial.flips[0])), self._runs[trial]

    def _sizes(
        self, asked: Mapping[_Place, Mapping[str, advice.PassQuestion]]
    ) -> dict[_Place, dict[str, Sequence[int | None]]]:
        """Cuts the questions into parts that keep all cores busy, and returns the answers."""

        def cost(place: _Place, name: str) -> int:
            return measuring.work(place[0].build, [name]) * (1 + len(asked[place][name].tweaks))

        costs = {place: sum(cost(place, name) for name in asked[place]) for place in asked}
        share = sum(costs.values()) / self.builder.executor.jobs()
        parts = []
        for place, total in costs.items():
            names = sorted(asked[place], key=lambda name: -cost(place, name))
            count = min(max(1, round(total / share + 0.2)), len(names))
            parts += [(total / count, place, names[start::count]) for start in range(count)]
        parts.sort(key=lambda part: -part[0])
        inquiries = []
        for _, place, names in parts:
            here, questions = place[0], {name: asked[place][name] for name in names}
            request = advice.Request(here.policy, pass_questions=questions)
            inquiries.append(linking.Inquiry(here.linker, here.build, place[1], request))
        sizes: dict[_Place, dict[str, Sequence[int | None]]] = collections.defaultdict(dict)
        replies = self.builder.inquire(inquiries, self.budget.is_late)
        for (_, place, _), traces in zip(parts, replies, strict=True):
            for trace in traces:
                sizes[place] = {**(trace.plans.sizes if trace.plans else {}), **sizes[place]}
        return sizes


def _home(here: situations.InBuild, tweak: Tweak) -> store.Module | None:
    return None if tweak.decision.site.at_link else here.build.homes[tweak.function]


def _growths(
    tweaks: Sequence[Tweak], sizes: Sequence[int | None]
) -> Iterator[tuple[frozenset[int], measuring.Growth]]:
    """Yields the growth of each tweak that has a size. The first size is that of the start."""
    now = sizes[0] if sizes else None
    for position, (tweak, size) in enumerate(zip(tweaks, sizes[1:], strict=False)):
        if size is not None and now is not None:
            yield frozenset({position}), measuring.Growth(size - now, 0.0)
            now = size if tweak.fate.keeps(size - now) else now
