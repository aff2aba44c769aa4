"""The deepest stack of each entry point of a binary, and how a policy changes it."""

import collections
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
TOGETHER = "all entry points together"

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
    """An entry point's stack with the heuristic and with a policy.

    On a shared stack it can be there `times` at once, besides where others call it directly.
    """

    name: str
    baseline: Depth
    policy: Depth
    times: int = 1

    @property
    def growth(self) -> int:
        """Is negative if the policy needs less."""
        return self.policy.bytes - self.baseline.bytes


@dataclasses.dataclass(frozen=True)
class Change:
    """The stacks of one binary, built both ways.

    Attributes:
        entries: The functions that nothing in the binary calls directly, those that it exports,
            its interrupt handlers and `main`; the one whose stack grew most first.
        limit: The most that a stack may grow.
        is_shared: Whether the entry points run on one stack, on top of each other.
    """

    entries: list[Entry]
    limit: int
    is_shared: bool = False

    @functools.cached_property
    def _stacks(self) -> list[Entry]:
        """The entry points, or the sum of those that grew, with all their paths."""
        grown = [entry for entry in self.entries if entry.growth > 0 for _ in range(entry.times)]
        if not self.is_shared or len(grown) < 2:
            return self.entries
        # One that shrank makes up for nothing, as it need not be running.
        path = tuple(name for entry in grown for name in (entry.name, *entry.policy.path))
        before = Depth(sum(entry.baseline.bytes for entry in grown))
        together = Entry(TOGETHER, before, Depth(sum(entry.policy.bytes for entry in grown), path))
        return sorted([together, *self.entries], key=lambda entry: -entry.growth)

    @property
    def growth(self) -> int:
        """The most by which a stack can have grown."""
        return self._stacks[0].growth

    @property
    def too_deep(self) -> list[Entry]:
        """What grew by more than the limit, the worst first."""
        return [entry for entry in self._stacks if entry.growth > self.limit]

    @property
    def excess(self) -> list[Entry]:
        """The fewest entry points that must lose their growth for the limit to hold."""
        found, growth = [], self.growth if self.is_shared else 0
        for entry in self.entries:
            if entry.growth > self.limit or (growth > self.limit and entry.times):
                found.append(entry)
                growth -= entry.growth * entry.times
        return found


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
            return "WebAssembly records no frames, and a linker script may discard the symbols"
        return f"it takes llvm-objdump, which is not beside {self.clang.path} or on the PATH"

    def compare(self, baseline: linking.Build, build: linking.Build) -> Change | None:
        """Returns the stacks of two builds of one target, or None if they cannot be known."""
        if not (objdump := self.objdump):
            return None
        entries, has_handlers = [], False
        for old, new in zip(baseline.outputs, build.outputs, strict=True):
            before = _depths(old.data, tuple(baseline.natives), objdump)
            after = _depths(new.data, tuple(build.natives), objdump)
            has_handlers |= bool(before.handlers)
            # A model link exports every function, and of those only handlers are known to nest.
            times = before.entries if _is_image(baseline) else before.handlers
            entries += [
                Entry(name, before.depths[name], after.depths[name], times.get(name, 0))
                for name in before.entries
                if name in after.depths
            ]
        entries.sort(key=lambda entry: (-entry.growth, -entry.policy.bytes, entry.name))
        is_bare_metal = next(iter(baseline.episodes)).is_bare_metal
        default = BARE_METAL_LIMIT if is_bare_metal else HOSTED_LIMIT
        is_shared = _is_image(baseline) or (is_bare_metal and has_handlers)
        limit = default if self.limit is None else self.limit
        return Change(entries, limit, is_shared) if entries else None

    def is_needed(self, build: linking.Build) -> bool:
        """Returns whether the limit must be checked: the user gave it, or this is firmware."""
        return self.limit is not None or _is_image(build)

    def require(self, builds: Iterable[linking.Build]) -> None:
        """Refuses builds whose limit must be checked, and cannot be."""
        if not all(self.compare(build, build) for build in builds if self.is_needed(build)):
            raise errors.InputError(
                f"--max_stack_growth cannot be checked: {self.why_unknown}. {self.cure}"
            )

    @property
    def cure(self) -> str:
        """What to do if a limit must be checked, and cannot be."""
        if self.objdump:
            return "Leave the option out for WebAssembly, or have the script keep .symtab."
        return f"Install LLVM's tools: {llvm.install_command(self.clang.major, self.clang.banner)}"

    def too_deep(self, baseline: linking.Build, build: linking.Build) -> list[Entry]:
        """Returns the entry points whose stack grew by more than the limit."""
        change = self.compare(baseline, build)
        return change.too_deep if change else []


def symbol(name: str) -> str:
    """Returns a function's name without its file, and without what LTO appends."""
    return re.sub(r"(\.llvm)?\.\d+$", "", name.partition("@")[0])


def _is_image(build: linking.Build) -> bool:
    return build.kind != "model" and next(iter(build.episodes)).is_bare_metal


class _Stacks(NamedTuple):
    """The depth of each function of a binary, and the `times` of each entry point, by name."""

    depths: dict[str, Depth]
    entries: dict[str, int]
    handlers: dict[str, int]


@functools.lru_cache(maxsize=16)
def _depths(image: bytes, objects: tuple[bytes, ...], objdump: Path) -> _Stacks:
    functions = calls.read(image, objects, objdump)
    groups = {at: n for n, group in enumerate(_components(functions)) for at in group}
    called = {
        groups[callee]
        for at, function in functions.items()
        for callee in function.calls | function.jumps
        if groups[callee] != groups[at]
    }
    depths: dict[str, Depth] = {}
    entries: collections.Counter[str] = collections.Counter()
    for at, depth in deepest(functions).items():
        function = functions[at]
        times = function.interrupts or int(groups[at] not in called)
        names = sorted(map(symbol, function.names))
        for index, name in enumerate(names):
            depths[name] = max(depths.get(name, depth), depth, key=lambda one: one.bytes)
            if times or function.is_exported or name == "main":
                # The names share its times, as handlers that the linker folded into one do.
                entries[name] += len(range(index, times, len(names)))
    handlers = (symbol(name) for f in functions.values() if f.interrupts for name in f.names)
    return _Stacks(depths, entries, {name: entries[name] for name in handlers})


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
