"""The C++ sources of each plugin. It imports next to nothing, so that `cc` starts fast."""

from pathlib import Path
from typing import Literal

FOLDER = Path(__file__).parent

Plugin = Literal["advisor", "measure", "facts", "wasm"]
_SHARED = {
    "advisor": ["common", "passes"],
    "measure": ["common", "passes", "advisor"],
    "facts": ["common"],
    "wasm": [],
}


def inliner(measures: bool) -> Plugin:
    """Returns the plugin that runs a policy, with or without the measuring inliner."""
    return "measure" if measures else "advisor"


def of(plugin: Plugin) -> list[Path]:
    """Returns the files that a plugin is built from: those that it shares, then its own."""
    parts = (*_SHARED[plugin], plugin)
    return [path for part in parts for path in sorted((FOLDER / part).iterdir())]
