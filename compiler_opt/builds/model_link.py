"""Linked size: the measure by which everything is judged."""

import collections
import dataclasses
import re
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from compiler_opt.binary import bitstream, objects, readers, wasm
from compiler_opt.support import errors
from compiler_opt.toolchain import process

OBJECTS, OUTPUT = "{objects}", "{output}"

_FLAGS = ("--gc-sections", "--print-gc-sections", "--no-demangle", "--threads=1")
_ELF = ("--icf=all", "--eh-frame-hdr", "--save-temps=prelink", "roots")
_AS_LIBRARY = (*_ELF, "-shared", "-Bsymbolic", "--version-script=exports")
# For code that is not position-independent, or that needs a hidden symbol from elsewhere.
_AS_IMAGE = (*_ELF, "-static", "--entry=0", "--unresolved-symbols=ignore-all", "--noinhibit-exec")
_AS_WASM = ("-flavor", "wasm", "--no-entry", "--allow-undefined", "--save-temps", "@wasm-roots")
_MAINS = ("main", "__main_argc_argv", "__main_void")
_REMOVED = re.compile(r"^removing unused section (\S+):\((.*)\)$", re.MULTILINE)
_TIMEOUT = 3600.0  # An LTO link does a whole program's code generation.


@dataclasses.dataclass(frozen=True)
class Sizes:
    """Sizes in bytes.

    Attributes:
        linked: Code, read-only data, unwind and exception tables and initialised data, linked.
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

    @property
    def takes_plugins(self) -> bool:
        """Whether this linker can load a pass plugin; wasm-ld cannot."""
        return self.flags != _AS_WASM

    def as_image(self) -> "Link":
        """Returns the link to try if this one fails."""
        return dataclasses.replace(self, flags=_AS_IMAGE) if self.takes_plugins else self


@dataclasses.dataclass(frozen=True)
class Output:
    """What a link made. An object is named by its position, or as "merged" under full LTO.

    Attributes:
        sections: The sizes that count.
        generated: The objects that LTO made.
        removed: The object and name of each section that nothing reached.
    """

    sections: collections.Counter[str]
    generated: dict[str, bytes]
    removed: set[tuple[str, str]]


def plan(contents: Sequence[objects.Contents], is_wasm: bool, may_be_program: bool) -> list[Link]:
    """Works out how to link a target's objects.

    Objects that define the same symbol, as several with a `main` do, go into separate links.

    Args:
        contents: What is in each object.
        is_wasm: Whether they are for WebAssembly.
        may_be_program: Whether a `main` makes this a program, which exports nothing else.
    """
    groups: list[tuple[list[int], dict[str, bool]]] = []
    for index, content in enumerate(contents):
        group = next((g for g in groups if g[1].keys().isdisjoint(content.strong_symbols)), None)
        if group is None:
            groups.append(group := ([], {}))
        group[0].append(index)
        group[1].update(content.strong_symbols)

    links = []
    for members, symbols in groups:
        mains = [name for name in _MAINS if may_be_program and name in symbols]
        # A static library may be built with every symbol hidden.
        roots = mains or [name for name, is_visible in symbols.items() if is_visible] or symbols
        links.append(Link(tuple(members), tuple(roots), _AS_WASM if is_wasm else _AS_LIBRARY))
    return links


def is_wasm(data: bytes) -> bool:
    """Returns whether an object, native or LTO, is for WebAssembly."""
    is_bitcode = data.startswith(bitstream.MAGIC)
    return bitstream.read_triple(data)[:4] == "wasm" if is_bitcode else data[:4] == wasm.MAGIC


def run(
    lld: Path,
    link: Link,
    data: Sequence[bytes],
    flags: Sequence[str] = (),
    env: Mapping[str, str] | None = None,
) -> Output:
    """Links some of the objects in `data`, with more `flags` and `env`."""
    with tempfile.TemporaryDirectory(prefix="compiler-opt-") as scratch:
        folder = Path(scratch)
        for index in link.members:
            (folder / f"{index}.o").write_bytes(data[index])
        quoted = [f'"{name}"' for name in link.roots]
        exported = f"global: {'; '.join(quoted)};" if quoted else ""
        (folder / "exports").write_text(f"{{ {exported} local: *; }};", "utf-8")
        (folder / "roots").write_text(f"EXTERN({' '.join(quoted)})", "utf-8")
        (folder / "wasm-roots").write_text(" ".join(f"--export={q}" for q in quoted), "utf-8")
        (folder / "inputs").write_text("\n".join(f"{index}.o" for index in link.members))
        command = [str(lld), *link.flags, *_FLAGS, *flags, "@inputs", "-o", "out"]
        try:
            said = process.run(command, cwd=folder, env=env, timeout=_TIMEOUT).stdout
        except errors.CommandError as error:
            raise errors.CommandError(f"the link failed: {error.reason}") from None
        return Output(
            collections.Counter(readers.section_sizes((folder / "out").read_bytes())),
            {object_name(path.name): path.read_bytes() for path in folder.glob("out.lto*.o")},
            {(object_name(file), section) for file, section in _REMOVED.findall(said)},
        )


def object_name(file: str) -> str:
    """Returns what `Output` calls the input, LTO module or LTO object that lld calls `file`."""
    stem = file.removesuffix(".o").rpartition(".")[2]
    return stem if stem.isdigit() else "merged"


def check_command(command: Sequence[str]) -> None:
    """Refuses a user's link command that has no place for the objects or the output."""
    if command and not (OBJECTS in command and OUTPUT in "".join(command)):
        raise errors.InputError(
            f"--link_command needs {OBJECTS} as a word of its own, and {OUTPUT}, as in "
            f"'clang++ {OBJECTS} -Wl,--gc-sections -o {OUTPUT}'."
        )


def run_command(
    command: Sequence[str], data: Sequence[bytes], env: Mapping[str, str] | None = None
) -> Output:
    """Runs a user's link command, in which `OBJECTS` and `OUTPUT` stand for scratch files."""
    with tempfile.TemporaryDirectory(prefix="compiler-opt-") as scratch:
        paths, output = [Path(scratch, f"{i}.o") for i in range(len(data))], Path(scratch, "out")
        for path, content in zip(paths, data, strict=True):
            path.write_bytes(content)
        words: list[str] = []
        for word in command:
            words += (
                list(map(str, paths)) if word == OBJECTS else [word.replace(OUTPUT, str(output))]
            )
        try:
            process.run(words, env=env, timeout=_TIMEOUT)
            return Output(
                collections.Counter(readers.section_sizes(output.read_bytes())), {}, set()
            )
        except errors.CommandError as error:
            problem = error.stderr.strip()[-2000:] or error.reason
        except (FileNotFoundError, ValueError):
            problem = f"it wrote no ELF or WebAssembly file to {OUTPUT}"
    raise errors.InputError(f"--link_command failed: {problem}\nMend the command.")
