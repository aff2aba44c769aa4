"""A policy's builds beside the heuristic's."""

import dataclasses
import statistics
from typing import Any

from compiler_opt.builds import linking, model_link
from compiler_opt.corpus import store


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
