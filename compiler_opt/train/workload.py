"""The compiles of a run: which modules serve what purpose, and collecting from them."""

from collections.abc import Iterator, Sequence

import numpy as np

from compiler_opt.advisor import advice
from compiler_opt.builds import compare, episodes
from compiler_opt.builds import faults as faults_lib
from compiler_opt.corpus import store
from compiler_opt.policy import model
from compiler_opt.probes import sharing
from compiler_opt.rewards import credit
from compiler_opt.support import console, errors, parallel
from compiler_opt.train import sampling
from compiler_opt.train import settings as settings_lib


def key(module: store.Module) -> list[str]:
    """Names a module in a checkpoint."""
    return [module.target.project, module.name]


class Workload:
    """Compiles a corpus for a run.

    Attributes:
        training: The modules to learn from.
        held_out: Those never to learn from.
        judged: Those whose linked size judges a candidate.
        faults: Those that were set aside.
    """

    def __init__(
        self,
        corpus: store.Corpus,
        compiler: episodes.Compiler,
        executor: parallel.Executor,
        settings: settings_lib.Settings,
        held_out_before: list[list[str]] | None,
    ) -> None:
        self._compiler = compiler
        self._executor = executor
        self._ledger = sharing.Ledger()
        self._heuristic: dict[store.Module, episodes.Episode] = {}
        self._barren: set[store.Module] = set()
        self._total = len(corpus.modules)

        random = np.random.default_rng(0)  # Runs with other seeds are judged on the same modules.
        modules = _without_huge(corpus.modules, settings.schedule.max_module_megabytes)
        validation = _of_projects(modules, settings.training.validation_projects)
        fraction = settings.training.held_out_fraction
        held_out = set(validation or sampling.hold_out(modules, fraction, random))
        if held_out_before is not None and not validation:
            names = {tuple(pair) for pair in held_out_before}
            held_out = {module for module in modules if tuple(key(module)) in names}
        self.held_out = [module for module in modules if module in held_out]
        self.training = [module for module in modules if module not in held_out]
        limit = settings.schedule.judging_megabytes
        self.judged = sampling.sample(validation or modules, limit, random)
        self.faults = faults_lib.Faults(len(modules))
        self._whole_targets = len(self.judged) == (len(validation) or self._total)

    def draw(
        self, megabytes: float, random: np.random.Generator, whole_targets: bool = False
    ) -> list[store.Module]:
        """Returns training modules, leaving out those known to fail or to hold no decisions."""
        sound = [module for module in self.training if module not in self.faults]
        useful = [module for module in sound if module not in self._barren]
        if not whole_targets:
            return sampling.sample(useful, megabytes, random)
        targets = {module.target for module in useful}
        return sampling.sample_targets([m for m in sound if m.target in targets], megabytes, random)

    def compile(
        self, modules: Sequence[store.Module], policy: model.Policy | None
    ) -> list[episodes.Episode]:
        """Compiles the modules that have not failed; for None, with clang alone."""
        modules = [module for module in dict.fromkeys(modules) if module not in self.faults]
        request = advice.Request(policy) if policy else None
        done = self.faults.sift(modules, self._compiler.run_all(self._executor, modules, request))
        for episode in done if policy else ():
            self._ledger.record(episode)
            if not episode.trace.sites and episode.module.lto == "none":
                self._barren.add(episode.module)
        return done

    def survey(
        self, modules: Sequence[store.Module], policy: model.Policy
    ) -> Iterator[advice.Trace]:
        """Compiles many modules and yields their traces, with only a few in memory at a time."""
        for start in range(0, len(modules), 64):
            yield from (
                episode.trace for episode in self.compile(modules[start : start + 64], policy)
            )

    def baseline(self, modules: Sequence[store.Module]) -> compare.Baseline:
        """Links `modules` as clang alone compiles them."""
        for episode in self.compile([m for m in modules if m not in self._heuristic], None):
            self._heuristic[episode.module] = episode
        known = [self._heuristic[module] for module in modules if module in self._heuristic]
        is_whole = self._whole_targets and list(modules) == self.judged
        return compare.Baseline(self._compiler, self._executor, known, is_whole)

    def batch(
        self,
        policy: model.Policy,
        greedy: Sequence[episodes.Episode],
        random: np.random.Generator,
        deadline: float,
    ) -> credit.Batch:
        """Returns what a learner needs to collect from the modules of `greedy`."""
        return credit.Batch(
            self._compiler,
            self._executor,
            policy,
            greedy,
            self._ledger,
            self.faults,
            random,
            deadline,
        )


def _without_huge(modules: Sequence[store.Module], limit: float) -> list[store.Module]:
    kept = [module for module in modules if module.work <= limit * 1e6]
    if sampling.megabytes(kept) < limit:
        return list(modules)  # The huge modules are the project.
    if len(kept) < len(modules):
        console.note(
            f"Leaving out {len(modules) - len(kept)} modules with over {limit:g} MB of bitcode "
            "(Schedule.max_module_megabytes). `evaluate` includes them."
        )
    return kept


def _of_projects(modules: Sequence[store.Module], projects: Sequence[str]) -> list[store.Module]:
    known = {module.target.project for module in modules}
    if projects and not set(projects) < known:
        raise errors.InputError(
            f"Training.validation_projects is {list(projects)}. It must name some, but not all, "
            f"of the inputs' projects: {', '.join(sorted(known))}."
        )
    return [module for module in modules if module.target.project in projects]
