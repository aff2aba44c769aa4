"""Sending compiles to a Dask cluster. Links and learning stay on this machine."""

import collections
import contextlib
import dataclasses
import functools
import logging
import queue
import threading
import time
from collections.abc import Callable, Iterator
from concurrent import futures
from pathlib import Path
from typing import Any

import distributed

from compiler_opt.advisor import advice
from compiler_opt.builds import episodes, worker
from compiler_opt.corpus import frontend_flags, store
from compiler_opt.policy import model
from compiler_opt.support import console, errors, storage

_CONNECT_SECONDS = 10
_PATIENCE_SECONDS = 120.0  # Without any worker, or for an answer beyond a compile's own deadline.
_POLL_SECONDS = 1.0
_INDEX_FLAG = frontend_flags.THINLTO_INDEX


class _WorkerGone(Exception):
    pass


class Workers:
    """The cluster's workers. Each task is pinned to one, so that we know which files it has."""

    def __init__(self, client: Any, toolchain: worker.Toolchain) -> None:
        self._client = client
        self._toolchain = toolchain
        self._free: queue.SimpleQueue[str] = queue.SimpleQueue()
        self._known: set[str] = set()
        self._serving: set[str] = set()
        self._sent: set[tuple[str, str]] = set()
        self._locks: dict[object, threading.Lock] = collections.defaultdict(threading.Lock)
        self._looked = 0.0
        self.slots = 0
        waiting_since = time.monotonic()
        while not self._known and time.monotonic() - waiting_since < _PATIENCE_SECONDS:
            self._enrol()
            time.sleep(0 if self._known else _POLL_SECONDS)
        self._need_workers(0.0)

    def _alive(self) -> dict[str, int]:
        try:
            threads: dict[str, int] = self._client.nthreads(callback_timeout=_PATIENCE_SECONDS)
        except (OSError, AttributeError, RuntimeError, distributed.TimeoutError):
            raise errors.Error("Lost the Dask scheduler. Start it, and run this again.") from None
        return threads

    def _enrol(self) -> None:
        """Checks the workers that have joined since the last look."""
        if time.monotonic() - self._looked < _POLL_SECONDS:
            return
        self._looked = time.monotonic()
        for address, threads in self._alive().items():
            with self._locks["enrolling"]:
                if address in self._known:
                    continue
                self._known.add(address)
            try:
                objection = self._call(address, 600, worker.objection, self._toolchain)
            except (_WorkerGone, ImportError, errors.Error) as error:
                objection = f"it does not run compiler-opt ({error or 'it left'})"
            if objection:
                console.note(f"Refusing the worker {address}: {objection}.")
                continue
            self._serving.add(address)
            self.slots += threads + 1  # With one task waiting, a worker never idles between two.
            for _ in range(threads + 1):
                self._free.put(address)

    def _need_workers(self, since: float) -> None:
        if not self._serving and (not since or time.monotonic() - since > _PATIENCE_SECONDS):
            raise errors.ToolchainError(
                "The cluster has no worker that can serve. Start some with `dask worker ADDRESS`, "
                f"with this release of compiler-opt and {self._toolchain.banner}."
            )

    def _call(self, address: str, seconds: float, function: Callable[..., Any], *args: Any) -> Any:
        # Bound, so that Dask does not search the arguments for futures.
        task = functools.partial(function, *args)
        future = self._client.submit(task, workers=[address], pure=False)
        deadline = time.monotonic() + seconds + _PATIENCE_SECONDS
        try:
            while time.monotonic() < deadline:
                with contextlib.suppress(distributed.TimeoutError):
                    return future.result(timeout=_POLL_SECONDS)
                if address not in self._alive():
                    break
        except (distributed.KilledWorker, futures.CancelledError, OSError):
            pass
        raise _WorkerGone

    def _send(self, address: str, path: Path) -> str:
        """Makes sure that a worker has a file, and returns its name there."""
        name = _name(path)
        with self._locks[address, name]:
            if (address, name) not in self._sent:
                try:
                    if not self._client.run(worker.has, name, workers=[address])[address]:
                        self._client.run(worker.receive, name, path.read_bytes(), workers=[address])
                except (OSError, KeyError):
                    raise _WorkerGone from None
                self._sent.add((address, name))
        return f"{worker.PLACE}/{name}"

    def run(
        self, module: store.Module, request: advice.Request | None, timeout: float
    ) -> episodes.Episode | errors.CommandError:
        """Compiles on the first free worker; if that one dies, on another."""
        since = time.monotonic()
        while True:
            self._enrol()
            self._need_workers(since)
            try:
                address = self._free.get(timeout=_POLL_SECONDS)
            except queue.Empty:
                continue
            if address not in self._serving:
                continue
            try:
                bitcode = Path(self._send(address, module.bitcode))
                flags = tuple(
                    _INDEX_FLAG + self._send(address, Path(flag.removeprefix(_INDEX_FLAG)))
                    if flag.startswith(_INDEX_FLAG)
                    else flag
                    for flag in module.flags
                )
                sent = store.Module(module.name, bitcode, flags, module.target)
                result: episodes.Episode | errors.CommandError = self._call(
                    address, 2 * timeout, worker.run, self._toolchain, sent, request, timeout
                )
            except _WorkerGone:
                since = time.monotonic()
                if address in self._serving:
                    self._serving.discard(address)
                    console.note(f"Lost the worker {address}; its compiles go to the others.")
                continue
            self._free.put(address)
            return result


@functools.cache
def _name(path: Path) -> str:
    return f"{storage.digest(path.read_bytes())}.bc"


@dataclasses.dataclass(frozen=True)
class RemoteCompiler(episodes.Compiler):
    """A `Compiler` whose compiles run on `workers`."""

    workers: Workers = dataclasses.field(kw_only=True)

    def compile(self, module: store.Module, request: advice.Request | None) -> episodes.Episode:
        """See `Compiler.compile`."""
        if request and not isinstance(request.policy, model.Policy):
            raise errors.InputError(
                "Workers have no TensorFlow, so they cannot run this model. Leave out --scheduler."
            )
        result = self.workers.run(module, request, self.timeout)
        if isinstance(result, errors.CommandError):
            raise result
        return dataclasses.replace(result, module=module)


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
    with client:
        toolchain = worker.Toolchain(clang.banner, clang.major, route, worker.package_digest())
        yield RemoteCompiler(**vars(compiler), workers=Workers(client, toolchain))
