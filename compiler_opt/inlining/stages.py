"""The kinds of build, and the steps at which an LTO build inlines."""

import typing
from typing import Literal

LtoMode = Literal["none", "thin", "full"]
Step = Literal["compile", "link"]
Stage = Literal["thin-compile", "thin-link", "full-compile", "full-link"]

ALL: tuple[Stage, ...] = typing.get_args(Stage)


def stage(mode: LtoMode, step: Step) -> Stage | None:
    """Returns the stage that is one step of a build, or None if it has no LTO."""
    return next((name for name in ALL if name == f"{mode}-{step}"), None)
