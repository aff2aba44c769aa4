"""Sending compiles and LTO links to a Dask cluster. Learning stays on this machine.

Dask places each task, moves its files, and runs it again if a worker dies. A worker that has the
right toolchain gains a resource, which every task of ours requires.
"""

import contextlib
import dataclasses
import functools
import logging
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent import futures
from pathlib import Path
from typing import Any, TypeVar

import dask
import distributed

from compiler_opt.advisor import advice
from compiler_opt.builds import episodes, link_jobs, worker
from compiler_opt.corpus import frontend_flags, store
from compiler_opt.policy import model
from compiler_opt.support import console, errors, parallel

_Result = TypeVar("_Result")

_CONNECT_SECONDS = 10
_PATIENCE_SECONDS = 120.0  # Without any worker.
_POLL_SECONDS = 0.25
_NO_WORKER = (OSError, KeyError, distributed.TimeoutError)  # How scattering then fails.


class Workers:
    """The cluster's workers, which may join, leave and restart at any time."""

    def __init__(self, client: Any, toolchain: worker.Toolchain) -> None:
        self._client = client
        self._toolchain = toolchain
        self._checks: dict[str, Any] = {}  # The latest check of each worker that is there.
        self._threads: dict[str, int] = {}  # Of each that passed.
        self._refused: set[str] = set()
        self._files: dict[Path, Any] = {}
        self._lock = threading.Lock()
        self._last_served = time.monotonic()
        client.subscribe_topic("all", self._on_event)
        for address in client.nthreads():
            self._check(address)
        while not self._threads.keys() | self._refused >= self._checks.keys() or not self._checks:
            self._need_workers()
            time.sleep(_POLL_SECONDS)
        if not self._threads:
            raise self._nobody_serves()

    def slots(self) -> int:
        """Returns how many tasks keep all busy. With one waiting, a worker never idles."""
        return max(1, sum(threads + 1 for threads in list(self._threads.values())))

    def call(self, task: Callable[..., _Result], files: Mapping[str, Path]) -> _Result:
        """Returns what `task` gives on a worker, for the toolchain and the contents of `files`."""
        # Bound, so that Dask does not search the task's own arguments for futures.
        bound = functools.partial(task, self._toolchain)
        while True:
            self._need_workers()
            contents = {name: self._scattered(path) for name, path in files.items()}
            future = self._client.submit(
                bound, contents, resources={self._toolchain.resource: 1}, pure=False
            )
            try:
                return self._await(future)  # type: ignore[no-any-return]
            except distributed.KilledWorker:
                raise errors.CommandError("every worker that ran it died") from None
            except futures.CancelledError:
                continue  # A worker took the only copy of a file with it.

    def _await(self, future: Any) -> Any:
        done = threading.Event()
        future.add_done_callback(lambda _: done.set())
        with parallel.stoppable(done.set):
            while not done.wait(_POLL_SECONDS):
                self._need_workers()
        if not future.done():
            future.cancel()
            raise errors.CommandError("it was stopped")
        return future.result()

    def _scattered(self, path: Path) -> Any:
        with self._lock:
            while path not in self._files or self._files[path].status != "finished":
                self._need_workers()
                data, serving = path.read_bytes(), list(self._threads)
                with parallel.stoppable(), contextlib.suppress(*_NO_WORKER):
                    self._files[path] = self._client.scatter(data, serving, hash=False, timeout=1)
            return self._files[path]

    def _on_event(self, event: tuple[float, Any]) -> None:
        action, address = (event[1].get(key) for key in ("action", "worker"))
        if action == "add-worker":
            self._check(address)
        elif action == "remove-worker":
            self._checks.pop(address, None)
            if self._threads.pop(address, None):
                console.note(f"Lost the worker {address}; its tasks go to the others.")

    def _check(self, address: str) -> None:
        def conclude(check: Any) -> None:
            if self._checks.get(address) is not check or check.cancelled():
                return
            if objection := check.exception():
                console.note(f"Refusing the worker {address}: {objection}.")
                self._refused.add(address)
            else:
                self._threads[address] = check.result()

        self._refused.discard(address)
        enrol = functools.partial(worker.enrol, self._toolchain)
        self._checks[address] = self._client.submit(enrol, workers=[address], pure=False)
        self._checks[address].add_done_callback(conclude)

    def _need_workers(self) -> None:
        if self._client.status != "running":
            raise errors.Error("Lost the Dask scheduler. Start it, and run this again.")
        if self._checks.keys() - self._refused:
            self._last_served = time.monotonic()
        elif time.monotonic() - self._last_served > _PATIENCE_SECONDS:
            raise self._nobody_serves()

    def _nobody_serves(self) -> errors.ToolchainError:
        return errors.ToolchainError(
            "The cluster has no worker that can serve. Start some with `dask worker ADDRESS`, "
            f"with this release of compiler-opt and {self._toolchain.banner}."
        )


@dataclasses.dataclass(frozen=True)
class RemoteCompiler(episodes.Compiler):
    """A `Compiler` whose compiles and LTO links run on `workers`."""

    workers: Workers = dataclasses.field(kw_only=True)

    def compile(self, module: store.Module, request: advice.Request | None) -> episodes.Episode:
        """See `Compiler.compile`."""
        if request and not isinstance(request.policy, model.Policy):
            raise errors.InputError(
                "Workers have no TensorFlow, so they cannot run this model. Leave out --scheduler."
            )
        files = {worker.BITCODE: module.bitcode}
        for flag in module.flags:
            if flag.startswith(frontend_flags.THINLTO_INDEX):
                files[worker.INDEX] = Path(flag.removeprefix(frontend_flags.THINLTO_INDEX))
        task = functools.partial(worker.compile_module, module, request, self.timeout)
        return dataclasses.replace(_raised(self.workers.call(task, files)), module=module)

    def link(self, job: link_jobs.Job, request: advice.Request | None) -> link_jobs.Output:
        """See `Compiler.link`. A link that generates no code is quicker than its journey."""
        if not job.is_lto or job.is_in_place:
            return super().link(job, request)
        files = {path: file for path, file in job.files.items() if isinstance(file, Path)}
        return _raised(self.workers.call(functools.partial(worker.link, job, request), files))


def _raised(result: _Result | errors.CommandError) -> _Result:
    if isinstance(result, errors.CommandError):
        raise result
    return result


@contextlib.contextmanager
def connect(address: str, compiler: episodes.Compiler) -> Iterator[RemoteCompiler]:
    """Connects to a scheduler. A `tls://` address takes its certificates from Dask's settings."""
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, TypeError, ValueError, RuntimeError) as error:
        raise errors.InputError(
            f"--scheduler {address}: {error}. Check the address, that `dask scheduler` runs "
            "there, and for tls:// Dask's distributed.comm.tls settings."
        ) from None
    clang, route = compiler.clang, compiler.advisor.route
    # A link's objects are new each time, so they travel with its task.
    with client, dask.config.set({"distributed.admin.large-graph-warning-threshold": "4GB"}):
        toolchain = worker.Toolchain(
            clang.banner, clang.major, route, worker.package_digest(), compiler.advisor.measures
        )
        yield RemoteCompiler(**vars(compiler), workers=Workers(client, toolchain))
