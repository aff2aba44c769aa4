"""The allow-list, which is read from the plugin's source. A set of choices has a bit for each."""

import re
from collections.abc import Collection
from pathlib import Path

_ENTRIES = re.findall(
    r'^[A-Z_]+\("([\w-]+)", (\w+), (\d+),',
    (Path(__file__).parent.parent / "native/passes/Choices.def").read_text(),
    re.MULTILINE,
)
_TRUSTS = {name: trust for name, trust, _ in _ENTRIES}

NAMES: tuple[str, ...] = tuple(_TRUSTS)
STAKES = tuple(int(stake) / 10 for *_, stake in _ENTRIES)  # Bytes, in an average function.
# A decision is about one choice for one function. Of these features, that choice's is 1.
FEATURES = tuple(f"choice.{name}" for name in NAMES)
DEFAULT_DECISION = "choice_default"  # Clang makes none of the choices, so this is always 0.


def bits(names: Collection[str]) -> int:
    """Returns the set of some choices, or raises `ValueError` if one is not on the list."""
    if unknown := [name for name in names if name not in _TRUSTS]:
        raise ValueError(f"{unknown[0]!r} is no choice of passes; they are {', '.join(NAMES)}")
    return sum(1 << index for index, name in enumerate(NAMES) if name in names)


def members(chosen: int) -> list[int]:
    """Returns the position in `NAMES` of each choice in a set."""
    return [index for index in range(len(NAMES)) if chosen >> index & 1]


def named(chosen: int) -> list[str]:
    """Returns the names in a set."""
    return [NAMES[index] for index in members(chosen)]


# Those that a network may make without measuring, and those that act before the engine can see.
GUESSED = bits([name for name, trust in _TRUSTS.items() if trust == "Guessed"])
EARLY = bits([name for name, trust in _TRUSTS.items() if trust == "Tuned"])
