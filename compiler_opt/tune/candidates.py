"""A project as some tuned policy builds it."""

import collections
import dataclasses
from collections.abc import Callable, Iterator, Mapping, Set

from compiler_opt.advisor import advice
from compiler_opt.builds import building, episodes, linking
from compiler_opt.corpus import store
from compiler_opt.policy import model, tuning
from compiler_opt.support import storage


@dataclasses.dataclass(frozen=True, eq=False)
class Candidate:
    """A policy, and exactly what a clean build of each target with it gives."""

    policy: model.Policy
    targets: Mapping[store.Target, linking.Build]

    @property
    def size(self) -> int:
        """The linked size of all targets."""
        return sum(build.sizes.linked for build in self.targets.values())

    @property
    def fits(self) -> bool:
        """Whether no image overflows its memory."""
        return all(build.fit.fits for build in self.targets.values())

    @property
    def tuned(self) -> tuning.Tuning:
        """The policy's tuning."""
        return self.policy.tuning or tuning.Tuning()

    def episodes(self) -> Iterator[episodes.Episode]:
        """Yields every module's episode."""
        for build in self.targets.values():
            yield from build.episodes.values()

    def traces(self) -> Iterator[advice.Trace]:
        """Yields the decisions of every stage."""
        for build in self.targets.values():
            yield from build.traces

    def fingerprints(self) -> dict[str, str]:
        """Returns a fingerprint of each file's functions, by the file's key."""
        bodies: dict[str, set[str]] = {}
        for episode in self.episodes():
            key = self.tuned.key_of(episode.trace.source)
            bodies.setdefault(key, set()).update(episode.trace.bodies.values())
        return {key: storage.digest(*sorted(found)) for key, found in bodies.items() if key}

    def with_answers(self, answers: Mapping[tuning.Site, bool]) -> model.Policy:
        """Returns the policy with more overrides, which hold until their functions change."""
        named = {name for key in answers for name in key[:2]}
        bodies = collections.defaultdict(set)
        for trace in self.traces():
            for name in named & trace.bodies.keys():
                bodies[name].add(trace.bodies[name])
        new = {
            key: tuning.Override(inline, " ".join(sorted(bodies[key.caller] | bodies[key.callee])))
            for key, inline in answers.items()
        }
        return dataclasses.replace(self.policy, tuning=self.tuned.with_overrides(new))

    def crediting(self, savings: Mapping[tuning.Site, float]) -> "Candidate":
        """Returns the candidate with a record of what some of its overrides saved."""
        overrides = {
            key: override._replace(saved=round(savings[key])) if key in savings else override
            for key, override in self.tuned.overrides.items()
        }
        return self._with(overrides)

    def without(self, keys: Set[tuning.Site]) -> "Candidate":
        """Returns the candidate without some overrides, which must make no difference."""
        return self._with({k: one for k, one in self.tuned.overrides.items() if k not in keys})

    def _with(self, overrides: dict[tuning.Site, tuning.Override]) -> "Candidate":
        tuned = dataclasses.replace(self.tuned, overrides=overrides)
        return dataclasses.replace(self, policy=dataclasses.replace(self.policy, tuning=tuned))


def heuristic(builder: building.Builder) -> Candidate:
    """Returns the project as clang alone builds it."""
    return Candidate(model.HEURISTIC, {t: linker.first for t, linker in builder.baseline.items()})


def build(
    builder: building.Builder,
    policy: model.Policy,
    old: Candidate,
    is_affected: Callable[[advice.Trace], bool],
) -> Candidate | None:
    """Builds with `policy`, taking from `old` what is not affected.

    Returns None if that fails, or bypasses what a link does.
    """
    changes, request = {}, advice.Request(policy)
    relinks = policy.options.chosen != old.policy.options.chosen
    for target, start in old.targets.items():
        modules = [m for m, episode in start.episodes.items() if is_affected(episode.trace)]
        if modules or builder.baseline[target].takes_plugin or relinks:
            changes[target] = linking.Change(builder.baseline[target], start, modules, request)
    made = dict(zip(changes, builder.rebuild(list(changes.values())), strict=True))
    done = {
        target: build
        for target, build in made.items()
        if build and not builder.breaches(target, build, policy)
    }
    return Candidate(policy, {**old.targets, **done}) if len(done) == len(made) else None


def answering(
    builder: building.Builder,
    old: Candidate,
    answers: Mapping[tuning.Site, bool],
    pins: Mapping[tuning.Site, bool] | None = None,
) -> Candidate | None:
    """Builds with more overrides, as a clean build would. None if that fails.

    `pins` change no answer of `old`. Only those are kept that the new build needs.
    """
    pairs, pins = {key[:2] for key in answers}, pins or {}

    def is_affected(trace: advice.Trace) -> bool:
        return any(s[:2] in pairs or ("", s.callee) in pairs for s in trace.sites)

    new = build(builder, old.with_answers({**pins, **answers}), old, is_affected)
    if not new or not pins:
        return new
    return new.without(pins.keys() - {key for trace in new.traces() for key in trace.overruling})


def picking(
    builder: building.Builder, old: Candidate, picks: Mapping[tuning.Body, tuning.Pick]
) -> Candidate | None:
    """Builds with other passes for some functions, as a clean build would. None if that fails."""
    passes = old.policy.passes or model.Passes()
    passes = dataclasses.replace(passes, overrides={**passes.overrides, **picks})

    def is_affected(trace: advice.Trace) -> bool:
        return bool(trace.plans and not picks.keys().isdisjoint(trace.plans.bodies))

    return build(builder, dataclasses.replace(old.policy, passes=passes), old, is_affected)
