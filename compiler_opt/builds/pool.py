"""Where compiles run: on this machine, or on a cluster."""

import contextlib
import importlib.util
from collections.abc import Iterator

from compiler_opt.builds import episodes
from compiler_opt.support import errors, parallel


@contextlib.contextmanager
def open_pool(
    compiler: episodes.Compiler, jobs: int | None, scheduler: str | None
) -> Iterator[tuple[episodes.Compiler, parallel.Executor]]:
    """Yields a compiler like `compiler`, and an executor with enough threads to keep it busy."""
    if not scheduler:
        yield compiler, parallel.LocalExecutor(jobs)
        return
    if not importlib.util.find_spec("distributed"):
        raise errors.ToolchainError(
            '--scheduler needs Dask. In a checkout of compiler-opt, run: pip install ".[cluster]"'
        )
    from compiler_opt.builds import cluster

    with cluster.connect(scheduler, compiler) as remote:
        yield remote, parallel.LocalExecutor(jobs or remote.workers.slots)
