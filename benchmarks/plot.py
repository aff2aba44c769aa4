"""The plots of docs/results.md."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any


@contextlib.contextmanager
def _drawing(path: Path) -> Iterator[Any]:
    """Yields axes, and then saves what was drawn on them."""
    import matplotlib
    from matplotlib import figure

    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "results"})
    picture = figure.Figure(figsize=(7, 4), layout="constrained")
    axes = picture.subplots()
    yield axes
    axes.spines[["top", "right"]].set_visible(False)
    if axes.get_legend_handles_labels()[0]:
        axes.legend(frameon=False)
    path.parent.mkdir(parents=True, exist_ok=True)
    picture.savefig(path, metadata={"Date": None, "Creator": None})


def write(path: Path, ratios: dict[str, dict[str, float]]) -> None:
    """Draws each policy's change in linked size for each project."""
    height = 0.8 / len(ratios)
    with _drawing(path) as axes:
        for index, ((name, by_project), colour) in enumerate(
            zip(ratios.items(), ("#2458c5", "#9db4e0"), strict=True)
        ):
            places = [row + index * height for row in range(len(by_project))]
            changes = [100 * (ratio - 1) for ratio in by_project.values()]
            bars = axes.barh(places, changes, height, label=f"{name} features", color=colour)
            axes.bar_label(bars, fmt="{:+.1f}", padding=3, fontsize=8)
            middles = [row + (0.8 - height) / 2 for row in range(len(places))]
            axes.set_yticks(middles, list(by_project))
        axes.axvline(0, color="black", linewidth=0.8)
        axes.invert_yaxis()
        axes.margins(x=0.12)
        axes.set_xlabel("Change in linked size against -Oz (%); left is smaller")


def write_curves(path: Path, runs: dict[str, list[Sequence[tuple[float, float]]]]) -> None:
    """Draws, for each project's runs, the minutes and the size ratio at each judgement."""
    with _drawing(path) as axes:
        for index, (name, curves) in enumerate(runs.items()):
            for curve in curves:
                points = zip(
                    *((minutes, 100 * (ratio - 1)) for minutes, ratio in curve), strict=True
                )
                axes.plot(*points, marker=".", color=f"C{index}", label=name * (curve is curves[0]))
        axes.axhline(0, color="black", linewidth=0.8)
        axes.set_xlabel("Minutes of training")
        axes.set_ylabel("Change in linked size against -Oz (%)")


def write_points(path: Path, points: Sequence[tuple[float, float]], counted: str) -> None:
    """Draws the size ratio against a count, which has a logarithmic scale."""
    with _drawing(path) as axes:
        axes.semilogx(*zip(*((n, 100 * (ratio - 1)) for n, ratio in points), strict=True), "o-")
        axes.axhline(0, color="black", linewidth=0.8)
        axes.set_xlabel(counted)
        axes.set_ylabel("Change in linked size against -Oz (%)")
