"""How much of a change in a function's size reaches the linked binary.

Inline functions and templates are emitted by many modules and kept once, and functions with
identical code are folded into one. A policy treats the copies alike, so each module is charged a
share of the one that survives.
"""

import collections
from collections.abc import Sequence
from typing import NamedTuple

from compiler_opt.binary import objects
from compiler_opt.builds import episodes
from compiler_opt.corpus import store
from compiler_opt.oracle import attribution, flipping
from compiler_opt.support import storage


class _Seen(NamedTuple):
    shared: dict[str, int]  # The body of each function that other modules may also emit.
    unique: list[int]  # The bodies of the rest.
    calls: dict[str, int]  # How often each callee is called, inlined or not.
    kept_calls: dict[str, int]  # How many of those calls are still in the object.
    key: str  # Changes with any of that.


class Shares:
    """The shares of the functions of modules that link together."""

    def __init__(self, modules: dict[store.Module, _Seen]) -> None:
        self.key = storage.digest(*(seen.key for seen in modules.values()))
        self._modules = modules
        self._emitters: collections.Counter[str] = collections.Counter()
        self._hold_of_emitters: collections.Counter[str] = collections.Counter()
        self._hold_of_all: collections.Counter[str] = collections.Counter()
        self._pinned: set[str] = set()
        surviving: dict[str, int] = {}
        for seen in modules.values():
            self._hold_of_all.update({name: _hold(seen, name) for name in seen.calls})
            for name, body in seen.shared.items():
                surviving.setdefault(name, body)
                self._emitters[name] += 1
                self._hold_of_emitters[name] += _hold(seen, name)
                if name not in seen.kept_calls:  # Kept for its address, as by a vtable.
                    self._pinned.add(name)
        self._twins = collections.Counter(surviving.values())
        self._twins.update(body for seen in modules.values() for body in seen.unique)

    def of_size(self, name: str, function: objects.Function) -> float:
        """Returns the part that a module is charged when its copy grows or shrinks."""
        copies = self._emitters[name] if function.is_shared else 1
        return 1 / (max(copies, 1) * max(self._twins[function.body], 1))

    def of_presence(self, module: store.Module, name: str, function: objects.Function) -> float:
        """Returns the part that a module is charged when its copy comes or goes.

        The body leaves the binary only when every module stops calling it, so the credit goes
        mostly to the modules where that is hardest: those with the most calls.
        """
        folded = 1 / max(self._twins[function.body], 1)
        if not function.is_shared:
            return folded
        seen = self._modules[module]
        own = _hold(seen, name)
        if name in self._pinned and self._emitters[name] > (name in seen.shared):
            return 0.0
        if not self._emitters[name]:  # It would come back wherever it is called.
            return folded * own / max(self._hold_of_all[name], own)
        return folded * own / (self._hold_of_emitters[name] + own * (name not in seen.shared))

    def effects(
        self, before: episodes.Episode, after: episodes.Episode, flips: Sequence[flipping.Flip]
    ) -> attribution.Effects:
        """Returns by how many linked bytes the flips grew a module."""
        old, new = before.contents.functions, after.contents.functions
        moved, changes = old.keys() ^ new.keys(), {}
        for name, function in (new | old).items():
            if name in moved:
                share = self.of_presence(before.module, name, function)
                changes[name] = share * (function.size if name in new else -function.size)
            elif new[name].size != old[name].size:
                changes[name] = self.of_size(name, function) * (new[name].size - old[name].size)
        return attribution.attribute(flips, [before.trace], [after.trace], changes, moved)


def _hold(seen: _Seen, name: str) -> int:
    """Returns how firmly a module holds on to a function."""
    return (seen.kept_calls.get(name) or seen.calls.get(name) or 1) ** 2


class Ledger:
    """Remembers what each module emitted when it was last compiled."""

    def __init__(self) -> None:
        self._seen: dict[store.Module, _Seen] = {}

    def record(self, episode: episodes.Episode) -> None:
        """Replaces what is known of the episode's module."""
        functions, trace = episode.contents.functions, episode.trace
        shared = {name: f.body for name, f in functions.items() if f.is_shared}
        calls = collections.Counter(site.callee for site in trace.sites)
        # A call in a function that was not emitted was asked about again where that one went.
        kept_calls = collections.Counter(
            site.callee
            for site, inlined in zip(trace.sites, trace.inlined.tolist(), strict=True)
            if not inlined and site.caller in functions
        )
        if "" in calls:  # The channel has no names, so each copy counts as called once.
            kept_calls = collections.Counter(shared.keys())
        unique = [f.body for f in functions.values() if not f.is_shared]
        key = storage.digest(episode.data, repr((calls, kept_calls)))
        self._seen[episode.module] = _Seen(shared, unique, dict(calls), dict(kept_calls), key)

    def shares(self, target: store.Target | None) -> Shares:
        """Returns the shares in a target, as far as its modules have been seen.

        For None, they are those in one large program made of every target.
        """
        members = [module for module in self._seen if target in (None, module.target)]
        members.sort(key=lambda module: (module.name, module.bitcode))
        return Shares({module: self._seen[module] for module in members})
