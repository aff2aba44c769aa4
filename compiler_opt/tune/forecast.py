"""What a flip is likely to save, from facts about the whole binary that no one compile has."""

import math
from typing import NamedTuple

from compiler_opt.oracle import flipping, link_probes

_UNWIND_BYTES = 36
_FRAME_BYTES = 10  # The prologue, epilogue and return, which an inlined copy does without.
# A forecast's error: for any flip, for each copy that it moves, and for each byte of those.
_FLIP_ERROR, _COPY_ERROR, _BYTE_ERROR = 12.0, 6.0, 0.2
_ORDER_ERROR = 3.0


class Saving(NamedTuple):
    """Bytes saved, as a normal distribution."""

    mean: float
    deviation: float

    @property
    def odds(self) -> float:
        """How many deviations the mean is above 0."""
        return self.mean / self.deviation

    @property
    def worth(self) -> float:
        """What a try is expected to save, as a flip that loses is not kept."""
        density = math.exp(-(self.odds**2) / 2) / math.sqrt(2 * math.pi)
        return self.deviation * density + self.mean * (1 + math.erf(self.odds / math.sqrt(2))) / 2


class Forecast:
    """Weighs a callee's body against its copies in the functions that the linker kept."""

    def __init__(self, decisions: link_probes.Decisions) -> None:
        self._functions = decisions.build.functions
        self._decisions = decisions
        column = decisions.observations.column
        self._growth: list[int] = column("growth_here").tolist()
        self._guessed_size: list[int] = column("callee_native_size").tolist()
        self._overhead = (_FRAME_BYTES + _UNWIND_BYTES * column("has_unwind_tables")).tolist()

    def saving(self, flip: flipping.Flip) -> Saving:
        """Returns the forecast for a flip of one callee's calls."""
        ((key, inline),) = flip.answers.items()
        first, body = flip.decisions[0], self._functions.get(key.callee)
        # A body in the binary shows by how much the guess at its size is off.
        size = body.size if body else self._guessed_size[first] + self._overhead[first]
        correction = size - self._overhead[first] - self._guessed_size[first]
        # Under LTO, a shared caller's decision is there once for each module.
        rows = {self._decisions.sites[row]: row for row in flip.decisions}.values()
        copies = {row: self._copies(row) for row in rows}
        growth = sum(n * (self._growth[row] + correction) for row, n in copies.items())
        count = sum(copies.values())
        if not count:  # The call is asked about again, so the flip only changes the order.
            return Saving(0.0, _ORDER_ERROR)
        moved = 0.0
        if self._decisions.moves_body(key, inline):
            moved = size * self._decisions.share(key.callee) if inline else size
        error = _FLIP_ERROR + _COPY_ERROR * count + _BYTE_ERROR * abs(abs(growth) - moved / 2)
        return Saving((moved - growth) * (1 if inline else -1), error)

    def _copies(self, row: int) -> float:
        """Returns in how many places of the binary a decision shows."""
        found = self._decisions
        if found.inlined[row]:
            return math.fsum(map(found.share, found.holders[row]))
        return found.share(found.sites[row].caller) if found.is_kept[row] else 0.0
