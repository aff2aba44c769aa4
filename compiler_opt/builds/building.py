"""The builder, which answers: how large is this project under this policy?"""

import dataclasses
import functools
import glob
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeVar

from compiler_opt.advisor import advice
from compiler_opt.builds import (
    breaches,
    compare,
    diagnosis,
    episodes,
    faults,
    link_facts,
    link_jobs,
    linking,
    model_link,
    real_link,
)
from compiler_opt.corpus import store
from compiler_opt.policy import fit, model
from compiler_opt.project import link_effects
from compiler_opt.support import console, errors, parallel
from compiler_opt.toolchain import llvm

_Result = TypeVar("_Result")

# A linker for each target. The first build of each is the heuristic's.
Baseline = Mapping[store.Target, linking.Linker]

_GIVEN = store.Target("--link_command", "--link_command", assumed=False)
_DECISIONS_KEPT = 50  # Of each module, where all of a large corpus would not fit in memory.


class Builder:
    """Compiles, links and measures one corpus.

    Attributes:
        corpus: The modules.
        compiler: Runs a compile, with one clang and by one route.
        executor: Runs many compiles or links at once.
        link_command: If given, it links all the modules as one target.
        is_plain: Whether the user has said that the links which are not known redirect nothing.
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
        self.is_plain = False
        self.faults = faults.Faults(len(corpus.modules))
        self.baseline_seconds = 0.0
        self._marks: dict[store.Module, model_link.Marks] = {}
        self._heuristic: dict[store.Module, episodes.Episode] = {}

    @property
    def clang(self) -> llvm.Clang:
        """The clang that compiles."""
        return self.compiler.clang

    @property
    def origin(self) -> model.Origin:
        """What the corpus is compiled with and for."""
        level = fit.level_of(module.flags for module in self.corpus.modules)
        return model.Origin(self.clang.major, self.corpus.triple, self.corpus.lto, level=level)

    @functools.cached_property
    def baseline(self) -> Baseline:
        """The whole corpus, as clang alone builds it."""
        if len(found := {module.architecture for module in self.corpus.modules} - {""}) > 1:
            raise errors.InputError(
                f"The inputs are for {' and '.join(sorted(found))}, whose sizes cannot be added "
                "up. Give inputs or --artifact names of one architecture at a time."
            )
        started = time.monotonic()
        linkers = self.baseline_of(self.corpus.modules, is_whole=True)
        self.baseline_seconds = time.monotonic() - started
        return linkers

    def baseline_of(self, modules: Sequence[store.Module], is_whole: bool) -> Baseline:
        """Builds the targets of some modules with clang alone.

        A real link takes all of a target. A model link takes these modules, and as a library
        unless `is_whole` says that the target has no others.
        """
        linkers = self._start_links(self._by_heuristic(modules), None, is_whole)
        baseline = {target: self._checked(target, linker) for target, linker in linkers.items()}
        if is_whole and any(one.is_lto and not one.takes_plugin for one in baseline.values()):
            console.note("This linker cannot be given the plugin, so it inlines by the heuristic.")
            if self.compiler.advisor.measures:
                console.note("Under LTO, --measure works in the link, so it measures nothing here.")
        return baseline

    def with_corpus(self, corpus: store.Corpus) -> "Builder":
        """Returns a builder for a variant of the corpus, which compiles only what differs."""
        variant = Builder(corpus, self.compiler, self.executor, self.link_command)
        variant._heuristic, variant.is_plain = dict(self._heuristic), self.is_plain
        return variant

    def for_link(self, policy: model.Policy) -> model.Policy:
        """Returns the policy with the facts of the known links, in place of any that it had."""
        return dataclasses.replace(policy, link=self._facts)

    def breaches(
        self, target: store.Target, build: linking.Build, policy: model.Decider
    ) -> list[breaches.Breach]:
        """Returns where a whole target, as `policy` built it, bypasses what its link does."""
        known = policy.link if isinstance(policy, model.Policy) else model.LinkFacts()
        facts = self._facts_by_target.get(target, model.LinkFacts())
        return breaches.find(self.baseline[target].first, build, facts, known)

    def evaluate(self, policy: model.Decider) -> compare.Comparison:
        """Builds the whole corpus with `policy`, and compares that with the heuristic's build."""
        modules = [module for one in self.baseline.values() for module in one.first.episodes]
        is_tuned = isinstance(policy, model.Policy) and policy.tuning  # It is checked by names.
        is_watched = any(facts != model.LinkFacts() for facts in self._facts_by_target.values())
        kept = None if is_tuned or is_watched else _DECISIONS_KEPT
        compiled = self.compile(modules, policy, "Compiling with the policy", kept)
        return self.measure(self.baseline, compiled, policy)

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
        """Links the targets of some modules, as `baseline_of` does. One that fails is left out."""
        linkers = self._start_links(compiled, advice.Request(policy), is_whole=False)
        return [linker for linker in linkers.values() if isinstance(linker, linking.Linker)]

    def measure(
        self,
        baseline: Baseline,
        compiled: Iterable[episodes.Episode],
        policy: model.Decider,
        sample: frozenset[store.Module] | None = None,
    ) -> compare.Comparison:
        """Links what `policy` compiled. For a missing object the heuristic's stands in.

        If a `sample` is given, it does so for all modules but those.
        """
        done = {e.module: e for e in compiled if sample is None or e.module in sample}
        request = advice.Request(policy)

        def link(linker: linking.Linker) -> linking.Build:
            return linker.link(
                {m: done.get(m, e) for m, e in linker.first.episodes.items()}, request
            )

        builds = zip(baseline, self.executor.map(link, baseline.values()), strict=True)
        rows = (compare.Row(t, baseline[t].first, self._checked(t, build)) for t, build in builds)
        return self.comparison(rows, sample)

    def comparison(
        self, rows: Iterable[compare.Row], sample: frozenset[store.Module] | None = None
    ) -> compare.Comparison:
        """Returns a comparison of its builds, which says how they were made and what they lack."""
        failed = (*self.corpus.skipped, *(fault.module for fault in self.faults.as_list()))
        route = self.compiler.advisor.route
        return compare.Comparison(tuple(rows), sample, route, failed, self.corpus.unextracted)

    def rebuild(
        self, changes: Sequence[linking.Change], is_late: Callable[[], bool] = lambda: False
    ) -> list[linking.Build | None]:
        """Makes builds side by side. One that fails, or is not done when `is_late`, gives None."""
        # A module that is in several binaries is compiled once for each request.
        requests = {id(change.request): change.request for change in changes}
        wanted = dict.fromkeys((id(c.request), module) for c in changes for module in c.modules)
        tasks = sorted(wanted, key=lambda task: -task[1].work)

        def compile_one(task: tuple[int, store.Module]) -> episodes.Episode | None:
            return None if is_late() else self.compiler.run(task[1], requests[task[0]])

        done = {}
        for task, result in zip(tasks, self.executor.map(compile_one, tasks), strict=True):
            if isinstance(result, errors.CommandError):
                self.faults.add(task[1], result)
            elif result:
                done[task] = result

        def link_one(change: linking.Change) -> linking.Build | None:
            keys = [(id(change.request), module) for module in change.modules]
            if is_late() or not all(key in done for key in keys):
                return None
            compiled = {**change.start.episodes, **{key[1]: done[key] for key in keys}}
            return change.linker.link(compiled, change.request)

        builds = self.executor.map(link_one, changes)
        return [build if isinstance(build, linking.Build) else None for build in builds]

    def inquire(
        self, inquiries: Sequence[linking.Inquiry], is_late: Callable[[], bool] = lambda: False
    ) -> list[list[advice.Trace]]:
        """Returns the traces with the engine's answers. One that fails, or is late, gets none."""

        def ask(one: linking.Inquiry) -> list[advice.Trace]:
            if is_late():
                return []
            if one.module:
                return [self.compiler.run(one.module, one.request).trace]
            return one.linker.traces(one.build.episodes, one.request)

        results = self.executor.map(ask, inquiries)
        return [result if isinstance(result, list) else [] for result in results]

    @functools.cached_property
    def _effects(self) -> dict[store.Target, tuple[link_jobs.Plan, link_effects.Effects]]:
        known = (target for target in self._members if self._kind(target) != "model")
        plans = {target: self._real_plan(target) for target in known}
        return {t: (one, link_jobs.effects_of(one.job, self.clang)) for t, one in plans.items()}

    @functools.cached_property
    def _facts_by_target(self) -> dict[store.Target, model.LinkFacts]:
        """Only a link that lays out its image has to be run."""
        found = {}
        for target, (plan, effects) in self._effects.items():
            found[target] = link_facts.of_options(effects)
            if effects.lays_out and target in self.baseline:
                shown = link_facts.of_image(plan, effects, self.baseline[target].first, self.clang)
                found[target] = found[target].restricted_by(shown)
        return found

    @functools.cached_property
    def _facts(self) -> model.LinkFacts:
        if not self._effects and not self.is_plain:
            return model.LinkFacts()
        facts = link_facts.of_files([*map(glob.escape, self.corpus.placed_files)]).restricted_by(
            model.LinkFacts(self.corpus.redirected, placed_sections=self.corpus.placed_sections)
        )
        for more in self._facts_by_target.values():
            facts = facts.restricted_by(more)
        closed = {target for target, (_, effects) in self._effects.items() if not effects.is_open}
        closed |= self._members.keys() - self._effects.keys() if self.is_plain else set()
        unknown = {
            m for target, some in self._members.items() if target not in closed for m in some
        }
        safe = link_facts.not_redirected(self.corpus.modules, unknown, facts.redirected)
        return dataclasses.replace(facts, not_redirected=safe)

    @property
    def _members(self) -> Mapping[store.Target, list[store.Module]]:
        given = {_GIVEN: list(self.corpus.modules)}
        return given if self.link_command else self.corpus.members

    def _real_plan(self, target: store.Target) -> link_jobs.Plan:
        modules = self._members[target]
        if self.link_command:
            return real_link.given(self.link_command, modules)
        return real_link.of_build(self.corpus.links[target], modules, self.clang)

    def _by_heuristic(self, modules: Sequence[store.Module]) -> list[episodes.Episode]:
        new = [module for module in modules if module not in self._heuristic]
        for episode in self.compile(new, None, "Compiling with the heuristic"):
            self._heuristic[episode.module] = episode
        return [self._heuristic[module] for module in modules if module in self._heuristic]

    def _kind(self, target: store.Target) -> linking.LinkKind:
        return "given" if self.link_command else "build" if target in self.corpus.links else "model"

    def _start_links(
        self, compiled: Iterable[episodes.Episode], request: advice.Request | None, is_whole: bool
    ) -> dict[store.Target, linking.Linker | errors.CommandError]:
        """Links each target that has some of `compiled`. In a real link the heuristic fills in."""
        done, members = {episode.module: episode for episode in compiled}, {}
        everything = self._members
        for target, modules in everything.items():
            if some := [module for module in modules if module in done]:
                members[target] = some if self._kind(target) == "model" else modules
        others = [
            module for modules in members.values() for module in modules if module not in done
        ]
        done |= {episode.module: episode for episode in self._by_heuristic(others)}
        self._read_marks(
            [m for t, some in members.items() if self._kind(t) == "model" for m in some]
        )

        def start(target: store.Target) -> linking.Linker:
            kind, modules = self._kind(target), members[target]
            if failed := [module.name for module in modules if module not in done]:
                raise errors.CommandError(f"it needs {failed[0]}, which did not compile")
            episodes_of = {module: done[module] for module in modules}
            linker = functools.partial(
                linking.Linker, self.compiler, kind, compiled=episodes_of, request=request
            )
            if kind != "model":
                return linker([self._real_plan(target)])
            may_be_program = is_whole and not target.assumed
            is_part = not is_whole and len(modules) < len(everything[target])
            plans = model_link.plan([*episodes_of.values()], self._marks, may_be_program, is_part)
            try:
                return linker(plans)
            except errors.CommandError:
                return linker(list(map(model_link.as_image, plans)))

        return dict(zip(members, self.executor.map(start, members), strict=True))

    def _read_marks(self, modules: Sequence[store.Module]) -> None:
        new = [module for module in modules if module not in self._marks]
        results = self.executor.map(functools.partial(model_link.marks, self.clang.path), new)
        for module, result in zip(new, results, strict=True):
            if isinstance(result, errors.CommandError):
                raise result
            self._marks[module] = result

    def _checked(self, target: store.Target, result: _Result | errors.CommandError) -> _Result:
        """Returns what a link gave, or raises its failure with the linker's own message."""
        if isinstance(result, errors.CommandError):
            raise diagnosis.failure(result, target, self._kind(target), self.corpus, self.clang)
        return result
