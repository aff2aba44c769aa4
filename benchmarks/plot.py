"""The plot of docs/results.md."""

from pathlib import Path


def write(path: Path, ratios: dict[str, dict[str, float]]) -> None:
    """Draws each policy's change in linked size for each project."""
    import matplotlib
    from matplotlib import figure

    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "results"})
    picture = figure.Figure(figsize=(7, 4), layout="constrained")
    axes, height = picture.subplots(), 0.8 / len(ratios)
    for index, ((name, by_project), colour) in enumerate(
        zip(ratios.items(), ("#2458c5", "#9db4e0"), strict=True)
    ):
        places = [row + index * height for row in range(len(by_project))]
        changes = [100 * (ratio - 1) for ratio in by_project.values()]
        bars = axes.barh(places, changes, height, label=f"{name} features", color=colour)
        axes.bar_label(bars, fmt="{:+.1f}", padding=3, fontsize=8)
        axes.set_yticks([row + (0.8 - height) / 2 for row in range(len(places))], list(by_project))
    axes.axvline(0, color="black", linewidth=0.8)
    axes.invert_yaxis()
    axes.margins(x=0.12)
    axes.set_xlabel("Change in linked size against -Oz (%); left is smaller")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    picture.savefig(path, metadata={"Date": None, "Creator": None})
