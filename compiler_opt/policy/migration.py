"""Converting what older releases wrote into a policy file."""

from typing import Any

import msgspec

from compiler_opt.inlining import stages
from compiler_opt.policy import roles, schema


class _OldRoles(msgspec.Struct):
    """How versions 1 and 2 said who decides."""

    heuristic_stages: list[stages.Stage]
    scope: dict[stages.Family, list[stages.AnyStage]] = {}
    waits_for_link: bool = False
    favours_link: bool = False

    def row(self, in_scope: list[stages.AnyStage]) -> roles.Row:
        acting = (stage for stage in in_scope if stage not in self.heuristic_stages)
        row = roles.IDLE.giving("network", *acting)
        answerer: roles.Answerer = "network" if row.full_compile == "network" else "heuristic"
        favours = self.favours_link and row.full_link == "network"
        answerer = "veto" if favours and answerer == "network" else answerer
        return roles.Row(
            row.no_lto,
            row.thin_compile,
            row.thin_link,
            "link" if self.waits_for_link else answerer,
            row.full_link,
            cannot_wait=answerer if self.waits_for_link else "veto",
            early_inliner=favours and answerer == "heuristic",
        )


def upgraded(value: dict[str, Any]) -> dict[str, Any]:
    """Returns the JSON of a policy as the newest version has it.

    Version 1 does not say at which level it was made, so it gets the default, which is size.
    """
    if value["version"] > 2:
        return value
    old = msgspec.convert(value, _OldRoles)
    table: dict[str, roles.Row] = {family: old.row(on) for family, on in old.scope.items()}
    table["default"] = old.row([] if old.scope else ["no-lto", *stages.ALL])
    rows = {key: msgspec.to_builtins(schema.Row(**vars(row))) for key, row in table.items()}
    kept = {key: item for key, item in value.items() if key not in _OldRoles.__struct_fields__}
    return {**kept, "version": 3, "roles": rows}
