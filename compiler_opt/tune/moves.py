"""Choosing the flips to try next: those likely to save the most bytes for their compile time."""

import collections
import dataclasses
import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from compiler_opt.builds import linking
from compiler_opt.corpus import store
from compiler_opt.policy import model, tuning
from compiler_opt.probes import flipping, link_probes
from compiler_opt.tune.forecast import Forecast

_RETRY = 0.15  # What a flip is still worth for each time it has lost, once its functions change.
_DUPLICATE = 0.03  # The worth of a narrower key for the same decisions as a wider one.
_POOR = 0.25  # A module that promises less than this part of the mean waits for its turn.
_BEST_ONE_IN, _LONG_SHOT = 25, 0.25  # A long shot is worth under this part of any of the best.
_CHANCES = (0.05, 0.25)
_ODDS = (-1.5, -0.5, 0.5)
_TRUST = 60.0  # A kind of flip is taken at its forecast until about this many bytes were at stake.
_MOST_COMPOUNDS = 2000
_MOST_SURPRISE = 100.0  # In bytes, what a flip may hope for against its forecast.
# A flip that grows the code blurs the others in its probe. One that reaches LLVM's size stop, after
# which nothing is inlined, ruins them all. These are forecast losses, in bytes.
_DAMAGE, _RUIN = 200.0, 2000.0

_Key = frozenset[tuple[tuning.Site, bool]]
_Kind = tuple[object, ...]


@dataclasses.dataclass(frozen=True, eq=False)
class _Move:
    flip: flipping.Flip
    kind: _Kind
    guess: float  # The bytes that it is forecast to save.
    worth: float = 0.0  # The same, after what earlier probes have shown.


class Chooser:
    """Proposes flips for one target, and learns which kinds of them pay."""

    def __init__(self, random: np.random.Generator) -> None:
        self._random = random
        self._tried: dict[_Key, tuple[int, int]] = {}  # In which surroundings, and how often.
        self._gains: dict[_Kind, float] = collections.defaultdict(float)
        self._promises: dict[_Kind, float] = collections.defaultdict(float)
        self._proposed: dict[flipping.Flip, _Move] = {}

    def propose(
        self,
        build: linking.Build,
        decisions: link_probes.Decisions,
        policy: model.Policy,
        rows: Sequence[int],
        probe_count: int,
        most_work: float,
    ) -> list[list[flipping.Flip]]:
        """Returns the flips of each probe, or nothing if all has been tried.

        Args:
            build: The build to improve on.
            decisions: Its decisions.
            policy: Whose doubts say where to look first.
            rows: The positions of the decisions to search.
            probe_count: How many probes to fill.
            most_work: The bitcode that one probe may compile.
        """
        simple = list(_simple_moves(build, decisions, policy, rows))
        moves = self._rate(build, simple)
        if sum(move.worth > 0 for move in moves) < len(simple) / 4:
            moves += self._rate(build, list(self._compound_moves(simple)))
        moves = _affordable(_promising(moves, probe_count), decisions, most_work)
        noise = self._random.lognormal(0, 0.3, len(moves))
        scores = noise * [move.worth / len(move.flip.reach) ** 0.5 for move in moves]
        self._proposed = {move.flip: move for move in moves}
        return flipping.pack((moves[i].flip for i in np.argsort(-scores).tolist()), probe_count)

    def record(self, build: linking.Build, flip: flipping.Flip, growth: float | None) -> None:
        """Takes in what a proposed flip did to `build`; None if that could not be told."""
        key, move = frozenset(flip.answers.items()), self._proposed[flip]
        if growth is None:
            self._tried[key] = (-1, self._tried.get(key, (0, -1))[1] + 1)
            return
        losses = self._tried.get(key, (0, 0))[1] + (growth >= 0)
        self._tried[key] = (_surroundings(build, flip), losses)
        self._gains[move.kind] += max(0.0, -growth)
        self._promises[move.kind] += move.guess

    def _rate(self, build: linking.Build, moves: Sequence[_Move]) -> list[_Move]:
        rated = []
        for move in moves:
            trust = (self._gains[move.kind] + _TRUST) / (self._promises[move.kind] + _TRUST)
            worth = move.guess * trust
            if earlier := self._tried.get(frozenset(move.flip.answers.items())):
                is_same = earlier[0] == _surroundings(build, move.flip)
                worth *= 0 if is_same else _RETRY ** earlier[1]
            rated.append(_Move(move.flip, move.kind, move.guess, worth))
        return rated

    def _compound_moves(self, simple: Sequence[_Move]) -> Iterator[_Move]:
        """Joins neighbouring flips, which may win together where each alone loses."""
        near: dict[str, list[flipping.Flip]] = collections.defaultdict(list)
        for move in simple:
            for name in sorted(move.flip.reach | move.flip.needs):
                near[name].append(move.flip)
        seen = set()
        for index in self._random.integers(len(simple), size=_MOST_COMPOUNDS).tolist():
            flip = simple[index].flip
            for _ in range(1 + (self._random.random() < 0.3)):
                names = sorted(flip.reach | flip.needs)
                others = near[names[self._random.integers(len(names))]]
                other = others[self._random.integers(len(others))]
                if flip.needs.isdisjoint(other.needs):
                    flip |= other
            if len(flip.answers) > 1 and (key := frozenset(flip.answers.items())) not in seen:
                seen.add(key)
                yield _Move(flip, ("compound", len(flip.answers)), 0.5)


def _simple_moves(
    build: linking.Build,
    decisions: link_probes.Decisions,
    policy: model.Policy,
    rows: Sequence[int],
) -> Iterator[_Move]:
    """Yields flips of all calls of a callee, of those in one caller, and of single calls."""
    odds = np.zeros(len(decisions.sites), np.float32)
    if policy.network:
        odds = policy.network.logits(decisions.observations)
    doubt = model.probabilities(np.where(decisions.inlined, -odds, odds)).tolist()
    keys, covered, forecast = set(), set(), Forecast(build, decisions)
    for width, row in itertools.product(range(3), rows):
        site, inline = decisions.sites[row], not decisions.inlined[row]
        key = site.override_keys()[width]
        if (key, inline) in keys:
            continue
        keys.add((key, inline))
        flip = decisions.flip(key, inline)
        chance = sum(doubt[index] for index in flip.decisions) / len(flip.decisions)
        is_duplicate = flip.decisions in covered
        covered.add(flip.decisions)
        saving = forecast.saving(flip)
        if saving.mean < -_RUIN:
            continue
        kind = (
            is_duplicate,
            not width,
            inline,
            sum(saving.odds > odds for odds in _ODDS),
            sum(chance > c for c in _CHANCES),
        )
        guess = saving.worth + (chance + 0.02) * min(saving.deviation, _MOST_SURPRISE) / 4
        guess /= 1 + max(0.0, -saving.mean) / _DAMAGE
        yield _Move(flip, kind, guess * (_DUPLICATE if is_duplicate else 1))


def _surroundings(build: linking.Build, flip: flipping.Flip) -> int:
    """Returns a number that changes when a function that the flip touches does."""
    functions = build.functions
    return sum(functions[name].size for name in flip.reach | flip.needs if name in functions)


def _promising(moves: Sequence[_Move], probe_count: int) -> list[_Move]:
    """Leaves long shots for later, as each flip in a probe may blur the result of another."""
    ranked = sorted((move.worth for move in moves if move.worth > 0), reverse=True)
    best = ranked[: max(probe_count, len(ranked) // _BEST_ONE_IN)]
    return [move for move in moves if best and move.worth >= _LONG_SHOT * best[-1]]


def _affordable(
    moves: Sequence[_Move], decisions: link_probes.Decisions, most_work: float
) -> list[_Move]:
    """Keeps the moves in the modules that promise the most bytes for their compile time."""
    needed = {move: decisions.modules_of(move.flip) for move in moves}
    promise: dict[store.Module, float] = collections.defaultdict(float)
    for move, modules in needed.items():
        for module in modules:
            promise[module] += move.worth / len(modules)
    total_work = sum(module.work for module in promise)
    least = _POOR * sum(promise.values()) / max(total_work, 1)
    chosen, work = set(), 0
    for module in sorted(promise, key=lambda m: (-promise[m] / m.work, m.name)):
        if work < most_work and promise[module] / module.work >= least:
            chosen.add(module)
            work += module.work
    if total_work > most_work and (within := [m for m in moves if needed[m] <= chosen]):
        return within
    return [move for move in moves if not needed[move] or needed[move] & chosen]
