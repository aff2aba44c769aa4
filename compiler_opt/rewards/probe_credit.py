"""Rewards that measure each decision's effect. A step is the answer that won, and by how much."""

import collections
import dataclasses
import functools
import hashlib
from collections.abc import Container, Iterator, Mapping, Sequence
from typing import ClassVar

import gin
import numpy as np

from compiler_opt.advisor import advice
from compiler_opt.builds import episodes, linking
from compiler_opt.corpus import store
from compiler_opt.inlining import features, stages
from compiler_opt.policy import model, tuning
from compiler_opt.probes import flipping, link_probes, measuring, sharing
from compiler_opt.rewards import credit
from compiler_opt.support import validation

_GIN_MODULE = "compiler_opt.collect.probe_credit"  # A gin file may spell out this released name.

_STEPS_FROM_A_GROUP = 3  # Of first calls, and again of later ones.
_SAMPLE_CODE = 3000  # In bytes. Of a flip that changes more code, the engine measures only so much.
_CALL_COST, _BODY_COST = 5, 60  # In the units of `cost_estimate`, five to an instruction.


@dataclasses.dataclass(frozen=True)
class _Probing:
    """How flips are chosen.

    Attributes:
        compiles: Probe compiles of a module in each iteration.
        group_fraction: The part of the callees whose calls are flipped all together. A callee that
            is inlined everywhere always is: alone, any one call kept would pay for the whole body,
            and so "inline everywhere" would confirm itself.
        curiosity: The chance that a decision beyond doubt is probed, against a toss-up's.
        defers: Whether a callee's only call is flipped alone all the same. The inliner asks again
            wherever the caller is inlined, so the policy can learn to wait until it knows more.
        caution: Credit is multiplied by this where the heuristic's answer won. Above 1, the policy
            leaves the heuristic only where that pays clearly. It needs the plugin.
    """

    is_advantage: ClassVar[bool] = True
    compiles: int = 3
    group_fraction: validation.Fraction = 0.6
    curiosity: validation.Amount = 0.05
    defers: bool = False
    caution: float = 1.0

    def _draw(
        self,
        found: advice.Trace | link_probes.Decisions,
        policy: model.Policy,
        emitted: Container[str],
        random: np.random.Generator,
    ) -> list[tuple[int, bool]]:
        """Returns the decisions in the order to probe them, and whether with their whole group.

        A decision's chance is its doubt times what a flip could gain. A wrong "inline" can cost
        the whole callee at each call; by doubt alone, such rare losses would go unseen.
        """
        sites, logits = found.sites, policy.logits(found.observations)
        chance = model.probabilities(logits)
        calls = collections.Counter(site.callee for site in sites)
        cost = found.observations.column("cost_estimate").clip(0)
        crowding = np.sqrt([calls[site.callee] for site in sites])
        stake = np.where(found.inlined, _CALL_COST + cost, _BODY_COST / crowding)
        weights = (4 * chance * (1 - chance) + self.curiosity) * stake
        order = np.argsort(random.exponential(size=len(weights)) / (weights + 1e-9))
        order = order[np.isfinite(logits[order])]  # What the guard refuses cannot be learned.
        guarded = {sites[row].callee for row in np.flatnonzero(np.isinf(logits)).tolist()}
        alone = guarded | {callee for callee in calls if self.defers and calls[callee] == 1}
        as_group = {
            callee: callee not in alone and (callee not in emitted or draw < self.group_fraction)
            for callee, draw in zip(calls, random.random(len(calls)).tolist(), strict=True)
        }
        return [(row, as_group[sites[row].callee]) for row in order.tolist()]


def _steps(
    before: Sequence[advice.Trace],
    after: Sequence[advice.Trace] | None,
    growths: Mapping[flipping.Flip, float | None],
    scope: object,
    names: Sequence[str],
    caution: float,
    random: np.random.Generator,
) -> credit.Steps:
    """Returns the winning answer of each flip, with the features that it saw where it won.

    A call's features show what became of the callee's earlier calls. Taken from the side that
    lost, they would teach the policy to change its mind halfway, which is the worst of both. So
    without `after`, a flip that won gives only its first calls, which look the same on both sides.

    `scope` is the module or the target in which the flips were measured.
    """
    calls = [_calls(before), _calls(before if after is None else after)]
    rows, actions, rewards, subjects = [], [], [], []
    for flip, growth in growths.items():
        if not growth:
            continue
        ((key, answer),) = flip.answers.items()
        inline = answer == (growth < 0)
        is_unseen = after is None and growth < 0
        firsts, others = [], []
        for trace, positions in calls[growth < 0][key.callee].items():
            won = [
                (trace, i)
                for i in positions
                if trace.inlined[i] == (inline != is_unseen) and key.covers(trace.sites[i])
            ]
            firsts += won[:1]
            others += won[1:]
        # A module's first call settles the matter, so it gets half, whichever answer won.
        groups = [group for group in (firsts, others) if group]
        for group in groups[:1] if is_unseen else groups:
            chosen = random.permutation(len(group))[:_STEPS_FROM_A_GROUP].tolist()
            rows += [group[i][0].observations.values[group[i][1]] for i in chosen]
            actions += [inline] * len(chosen)
            rewards += [abs(growth) / len(chosen) / len(groups)] * len(chosen)
            subjects += [_subject(scope, key)] * len(chosen)
    offered = next((trace.observations.names for trace in before if trace.sites), ())
    seen = model.Observations(offered, np.array(rows, np.int64))
    steps = credit.Steps(
        seen.select(names),
        np.array(actions, bool),
        np.array(rewards, np.float32),
        np.array(subjects, np.int64),
    )
    if caution != 1:
        steps.rewards[seen.column(features.DEFAULT_DECISION) == steps.actions] *= caution
    return steps


def _subject(scope: object, key: tuning.Site) -> int:
    digest = hashlib.blake2b(repr((scope, *key)).encode(), digest_size=7)
    return 1 + int(digest.hexdigest(), 16)


def _calls(traces: Sequence[advice.Trace]) -> dict[str, dict[advice.Trace, list[int]]]:
    found: dict[str, dict[advice.Trace, list[int]]] = collections.defaultdict(dict)
    for trace in traces:
        for position, site in enumerate(trace.sites):
            found[site.callee].setdefault(trace, []).append(position)
    return found


@gin.configurable(module=_GIN_MODULE)
@dataclasses.dataclass(frozen=True)
class ProbeCredit(_Probing):
    """Probes each module alone, and estimates its share of the code that the linker merges.

    Attributes:
        pooled_fraction: The part of the credit that is reckoned as if all targets were linked into
            one program. A larger project shares more of the standard library's code.
    """

    links: ClassVar[bool] = False
    pooled_fraction: validation.Fraction = 0.0

    def collect(self, batch: credit.Batch) -> credit.Collected:
        """See `Reward.collect`."""
        shares = functools.cache(batch.ledger.shares)
        jobs: list[tuple[store.Module, credit.Job]] = []
        for episode in batch.greedy:
            trace, flipper = episode.trace, flipping.Flipper(episode.trace)
            drawn = self._draw(trace, batch.policy, episode.contents.functions, batch.random)
            flips = (flipper.group(i) if as_group else flipper.single(i) for i, as_group in drawn)
            parts = {episode.module.target: 1 - self.pooled_fraction, None: self.pooled_fraction}
            blend = {shares(target): part for target, part in parts.items() if part}
            probe = functools.partial(self._probe, batch, episode, blend)
            for chosen in flipping.pack(flips, self.compiles):
                seed = int(batch.random.integers(1 << 31))  # The order of work must not matter.
                jobs.append((episode.module, functools.partial(probe, chosen, seed)))
        return batch.run(jobs)

    def _probe(
        self,
        batch: credit.Batch,
        before: episodes.Episode,
        blend: Mapping[sharing.Shares, float],
        flips: list[flipping.Flip],
        seed: int,
    ) -> credit.Steps:
        request = advice.Request(batch.policy, flipping.overrides(flips))
        after = batch.compiler.run(before.module, request)
        growths: dict[flipping.Flip, float] = dict.fromkeys(flips, 0.0)
        for shares, part in blend.items():
            for flip, growth in zip(flips, shares.growth(before, after, flips), strict=True):
                if growth is None:
                    growths.pop(flip, None)
                elif flip in growths:
                    growths[flip] += part * growth
        names, random = batch.policy.features, np.random.default_rng(seed)
        scope = (before.module.target.project, before.module.name)
        return _steps([before.trace], [after.trace], growths, scope, names, self.caution, random)


@gin.configurable(module=_GIN_MODULE)
@dataclasses.dataclass(frozen=True)
class LinkCredit(_Probing):
    """Probes a target's modules together, and reads the credit from the linked binary.

    Under LTO it also probes the decisions of the link step. It needs the plugin.
    """

    links: ClassVar[bool] = True

    def collect(self, batch: credit.Batch) -> credit.Collected:
        """See `Reward.collect`."""
        return self._probe(batch, batch.link())

    def _probe(self, batch: credit.Batch, linkers: Sequence[linking.Linker]) -> credit.Collected:
        planned, scopes = [], []
        for linker in linkers:
            found = link_probes.Decisions(linker.first)
            for chosen in flipping.pack(
                self.flips(found, batch.policy, batch.random), self.compiles
            ):
                planned.append(found.probe(linker, batch.policy, chosen))
                scopes.append(_scope(found))
        parts, compiles, names = [], 0, batch.policy.features
        for probe, scope, after in zip(planned, scopes, batch.rebuild(planned), strict=True):
            if after:
                sides, growths = (probe.start.traces, after.traces), probe.growths(after)
                parts.append(_steps(*sides, growths, scope, names, self.caution, batch.random))
                compiles += len(probe.modules)
        return credit.Collected(credit.concatenate(parts, len(names)), compiles)

    def flips(
        self, found: link_probes.Decisions, policy: model.Policy, random: np.random.Generator
    ) -> Iterator[flipping.Flip]:
        """Yields flips in the order to measure them, in the steps where the network decides."""
        module = next(iter(found.build.episodes))
        in_compile = policy.acts_in(module.triple, stages.stage(module.lto, "compile"))
        in_link = policy.acts_in(module.triple, stages.stage(module.lto, "link"))
        for row, as_group in self._draw(found, policy, found.build.functions, random):
            site = found.sites[row]
            if in_link if site.at_link else in_compile:
                group = tuning.every_call(site.callee)._replace(at_link=not in_compile)
                yield found.flip(group if as_group else site, not found.inlined[row])


@gin.configurable
@dataclasses.dataclass(frozen=True)
class EngineCredit(LinkCredit):
    """Asks the measuring engine about each flip, so no flip needs a build or blurs another.

    The engine generates as much code as `compiles` builds would. It takes it that the policy keeps
    its other answers. A target of which it tells nothing is probed. It needs the plugin.
    """

    def collect(self, batch: credit.Batch) -> credit.Collected:
        """See `Reward.collect`."""
        by_link = {linker: self.of_link(batch, linker) for linker in batch.link()}
        silent = [linker for linker, part in by_link.items() if not len(part.steps)]
        parts = [*by_link.values(), self._probe(batch, silent)]
        steps = credit.concatenate([part.steps for part in parts], len(batch.policy.features))
        return credit.Collected(steps, sum(part.compiles for part in parts))

    def of_link(self, batch: credit.Batch, linker: linking.Linker) -> credit.Collected:
        """Returns the steps of one of the batch's targets."""
        found, names = link_probes.Decisions(linker.first), batch.policy.features
        measured, asked = self.measure(batch, linker, found)
        clear = {flip: g.bytes for flip, g in measured.items() if abs(g.bytes) > g.error}
        traces, scope = linker.first.traces, _scope(found)
        steps = _steps(traces, None, clear, scope, names, self.caution, batch.random)
        return credit.Collected(steps, asked)

    def measure(
        self, batch: credit.Batch, linker: linking.Linker, found: link_probes.Decisions
    ) -> tuple[dict[flipping.Flip, measuring.Growth], int]:
        """Returns the growth of as many flips as the budget allows, and the compiles it took."""
        build = found.build
        flips = list(dict.fromkeys(self.flips(found, batch.policy, batch.random)))
        work = np.cumsum([min(measuring.work(build, f.reach), _SAMPLE_CODE) for f in flips])
        drawn = {episode.module for episode in batch.greedy}  # A real link holds the others too.
        own = [n for n in build.functions if build.link_traces or build.homes.get(n) in drawn]
        count = np.searchsorted(work, self.compiles * measuring.work(build, own))
        measurer = measuring.Measurer(linker, found, batch.policy, _SAMPLE_CODE)
        return measurer.measure(batch.builder, flips[: count + 1], batch.is_late)


def _scope(found: link_probes.Decisions) -> object:
    target = next(iter(found.build.episodes)).target
    return target.project, target.name
