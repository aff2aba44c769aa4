"""Fixed answers for one project's calls, on top of a policy.

A function is named by its symbol. A static one also has "@" and its file's key, which is the end
of the file's path: as little as tells it from the project's other files.
"""

import dataclasses
import zlib
from collections.abc import Iterable
from pathlib import PurePosixPath
from typing import NamedTuple


class Site(NamedTuple):
    """Names a decision: the n-th time, from 0, that `caller` was asked about `callee`.

    Under LTO, the link stage counts anew. The channel knows no names: there both are "", so
    `occurrence` counts all decisions.
    """

    caller: str
    callee: str
    occurrence: int
    at_link: bool = False

    def override_keys(self) -> tuple["Site", "Site", "Site"]:
        """Returns the keys of the overrides that answer this decision, the widest first."""
        return every_call(self.callee), every_call(self.callee, self.caller), self

    def covers(self, other: "Site") -> bool:
        """Returns whether an override with this key answers all that one with `other` does."""
        if self.occurrence >= 0:
            return self == other
        is_in_step = other.at_link or not self.at_link
        return is_in_step and self.callee == other.callee and self.caller in ("", other.caller)


def every_call(callee: str, caller: str = "") -> Site:
    """Returns the key of an override for all calls of `callee`, or all that `caller` makes."""
    return Site(caller, callee, -1)


def every_call_at_link(callee: str) -> Site:
    """Returns the key of an override for all calls of `callee` in the link stage of LTO."""
    return Site("", callee, -1, at_link=True)


class Override(NamedTuple):
    """An answer.

    Attributes:
        inline: Whether to inline.
        bodies: The fingerprints that caller and callee had when it was measured.
        saved: About how many linked bytes it saved then, or 0 if that is not known.
    """

    inline: bool
    bodies: str = ""
    saved: int = 0


class Body(NamedTuple):
    """Names a function as inlining has left it: its name, and a fingerprint of that code."""

    function: str
    fingerprint: str


class Pick(NamedTuple):
    """A function's passes: a set of `choices`, and about how many linked bytes that saved."""

    chosen: int
    saved: int = 0


@dataclasses.dataclass(frozen=True)
class File:
    """What tuning knows of a source file.

    Attributes:
        uses_heuristic: Whether the heuristic, not the network, answers where no override does.
        fingerprint: Of all its functions, to tell whether it has changed since.
        is_finished: Whether the search ran out of things to try in it.
        unshared: For `--measure`, its inline functions and templates that no other file has.
        folded: Likewise, its functions that the linker folds with others. Both hold `checksums`.
    """

    uses_heuristic: bool = False
    fingerprint: str = ""
    is_finished: bool = False
    unshared: str = ""
    folded: str = ""


def checksums(symbols: Iterable[str]) -> str:
    """Returns a short stand-in for some symbols."""
    return " ".join(sorted({f"{zlib.crc32(symbol.encode()):08x}" for symbol in symbols}))


@dataclasses.dataclass(frozen=True, eq=False)
class Tuning:
    """The files of a project, by key, and its overrides."""

    files: dict[str, File] = dataclasses.field(default_factory=dict)
    overrides: dict[Site, Override] = dataclasses.field(default_factory=dict)

    def key_of(self, source: str) -> str:
        """Returns the key of the file at the absolute path `source`, as the plugin finds it."""
        parts = PurePosixPath(source).parts[1:]
        suffixes = ("/".join(parts[start:]) for start in range(len(parts)))
        return next((suffix for suffix in suffixes if suffix in self.files), "".join(parts[-1:]))

    def with_overrides(self, new: dict[Site, Override]) -> "Tuning":
        """Returns the tuning with `new` in place of the overrides that it covers."""
        by_callee: dict[str, list[Site]] = {}
        for key in new:
            by_callee.setdefault(key.callee, []).append(key)
        kept = {
            key: override
            for key, override in self.overrides.items()
            if not any(wider.covers(key) for wider in by_callee.get(key.callee, ()))
        }
        return dataclasses.replace(self, overrides=kept | new)


def file_keys(sources: Iterable[str]) -> dict[str, str]:
    """Returns a key for each absolute path, such that the longest key that fits it is its own.

    Of two files with one name, the one nearer the root gets the shorter key, so that no key holds
    the name of the project's own folder.
    """
    keys: dict[str, str] = {}
    by_name: dict[str, list[tuple[str, ...]]] = {}
    taken = Tuning()
    for source in sorted(set(sources), key=lambda path: (path.count("/"), path)):
        parts = PurePosixPath(source).parts[1:]
        found = taken.key_of(source)
        length = found.count("/") + 1 + (found in taken.files)
        namesakes = by_name.setdefault(parts[-1], [])
        while length < len(parts) and any(p[-length:] == parts[-length:] for p in namesakes):
            length += 1
        namesakes.append(parts)
        keys[source] = "/".join(parts[-length:])
        taken.files[keys[source]] = File()
    return keys
