"""Probes of a whole build, whose credit is read from the linked binary.

A shared function is one function here, however many modules emit it. So a flip can change its
calls in every module at once, which is the only way to learn whether its body can go.
"""

import collections
import dataclasses
from collections.abc import Collection, Iterable, Sequence

import numpy as np

from compiler_opt.advisor import advice
from compiler_opt.builds import linking
from compiler_opt.corpus import store
from compiler_opt.oracle import attribution, flipping
from compiler_opt.policy import model, tuning

_CALLS_THAT_PIN = 3  # With this many calls kept, flipping one will not remove the callee.


@dataclasses.dataclass(frozen=True)
class Probe(linking.Change):
    """A build to make, in which `flips` are carried out."""

    flips: Sequence[flipping.Flip]

    def effects(self, after: linking.Build | None) -> attribution.Effects:
        """Returns by how many linked bytes the flips grew the build; nothing if it failed."""
        before = self.start
        if not after:
            return {}
        if len(self.flips) == 1:
            return {frozenset({0}): after.sizes.linked - before.sizes.linked}
        old, new = _bodies(before), _bodies(after)
        changes: dict[str, float] = collections.defaultdict(float)
        for sign, bodies, others in ((-1, old, new), (1, new, old)):
            for (body, size), names in bodies.items():
                for name in names if (body, size) not in others else ():
                    changes[name] += sign * size / len(names)
        moved = before.functions.keys() ^ after.functions.keys()
        changed = {name: change for name, change in changes.items() if change}
        return attribution.attribute(
            self.flips, before.traces, after.traces, changed, moved, is_crowded=True
        )


class Decisions:
    """The decisions of a build that can sway its linked size, and the flips that they allow.

    Attributes:
        sites: Each decision. A shared caller's may be there once for each module.
        inlined: Its answer.
        observations: Its features.
        holders: The functions in the binary that hold its caller's body.
        is_kept: Whether its call is in the binary, and was not asked about again.
        places: Its file and line, if the module has debug information.
        modules: The module in whose compile it was made; None for the link stage of LTO.
        build: What they led to.
    """

    def __init__(self, build: linking.Build) -> None:
        self.build = build
        self.sites: list[tuning.Site] = []
        self.inlined: list[bool] = []
        self.is_kept: list[bool] = []
        self.places: list[str] = []
        self.modules: list[store.Module | None] = []
        self.holders: list[frozenset[str]] = []
        self._covered: dict[tuning.Site, list[int]] = collections.defaultdict(list)
        self._kept_calls: collections.Counter[str] = collections.Counter()
        self._flips: dict[tuple[tuning.Site, bool], flipping.Flip] = {}

        # Under LTO a body travels on from its module, so all stages make one graph.
        is_lto = any(output.generated for output in build.outputs)
        everywhere = flipping.Holders(build.traces if is_lto else [])
        modules = [*build.episodes, *[None] * len(build.link_traces)]
        parts, names = [], tuple[str, ...]()
        for module, trace in zip(modules, build.traces, strict=True):
            holders = everywhere if is_lto else flipping.Holders([trace])
            live = {
                caller: frozenset(
                    name
                    for name in holders.of(caller)
                    if name in build.functions and (is_lto or build.homes.get(name) == module)
                )
                for caller in {site.caller for site in trace.sites}
            }
            rows = [row for row, site in enumerate(trace.sites) if live[site.caller]]
            for row, inlined in zip(rows, trace.inlined[rows].tolist(), strict=True):
                site = trace.sites[row]
                at_link = [tuning.every_call_at_link(site.callee)] * site.at_link
                for key in (*site.override_keys(), *at_link):
                    self._covered[key].append(len(self.sites))
                is_last = site.at_link or not build.link_traces
                self.is_kept.append(not inlined and is_last and site.caller in live[site.caller])
                self._kept_calls[site.callee] += self.is_kept[-1]
                self.sites.append(site)
                self.inlined.append(inlined)
                self.places.append(trace.places[row])
                self.modules.append(module)
                self.holders.append(live[site.caller])
            if rows:
                names = trace.observations.names
                parts.append(trace.observations.values[rows])
        values = np.concatenate(parts) if parts else np.zeros((0, 0), np.int64)
        self.observations = model.Observations(names, values)
        column = self.observations.column
        self._can_go = _can_go(self.sites, self.observations)
        self._is_elsewhere = column("is_callee_avail_external").tolist()
        self._twins = collections.Counter((f.body, f.size) for f in build.functions.values())
        self._users: dict[str, set[str]] = collections.defaultdict(set)
        self._alike: dict[int | None, list[str]] = collections.defaultdict(list)
        self._bodies: dict[str, int] = {}
        self._folds = len(self._twins) < len(build.functions)
        for name, function in build.functions.items():
            self._alike[function.checksum].append(name)
            self._bodies[name] = self._bodies[function.symbol] = function.body
            for symbol in function.uses:
                self._users[symbol].add(name)

    def rows(self, modules: Collection[store.Module]) -> list[int]:
        """Returns the positions of the decisions that are about the functions of `modules`."""
        episodes = self.build.episodes
        functions = {name for m in modules if m in episodes for name in episodes[m].trace.bodies}
        return [
            row
            for row, module in enumerate(self.modules)
            if (module in modules if module else self.sites[row].caller in functions)
        ]

    def flip(self, key: tuning.Site, inline: bool) -> flipping.Flip:
        """Returns the flip that gives the answer `inline` to all that `key` covers."""
        if (key, inline) not in self._flips:
            changed = tuple(row for row in self._covered[key] if self.inlined[row] != inline)
            callers = frozenset(self.sites[row].caller for row in changed)
            reach = callers.union(*{self.holders[row] for row in changed})
            others = self._kept_calls[key.callee] - inline * len(changed)
            stays = others >= _CALLS_THAT_PIN and key.callee in self.build.functions
            callee = frozenset({key.callee})
            self._flips[key, inline] = flipping.Flip(
                {key: inline}, changed, reach if stays else reach | callee, callee
            )
        return self._flips[key, inline]

    def share(self, name: str) -> float:
        """Returns a function's part in its body, which the linker may have folded with others."""
        function = self.build.functions[name]
        return 1 / self._twins[function.body, function.size]

    def folds_with(self, new: advice.Rebuilt) -> set[str]:
        """Returns the functions of the binary that the linker would fold a new body with."""

        def bodies(names: Iterable[str]) -> set[int | str]:
            return {self._bodies.get(name, name) for name in names}

        alike = self._alike.get(new.checksum, []) if self._folds else []
        return {n for n in alike if bodies(new.calls) <= bodies(self.build.functions[n].uses)}

    def users(self, name: str) -> set[str] | None:
        """Returns the functions known to keep one in the binary; None if it stays regardless."""
        body, homes = self.build.functions.get(name), self.build.homes
        if not body or not self._can_go.get(name):
            return None
        users = self._users[body.symbol] - {name}
        # Another file may have a static function of this name.
        return {u for u in users if not body.is_local or homes.get(u) == homes.get(name)}

    def moves_body(self, key: tuning.Site, inline: bool) -> bool:
        """Returns whether a flip takes its callee's body out of the binary, or puts it in."""
        flip = self.flip(key, inline)
        if not inline:
            return not (key.callee in self.build.functions or self._is_elsewhere[flip.decisions[0]])
        # The traces lack the calls that a rule kept, and have some that were later deleted.
        if (users := self.users(key.callee)) is None or not users <= flip.reach:
            return False
        flipped = sum(self.is_kept[row] for row in flip.decisions)
        is_only_user = users == {key.caller} and key.occurrence < 0
        return is_only_user or self._kept_calls[key.callee] == flipped

    def modules_of(self, flip: flipping.Flip) -> set[store.Module]:
        """Returns the modules to compile again for `flip` to show in the binary."""
        return {module for row in flip.decisions if (module := self.modules[row])}

    def probe(
        self, linker: linking.Linker, policy: model.Decider, flips: Sequence[flipping.Flip]
    ) -> Probe:
        """Returns the probe of `flips`, for a build that `policy` and `linker` made."""
        wanted = set[store.Module]().union(*map(self.modules_of, flips))
        modules = [module for module in self.build.episodes if module in wanted]
        request = advice.Request(policy, flipping.overrides(flips))
        return Probe(linker, self.build, modules, request, flips)


def _bodies(build: linking.Build) -> dict[tuple[int, int], list[str]]:
    """Groups the functions that the linker folds into one."""
    groups = collections.defaultdict(list)
    for name, function in build.functions.items():
        groups[function.body, function.size].append(name)
    return groups


def _can_go(sites: Sequence[tuning.Site], seen: model.Observations) -> dict[str, bool]:
    """Returns, for each callee, whether it leaves the binary once nothing calls it."""

    def any_of(*kinds: str) -> model.Booleans:
        found: model.Booleans = seen.select([f"callee_is_{kind}" for kind in kinds]).any(axis=1)
        return found

    is_free = ~any_of("address_taken")
    can_go = (is_free & any_of("local", "linkonce")).tolist()
    # Under LTO the link stage comes last, and knows best.
    found = {site.callee: can for site, can in zip(sites, can_go, strict=True)}
    # ThinLTO must emit what other modules may call, but the linker drops it if none does.
    in_thin_link = seen.column("in_thin_link") != 0
    for rows, can in ((any_of("local", "weak", "hidden", "promoted"), True), (~is_free, False)):
        found |= {sites[row].callee: can for row in np.flatnonzero(in_thin_link & rows).tolist()}
    return found
