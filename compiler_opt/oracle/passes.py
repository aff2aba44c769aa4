"""A function's passes as a kind of decision. A decision is one choice for one function."""

import dataclasses
import functools
import types
import weakref
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from compiler_opt.advisor import advice
from compiler_opt.corpus import store
from compiler_opt.oracle import flipping, kinds, means, situations, weighing
from compiler_opt.passes import Kind, choices
from compiler_opt.policy import model, tuning

_TABLES = weakref.WeakKeyDictionary[advice.Trace, advice.Trace]()


@dataclasses.dataclass(frozen=True, eq=False)
class Subject:
    """A function in a binary, with its decisions.

    Attributes:
        body: Its name, and its body after inlining.
        chosen: Its choices.
        decisions: By the position of each choice that it may have.
        size: Its bytes in the binary.
        module: Where it comes from.
    """

    body: tuning.Body
    chosen: int
    decisions: Mapping[int, situations.Decision]
    size: int
    module: store.Module

    def tweak(self, flipped: int, fate: advice.Fate = advice.Fate.UNDONE) -> weighing.Tweak:
        """Returns the flip of some of its choices."""
        members = choices.members(flipped)
        answers = {self.decisions[i].site: not self.chosen >> i & 1 for i in members}
        reach, first = frozenset({self.body.function}), self.decisions[members[0]]
        return weighing.Tweak(
            answers, (), reach, decision=first, start=self.chosen, flipped=flipped, fate=fate
        )


def subjects(situation: situations.InBuild) -> Iterator[Subject]:
    """Yields the functions that the policy has built, and that the linker has kept."""
    build, seen = situation.build, set()
    modules = [*build.episodes, *[None] * len(build.link_traces)]
    for module, trace in zip(modules, build.traces, strict=True):
        if not (plans := trace.plans):
            continue
        table, row = _expanded(trace), 0
        for body, offered, chosen in zip(plans.bodies, plans.offered, plans.chosen, strict=True):
            first, name, row = row, body.function, row + offered.bit_count()
            is_kept = name in build.functions and (not module or build.homes.get(name) == module)
            if is_kept and offered and name not in seen:
                seen.add(name)
                rows = enumerate(choices.members(offered), first)
                decisions = {index: situations.Decision(table, at) for at, index in rows}
                if home := situation.module_of(situations.Decision(table, first)):
                    yield Subject(body, chosen, decisions, build.functions[name].size, home)


def chances(found: Iterable[Subject], network: model.Network | None) -> list[dict[int, float]]:
    """Returns for each subject how likely each flip is to pay. Without a network, all are alike."""

    @functools.cache
    def of(table: advice.Trace) -> list[float]:
        if not network:
            return [0.5] * len(table.sites)
        on = model.probabilities(network.logits(table.observations))
        flips: list[float] = np.where(table.inlined, 1 - on, on).tolist()
        return flips

    return [{i: of(one.trace)[one.row] for i, one in s.decisions.items()} for s in found]


def _expanded(trace: advice.Trace) -> advice.Trace:
    if trace not in _TABLES:
        _TABLES[trace] = _expand(trace)
    return _TABLES[trace]


def _expand(trace: advice.Trace) -> advice.Trace:
    """Returns a row for each choice that a function may have. As a site, that is its callee."""
    if not (plans := trace.plans) or not plans.bodies:
        return advice.NO_DECISIONS
    each = np.arange(len(choices.NAMES))
    functions, asked = np.nonzero(np.array(plans.offered)[:, np.newaxis] >> each & 1)
    marks = np.eye(len(each), len(each) + 1, dtype=np.int64)[asked]
    names = (*plans.observations.names, *choices.FEATURES, choices.DEFAULT_DECISION)
    sites = [
        tuning.Site(plans.bodies[function].function, choices.NAMES[index], -1, plans.at_link)
        for function, index in zip(functions.tolist(), asked.tolist(), strict=True)
    ]
    seen = model.Observations(names, np.hstack([plans.observations.values[functions], marks]))
    is_on = (np.array(plans.chosen)[functions] >> asked & 1).astype(bool)
    return advice.Trace(sites, seen, is_on, source=trace.source)


class Passes:
    """See `kinds.Kind`."""

    name: Kind = "passes"
    actions: tuple[str, ...] = ("as clang does", "chosen")
    heuristic = choices.DEFAULT_DECISION
    ways: Mapping[means.Name, means.Maker] = types.MappingProxyType({"engine": weighing.Scales})

    def network(self, policy: model.Policy) -> model.Network | None:
        """See `Kind.network`."""
        return policy.passes.network(policy.origin.triple) if policy.passes else None

    def with_network(self, policy: model.Policy, network: model.Network) -> model.Policy:
        """See `Kind.with_network`."""
        return dataclasses.replace(policy, passes=model.Passes({"default": network}))

    def decisions(self, trace: advice.Trace) -> advice.Trace:
        """See `Kind.decisions`."""
        return _expanded(trace)

    def has_say(self, situation: situations.Situation, at_link: bool) -> bool:
        """See `Kind.has_say`."""
        return True

    def flips(
        self, situation: situations.Situation, choice: kinds.Choice, random: np.random.Generator
    ) -> Iterator[flipping.Flip]:
        """See `Kind.flips`. Gain and cost both go by a function's size, so only doubt counts."""
        found = list(subjects(situation)) if isinstance(situation, situations.InBuild) else []
        keyed = [
            (random.exponential() / (4 * chance * (1 - chance) + choice.curiosity + 1e-9), one, i)
            for one, each in zip(found, chances(found, self.network(situation.policy)), strict=True)
            for i, chance in each.items()
        ]
        for _, subject, index in sorted(keyed, key=lambda entry: entry[0]):
            yield subject.tweak(1 << index)

    def lessons(
        self,
        situation: situations.Situation,
        after: Sequence[advice.Trace] | None,
        growths: Mapping[flipping.Flip, float],
    ) -> dict[flipping.Flip, list[kinds.Lesson]]:
        """See `Kind.lessons`. A flip of several choices teaches nothing of any one."""
        found: dict[flipping.Flip, list[kinds.Lesson]] = {}
        for flip, growth in growths.items():
            assert isinstance(flip, weighing.Tweak)
            is_on, *others = flip.answers.values()
            won = 0.0 if others else abs(growth)
            found[flip] = [kinds.Lesson(flip.decision, is_on == (growth < 0), won)]
        return found


KIND: kinds.Kind = Passes()
