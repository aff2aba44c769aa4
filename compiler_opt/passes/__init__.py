"""The second kind of decision: which passes each function gets."""

from typing import Literal

Kind = Literal["inlining", "passes"]
KINDS: tuple[Kind, ...] = ("inlining", "passes")  # The kinds of decision.
