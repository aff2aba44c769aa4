"""The table that says who decides, for each family of processors and each stage of a compile."""

import dataclasses
from collections.abc import Mapping
from typing import Literal

from compiler_opt.inlining import stages

# With a veto, the network is asked only about the calls that the heuristic would inline.
Answerer = Literal["network", "heuristic", "veto"]
Role = Literal["network", "heuristic", "veto", "link"]
Key = Literal[stages.Family, "default"]


@dataclasses.dataclass(frozen=True)
class Row:
    """Who decides for one family of processors.

    Where a compile for full LTO has a veto, or leaves its calls to the link, the link gets an
    inliner like a compile's, ahead of its own. A veto gains nearly as much as leaving them, and
    does no harm if the link lacks the plugin.

    Attributes:
        cannot_wait: If `full_compile` is "link", who answers for a body that is gone by then.
        early_inliner: Gives the link that inliner though the compiles follow the heuristic.
    """

    no_lto: Answerer = "network"
    thin_compile: Answerer = "network"
    thin_link: Answerer = "network"
    full_compile: Role = "network"
    full_link: Answerer = "network"
    cannot_wait: Answerer = "veto"
    early_inliner: bool = False

    def at(self, stage: stages.AnyStage | None) -> Role:
        """Returns who decides at a stage. None is a build without LTO."""
        role: Role = getattr(self, (stage or "no-lto").replace("-", "_"))
        return role

    def giving(self, role: Role, *some: stages.AnyStage) -> "Row":
        """Returns the row with `role` at some stages."""
        return Row(**vars(self) | {stage.replace("-", "_"): role for stage in some})


IDLE = Row().giving("heuristic", "no-lto", *stages.ALL)

# A family without a row of its own takes the one called "default", which every table has.
Table = Mapping[Key, Row]


def everywhere(role: Role = "network", *some: stages.AnyStage) -> Table:
    """Returns the table that has `role` at some stages, and the network at the others."""
    return {"default": Row().giving(role, *some)}


def row(table: Table, triple: str) -> Row:
    """Returns the row for a target."""
    return table.get(stages.family(triple), table["default"])
