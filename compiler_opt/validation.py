"""Checking the values that gin gave, before they can fail in the middle of a run."""

import collections.abc
import dataclasses
import math
import types
import typing
from collections.abc import Callable
from typing import Any, TypeVar

from compiler_opt import config, errors

_Settings = TypeVar("_Settings")
_MAY_BE_ZERO = (
    "fraction",
    "decay",
    "curiosity",
    "iterations",
    "max_cost",
    "max_growth",
    "_size",
    "threshold",
    "_weight",
    "parameter",
)


def checked(create: Callable[[], _Settings]) -> _Settings:
    """Returns the settings that `create` makes from gin's configuration, if they are sound."""
    try:
        settings = create()
    except (TypeError, ValueError) as error:
        raise errors.InputError(f"The gin configuration is wrong: {config.gist(error)}") from None
    check(settings)
    return settings


def check(settings: Any) -> None:
    """Checks each field of a settings dataclass, and of those in it, against its annotation.

    Numbers must be positive. Those named in `_MAY_BE_ZERO` may be 0, and a fraction is at most 1.
    """
    hints = typing.get_type_hints(type(settings))
    for field in dataclasses.fields(settings):
        value = getattr(settings, field.name)
        if wanted := _problem(field.name, value, hints[field.name]):
            raise errors.InputError(
                f"The gin setting {type(settings).__name__}.{field.name} cannot be {value!r}. "
                f"It takes {wanted}."
            )
        if dataclasses.is_dataclass(value):
            check(value)


def _problem(name: str, value: Any, hint: Any) -> str:
    """Returns what the setting takes if `value` is not that, and otherwise ""."""
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin in (types.UnionType, typing.Union):
        return "" if value is None else _problem(name, value, arguments[0])
    if origin is typing.Literal:
        return "" if value in arguments else f"one of {', '.join(map(repr, arguments))}"
    if origin is collections.abc.Sequence:
        if not isinstance(value, list | tuple):
            return "a list"
        problems = (_problem(name, item, arguments[0]) for item in value)
        return next((f"a list, each item {problem}" for problem in problems if problem), "")
    if hint in (int, float):
        kind = "a whole number" if hint is int else "a number"
        if type(value) not in (int, hint) or not math.isfinite(value):
            return kind
        if name.endswith("fraction") and value > 1:
            return "a number from 0 to 1"
        if name.endswith(_MAY_BE_ZERO) and name != "batch_size":
            return "" if value >= 0 else f"{kind} that is not negative"
        return "" if value > 0 else f"{kind} above 0"
    if hint in (str, bool):
        return "" if type(value) is hint else f"a {hint.__name__}"
    has_methods = all(hasattr(value, method) for method in vars(hint) if method[0] != "_")
    is_instance = dataclasses.is_dataclass(value) and not isinstance(value, type)
    return "" if is_instance and has_methods else f"a {hint.__name__}, written as @Name()"
