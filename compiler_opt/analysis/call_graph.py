"""The call graph that the size estimator works on."""

import collections
import dataclasses
import enum
import itertools
import re
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from compiler_opt.analysis import facts, thresholds

_SYMBOLIC_TRIPS = 5
_WORK_ITEM_QUERY = re.compile(
    r"(_Z\d+|__builtin_IB_)?get_(work_dim|num_groups|group_id|(enqueued_)?local_size|global_size"
    r"|global_offset|(global|local)_(linear_)?id|local_id_[xyz]|local_thread_id|stage_in_grid_\w+"
    r"|sync_buffer|assert_buffer|printf_buffer|private_base|simd_(size|id))[jv]?"
)


class Treatment(enum.Enum):
    """What becomes of a function."""

    KERNEL = "kernel"
    ADDRESS_TAKEN = "address-taken"
    STACK_CALL = "stack call"
    TRIMMED = "trimmed"
    FORCED = "forced"
    BEST_EFFORT = "best-effort"


@dataclasses.dataclass(eq=False)
class Node:
    """A defined function.

    Attributes:
        function: The facts.
        position: Its place in the module.
        size: Its instructions; with loop counts, as often as they run.
        body: What trimming weighs: its size, and with leaf collapsing that of its forced callees.
        callees: How many direct calls it makes to each definition, loops counted as for `size`.
        callers: The same from the other side.
        call_sites: How many call instructions each caller has for it.
        is_root: Whether the binary is entered here.
        cycle: If it lies on a cycle of calls, a function that stands for all on that cycle.
        rank: Its place in an order that has callees before callers, cycles aside.
        frequency: How often it is estimated to be called.
    """

    function: facts.Function
    position: int
    size: int = 0
    body: int = 0
    callees: collections.Counter["Node"] = dataclasses.field(
        default_factory=collections.Counter, repr=False
    )
    callers: collections.Counter["Node"] = dataclasses.field(
        default_factory=collections.Counter, repr=False
    )
    call_sites: collections.Counter["Node"] = dataclasses.field(
        default_factory=collections.Counter, repr=False
    )
    state: Treatment = Treatment.BEST_EFFORT
    reason: str = "nothing keeps it out of line"
    is_inlined: bool = True
    is_root: bool = False
    cycle: "Node | None" = dataclasses.field(default=None, repr=False)
    rank: int = 0
    frequency: float = 0.0

    @property
    def name(self) -> str:
        """Its symbol."""
        return self.function.name or f"#{self.position}"

    @property
    def is_recursive(self) -> bool:
        """Whether it lies on a cycle of calls."""
        return self.cycle is not None

    def become(self, state: Treatment, reason: str) -> None:
        """Changes the state."""
        self.state, self.reason = state, reason
        self.is_inlined = state in (Treatment.FORCED, Treatment.BEST_EFFORT)

    @property
    def is_called_once(self) -> bool:
        """Whether inlining it everywhere makes at most one copy in each kernel."""
        sites = self.call_sites
        if sites.total() == 1 and self not in sites:
            return True
        return all(
            caller.state is Treatment.KERNEL and count == 1 for caller, count in sites.items()
        )


def build(functions: Sequence[facts.Function], settings: thresholds.Estimator) -> list[Node]:
    """Returns the definitions in their first states, callees before callers."""
    by_position = {i: Node(function, i) for i, function in enumerate(functions) if function.blocks}
    queries = {
        i for i, f in enumerate(functions) if not f.blocks and _WORK_ITEM_QUERY.fullmatch(f.name)
    }
    querying = set()
    for node in by_position.values():
        factors = _loop_factors(node.function.loops if settings.loop_counts else [], settings)
        for block in node.function.blocks:
            factor = factors.get(block.loop, 1)
            node.size += factor * block.size
            for position in block.callees:
                if callee := by_position.get(position):
                    node.callees[callee] += factor
                    callee.callers[node] += factor
                    callee.call_sites[node] += 1
                elif position in queries:
                    querying.add(node)
        node.body = node.size
    nodes = _bottom_up(list(by_position.values()))
    has_kernels = any("kernel" in node.function.marks for node in nodes)
    for node in nodes:
        _set_first_state(node, has_kernels, settings)
        if node in querying or any(c in querying and c.is_inlined for c in node.callees):
            querying.add(node)
            _force_for_implicit_arguments(node, settings)
    return nodes


def _loop_factors(loops: Sequence[facts.Loop], settings: thresholds.Estimator) -> dict[int, int]:
    factors: dict[int, int] = {}
    for index, (parent, trips) in enumerate(loops):
        own = _SYMBOLIC_TRIPS if trips == facts.SYMBOLIC else min(trips, settings.max_unroll_count)
        factors[index] = own * factors.get(parent, 1) if trips else 1
    return factors


def _set_first_state(node: Node, has_kernels: bool, settings: thresholds.Estimator) -> None:
    marks = node.function.marks
    # Without kernels this is C or C++, which is entered wherever the outside can reach it.
    node.is_root = not node.callers or (not has_kernels and bool(marks & {"exported", "escapes"}))
    if "kernel" in marks and not node.callers:
        node.become(Treatment.KERNEL, "a kernel")
    elif not node.callers:
        node.become(Treatment.ADDRESS_TAKEN, "nothing here calls it directly")
    elif "stackcall" in marks:
        node.become(Treatment.STACK_CALL, "marked igc-force-stackcall")
    elif "noinline" in marks:
        node.become(Treatment.TRIMMED, "marked noinline")
    elif node.name in settings.selective_trimming:
        node.become(Treatment.TRIMMED, "named in Estimator.selective_trimming")
    elif node.is_recursive:
        node.become(Treatment.TRIMMED, "recursive")
    elif "alwaysinline" in marks:
        node.become(Treatment.FORCED, "marked alwaysinline")


def _force_for_implicit_arguments(node: Node, settings: thresholds.Estimator) -> None:
    is_wanted = settings.inline_implicit_arguments
    if node.state is Treatment.STACK_CALL:
        is_wanted = settings.inline_stack_calls_with_implicit_arguments
    if is_wanted and node.callers and not node.is_recursive:
        node.become(Treatment.FORCED, "it needs the kernel's implicit arguments")


def _bottom_up(nodes: Sequence[Node]) -> list[Node]:
    """Orders and ranks the nodes, and marks the cycles. Kosaraju's algorithm, without recursion."""
    finished, seen = [], set()
    for start in nodes:
        stack = [] if start in seen else [(start, iter(start.callers))]
        seen.add(start)
        while stack:
            following = next((node for node in stack[-1][1] if node not in seen), None)
            if following:
                seen.add(following)
                stack.append((following, iter(following.callers)))
            else:
                finished.append(stack.pop()[0])
    order: list[Node] = []
    for start in reversed(finished):
        if start in seen:
            component = reach([start], seen.__contains__)
            seen.difference_update(component)
            for node in sorted(component, key=lambda node: node.position):
                node.rank = len(order)
                node.cycle = start if len(component) > 1 or node in node.callees else None
                order.append(node)
    return order


def reach(starts: Iterable[Node], may_enter: Callable[[Node], bool] = lambda _: True) -> set[Node]:
    """Returns `starts`, and all that they reach through functions that may be entered."""
    found = set(starts)
    pending = list(found)
    while pending:
        for callee in pending.pop().callees:
            if callee not in found and may_enter(callee):
                found.add(callee)
                pending.append(callee)
    return found


def unit(root: Node) -> set[Node]:
    """Returns what `root` reaches without a stack call."""
    return reach([root], lambda node: node.state is not Treatment.STACK_CALL)


def in_order(nodes: Iterable[Node]) -> list[Node]:
    """Returns `nodes` with callees before callers."""
    return sorted(nodes, key=lambda node: node.rank)


def chunks(ordered: Iterable[Node]) -> dict[Node, int]:
    """Returns each function's size once all that is inlined into it has been."""
    sizes: dict[Node, int] = {}
    for node in ordered:
        sizes[node] = node.size + sum(n * sizes[c] for c, n in node.callees.items() if c.is_inlined)
    return sizes


def expanded_sizes(
    nodes: Sequence[Node], roots: Iterable[Node], by_unit: bool = False
) -> dict[Node, int]:
    """Returns each function's chunk. A root also gets, once each, those it reaches out of line.

    Args:
        nodes: All functions, callees first.
        roots: The roots among them.
        by_unit: Whether to stop at stack calls.
    """
    sizes = chunks(nodes)
    outlined = [node for node in nodes if not node.is_inlined and node.callers]
    bit = {node: 1 << index for index, node in enumerate(outlined)}
    # What each function reaches out of line, as a set of bits: a search from each of many roots
    # would be quadratic. The members of a cycle share one set.
    reached: dict[Node, int] = {}
    for _, group in itertools.groupby(nodes, key=lambda node: node.cycle or node):
        members = list(group)
        if by_unit and members[1:] and any(node.state is Treatment.STACK_CALL for node in members):
            reached |= {n: sum(bit.get(other, 0) for other in unit(n) - {n}) for n in members}
            continue
        found = 0
        for callee in (callee for node in members for callee in node.callees):
            if not by_unit or callee.state is not Treatment.STACK_CALL:
                found |= bit.get(callee, 0) | reached.get(callee, 0)
        reached |= dict.fromkeys(members, found)
    weights = np.array([sizes[node] for node in outlined], object)
    weights = weights.astype(np.int64) if weights.sum() < 1 << 62 else weights
    totals: dict[int, int] = {}
    expanded = dict(sizes)
    for root in roots:
        found = reached[root] & ~bit.get(root, 0)
        if found not in totals:
            packed = np.frombuffer(found.to_bytes(len(outlined) // 8 + 1, "little"), np.uint8)
            totals[found] = int(
                weights[np.flatnonzero(np.unpackbits(packed, bitorder="little"))].sum()
            )
        expanded[root] += totals[found]
    return expanded
