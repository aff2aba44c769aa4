"""Keeping functions out of line until inlining the rest fits a budget."""

import bisect
import dataclasses
import heapq
from collections.abc import Iterable, Sequence
from fractions import Fraction

from compiler_opt.analysis import call_graph, thresholds
from compiler_opt.analysis.call_graph import Node, Treatment


def collapse_leaves(nodes: Sequence[Node], settings: thresholds.Estimator) -> None:
    """Forces the small functions whose callees are all forced, and adds those to the bodies."""
    for node in nodes:
        forced = {
            callee: n for callee, n in node.callees.items() if callee.state is Treatment.FORCED
        }
        node.body = node.size + sum(n * callee.body for callee, n in forced.items())
        is_leaf = len(forced) == len(node.callees)
        if (
            is_leaf
            and node.state is Treatment.BEST_EFFORT
            and node.body < settings.profile_tiny_size
        ):
            node.become(Treatment.FORCED, "a small leaf")


def _holds_over(root: Node, limit: int, by_unit: bool) -> bool:
    """Returns whether what `root` reaches is over `limit` even with nothing inlined."""
    found, pending, size = {root}, [root], root.size
    while pending and size <= limit:  # Stops early, so that a long chain is not quadratic.
        for callee in pending.pop().callees:
            if callee not in found and not (by_unit and callee.state is Treatment.STACK_CALL):
                found.add(callee)
                pending.append(callee)
                size += callee.size
    return size > limit


def partition(nodes: Sequence[Node], limit: int, cold_below: float | None) -> None:
    """Turns functions into stack calls, bottom-up, wherever a unit has grown beyond `limit`."""

    def is_large(node: Node) -> bool:
        return _holds_over(node, limit, by_unit=True)

    starts = [node for node in nodes if node.is_root or node.state is Treatment.STACK_CALL]
    inside = call_graph.reach(
        filter(is_large, starts), lambda n: n.state is not Treatment.STACK_CALL
    )
    for node in call_graph.in_order(inside):
        is_cold = cold_below is None or node.frequency < cold_below
        if node.state in (Treatment.BEST_EFFORT, Treatment.TRIMMED) and is_cold and is_large(node):
            node.become(Treatment.STACK_CALL, f"its unit was over {limit:,} instructions")


def _reason(root: Node, target: int) -> str:
    return f"the heaviest while {root.name} was over {target:,}"


class Scope:
    """A root and what it reaches, with its expanded size kept up to date as functions are trimmed.

    That size is the sum, over the functions, of size times copies. Trimming changes the copies
    only of what lies below the function, so that is all that is counted again.
    """

    def __init__(self, root: Node, members: set[Node]) -> None:
        self.root = root
        self.members = members
        self.copies = dict.fromkeys(members, 0)
        self.size = 0
        self._recount(members)

    def _recount(self, nodes: Iterable[Node]) -> None:
        pending = [(-node.rank, node) for node in nodes]
        queued = {node for _, node in pending}
        heapq.heapify(pending)
        while pending:
            node, copies = heapq.heappop(pending)[1], self.copies
            count = 1
            if node.is_inlined and node is not self.root:
                count = sum(calls * copies.get(caller, 0) for caller, calls in node.callers.items())
            if count != copies[node]:
                self.size += (count - copies[node]) * node.size
                copies[node] = count
                for callee in node.callees:
                    if callee.is_inlined and callee not in queued:
                        queued.add(callee)
                        heapq.heappush(pending, (-callee.rank, callee))

    def trim(self, node: Node, reason: str) -> None:
        """Keeps `node` out of line."""
        node.become(Treatment.TRIMMED, reason)
        self._recount([node])

    def trim_first(self, nodes: Sequence[Node], target: int, reason: str) -> None:
        """Trims as few of `nodes`, in order, as bring the size below `target`; else all of them."""

        def is_enough(count: int) -> bool:
            changed = [node for i, node in enumerate(nodes) if node.is_inlined != (i >= count)]
            for node in changed:
                node.is_inlined = not node.is_inlined
            self._recount(changed)
            return self.size < target

        count = bisect.bisect_left(range(len(nodes)), True, key=is_enough)
        is_enough(count)
        for node in nodes[:count]:
            node.become(Treatment.TRIMMED, reason)

    def untrim(self, node: Node, reason: str) -> None:
        """Undoes `trim`."""
        node.become(Treatment.BEST_EFFORT, reason)
        self._recount([node])


@dataclasses.dataclass(frozen=True)
class Trimmer:
    """Trims as the settings say. `cold_below` is the cutoff, if frequencies were estimated."""

    settings: thresholds.Estimator
    cold_below: float | None

    def run(self, nodes: Sequence[Node]) -> None:
        """Trims each root or unit that is over its threshold, the largest first."""
        settings = self.settings
        by_unit = not settings.control_kernel_total_size
        if by_unit and not settings.control_unit_size:
            return
        target = (
            settings.expanded_unit_size_threshold
            if by_unit
            else settings.kernel_total_size_threshold
        )
        roots = [n for n in nodes if n.is_root or (by_unit and n.state is Treatment.STACK_CALL)]
        members_of = call_graph.unit if by_unit else lambda root: call_graph.reach([root])
        sizes = call_graph.expanded_sizes(nodes, roots, by_unit)
        largest_first = sorted(roots, key=lambda root: (-sizes[root], root.name))
        if settings.greedy_trimming:
            for root in largest_first:
                self._trim_greedily(Scope(root, members_of(root)))
            return
        # Measuring each of many roots on its own would be quadratic. What a visited root reaches
        # is small enough or has nothing left to trim, and stale sizes are renewed all at once.
        visited: set[Node] = set()
        unexplored = set(nodes)
        work = 0
        is_plain = not (
            by_unit
            or settings.size_contribution
            or settings.profile_guided_trimming
            or settings.force_inline_external_functions
        )
        for root in largest_first:
            if root in visited or sizes[root] <= target:
                continue
            fresh = call_graph.reach([root], unexplored.__contains__) - {root}
            candidates = list(filter(self._may_trim, fresh))
            if not candidates or (is_plain and _holds_over(root, target, by_unit)):
                for node in candidates:  # The target is out of reach, so all of them go.
                    node.become(Treatment.TRIMMED, _reason(root, target))
                unexplored -= fresh
                continue
            scope = Scope(root, members_of(root))
            if scope.size > target:
                self._trim_heaviest(scope, target)
            visited |= scope.members
            if not by_unit and not any(map(self._may_trim, scope.members)):
                unexplored -= scope.members
            if (work := work + len(scope.members)) > 3 * len(nodes):
                sizes, work = call_graph.expanded_sizes(nodes, roots, by_unit), 0

    def _may_trim(self, node: Node) -> bool:
        return node.state is Treatment.BEST_EFFORT and node.body >= self.settings.tiny_size

    def _candidates(self, scope: Scope) -> list[Node]:
        found = [
            n for n in scope.members if n.state is Treatment.BEST_EFFORT and n is not scope.root
        ]
        if self.settings.force_inline_external_functions:
            home = call_graph.unit(scope.root)
            found = [node for node in found if all(caller in home for caller in node.callers)]
        return sorted(found, key=lambda node: node.name)

    def _priority(self, size: int, frequency: float) -> Fraction | int:
        """Exact, since expanded sizes outgrow a float."""
        settings = self.settings
        if not (settings.profile_guided_trimming and settings.use_frequency):
            return size
        weight: Fraction = Fraction(size) ** settings.size_weight
        return weight / Fraction(frequency or 1) ** settings.frequency_weight

    def _trim_heaviest(self, scope: Scope, target: int) -> None:
        settings = self.settings
        least: Fraction | int = 0
        if settings.profile_guided_trimming:
            least = self._priority(settings.profile_tiny_size, self.cold_below or 0)

        def priority(node: Node) -> Fraction | int:
            copies = scope.copies[node] if settings.size_contribution else 1
            is_pointless = settings.size_contribution and copies <= 1
            if is_pointless and node.body < settings.skip_one_copy_size:
                return -1
            return self._priority(max(1, copies) * node.body, node.frequency)

        # Trimming never adds copies, so a stored priority can only be too high.
        heap = [(-priority(n), n.name, n) for n in self._candidates(scope) if self._may_trim(n)]
        reason = _reason(scope.root, target)
        if not settings.size_contribution:
            scope.trim_first(
                [node for stored, _, node in sorted(heap) if -stored >= least], target, reason
            )
            return
        heapq.heapify(heap)
        while heap and scope.size >= target and -heap[0][0] >= least:
            stored, name, node = heapq.heappop(heap)
            if -stored != priority(node):
                heapq.heappush(heap, (-priority(node), name, node))
            else:
                scope.trim(node, reason)

    def _trim_greedily(self, scope: Scope) -> None:
        def cost() -> Fraction:
            squares = sum((max(1, scope.copies[node]) * node.body) ** 2 for node in scope.members)
            calls = (
                Fraction(n.frequency) for n in scope.members if not n.is_inlined or n is scope.root
            )
            return squares**2 * sum(calls, Fraction())

        def cost_without(node: Node) -> Fraction:
            reason = node.reason
            scope.trim(node, reason)
            result = cost()
            scope.untrim(node, reason)
            return result

        while options := [node for node in self._candidates(scope) if scope.copies[node] > 1]:
            costs = {node: cost_without(node) for node in options}
            best = min(options, key=costs.__getitem__)
            if costs[best] >= cost():
                return
            scope.trim(best, f"that lowers the cost of {scope.root.name}")
