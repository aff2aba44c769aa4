"""Builds: the modules of one target, compiled and really linked."""

import collections
import contextlib
import dataclasses
from collections.abc import Mapping, Sequence

from compiler_opt.advisor import advice, deploy, plugin_route
from compiler_opt.binary import objects, readers
from compiler_opt.builds import episodes, model_link
from compiler_opt.corpus import store
from compiler_opt.support import errors

Episodes = Mapping[store.Module, episodes.Episode]


@dataclasses.dataclass(frozen=True, eq=False)
class Build:
    """A linked target.

    Attributes:
        episodes: Its modules, in link order.
        link_traces: Under LTO, the decisions that the link step made.
        sizes: Its size.
        sections: The parts of its linked size.
        functions: Those that are in the binary, named as the traces name them.
        homes: The module whose copy of each of those was kept; under LTO, unknown.
    """

    episodes: Episodes
    link_traces: Sequence[advice.Trace]
    sizes: model_link.Sizes
    sections: Mapping[str, int]
    functions: Mapping[str, objects.Function]
    homes: Mapping[str, store.Module]

    @property
    def traces(self) -> list[advice.Trace]:
        """The decisions of every step."""
        return [*(episode.trace for episode in self.episodes.values()), *self.link_traces]


class Linker:
    """Links one target, in the very same way whatever policy made the objects.

    Attributes:
        first: The build from which the way to link was worked out.
    """

    def __init__(
        self,
        compiler: episodes.Compiler,
        compiled: Sequence[episodes.Episode],
        request: advice.Request | None,
        may_be_program: bool = False,
        command: Sequence[str] = (),
    ) -> None:
        """Links `compiled`, or raises `CommandError`.

        Args:
            compiler: Has the linker and the plugin.
            compiled: The target's modules, in link order.
            request: As for `link`.
            may_be_program: False if these are only some of the target's modules. A part of a
                program is linked as a library, since `main` would reach little of it.
            command: The user's own link command, if any.
        """
        self._compiler = compiler
        self._command = command
        self._is_lto = any(episode.module.lto != "none" for episode in compiled)
        self._flags = compiled[0].module.link_flags if self._is_lto else ()
        contents = [episode.contents for episode in compiled]
        self._links = model_link.plan(
            contents, model_link.is_wasm(compiled[0].data), may_be_program
        )
        by_module = {episode.module: episode for episode in compiled}
        try:
            self.first = self.link(by_module, request)
        except errors.CommandError:
            self._links = [one.as_image() for one in self._links]
            self.first = self.link(by_module, request)

    def link(self, compiled: Episodes, request: advice.Request | None) -> Build:
        """Links the target. Under LTO, the link step follows `request`; for None, the heuristic."""
        advisor, data = self._compiler.advisor, [episode.data for episode in compiled.values()]
        can_advise = self._is_lto and self._links[0].takes_plugins
        plugin = advisor.library if isinstance(advisor, plugin_route.PluginAdvisor) else None
        tally = _Tally(list(compiled.values()))
        for one in self._links[: 1 if self._command else None]:
            with contextlib.ExitStack() as stack:
                env: dict[str, str] = {}
                traces: list[advice.Trace] = []
                if request and plugin and can_advise:
                    env, traces = stack.enter_context(plugin_route.serving(request))
                if self._command:
                    extra = [deploy.link_flag(plugin)] if env and plugin else []
                    output = model_link.run_command([*self._command, *extra], data, env)
                else:
                    extra = [f"--load-pass-plugin={plugin}"] if env else []
                    lld = self._compiler.clang.lld()
                    output = model_link.run(lld, one, data, [*self._flags, *extra], env)
            tally.add(range(len(data)) if self._command else one.members, output, traces)
        sizes = model_link.Sizes(
            tally.sections.total(), tally.objects, tally.sections[objects.CODE]
        )
        return Build(compiled, tally.traces, sizes, tally.sections, tally.functions, tally.homes)


class _Tally:
    """Adds up the links of one target."""

    def __init__(self, compiled: Sequence[episodes.Episode]) -> None:
        self._compiled = compiled
        self.sections: collections.Counter[str] = collections.Counter()
        self.objects = 0
        self.traces: list[advice.Trace] = []
        self.functions: dict[str, objects.Function] = {}
        self.homes: dict[str, store.Module] = {}

    def add(
        self, members: Sequence[int], output: model_link.Output, traces: list[advice.Trace]
    ) -> None:
        self.sections += output.sections
        self.traces += traces
        trace_of = {model_link.object_name(trace.module): trace for trace in traces}
        parts: list[tuple[str, objects.Contents, store.Module | None]] = [
            (str(i), self._compiled[i].contents, self._compiled[i].module) for i in members
        ]
        for name, data in sorted(output.generated.items()):
            trace = trace_of.get(name, advice.NO_DECISIONS)
            parts.append((name, episodes.named(readers.read(data), trace, name), None))
        seen: set[str] = set()
        for part, contents, module in parts:
            self.objects += contents.size
            for name, function in contents.functions.items():
                if name not in seen and (part, function.section) not in output.removed:
                    self.functions[name] = function
                    if module:
                        self.homes[name] = module
            seen.update(contents.functions)  # The linker keeps the first copy.


@dataclasses.dataclass(frozen=True)
class Change:
    """A build to make: `start`, with `modules` compiled again as `request` says."""

    linker: Linker
    start: Build
    modules: Sequence[store.Module]
    request: advice.Request
