"""Linking a set of modules as the heuristic compiled them, and again as a policy did."""

import dataclasses
import statistics
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

from compiler_opt import errors, parallel
from compiler_opt.collect import episodes
from compiler_opt.corpus import store
from compiler_opt.toolchain import link

_Result = TypeVar("_Result")


@dataclasses.dataclass(frozen=True)
class Row:
    """The sizes of one target, both ways."""

    target: store.Target
    modules: int
    baseline: link.Sizes
    policy: link.Sizes


@dataclasses.dataclass(frozen=True)
class Comparison:
    """The sizes of some targets, both ways."""

    rows: tuple[Row, ...]

    @property
    def modules(self) -> int:
        """How many modules were linked."""
        return sum(row.modules for row in self.rows)

    @property
    def baseline(self) -> link.Sizes:
        """The total with clang's heuristic."""
        return sum((row.baseline for row in self.rows), link.Sizes())

    @property
    def policy(self) -> link.Sizes:
        """The total with the policy."""
        return sum((row.policy for row in self.rows), link.Sizes())

    @property
    def linked_vs_heuristic(self) -> float:
        """Total linked size as a ratio; below 1 is a saving."""
        return self.policy.linked / self.baseline.linked if self.baseline.linked else 1.0

    @property
    def mean_linked_vs_heuristic(self) -> float:
        """The geometric mean of that ratio over projects, so that small ones count too."""
        ratios = [part.linked_vs_heuristic for part in self.by_project().values()]
        return statistics.geometric_mean(ratios) if ratios else 1.0

    def where(self, keep: Callable[[store.Target], bool]) -> "Comparison":
        """Returns the comparison of some of the targets."""
        return Comparison(tuple(row for row in self.rows if keep(row.target)))

    def by_project(self) -> dict[str, "Comparison"]:
        """Splits the comparison by project."""
        rows: dict[str, list[Row]] = {}
        for row in self.rows:
            rows.setdefault(row.target.project, []).append(row)
        return {project: Comparison(tuple(part)) for project, part in rows.items()}

    def to_json(self) -> dict[str, object]:
        """Returns the totals and the targets."""
        return {
            "baseline": dataclasses.asdict(self.baseline),
            "policy": dataclasses.asdict(self.policy),
            "modules": self.modules,
            "targets": [dataclasses.asdict(row) for row in self.rows],
        }


@dataclasses.dataclass(frozen=True)
class _Target:
    objects: dict[store.Module, bytes]
    links: list[link.Link]
    sizes: link.Sizes


class Baseline:
    """The heuristic's objects, linked. A policy's objects are then linked in the very same way."""

    def __init__(
        self,
        lld: Path,
        executor: parallel.Executor,
        heuristic: Iterable[episodes.Episode],
        whole_targets: bool = True,
    ) -> None:
        """Links the episodes, in their order.

        Args:
            lld: The linker.
            executor: Runs the links.
            heuristic: Modules compiled by clang alone.
            whole_targets: False if these are only some of their targets' modules. A part of a
                program is linked as a library, since `main` would reach little of it.
        """
        self._lld = lld
        self._executor = executor
        members: dict[store.Target, list[episodes.Episode]] = {}
        for episode in heuristic:
            members.setdefault(episode.module.target, []).append(episode)

        def plan(target: store.Target) -> _Target:
            objects = {episode.module: episode.data for episode in members[target]}
            contents = [episode.contents for episode in members[target]]
            may_be_program = whole_targets and not target.assumed
            return _Target(
                objects, *link.plan(lld, list(objects.values()), contents, may_be_program)
            )

        self._targets = _run_all(executor, plan, list(members))

    @property
    def modules(self) -> list[store.Module]:
        """The modules, in link order."""
        return [module for target in self._targets.values() for module in target.objects]

    def compare(self, objects: Mapping[store.Module, bytes]) -> Comparison:
        """Links a policy's objects. Where one is missing, the heuristic's stands in: no saving."""

        def measure(target: store.Target) -> Row:
            known = self._targets[target]
            data = [objects.get(module, default) for module, default in known.objects.items()]
            sizes = sum((link.measure(self._lld, one, data) for one in known.links), link.Sizes())
            return Row(target, len(data), known.sizes, sizes)

        return Comparison(tuple(_run_all(self._executor, measure, list(self._targets)).values()))


def _run_all(
    executor: parallel.Executor,
    function: Callable[[store.Target], _Result],
    targets: Sequence[store.Target],
) -> dict[store.Target, _Result]:
    results = {}
    for target, result in zip(targets, executor.map(function, targets), strict=True):
        if isinstance(result, errors.CommandError):
            raise errors.Error(
                f"{target.name}: {result.reason}\nCheck that its modules are all for one target."
            )
        results[target] = result
    return results
