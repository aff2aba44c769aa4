"""What runs on a Dask worker. It needs clang and this package, and no TensorFlow."""

import asyncio
import dataclasses
import functools
import os
import tempfile
from collections.abc import Mapping
from pathlib import Path

from compiler_opt.advisor import Route, advice, routes
from compiler_opt.builds import episodes, link_jobs
from compiler_opt.corpus import frontend_flags, store
from compiler_opt.support import errors, storage
from compiler_opt.toolchain import llvm, process

BITCODE, INDEX = "module.bc", "module.thinlto.bc"  # The files of a compile.


@dataclasses.dataclass(frozen=True)
class Toolchain:
    """What a worker must have, for its objects to be the ones that the client would make."""

    banner: str
    major: int
    route: Route
    package: str
    measures: bool = False

    @property
    def resource(self) -> str:
        """The name of the Dask resource that marks a worker which has all this."""
        return f"compiler-opt-{storage.digest(repr(self))}"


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
    return episodes.Compiler(clang, routes.open_route(clang, wanted.route, wanted.measures))


def enrol(wanted: Toolchain) -> int:
    """Marks this worker as able to serve and returns its threads, or raises why it is not."""
    import distributed

    _compiler(wanted)
    this = distributed.get_worker()
    threads: int = this.state.nthreads
    marking = this.set_resources(**{wanted.resource: threads})
    asyncio.run_coroutine_threadsafe(marking, this.loop.asyncio_loop).result()
    return threads


def compile_module(
    module: store.Module,
    request: advice.Request | None,
    timeout: float,
    wanted: Toolchain,
    files: Mapping[str, bytes],
) -> episodes.Episode | errors.CommandError:
    """Compiles a module from the contents of its files."""
    with tempfile.TemporaryDirectory(prefix="compiler-opt-") as scratch:
        for name, content in files.items():
            Path(scratch, name).write_bytes(content)
        index = frontend_flags.THINLTO_INDEX
        flags = (f"{index}{scratch}/{INDEX}" if f.startswith(index) else f for f in module.flags)
        here = dataclasses.replace(module, bitcode=Path(scratch, BITCODE), flags=tuple(flags))
        try:
            return dataclasses.replace(_compiler(wanted), timeout=timeout).run(here, request)
        except errors.CommandError as error:
            again = process.quote(module.command(_compiler(wanted).clang.path, Path(os.devnull)))
            return errors.CommandError(error.reason, again, error.stderr)


def link(
    job: link_jobs.Job,
    request: advice.Request | None,
    wanted: Toolchain,
    files: Mapping[str, bytes],
) -> link_jobs.Output | errors.CommandError:
    """Links, with `files` as the contents of the inputs that the job only names."""
    try:
        return _compiler(wanted).link(
            dataclasses.replace(job, files={**job.files, **files}), request
        )
    except errors.CommandError as error:
        return error
