"""The stored corpus: ml-compiler-opt's layout, plus who made it and what links together."""

import dataclasses
import functools
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from compiler_opt.binary import bitstream
from compiler_opt.corpus import frontend_flags, real_links
from compiler_opt.inlining import stages
from compiler_opt.project import arguments
from compiler_opt.support import errors, storage

DESCRIPTION = "corpus_description.json"
FORMAT_VERSION = 2
STACK_SIZES = "-fstack-size-section"

_FAMILIES = {r"i\d86": "x86", r"(arm|thumb)(?!64).*": "arm", r"arm64.*": "aarch64"}
_START_UP_BYTES = 20_000  # Starting clang takes as long as compiling this much bitcode.
_CURE = "Extract the corpus again with `compiler-opt corpus`."


def architecture(triple: str) -> str:
    """Returns the family of processors that a target triple is for."""
    name = triple.partition("-")[0]
    return next((family for rule, family in _FAMILIES.items() if re.fullmatch(rule, name)), name)


@dataclasses.dataclass(frozen=True)
class Target:
    """A library or program of the user's build: modules that link together.

    Attributes:
        project: The input that it came from.
        name: Its name in that build.
        assumed: True if the build did not show it, so that a whole input is one library.
    """

    project: str
    name: str
    assumed: bool


@dataclasses.dataclass(frozen=True)
class Module:
    """One translation unit, as bitcode from before inlining.

    Attributes:
        name: Its stem in the corpus, such as `lib/a.cc.o`.
        bitcode: The absolute path of the bitcode.
        flags: The arguments that compile it, without input and output.
        target: What it is linked into; the first, if it is in several binaries.
        as_built: Whether its flags are the build's own, and not those of the model link.
    """

    name: str
    bitcode: Path
    flags: tuple[str, ...] = dataclasses.field(hash=False)
    target: Target
    as_built: bool = False

    @functools.cached_property
    def work(self) -> int:
        """Stands for its compile time, in bytes of bitcode. Unlike a clock, it never varies."""
        return _START_UP_BYTES + self.bitcode.stat().st_size

    @functools.cached_property
    def lto(self) -> stages.LtoMode:
        """Is "thin" or "full" if its object is bitcode for an LTO link, and otherwise "none"."""
        return arguments.lto_of(self.flags) if "-emit-llvm-bc" in self.flags else "none"

    @property
    def triple(self) -> str:
        """Its target triple, or "" if unknown."""
        return frontend_flags.triple(self.flags)

    @property
    def architecture(self) -> str:
        """The family of processors that it is for."""
        return architecture(self.triple)

    @property
    def is_bare_metal(self) -> bool:
        """Whether it is for a processor without an operating system."""
        is_plain = re.search(r"-(none|elf|eabi|eabihf)$|-none-|-unknown-unknown$", self.triple)
        return bool(is_plain) and not re.search("linux|bsd|^wasm", self.triple)

    @property
    def is_thinlto_backend(self) -> bool:
        """Whether it is compiled with a ThinLTO index. There, clang loads no plugins."""
        return any(flag.startswith(frontend_flags.THINLTO_INDEX) for flag in self.flags)

    @property
    def link_flags(self) -> tuple[str, ...]:
        """What clang's driver would tell lld for an LTO link with this module's flags."""
        levels = [flag for flag in self.flags if flag in ("-O1", "-O3")]
        options = [f"--lto-O{level[2]}" for level in levels[-1:]]
        if "-target-cpu" in self.flags:
            options += ["-mllvm", f"-mcpu={self.flags[self.flags.index('-target-cpu') + 1]}"]
        if STACK_SIZES in self.flags:
            options += ["-mllvm", "-stack-size-section"]
        return tuple(options)

    def command(self, clang: Path, output: Path) -> list[str]:
        """Returns the command that compiles this module with clang's own heuristic."""
        return [str(clang), *self.flags, "-x", "ir", str(self.bitcode), "-o", str(output)]


@dataclasses.dataclass(frozen=True)
class Corpus:
    """Modules that are ready to compile.

    Attributes:
        modules: In link order.
        clang_version: Of the clang that made the bitcode, or "" if unknown.
        triple: The target triple of most modules, or "" if unknown.
        folders: Where it is stored.
        links: The build's own link of each target for which that is known.
        unextracted: How many more sources there were, for which there was no time.
        skipped: The sources that gave no module.
        is_chosen: Whether the user named its artifacts, so that the project may have others.
    """

    modules: tuple[Module, ...]
    clang_version: str = ""
    triple: str = ""
    folders: tuple[Path, ...] = ()
    links: Mapping[Target, real_links.RealLink] = dataclasses.field(default_factory=dict)
    unextracted: int = 0
    skipped: tuple[str, ...] = ()
    is_chosen: bool = False

    @functools.cached_property
    def members(self) -> dict[Target, list[Module]]:
        """The modules of each target, in link order."""
        by_bitcode = {module.bitcode: module for module in self.modules}
        found = {
            target: [by_bitcode[bitcode] for bitcode in link.modules.values()]
            for target, link in self.links.items()
        }
        for module in self.modules:
            if module.target not in self.links:
                found.setdefault(module.target, []).append(module)
        return found

    def only(self, targets: Sequence[Target]) -> "Corpus":
        """Returns the corpus of some of its targets."""
        homes = {module: target for target in targets[::-1] for module in self.members[target]}
        modules = (dataclasses.replace(m, target=homes[m]) for m in self.modules if m in homes)
        links = {target: link for target, link in self.links.items() if target in targets}
        return dataclasses.replace(self, modules=tuple(modules), links=links)

    @property
    def clang_major(self) -> int:
        """The LLVM release that made the bitcode, or 0 if unknown."""
        return int(self.clang_version.partition(".")[0] or 0)

    @property
    def lto(self) -> stages.LtoMode:
        """The LTO mode of the build."""
        return next((module.lto for module in self.modules if module.lto != "none"), "none")

    def with_flag(self, flag: str) -> "Corpus":
        """Returns the corpus with one more `-cc1` argument for each module."""
        modules = (dataclasses.replace(m, flags=(*m.flags, flag)) for m in self.modules)
        return dataclasses.replace(self, modules=tuple(modules))


def merge(corpora: Sequence[Corpus]) -> Corpus:
    """Joins corpora, keeping their projects apart even where two have one name."""
    modules: dict[Path, Module] = {}
    links: dict[Target, real_links.RealLink] = {}
    taken: set[str] = set()
    for number, corpus in enumerate(corpora, 1):
        renamed = {
            old: dataclasses.replace(old, project=f"{old.project}-{number}")
            for old in corpus.members
            if old.project in taken
        }
        new = [module for module in corpus.modules if module.bitcode not in modules]
        for module in new:
            target = renamed.get(module.target, module.target)
            modules[module.bitcode] = dataclasses.replace(module, target=target)
        links |= {renamed.get(t, t): link for t, link in corpus.links.items() if new}
        taken |= {target.project for target in corpus.members}
    newest = max((c for c in corpora if c.modules), key=lambda corpus: corpus.clang_major)
    return Corpus(
        tuple(modules.values()),
        newest.clang_version,
        newest.triple,
        tuple(folder for corpus in corpora for folder in corpus.folders),
        links,
        sum(corpus.unextracted for corpus in corpora),
        tuple(file for corpus in corpora for file in corpus.skipped),
        any(corpus.is_chosen for corpus in corpora),
    )


def save(folder: Path, corpus: Corpus) -> None:
    """Writes the description of `corpus`, whose files are already in `folder`."""
    targets = [
        {
            **dataclasses.asdict(target),
            "modules": [module.name for module in modules if module.target == target],
            "as_built": modules[0].as_built,
            "link": real_links.to_json(link, folder)
            if (link := corpus.links.get(target))
            else None,
        }
        for target, modules in corpus.members.items()
    ]
    description = {
        "modules": [module.name for module in corpus.modules],
        "has_thinlto": False,
        "compiler_opt": {
            "version": FORMAT_VERSION,
            "clang": corpus.clang_version,
            "triple": corpus.triple,
            "unextracted": corpus.unextracted,
            "skipped": corpus.skipped,
            "is_chosen": corpus.is_chosen,
            "targets": targets,
        },
    }
    storage.write_json(folder / DESCRIPTION, description)


def write_flags(path: Path, flags: Sequence[str]) -> None:
    """Writes a module's `.cmd` file."""
    storage.write(path, "\0".join(flags))


def read_flags(path: Path) -> tuple[str, ...]:
    """Reads a module's `.cmd` file."""
    return tuple(os.fsdecode(storage.read_bytes(path, 1 << 24)).rstrip("\0").split("\0"))


def load(folder: Path) -> Corpus:
    """Opens a corpus of ours or of ml-compiler-opt's."""
    path = folder / DESCRIPTION
    description = storage.read_json(path, _CURE)
    try:
        return _from_description(folder.absolute(), description)
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise errors.InputError(
            f"{path}: not a corpus description ({type(error).__name__}: {error}). {_CURE}"
        ) from None


def _from_description(folder: Path, description: dict[str, Any]) -> Corpus:
    path = folder / DESCRIPTION
    ours = description.get("compiler_opt", {"version": FORMAT_VERSION})
    storage.check_version(path, ours.get("version"), FORMAT_VERSION)
    targets: dict[str, Target] = {}
    as_built: set[str] = set()
    links = {}
    for entry in ours.get("targets", []):
        target = Target(str(entry["project"]), str(entry["name"]), bool(entry["assumed"]))
        targets |= dict.fromkeys(entry["modules"], target)
        as_built.update(entry["modules"] if entry.get("as_built") else ())
        if entry.get("link"):
            links[target] = real_links.from_json(target.name, entry["link"], folder)
    whole = Target(folder.resolve().name, folder.resolve().name, assumed=True)
    override = tuple(map(str, description.get("global_command_override", ())))
    if "<UNSPECIFIED>" in override:
        raise errors.InputError(
            f'{path}: "global_command_override" is still <UNSPECIFIED>. Replace that with '
            'clang\'s arguments, for example ["-c", "-Oz", "-fPIC"].'
        )
    if not isinstance(description["modules"], list) or not description["modules"]:
        raise errors.InputError(f"{path}: lists no modules. {_CURE}")

    modules = []
    for name in description["modules"]:
        stem = PurePosixPath(name)
        if stem.is_absolute() or ".." in stem.parts:
            raise errors.InputError(f"{path}: module {name} lies outside the corpus. {_CURE}")
        bitcode = folder / f"{name}.bc"
        if not bitcode.is_file():
            raise errors.InputError(f"{bitcode}: listed in {DESCRIPTION}, but missing. {_CURE}")
        index = folder / f"{name}.thinlto.bc" if description.get("has_thinlto") else None
        recorded = override or read_flags(folder / f"{name}.cmd")
        flags = frontend_flags.for_recompile(recorded, index, name in as_built)
        modules.append(Module(name, bitcode, flags, targets.get(name, whole), name in as_built))
    version = ours.get("clang") or bitstream.producer(storage.read_bytes(modules[0].bitcode)) or ""
    triple = str(ours.get("triple") or modules[0].triple)
    corpus = Corpus(
        tuple(modules),
        str(version),
        triple,
        (folder,),
        links,
        int(ours.get("unextracted", 0)),
        tuple(map(str, ours.get("skipped", ()))),
        bool(ours.get("is_chosen")),
    )
    if corpus.clang_major < 0 or not all(corpus.members.values()):
        raise ValueError(corpus.clang_version)
    return corpus
