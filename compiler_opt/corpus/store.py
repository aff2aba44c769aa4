"""The stored corpus: ml-compiler-opt's layout, plus who made it and what links together."""

import dataclasses
import functools
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath

import msgspec

from compiler_opt.binary import bitstream
from compiler_opt.corpus import description, frontend_flags, real_links
from compiler_opt.inlining import stages
from compiler_opt.project import arguments
from compiler_opt.support import errors, storage

DESCRIPTION = "corpus_description.json"
FORMAT_VERSION = 3
STACK_SIZES = "-fstack-size-section"

_FAMILIES = {r"i\d86": "x86", r"(arm|thumb)(?!64).*": "arm", r"arm64.*": "aarch64"}
_START_UP_BYTES = 20_000  # Starting clang takes as long as compiling this much bitcode.
_WITHOUT_A_COMMAND = ("-c", "-Oz", "-fPIC")  # As for sources that come with no build.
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
    def source_name(self) -> str:
        """The name of its source file, if we extracted it from one."""
        return re.sub(r"(\.\d+)?\.o$", "", PurePosixPath(self.name).name)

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
        skipped: The sources that should have given a module, and did not.
        is_chosen: Whether the user named its artifacts, so that the project may have others.
        redirected: What is redirected by other links that take its modules, as those of tests do.
        placed_files: The names of the sources that such links put in another memory.
        placed_sections: Shell patterns for the sections that they put there.
        pending: The paths of the sources that are `unextracted`.
    """

    modules: tuple[Module, ...]
    clang_version: str = ""
    triple: str = ""
    folders: tuple[Path, ...] = ()
    links: Mapping[Target, real_links.RealLink] = dataclasses.field(default_factory=dict)
    unextracted: int = 0
    skipped: tuple[str, ...] = ()
    is_chosen: bool = False
    redirected: tuple[str, ...] = ()
    placed_files: tuple[str, ...] = ()
    placed_sections: tuple[str, ...] = ()
    pending: tuple[str, ...] = ()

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
        tuple(symbol for corpus in corpora for symbol in corpus.redirected),
        tuple(name for corpus in corpora for name in corpus.placed_files),
        tuple(pattern for corpus in corpora for pattern in corpus.placed_sections),
        tuple(file for corpus in corpora for file in corpus.pending),
    )


def save(folder: Path, corpus: Corpus) -> None:
    """Writes the description of `corpus`, whose files are already in `folder`."""
    targets = tuple(
        description.Target(
            target.project,
            target.name,
            target.assumed,
            tuple(module.name for module in modules if module.target == target),
            modules[0].as_built,
            real_links.describe(link, folder) if (link := corpus.links.get(target)) else None,
        )
        for target, modules in corpus.members.items()
    )
    ours = description.Ours(
        FORMAT_VERSION,
        corpus.clang_version,
        corpus.triple,
        corpus.unextracted,
        corpus.skipped,
        corpus.is_chosen,
        corpus.redirected,
        corpus.placed_files,
        corpus.placed_sections,
        corpus.pending,
        targets,
    )
    whole = description.Description(tuple(m.name for m in corpus.modules), compiler_opt=ours)
    storage.write_json(folder / DESCRIPTION, msgspec.to_builtins(whole))


def write_flags(path: Path, flags: Sequence[str]) -> None:
    """Writes a module's `.cmd` file."""
    storage.write(path, "\0".join(flags))


def read_flags(path: Path) -> tuple[str, ...]:
    """Reads a module's `.cmd` file."""
    return tuple(os.fsdecode(storage.read_bytes(path, 1 << 24)).rstrip("\0").split("\0"))


def load(folder: Path) -> Corpus:
    """Opens a corpus of ours or of ml-compiler-opt's."""
    path, folder = folder / DESCRIPTION, folder.absolute()
    value = storage.read_json(path, _CURE)
    if isinstance(value, dict) and isinstance(added := value.get("compiler_opt"), dict):
        storage.check_version(path, added.get("version"), FORMAT_VERSION)
    stored = storage.convert(path, value, description.Description, _CURE)
    ours, override = stored.compiler_opt, stored.global_command_override
    if "<UNSPECIFIED>" in (override or ()):
        raise errors.InputError(
            f'{path}: "global_command_override" is still <UNSPECIFIED>. Replace that with '
            'clang\'s arguments, for example ["-c", "-Oz", "-fPIC"].'
        )
    whole = Target(folder.resolve().name, folder.resolve().name, assumed=True)
    homes, links = dict[str, tuple[Target, bool]](), {}
    for entry in ours.targets:
        target = Target(entry.project, entry.name, entry.assumed)
        homes |= dict.fromkeys(entry.modules, (target, entry.as_built))
        if entry.link:
            links[target] = real_links.from_description(entry.name, entry.link, folder)

    modules = []
    for name in dict.fromkeys(stored.modules):
        if name.startswith("/") or ".." in PurePosixPath(name).parts:
            raise errors.InputError(f"{path}: module {name} lies outside the corpus. {_CURE}")
        bitcode = _listed(folder / f"{name}.bc")
        index = _listed(folder / f"{name}.thinlto.bc") if stored.has_thinlto else None
        target, as_built = homes.get(name, (whole, False))
        flags = frontend_flags.for_recompile(_command(bitcode, override), index, as_built)
        modules.append(Module(name, bitcode, flags, target, as_built))
    bitcodes = {module.bitcode for module in modules}
    for target, link in links.items():
        if not link.modules or not bitcodes.issuperset(link.modules.values()):
            raise errors.InputError(f"{path}: modules of {target.name} are not listed. {_CURE}")
        for file in link.files.values():
            _listed(file)
    version = ours.clang or bitstream.producer(storage.read_bytes(modules[0].bitcode)) or ""
    return Corpus(
        tuple(modules),
        str(version),
        ours.triple or modules[0].triple,
        (folder,),
        links,
        ours.unextracted,
        ours.skipped if ours.version >= 3 else _lost(ours.skipped, modules),
        ours.is_chosen,
        ours.redirected,
        ours.placed_files,
        ours.placed_sections,
        ours.pending,
    )


def _listed(file: Path) -> Path:
    if not os.path.isfile(file):  # noqa: PTH113  (It never raises.)
        raise errors.InputError(f"{file}: listed in {DESCRIPTION}, but missing. {_CURE}")
    return file


def _command(bitcode: Path, override: tuple[str, ...] | msgspec.UnsetType) -> Sequence[str]:
    """Returns a module's arguments. As in ml-compiler-opt, an empty override is none."""
    recorded = bitcode.with_name(f"{bitcode.name.removesuffix('.bc')}.cmd")
    if not override and (override is msgspec.UNSET or recorded.exists()):
        flags = read_flags(_listed(recorded))
    else:
        flags = override or _WITHOUT_A_COMMAND
    if frontend_flags.triple(flags) or not (
        own := bitstream.read_triple(storage.read_bytes(bitcode))
    ):
        return flags
    # Clang would take the bitcode to be for this machine.
    return (*flags, "-triple", own) if "-cc1" in flags else (*flags, f"--target={own}")


def _lost(skipped: Sequence[str], modules: Sequence[Module]) -> tuple[str, ...]:
    """Up to version 2, the list also has duplicates, and files that are no C or C++."""
    names = {PurePosixPath(module.name).stem for module in modules}
    suffixes = arguments.SOURCE_SUFFIXES | arguments.BITCODE_SUFFIXES
    return tuple(f for f in skipped if Path(f).suffix in suffixes and Path(f).name not in names)
