"""Running many compiles at once."""

import collections
import contextlib
import os
import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent import futures
from typing import Any, Protocol, TypeVar

from compiler_opt.support import errors

_Task = TypeVar("_Task")
_Result = TypeVar("_Result")

_MOST_THREADS = 4096  # They are made only as they are needed.
_THREAD = threading.local()


class Executor(Protocol):
    """Runs independent tasks."""

    def jobs(self) -> int:
        """Returns how many tasks now run at a time."""

    def map(
        self, function: Callable[[_Task], _Result], tasks: Iterable[_Task]
    ) -> Generator[_Result | errors.CommandError, None, None]:
        """Yields each task's result, or the error of its failed command, in the tasks' order."""


def default_jobs() -> int:
    """Returns the number of cores that this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


class LocalExecutor:
    """Runs tasks on threads, which is enough: they spend their time waiting for clang."""

    def __init__(self, jobs: int | Callable[[], int] | None = None) -> None:
        """Takes the number of tasks to run at a time, or a function that says it anew each time."""
        self._jobs = jobs if callable(jobs) else lambda: jobs or default_jobs()

    def jobs(self) -> int:
        """See `Executor.jobs`."""
        return self._jobs()

    def map(
        self, function: Callable[[_Task], _Result], tasks: Iterable[_Task]
    ) -> Generator[_Result | errors.CommandError, None, None]:
        """See `Executor.map`. When the caller stops, so do the tasks that are `stoppable`."""
        group = _Group()

        def attempt(task: _Task) -> _Result | errors.CommandError:
            _THREAD.group = group
            try:
                return function(task)
            except errors.CommandError as error:
                return error

        waiting = collections.deque(tasks)
        started: collections.deque[futures.Future[_Result | errors.CommandError]]
        started, running = collections.deque(), set[futures.Future[Any]]()
        with futures.ThreadPoolExecutor(_MOST_THREADS) as pool:
            try:
                while waiting or started:
                    running = futures.wait(running, 1.0, futures.FIRST_COMPLETED).not_done
                    while waiting and len(running) < self._jobs():
                        started.append(pool.submit(attempt, waiting.popleft()))
                        running.add(started[-1])
                    while started and started[0].done():
                        yield started.popleft().result()
            finally:
                group.stop()


class _Group:
    """What the tasks of one `map` are waiting for."""

    def __init__(self) -> None:
        self.is_stopped = False
        self.stops: set[Callable[[], object]] = set()

    def stop(self) -> None:
        self.is_stopped = True
        for stop in self.stops.copy():
            stop()


@contextlib.contextmanager
def stoppable(stop: Callable[[], object] = lambda: None) -> Iterator[None]:
    """Within a task, has `stop` called if the task's result is no longer wanted, as on Ctrl-C.

    If that is so already, entering raises `CommandError`.
    """
    group = getattr(_THREAD, "group", None) or _Group()
    group.stops.add(stop)
    try:
        if group.is_stopped:
            raise errors.CommandError("it was stopped")
        yield
    finally:
        group.stops.discard(stop)
