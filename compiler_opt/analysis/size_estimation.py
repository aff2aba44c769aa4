"""How large a module would be if every call were inlined, and what to keep out of line."""

from pathlib import Path

from compiler_opt.analysis import call_graph, facts, frequencies, thresholds, trimming
from compiler_opt.analysis.call_graph import Node, Treatment


class Estimate:
    """The result for one module.

    Attributes:
        nodes: The definitions in their final states, callees first.
        expanded_sizes: Of each, in those states.
        max_size_before_trimming: The largest expanded size of a root, at first.
        has_recursion: Whether a root reaches a cycle.
        needs_subroutines: Whether inlining everything is impossible, or too large.
    """

    def __init__(self, functions: list[facts.Function], settings: thresholds.Estimator) -> None:
        self.nodes = call_graph.build(functions, settings)
        self._roots = [node for node in self.nodes if node.is_root]
        self.expanded_sizes = call_graph.expanded_sizes(self.nodes, self._roots)
        self.max_size_before_trimming = self.max_expanded_size
        self.has_recursion = any(node.is_recursive for node in call_graph.reach(self._roots))
        threshold = settings.subroutine_threshold // (2 if settings.level == "kernel" else 1)
        is_too_large = self.max_expanded_size > threshold
        self.needs_subroutines = self.has_recursion or is_too_large
        if is_too_large and settings.level == "module":
            self._reduce(settings)
            self.expanded_sizes = call_graph.expanded_sizes(self.nodes, self._roots)

    def _reduce(self, settings: thresholds.Estimator) -> None:
        cold_below = (
            frequencies.estimate(self.nodes, settings) if settings.needs_frequencies else None
        )
        if settings.leaf_collapsing:
            trimming.collapse_leaves(self.nodes, settings)
        if settings.partition_units:
            trimming.partition(self.nodes, settings.unit_size_threshold, cold_below)
        trimming.Trimmer(settings, cold_below).run(self.nodes)

    @property
    def max_expanded_size(self) -> int:
        """The largest expanded size of a root."""
        return max((self.expanded_sizes[root] for root in self._roots), default=0)

    def in_state(self, *states: Treatment) -> list[Node]:
        """Returns the functions that ended in one of `states`."""
        return [node for node in self.nodes if node.state in states]


def estimate(module: facts.Input, settings: thresholds.Estimator) -> Estimate:
    """Estimates a source or IR file."""
    return Estimate(module.read(settings).functions, settings)


def apply(module: facts.Input, result: Estimate, output: Path) -> None:
    """Writes the module with `noinline` on its subroutines and stack calls."""
    kept = result.in_state(Treatment.TRIMMED, Treatment.STACK_CALL)
    freed = [
        node for node in result.in_state(Treatment.FORCED) if "noinline" in node.function.marks
    ]
    module.write_marked(output, (node.position for node in kept), (node.position for node in freed))
