"""Laying out linked size against time, for `curves.html`."""

import math
from collections.abc import Sequence

Curve = Sequence[tuple[float, float]]  # Seconds, and the size against the heuristic's by then.


def plot(curves: Sequence[Curve], frame: Sequence[Curve] = ()) -> dict[str, object] | None:
    """Lays curves out in percent of the plot's width and height, with round ticks.

    The axes also take in those of `frame`, so that several plots can be compared.
    """
    if not any(curves):
        return None
    points = [point for curve in (*curves, *frame) for point in curve]
    changes = [100 * (ratio - 1) for _, ratio in points]
    span = max(*changes, 0) - min(*changes, 0) or 1
    unit = 10 ** math.floor(math.log10(span / 4))
    step: float = next(size * unit for size in (1, 2, 5, 10) if span / (size * unit) <= 5)
    top, bottom = math.ceil(max(*changes, 0) / step), math.floor(min(*changes, 0) / step)
    bottom -= top == bottom
    seconds = max(time for time, _ in points) or 1

    def height(change: float) -> float:
        return 100 * (top - change / step) / (top - bottom)

    return {
        "lines": [[(100 * t / seconds, height(100 * (r - 1))) for t, r in one] for one in curves],
        "ticks": [
            (height(n * step), f"{n * step:+g}%" if n else "0") for n in range(bottom, top + 1)
        ],
        "zero": height(0),
        "seconds": seconds,
    }
