"""The judge, which links with a candidate, and keeps the one that links smallest."""

import dataclasses
import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

from compiler_opt.builds import building, compare, diagnosis, stacks
from compiler_opt.collect import sampling
from compiler_opt.corpus import store
from compiler_opt.inlining import stages
from compiler_opt.policy import model, roles
from compiler_opt.support import console
from compiler_opt.train import checkpoint, splitting
from compiler_opt.train.settings import Settings

UNFIT = 10.0  # The size ratio that stands for a failed link, or a stack that is too deep.

_LEAST_GAIN = 0.001  # Of the mean over projects, for a role to be proven.
_MOST_LOSS = 0.003  # Of any one project.


class Proof(NamedTuple):
    """How a policy did on the validation projects in one kind of build, and whether it acts."""

    processor: stages.Family
    lto: stages.LtoMode
    linked_vs_heuristic: dict[str, float]
    acts: bool


class Judge:
    """Judges the candidates of a run.

    Attributes:
        period: The iterations from one judgement to the next.
        best_ratio: The linked size of the best candidate, against the heuristic's.
        best_builds: What the run's best policy built, if that is known.
        start_ratio: The same ratio for the policy that the run began with.
        whole: What `conclude` built with that policy, if a sample had judged it.
        proofs: What `conclude` found, if the roles were to be proven.
    """

    def __init__(
        self,
        builder: building.Builder,
        split: splitting.Split,
        settings: Settings,
        state: checkpoint.Checkpoint,
    ) -> None:
        self._builder, self._split, self._state = builder, split, state
        self._training, schedule = settings.training, settings.schedule
        self._baseline = self.baseline_of(split.judged)
        self._gauge = stacks.Gauge(builder.clang, self._training.max_stack_growth)
        self._gauge.require(linker.first for linker in self._baseline.values())
        drawn = min(schedule.iteration_megabytes, sampling.megabytes(split.training))
        # An iteration compiles its modules about four times, and judging shares the first of those.
        extra = sampling.megabytes(split.judged) - drawn
        self.period = max(1, math.ceil(extra / max(4 * drawn * schedule.judging_fraction, 1e-9)))
        self.best_ratio = math.inf
        self.best_builds: compare.Comparison | None = None
        self.whole: compare.Comparison | None = None
        self.proofs: list[Proof] = []
        self._last: tuple[model.Policy | None, float] = (None, UNFIT)
        self._leader: model.Policy | None = None
        self._leaders_builds: compare.Comparison | None = None
        self._learned: tuple[float, model.Policy | None] = (UNFIT, None)
        # The sources may have changed since the last time, so an earlier score is not trusted.
        earlier, start = state.best if state.history else None, state.start
        self._rivals = [policy for policy in (earlier, start) if policy]
        if earlier:
            self.consider(earlier)
        self.start_ratio = self._judge(start) if start else state.history[0].linked_vs_heuristic

    def consider(self, policy: model.Policy) -> float:
        """Returns a policy's size as a ratio, and makes it the run's best if it is."""
        ratio = self._judge(policy)
        if ratio < self._learned[0] and not policy.tuning:  # No network alone could keep up.
            self._learned = (ratio, policy)
        return ratio

    def _judge(self, policy: model.Policy) -> float:
        if policy is self._last[0]:
            return self._last[1]
        builds = self._fit(self._baseline, self._split.judged, policy)
        ratio = builds.mean_linked_vs_heuristic if builds else UNFIT
        self._last = (policy, ratio)
        if builds and (ratio < self.best_ratio or not self._leader):
            self._leader, self.best_builds = policy, builds if ratio <= 1 else None
            self._leaders_builds = builds
            self._hand_over(policy, ratio)
        elif not self._leader:
            self._keep_heuristic()
        self.best_ratio = min(self.best_ratio, ratio)
        return ratio

    def fallback(self, ratio: float) -> model.Policy | None:
        """Returns the best policy, if a candidate is so far behind that learning goes back."""
        margin, (least, best) = self._training.rollback_margin, self._learned
        return best if margin is not None and ratio > least + margin else None

    def conclude(self) -> None:
        """Holds the best policy to what only whole builds can show."""
        if not (best := self._leader):
            return
        training, split = self._training, self._split
        modules = self._builder.corpus.modules
        if training.validation_projects and not training.checks_stack:  # It is for other code.
            projects = {module.target.project for module in split.held_out}
        else:
            projects = {m.target.project for m in modules} - {m.target.project for m in split.test}
        whole = [module for module in modules if module.target.project in projects]
        builds = self._leaders_builds
        if len(split.judged) < len(whole):
            best, builds = self._smallest([best, *self._rivals], whole)
        if best and best.network and builds and training.proves_roles:
            self._state.best, self.best_builds, self.whole = self._proven(best, builds), None, None

    def baseline_of(self, modules: Sequence[store.Module]) -> building.Baseline:
        """Builds the targets of some modules with clang alone."""
        members, given = self._builder.corpus.members, set(modules)
        is_whole = all(given.issuperset(members[target]) for target in {m.target for m in modules})
        return self._builder.baseline_of(modules, is_whole)

    def _smallest(
        self, finalists: Sequence[model.Policy], modules: Sequence[store.Module]
    ) -> tuple[model.Policy | None, compare.Comparison | None]:
        """Builds all of some projects with each finalist, and hands over the smallest fit one."""
        baseline = self.baseline_of(modules)
        fit = {
            policy: builds
            for policy in dict.fromkeys(finalists)
            if (builds := self._fit(baseline, modules, policy, "Checking the whole"))
        }
        if not fit:
            self._keep_heuristic()
            return None, None
        best = min(fit, key=lambda policy: fit[policy].mean_linked_vs_heuristic)
        ratio = fit[best].mean_linked_vs_heuristic
        self._hand_over(best, ratio)
        if ratio > 1:
            console.note(f"The best candidate makes the whole project {ratio - 1:.2%} larger.")
            rows = (dataclasses.replace(row, policy=row.baseline) for row in fit[best].rows)
            self.whole = dataclasses.replace(fit[best], rows=tuple(rows))
        else:
            self.whole = fit[best]
        if best is not self._leader or ratio > 1:
            self.best_builds = None
        return best, fit[best]

    def _hand_over(self, policy: model.Policy, ratio: float) -> None:
        """Makes a policy the run's best. One that does harm has no say, but keeps its network."""
        origin = dataclasses.replace(policy.origin, beat_heuristic=ratio < 1)
        best = dataclasses.replace(policy, origin=origin)
        if ratio > 1:
            blank = model.Policy(best.network, best.guard, origin, vocabulary=best.vocabulary)
            best = dataclasses.replace(
                blank.with_row(roles.IDLE), profile=best.profile, exclude=best.exclude
            )
        self._state.best = best

    def _fit(
        self,
        baseline: building.Baseline,
        modules: Sequence[store.Module],
        policy: model.Policy,
        doing: str = "",
    ) -> compare.Comparison | None:
        """Builds with a candidate. None if it is not fit to use."""
        is_watched = _is_watched(policy)
        kept = 1 if doing and not is_watched else None
        compiled = self._builder.compile(modules, policy, doing, kept)
        try:
            comparison = self._builder.measure(baseline, compiled, policy, frozenset(modules))
        except diagnosis.LinkError as error:  # As when an image outgrows its flash.
            console.note(f"Passing over a candidate. {str(error).splitlines()[0]}")
            return None
        for row in comparison.rows:
            if is_watched and self._builder.breaches(row.target, row.policy, policy):
                console.note(
                    f"Passing over a candidate. It bypasses the link of {row.target.name}."
                )
                return None
            checks = self._training.checks_stack
            if checks and (entries := self._gauge.too_deep(row.baseline, row.policy)):
                console.note(
                    f"Passing over a candidate. In {row.target.name} a stack grows by "
                    f"{entries[0].growth:,} bytes, more than --max_stack_growth allows."
                )
                return None
        return comparison

    def _keep_heuristic(self) -> None:
        """Makes the best policy one without a network, since no candidate is fit to use."""
        current = self._state.current
        origin = dataclasses.replace(current.origin, beat_heuristic=False)
        self._state.best = model.Policy(origin=origin, exclude=current.exclude)
        self.best_builds = None

    def _proven(self, policy: model.Policy, builds: compare.Comparison) -> model.Policy:
        """Returns a policy that acts only in the kinds of build in which it gains."""
        kinds: dict[tuple[stages.Family, stages.LtoMode], list[compare.Row]] = {}
        validating = {module.target.project for module in self._split.held_out}
        for one in builds.rows:
            module = next(iter(one.baseline.episodes))
            if one.target.project in validating:
                kinds.setdefault((stages.family(module.triple), module.lto), []).append(one)
        table: dict[roles.Key, roles.Row] = {"default": roles.IDLE}
        for (family, mode), rows in kinds.items():
            built = dataclasses.replace(builds, rows=tuple(rows))
            ratios = {name: part.linked_vs_heuristic for name, part in built.by_project().items()}
            gains = statistics.geometric_mean(ratios.values()) < 1 - _LEAST_GAIN
            self.proofs.append(
                Proof(family, mode, ratios, gains and max(ratios.values()) < 1 + _MOST_LOSS)
            )
            row = table.get(family, roles.IDLE)
            for stage in {stages.stage(mode, "compile"), stages.stage(mode, "link")}:
                if self.proofs[-1].acts:
                    row = row.giving(policy.roles["default"].at(stage), stage or "no-lto")
            table[family] = row
        origin = dataclasses.replace(policy.origin, beat_heuristic=any(p.acts for p in self.proofs))
        return dataclasses.replace(policy, roles=table, origin=origin)


def _is_watched(policy: model.Policy) -> bool:
    """Returns whether the policy's links redirect or place any code."""
    return policy.link != model.LinkFacts(not_redirected=policy.link.not_redirected)
