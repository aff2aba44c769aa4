"""Linking a set of modules as the heuristic compiled them, and again as a policy did."""

import dataclasses
import statistics
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

from compiler_opt.advisor import advice
from compiler_opt.builds import episodes, linking, model_link
from compiler_opt.corpus import store
from compiler_opt.support import errors, parallel

_Result = TypeVar("_Result")


@dataclasses.dataclass(frozen=True)
class Row:
    """One target, built with the heuristic and with a policy."""

    target: store.Target
    baseline: linking.Build
    policy: linking.Build


@dataclasses.dataclass(frozen=True)
class Comparison:
    """Some targets, built both ways."""

    rows: tuple[Row, ...]

    @property
    def modules(self) -> int:
        """How many modules were linked."""
        return sum(len(row.baseline.episodes) for row in self.rows)

    @property
    def baseline(self) -> model_link.Sizes:
        """The total with clang's heuristic."""
        return sum((row.baseline.sizes for row in self.rows), model_link.Sizes())

    @property
    def policy(self) -> model_link.Sizes:
        """The total with the policy."""
        return sum((row.policy.sizes for row in self.rows), model_link.Sizes())

    @property
    def linked_vs_heuristic(self) -> float:
        """Total linked size as a ratio; below 1 is a saving."""
        return self.policy.linked / self.baseline.linked if self.baseline.linked else 1.0

    @property
    def mean_linked_vs_heuristic(self) -> float:
        """The geometric mean of that ratio over projects, so that small ones count too."""
        ratios = [part.linked_vs_heuristic for part in self.by_project().values()]
        return statistics.geometric_mean(ratios) if ratios else 1.0

    def by_project(self) -> dict[str, "Comparison"]:
        """Splits the comparison by project."""
        rows: dict[str, list[Row]] = {}
        for row in self.rows:
            rows.setdefault(row.target.project, []).append(row)
        return {project: Comparison(tuple(part)) for project, part in rows.items()}

    def to_json(self) -> dict[str, Any]:
        """Returns the totals and the targets."""
        targets = [
            {"target": dataclasses.asdict(row.target), **Comparison((row,))._totals()}
            for row in self.rows
        ]
        return {**self._totals(), "targets": targets}

    def _totals(self) -> dict[str, object]:
        sizes = {"baseline": self.baseline, "policy": self.policy}
        return {**{k: dataclasses.asdict(v) for k, v in sizes.items()}, "modules": self.modules}


class Baseline:
    """The heuristic's objects, linked. A policy's objects are then linked in the very same way.

    Attributes:
        linkers: For each target. The first build of each is the heuristic's.
    """

    def __init__(
        self,
        compiler: episodes.Compiler,
        executor: parallel.Executor,
        heuristic: Iterable[episodes.Episode],
        whole_targets: bool = True,
        link_command: Sequence[str] = (),
    ) -> None:
        """Links the episodes, in their order.

        Args:
            compiler: Has the linker and the plugin.
            executor: Runs the links.
            heuristic: Modules compiled by clang alone.
            whole_targets: False if these are only some of their targets' modules.
            link_command: If given, it links all the modules as one target.
        """
        self._executor = executor
        members: dict[store.Target, list[episodes.Episode]] = {}
        for episode in heuristic:
            target = episode.module.target
            if link_command:
                target = store.Target("--link_command", "--link_command", assumed=False)
            members.setdefault(target, []).append(episode)

        def start(target: store.Target) -> linking.Linker:
            may_be_program = whole_targets and not target.assumed
            return linking.Linker(compiler, members[target], None, may_be_program, link_command)

        self.linkers = _run_all(executor, start, list(members))

    @property
    def modules(self) -> list[store.Module]:
        """The modules, in link order."""
        return [module for linker in self.linkers.values() for module in linker.first.episodes]

    def compare(self, compiled: Iterable[episodes.Episode], request: advice.Request) -> Comparison:
        """Links what `request` compiled. For a missing object the heuristic's stands in."""
        done = {episode.module: episode for episode in compiled}

        def measure(target: store.Target) -> Row:
            linker = self.linkers[target]
            mixed = {m: done.get(m, default) for m, default in linker.first.episodes.items()}
            return Row(target, linker.first, linker.link(mixed, request))

        return Comparison(tuple(_run_all(self._executor, measure, list(self.linkers)).values()))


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
