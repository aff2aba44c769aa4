"""What a run or a search may spend: time, compiles, or both."""

import dataclasses
import math
import time

DEFAULT_MINUTES = 5.0


@dataclasses.dataclass(frozen=True)
class Budget:
    """The budget of one command.

    Attributes:
        seconds: From `started`.
        compiles: This much work gives the same result on any machine.
        started: By `time.monotonic`.
    """

    seconds: float
    compiles: float = math.inf
    started: float = dataclasses.field(default_factory=time.monotonic)

    @classmethod
    def of(cls, minutes: float | None, compiles: int | None) -> "Budget":
        """Starts the budget that a user gave. Compiles alone set no limit on time."""
        if minutes is None:
            minutes = DEFAULT_MINUTES if compiles is None else math.inf
        return cls(60 * minutes, math.inf if compiles is None else compiles)

    @property
    def deadline(self) -> float:
        """When the time is up, by `time.monotonic`."""
        return self.started + self.seconds

    def is_late(self) -> bool:
        """Returns whether the time is up."""
        return time.monotonic() >= self.deadline

    def used(self, compiles: int) -> float:
        """Returns the part that is spent by now, after so many compiles. At 1 it is all."""
        if self.is_late() or compiles >= self.compiles:
            return 1.0
        return max((time.monotonic() - self.started) / self.seconds, compiles / self.compiles)
