"""Inlining as a kind of decision: which calls to flip, and what each flip teaches."""

import collections
import dataclasses
import types
import zlib
from collections.abc import Container, Iterator, Mapping, Sequence

import numpy as np

from compiler_opt.advisor import advice
from compiler_opt.inlining import features
from compiler_opt.oracle import flipping, kinds, link_probes, means, measuring, situations
from compiler_opt.passes import Kind
from compiler_opt.policy import model, tuning

_LESSONS_FROM_A_GROUP = 3  # Of first calls, and again of later ones.
_CALL_COST, _BODY_COST = 5, 60  # In the units of `cost_estimate`, five to an instruction.

_Calls = dict[str, dict[advice.Trace, list[situations.Decision]]]  # By callee.


class Inlining:
    """See `Kind`."""

    name: Kind = "inlining"
    actions: tuple[str, ...] = ("keep", "inline")
    heuristic = features.DEFAULT_DECISION
    ways: Mapping[means.Name, means.Maker] = types.MappingProxyType(
        {"engine": means.Engine, "compile": means.Compile, "link": means.Link}
    )

    def network(self, policy: model.Policy) -> model.Network | None:
        """See `Kind.network`."""
        return policy.network

    def with_network(self, policy: model.Policy, network: model.Network) -> model.Policy:
        """See `Kind.with_network`."""
        return dataclasses.replace(policy, network=network)

    def decisions(self, trace: advice.Trace) -> advice.Trace:
        """See `Kind.decisions`."""
        return trace

    def has_say(self, situation: situations.Situation, at_link: bool) -> bool:
        """See `Kind.has_say`."""
        return situation.has_network(at_link)

    def flips(
        self, situation: situations.Situation, choice: kinds.Choice, random: np.random.Generator
    ) -> Iterator[flipping.Flip]:
        """See `Kind.flips`."""
        if not isinstance(situation, situations.InBuild):
            (episode,) = situation.compiled
            flipper, emitted = flipping.Flipper(episode.trace), episode.contents.functions
            for row, as_group in _draw(episode.trace, situation.policy, emitted, choice, random):
                yield flipper.group(row) if as_group else flipper.single(row)
            return
        found, build = situation.decisions, situation.build
        waits = choice.link_only and bool(build.link_traces)
        in_compile = situation.has_network(at_link=False) and not waits
        in_link = situation.has_network(at_link=True)
        ours = set(found.rows(build.episodes))
        for row, as_group in _draw(found, situation.policy, build.functions, choice, random):
            site = found.sites[row]
            if row in ours and (in_link if site.at_link else in_compile):
                group = tuning.every_call(site.callee)._replace(at_link=not in_compile)
                yield found.flip(group if as_group else site, not found.inlined[row])

    def lessons(
        self,
        situation: situations.Situation,
        after: Sequence[advice.Trace] | None,
        growths: Mapping[flipping.Flip, float],
    ) -> dict[flipping.Flip, list[kinds.Lesson]]:
        """See `Kind.lessons`. A lesson has the features that the winning answer saw where it won.

        A call's features show what became of the callee's earlier calls. Taken from the side that
        lost, they would teach the policy to change its mind halfway, which is the worst of both. So
        without `after`, a flip that won gives only its first calls, which look the same on both
        sides.
        """
        callees = {key.callee for flip in growths for key in flip.answers}
        old = _calls(situation.traces, callees)
        new = old if after is None else _calls(after, callees)
        found = {}
        for flip, growth in growths.items():
            (key, answer), *more = flip.answers.items()
            inline, is_unseen = answer == (growth < 0), after is None and growth < 0
            firsts, others = [], []
            for trace, calls in (new if growth < 0 else old)[key.callee].items():
                won = [
                    call
                    for call in calls
                    if trace.inlined[call.row] == (inline != is_unseen)
                    and key.covers(call.site)
                    and situation.module_of(call)
                ]
                firsts += won[:1]
                others += won[1:]
            # A module's first call settles the matter, so it gets half, if there are others.
            groups = [group for group in (firsts, [] if is_unseen else others) if group]
            random = np.random.default_rng(zlib.crc32(repr(key).encode()))
            lessons = []
            for group in groups if growth and not more else ():
                chosen = random.permutation(len(group))[:_LESSONS_FROM_A_GROUP].tolist()
                part = abs(growth) / len(chosen) / len(groups)
                lessons += [kinds.Lesson(group[index], inline, part) for index in chosen]
            found[flip] = lessons or [_nothing(old[key.callee], key)]
        return found


KIND: kinds.Kind = Inlining()


def _nothing(
    calls: Mapping[advice.Trace, Sequence[situations.Decision]], key: tuning.Site
) -> kinds.Lesson:
    """Returns a lesson of no bytes, which only records that a flip was measured."""
    call = next(call for some in calls.values() for call in some if key.covers(call.site))
    return kinds.Lesson(call, call.trace.inlined[call.row], 0.0)


def _calls(traces: Sequence[advice.Trace], callees: Container[str]) -> _Calls:
    found: _Calls = collections.defaultdict(dict)
    for trace in traces:
        for row, site in enumerate(trace.sites):
            if site.callee in callees:
                found[site.callee].setdefault(trace, []).append(situations.Decision(trace, row))
    return found


def _draw(
    found: advice.Trace | link_probes.Decisions,
    policy: model.Policy,
    emitted: Container[str],
    choice: kinds.Choice,
    random: np.random.Generator,
) -> list[tuple[int, bool]]:
    """Returns the decisions in the order to flip them, and whether with their whole group.

    A decision's chance is its doubt times what a flip could gain. A wrong "inline" can cost
    the whole callee at each call; by doubt alone, such rare losses would go unseen.
    """
    sites, logits = found.sites, policy.logits(found.observations)
    chance = model.probabilities(logits)
    calls = collections.Counter(site.callee for site in sites)
    cost = found.observations.column("cost_estimate").clip(0)
    crowding = np.sqrt([calls[site.callee] for site in sites])
    stake = np.where(found.inlined, _CALL_COST + cost, _BODY_COST / crowding)
    weights = (4 * chance * (1 - chance) + choice.curiosity) * stake
    if isinstance(found, link_probes.Decisions) and choice.thrift:
        work = [measuring.work(found.build, holders) for holders in found.holders]
        weights /= np.power(work, choice.thrift)
    order = np.argsort(random.exponential(size=len(weights)) / (weights + 1e-9))
    order = order[np.isfinite(logits[order])]  # What the guard refuses cannot be learned.
    guarded = {sites[row].callee for row in np.flatnonzero(np.isinf(logits)).tolist()}
    alone = guarded | {callee for callee in calls if choice.defers and calls[callee] == 1}
    as_group = {
        callee: callee not in alone and (callee not in emitted or draw < choice.group_fraction)
        for callee, draw in zip(calls, random.random(len(calls)).tolist(), strict=True)
    }
    return [(row, as_group[sites[row].callee]) for row in order.tolist()]
