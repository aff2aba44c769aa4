"""Trying each part of the toolchain."""

import dataclasses
import importlib.metadata
from collections.abc import Callable, Sequence

from compiler_opt.advisor import routes
from compiler_opt.native import plugins
from compiler_opt.support import errors, storage
from compiler_opt.toolchain import archives, llvm, process


@dataclasses.dataclass(frozen=True)
class Check:
    """Whether a part works, with what was found or else how to get it."""

    name: str
    ok: bool
    detail: str


def _check(name: str, attempt: Callable[[], str]) -> Check:
    try:
        return Check(name, True, attempt())
    except errors.Error as error:
        return Check(name, False, str(error))
    except OSError as error:
        return Check(name, False, storage.describe(error))


def _tensorflow() -> str:
    """Looks for TF-Agents without loading it."""
    try:
        return f"TF-Agents {importlib.metadata.version('tf-agents')}"
    except importlib.metadata.PackageNotFoundError:
        raise errors.no_tensorflow() from None


def examine(clang_name: str | None) -> list[Check]:
    """Runs every check, building the plugin if need be."""
    learning = _check("tensorflow", _tensorflow)
    try:
        clang = llvm.find(clang_name)
    except errors.Error as error:
        return [Check("clang", False, str(error)), learning]

    def lld() -> str:
        return f"{clang.lld()}: {process.run([clang.lld(), '--version']).stdout.strip()}"

    def plugin() -> str:
        routes.open_route(clang, "plugin")
        return str(plugins.plugin(clang))

    def channel() -> str:
        routes.open_route(clang, "channel")
        return "answers through -enable-ml-inliner=release"

    def static_archives() -> str:
        return f"{len(archives.find(clang).files)} parts of libLLVM, for `export --format clang`"

    return [
        Check("clang", True, f"{clang.path}: {clang.banner}, {clang.target}"),
        _check("lld", lld),
        _check("plugin", plugin),
        _check("channel", channel),
        _check("archives", static_archives),
        learning,
    ]


def abilities(checks: Sequence[Check]) -> list[str]:
    """Returns the commands that can work, given the checks."""
    ok = {check.name for check in checks if check.ok}
    advises = bool(ok & {"plugin", "channel"})
    works = {
        "corpus": "clang" in ok,
        "flags": "plugin" in ok,
        "cc": "plugin" in ok,
        "evaluate": advises and "lld" in ok,
        "train": advises and {"lld", "tensorflow"} <= ok,
        "sweep": advises and {"lld", "tensorflow"} <= ok,
        "export": bool(ok & {"tensorflow", "archives"}),
        "tune": {"plugin", "lld"} <= ok,
        "explain": {"plugin", "lld"} <= ok,
        "features": "clang" in ok,
        "estimate-size": "plugin" in ok,
    }
    return [command for command, does in works.items() if does]
