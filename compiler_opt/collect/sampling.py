"""Choosing which modules to learn from, to hold out, and to judge by."""

import collections
from collections.abc import Sequence

import numpy as np

from compiler_opt.corpus import store


def megabytes(modules: Sequence[store.Module]) -> float:
    """Returns the work of compiling `modules` once."""
    return sum(module.work for module in modules) / 1e6


def sample(
    modules: Sequence[store.Module], limit: float, random: np.random.Generator
) -> list[store.Module]:
    """Returns about `limit` megabytes of `modules`, in their order.

    A project's expected share is the square root of its size, so a large one does not drown the
    others, and a tiny one is not learned by heart.
    """
    project_work: collections.Counter[str] = collections.Counter()
    for module in modules:
        project_work[module.target.project] += module.work
    keys = random.exponential(np.sqrt([project_work[m.target.project] for m in modules]))
    chosen, work = [], 0
    for index in np.argsort(keys).tolist():
        if work >= limit * 1e6:
            break
        chosen.append(index)
        work += modules[index].work
    return [modules[index] for index in sorted(chosen)]


def sample_targets(
    modules: Sequence[store.Module], limit: float, each: float, random: np.random.Generator
) -> list[store.Module]:
    """Returns about `limit` megabytes of whole targets; of one that is larger, `each` megabytes."""
    members: dict[store.Target, list[store.Module]] = {}
    for module in modules:
        members.setdefault(module.target, []).append(module)
    groups = list(members.values())
    weights = [max(megabytes(group), each) ** 0.5 for group in groups]
    chosen: list[store.Module] = []
    for index in np.argsort(random.exponential(size=len(groups)) / weights).tolist():
        if megabytes(chosen) < 0.75 * limit:
            chosen += sample(groups[index], each, random)
    return chosen


def hold_out(
    modules: Sequence[store.Module], fraction: float, random: np.random.Generator
) -> list[store.Module]:
    """Returns at most `fraction` of `modules`, by count and by work, and never all of them."""
    room, count = fraction * megabytes(modules), min(fraction * len(modules), len(modules) - 1)
    chosen: list[store.Module] = []
    for index in random.permutation(len(modules)).tolist():
        if len(chosen) < round(count) and modules[index].work / 1e6 <= room:
            chosen.append(modules[index])
            room -= modules[index].work / 1e6
    return chosen
