"""Linked size: the measure by which everything is judged."""

import dataclasses
import tempfile
from collections.abc import Sequence
from pathlib import Path

from compiler_opt import errors
from compiler_opt.toolchain import elf, objects, process

_FLAGS = ("--gc-sections", "--icf=all", "--eh-frame-hdr", "--threads=1")
_AS_LIBRARY = ("-shared", "-Bsymbolic", "--version-script=exports")
# For code that is not position-independent, or that needs a hidden symbol from elsewhere.
_AS_IMAGE = ("-static", "--entry=0", "--unresolved-symbols=ignore-all", "--noinhibit-exec")


@dataclasses.dataclass(frozen=True)
class Sizes:
    """Sizes in bytes.

    Attributes:
        linked: Code, read-only data, unwind and exception tables and initialised data, linked.
        objects: The same sections in the object files.
        text: The code alone, linked.
    """

    linked: int = 0
    objects: int = 0
    text: int = 0

    def __add__(self, other: "Sizes") -> "Sizes":
        return Sizes(
            self.linked + other.linked, self.objects + other.objects, self.text + other.text
        )


@dataclasses.dataclass(frozen=True)
class Link:
    """One run of the linker, fixed so that it is the same for every policy.

    Attributes:
        members: Positions in the target's list of objects.
        roots: The symbols to keep, with all that they reach.
        flags: The kind of output.
    """

    members: tuple[int, ...]
    roots: tuple[str, ...]
    flags: tuple[str, ...]


def plan(
    lld: Path, data: Sequence[bytes], contents: Sequence[objects.Contents], may_be_program: bool
) -> tuple[list[Link], Sizes]:
    """Works out how to link a target's objects, and measures them that way.

    Objects that define the same symbol, as several with a `main` do, go into separate links.

    Args:
        lld: The linker.
        data: The objects.
        contents: What is in each.
        may_be_program: Whether a `main` makes this a program, which exports nothing else.
    """
    groups: list[tuple[list[int], dict[str, bool]]] = []
    for index, content in enumerate(contents):
        group = next((g for g in groups if g[1].keys().isdisjoint(content.strong_symbols)), None)
        if group is None:
            groups.append(group := ([], {}))
        group[0].append(index)
        group[1].update(content.strong_symbols)

    links, sizes = [], Sizes()
    for members, symbols in groups:
        if may_be_program and "main" in symbols:
            roots = ["main"]
        else:  # A static library may be built with every symbol hidden.
            roots = [name for name, is_visible in symbols.items() if is_visible] or list(symbols)
        link = Link(tuple(members), tuple(roots), _AS_LIBRARY)
        try:
            sizes += measure(lld, link, data)
        except errors.CommandError:
            link = dataclasses.replace(link, flags=_AS_IMAGE)
            sizes += measure(lld, link, data)
        links.append(link)
    return links, sizes


def measure(lld: Path, link: Link, data: Sequence[bytes]) -> Sizes:
    """Links some of the objects in `data` and measures the result."""
    with tempfile.TemporaryDirectory(prefix="compiler-opt-") as scratch:
        folder = Path(scratch)
        for index in link.members:
            (folder / f"{index}.o").write_bytes(data[index])
        quoted = [f'"{name}"' for name in link.roots]
        exported = f"global: {'; '.join(quoted)};" if quoted else ""
        (folder / "exports").write_text(f"{{ {exported} local: *; }};", "utf-8")
        (folder / "roots").write_text(f"EXTERN({' '.join(quoted)})", "utf-8")
        (folder / "inputs").write_text("\n".join(f"{index}.o" for index in link.members))
        try:
            process.run([lld, *_FLAGS, *link.flags, "@inputs", "roots", "-o", "out"], cwd=folder)
        except errors.CommandError as error:
            raise errors.CommandError(f"the link failed: {error.reason}") from None
        linked, text = elf.section_sizes((folder / "out").read_bytes())
    return Sizes(linked, sum(elf.section_sizes(data[index])[0] for index in link.members), text)
