"""The model link, which stands in where the real one is not known.

It is what a build that cares for size would do: lld drops what nothing reaches, and folds what is
identical. A library exports its strong symbols, and a program only `main`.
"""

import dataclasses
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from compiler_opt.binary import bitstream, wasm
from compiler_opt.builds import episodes, link_jobs
from compiler_opt.corpus import bitcode, store
from compiler_opt.project import link_words

_FLAGS = ("--gc-sections", "--no-demangle", "--threads=1")
_ELF = ("--icf=all", "--eh-frame-hdr", "roots")
_AS_LIBRARY = (*_ELF, "-shared", "-Bsymbolic", "--version-script=exports")
# For code that is not position-independent, or that needs a hidden symbol from elsewhere.
_AS_IMAGE = (*_ELF, "-static", "--entry=0", "--unresolved-symbols=ignore-all", "--noinhibit-exec")
_AS_WASM = ("-flavor", "wasm", "--no-entry", "--allow-undefined", "@wasm-roots")
_MAINS = ("main", "__main_argc_argv", "__main_void")

_NAME = r'@"?([\w.$]+)'
_WEAK = re.compile(
    rf"^(?:define weak(?:_odr)? (?!hidden)[^@]*{_NAME}|{_NAME}\"? = weak(?:_odr)? (?!hidden))", re.M
)
_USED = re.compile(r"^@llvm\.(?:compiler\.)?used = (.*)", re.MULTILINE)
_SECTION = re.compile(r'^(?:define |@).* section "([\w.$-]+)"', re.MULTILINE)
_NO_ROOT = re.compile(r"llvm\..*|\.text\.(startup|exit)|\.(preinit|init|fini)_array.*|\.[cd]tors.*")
_KINDS = ("text", "rodata", "data.rel.ro", "data")


class Marks(NamedTuple):
    """What a module's source says must stay, and its object no longer shows.

    Attributes:
        weak: The visible definitions that are weak on purpose, as explicit instantiations are.
        used: The functions and variables that are marked `used`.
        sections: Those that it names, for a linker script to keep.
    """

    weak: list[str]
    used: list[str]
    sections: list[str]


def marks(clang: Path, module: store.Module) -> Marks:
    """Reads a module's marks from its bitcode."""
    text = bitcode.as_text(clang, module.bitcode)
    return Marks(
        [function or variable for function, variable in _WEAK.findall(text)],
        [name for listed in _USED.findall(text) for name in re.findall(_NAME, listed)],
        [name for name in _SECTION.findall(text) if not _NO_ROOT.fullmatch(name)],
    )


def plan(
    compiled: Sequence[episodes.Episode],
    marked: Mapping[store.Module, Marks],
    may_be_program: bool,
    is_part: bool = False,
) -> list[link_jobs.Plan]:
    """Works out how to link a target's objects.

    Objects that define the same symbol, as several with a `main` do, go into separate links.

    Args:
        compiled: The objects.
        marked: The marks of their modules.
        may_be_program: Whether a `main` makes this a program, which exports nothing else.
        is_part: Whether the target has more objects, which may use the hidden symbols of these.
    """
    groups: list[tuple[list[store.Module], dict[str, bool]]] = []
    for episode in compiled:
        strong = episode.contents.strong_symbols
        group = next((g for g in groups if g[1].keys().isdisjoint(strong)), None)
        if group is None:
            groups.append(group := ([], {}))
        group[0].append(episode.module)
        group[1].update(strong)

    plans = []
    for modules, symbols in groups:
        mains = [name for name in _MAINS if may_be_program and name in symbols]
        exported = [name for name, is_visible in symbols.items() if is_visible or is_part]
        exported = exported or list(symbols)  # A static library may hide every symbol.
        exported += [name for module in modules for name in marked[module].weak]
        scripts = _scripts(list(dict.fromkeys(mains or exported)), [marked[m] for m in modules])
        plans.append(_plan(modules, scripts, _is_wasm(compiled[0].data)))
    return plans


def as_image(first_try: link_jobs.Plan) -> link_jobs.Plan:
    """Returns the link to try if this one fails."""
    job = first_try.job
    rest = job.command.words[1 + len(_AS_LIBRARY) :]
    command = dataclasses.replace(job.command, words=(link_jobs.LLD, *_AS_IMAGE, *rest))
    second = dataclasses.replace(first_try, job=dataclasses.replace(job, command=command))
    return first_try if job.is_wasm else second


def _is_wasm(data: bytes) -> bool:
    is_bitcode = data.startswith(bitstream.MAGIC)
    return bitstream.read_triple(data)[:4] == "wasm" if is_bitcode else data[:4] == wasm.MAGIC


def _scripts(roots: Sequence[str], marked: Sequence[Marks]) -> dict[str, str]:
    quoted = [f'"{name}"' for name in roots]
    kept = {section: [section] for one in marked for section in one.sections}
    if used := [name for one in marked for name in one.used]:
        kept |= {f".{kind}.used": [f".{kind}.{name}" for name in used] for kind in _KINDS}
    rules = " ".join(f'"{name}" : {{ KEEP(*({" ".join(parts)})) }}' for name, parts in kept.items())
    exported = f"global: {'; '.join(quoted)};" if quoted else ""
    return {
        "/exports": f"{{ {exported} local: *; }};",
        "/roots": f"EXTERN({' '.join(quoted)}) OVERWRITE_SECTIONS {{ {rules} }}",
        "/wasm-roots": " ".join(f"--export={name}" for name in quoted),
    }


def _plan(
    modules: Sequence[store.Module], scripts: dict[str, str], is_wasm: bool
) -> link_jobs.Plan:
    is_lto = any(module.lto != "none" for module in modules)
    places = {module: f"/{index}.o" for index, module in enumerate(modules)}
    texts = {**scripts, "/inputs": "\n".join(place[1:] for place in places.values())}
    flags = [*(_AS_WASM if is_wasm else _AS_LIBRARY), *_FLAGS]
    flags += modules[0].link_flags if is_lto else ()
    command = link_words.Command("/", (link_jobs.LLD, *flags, "@inputs", "-o", "out"), ())
    files = {path: text.encode() for path, text in texts.items()}
    return link_jobs.Plan(link_jobs.Job(command, "/out", files, {}, is_wasm, is_lto), places)
