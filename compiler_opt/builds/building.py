"""The builder, which answers: how large is this project under this policy?"""

import dataclasses
import functools
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeVar

from compiler_opt.advisor import advice
from compiler_opt.builds import compare, episodes, faults, linking
from compiler_opt.corpus import store
from compiler_opt.policy import model
from compiler_opt.support import console, errors, parallel
from compiler_opt.toolchain import llvm

_Result = TypeVar("_Result")

# A linker for each target. The first build of each is the heuristic's.
Baseline = Mapping[store.Target, linking.Linker]

_DECISIONS_KEPT = 50  # Of each module, where all of a large corpus would not fit in memory.


class Builder:
    """Compiles, links and measures one corpus.

    Attributes:
        corpus: The modules.
        compiler: Runs a compile, with one clang and by one route.
        executor: Runs many compiles or links at once.
        link_command: If given, it links all the modules as one target.
        faults: The modules that failed to compile.
        baseline_seconds: How long `baseline` took to build.
    """

    def __init__(
        self,
        corpus: store.Corpus,
        compiler: episodes.Compiler,
        executor: parallel.Executor,
        link_command: Sequence[str] = (),
    ) -> None:
        self.corpus = corpus
        self.compiler = compiler
        self.executor = executor
        self.link_command = link_command
        self.faults = faults.Faults(len(corpus.modules))
        self.baseline_seconds = 0.0
        self._heuristic: dict[store.Module, episodes.Episode] = {}

    @property
    def clang(self) -> llvm.Clang:
        """The clang that compiles."""
        return self.compiler.clang

    @property
    def origin(self) -> model.Origin:
        """What the corpus is compiled with and for."""
        return model.Origin(self.clang.major, self.corpus.triple, self.corpus.lto)

    @functools.cached_property
    def baseline(self) -> Baseline:
        """The whole corpus, as clang alone builds it."""
        started = time.monotonic()
        linkers = self.baseline_of(self.corpus.modules, is_whole=True)
        self.baseline_seconds = time.monotonic() - started
        return linkers

    def baseline_of(self, modules: Sequence[store.Module], is_whole: bool) -> Baseline:
        """Builds some modules with clang alone. `is_whole` says that no target lacks any."""
        if not self.link_command:
            self.clang.lld()
        new = [module for module in modules if module not in self._heuristic]
        for episode in self.compile(new, None, "Compiling with the heuristic"):
            self._heuristic[episode.module] = episode
        known = (self._heuristic[module] for module in modules if module in self._heuristic)
        linkers = self._start_links(known, None, is_whole)
        return {target: _checked(target, linker) for target, linker in linkers.items()}

    def evaluate(self, policy: model.Decider) -> compare.Comparison:
        """Builds the whole corpus with `policy`, and compares that with the heuristic's build."""
        modules = [module for one in self.baseline.values() for module in one.first.episodes]
        compiled = self.compile(modules, policy, "Compiling with the policy", _DECISIONS_KEPT)
        return self.compare(self.baseline, compiled, policy)

    def compile(
        self,
        modules: Iterable[store.Module],
        policy: model.Decider | None,
        doing: str = "",
        decisions_kept: int | None = None,
    ) -> list[episodes.Episode]:
        """Compiles the modules that have not failed, and sets aside those that now do.

        Args:
            modules: What to compile. The result is in their order.
            policy: Answers the inliner; None leaves clang untouched.
            doing: If given, progress is shown with these words.
            decisions_kept: If given, each trace is cut down to about this many decisions.
        """
        wanted = [module for module in dict.fromkeys(modules) if module not in self.faults]
        request = advice.Request(policy) if policy else None

        def run(module: store.Module) -> episodes.Episode:
            episode = self.compiler.run(module, request)
            trace = episode.trace.sample(decisions_kept) if decisions_kept else episode.trace
            return dataclasses.replace(episode, trace=trace)

        largest_first = sorted(wanted, key=lambda module: -module.work)  # No core waits at the end.
        results = self.executor.map(run, largest_first)
        results = console.track(results, len(wanted), doing) if doing and wanted else results
        done = {}
        for module, result in zip(largest_first, results, strict=True):
            if isinstance(result, errors.CommandError):
                self.faults.add(module, result)
            else:
                done[module] = result
        return [done[module] for module in wanted if module in done]

    def link(
        self, compiled: Iterable[episodes.Episode], policy: model.Decider
    ) -> list[linking.Linker]:
        """Links some modules of each target as a library. A target that fails is left out."""
        linkers = self._start_links(compiled, advice.Request(policy), is_whole=False)
        return [linker for linker in linkers.values() if isinstance(linker, linking.Linker)]

    def compare(
        self, baseline: Baseline, compiled: Iterable[episodes.Episode], policy: model.Decider
    ) -> compare.Comparison:
        """Links what `policy` compiled. For a missing object the heuristic's stands in."""
        done, request = {episode.module: episode for episode in compiled}, advice.Request(policy)

        def link(linker: linking.Linker) -> linking.Build:
            return linker.link(
                {m: done.get(m, e) for m, e in linker.first.episodes.items()}, request
            )

        builds = zip(baseline, self.executor.map(link, baseline.values()), strict=True)
        return compare.Comparison(
            tuple(compare.Row(t, baseline[t].first, _checked(t, build)) for t, build in builds)
        )

    def rebuild(
        self, changes: Sequence[linking.Change], is_late: Callable[[], bool] = lambda: False
    ) -> list[linking.Build | None]:
        """Makes builds side by side. One that fails, or is not done when `is_late`, gives None."""
        tasks = [(i, module) for i, change in enumerate(changes) for module in change.modules]
        tasks.sort(key=lambda task: -task[1].work)

        def compile_one(task: tuple[int, store.Module]) -> episodes.Episode | None:
            return None if is_late() else self.compiler.run(task[1], changes[task[0]].request)

        compiled = {index: dict(change.start.episodes) for index, change in enumerate(changes)}
        results = self.executor.map(compile_one, tasks)
        for (index, module), result in zip(tasks, results, strict=True):
            if isinstance(result, errors.CommandError):
                self.faults.add(module, result)
            if not isinstance(result, episodes.Episode):
                compiled.pop(index, None)
            elif index in compiled:
                compiled[index][module] = result

        def link_one(index: int) -> linking.Build | None:
            if index not in compiled or is_late():
                return None
            return changes[index].linker.link(compiled[index], changes[index].request)

        builds = self.executor.map(link_one, range(len(changes)))
        return [build if isinstance(build, linking.Build) else None for build in builds]

    def _start_links(
        self, compiled: Iterable[episodes.Episode], request: advice.Request | None, is_whole: bool
    ) -> dict[store.Target, linking.Linker | errors.CommandError]:
        members: dict[store.Target, list[episodes.Episode]] = {}
        given = store.Target("--link_command", "--link_command", assumed=False)
        for episode in compiled:
            target = given if self.link_command else episode.module.target
            members.setdefault(target, []).append(episode)

        def start(target: store.Target) -> linking.Linker:
            may_be_program = is_whole and not target.assumed
            return linking.Linker(
                self.compiler, members[target], request, may_be_program, self.link_command
            )

        return dict(zip(members, self.executor.map(start, members), strict=True))


def _checked(target: store.Target, result: _Result | errors.CommandError) -> _Result:
    if isinstance(result, errors.CommandError):
        raise errors.Error(
            f"{target.name}: {result.reason}\nCheck that its modules are all for one target."
        )
    return result
