"""A policy's builds beside the heuristic's."""

import dataclasses
import statistics
from typing import Any

from compiler_opt.advisor import Route
from compiler_opt.builds import linking
from compiler_opt.corpus import store


@dataclasses.dataclass(frozen=True)
class Row:
    """One target, built with the heuristic and with a policy."""

    target: store.Target
    baseline: linking.Build
    policy: linking.Build

    @property
    def is_firmware(self) -> bool:
        """Whether it runs without an operating system."""
        return next(iter(self.baseline.episodes)).is_bare_metal


@dataclasses.dataclass(frozen=True)
class Comparison:
    """Some targets, built both ways.

    Attributes:
        rows: The targets.
        sample: If given, the policy compiled only these modules.
        route: How the policy reached clang. The channel has no safety rules, so its figures are
            not those of a user's build.
        failed: The sources and modules that did not compile, so that no figure is the whole's.
        unextracted: How many more sources were left out, for lack of time.
    """

    rows: tuple[Row, ...]
    sample: frozenset[store.Module] | None = None
    route: Route = "plugin"
    failed: tuple[str, ...] = ()
    unextracted: int = 0

    @property
    def link(self) -> linking.LinkKind:
        """The link that the figures are of; "model" if any of them is."""
        kinds = {row.baseline.kind for row in self.rows}
        return kinds.pop() if len(kinds) == 1 else "model"

    @property
    def modules(self) -> int:
        """How many modules were compiled both ways."""
        linked = {module for row in self.rows for module in row.baseline.episodes}
        return len(linked if self.sample is None else linked & self.sample)

    @property
    def baseline(self) -> linking.Sizes:
        """The total with clang's heuristic."""
        return sum((row.baseline.sizes for row in self.rows), linking.Sizes())

    @property
    def policy(self) -> linking.Sizes:
        """The total with the policy."""
        return sum((row.policy.sizes for row in self.rows), linking.Sizes())

    @property
    def fits(self) -> bool:
        """Whether no image overflows its memory with the policy."""
        return all(row.policy.fit.fits for row in self.rows)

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
        return {
            project: Comparison(tuple(part), route=self.route) for project, part in rows.items()
        }

    def to_json(self) -> dict[str, Any]:
        """Returns the totals and the targets."""
        targets = [
            {
                "target": dataclasses.asdict(row.target),
                **Comparison((row,), self.sample)._totals(),
                "baseline": _sizes(row.baseline, row.is_firmware),
                "policy": _sizes(row.policy, row.is_firmware),
            }
            for row in self.rows
        ]
        scope = {"route": self.route, "failed": list(self.failed), "unextracted": self.unextracted}
        return {**self._totals(), **scope, "targets": targets}

    def _totals(self) -> dict[str, object]:
        return {
            "baseline": dataclasses.asdict(self.baseline),
            "policy": dataclasses.asdict(self.policy),
            "modules": self.modules,
            "link": self.link,
            "fits": self.fits,
        }


def _sizes(build: linking.Build, is_firmware: bool) -> dict[str, object]:
    sizes = dataclasses.asdict(build.sizes)
    if build.fit.regions:
        sizes["regions"] = [
            {"name": one.name, "length": one.length, "used": one.used} for one in build.fit.regions
        ]
    if build.image:
        sizes |= {"flash": build.sizes.linked, "ram": build.image.ram} if is_firmware else {}
        sizes["compressed"] = build.image.compressed
    return sizes
