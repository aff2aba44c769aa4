"""The flips that the search may try in one build, and what each is guessed to save."""

import collections
import dataclasses
import itertools
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from compiler_opt.oracle import flipping, link_probes
from compiler_opt.policy import model, tuning
from compiler_opt.tune.forecast import Forecast, Saving

_DUPLICATE = 0.03  # The worth of a narrower key for the same decisions as a wider one.
_CHANCES = (0.05, 0.25)
_ODDS = (-1.5, -0.5, 0.5)
_MOST_SURPRISE = 100.0  # In bytes, what a flip may hope for against its forecast.
# A flip that grows the code blurs the others in its probe. One that reaches LLVM's size stop, after
# which nothing is inlined, ruins them all. These are forecast losses, in bytes.
_DAMAGE, _RUIN = 200.0, 2000.0
_COMPOUND_GUESS = 0.5
_LOSSES = (16, 64, 256)
_MOST_COMPOUNDS = 4000

Kind = tuple[object, ...]
# Returns what the measuring engine has said of a flip, if anything.
Memory = Callable[[flipping.Flip], Saving | None]


@dataclasses.dataclass(frozen=True, eq=False)
class Move:
    """A flip to try.

    Attributes:
        flip: What to change.
        kind: Moves of one kind are expected to live up to their guesses equally well.
        guess: The bytes that a try is worth.
        loss: The bytes that it is expected to add.
        is_duplicate: Whether a wider key flips the same decisions.
    """

    flip: flipping.Flip
    kind: Kind
    guess: float
    loss: float = 0.0
    is_duplicate: bool = False


def simple(
    decisions: link_probes.Decisions,
    policy: model.Policy,
    rows: Sequence[int],
    recall: Memory,
    with_duplicates: bool,
) -> Iterator[Move]:
    """Yields flips of all calls of a callee, of those in one caller, and of single calls."""
    odds = np.zeros(len(decisions.sites), np.float32)
    if policy.network:
        odds = policy.network.logits(decisions.observations)
    doubt = model.probabilities(np.where(decisions.inlined, -odds, odds)).tolist()
    keys, covered, forecast = set(), set(), Forecast(decisions)
    for width, row in itertools.product(range(3), rows):
        site, inline = decisions.sites[row], not decisions.inlined[row]
        key = site.override_keys()[width]
        if (key, inline) in keys:
            continue
        keys.add((key, inline))
        flip = decisions.flip(key, inline)
        is_duplicate = flip.decisions in covered
        if is_duplicate and not with_duplicates:
            continue
        covered.add(flip.decisions)
        chance = sum(doubt[index] for index in flip.decisions) / len(flip.decisions)
        measured = recall(flip)
        saving = measured or forecast.saving(flip)
        if saving.mean < -_RUIN:
            continue
        kind = (
            is_duplicate,
            measured is None,
            not width,
            inline,
            sum(saving.odds > odds for odds in _ODDS),
            sum(chance > c for c in _CHANCES),
        )
        guess = saving.worth + (chance + 0.02) * min(saving.deviation, _MOST_SURPRISE) / 4
        guess /= 1 + max(0.0, -saving.mean) / _DAMAGE
        guess *= _DUPLICATE if is_duplicate else 1
        yield Move(flip, kind, guess, -saving.mean, is_duplicate)


def compound(moves: Sequence[Move], random: np.random.Generator) -> Iterator[Move]:
    """Yields a sample of the twos and threes of flips that may win where each alone loses.

    In a *chain*, one flip changes the body of the other's callee: so a wrapper can trade places
    with the function that it wraps. *Siblings* are calls in one function, such as those of a
    constructor and its destructor, whose object only goes once both are inlined.
    """
    moves = [move for move in moves if not move.is_duplicate]
    calls_of: dict[str, list[Move]] = collections.defaultdict(list)
    calls_in: dict[str, list[Move]] = collections.defaultdict(list)
    for move in moves:
        (key,) = move.flip.answers
        calls_of[key.callee].append(move)
        for name in sorted(move.flip.reach - move.flip.needs):
            calls_in[name].append(move)

    def pick(options: Sequence[Move]) -> Move:
        """Takes the less harmful of two."""
        drawn = (options[int(random.random() * len(options))] for _ in range(2))
        return min(drawn, key=lambda move: move.loss)

    seen = set()
    for _ in range(min(_MOST_COMPOUNDS, 4 * len(moves))):
        parts, links = [pick(moves)], []
        for _ in range(1 + (random.random() < 0.25)):
            last = parts[-1].flip
            (callee,) = last.needs
            link = ("inner", "inner", "outer", "sibling")[int(random.random() * 4)]
            holders = sorted(last.reach - last.needs) or [callee]
            holder = holders[int(random.random() * len(holders))]
            near = {"inner": calls_in[callee], "outer": calls_of[holder]}.get(
                link, calls_in[holder]
            )
            if near and (other := pick(near)).flip.needs not in [p.flip.needs for p in parts]:
                parts.insert(len(parts) - (link == "outer"), other)
                links.append(link == "sibling")
        if links and frozenset(parts) not in seen:
            seen.add(frozenset(parts))
            yield _joined(parts, tuple(links))


def _joined(parts: Sequence[Move], links: tuple[bool, ...]) -> Move:
    flip = parts[0].flip
    for part in parts[1:]:
        flip |= part.flip
    loss = sum(part.loss for part in parts)
    shape = tuple((key == tuning.every_call(key.callee), to) for key, to in flip.answers.items())
    kind = (links, shape if len(parts) == 2 else (), sum(loss > mark for mark in _LOSSES))
    return Move(flip, kind, _COMPOUND_GUESS, loss)
