"""Compiling one source to bitcode from before inlining."""

import contextlib
import dataclasses
import os
import re
from collections.abc import Sequence
from pathlib import Path

from compiler_opt.binary import readers
from compiler_opt.corpus import assembly, frontend_flags, rejected, sources, stand_in
from compiler_opt.project import arguments, precompiled, tasks, words
from compiler_opt.support import errors
from compiler_opt.toolchain import driver

# Use lists are kept because their order sways the optimiser: without them, the bitcode would not
# compile to the very object that the source does.
_UNOPTIMISED = ("-disable-llvm-passes", "-emit-llvm-uselists")
_QUIET = ("-Wno-everything", "-Qunused-arguments")
_OTHER_ASSEMBLER = ("-fno-integrated-as", "-no-integrated-as")
# What these do to a source, clang may not do to its bitcode. Each has the flag that undoes it.
_LOST_IN_BITCODE = {
    r"-f?no-integrated-as": "-fintegrated-as",
    r"-mthread-model single": "-mthread-model posix",
    r"-fsanitize=\S*address\S*": "-fno-sanitize=all",
    r"-f(?:sjlj|dwarf)-exceptions": "",
}
_COVERAGE = ("--coverage", "-coverage", "-fprofile-arcs")
_SPLITS_MODULE = re.compile(r"-fwhole-program-vtables|-fsplit-lto-unit|-fsanitize=.*cfi.*")
_UNBUILT_MODULE = re.compile(r"module (file )?'[^']+' not found")


def compile_source(
    clang: Path,
    source: sources.Source,
    command: arguments.Compile,
    level: str,
    line_tables: bool,
    output: Path,
    as_built: bool = False,
) -> frontend_flags.Product:
    """Writes the bitcode of `source` to `output`, and other files only beside it.

    With `as_built` and the build's own `level`, the bitcode compiles to the build's own object.
    Without, it is made for the model link.
    """
    directory = source.directory
    given = [_without_input(clang, option) for option in words.options(command.flags)]
    ours = [f"-{level}", *([] if command.lto == "none" else [f"-flto={command.lto}"])]
    ours += _as_built(command, directory) if as_built else frontend_flags.SECTION_FLAGS
    debugging = ["-g0", *(flag for flag in ours if flag.startswith("-g"))][-1]
    ours += ["-gline-tables-only"] if line_tables and debugging in ("-g0", "-ggdb0") else []
    options = [*stand_in.options(clang, command, given, directory), *words.options(ours)]
    name = command.source if as_built else str(source.file)
    frontend = _Frontend(clang, directory, name, command.language, output, as_built)
    if as_built and command.lto == "none" and tasks.is_clang(command.compiler):
        frontend = dataclasses.replace(frontend, is_exact=True)
    if as_built and (header := command.header) and (directory / header.binary).is_file():
        # Functions come out of a precompiled header in another order than out of its text. But
        # clang refuses one that is stale, or that another compiler made.
        text, binary = precompiled.include(header.text), words.Option("-include-pch", header.binary)
        with contextlib.suppress(errors.CommandError):
            return frontend.run([binary if option == text else option for option in options])
    return frontend.run(options)


@dataclasses.dataclass(frozen=True)
class _Frontend:
    clang: Path
    directory: Path
    source: str
    language: str
    output: Path
    as_built: bool
    is_exact: bool = False

    def run(self, options: Sequence[words.Option]) -> frontend_flags.Product:
        """Compiles, leaving out the options that clang turns out not to have."""
        is_other = ["", *(o.name for o in options if o.name.endswith("integrated-as"))][
            -1
        ] in _OTHER_ASSEMBLER
        dropped = [option.name for option in options if option.name in _OTHER_ASSEMBLER]
        options = [option for option in options if option.name not in dropped]
        assembler = ["-fno-integrated-as"] if is_other else []
        while True:
            try:
                product = self._compile((*words.flatten(options), *_QUIET))
                self._check_exact([*words.flatten(options), *assembler], product)
                shared = words.flatten(o for o in options if o.name[:2] not in ("-D", "-U"))
                return dataclasses.replace(
                    product, dropped=(*dropped, *product.dropped), shared_flags=(*shared, *_QUIET)
                )
            except errors.CommandError as error:
                options, named = rejected.without(options, error.stderr)
                dropped += named
                if _UNBUILT_MODULE.search(error.reason):
                    reason = f"{error.reason}; build the project first, which makes its modules"
                    raise errors.CommandError(reason, error.command, error.stderr) from None
                if not named:
                    raise

    def _check_exact(self, flags: Sequence[str], product: frontend_flags.Product) -> None:
        """Refuses a module whose bitcode does not compile to the size that its source does."""
        said = " ".join(flags)
        found = [(m[0], cure) for r, cure in _LOST_IN_BITCODE.items() if (m := re.search(r, said))]
        if not found or not self.is_exact:
            return
        sizes, made = [], self.output.with_suffix(".o")
        for command in (
            [*flags, *_QUIET, "-fno-crash-diagnostics", "-c", "-x", self.language, self.source],
            [*product.flags, "-x", "ir", str(self.output)],
        ):
            driver.run(self.clang, [*command, "-o", str(made)], self.directory)
            sizes.append(readers.read(made.read_bytes()).size)
        if sizes[0] != sizes[1]:
            undoing = " ".join(cure for _, cure in found).strip()
            raise errors.InputError(
                f"{self.directory / self.source}: with {' '.join(flag for flag, _ in found)}, it "
                f"takes {sizes[0]:,} bytes, but its bitcode takes {sizes[1]:,}, so no size here "
                "would be true. "
                + (
                    f"To measure without that, add --cflags='{undoing}'."
                    if undoing
                    else "Use clang 22."
                )
            )

    def _compile(self, flags: tuple[str, ...]) -> frontend_flags.Product:
        try:
            self._emit(flags, "-emit-llvm-bc")
            includes_files = self.output.exists() and self._includes_files()
        except errors.CommandError as error:
            # The bitcode's symbol table is made by an assembler that has no include path.
            if not (includes_files := bool(assembly.NOT_FOUND.search(error.stderr))):
                raise
        cc1_flags = frontend_flags.from_driver(self.clang, flags, self.directory, self.as_built)
        cc1_flags, files = frontend_flags.with_absolute_paths(cc1_flags, self.directory)
        if includes_files:
            folders = assembly.search_path(self._plan(flags, "-emit-llvm"), self.directory)
            files += self._embed(flags, folders, frontend_flags.triple(cc1_flags))
            if self._includes_files():
                cc1_flags += tuple(f"-I{folder}" for folder in folders)
        depfile = self.output.with_suffix(".d")
        names = _read_depfile(depfile) if depfile.exists() else [self.source]
        inputs = [*(self.directory / name for name in names), *files]
        return frontend_flags.Product(
            cc1_flags, tuple(map(str, inputs)), frontend_flags.ignored(cc1_flags)
        )

    def _includes_files(self) -> bool:
        return assembly.includes_files(self.output.read_bytes())

    def _embed(self, flags: Sequence[str], folders: Sequence[Path], triple: str) -> list[Path]:
        """Writes bitcode that holds the files which its assembly includes, and returns those."""
        self._emit(flags, "-emit-llvm")
        embedder, text = assembly.Embedder(folders), self.output.with_suffix(".ll")
        text.write_bytes(embedder.embed(self.output.read_bytes()))
        convert = ["-cc1", "-triple", triple, "-w", "-emit-llvm-bc", *_UNOPTIMISED]
        driver.run(self.clang, [*convert, str(text), "-o", str(self.output)], self.directory)
        return embedder.files

    def _arguments(self, flags: Sequence[str], action: str) -> list[str]:
        # The driver is asked for an object, or it would pass on none of the assembler's flags.
        ours = words.flatten(words.Option(f, for_frontend=True) for f in (action, *_UNOPTIMISED))
        depfile = ["-MD", "-MT", "module", "-MF", str(self.output.with_suffix(".d"))]
        depfile += ["-Xclang", "-module-file-deps"]
        files = ["-o", str(self.output), "-x", self.language, self.source]
        return [*flags, "-c", "-fintegrated-as", "-fno-crash-diagnostics", *ours, *depfile, *files]

    def _plan(self, flags: Sequence[str], action: str) -> list[str]:
        return driver.plan(self.clang, self._arguments(flags, action), self.directory)

    def _emit(self, flags: Sequence[str], action: str) -> None:
        command = self._arguments(flags, action)
        if "-flto=thin" in flags and any(map(_SPLITS_MODULE.fullmatch, flags)):
            # ThinLTO's writer would split the module in two, which clang cannot read back.
            command = [word for word in self._plan(flags, action) if word != "-flto=thin"]
        driver.run(self.clang, command, self.directory)


def _without_input(clang: Path, option: words.Option) -> words.Option:
    """Returns `option` without the word after it, if clang would take that for another input."""
    if option.value is None or option.for_frontend or driver.takes_value(clang, option.name):
        return option
    return words.Option(option.name)


def _as_built(command: arguments.Compile, directory: Path) -> list[str]:
    flags = [flag for flag in command.as_built if flag not in _COVERAGE]
    if len(flags) < len(command.as_built):
        # The program holds the name of its counters' file. The notes' file is not written.
        counters = (directory / (command.output or Path(command.source).name)).with_suffix(".gcda")
        flags += ["-fprofile-arcs", "-Xclang", f"-coverage-data-file={counters}"]
    return flags


def _read_depfile(path: Path) -> list[str]:
    text = os.fsdecode(path.read_bytes()).replace("\\\n", " ").removeprefix("module:")
    names = re.findall(r"(?:\\[ #]|[^ \n])+", text)
    return [re.sub(r"\\([ #])", r"\1", name).replace("$$", "$") for name in names]
