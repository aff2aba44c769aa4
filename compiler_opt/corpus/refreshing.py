"""Making each module's bitcode, but only if its inputs have changed."""

import contextlib
import dataclasses
import functools
import json
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from compiler_opt.corpus import bitcode, embedded, frontend, frontend_flags, sources, store
from compiler_opt.support import console, errors, parallel, storage
from compiler_opt.toolchain import llvm

_SMALLEST_SAMPLE = 20


class Recipe(NamedTuple):
    """How one source is compiled."""

    source: sources.Source
    level: str
    as_built: bool


def refresh_all(
    clang: llvm.Clang,
    recipes: Mapping[str, Recipe],
    line_tables: bool,
    folder: Path,
    executor: parallel.Executor,
    seconds: float,
) -> dict[str, tuple[frontend_flags.Product, bool] | errors.CommandError]:
    """Brings the modules up to date, in an order such that any beginning is a fair sample."""
    stamp, deadline = functools.cache(_stamp), time.monotonic() + seconds

    def refresh(name: str) -> tuple[frontend_flags.Product, bool]:
        return _refresh(clang, recipes[name], line_tables, folder / name, stamp)

    shuffled, results = sorted(recipes, key=storage.digest), {}
    with contextlib.closing(executor.map(refresh, shuffled)) as outcomes:
        tracked = console.track(outcomes, len(recipes), "Extracting")
        for name, outcome in zip(shuffled, tracked, strict=True):
            results[name] = outcome
            if time.monotonic() > deadline and len(results) >= _SMALLEST_SAMPLE:
                break
        tracked.close()
    return results


def sources_of(module: store.Module) -> list[str]:
    """Returns the source and the headers that a module has just been made from."""
    return list(json.loads(module.bitcode.with_suffix(".deps").read_bytes())["inputs"])


def _stamp(path: str) -> str:
    try:
        status = Path(path).stat()
    except OSError:
        return "missing"
    return f"{status.st_size} {status.st_mtime_ns}"


def _refresh(
    clang: llvm.Clang,
    recipe: Recipe,
    line_tables: bool,
    stem: Path,
    stamp: Callable[[str], str],
) -> tuple[frontend_flags.Product, bool]:
    """Brings one module up to date. Also returns whether it already was."""
    bitcode_path, flags_path, record_path = (Path(f"{stem}{s}") for s in (".bc", ".cmd", ".deps"))
    source, level, as_built = recipe

    def key(inputs: Sequence[str]) -> str:
        outputs = (_stamp(str(bitcode_path)), _stamp(str(flags_path)))
        return storage.digest(
            clang.banner, repr((line_tables, recipe)), *outputs, *map(stamp, inputs)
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
                clang.path, source, source.compile, level, line_tables, draft, as_built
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
