"""What a policy file may hold. The classes of the same names in this package say what it means."""

import re
import sys
import typing
from typing import Annotated, Any

import msgspec

from compiler_opt.inlining import stages
from compiler_opt.policy import model
from compiler_opt.policy.roles import Answerer, Key, Role

_Number = Annotated[int, msgspec.Meta(gt=-(1 << 31), lt=1 << 31)]
_Count = Annotated[int, msgspec.Meta(ge=0, lt=1 << 31)]
_Ratio = Annotated[float, msgspec.Meta(ge=0, le=sys.float_info.max)]


class _Strict(msgspec.Struct, forbid_unknown_fields=True):
    """A misspelt key must not go unnoticed."""


class Origin(_Strict):
    """See `model.Origin`."""

    llvm: _Count = 0
    triple: str = ""
    lto: stages.LtoMode = "none"
    beat_heuristic: bool = True
    level: model.Level = "size"
    train_step: _Count = 0


class Guard(_Strict):
    """See `model.Guard`."""

    max_cost: _Count = model.Guard().max_cost
    max_growth: _Count = model.Guard().max_growth
    max_callee_cost: _Count | None = None
    max_soft_float_growth: _Count | None = None
    max_frame_growth: _Count | None = None
    max_bare_metal_frame_growth: _Count | None = None


class Row(_Strict, rename="kebab", omit_defaults=True):
    """See `roles.Row`."""

    no_lto: Answerer
    thin_compile: Answerer
    thin_link: Answerer
    full_compile: Role
    full_link: Answerer
    cannot_wait: Answerer = "veto"
    early_inliner: bool = False


class Exclusions(_Strict):
    """See `model.Exclusions`."""

    functions: list[str] = []
    files: list[str] = []


class LinkFacts(_Strict, omit_defaults=True):
    """See `model.LinkFacts`."""

    redirected: tuple[str, ...] = ()
    not_redirected: str = ""
    placed_functions: tuple[str, ...] = ()
    placed_files: tuple[str, ...] = ()
    placed_sections: tuple[str, ...] = ()
    places_shared: bool = False


class Layer(_Strict):
    """A layer of `model.Network`, as little-endian float32."""

    weights: bytes
    bias: bytes


class Network(_Strict):
    """See `model.Network`."""

    features: list[str]
    mean: bytes
    scale: bytes
    layers: list[Layer]


class File(_Strict):
    """A `tuning.File` and its key."""

    key: str
    uses_heuristic: bool = False
    fingerprint: str = ""
    is_finished: bool = False
    unshared: str = ""
    folded: str = ""


class Override(_Strict, kw_only=True, omit_defaults=True):
    """A `tuning.Site` and its `tuning.Override`."""

    callee: str
    caller: str = ""
    occurrence: _Number = -1
    at_link: bool = False
    inline: bool
    bodies: str = ""
    saved: _Number = 0


class Tuning(_Strict):
    """See `tuning.Tuning`."""

    files: list[File]
    overrides: list[Override]


class Pick(_Strict, omit_defaults=True):
    """A `tuning.Body` and its `tuning.Pick`."""

    function: str
    body: str
    choices: list[str]
    saved: _Number = 0


class Passes(_Strict, omit_defaults=True):
    """See `model.Passes`."""

    networks: dict[Key, Network]
    overrides: list[Pick]
    is_alone: bool = False


class Options(_Strict):
    """See `options.Options`."""

    chosen: tuple[str, ...] = ()
    rejected: tuple[str, ...] = ()


class Policy(_Strict, kw_only=True):
    """See `model.Policy`."""

    format: str
    version: int
    origin: Origin
    guard: Guard | None
    roles: dict[Key, Row]
    exclude: Exclusions = msgspec.field(default_factory=Exclusions)
    link: LinkFacts = msgspec.field(default_factory=LinkFacts)
    profile: dict[str, _Ratio]
    vocabulary: str
    network: Network | None
    tuning: Tuning | None
    passes: Passes | None = None
    options: Options | None = None

    def __post_init__(self) -> None:
        if "default" not in self.roles:
            raise ValueError("`roles` has no row called `default`")


def explain(message: str) -> str:
    """Adds to one of msgspec's messages the keys or values that may stand at the place it names."""
    place = re.search(
        r"^(?:Invalid enum|Object contains unknown).* at (`key` in )?`\$(.*)`$", message
    )
    if not place:
        return message[:200]
    kind: Any = msgspec.inspect.type_info(Policy)
    for step in re.findall(r"[\w-]+(?![^[]*\])|\[", place[2]):
        fields = {field.encode_name: field.type for field in getattr(kind, "fields", ())}
        kind = (
            fields.get(step) or getattr(kind, "item_type", None) or getattr(kind, "value_type", 0)
        )
        kind = getattr(kind, "types", [kind])[0]  # Without the null that it may also be.
    choices = typing.get_args(Key) if place[1] else getattr(kind, "values", ())
    choices = choices or [field.encode_name for field in getattr(kind, "fields", ())]
    return message[:200] + f"; it takes {', '.join(choices)}" * bool(choices)
