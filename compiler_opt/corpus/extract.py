"""Extracting a corpus: a module for each source, and what the build's links need."""

import collections
import dataclasses
import math
import os
import shutil
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

from compiler_opt.corpus import (
    alterations,
    real_links,
    refreshing,
    selection,
    sources,
    store,
)
from compiler_opt.project import artifacts, tasks
from compiler_opt.support import errors, parallel, storage
from compiler_opt.toolchain import llvm

MARKER = ".compiler-opt-corpus"


@dataclasses.dataclass(frozen=True)
class Options:
    """How sources become modules.

    Attributes:
        level: The optimisation level, whatever the build uses. None keeps that of a build for
            size whose link is known, and is -Oz otherwise.
        cflags: Added to every compile.
        line_tables: Whether to keep the file and line of each call, which slows compiles.
        seconds: After this long, make do with the modules so far, which are a fair sample.
        artifacts: If given, the only binaries that count.
        is_link_given: Whether the user gives the link, so that all is compiled as in the build.
    """

    level: str | None = None
    cflags: tuple[str, ...] = ()
    line_tables: bool = False
    seconds: float = math.inf
    artifacts: tuple[str, ...] = ()
    is_link_given: bool = False


@dataclasses.dataclass(frozen=True)
class Extraction:
    """What extraction gave.

    Attributes:
        corpus: The modules.
        skipped: The files that gave none.
        notes: Where the corpus differs from the user's build.
        reused: How many modules were already up to date.
    """

    corpus: store.Corpus
    skipped: list[sources.Skipped]
    notes: list[str]
    reused: int


def extract(
    inputs: Sequence[Path],
    folder: Path,
    clang: llvm.Clang,
    executor: parallel.Executor,
    options: Options,
    selector: selection.Selector | None = None,
) -> Extraction:
    """Stores a corpus of `inputs` in `folder`, and writes nowhere else.

    A `selector` that has seen other inputs takes the place of `options.artifacts`.
    """
    selector = selector or selection.Selector(options.artifacts)
    found = sources.discover(inputs, selector, options.cflags)
    selector.check()
    if found.obstacles and not options.is_link_given:
        raise errors.InputError(found.obstacles[0])
    recipes, skipped = _recipes(found.sources, options), list(found.skipped)
    if not recipes:
        raise _nothing_usable(inputs, skipped)
    linked = {} if options.is_link_given else found.linked
    objects = {source.object_file for source in found.sources} - {""}
    needed = list(found.needed.values()) if linked else []
    for artifact, how_to_build in (*needed, *linked.values()):
        real_links.check_built(artifact, objects | {one.file for one, _ in needed}, how_to_build)
    # A source for which there is no time is linked as the build made it.
    seconds = options.seconds if all(Path(path).exists() for path in objects) else math.inf
    folder = folder.absolute()
    with storage.owning(folder, MARKER, "corpus"):
        (folder / store.DESCRIPTION).unlink(missing_ok=True)  # Until the end, it is not whole.
        results = refreshing.refresh_all(
            clang, recipes, options.line_tables, folder, executor, seconds
        )
        modules, reused, compiled = [], 0, {}
        dropped: set[str] = set()
        for name, (source, _, as_built) in recipes.items():
            result = results.get(name)
            if isinstance(result, errors.CommandError):
                if as_built and source.compile and tasks.is_clang(source.compile.compiler):
                    raise errors.InputError(
                        f"{source.file}: did not compile, and without it no size of the link "
                        f"would be true: {result}\nMend that, or run the build if it generates "
                        "what is missing."
                    )
                skipped.append(sources.Skipped(str(source.file), result.reason))
            elif result:
                product, was_fresh = result
                module = store.Module(
                    name, folder / f"{name}.bc", product.flags, source.target, as_built
                )
                compiled[source.object_file] = module
                is_only_needed = source.target in found.needed and source.target not in found.linked
                modules += [] if is_only_needed else [module]
                dropped.update(product.dropped)
                reused += was_fresh
        if not modules:
            raise _nothing_usable(inputs, skipped)
        links, made = {}, dict[str, bytes]()
        for artifact, how_to_build in needed:
            _check_compiled(artifact, {*compiled, *made}, how_to_build, skipped)
            made[artifact.file] = _made(artifact, compiled, made, clang, executor, how_to_build)
        bitcodes = {path: module.bitcode for path, module in compiled.items()}
        for target, (artifact, how_to_build) in linked.items():
            if artifact.link and not compiled.keys().isdisjoint(artifact.inputs):
                _check_compiled(artifact, {*compiled, *made}, how_to_build, skipped)
                departures = _departures(artifact, recipes.values(), clang, options, dropped)
                whole = dataclasses.replace(artifact, contents={**artifact.contents, **made})
                # On RISC-V, line tables change the code.
                if not departures and not options.line_tables:
                    alterations.check(whole, compiled, clang, executor)
                links[target] = real_links.capture(
                    whole, artifact.link, bitcodes, departures, folder
                )
        triple = collections.Counter(module.triple for module in modules).most_common(1)[0][0]
        corpus = store.Corpus(
            tuple(modules),
            clang.version,
            triple,
            (folder,),
            links,
            len(recipes) - len(results),
            tuple(item.file for item in skipped if item.is_lost),
            bool(selector.wanted),
            tuple(sorted(found.redirected)),
            tuple(sorted(found.placed_files)),
            tuple(found.placed_sections),
            tuple(str(one.source.file) for name, one in recipes.items() if name not in results),
        )
        store.save(folder, corpus)
        _remove_stale(folder, set(recipes), corpus)
    return Extraction(corpus, skipped, [*found.notes, *_notes(recipes.values(), dropped)], reused)


def _recipes(found: Sequence[sources.Source], options: Options) -> dict[str, refreshing.Recipe]:
    """Returns how to compile each source, by the name of its module."""
    for_size = {s.target.project for s in found if s.compile and s.compile.level in ("Os", "Oz")}
    recipes = {}
    for name, source in _name(found).items():
        as_built = bool(source.compile and (source.object_file or options.is_link_given))
        keeps_level = as_built and source.target.project in for_size
        level = source.compile.level if source.compile and keeps_level else "Oz"
        recipes[name] = refreshing.Recipe(source, options.level or level, as_built)
    return recipes


def _name(found: Sequence[sources.Source]) -> dict[str, sources.Source]:
    """Names each module by its target and source, so no output path can lead elsewhere."""
    folders = collections.defaultdict(list)
    for source in found:
        folders[source.target].append(source.file.parent)
    roots = {target: os.path.commonpath(paths) for target, paths in folders.items()}
    several_projects = len({target.project for target in folders}) > 1
    named: dict[str, sources.Source] = {}
    for source in found:
        prefix = [source.target.project] if several_projects else []
        prefix += [] if source.target.assumed else [source.target.name.strip(".") or "target"]
        stem = Path(*prefix, source.file.relative_to(roots[source.target]))
        stem = stem / source.member[1] if source.member and source.member[1] else stem
        name, copy = f"{str(stem).removesuffix('.o')}.o", 1
        while name in named:
            copy += 1
            name = f"{stem}.{copy}.o"
        named[name] = source
    return named


def _remove_stale(folder: Path, names: set[str], corpus: store.Corpus) -> None:
    used = {file for link in corpus.links.values() for file in link.files.values()}
    for file in set(folder.glob(f"{real_links.FOLDER}/*")) - used:
        file.unlink()
    for record in folder.rglob("*.o.deps"):
        if str(record.relative_to(folder).with_suffix("")) not in names:
            for suffix in (".bc", ".cmd", ".deps"):
                record.with_suffix(suffix).unlink(missing_ok=True)


def _why(skipped: Sequence[sources.Skipped]) -> str:
    return "".join(f"\n  {item.file}: {item.reason}" for item in skipped[:10])


def _nothing_usable(inputs: Sequence[Path], skipped: list[sources.Skipped]) -> errors.InputError:
    return errors.InputError(
        f"{', '.join(map(str, inputs))}: none of {len(skipped)} files gave a module."
        f"{_why(skipped)}\nMend these causes. Sources that need flags take them from "
        "their build folder, a compile_commands.json, or --cflags."
    )


def _check_compiled(
    artifact: artifacts.Artifact,
    compiled: Collection[str],
    how_to_build: str,
    skipped: Sequence[sources.Skipped],
) -> None:
    try:
        real_links.check_built(artifact, compiled, how_to_build)
    except errors.InputError as error:
        raise errors.InputError(f"{error}\nThese sources gave no module:{_why(skipped)}") from None


def _made(
    artifact: artifacts.Artifact,
    compiled: Mapping[str, store.Module],
    made: Mapping[str, bytes],
    clang: llvm.Clang,
    executor: parallel.Executor,
    how_to_build: str,
) -> bytes:
    """Returns a library or an image that others are linked against, as clang alone builds it."""

    def compile_one(path: str) -> bytes:
        return alterations.plain_object(compiled[path], clang)

    contents, ours = {**artifact.contents, **made}, [p for p in artifact.inputs if p in compiled]
    try:
        for path, result in zip(ours, executor.map(compile_one, ours), strict=True):
            if isinstance(result, errors.CommandError):
                raise result
            contents[path] = result
        assert artifact.link
        whole = dataclasses.replace(artifact, contents=contents)
        return real_links.link_once(whole, artifact.link, clang)
    except errors.CommandError as error:
        raise errors.InputError(
            f"{artifact.file}: it has not been built, and building it here failed: "
            f"{error.reason}\nRun `{how_to_build}` first."
        ) from None


def _departures(
    artifact: artifacts.Artifact,
    recipes: Iterable[refreshing.Recipe],
    clang: llvm.Clang,
    options: Options,
    dropped: set[str],
) -> list[str]:
    """Returns the reasons why our baseline may differ from the file that the build made."""
    inputs, file = set(artifact.inputs), Path(artifact.file)
    own = [
        (r, r.source.compile)
        for r in recipes
        if r.source.compile and r.source.object_file in inputs
    ]
    reasons = [
        f"the build compiles with {compiler}, and we with {clang.path}"
        for compiler in sorted({command.compiler for _, command in own})
        if Path(shutil.which(compiler) or compiler).resolve().parent != clang.home
    ]
    levels = sorted({(command.level, r.level) for r, command in own if command.level != r.level})
    reasons += [f"the build uses -{theirs}, and we -{ours}" for theirs, ours in levels]
    reasons += ["--cflags adds flags"] * bool(options.cflags)
    reasons += ["flags that clang lacks were dropped"] * bool(dropped)
    made = file.stat().st_mtime if file.exists() else math.inf
    newer = [recipe.source.file for recipe, _ in own if recipe.source.file.stat().st_mtime > made]
    reasons += [f"{source} has changed since" for source in newer[:1]]
    return reasons


def _notes(recipes: Iterable[refreshing.Recipe], dropped: set[str]) -> list[str]:
    changed = {
        f"-{source.compile.level}": level
        for source, level, _ in recipes
        if source.compile and source.compile.level != level
    }
    notes = [
        f"The build uses {' and '.join(sorted(changed))}, but sizes here are for -{level}. "
        f"Build with -{level} to get them."
        for level in set(changed.values())
    ]
    if dropped:
        notes.append(
            f"Dropped flags that clang lacks or cannot follow: {' '.join(sorted(dropped))}"
        )
    return notes
