"""A project as some tuned policy builds it."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping, Sequence

from compiler_opt.advisor import advice
from compiler_opt.builds import compare, episodes, faults, linking
from compiler_opt.corpus import store
from compiler_opt.policy import model, tuning
from compiler_opt.support import parallel, storage


@dataclasses.dataclass(frozen=True, eq=False)
class State:
    """A policy, and exactly what a clean build of each target with it gives."""

    policy: model.Policy
    targets: Mapping[store.Target, linking.Build]

    @property
    def size(self) -> int:
        """The linked size of all targets."""
        return sum(build.sizes.linked for build in self.targets.values())

    @property
    def tuned(self) -> tuning.Tuning:
        """The policy's tuning."""
        return self.policy.tuning or tuning.Tuning()

    def episodes(self) -> Iterator[episodes.Episode]:
        """Yields every module's episode."""
        for build in self.targets.values():
            yield from build.episodes.values()

    def fingerprints(self) -> dict[str, str]:
        """Returns a fingerprint of each file's functions, by the file's key."""
        bodies: dict[str, set[str]] = {}
        for episode in self.episodes():
            key = self.tuned.key_of(episode.trace.source)
            bodies.setdefault(key, set()).update(episode.trace.bodies.values())
        return {key: storage.digest(*sorted(found)) for key, found in bodies.items() if key}

    def with_answers(self, answers: Mapping[tuning.Site, bool]) -> model.Policy:
        """Returns the policy with more overrides, which hold until their functions change."""
        traces = [trace for build in self.targets.values() for trace in build.traces]
        new = {}
        for key, inline in answers.items():
            bodies = {t.bodies[name] for t in traces for name in key[:2] if name in t.bodies}
            new[key] = tuning.Override(inline, " ".join(sorted(bodies)))
        return dataclasses.replace(self.policy, tuning=self.tuned.with_overrides(new))


@dataclasses.dataclass(frozen=True)
class Project:
    """The means to build a corpus again, and its heuristic build to compare with."""

    compiler: episodes.Compiler
    executor: parallel.Executor
    baseline: compare.Baseline
    faults: faults.Faults

    @property
    def heuristic(self) -> State:
        """The project as clang alone builds it."""
        linkers = self.baseline.linkers
        return State(model.HEURISTIC, {target: one.first for target, one in linkers.items()})

    def rebuild(
        self, changes: Sequence[linking.Change], is_late: Callable[[], bool] = lambda: False
    ) -> list[linking.Build | None]:
        """See `linking.rebuild`."""
        return linking.rebuild(self.compiler, self.executor, changes, self.faults.add, is_late)

    def build(
        self, policy: model.Policy, old: State, is_affected: Callable[[advice.Trace], bool]
    ) -> State | None:
        """Builds with `policy`, taking from `old` what is not affected. None if that fails."""
        changes = {}
        for target, build in old.targets.items():
            modules = [m for m, episode in build.episodes.items() if is_affected(episode.trace)]
            if modules or any(module.lto != "none" for module in build.episodes):
                linker = self.baseline.linkers[target]
                changes[target] = linking.Change(linker, build, modules, advice.Request(policy))
        made = dict(zip(changes, self.rebuild(list(changes.values())), strict=True))
        done = {target: build for target, build in made.items() if build}
        return State(policy, {**old.targets, **done}) if len(done) == len(made) else None
