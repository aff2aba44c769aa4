"""The deepest stack of each entry point of a binary, and how a policy changes it."""

import dataclasses
import functools
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from compiler_opt.binary import calls
from compiler_opt.builds import linking
from compiler_opt.support import errors
from compiler_opt.toolchain import llvm

# The bytes by which a stack may grow if the user does not say.
HOSTED_LIMIT, BARE_METAL_LIMIT = 1024, 128

# Why the true depth may be greater.
RECURSION, INDIRECT, UNKNOWN = "recursion", "indirect calls", "code without frame sizes"

_FRAMES_OF_A_CYCLE = 8  # No one path goes through all of an interpreter's hundreds.


class Depth(NamedTuple):
    """The most stack that a call of one function can take, as far as that is known.

    Attributes:
        bytes: The sum of the frames on `path`.
        path: The functions, outermost first. One trip round a cycle stands for recursion.
        open: Why it may take more.
    """

    bytes: int = 0
    path: tuple[str, ...] = ()
    open: frozenset[str] = frozenset()


class Entry(NamedTuple):
    """An entry point's stack with the heuristic and with a policy."""

    name: str
    baseline: Depth
    policy: Depth

    @property
    def growth(self) -> int:
        """Is negative if the policy needs less."""
        return self.policy.bytes - self.baseline.bytes


@dataclasses.dataclass(frozen=True)
class Change:
    """The stacks of one binary, built both ways.

    Attributes:
        entries: The functions that nothing in the binary calls directly, those that it exports,
            and `main`; the one whose stack grew most first.
        limit: The most that any may grow.
    """

    entries: list[Entry]
    limit: int

    @property
    def growth(self) -> int:
        """The most by which an entry point's stack grew."""
        return self.entries[0].growth

    @property
    def too_deep(self) -> list[Entry]:
        """The entry points that grew by more than the limit."""
        return [entry for entry in self.entries if entry.growth > self.limit]


@dataclasses.dataclass(frozen=True)
class Gauge:
    """Measures stacks against a limit.

    Attributes:
        clang: Has llvm-objdump beside it.
        limit: The bytes by which a stack may grow; None is the default for each target.
    """

    clang: llvm.Clang
    limit: int | None = None

    @property
    def objdump(self) -> Path | None:
        """The disassembler, if one is installed."""
        names = (
            f"{self.clang.home}/llvm-objdump",
            f"llvm-objdump-{self.clang.major}",
            "llvm-objdump",
        )
        return next((Path(found) for found in map(shutil.which, names) if found), None)

    @property
    def why_unknown(self) -> str:
        """Why `compare` may give None."""
        if self.objdump:
            return "WebAssembly records no frames, and a linker script may discard .stack_sizes"
        return f"it takes llvm-objdump, which is not beside {self.clang.path} or on the PATH"

    def compare(self, baseline: linking.Build, build: linking.Build) -> Change | None:
        """Returns the stacks of two builds of one target, or None if they cannot be known."""
        if not (objdump := self.objdump):
            return None
        entries = []
        for old, new in zip(baseline.outputs, build.outputs, strict=True):
            before, roots = _depths(old.data, objdump)
            after, _ = _depths(new.data, objdump)
            entries += [Entry(name, before[name], after[name]) for name in roots if name in after]
        entries.sort(key=lambda entry: (-entry.growth, -entry.policy.bytes, entry.name))
        is_bare_metal = next(iter(baseline.episodes)).is_bare_metal
        default = BARE_METAL_LIMIT if is_bare_metal else HOSTED_LIMIT
        return Change(entries, default if self.limit is None else self.limit) if entries else None

    def require(self, builds: Iterable[linking.Build]) -> None:
        """Refuses a limit that the user gave, if it cannot be checked in these builds."""
        if self.limit is not None and not all(self.compare(build, build) for build in builds):
            raise errors.InputError(
                f"--max_stack_growth cannot be checked: {self.why_unknown}. Leave it out."
            )

    def too_deep(self, baseline: linking.Build, build: linking.Build) -> list[Entry]:
        """Returns the entry points whose stack grew by more than the limit."""
        change = self.compare(baseline, build)
        return change.too_deep if change else []


def symbol(name: str) -> str:
    """Returns a function's name without its file, and without what LTO appends."""
    return re.sub(r"(\.llvm)?\.\d+$", "", name.partition("@")[0])


@functools.lru_cache(maxsize=32)
def _depths(image: bytes, objdump: Path) -> tuple[dict[str, Depth], set[str]]:
    """Returns the depth of each function by name, and the names of the entry points."""
    functions = calls.read(image, objdump)
    groups = {at: n for n, group in enumerate(_components(functions)) for at in group}
    called = {
        groups[callee]
        for at, function in functions.items()
        for callee in function.calls | function.jumps
        if groups[callee] != groups[at]
    }
    depths: dict[str, Depth] = {}
    roots = set()
    for at, depth in deepest(functions).items():
        for name in map(symbol, functions[at].names):
            depths[name] = max(depths.get(name, depth), depth, key=lambda one: one.bytes)
            if groups[at] not in called or functions[at].is_exported or name == "main":
                roots.add(name)
    return depths, roots


def deepest(functions: Mapping[int, calls.Function]) -> dict[int, Depth]:
    """Returns the depth of each function of a call graph."""
    depths: dict[int, Depth] = {}
    for group in _components(functions):
        members = sorted((functions[at] for at in group), key=lambda f: (-(f.frame or 0), f.names))
        is_recursive = any(not group.isdisjoint(function.calls) for function in members)
        counted = members[: _FRAMES_OF_A_CYCLE if is_recursive else 1]
        own = sum(function.frame or 0 for function in counted)
        names = tuple(symbol(function.names[0]) for function in counted)
        options, reasons = [Depth(own, names)], {RECURSION} if is_recursive else set()
        for function in members:
            reasons |= {INDIRECT} if function.calls_indirectly else set()
            reasons |= {UNKNOWN} if function.calls_outside or function.frame is None else set()
            for callee in sorted((function.calls | function.jumps) - group):
                below, is_nested = depths[callee], is_recursive or callee in function.calls
                options.append(Depth(own * is_nested + below.bytes, names + below.path))
                reasons |= below.open
        best = max(options, key=lambda option: option.bytes)
        depths |= dict.fromkeys(group, best._replace(open=frozenset(reasons)))
    return depths


def _components(functions: Mapping[int, calls.Function]) -> Iterator[set[int]]:
    """Yields the sets of functions that call each other, callees first, by Tarjan's method."""
    order: dict[int, int] = {}
    low: dict[int, int] = {}
    waiting: list[int] = []
    walk: list[tuple[int, Iterator[int], int]] = []

    def enter(at: int) -> None:
        order[at] = low[at] = len(order)
        walk.append((at, iter(functions[at].calls | functions[at].jumps), len(waiting)))
        waiting.append(at)

    for root in functions:
        if root not in order:
            enter(root)
        while walk:
            at, callees, height = walk[-1]
            if (callee := next(callees, None)) is None:
                walk.pop()
                if low[at] < order[at]:
                    low[walk[-1][0]] = min(low[walk[-1][0]], low[at])
                    continue
                group = set(waiting[height:])
                del waiting[height:]
                low |= dict.fromkeys(group, len(functions))
                yield group
            elif callee in order:
                low[at] = min(low[at], low[callee])
            else:
                enter(callee)
