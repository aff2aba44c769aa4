"""Where a policy's build bypasses what the link does: a redirection, or a choice of memory."""

import collections
import functools
from collections.abc import Iterator, Set
from typing import NamedTuple

from compiler_opt.binary import elf
from compiler_opt.builds import linking, memories
from compiler_opt.inlining import features
from compiler_opt.policy import model

_LOCAL, _GLOBAL, _FUNC, _FILE = 0, 1, 2, 4
_OUTLINED = "OUTLINED_FUNCTION_"


class Breach(NamedTuple):
    """A change to the program: a sentence with a `{}` for each of some symbols."""

    text: str
    symbols: tuple[str, ...]


class _Code(NamedTuple):
    """An input section: its first function, and for a static one its file."""

    symbol: str
    file: str | None


class _Graph:
    """What the code of a build refers to, as the relocations of its objects show."""

    def __init__(self, build: linking.Build) -> None:
        self.layout = _layout(build)
        self.inlinable: set[str] = set()  # The symbols that the object which defines them uses.
        self.uses: dict[_Code, set[_Code]] = collections.defaultdict(set)
        self._leaders: dict[_Code, _Code] = {}
        kept = {f.symbol: set(f.uses) for f in build.functions.values() if f.is_shared}
        for data in build.natives:
            if data.startswith(elf.MAGIC):
                self._add(elf.File(data), kept)

    def _add(self, file: elf.File, survivors: dict[str, set[str]]) -> None:
        symbols = file.symbols()
        source = next((symbol.name for symbol in symbols if symbol.type == _FILE), "")
        codes = [_Code(s.name, source if s.binding == _LOCAL else None) for s in symbols]
        leaders: dict[int, _Code] = {}
        # The policy changes which static and inline functions there are, but no others.
        for index in sorted(range(len(symbols)), key=lambda i: (symbols[i].binding != _GLOBAL, i)):
            if symbols[index].type == _FUNC and symbols[index].section:
                leader = leaders.setdefault(symbols[index].section, codes[index])
                self._leaders[codes[index]] = leader
        for section, rows in file.relocations().items():
            if leader_here := leaders.get(section):
                for _, index, _ in rows:
                    symbol = symbols[index]
                    is_named = symbol.binding != _LOCAL or symbol.type == _FUNC
                    used = codes[index] if is_named else leaders.get(symbol.section)
                    # Of the copies of an inline function, only one is in the image.
                    own = survivors.get(leader_here.symbol) if leader_here.file is None else None
                    if used and (not own or used.symbol in own):
                        self.uses[leader_here].add(used)
                        self.inlinable.update([used.symbol] if symbol.section else [])

    def exits(self, redirected: Set[str]) -> dict[_Code, set[_Code]]:
        """Returns what each piece of live code uses that is redirected or in another memory."""
        found = {}
        for code in dict.fromkeys(self._leaders.values()):
            if here := self.layout.find(*code):
                found[code] = {
                    used
                    for used in self.uses[code]
                    if (used.symbol in redirected and used.file is None)
                    or (self.layout.find(*used) or here).memory != here.memory
                }
        return found

    def reaching(self, exits: dict[_Code, set[_Code]], target: _Code) -> set[_Code]:
        """Returns the code that comes to `target` as an exit, by way of no other exit."""
        found = {code for code, some in exits.items() if target in some}
        pending = list(found)
        while pending:
            for user, used in self._users[pending.pop()]:
                if user not in found and user in exits and used not in exits[user]:
                    found.add(user)
                    pending.append(user)
        return found

    @functools.cached_property
    def _users(self) -> dict[_Code, list[tuple[_Code, _Code]]]:
        users = collections.defaultdict(list)
        for user, some in self.uses.items():
            for used in some:
                users[self._leaders.get(used, used)].append((user, used))
        return users


@functools.lru_cache(maxsize=2)
def _layout(build: linking.Build) -> memories.Layout:
    return memories.Layout(build.outputs[0].data)


_graph = functools.lru_cache(maxsize=2)(_Graph)  # A search holds many builds against one.


def find(
    before: linking.Build, after: linking.Build, facts: model.LinkFacts, policy: model.LinkFacts
) -> list[Breach]:
    """Compares a policy's build with the heuristic's.

    Args:
        before: The heuristic's build.
        after: The policy's.
        facts: Those of the link, but for `not_redirected`.
        policy: What the policy knew. If that is less, even a call that has gone is a breach.
    """
    if before.kind == "model" or facts == model.LinkFacts():
        return []
    is_informed = policy.restricted_by(facts) == policy
    used_memories = {place.memory for b in (before, after) for place in _layout(b).places.values()}
    is_one_memory = all(one & other for one in used_memories for other in used_memories)
    if is_one_memory and (is_informed or not facts.redirected):
        return []
    old, new = _graph(before), _graph(after)
    found = [*_moved(old.layout, new.layout), *_overruled(after, old.layout, {*facts.redirected})]
    inlinable = old.inlinable | new.inlinable
    redirected = inlinable.intersection(facts.redirected)
    old_exits, new_exits = old.exits(redirected), new.exits(redirected)
    allowed = collections.defaultdict(set)
    for code, exits in old_exits.items():
        for used in exits:
            allowed[_lasting(used)].add(old.layout.find(*code))
    for code, exits in new_exits.items():
        here = new.layout.find(*code)
        for used in exits:
            is_new = not any(p and here and p.memory & here.memory for p in allowed[_lasting(used)])
            if is_new and used.symbol not in redirected:
                text = "{} now calls {}, which is in another memory"
                found.append(Breach(text, (code.symbol, used.symbol)))
    if not is_informed:
        targets = set[_Code]().union(*old_exits.values(), *new_exits.values())
        for target in (one for one in targets if _lasting(one).symbol in inlinable):
            was, now = old.reaching(old_exits, target), new.reaching(new_exits, target)
            why = "the link redirects" if target.symbol in redirected else "is in another memory"
            for code in (was ^ now) & old_exits.keys() & new_exits.keys():
                verb = "now calls" if code in now else "no longer calls"
                found.append(Breach(f"{{}} {verb} {{}}, which {why}", (code.symbol, target.symbol)))
    return sorted(set(found))


def _lasting(code: _Code) -> _Code:
    """The machine outliner numbers its functions anew in each build."""
    return code._replace(symbol=_OUTLINED) if code.symbol.startswith(_OUTLINED) else code


def _moved(old: memories.Layout, new: memories.Layout) -> Iterator[Breach]:
    for key in old.places.keys() & new.places.keys():
        was, now = old.places[key], new.places[key]
        if was.memory.isdisjoint(now.memory):
            yield Breach("{} has moved from {} to {}", (key[0], was.section, now.section))


def _overruled(
    build: linking.Build, layout: memories.Layout, redirected: Set[str]
) -> Iterator[Breach]:
    """Yields the inlinings of our own that matter, which other calls in a function would hide."""
    for trace in build.traces:
        if features.DEFAULT_DECISION not in trace.observations.names:
            continue
        file = trace.source.rpartition("/")[2]
        clangs = trace.observations.column(features.DEFAULT_DECISION).tolist()
        for site, ours, theirs in zip(trace.sites, trace.inlined.tolist(), clangs, strict=True):
            if ours == bool(theirs):
                continue
            caller, callee = symbols = tuple(name.partition("@")[0] for name in site[:2])
            here = layout.find(caller, file if "@" in site.caller else None)
            there = layout.find(callee, file if "@" in site.callee else None)
            verb = "no longer calls" if ours else "now calls"
            if site.callee in redirected:
                yield Breach(f"{{}} {verb} {{}}, which the link redirects", symbols)
            elif ours and here and there and here.memory != there.memory:
                yield Breach(f"{{}} {verb} {{}}, which is in another memory", symbols)
