"""What a run or a search may spend: time, compiles, or both."""

import contextlib
import dataclasses
import math
import threading
import time
from collections.abc import Iterator

DEFAULT_MINUTES = 5.0


class _Clock:
    """The time that counts against a budget. It stands still while any thread has paused it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._pauses, self._paused_at, self._lag = 0, 0.0, 0.0

    def lag(self) -> float:
        """Returns how far it is behind `time.monotonic`."""
        with self._lock:
            return self._lag + (time.monotonic() - self._paused_at if self._pauses else 0)

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """Keeps the time within off every budget."""
        with self._lock:
            self._pauses += 1
            if self._pauses == 1:
                self._paused_at = time.monotonic()
        try:
            yield
        finally:
            with self._lock:
                self._pauses -= 1
                if not self._pauses:
                    self._lag += time.monotonic() - self._paused_at


CLOCK = _Clock()


@dataclasses.dataclass(frozen=True)
class Budget:
    """The budget of one command.

    Attributes:
        seconds: From `started`.
        compiles: This much work gives the same result on any machine.
        created: By `CLOCK`.
    """

    seconds: float
    compiles: float = math.inf
    created: float = dataclasses.field(default_factory=lambda: time.monotonic() - CLOCK.lag())

    @classmethod
    def of(cls, minutes: float | None, compiles: int | None) -> "Budget":
        """Starts the budget that a user gave. Compiles alone set no limit on time."""
        if minutes is None:
            minutes = DEFAULT_MINUTES if compiles is None else math.inf
        return cls(60 * minutes, math.inf if compiles is None else compiles)

    @property
    def started(self) -> float:
        """When it began, by `time.monotonic`. A pause of the `CLOCK` makes that later."""
        return self.created + CLOCK.lag()

    @property
    def deadline(self) -> float:
        """When the time is up, by `time.monotonic`."""
        return self.started + self.seconds

    def part(self, fraction: float, compiles: int) -> "Budget":
        """Starts a budget of some of what is left, after so many compiles."""
        seconds = max(fraction * (self.deadline - time.monotonic()), 1e-9)
        return Budget(seconds, fraction * (self.compiles - compiles))

    def is_late(self) -> bool:
        """Returns whether the time is up."""
        return time.monotonic() >= self.deadline

    def used(self, compiles: int) -> float:
        """Returns the part that is spent by now, after so many compiles. At 1 it is all."""
        if self.is_late() or compiles >= self.compiles:
            return 1.0
        return max((time.monotonic() - self.started) / self.seconds, compiles / self.compiles)
