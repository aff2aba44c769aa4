"""The C++ sources of each plugin. It imports next to nothing, so that `cc` starts fast."""

from pathlib import Path
from typing import Literal

FOLDER = Path(__file__).parent

Plugin = Literal["advisor", "facts"]


def of(plugin: Plugin) -> list[Path]:
    """Returns the files that a plugin is built from: the common ones, then its own."""
    return [path for part in ("common", plugin) for path in sorted((FOLDER / part).iterdir())]
