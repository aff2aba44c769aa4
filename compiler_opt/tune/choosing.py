"""Choosing the flips to try next: those likely to save the most bytes for their compile time."""

import collections
from collections.abc import Mapping, Sequence

import numpy as np

from compiler_opt.builds import linking
from compiler_opt.corpus import store
from compiler_opt.oracle import flipping, link_probes, measuring
from compiler_opt.policy import model, tuning
from compiler_opt.tune import forecast, moves

_RETRY = 0.15  # What a flip is still worth for each time it has lost, once its functions change.
_POOR = 0.25  # A module that promises less than this part of the mean waits for its turn.
_BEST_ONE_IN, _LONG_SHOT = 25, 0.25  # A long shot is worth under this part of any of the best.
_TRUST = 60.0  # A kind of flip is taken at its guess until about this many bytes were at stake.
# How far the link may be from the engine, in bytes; and the same once the functions have changed.
_ENGINE_ERROR, _STALE_ERROR = 4.0, 8.0
SAMPLE_CODE = 6000  # In bytes. Of a flip that changes more code, the engine measures only so much.

_Key = frozenset[tuple[tuning.Site, bool]]
_Worths = dict[moves.Move, float]


class _Ledger:
    """How each kind of move has lived up to its guesses."""

    def __init__(self) -> None:
        self._gains: dict[moves.Kind, float] = collections.defaultdict(float)
        self._guesses: dict[moves.Kind, float] = collections.defaultdict(float)

    def add(self, move: moves.Move, growth: float) -> None:
        self._gains[move.kind] += max(0.0, -growth)
        self._guesses[move.kind] += move.guess

    def worth(self, move: moves.Move) -> float:
        return move.guess * (self._gains[move.kind] + _TRUST) / (self._guesses[move.kind] + _TRUST)


class Chooser:
    """Proposes flips for one target, to the engine or for probes, and learns which kinds pay."""

    def __init__(self, random: np.random.Generator) -> None:
        self._random = random
        self._probed: dict[_Key, tuple[int, int]] = {}  # In which surroundings, and how often.
        self._measured: dict[_Key, tuple[int, measuring.Growth | None]] = {}
        self._by_probes, self._by_engine = _Ledger(), _Ledger()
        self._proposed: dict[flipping.Flip, moves.Move] = {}

    def questions(
        self,
        decisions: link_probes.Decisions,
        policy: model.Policy,
        rows: Sequence[int],
        most_work: float,
        most_code: float,
    ) -> list[flipping.Flip]:
        """Returns flips for the engine to measure, or nothing if it has measured all.

        Args:
            decisions: Those of the build to improve on.
            policy: Whose doubts say where to look first.
            rows: The positions of the decisions to search.
            most_work: The bitcode that may be compiled.
            most_code: The bytes of code that the engine may generate.
        """
        build = decisions.build

        def is_new(move: moves.Move) -> bool:
            earlier = self._measured.get(_key(move.flip))
            return not earlier or earlier[0] != _surroundings(build, move.flip)

        simple = self._simple(decisions, policy, rows, with_duplicates=False)
        found = list(filter(is_new, simple))
        if self._measured and simple:
            found += [
                move
                for move in moves.compound(simple, self._random)
                if _key(move.flip) not in self._measured
            ]
        costs = {
            move: min(measuring.work(build, move.flip.reach), 2 * SAMPLE_CODE) for move in found
        }
        worths = {move: self._by_engine.worth(move) for move in found}
        ranked = sorted(found, key=lambda move: -worths[move] / costs[move])

        def first(options: Sequence[moves.Move]) -> list[moves.Move]:
            spent = np.cumsum([costs[move] for move in options])
            return list(options[: np.searchsorted(spent, most_code) + 1])

        best = first(ranked)
        modules = _affordable({move: worths[move] for move in best}, decisions, most_work)
        chosen = first([move for move in ranked if decisions.modules_of(move.flip) <= modules])
        self._proposed = {move.flip: move for move in chosen or best[:1]}
        return list(self._proposed)

    def note(
        self, build: linking.Build, flip: flipping.Flip, growth: measuring.Growth | None
    ) -> None:
        """Takes in what the engine says of a proposed flip; None if it could not measure it."""
        self._measured[_key(flip)] = (_surroundings(build, flip), growth)
        self._by_engine.add(self._proposed[flip], growth.bytes if growth else 0.0)

    def propose(
        self,
        decisions: link_probes.Decisions,
        policy: model.Policy,
        rows: Sequence[int],
        most_work: float,
        probe_count: int,
    ) -> list[flipping.Flip]:
        """Returns flips for some probes, the best first, or nothing if all has been tried."""
        simple = self._simple(decisions, policy, rows, with_duplicates=True)
        worths = self._untried(decisions.build, simple)
        if len(worths) < len(simple) / 4:
            worths |= self._untried(decisions.build, list(moves.compound(simple, self._random)))
        worths = _promising(worths, probe_count)
        modules = _affordable(worths, decisions, most_work)
        needed = {move: decisions.modules_of(move.flip) for move in worths}
        chosen = [move for move in worths if needed[move] <= modules]
        if (
            not chosen
            or sum(m.work for m in set[store.Module]().union(*needed.values())) <= most_work
        ):
            chosen = [move for move in worths if not needed[move] or needed[move] & modules]
        noise = self._random.lognormal(0, 0.3, len(chosen))
        scores = noise * [worths[move] / len(move.flip.reach) ** 0.5 for move in chosen]
        self._proposed = {move.flip: move for move in chosen}
        return [chosen[index].flip for index in np.argsort(-scores).tolist()]

    def record(self, build: linking.Build, flip: flipping.Flip, growth: float | None) -> None:
        """Takes in what a proposed flip did in a probe; None if that could not be told."""
        key = _key(flip)
        if growth is None:
            self._probed[key] = (-1, self._probed.get(key, (0, -1))[1] + 1)
            return
        losses = self._probed.get(key, (0, 0))[1] + (growth >= 0)
        self._probed[key] = (_surroundings(build, flip), losses)
        self._by_probes.add(self._proposed[flip], growth)

    def _simple(
        self,
        decisions: link_probes.Decisions,
        policy: model.Policy,
        rows: Sequence[int],
        with_duplicates: bool,
    ) -> list[moves.Move]:
        def recall(flip: flipping.Flip) -> forecast.Saving | None:
            then, growth = self._measured.get(_key(flip), (0, None))
            if not growth:
                return None
            error = growth.error + _ENGINE_ERROR
            if then != _surroundings(decisions.build, flip):
                error += _STALE_ERROR + abs(growth.bytes) / 4
            return forecast.Saving(-growth.bytes, error)

        return list(moves.simple(decisions, policy, rows, recall, with_duplicates))

    def _untried(self, build: linking.Build, options: Sequence[moves.Move]) -> _Worths:
        worths = {}
        for move in options:
            then, losses = self._probed.get(_key(move.flip), (-1, 0))
            if then != _surroundings(build, move.flip):
                worths[move] = self._by_probes.worth(move) * _RETRY**losses
        return worths


def _key(flip: flipping.Flip) -> _Key:
    return frozenset(flip.answers.items())


def _surroundings(build: linking.Build, flip: flipping.Flip) -> int:
    """Returns a number that changes when a function that the flip touches does."""
    functions = build.functions
    return sum(functions[name].size for name in flip.reach | flip.needs if name in functions)


def _promising(worths: _Worths, probe_count: int) -> _Worths:
    """Leaves long shots for later, as each flip in a probe may blur the result of another."""
    ranked = sorted(worths.values(), reverse=True)
    best = ranked[: max(probe_count, len(ranked) // _BEST_ONE_IN)]
    return {move: worth for move, worth in worths.items() if worth >= _LONG_SHOT * best[-1]}


def _affordable(
    worths: Mapping[moves.Move, float], decisions: link_probes.Decisions, most_work: float
) -> set[store.Module]:
    """Returns the modules that promise the most bytes for their compile time."""
    promise: dict[store.Module, float] = collections.defaultdict(float)
    for move, worth in worths.items():
        modules = decisions.modules_of(move.flip)
        for module in modules:
            promise[module] += worth / len(modules)
    least = _POOR * sum(promise.values()) / max(sum(module.work for module in promise), 1)
    chosen, work = set(), 0
    for module in sorted(promise, key=lambda m: (-promise[m] / m.work, m.name)):
        if work < most_work and promise[module] / module.work >= least:
            chosen.add(module)
            work += module.work
    return chosen
