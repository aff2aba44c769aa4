"""The table that ends a sweep."""

import dataclasses
import statistics
from collections.abc import Iterable, Sequence
from pathlib import Path

from compiler_opt.report import curves, pages, spreadsheet, text
from compiler_opt.support import storage
from compiler_opt.sweep.trials import Bindings, Trial

_LEGEND = (
    "Linked is the mean over seeds on the held-out modules, and ranks the settings. Whole is that "
    "of all modules that judged the runs, Start is the same before training, and Test is that of "
    "the test projects."
)


@dataclasses.dataclass(frozen=True)
class Rank:
    """The trials of one combination. Sizes are against the heuristic's; see `Figures`.

    Attributes:
        bindings: The gin values.
        mean: On the held-out modules, over the seeds; None if all failed.
        deviation: The sample standard deviation; None with fewer than two.
        ratios: Of each trial that ended.
        failed: How many did not.
        best_run: The folder of the smallest.
        whole: The mean on all modules that judged.
        start: The same for the starting policies.
        test: The mean on the test projects.
        curves: Of each trial that ended.
    """

    bindings: Bindings
    mean: float | None
    deviation: float | None
    ratios: list[float]
    failed: int
    best_run: str
    whole: float | None
    start: float | None
    test: float | None
    curves: list[curves.Curve]

    @property
    def settings(self) -> str:
        """The gin values as text."""
        return " ".join(f"{name}={value}" for name, value in self.bindings.items())


def rank(trials: Sequence[Trial]) -> list[Rank]:
    """Groups trials by their bindings, the smallest mean first."""
    groups: dict[str, list[Trial]] = {}
    for trial in trials:
        groups.setdefault(repr(trial.bindings), []).append(trial)
    ranks = []
    for group in groups.values():
        ended = {trial.folder.name: trial.figures for trial in group if trial.figures}
        ratios = [figures.linked_vs_heuristic for figures in ended.values()]
        ranks.append(
            Rank(
                group[0].bindings,
                _mean(ratios),
                statistics.stdev(ratios) if ratios[1:] else None,
                ratios,
                len(group) - len(ratios),
                min(ended, key=lambda name: ended[name].linked_vs_heuristic, default=""),
                _mean(figures.whole for figures in ended.values()),
                _mean(figures.start for figures in ended.values()),
                _mean(figures.test for figures in ended.values()),
                [figures.curve for figures in ended.values()],
            )
        )
    return sorted(ranks, key=lambda one: (one.mean is None, one.mean))


def write(out: Path, trials: Sequence[Trial]) -> str:
    """Writes results.txt, .csv and .html, and returns the first."""
    ranks = rank(trials)
    rows = [
        ["Settings", *"Linked Spread Best Worst Whole Start Test Seeds Failed".split(), "Best run"]
    ]
    for one in ranks:
        extremes = (min(one.ratios, default=None), max(one.ratios, default=None))
        figures = (one.mean, *extremes, one.whole, one.start, one.test)
        mean, *others = ("n/a" if x is None else f"{x - 1:+.2%}" for x in figures)
        spread = "n/a" if one.deviation is None else f"±{one.deviation:.2%}"
        counts = (str(len(one.ratios)), str(one.failed))
        rows.append([one.settings, mean, spread, *others, *counts, one.best_run])
    header = "linked_vs_heuristic deviation seeds failed best_run whole start test".split()
    cells = [
        [
            *r.bindings.values(),
            r.mean,
            r.deviation,
            len(r.ratios),
            r.failed,
            r.best_run,
            r.whole,
            r.start,
            r.test,
        ]
        for r in ranks
    ]
    notes = [_LEGEND, *_warnings(ranks[0])]
    every = [curve for one in ranks for curve in one.curves]
    said = "\n".join([text.table(rows), "", *notes])
    storage.write(out / "results.txt", said + "\n")
    storage.write(out / "results.csv", spreadsheet.to_csv([[*ranks[0].bindings, *header], *cells]))
    pages.write(
        out / "results.html",
        "sweep.html",
        rows=rows,
        notes=notes,
        plots={one.settings: curves.plot(one.curves, every) for one in ranks},
        failures=[f"{trial.folder.name}: {trial.error}" for trial in trials if trial.error],
    )
    return said


def _warnings(winner: Rank) -> list[str]:
    if winner.whole and winner.whole > 1:
        return [f"The winner makes the modules that judged it {winner.whole - 1:.2%} LARGER."]
    if winner.whole and winner.start and winner.whole >= winner.start:
        return ["The winner's training added nothing to the policy that it started from."]
    return []


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return statistics.fmean(known) if known else None
