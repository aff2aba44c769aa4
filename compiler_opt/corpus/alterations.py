"""Noticing that a program of the build alters objects in a way that we cannot repeat."""

import collections
import contextlib
import dataclasses
import os
import re
from collections.abc import Mapping
from pathlib import Path

from compiler_opt.binary import image
from compiler_opt.corpus import real_links, refreshing, store
from compiler_opt.project import artifacts
from compiler_opt.support import errors, parallel, storage
from compiler_opt.toolchain import llvm, process

_OBJECTS_TRIED = 16  # For each program.
_DATA = re.compile(r"\.[sl]?(ro)?data|\.progmem")
_HARMLESS_DATA = 256  # The bytes by which a date, a version or a path may change an object.


def plain_object(module: store.Module, clang: llvm.Clang) -> bytes:
    """Returns the object that clang alone makes of a module."""
    return os.fsencode(process.run(module.command(clang.path, Path("-"))).stdout)


def check(
    artifact: artifacts.Artifact,
    compiled: Mapping[str, store.Module],
    clang: llvm.Clang,
    executor: parallel.Executor,
) -> None:
    """Refuses a link whose size depends on what an unknown program does to an up-to-date object."""
    by_tool = collections.defaultdict(list)
    for path in sorted(artifact.handled.keys() & compiled.keys(), key=storage.digest):
        if _is_fresh(path, compiled[path], clang):
            by_tool[artifact.handled[path]].append(path)
    tried = [path for paths in by_tool.values() for path in paths[:_OBJECTS_TRIED]]
    results = executor.map(lambda path: plain_object(compiled[path], clang), tried)
    altered = {
        path: ours
        for path, ours in zip(tried, results, strict=True)
        if isinstance(ours, bytes) and _differ(ours, storage.read_bytes(Path(path)))
    }
    if altered and (more := _effect(artifact, altered, clang)):
        path = min(altered)
        raise errors.InputError(
            f"{path}: the build's object is not what clang makes of its source, so "
            f"{artifact.handled[path]} seems to alter it. That changes {artifact.name} by "
            f"{abs(more):,} bytes or more, and we cannot repeat it, so no size would be true.\n"
            "Give --link_command a script that does the same to the objects and then links them, "
            "or choose other binaries with --artifact. If the object is only out of date, build "
            "it again."
        )


def _is_fresh(path: str, module: store.Module, clang: llvm.Clang) -> bool:
    built = Path(path).stat().st_mtime
    files = (clang.path, *map(Path, refreshing.sources_of(module)))
    return all(file.exists() and file.stat().st_mtime <= built for file in files)


def _differ(ours: bytes, theirs: bytes) -> bool:
    try:
        more = image.read(theirs).sections
        more.subtract(image.read(ours).sections)
    except ValueError:  # It is bitcode for LTO.
        return False
    data = sum(size for name, size in more.items() if _DATA.match(name))
    return more.total() != data or abs(data) > _HARMLESS_DATA


def _effect(artifact: artifacts.Artifact, ours: Mapping[str, bytes], clang: llvm.Clang) -> int:
    """Returns how much larger the artifact is with the build's objects than with `ours`."""
    assert artifact.link
    plain = dataclasses.replace(artifact, contents={**artifact.contents, **ours})
    with contextlib.suppress(errors.Error, ValueError):  # The build may be unfinished.
        built, clean = (
            real_links.link_once(one, artifact.link, clang) for one in (artifact, plain)
        )
        return image.read(built).sections.total() - image.read(clean).sections.total()
    return 0
