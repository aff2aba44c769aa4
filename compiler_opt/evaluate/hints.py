"""What a build would save with other flags of its own, measured with clang's heuristic."""

import contextlib
import dataclasses
import re
from collections.abc import Sequence

from compiler_opt.binary import roots
from compiler_opt.builds import building, session
from compiler_opt.corpus import selection, store
from compiler_opt.evaluate import levers
from compiler_opt.report import text
from compiler_opt.support import console, errors
from compiler_opt.toolchain import demangle


@dataclasses.dataclass(frozen=True)
class Hint:
    """Flags that the build lacks.

    Attributes:
        lever: What they do.
        saved: The linked bytes that they save alone.
        total: The same, along with all better hints; None if they do not build together.
        risk: What may break.
        compile: The flags to add to each compile.
        link: The flags to add to the link, as its program takes them.
        flags: All of those.
    """

    lever: str
    saved: int
    total: int | None
    risk: str
    compile: Sequence[str]
    link: Sequence[str]
    flags: Sequence[str]

    @property
    def line(self) -> str:
        """What to add to the build."""
        parts = {"CFLAGS": self.compile, "LDFLAGS": self.link}
        return "; ".join(f"{name} += {' '.join(some)}" for name, some in parts.items() if some)


@dataclasses.dataclass(frozen=True)
class Advice:
    """The hints, best first, and a warning of each flag that would spoil the binary."""

    hints: Sequence[Hint] = ()
    warnings: Sequence[str] = ()

    def to_json(self) -> dict[str, object]:
        """Returns the keys that `--json` has for it."""
        hints = [dataclasses.asdict(hint) for hint in self.hints]
        return {"advice": hints, "unsafe_flags": list(self.warnings)}

    def lines(self) -> list[str]:
        """Returns it for a terminal."""
        rows = [
            (h.lever, f"{h.saved:,}", "n/a" if h.total is None else f"{h.total:,}", h.risk, h.line)
            for h in self.hints
        ]
        heading = (
            "\nAdvice: these flags save bytes without a policy, but can change the program. "
            "The total includes the rows above."
        )
        table = text.table([("", "Alone", "Total", "Risk", "Add"), *rows], prose=2)
        return [heading, table] * bool(rows) + [*self.warnings]

    def sentences(self) -> list[str]:
        """Returns it for a list of notes."""
        return [
            f"Advice: {h.line} saves {h.saved:,} bytes without a policy. Risk: {h.risk.lower()}."
            for h in self.hints
        ] + [*self.warnings]


def measure(builder: building.Builder, setup: session.Setup) -> Advice:
    """Builds with each lever that is missing, and then with more and more of those that help."""
    if builder.link_command or builder.corpus.members.keys() != builder.corpus.links.keys():
        return Advice()  # The model link has them all, and a given link is not ours to change.
    has_sources = not any((path / store.DESCRIPTION).exists() for path in setup.inputs)
    with contextlib.ExitStack() as stack:
        trials, alone = _Trials(builder, setup, stack), {}
        for spellings in levers.missing(builder):
            for lever in (one for one in spellings if one.recompile or has_sources):
                console.note(f"Trying other flags: {lever.name}. --no_advice skips that.")
                if (saved := trials.saving([lever])) is not None:
                    alone[lever] = saved
                    break
        program = next(iter(builder.corpus.links.values())).command.words[0]
        flags = {lever: (*lever.compiling, *lever.linking(program)) for lever in alone}
        hints, pulled = list[Hint](), list[levers.Lever]()
        for lever, saved in sorted(alone.items(), key=lambda item: -item[1]):
            with_fewer = (alone[one] for one in alone if {*flags[one]} < {*flags[lever]})
            if saved > max([0, *with_fewer]):
                total = trials.saving([*pulled, lever]) if pulled else saved
                pulled += [lever] * (total is not None)
                words = lever.compiling, lever.linking(program), [*dict.fromkeys(flags[lever])]
                hints.append(Hint(lever.name, saved, total, lever.risk, *words))
    return Advice(hints, [*trials.warnings.values()])


class _Trials:
    """Builds with levers, and notes what they would spoil."""

    def __init__(
        self, builder: building.Builder, setup: session.Setup, stack: contextlib.ExitStack
    ) -> None:
        self.warnings: dict[tuple[str, ...], str] = {}
        self._builder, self._setup, self._stack = builder, setup, stack
        self._by_source_flags: dict[tuple[str, ...], building.Builder] = {(): builder}

    def saving(self, some: Sequence[levers.Lever]) -> int | None:
        """Returns the linked bytes that they save together, or None if they do not work."""
        try:
            start = self._extracted(tuple(f for s in some if not s.recompile for f in s.compiling))
            other = start.with_corpus(levers.applied(some, start.corpus))
            saved = _size(self._builder) - _size(other)
        except errors.Error as error:
            console.note(f"It does not build so: {str(error).splitlines()[0]}")
            return None
        if lost := self._lost(other):
            self.warnings.setdefault(
                lost,
                f"Warning: {some[-1].name} would make the binary lose {selection.listing(lost)}, "
                "which no code refers to, so it has no figure. If that is needed, give it "
                "__attribute__((used)) and KEEP it in the linker script. Then measure again.",
            )
        return None if lost else saved

    def _extracted(self, flags: tuple[str, ...]) -> building.Builder:
        if flags not in self._by_source_flags:
            old = self._setup.extraction
            extraction = dataclasses.replace(old, cflags=(*old.cflags, *flags))
            setup = dataclasses.replace(self._setup, extraction=extraction)
            self._by_source_flags[flags] = self._stack.enter_context(session.start(setup))
        return self._by_source_flags[flags]

    def _lost(self, other: building.Builder) -> tuple[str, ...]:
        found = []
        for target, linker in self._builder.baseline.items():
            before, after = linker.first, other.baseline[target].first
            words = " ".join(self._builder.corpus.links[target].command.words)
            images = before.outputs[0].data, after.outputs[0].data
            is_rooted = re.search(levers.COLLECTS, words) and ".dynsym" not in before.sections
            found += roots.lost(before.natives, *images, bool(is_rooted))
        return tuple(demangle.demangled(other.clang, found).values())


def _size(builder: building.Builder) -> int:
    return sum(linker.first.sizes.linked for linker in builder.baseline.values())
