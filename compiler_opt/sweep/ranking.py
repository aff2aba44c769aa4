"""The table that ends a sweep."""

import dataclasses
import statistics
from collections.abc import Sequence
from pathlib import Path

from compiler_opt.report import pages, spreadsheet, text
from compiler_opt.support import storage
from compiler_opt.sweep.trials import Bindings, Trial


@dataclasses.dataclass(frozen=True)
class Rank:
    """The trials of one combination. Sizes are on validation modules, against the heuristic's.

    Attributes:
        bindings: The gin values.
        mean: Over the seeds; None if all failed.
        deviation: The sample standard deviation; None with fewer than two.
        ratios: Of each trial that ended.
        failed: How many did not.
        best_run: The folder of the smallest.
    """

    bindings: Bindings
    mean: float | None
    deviation: float | None
    ratios: list[float]
    failed: int
    best_run: str


def rank(trials: Sequence[Trial]) -> list[Rank]:
    """Groups trials by their bindings, the smallest mean first."""
    groups: dict[str, list[Trial]] = {}
    for trial in trials:
        groups.setdefault(repr(trial.bindings), []).append(trial)
    ranks = []
    for group in groups.values():
        ended = {
            t.folder: t.linked_vs_heuristic for t in group if t.linked_vs_heuristic is not None
        }
        ratios = list(ended.values())
        ranks.append(
            Rank(
                group[0].bindings,
                statistics.fmean(ratios) if ratios else None,
                statistics.stdev(ratios) if ratios[1:] else None,
                ratios,
                len(group) - len(ratios),
                min(ended, key=ended.__getitem__).name if ended else "",
            )
        )
    return sorted(ranks, key=lambda one: (one.mean is None, one.mean))


def write(out: Path, trials: Sequence[Trial]) -> str:
    """Writes results.txt, .csv and .html, and returns the first."""
    ranks = rank(trials)
    rows = [["Settings", "Linked", "Spread", "Best", "Worst", "Seeds", "Failed", "Best run"]]
    for one in ranks:
        figures = (one.mean, min(one.ratios, default=None), max(one.ratios, default=None))
        mean, best, worst = ("n/a" if x is None else f"{x - 1:+.2%}" for x in figures)
        spread = "n/a" if one.deviation is None else f"±{one.deviation:.2%}"
        settings = " ".join(f"{name}={value}" for name, value in one.bindings.items())
        rows.append(
            [
                settings,
                mean,
                spread,
                best,
                worst,
                str(len(one.ratios)),
                str(one.failed),
                one.best_run,
            ]
        )
    header = [*ranks[0].bindings, "linked_vs_heuristic", "deviation", "seeds", "failed", "best_run"]
    cells = [
        [*r.bindings.values(), r.mean, r.deviation, len(r.ratios), r.failed, r.best_run]
        for r in ranks
    ]
    failures = [f"{trial.folder.name}: {trial.error}" for trial in trials if trial.error]
    storage.write(out / "results.txt", text.table(rows) + "\n")
    storage.write(out / "results.csv", spreadsheet.to_csv([header, *cells]))
    pages.write(out / "results.html", "sweep.html", rows=rows, failures=failures)
    return text.table(rows)
