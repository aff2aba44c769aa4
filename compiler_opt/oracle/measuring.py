"""What flips do to the linked size, from the measuring engine and without a build of their own.

The engine builds anew each function that a flip changes, and counts its machine code. What the
link makes of those functions is known here: which copy survives, which fold, and whether the
callee's body leaves the binary or enters it.
"""

import collections
import dataclasses
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from compiler_opt.advisor import advice
from compiler_opt.builds import linking
from compiler_opt.corpus import store
from compiler_opt.oracle import flipping, link_probes
from compiler_opt.policy import model

# Work is in bytes of code to generate. Any function takes as long as one of this many more.
_WORK_OF_ANY_FUNCTION = 60
_SIZE_OF_UNSEEN_FUNCTION = 100
_ERROR_OF_A_COPY = 4.0  # In bytes, for a copy whose growth is taken from the other copies'.

_Place = tuple[store.Module | None, str]  # A function in a compile, or for None in the link.
Asked = tuple[linking.Inquiry, Sequence[flipping.Flip]]  # It has a question for each flip.


class Growth(NamedTuple):
    """The linked bytes that a flip adds, and how far off the part that was not measured may be."""

    bytes: float
    error: float


def work(build: linking.Build, names: Iterable[str]) -> int:
    """Returns about how many bytes of code must be generated to measure some functions."""
    found = map(build.functions.get, names)
    return sum(_WORK_OF_ANY_FUNCTION + (f.code if f else _SIZE_OF_UNSEEN_FUNCTION) for f in found)


@dataclasses.dataclass(frozen=True)
class _Plan:
    """What to measure for one flip.

    Attributes:
        weights: For each function that holds a changed call, how often it is in the binary.
        copies: How many of the changed calls it holds.
        sample: Those of them that are measured.
        leaving: The callees whose last calls are inlined.
    """

    weights: dict[_Place, float]
    copies: collections.Counter[_Place]
    sample: list[_Place]
    leaving: set[str]

    def growth(
        self, found: link_probes.Decisions, made: dict[_Place, advice.Rebuilt]
    ) -> Growth | None:
        seen = [place for place in self.sample if place in made]
        if not seen:
            return None
        gone = self._gone(found, made)
        touched = gone | {name for _, name in (*self.weights, *made)}
        sizes = {
            # One that is folded already has nothing to gain from folding.
            p: 0 if self.weights.get(p, 1) >= 1 and found.folds_with(new) - touched else new.after
            for p, new in made.items()
        }
        changes = {p: (p[1] not in gone) * (sizes[p] - made[p].before) for p in seen}
        measured = sum(self.weights[p] * change for p, change in changes.items())
        counted = sum(self.weights[p] * self.copies[p] for p in seen)
        others = sum(self.weights[p] * self.copies[p] for p in self.weights if p not in changes)
        guessed = others and measured * others / counted
        error = others and _ERROR_OF_A_COPY * others / math.sqrt(len(seen)) + abs(guessed) / 4
        added = {p[1]: sizes[p] for p, new in made.items() if not new.before}
        freed = math.fsum(found.build.functions[name].size * found.share(name) for name in gone)
        return Growth(measured + guessed + sum(added.values()) - freed, error)

    def _gone(self, found: link_probes.Decisions, made: dict[_Place, advice.Rebuilt]) -> set[str]:
        """Returns the functions that nothing would call any more."""
        losers = collections.defaultdict(set)
        for (_, name), new in made.items():
            for callee in new.lost:
                losers[callee].add(name)
        gone = self.leaving | {
            callee
            for callee, names in losers.items()
            if (users := found.users(callee)) and users <= names | self.leaving
        }
        return gone.difference(*(new.calls for (_, name), new in made.items() if name not in gone))


class Measurer:
    """Measures flips of the decisions of one build."""

    def __init__(
        self,
        linker: linking.Linker,
        decisions: link_probes.Decisions,
        policy: model.Decider,
        sample_work: float = math.inf,
    ) -> None:
        """Takes the linker and the policy that made the build.

        Of the functions that a flip changes, the smallest are measured, until `sample_work` is
        spent. Each call in the others is taken to grow as much.
        """
        self._linker = linker
        self._found = decisions
        self._build = build = decisions.build
        self._policy = policy
        self._sample_work = sample_work
        self._plans: dict[flipping.Flip, _Plan] = {}
        self._at_link = flipping.Holders(build.link_traces)
        self._reach_link = {name for trace in build.link_traces for name in trace.bodies}
        self._in_module: dict[store.Module, flipping.Holders] = {}
        self._first_homes: dict[str, store.Module] = {}

    def sample(self, flip: flipping.Flip) -> list[_Place]:
        """Returns the functions that are built anew for a flip."""
        return self._plan(flip).sample

    def inquiries(self, flips: Sequence[flipping.Flip], cores: float) -> list[Asked]:
        """Returns what to ask the engine, in enough parts to keep about `cores` busy."""
        wanted: dict[store.Module | None, dict[flipping.Flip, list[str]]] = {}
        loads: collections.Counter[store.Module | None] = collections.Counter()
        for flip in flips:
            for module, name in self.sample(flip):
                wanted.setdefault(module, {}).setdefault(flip, []).append(name)
                loads[module] += self._work_of(name)
        asked: list[Asked] = []
        for module, amount in loads.most_common():
            known = self._build.episodes[module].trace.bodies if module else self._build.functions
            present = [name for name in known if name in self._build.functions]
            # Each part does the whole stage again, so a stage is split only to keep cores busy.
            parts = max(1, round(cores * amount / loads.total()))
            for some in filter(None, (list(wanted[module])[part::parts] for part in range(parts))):
                questions = [advice.Question(flip.answers, wanted[module][flip]) for flip in some]
                request = advice.Request(self._policy, questions=questions, in_binary=present)
                asked.append((linking.Inquiry(self._linker, self._build, module, request), some))
        return asked

    def growths(
        self, replies: Iterable[tuple[Asked, Sequence[advice.Measured]]]
    ) -> dict[flipping.Flip, Growth | None]:
        """Returns the growth of each flip whose inquiries were all answered, if it can be told."""
        sizes: dict[flipping.Flip, dict[_Place, advice.Rebuilt]] = collections.defaultdict(dict)
        unanswered: set[flipping.Flip] = set()
        for (inquiry, some), answers in replies:
            unanswered.update(some[len(answers) :])
            for flip, answer in zip(some, answers, strict=False):
                sizes[flip] |= {(inquiry.module, name): new for name, new in answer.items()}
        return {
            flip: self._plan(flip).growth(self._found, made)
            for flip, made in sizes.items()
            if flip not in unanswered
        }

    def _plan(self, flip: flipping.Flip) -> _Plan:
        if flip in self._plans:
            return self._plans[flip]
        answers = flip.answers.items()
        gone = {key.callee for key, to in answers if to and self._found.moves_body(key, to)}
        weights: dict[_Place, float] = {}
        copies: collections.Counter[_Place] = collections.Counter()
        for row in flip.decisions:
            for place, weight in self._holders(row):
                if weight and place[1] not in gone:
                    weights[place] = weight
                    copies[place] += 1
        sample, spent = list[_Place](), 0
        for place in sorted(weights, key=lambda place: (self._work_of(place[1]), place[1])):
            if not sample or spent + self._work_of(place[1]) <= self._sample_work:
                sample.append(place)
                spent += self._work_of(place[1])
        self._plans[flip] = _Plan(weights, copies, sample, gone)
        return self._plans[flip]

    def _holders(self, row: int) -> Iterator[tuple[_Place, float]]:
        """Yields the functions in which a decision shows when its stage ends, and their weights."""
        found, functions = self._found, self._build.functions
        module, caller = found.modules[row], found.sites[row].caller
        if module and module.lto != "none" and self._build.link_traces:
            if not found.inlined[row]:  # The link stage asks again, and is measured instead.
                return
            if module not in self._in_module:
                self._in_module[module] = flipping.Holders([self._build.episodes[module].trace])
            for name in sorted(self._in_module[module].of(caller) & self._reach_link):
                if self._first_homes.setdefault(name, module) == module:
                    live = self._at_link.of(name) & functions.keys()
                    yield (module, name), math.fsum(map(found.share, live))
        else:
            holders = found.holders[row] if module else self._at_link.of(caller) & functions.keys()
            yield from (((module, name), found.share(name)) for name in holders)

    def _work_of(self, name: str) -> int:
        return work(self._build, [name])
