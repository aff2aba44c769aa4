"""Linking an image that overflows a region of memory, so that it can be measured and made to fit.

Whether it fits is always decided by the user's own link, with nothing loosened.
"""

import dataclasses
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from compiler_opt.advisor import advice
from compiler_opt.binary import image
from compiler_opt.builds import episodes, link_jobs
from compiler_opt.project import widening
from compiler_opt.support import errors

_USAGE = "--print-memory-usage"
_LOOSE = (_USAGE, "--noinhibit-exec", "--no-fatal-warnings", "--no-check-sections")
# A script's own assertions mostly borrow the linkers' words.
_OVERFLOW = re.compile(r"not fit in|\b(overflowed|overlaps)\b|not within region", re.IGNORECASE)
# What a loose link passes over too, though the image is then not the one that the user wants.
_OTHER_FAULT = re.compile(
    r"undefined (\w+ )?(reference|symbol)|multiple definition|duplicate symbol"
    r"|relocation.*(truncated|out of range)|discarded section"
)
_UNITS = {"": 1, "K": 1 << 10, "M": 1 << 20, "G": 1 << 30}
# lld leaves out a length of 0, and older GNU linkers leave out the end of that line.
_ROW = re.compile(r"(\S+): +(\d+) ([KMG]?)B(?: +(\d+) ([KMG]?)B)?")
_WIDEST_GAP = 64  # Between two sections that follow one another, as alignment makes.


class Region(NamedTuple):
    """A region of a linker script's `MEMORY`, and the bytes of it that an image takes."""

    name: str
    used: int
    length: int
    origin: int | None = None

    @property
    def free(self) -> int:
        """Is negative if it overflows."""
        return self.length - self.used


@dataclasses.dataclass(frozen=True)
class Fit:
    """How an image fits. It is empty wherever the heuristic's image links as it is.

    Attributes:
        regions: All of the script's.
        refusal: Why the link fails though no region overflows, as when it must leave some room.
    """

    regions: Sequence[Region] = ()
    refusal: str = ""

    @property
    def overflowed(self) -> set[str]:
        """The names of the regions that are too small."""
        return {region.name for region in self.regions if region.free < 0}

    @property
    def fits(self) -> bool:
        """Whether the user's own link makes this image."""
        return not self.overflowed and not self.refusal


def is_overflow(error: errors.CommandError) -> bool:
    """Returns whether a link failed for lack of room, and for no other fault that we know."""
    return bool(_OVERFLOW.search(error.stderr)) and not _OTHER_FAULT.search(error.stderr)


class Room:
    """Runs the links of one target. Each may fail to fit only in the ways that the first did."""

    def __init__(self, compiler: episodes.Compiler) -> None:
        self._compiler = compiler
        self._first: Fit | None = None
        self._complaints: set[str] = set()
        self._scripts = widening.Scripts({}, {})
        self._is_over = False  # Only chooses which link to try first, as under LTO each is slow.

    def link(
        self, job: link_jobs.Job, request: advice.Request | None
    ) -> tuple[link_jobs.Output, Fit]:
        """Links, or raises `CommandError`."""
        if self._first is None:
            output, self._first = self._start(job, request)
            return output, self._first
        if self._first.fits:
            return self._compiler.link(job, request), Fit()
        output, fit = self._either(job, request, self._first)
        if new := [r for r in fit.regions if r.name in fit.overflowed - self._first.overflowed]:
            raise errors.CommandError(
                f"region {new[0].name} overflowed by {-new[0].free:,} bytes, and with clang's "
                "heuristic it does not"
            )
        self._is_over = not fit.fits
        return output, fit

    def _start(
        self, job: link_jobs.Job, request: advice.Request | None
    ) -> tuple[link_jobs.Output, Fit]:
        try:
            return self._compiler.link(job, request), Fit()
        except errors.CommandError as error:
            if not is_overflow(error):
                raise
            self._scripts = widening.widened(link_jobs.effects_of(job, self._compiler.clang))
            self._complaints, self._is_over = _complaints(error), True
            try:
                output, fit = self._loosely(job, request)
            except errors.CommandError as other:
                raise (other if _OTHER_FAULT.search(other.stderr) else error) from None
            return output, _refused(fit, error)

    def _either(
        self, job: link_jobs.Job, request: advice.Request | None, first: Fit
    ) -> tuple[link_jobs.Output, Fit]:
        loose = self._loosely(job, request) if self._is_over else None
        if loose and loose[1].overflowed:
            return loose
        try:
            output = self._compiler.link(link_jobs.with_options(job, _USAGE), request)
        except errors.CommandError as error:
            output, fit = loose or self._loosely(job, request)
            if not fit.overflowed and not _complaints(error) <= self._complaints:
                raise
            return output, _refused(fit, error)
        return output, _measured(output, first.regions)

    def _loosely(
        self, job: link_jobs.Job, request: advice.Request | None
    ) -> tuple[link_jobs.Output, Fit]:
        files, command = {**job.files, **self._scripts.files}, self._scripts.given_to(job.command)
        wide = dataclasses.replace(job, files=files, command=command)
        output = self._compiler.link(link_jobs.with_options(wide, *_LOOSE), request)
        if _OTHER_FAULT.search(output.stderr):
            raise errors.CommandError("the link has more faults than its size", "", output.stderr)
        return output, _measured(output, ())


def _complaints(error: errors.CommandError) -> set[str]:
    """Returns what a link said, without the numbers and the names of sections."""
    return set(re.sub(r"\b(0x)?[\da-fA-F]+\b|\.[\w.]+", "", error.stderr).splitlines())


def _refused(fit: Fit, error: errors.CommandError) -> Fit:
    if fit.overflowed:
        return fit
    lines = [line for line in error.stderr.splitlines() if _OVERFLOW.search(line)]
    return dataclasses.replace(fit, refusal=(lines or [error.reason])[0].strip())


def _measured(output: link_jobs.Output, known: Sequence[Region]) -> Fit:
    """Reads the linker's table. The regions that are `known` give the origins that it lacks."""
    regions = list(_regions(output.stdout, {region.name: region.origin for region in known}))
    # With `AT (address)`, as in CMSIS's scripts, the linker counts the initial values of variables
    # in no region. They take flash all the same.
    for stored in sorted(image.stored_copies(output.data), key=lambda one: one.start):
        homes = [
            (one.origin, number)
            for number, one in enumerate(regions)
            if one.origin is not None and one.used
            if 0 <= stored.start - one.origin <= one.used + _WIDEST_GAP
        ]
        for origin, number in sorted(homes)[-1:]:
            one = regions[number]
            regions[number] = one._replace(used=max(one.used, stored.stop - origin))
    return Fit(tuple(regions))


def _regions(table: str, origins: dict[str, int | None]) -> Iterator[Region]:
    used, lengths = {}, {}
    for name, amount, unit, length, length_unit in _ROW.findall(table):
        used[name] = int(amount) * _UNITS[unit]
        lengths[name] = int(length or 0) * _UNITS[length_unit]
    for name in used:
        if not name.endswith((widening.ORIGIN, widening.LENGTH)):
            length = lengths.get(name + widening.LENGTH, lengths[name])
            origin = lengths.get(name + widening.ORIGIN, origins.get(name))
            yield Region(name, used[name], length, origin)
