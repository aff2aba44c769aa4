"""The stored corpus: ml-compiler-opt's layout, plus who made it and what links together."""

import dataclasses
import functools
import os
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from compiler_opt.binary import bitstream
from compiler_opt.corpus import frontend_flags
from compiler_opt.inlining import stages
from compiler_opt.project import arguments
from compiler_opt.support import errors, storage

DESCRIPTION = "corpus_description.json"
FORMAT_VERSION = 1
STACK_SIZES = "-fstack-size-section"

_START_UP_BYTES = 20_000  # Starting clang takes as long as compiling this much bitcode.
_CURE = "Extract the corpus again with `compiler-opt corpus`."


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
        target: What it is linked into.
    """

    name: str
    bitcode: Path
    flags: tuple[str, ...] = dataclasses.field(hash=False)
    target: Target

    @functools.cached_property
    def work(self) -> int:
        """Stands for its compile time, in bytes of bitcode. Unlike a clock, it never varies."""
        return _START_UP_BYTES + self.bitcode.stat().st_size

    @functools.cached_property
    def lto(self) -> stages.LtoMode:
        """Is "thin" or "full" if its object is bitcode for an LTO link, and otherwise "none"."""
        return arguments.lto_of(self.flags) if "-emit-llvm-bc" in self.flags else "none"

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
    """

    modules: tuple[Module, ...]
    clang_version: str = ""
    triple: str = ""
    folders: tuple[Path, ...] = ()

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
    taken: set[str] = set()
    for number, corpus in enumerate(corpora, 1):
        projects = {module.target.project for module in corpus.modules}
        for module in corpus.modules:
            target = module.target
            if target.project in taken:
                target = dataclasses.replace(target, project=f"{target.project}-{number}")
            modules.setdefault(module.bitcode, dataclasses.replace(module, target=target))
        taken |= projects
    newest = max(corpora, key=lambda corpus: corpus.clang_major)
    folders = tuple(folder for corpus in corpora for folder in corpus.folders)
    return Corpus(tuple(modules.values()), newest.clang_version, newest.triple, folders)


def save(folder: Path, corpus: Corpus) -> None:
    """Writes the description of `corpus`, whose modules are already in `folder`."""
    targets: dict[Target, list[str]] = {}
    for module in corpus.modules:
        targets.setdefault(module.target, []).append(module.name)
    description = {
        "modules": [module.name for module in corpus.modules],
        "has_thinlto": False,
        "compiler_opt": {
            "version": FORMAT_VERSION,
            "clang": corpus.clang_version,
            "triple": corpus.triple,
            "targets": [{**dataclasses.asdict(t), "modules": m} for t, m in targets.items()],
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
    targets = {
        name: Target(str(target["project"]), str(target["name"]), bool(target["assumed"]))
        for target in ours.get("targets", [])
        for name in target["modules"]
    }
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
        flags = frontend_flags.for_recompile(override or read_flags(folder / f"{name}.cmd"), index)
        modules.append(Module(name, bitcode, flags, targets.get(name, whole)))
    version = ours.get("clang") or bitstream.producer(storage.read_bytes(modules[0].bitcode)) or ""
    triple = str(ours.get("triple") or frontend_flags.triple(modules[0].flags))
    corpus = Corpus(tuple(modules), str(version), triple, (folder,))
    if corpus.clang_major < 0:
        raise ValueError(corpus.clang_version)
    return corpus
