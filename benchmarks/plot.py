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
    axes.legend(frameon=False)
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


def write_curve(path: Path, minutes: Sequence[float], lines: dict[str, list[float]]) -> None:
    """Draws changes in linked size against the time spent on labels."""
    with _drawing(path) as axes:
        for name, changes in lines.items():
            axes.semilogx(minutes, changes, marker="o", label=name)
        axes.set_xticks(minutes, [f"{value:.0f}" for value in minutes])
        axes.minorticks_off()
        axes.axhline(0, color="black", linewidth=0.8)
        axes.set_xlabel("Core-minutes of labelling")
        axes.set_ylabel("Change in linked size against -Oz (%)")
