"""Where flips are tried: in one module's object, or in a linked target."""

import abc
import dataclasses
import functools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from compiler_opt.advisor import advice
from compiler_opt.builds import episodes, linking, memory
from compiler_opt.corpus import store
from compiler_opt.inlining import stages
from compiler_opt.labels import table
from compiler_opt.oracle import link_probes, measuring, sharing
from compiler_opt.policy import model, tuning


class Decision(NamedTuple):
    """One decision of a compile or a link."""

    trace: advice.Trace
    row: int

    @property
    def site(self) -> tuning.Site:
        """Its name."""
        return self.trace.sites[self.row]


class Situation(abc.ABC):
    """Code as a policy has built it.

    Attributes:
        policy: Gave the answers.
        compiled: The modules. One whose object is the heuristic's has no decisions.
        traces: The decisions of the compiles and of the link.
        size: Its bytes.
        scope: Names it alike whatever the policy.
    """

    policy: model.Policy
    compiled: Sequence[episodes.Episode]
    traces: Sequence[advice.Trace]
    size: int
    scope: tuple[str, str]

    @abc.abstractmethod
    def module_of(self, decision: Decision) -> store.Module | None:
        """Returns the module whose code a decision is about, unless the heuristic compiled it."""

    def facts(self) -> list[str | bytes]:
        """Returns all that a measurement rests on, but for the compiler and the policy."""
        found: list[str | bytes] = [repr((self.scope, self.size))]
        for episode in self.compiled:
            found += [episode.module.name, memory.module_key(episode.module), episode.data]
        return [*found, *(trace.inlined.tobytes() for trace in self.traces)]

    def stage(self, at_link: bool) -> stages.AnyStage:
        """Returns the stage of its compiles, or of its link."""
        mode = store.Corpus(tuple(episode.module for episode in self.compiled)).lto
        return stages.stage(mode, "link" if at_link else "compile") or "no-lto"

    def has_network(self, at_link: bool) -> bool:
        """Returns whether the network has a say in the compiles, or in the link."""
        stage = self.stage(at_link)
        return self.policy.acts_in(self._triple, None if stage == "no-lto" else stage)

    def describe(self, decision: Decision) -> dict[str, object]:
        """Returns the columns of a label that say where a decision was made."""
        site, module = decision.site, self.module_of(decision)
        return {
            **self._common[site.at_link],
            "module": table.text(module.name) if module else None,
            "caller": site.caller,
            "callee": site.callee,
        }

    @functools.cached_property
    def _triple(self) -> str:
        return self.compiled[0].module.triple

    @functools.cached_property
    def _common(self) -> list[dict[str, object]]:
        target = self.compiled[0].module.target
        names = {"project": target.project, "target": target.name, "triple": self._triple}
        both = {
            **{column: table.text(name) for column, name in names.items()},
            "processor": stages.family(self._triple),
            "level": self.policy.origin.level,
            "size": self.size,
        }
        return [{**both, "stage": self.stage(at_link)} for at_link in (False, True)]


@dataclasses.dataclass(eq=False)
class InModule(Situation):
    """One module's object.

    Attributes:
        shares: How much of a change reaches the binary, by one reckoning or a blend of several.
    """

    episode: episodes.Episode
    policy: model.Policy
    shares: Mapping[sharing.Shares, float] = dataclasses.field(default_factory=dict)

    def __post_init__(self) -> None:
        module = self.episode.module
        self.compiled, self.traces = [self.episode], [self.episode.trace]
        self.size, self.scope = self.episode.contents.size, (module.target.project, module.name)

    def module_of(self, decision: Decision) -> store.Module | None:
        """See `Situation.module_of`."""
        return self.episode.module

    def facts(self) -> list[str | bytes]:
        """See `Situation.facts`."""
        return [*super().facts(), *(f"{one.key} {part}" for one, part in self.shares.items())]


@dataclasses.dataclass(eq=False)
class InBuild(Situation):
    """A target that `linker` has linked."""

    linker: linking.Linker
    build: linking.Build
    policy: model.Policy

    def __post_init__(self) -> None:
        self.compiled, self.traces = list(self.build.episodes.values()), self.build.traces
        target = self.compiled[0].module.target
        self.size, self.scope = self.build.sizes.linked, (target.project, target.name)
        self._by_source = {e.trace.source: e.module for e in self.compiled if e.trace.source}
        self._by_function = {n: e.module for e in self.compiled[::-1] for n in e.trace.bodies}

    @functools.cached_property
    def decisions(self) -> link_probes.Decisions:
        """Its inlining decisions."""
        return link_probes.Decisions(self.build)

    @property
    def work(self) -> int:
        """About how much code the policy's own modules put into the binary."""
        build, ours = self.build, set(self._by_source.values())
        homes = self._by_function if build.link_traces else build.homes
        return measuring.work(build, [name for name in build.functions if homes.get(name) in ours])

    def module_of(self, decision: Decision) -> store.Module | None:
        """See `Situation.module_of`."""
        if decision.site.at_link:
            return self._by_function.get(decision.site.caller)
        return self._by_source.get(decision.trace.source)

    def facts(self) -> list[str | bytes]:
        """See `Situation.facts`."""
        kept = sorted((name, function.size) for name, function in self.build.functions.items())
        return [*super().facts(), repr(kept)]
