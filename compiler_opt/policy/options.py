"""Options for a whole build that cannot change a correct program.

A word is one of lld's after `-Wl,`, a switch of LLVM if it otherwise starts with a dash, and else a
rewrite of the plugin's own. This imports next to nothing, so that `cc` starts fast.
"""

import dataclasses
from collections.abc import Iterable
from typing import NamedTuple

_FOR_LLD = "-Wl,"
STRICT = "+strict-align"  # Clang's feature for a processor that takes unaligned accesses apart.
_STRICT = (STRICT, "riscv32", "riscv64")
_RISC = ("arm", "aarch64", "riscv32", "riscv64")  # These outline, and merge variables.


class Setting(NamedTuple):
    """Words that are tried together.

    Attributes:
        text: The words.
        architectures: Where it can matter, perhaps as `STRICT`; none means anywhere.
        is_for_thin: Whether it is only for ThinLTO, as it is otherwise chosen for each function.
    """

    text: str
    architectures: tuple[str, ...] = ()
    is_for_thin: bool = False

    @property
    def words(self) -> tuple[str, ...]:
        """As a policy stores them."""
        return tuple(self.text.split())


# The cheapest and the likeliest come first. None is a choice of Choices.def but for ThinLTO.
# -machine-outliner-reruns must stay out: on Arm, a second run can lose a function's return address.
SETTINGS = (
    Setting("-Wl,-O2"),
    Setting("-Wl,--icf=safe"),
    Setting("share-unaligned-64", _STRICT),
    Setting("share-unaligned-32", _STRICT),
    Setting("-enable-pre=0 -enable-load-pre=0"),
    Setting("-apply-ext-tsp-for-size=1", is_for_thin=True),
    Setting("-phi-node-folding-threshold=0 -two-entry-phi-node-folding-threshold=0"),
    Setting("-tail-merge-size=1"),
    Setting("-min-jump-table-entries=6"),
    Setting("-enable-linkonceodr-outlining=1", _RISC),
    Setting("-strncmp-inline-threshold=0 -max-loads-per-memcmp-opt-size=0"),
    Setting("-enable-global-merge=0", _RISC),
    Setting("-outliner-benefit-threshold=5", _RISC),
    Setting("-tail-dup-placement=0", is_for_thin=True),
    Setting("-machine-sink-split=0", is_for_thin=True),
    Setting("-aggressive-machine-cse=1", is_for_thin=True),
    Setting("-disable-phi-elim-edge-splitting=1", is_for_thin=True),
    Setting("-join-splitedges=1", is_for_thin=True),
    Setting("-greedy-reverse-local-assignment=1", is_for_thin=True),
    Setting("-split-spill-mode=size", is_for_thin=True),
)
WORDS = tuple(word for setting in SETTINGS for word in setting.words)


def for_lld(words: Iterable[str]) -> list[str]:
    """Returns those that are lld's, as it takes them."""
    return [w.removeprefix(_FOR_LLD) for w in words if w in WORDS and w.startswith(_FOR_LLD)]


@dataclasses.dataclass(frozen=True)
class Options:
    """The words that a build gets, and those that `tune` has found to be of no use to it."""

    chosen: tuple[str, ...] = ()
    rejected: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if unknown := [word for word in self.chosen if word not in WORDS]:
            raise ValueError(f"{unknown[0]!r} is no option of a policy; they are {' '.join(WORDS)}")
