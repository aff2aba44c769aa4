"""How often each function runs, estimated from the code alone."""

import math
import statistics
import sys
from collections.abc import Sequence

from compiler_opt.analysis import call_graph, thresholds

_MOST = sys.float_info.max**0.25  # Loops in a deep chain of calls would overflow a float.


def _seed(marks: frozenset[str]) -> float:
    if marks & {"alwaysinline", "inlinehint"}:
        return 15.0
    if "local" in marks and "escapes" not in marks:
        return 0.0
    return 5.0 if marks & {"cold", "noinline"} else 10.0


def estimate(nodes: Sequence[call_graph.Node], settings: thresholds.Estimator) -> float:
    """Sets each node's frequency, and returns the cutoff below which a function is cold."""
    by_position = {node.position: node for node in nodes}
    for node in nodes:
        node.frequency = _seed(node.function.marks)
    samples = []
    for node in reversed(nodes):
        node.frequency = min(node.frequency, _MOST)
        for block in node.function.blocks:
            absolute = node.frequency * block.frequency
            samples.append(absolute)
            for callee in filter(None, map(by_position.get, block.callees)):
                if callee.rank < node.rank:  # A call that closes a cycle would never settle.
                    callee.frequency += absolute
    if not settings.block_frequency_sampling:
        samples = [node.frequency for node in nodes]
    return cutoff(samples, settings)


def cutoff(samples: Sequence[float], settings: thresholds.Estimator) -> float:
    """Returns the cold cutoff of some frequencies, of which zeros do not count."""
    ascending, part = sorted(s for s in samples if s > 0), settings.cold_parameter
    if not ascending:
        return 0.0
    if settings.cold_metric == "percentile":
        return ascending[min(len(ascending) * part // 100, len(ascending) - 1)]
    if settings.cold_metric == "mean":
        return statistics.fmean(ascending) * part / 1000
    logs = [math.log10(sample) for sample in ascending]
    bound = statistics.fmean(logs) - statistics.pstdev(logs) * min(part, 30) / 10
    return next(s for s, log in zip(ascending, logs, strict=True) if log >= bound - 1e-12)
