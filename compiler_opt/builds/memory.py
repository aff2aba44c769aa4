"""Compiles that are kept, so that a later run or a sweep's next trial need not repeat them."""

import contextlib
import dataclasses
import functools
import json
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from compiler_opt.advisor import advice
from compiler_opt.corpus import store
from compiler_opt.native import plugins
from compiler_opt.policy import model, policy_file
from compiler_opt.support import shelf, storage
from compiler_opt.toolchain import llvm

_MOST_BYTES = 2 << 30
_SUFFIX = ".compile"
_MEASURING_PACKAGES = ("advisor", "binary", "builds", "oracle")

Kept = tuple[advice.Trace, bytes]  # A compile's decisions and its object.


@functools.cache
def compiler_key(clang: llvm.Clang) -> str:
    """Returns a name that changes with the clang, with our plugins, and with our own code."""
    sources = sorted(Path(__file__).parent.parent.glob("*/*.py"))
    texts = (path.read_bytes() for path in sources if path.parent.name in _MEASURING_PACKAGES)
    return storage.digest(plugins.key(clang, "measure"), _stamp(str(clang.path)), *texts)


def module_key(module: store.Module) -> str:
    """Returns a name that changes with a module, its flags, or a file that they name."""
    named = (flag.rpartition("=")[2] for flag in module.flags if flag.startswith("-f"))
    content = _content_key(module.bitcode, _stamp(str(module.bitcode)))
    return storage.digest(content, *module.flags, *map(_stamp, named))


@functools.lru_cache(maxsize=1 << 16)
def _content_key(path: Path, stamp: str) -> str:
    """Reads a file again only if its `stamp` has changed."""
    return storage.digest(path.read_bytes())


@functools.lru_cache(maxsize=16)
def policy_key(policy: model.Policy) -> str:
    """Returns a name that changes with all in a policy that can sway a compile."""
    acting = dataclasses.replace(policy, origin=model.Origin(level=policy.origin.level), profile={})
    return storage.digest(json.dumps(policy_file.to_json(acting), sort_keys=True))


def _stamp(name: str) -> str:
    """Returns what changes whenever a file does, or "" if `name` is no file's absolute path."""
    with contextlib.suppress(OSError):
        if Path(name).is_absolute() and Path(name).is_file():
            status = Path(name).stat()
            return f"{name} {status.st_size} {status.st_mtime_ns} {status.st_ino}"
    return ""


def recall(folder: Path, key: str) -> Kept | None:
    """Returns a compile, unless it was never kept or is damaged."""
    data = shelf.recall(folder / f"{key}{_SUFFIX}") or b""
    try:
        kept: Kept = msgspec.msgpack.decode(data, type=Kept, dec_hook=_to_array)
    except msgspec.DecodeError:
        return None
    return kept


def keep(folder: Path, key: str, kept: Kept) -> None:
    """Keeps a compile if it can. Nothing but time is lost otherwise."""
    with contextlib.suppress(UnicodeError):
        shelf.keep(folder / f"{key}{_SUFFIX}", msgspec.msgpack.encode(kept, enc_hook=_from_array))


def prune(folder: Path) -> None:
    """Deletes the compiles that were used longest ago, until the rest are within the limit."""
    shelf.prune(folder, _SUFFIX, _MOST_BYTES)


def _from_array(array: Any) -> object:
    return array.dtype.str, array.shape, array.tobytes()


def _to_array(_: type, fields: Any) -> Any:
    return np.frombuffer(fields[2], fields[0]).reshape(fields[1])
