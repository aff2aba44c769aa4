"""Checking the values that gin gave, before they can fail in the middle of a run."""

import dataclasses
import sys
import typing
from collections.abc import Callable, Sequence
from typing import Annotated, Any, TypeVar

import msgspec

from compiler_opt.support import errors, gin_config

_Settings = TypeVar("_Settings")

# A setting that is a plain `int` or `float` must be above 0. These allow other ranges.
Count = Annotated[int, msgspec.Meta(ge=0)]
Amount = Annotated[float, msgspec.Meta(ge=0, le=sys.float_info.max)]
Factor = Annotated[float, msgspec.Meta(ge=1, le=sys.float_info.max)]
Fraction = Annotated[float, msgspec.Meta(ge=0, le=1)]

_Whole = Annotated[int, msgspec.Meta(gt=0)]
_Positive = Annotated[float, msgspec.Meta(gt=0, le=sys.float_info.max)]
_MEANINGS: dict[object, object] = {
    int: _Whole,
    float: _Positive,
    float | None: _Positive | None,
    Sequence[int]: Sequence[_Whole],
    Sequence[float]: Sequence[_Positive],
}


def checked(create: Callable[[], _Settings]) -> _Settings:
    """Returns the settings that `create` makes from gin's configuration, if they are sound."""
    try:
        settings = create()
    except (TypeError, ValueError) as error:
        raise errors.InputError(
            f"The gin configuration is wrong: {gin_config.gist(error)}"
        ) from None
    _check(settings)
    return settings


def _check(settings: Any) -> None:
    """Checks each field of a settings dataclass, and of those in it, against its annotation."""
    hints = typing.get_type_hints(type(settings), include_extras=True)
    for field in dataclasses.fields(settings):
        value, hint = getattr(settings, field.name), hints[field.name]
        if problem := _problem(value, hint):
            name = f"{type(settings).__name__}.{field.name}"
            raise errors.InputError(f"The gin setting {name} cannot be {value!r}. {problem}.")
        if dataclasses.is_dataclass(value):
            _check(value)


def _problem(value: Any, hint: Any) -> str:
    """Says what the setting takes if `value` is not that, and otherwise returns ""."""
    kind = (typing.get_args(hint) or [hint])[0]
    if value is not None and getattr(kind, "__module__", "").startswith("compiler_opt"):
        has_methods = all(hasattr(value, method) for method in vars(kind) if method[0] != "_")
        is_instance = dataclasses.is_dataclass(value) and not isinstance(value, type)
        return "" if is_instance and has_methods else f"It takes a {kind.__name__}, as @Name()"
    try:
        msgspec.convert(value, _MEANINGS.get(hint, hint))
    except msgspec.ValidationError as error:
        choices = (typing.get_args(one) for one in (hint, kind) if _is_literal(one))
        return next((f"It takes one of {', '.join(map(repr, c))}" for c in choices), str(error))
    return ""


def _is_literal(hint: Any) -> bool:
    return typing.get_origin(hint) is typing.Literal
