"""Which tweaks to try next in each function's passes."""

import collections
import dataclasses
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from compiler_opt.advisor import advice
from compiler_opt.oracle import passes, weighing
from compiler_opt.passes import choices
from compiler_opt.policy import tuning

_LEAST_CHANCE = 0.02  # So that a choice which the network dismisses is tried in the end.
# Before a choice is tried, it is taken to have saved this part of so many bytes, times its stake.
_PRIOR_BYTES, _PRIOR_RATE = 10_000, 0.0015
_SMALL_FUNCTION = 40  # In bytes. Most of the time that one takes is not spent on its code.
_EARLY_COST = 3  # Of an early tweak, against a late one.
_JUMPS = 6  # In a row without a gain, after which a function is done with.
_JUMP_WIDTH, _TWEAKS_AFTER_JUMP = 3, 12


@dataclasses.dataclass
class _History:
    """What has been tried in one function.

    Attributes:
        growths: The latest growth of each choice's flip, and the choices with which that was.
        failed_jumps: Since its last gain.
    """

    growths: dict[int, tuple[float, int]] = dataclasses.field(default_factory=dict)
    failed_jumps: int = 0


class Mover:
    """Proposes single flips, in the order of the network and of what has paid in this project.

    Where no single flip is left, it *jumps*: it makes a few whatever they cost, and goes on from
    there. That pays because a function's size is rugged in its choices.
    """

    def __init__(self, random: np.random.Generator) -> None:
        self._random = random
        self._histories: dict[tuning.Body, _History] = collections.defaultdict(_History)
        self._won = np.array(choices.STAKES) * _PRIOR_BYTES * _PRIOR_RATE
        self._tried = np.full(len(choices.NAMES), float(_PRIOR_BYTES))

    def propose(
        self,
        subjects: Sequence[passes.Subject],
        chances: Sequence[Mapping[int, float]],
        work: float,
    ) -> dict[passes.Subject, list[weighing.Tweak]]:
        """Returns the most promising tweaks, for about `work` bytes of generated code."""
        rates = self._won / self._tried
        ranked: list[tuple[float, int, int]] = []
        for position, (one, each) in enumerate(zip(subjects, chances, strict=True)):
            scale = one.size / (one.size + _SMALL_FUNCTION)
            for index, promise in self._promises(one, each):
                ranked.append((-scale * (promise * rates[index]) ** 0.5, position, index))
        ranked.sort()
        picked, has_early = collections.defaultdict(list), set[int]()
        for _, position, index in ranked:
            cost = subjects[position].size + _SMALL_FUNCTION
            if work <= 0:
                break
            if choices.EARLY >> index & 1:
                if position in has_early:  # All share one more compile, and a second is not shared.
                    continue
                has_early.add(position)
            picked[subjects[position]].append(index)
            work -= cost * (_EARLY_COST if choices.EARLY >> index & 1 else 1)
        tweaks = {one: self._walk(one, some) for one, some in picked.items()}
        for one in sorted(subjects, key=lambda one: self._histories[one.body].failed_jumps):
            if work > 0 and one not in tweaks and (jump := self._jump(one)):
                tweaks[one] = jump
                work -= (one.size + _SMALL_FUNCTION) * len(jump)
        return tweaks

    def outcome(
        self, subject: passes.Subject, tried: Sequence[tuple[weighing.Tweak, float | None]]
    ) -> tuple[int, float]:
        """Notes each tweak's growth, and returns the best choices found and their growth."""
        history = self._histories[subject.body]
        chosen, total, best = subject.chosen, 0.0, (0.0, subject.chosen)
        for tweak, growth in tried:
            start = subject.chosen if tweak.is_early else chosen
            first, *others = choices.members(tweak.flipped)
            is_kept = growth is not None and not tweak.is_early and tweak.fate.keeps(growth)
            if growth is not None and tweak.is_early:
                best = min(best, (growth, start ^ tweak.flipped))
            elif growth is not None and is_kept:
                chosen, total = chosen ^ tweak.flipped, total + growth
            if not others and tried[0][0].fate != advice.Fate.KEPT:
                self._won[first] += max(0, -(growth or 0))
                self._tried[first] += subject.size
                # An early gain that loses to a late one is to be tried again on top of that.
                history.growths[first] = (abs(growth or 0), chosen if is_kept else start)
        best = min(best, (total, chosen)) if total else best
        has_jumped = bool(tried) and tried[0][0].fate == advice.Fate.KEPT
        history.failed_jumps = 0 if best[0] < 0 else history.failed_jumps + has_jumped
        return best[::-1]

    def refuse(self, subject: passes.Subject) -> None:
        """Notes that a function's gain did not hold in the real build, so that it tries no more."""
        history = self._histories[subject.body]
        history.failed_jumps += _JUMPS // 2
        history.growths = {i: (size, subject.chosen) for i, (size, _) in history.growths.items()}

    def _promises(
        self, one: passes.Subject, chances: Mapping[int, float]
    ) -> Iterator[tuple[int, float]]:
        """A flip is tried again once other choices have changed, if it came close before."""
        growths = self._histories[one.body].growths
        for index, chance in chances.items():
            promise = max(chance, _LEAST_CHANCE) / (
                _EARLY_COST if choices.EARLY >> index & 1 else 1
            )
            if index not in growths:
                yield index, promise
            elif growths[index][0] and growths[index][1] != one.chosen:
                yield index, 0.2 * promise / (1 + growths[index][0] / (2 + 0.01 * one.size))

    def _walk(self, one: passes.Subject, indices: Sequence[int]) -> list[weighing.Tweak]:
        """What the network has guessed is first held against clang's own passes."""
        guess = one.chosen & ~choices.EARLY
        is_new = not self._histories[one.body].growths and guess.bit_count() > 1
        flips = [*[guess] * is_new, *(1 << index for index in indices)]
        return [one.tweak(flipped, advice.Fate.KEPT_IF_SMALLER) for flipped in flips]

    def _jump(self, one: passes.Subject) -> list[weighing.Tweak]:
        history = self._histories[one.body]
        sway = {
            index: growth
            for index, (growth, _) in history.growths.items()
            if growth and index in one.decisions and not choices.EARLY >> index & 1
        }
        if len(sway) <= _JUMP_WIDTH or history.failed_jumps >= _JUMPS:
            return []
        waits = self._random.exponential([2 + 0.01 * one.size + size for size in sway.values()])
        order = [index for _, index in sorted(zip(waits.tolist(), sway, strict=True))]
        leap, rest = order[:_JUMP_WIDTH], order[_JUMP_WIDTH:][: _TWEAKS_AFTER_JUMP - _JUMP_WIDTH]
        first = one.tweak(sum(1 << index for index in leap), advice.Fate.KEPT)
        return [first, *(one.tweak(1 << i, advice.Fate.KEPT_IF_SMALLER) for i in (*rest, *leap))]
