"""The kinds of build: their processors, their LTO, and the steps at which they inline."""

import re
import typing
from typing import Literal

LtoMode = Literal["none", "thin", "full"]
Phase = Literal["compile", "link"]
Stage = Literal["thin-compile", "thin-link", "full-compile", "full-link"]

AnyStage = Stage | Literal["no-lto"]
Family = Literal["x86", "aarch64", "arm", "riscv", "wasm", "other"]

ALL: tuple[Stage, ...] = typing.get_args(Stage)

_FAMILIES: dict[Family, str] = {
    "x86": r"i\d86|x86_64|amd64",
    "aarch64": "aarch64|arm64",
    "arm": "arm|thumb",
    "riscv": "riscv",
    "wasm": "wasm",
}


def stage(mode: LtoMode, phase: Phase) -> Stage | None:
    """Returns the stage that is one phase of a build, or None if it has no LTO."""
    return next((name for name in ALL if name == f"{mode}-{phase}"), None)


def family(triple: str) -> Family:
    """Returns the family of processors that a target triple is for, as the plugin does."""
    return next((name for name, rule in _FAMILIES.items() if re.match(rule, triple)), "other")
