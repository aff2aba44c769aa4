"""Which modules a run learns from, which it holds out, and which judge its candidates."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from compiler_opt.corpus import store
from compiler_opt.support import console, errors
from compiler_opt.train import sampling
from compiler_opt.train.settings import Settings


@dataclasses.dataclass(frozen=True)
class Split:
    """The purpose of each module.

    Attributes:
        training: The modules to learn from.
        held_out: Those never to learn from.
        judged: Those whose linked size judges a candidate.
        judges_whole_targets: Whether `judged` lacks no module of its targets.
    """

    training: list[store.Module]
    held_out: list[store.Module]
    judged: list[store.Module]
    judges_whole_targets: bool


def key(module: store.Module) -> list[str]:
    """Names a module in a checkpoint."""
    return [module.target.project, module.name]


def split(
    corpus: store.Corpus, settings: Settings, held_out_before: list[list[str]] | None
) -> Split:
    """Splits a corpus. A resumed run gives the `key` of each module that it held out."""
    random = np.random.default_rng(0)  # Runs with other seeds are judged on the same modules.
    modules = _without_huge(corpus.modules, settings.schedule.max_module_megabytes)
    validation = _of_projects(modules, settings.training.validation_projects)
    fraction = settings.training.held_out_fraction
    held_out = set(validation or sampling.hold_out(modules, fraction, random))
    if held_out_before is not None and not validation:
        names = {tuple(pair) for pair in held_out_before}
        held_out = {module for module in modules if tuple(key(module)) in names}
    judged = sampling.sample(validation or modules, settings.schedule.judging_megabytes, random)
    return Split(
        [module for module in modules if module not in held_out],
        [module for module in modules if module in held_out],
        judged,
        len(judged) == len(validation or corpus.modules),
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
