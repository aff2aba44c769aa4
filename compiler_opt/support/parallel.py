"""Running many compiles at once."""

import os
from collections.abc import Callable, Generator, Iterable
from concurrent import futures
from typing import Protocol, TypeVar

from compiler_opt.support import errors

_Task = TypeVar("_Task")
_Result = TypeVar("_Result")


class Executor(Protocol):
    """Runs independent tasks."""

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

    def __init__(self, jobs: int | None = None) -> None:
        self._jobs = jobs or default_jobs()

    def map(
        self, function: Callable[[_Task], _Result], tasks: Iterable[_Task]
    ) -> Generator[_Result | errors.CommandError, None, None]:
        """See `Executor.map`. Tasks that have not started when the caller stops never run."""

        def attempt(task: _Task) -> _Result | errors.CommandError:
            try:
                return function(task)
            except errors.CommandError as error:
                return error

        pool = futures.ThreadPoolExecutor(self._jobs)
        try:
            yield from pool.map(attempt, tasks)
        finally:
            pool.shutdown(cancel_futures=True)
