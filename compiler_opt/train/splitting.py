"""Which modules a run learns from, which it holds out, and which judge its candidates."""

import dataclasses
import fnmatch
from collections.abc import Collection, Sequence

import numpy as np

from compiler_opt.collect import sampling
from compiler_opt.corpus import store
from compiler_opt.support import console, errors
from compiler_opt.train.settings import Settings


@dataclasses.dataclass(frozen=True)
class Split:
    """The purpose of each module.

    Attributes:
        training: The modules to learn from.
        held_out: Those never to learn from.
        judged: Those whose linked size judges a candidate.
        test: Those that take part in neither.
    """

    training: list[store.Module]
    held_out: list[store.Module]
    judged: list[store.Module]
    test: list[store.Module]


def key(module: store.Module) -> list[str]:
    """Names a module in a checkpoint."""
    return [module.target.project, module.name]


def split(
    corpus: store.Corpus, settings: Settings, held_out_before: list[list[str]] | None
) -> Split:
    """Splits a corpus. A resumed run gives the `key` of each module that it held out."""
    random = np.random.default_rng(0)  # Runs with other seeds are judged on the same modules.
    training, schedule = settings.training, settings.schedule
    known = {module.target.project for module in corpus.modules}
    tested = projects(known, training.test_projects, "test_projects")
    validating = projects(known - tested, training.validation_projects, "validation_projects")
    others = [module for module in corpus.modules if module.target.project not in tested]
    modules = _without_huge(others, schedule.max_module_megabytes)
    validation = [module for module in modules if module.target.project in validating]
    held_out = set(validation or sampling.hold_out(modules, training.held_out_fraction, random))
    if held_out_before is not None and not validation:
        names = {tuple(pair) for pair in held_out_before}
        held_out = {module for module in modules if tuple(key(module)) in names}
    limit = schedule.judging_megabytes
    if schedule.target_megabytes and sampling.megabytes(validation) > limit:
        judged = sampling.sample_targets(validation, limit, schedule.target_megabytes, random)
    else:
        judged = sampling.sample(validation or modules, limit, random)
    return Split(
        [module for module in modules if module not in held_out],
        [module for module in modules if module in held_out],
        judged,
        [module for module in corpus.modules if module.target.project in tested],
    )


def projects(known: Collection[str], patterns: Sequence[str], setting: str) -> set[str]:
    """Returns the projects that a setting names, which must leave some to learn from."""
    found = [
        {name for name in known if name == one or fnmatch.fnmatchcase(name, one)}
        for one in patterns
    ]
    named = set[str]().union(*found)
    if not all(found) or len(named) == len(known):
        raise errors.InputError(
            f"Training.{setting} is {list(patterns)}. It must name some, but not all, of these "
            f"projects: {', '.join(sorted(known))}."
        )
    return named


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
