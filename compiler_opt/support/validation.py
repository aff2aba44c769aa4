"""Checking the values that gin gave, before they can fail in the middle of a run."""

import collections.abc
import dataclasses
import math
import types
import typing
from collections.abc import Callable
from typing import Annotated, Any, TypeVar

from compiler_opt.support import errors, gin_config

_Settings = TypeVar("_Settings")

# A setting that is a plain `int` or `float` must be above 0. These allow other ranges.
Count = Annotated[int, "a whole number that is not negative", math.inf]
Amount = Annotated[float, "a number that is not negative", math.inf]
Fraction = Annotated[float, "a number from 0 to 1", 1]


def checked(create: Callable[[], _Settings]) -> _Settings:
    """Returns the settings that `create` makes from gin's configuration, if they are sound."""
    try:
        settings = create()
    except (TypeError, ValueError) as error:
        raise errors.InputError(
            f"The gin configuration is wrong: {gin_config.gist(error)}"
        ) from None
    check(settings)
    return settings


def check(settings: Any) -> None:
    """Checks each field of a settings dataclass, and of those in it, against its annotation."""
    hints = typing.get_type_hints(type(settings), include_extras=True)
    for field in dataclasses.fields(settings):
        value = getattr(settings, field.name)
        if wanted := _problem(value, hints[field.name]):
            raise errors.InputError(
                f"The gin setting {type(settings).__name__}.{field.name} cannot be {value!r}. "
                f"It takes {wanted}."
            )
        if dataclasses.is_dataclass(value):
            check(value)


def _problem(value: Any, hint: Any) -> str:
    """Returns what the setting takes if `value` is not that, and otherwise ""."""
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin in (types.UnionType, typing.Union):
        return "" if value is None else _problem(value, arguments[0])
    if origin is typing.Literal:
        return "" if value in arguments else f"one of {', '.join(map(repr, arguments))}"
    if origin is collections.abc.Sequence:
        if not isinstance(value, list | tuple):
            return "a list"
        problems = (_problem(item, arguments[0]) for item in value)
        return next((f"a list, each item {problem}" for problem in problems if problem), "")
    if origin is Annotated:
        kind, wanted, most = arguments
        return "" if _is_number(value, kind) and 0 <= value <= most else str(wanted)
    if hint in (int, float):
        number = "a whole number" if hint is int else "a number"
        return "" if _is_number(value, hint) and value > 0 else f"{number} above 0"
    if hint in (str, bool):
        return "" if type(value) is hint else f"a {hint.__name__}"
    has_methods = all(hasattr(value, method) for method in vars(hint) if method[0] != "_")
    is_instance = dataclasses.is_dataclass(value) and not isinstance(value, type)
    return "" if is_instance and has_methods else f"a {hint.__name__}, written as @Name()"


def _is_number(value: Any, kind: type) -> bool:
    return type(value) in (int, kind) and math.isfinite(value)
