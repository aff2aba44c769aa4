"""What runs on a Dask worker. It needs clang and this package, and no TensorFlow."""

import dataclasses
import functools
from pathlib import Path
from typing import Any

from compiler_opt.advisor import Route, advice, routes
from compiler_opt.builds import episodes
from compiler_opt.corpus import store
from compiler_opt.support import errors, storage
from compiler_opt.toolchain import llvm

PLACE = "{worker}"  # In a module that is sent, this stands for the folder of received files.


@dataclasses.dataclass(frozen=True)
class Toolchain:
    """What a worker must have, for its objects to be the ones that the client would make."""

    banner: str
    major: int
    route: Route
    package: str


@functools.cache
def package_digest() -> str:
    """Returns a name for this release of the package."""
    root = Path(__file__).parent.parent
    files = sorted(f for f in root.rglob("*") if f.suffix in (".py", ".cpp", ".h", ".def"))
    return storage.digest(*map(Path.read_bytes, files))


@functools.cache
def _compiler(wanted: Toolchain) -> episodes.Compiler:
    if package_digest() != wanted.package:
        raise errors.ToolchainError("it has another release of compiler-opt")
    clang = llvm.find(prefer_major=wanted.major)
    if clang.banner != wanted.banner:
        raise errors.ToolchainError(f"it has {clang.banner}, not {wanted.banner}")
    return episodes.Compiler(clang, routes.open_route(clang, wanted.route))


def objection(wanted: Toolchain) -> str:
    """Returns why this worker cannot serve, or ""."""
    try:
        _compiler(wanted)
    except errors.Error as error:
        return str(error)
    return ""


def _folder(dask_worker: Any) -> Path:
    return Path(dask_worker.local_directory, "compiler-opt")


def has(name: str, dask_worker: Any) -> bool:
    """Returns whether a file has been received, perhaps from an earlier client."""
    return (_folder(dask_worker) / name).exists()


def receive(name: str, data: bytes, dask_worker: Any) -> None:
    """Keeps a file for as long as the worker lives."""
    storage.write(_folder(dask_worker) / name, data)


def run(
    wanted: Toolchain, module: store.Module, request: advice.Request | None, timeout: float
) -> episodes.Episode | errors.CommandError:
    """Compiles a module whose files have been received."""
    import distributed

    folder = str(_folder(distributed.get_worker()))  # type: ignore[no-untyped-call,unused-ignore]
    bitcode = Path(str(module.bitcode).replace(PLACE, folder))
    flags = tuple(flag.replace(PLACE, folder) for flag in module.flags)
    compiler = dataclasses.replace(_compiler(wanted), timeout=timeout)
    try:
        return compiler.run(dataclasses.replace(module, bitcode=bitcode, flags=flags), request)
    except errors.CommandError as error:
        return error
