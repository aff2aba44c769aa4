"""Modules that would not compile: set aside, so that the job goes on without them."""

import dataclasses

from compiler_opt.corpus import store
from compiler_opt.support import console, errors

_TOLERATED_PART = 0.25


@dataclasses.dataclass(frozen=True)
class Fault:
    """A module that failed, why, and a command that compiles it again."""

    module: str
    reason: str
    command: str


class Faults:
    """The modules that have been set aside, out of `total`."""

    def __init__(self, total: int) -> None:
        self._total = total
        self._faults: dict[store.Module, Fault] = {}

    def __contains__(self, module: store.Module) -> bool:
        return module in self._faults

    def as_list(self) -> list[Fault]:
        """Returns the faults, in the order in which they came."""
        return list(self._faults.values())

    def add(self, module: store.Module, error: errors.CommandError) -> None:
        """Sets a module aside. If too many fail, the cause is not in them, and the job stops."""
        if module in self._faults:
            return
        self._faults[module] = Fault(module.name, error.reason, error.command)
        if "(Producer: 'LLVM" in error.reason or "Unknown attribute kind" in error.reason:
            raise errors.InputError(
                f"{module.bitcode}: the bitcode is damaged, or newer than this clang: "
                f"{error.reason}\nPass the clang that made it with --clang, or extract it again."
            )
        if len(self._faults) > max(1, _TOLERATED_PART * self._total) or self._total == 1:
            raise errors.Error(
                f"Stopped, since {len(self._faults)} of {self._total} modules failed to compile. "
                f"The last was {module.name}: {error}"
            )
        console.note(f"Setting aside {module.name}: {error}")
