"""Making each module's bitcode, unless the corpus or the cache has it from the same inputs."""

import contextlib
import dataclasses
import json
import time
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from compiler_opt.corpus import (
    bitcode,
    embedded,
    freshness,
    frontend,
    frontend_flags,
    sources,
    store,
)
from compiler_opt.support import console, errors, parallel, shelf, storage
from compiler_opt.toolchain import llvm

_SMALLEST_SAMPLE = 20
_MOST_CACHED = 1 << 30  # In bytes.
_CACHED = ".module"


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
    survey, deadline = freshness.Survey(clang), time.monotonic() + seconds

    def refresh(name: str) -> tuple[frontend_flags.Product, bool]:
        return _refresh(clang, recipes[name], line_tables, folder / name, survey)

    shuffled, results = sorted(recipes, key=storage.digest), {}
    with contextlib.closing(executor.map(refresh, shuffled)) as outcomes:
        tracked = console.track(outcomes, len(recipes), "Extracting")
        for name, outcome in zip(shuffled, tracked, strict=True):
            results[name] = outcome
            if time.monotonic() > deadline and len(results) >= _SMALLEST_SAMPLE:
                break
        tracked.close()
    if cache := _cache():
        shelf.prune(cache, _CACHED, _MOST_CACHED)
    return results


def sources_of(module: store.Module) -> list[str]:
    """Returns the source and the headers that a module has just been made from."""
    return list(json.loads(module.bitcode.with_suffix(".deps").read_bytes())["inputs"])


def _cache() -> Path | None:
    with contextlib.suppress(errors.Error):
        return storage.cache_dir() / "modules"
    return None


def _refresh(
    clang: llvm.Clang, recipe: Recipe, line_tables: bool, stem: Path, survey: freshness.Survey
) -> tuple[frontend_flags.Product, bool]:
    """Brings one module up to date. Also returns whether it already was."""
    bitcode_path, flags_path, record_path = (Path(f"{stem}{s}") for s in (".bc", ".cmd", ".deps"))
    source, cache = recipe.source, _cache()
    name = survey.name(source, recipe.level, recipe.as_built, line_tables)
    cached = cache / f"{name}{_CACHED}" if cache and source.compile else None

    def record(product: frontend_flags.Product, *files: Path) -> bytes:
        key = storage.digest(name, survey.state(source, product), *map(freshness.stamp, files))
        return json.dumps({"key": key, **vars(product)}).encode()

    def checked(text: bytes, *files: Path) -> frontend_flags.Product | None:
        """Without a sound record the module is simply made again."""
        with contextlib.suppress(ValueError, AttributeError, TypeError):
            fields = {field: tuple(v) for field, v in json.loads(text).items() if field != "key"}
            product = frontend_flags.Product(**fields)
            return product if record(product, *files) == text else None
        return None

    with contextlib.suppress(OSError):
        if product := checked(record_path.read_bytes(), bitcode_path, flags_path):
            return dataclasses.replace(product, inputs=()), True
    text, _, data = ((shelf.recall(cached) if cached else None) or b"").partition(b"\n")
    if product := checked(text):
        storage.write(bitcode_path, data)
        is_sound = True
    else:
        product = _make(clang, recipe, line_tables, bitcode_path)
        text = record(product)
        if (is_sound := survey.has_seen(product.inputs)) and cached:
            shelf.keep(cached, text + b"\n" + bitcode_path.read_bytes())
    store.write_flags(flags_path, product.flags)
    # A record without the stamps is never taken for sound.
    storage.write(record_path, record(product, bitcode_path, flags_path) if is_sound else text)
    return dataclasses.replace(product, inputs=()), False


def _make(
    clang: llvm.Clang, recipe: Recipe, line_tables: bool, output: Path
) -> frontend_flags.Product:
    source, level, as_built = recipe
    with storage.replacing(output) as draft:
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
    return product
