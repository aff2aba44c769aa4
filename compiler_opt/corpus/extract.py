"""Extracting a corpus, redoing only the modules whose inputs have changed."""

import collections
import contextlib
import dataclasses
import functools
import json
import math
import os
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from compiler_opt.corpus import bitcode, embedded, frontend, frontend_flags, sources, store
from compiler_opt.support import console, errors, parallel, storage
from compiler_opt.toolchain import llvm

_MARKER = ".compiler-opt-corpus"
_SMALLEST_SAMPLE = 20


@dataclasses.dataclass(frozen=True)
class Options:
    """How sources become modules.

    Attributes:
        level: The optimisation level to train for, whatever the build uses.
        cflags: Added to every compile.
        line_tables: Whether to keep the file and line of each call, which slows compiles.
        seconds: After this long, make do with the modules so far, which are a fair sample.
    """

    level: str = "Oz"
    cflags: tuple[str, ...] = ()
    line_tables: bool = False
    seconds: float = math.inf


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
) -> Extraction:
    """Stores a corpus of `inputs` in `folder`, and writes nowhere else."""
    found = sources.discover(inputs, options.cflags)
    skipped = [item for item in found if isinstance(item, sources.Skipped)]
    wanted = _name([item for item in found if isinstance(item, sources.Source)])
    if not wanted:
        raise _nothing_usable(inputs, skipped)
    folder = folder.absolute()
    stamp = functools.cache(_stamp)
    deadline = time.monotonic() + options.seconds

    def refresh(name: str) -> tuple[frontend_flags.Product, bool]:
        return _refresh(clang, wanted[name], options, folder / name, stamp)

    with storage.owning(folder, _MARKER, "corpus"):
        shuffled = sorted(wanted, key=storage.digest)
        results = {}
        with contextlib.closing(executor.map(refresh, shuffled)) as outcomes:
            tracked = console.track(outcomes, len(wanted), "Extracting")
            for name, outcome in zip(shuffled, tracked, strict=True):
                results[name] = outcome
                if time.monotonic() > deadline and len(results) >= _SMALLEST_SAMPLE:
                    break
            tracked.close()

        modules, reused = [], 0
        dropped: set[str] = set()
        for name, source in wanted.items():
            result = results.get(name)
            if isinstance(result, errors.CommandError):
                skipped.append(sources.Skipped(str(source.file), result.reason))
            elif result:
                product, was_fresh = result
                path = folder / f"{name}.bc"
                modules.append(store.Module(name, path, product.flags, source.target))
                dropped.update(product.dropped)
                reused += was_fresh
        if not modules:
            raise _nothing_usable(inputs, skipped)
        triples = collections.Counter(frontend_flags.triple(module.flags) for module in modules)
        corpus = store.Corpus(
            tuple(modules), clang.version, triples.most_common(1)[0][0], (folder,)
        )
        store.save(folder, corpus)
        _remove_stale(folder, set(wanted))
    notes = _notes(list(wanted.values()), dropped, options)
    if len(results) < len(wanted):
        notes.append(
            f"There was time to extract only {len(results)} of {len(wanted)} sources, so sizes are "
            "of that sample. For all of them, run `compiler-opt corpus` first."
        )
    return Extraction(corpus, skipped, notes, reused)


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


def _stamp(path: str) -> str:
    try:
        status = Path(path).stat()
    except OSError:
        return "missing"
    return f"{status.st_size} {status.st_mtime_ns}"


def _refresh(
    clang: llvm.Clang,
    source: sources.Source,
    options: Options,
    stem: Path,
    stamp: Callable[[str], str],
) -> tuple[frontend_flags.Product, bool]:
    """Brings one module up to date. Also returns whether it already was."""
    bitcode_path, flags_path, record_path = (Path(f"{stem}{s}") for s in (".bc", ".cmd", ".deps"))

    level, line_tables = options.level, options.line_tables

    def key(inputs: Sequence[str]) -> str:
        outputs = (_stamp(str(bitcode_path)), _stamp(str(flags_path)))
        return storage.digest(
            clang.banner, repr((level, line_tables, source)), *outputs, *map(stamp, inputs)
        )

    try:
        record = json.loads(record_path.read_bytes())
        if record["key"] == key(record["inputs"]):
            return frontend_flags.Product(store.read_flags(flags_path), (), record["dropped"]), True
    except (OSError, ValueError, KeyError, TypeError):
        pass  # Without a sound record the module is simply made again.
    with storage.replacing(bitcode_path) as draft:
        if source.compile:
            product = frontend.compile_source(
                clang.path, source, source.compile, level, line_tables, draft
            )
        elif source.member is not None:
            product = embedded.take_in(clang, source.file, source.member, draft)
        else:
            product = bitcode.take_in(clang, source.file, level, draft)
        if not draft.exists() or not draft.stat().st_size:
            raise errors.CommandError("clang wrote no bitcode")
    store.write_flags(flags_path, product.flags)
    record = {"key": key(product.inputs), "inputs": product.inputs, "dropped": product.dropped}
    storage.write(record_path, json.dumps(record))
    return dataclasses.replace(product, inputs=()), False


def _remove_stale(folder: Path, names: set[str]) -> None:
    for record in folder.rglob("*.o.deps"):
        if str(record.relative_to(folder).with_suffix("")) not in names:
            for suffix in (".bc", ".cmd", ".deps"):
                record.with_suffix(suffix).unlink(missing_ok=True)


def _nothing_usable(inputs: Sequence[Path], skipped: list[sources.Skipped]) -> errors.InputError:
    reasons = "".join(f"\n  {item.file}: {item.reason}" for item in skipped[:10])
    return errors.InputError(
        f"{', '.join(map(str, inputs))}: none of {len(skipped)} files gave a module.{reasons}\n"
        "Mend these causes. Sources that need flags take them from a compile_commands.json, "
        "or from --cflags."
    )


def _notes(found: Sequence[sources.Source], dropped: set[str], options: Options) -> list[str]:
    commands = [source.compile for source in found if source.compile]
    notes = []
    if others := sorted({f"-{command.level}" for command in commands} - {f"-{options.level}"}):
        notes.append(
            f"The build uses {' and '.join(others)}, but sizes here are for -{options.level}. "
            f"Build with -{options.level} to get them."
        )
    if dropped:
        notes.append(f"Dropped flags that clang does not have: {' '.join(sorted(dropped))}")
    return notes
