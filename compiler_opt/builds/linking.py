"""Builds: the modules of one target, compiled and really linked."""

import collections
import dataclasses
import functools
import re
from collections.abc import Mapping, Sequence
from typing import Literal

from compiler_opt.advisor import advice
from compiler_opt.binary import image, objects, readers
from compiler_opt.binary.image import Image
from compiler_opt.builds import episodes, link_jobs, regions, survivors, undefined
from compiler_opt.corpus import store
from compiler_opt.policy import model, options
from compiler_opt.project import tasks
from compiler_opt.support import errors

# The build's own link, the one that the user gave, or our stand-in.
LinkKind = Literal["build", "given", "model"]
Episodes = Mapping[store.Module, episodes.Episode]


@dataclasses.dataclass(frozen=True)
class Sizes:
    """Sizes in bytes.

    Attributes:
        linked: All that is loaded and has contents. A model link leaves out what only serves
            dynamic linking.
        objects: The same sections in the object files; under LTO, in those that the link makes.
        text: The code alone, linked.
    """

    linked: int = 0
    objects: int = 0
    text: int = 0

    def __add__(self, other: "Sizes") -> "Sizes":
        return Sizes(
            self.linked + other.linked, self.objects + other.objects, self.text + other.text
        )


@dataclasses.dataclass(frozen=True, eq=False)
class Build:
    """A linked target.

    Attributes:
        episodes: Its modules, in link order.
        link_traces: Under LTO, the decisions that the link stage made.
        sizes: Its size.
        sections: The parts of its linked size.
        functions: Those that are in the binary, named as the traces name them.
        homes: The module whose copy of each of those was kept; under LTO, unknown.
        kind: The link that made it.
        outputs: What that link made; a model link may take several runs of the linker.
        link_takes_plugin: Whether that link inlines, and a policy can reach it there.
        fit: Whether it fits its memory. Only where a linker's `first` does not can another not.
    """

    episodes: Episodes
    link_traces: Sequence[advice.Trace]
    sizes: Sizes
    sections: Mapping[str, int]
    functions: Mapping[str, objects.Function]
    homes: Mapping[str, store.Module]
    kind: LinkKind
    outputs: Sequence[link_jobs.Output]
    link_takes_plugin: bool = False
    fit: regions.Fit = dataclasses.field(default_factory=regions.Fit)

    @functools.cached_property
    def image(self) -> Image | None:
        """The linked file, unless it is only a model."""
        return None if self.kind == "model" else image.read(self.outputs[0].data)

    @property
    def natives(self) -> list[bytes]:
        """The objects with machine code that we gave the linker, and those that LTO made."""
        ours = [episode.data for module, episode in self.episodes.items() if module.lto == "none"]
        return [*ours, *(data for output in self.outputs for data in output.generated)]

    @property
    def traces(self) -> list[advice.Trace]:
        """The decisions of every stage."""
        return [*(episode.trace for episode in self.episodes.values()), *self.link_traces]


class Linker:
    """Links one target, in the very same way whatever policy made the objects.

    Attributes:
        is_lto: Whether the link generates the code.
        takes_plugin: Whether a policy reaches that link stage.
        first: The build of the objects that it was made with.
    """

    def __init__(
        self,
        compiler: episodes.Compiler,
        kind: LinkKind,
        plans: Sequence[link_jobs.Plan],
        compiled: Episodes,
        request: advice.Request | None,
    ) -> None:
        """Links `compiled` as `link` does."""
        self._compiler = compiler
        self._kind = kind
        self._plans = plans
        self._room = regions.Room(compiler)
        self._first_job = _job(plans[0], compiled)
        self.is_lto = any(plan.job.is_lto for plan in plans)
        self.takes_plugin = (
            self.is_lto
            and compiler.advisor.route == "plugin"
            and link_jobs.takes_plugins(self._first_job, compiler.clang)
        )
        self.first = self._link(compiled, request)

    @functools.cached_property
    def is_lld(self) -> bool:
        """Whether it is the user's own link by clang's `ld.lld`, which gets a policy's options."""
        job, clang = self._first_job, self._compiler.clang
        try:
            is_own = self._kind != "model" and not job.is_wasm
            return is_own and f"LLD {clang.major}." in link_jobs.banner(job, clang)
        except errors.CommandError:  # A script of the user's need not know the question.
            return False

    def allows(self, option: str) -> bool:
        """Returns whether an option of lld suits every task, and overrules nothing of the link."""
        job = self._first_job
        if option.startswith("--icf"):  # A partial link takes the same flags, and refuses it.
            clash = re.compile(r"(-Wl,(.*,)?)?(--?icf\b.*|-r|--relocatable)")
            return not any(clash.fullmatch(w) for c in (job.command, *job.tasks) for w in c.words)
        start = "" if tasks.is_linker(job.command.words[0]) else "-Wl,(.*,)?"
        return not any(re.fullmatch(rf"{start}-O\d(,.*)?", word) for word in job.command.words)

    def link(self, compiled: Episodes, request: advice.Request | None) -> Build:
        """Links the target, or raises `CommandError`.

        Under LTO, the link stage follows `request`; for None, the heuristic. A symbol that
        `first` did not leave undefined is a failure, even if the linker accepts it.
        """
        build = self._link(compiled, request)
        undefined.check(*([output.data for output in one.outputs] for one in (self.first, build)))
        return build

    def traces(self, compiled: Episodes, request: advice.Request) -> list[advice.Trace]:
        """Links only for what an LTO link stage records, or raises `CommandError`."""
        outputs = (self._room.link(_job(plan, compiled), request)[0] for plan in self._plans)
        return [trace for output in outputs for trace in output.traces]

    def _link(self, compiled: Episodes, request: advice.Request | None) -> Build:
        sections: collections.Counter[str] = collections.Counter()
        functions: dict[str, objects.Function] = {}
        homes: dict[str, store.Module] = {}
        outputs, object_bytes, fit = [], 0, regions.Fit()
        policy = request.policy if request else None
        more = options.for_lld(policy.options.chosen) if isinstance(policy, model.Policy) else []
        more = more if more and self.is_lld else []
        for plan in self._plans:
            job = link_jobs.with_options(_job(plan, compiled), *more)
            output, fit = self._room.link(job, request if self.takes_plugin else None)
            try:
                sections += self._sections(output.data)
            except ValueError:
                raise errors.CommandError("the link wrote no ELF or WebAssembly file") from None
            parts = list(survivors.parts([compiled[module] for module in plan.places], output))
            kept, their_homes = survivors.find(parts, image.functions(output.data, output.link_map))
            functions, homes = functions | kept, homes | their_homes
            object_bytes += sum(contents.size for contents, _ in parts)
            outputs.append(output)
        sizes = Sizes(sections.total(), object_bytes, sections[objects.CODE])
        traces = [trace for output in outputs for trace in output.traces]
        kind, takes_plugin = self._kind, self.takes_plugin
        return Build(
            compiled, traces, sizes, sections, functions, homes, kind, outputs, takes_plugin, fit
        )

    def _sections(self, data: bytes) -> collections.Counter[str]:
        if self._kind == "model":
            return collections.Counter(readers.section_sizes(data))
        return image.read(data).sections


def _job(plan: link_jobs.Plan, compiled: Episodes) -> link_jobs.Job:
    ours = {place: compiled[module].data for module, place in plan.places.items()}
    return dataclasses.replace(plan.job, files={**plan.job.files, **ours})


@dataclasses.dataclass(frozen=True)
class Change:
    """A build to make: `start`, with `modules` compiled again as `request` says."""

    linker: Linker
    start: Build
    modules: Sequence[store.Module]
    request: advice.Request


@dataclasses.dataclass(frozen=True)
class Inquiry:
    """Questions about one stage of `build`: the compile of `module`, or for None the LTO link."""

    linker: Linker
    build: Build
    module: store.Module | None
    request: advice.Request
