"""How much of a function's size reaches the linked binary.

Inline functions and templates are emitted by many modules and kept once, and functions with
identical code are folded into one. A policy treats the copies alike, so each copy is charged an
equal share of the one that survives.
"""

import collections
from typing import NamedTuple

from compiler_opt.collect import episodes
from compiler_opt.corpus import store
from compiler_opt.toolchain import objects


class _Seen(NamedTuple):
    shared: dict[str, int]  # The body of each function that other modules may also emit.
    unique: list[int]  # The bodies of the rest.
    called: set[str]


class Shares:
    """The shares of one target's functions."""

    def __init__(self, modules: list[_Seen]) -> None:
        self._emitters = collections.Counter(name for seen in modules for name in seen.shared)
        self._callers = collections.Counter(name for seen in modules for name in seen.called)
        surviving = {name: body for seen in reversed(modules) for name, body in seen.shared.items()}
        self._twins = collections.Counter(surviving.values())
        self._twins.update(body for seen in modules for body in seen.unique)

    def of(self, name: str, function: objects.Function) -> float:
        """Returns the part of a function's size that one module is charged."""
        # A function that is now inlined everywhere would come back wherever it is called.
        copies = (self._emitters[name] or self._callers[name]) if function.is_shared else 1
        return 1 / (max(copies, 1) * max(self._twins[function.body], 1))


class Ledger:
    """Remembers what each module emitted when it was last compiled."""

    def __init__(self) -> None:
        self._seen: dict[store.Target, dict[str, _Seen]] = collections.defaultdict(dict)

    def record(self, episode: episodes.Episode) -> None:
        """Replaces what is known of the episode's module."""
        functions = episode.contents.functions
        self._seen[episode.module.target][episode.module.name] = _Seen(
            shared={name: f.body for name, f in functions.items() if f.is_shared},
            unique=[f.body for f in functions.values() if not f.is_shared],
            called={site.callee for site in episode.trace.sites},
        )

    def shares(self, target: store.Target) -> Shares:
        """Returns the shares in a target, as far as its modules have been seen."""
        return Shares([seen for _, seen in sorted(self._seen[target].items())])
