"""The policy file: JSON, with the weights as base64 so that they stay exact."""

import base64
import dataclasses
import json
import math
import typing
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from compiler_opt.inlining import stages
from compiler_opt.policy import location, model, tuning
from compiler_opt.support import errors, storage

FORMAT = "compiler-opt policy"
FORMAT_VERSION = 2

_CURE = "If you edited it, mend that. Otherwise copy the policy again, or make a new one."
# Of the profile of the two policies that came with the release which wrote version 1.
_SHIPPED_IN_VERSION_1 = ("7376febb694e03da",)
_Value = TypeVar("_Value")
_Record = TypeVar("_Record", model.Guard, model.Origin, tuning.File)


def to_json(policy: model.Policy) -> dict[str, Any]:
    """Returns what the file holds."""

    def pack(array: model.Floats) -> str:
        return base64.b64encode(array.astype("<f4").tobytes()).decode()

    network = policy.network and {
        "features": list(policy.network.features),
        "mean": pack(policy.network.mean),
        "scale": pack(policy.network.scale),
        "layers": [{"weights": pack(w), "bias": pack(b)} for w, b in policy.network.layers],
    }
    return {
        "format": FORMAT,
        "version": FORMAT_VERSION,
        "origin": dataclasses.asdict(policy.origin),
        "guard": policy.guard and dataclasses.asdict(policy.guard),
        "heuristic_stages": list(policy.heuristic_stages),
        "scope": {family: list(steps) for family, steps in policy.scope.items()},
        "waits_for_link": policy.waits_for_link,
        "favours_link": policy.favours_link,
        "exclude": {kind: list(patterns) for kind, patterns in vars(policy.exclude).items()},
        "profile": dict(policy.profile),
        "vocabulary": policy.vocabulary,
        "network": network,
        "tuning": policy.tuning and _tuning_to_json(policy.tuning),
    }


def _tuning_to_json(tuned: tuning.Tuning) -> dict[str, Any]:
    overrides = []
    for key, override in tuned.overrides.items():
        record: dict[str, object] = {"callee": key.callee}
        record |= {"caller": key.caller} if key.caller else {}
        record |= {"occurrence": key.occurrence} if key.occurrence >= 0 else {}
        record |= {"at_link": True} if key.at_link else {}
        overrides.append(record | override._asdict())
    files = [{"key": key, **dataclasses.asdict(file)} for key, file in tuned.files.items()]
    return {"files": files, "overrides": overrides}


def save(path: Path, policy: model.Policy) -> None:
    """Writes a policy file, with a line for each override, in a fixed order, to diff well."""
    value = to_json(policy)
    tuned = value.pop("tuning")
    fields = [f" {json.dumps(name)}: {json.dumps(item)}" for name, item in value.items()]
    lists = [
        f'  "{name}": [\n' + ",\n".join(sorted(f"   {json.dumps(row)}" for row in rows)) + "\n  ]"
        for name, rows in (tuned or {}).items()
    ]
    fields.append(' "tuning": ' + ("{\n" + ",\n".join(lists) + "\n }" if tuned else "null"))
    storage.write(path, "{\n" + ",\n".join(fields) + "\n}\n")


def load(path: Path) -> model.Policy:
    """Reads a policy file."""
    text = storage.decode(path, location.read_bytes(path))
    return from_json(path, storage.parse_json(path, text, _CURE))


def from_json(path: Path, value: Any) -> model.Policy:
    """Checks and converts what the file at `path` holds."""
    if not isinstance(value, dict) or value.get("format") != FORMAT:
        raise errors.InputError(f"{path}: not a compiler-opt policy. {_CURE}")
    storage.check_version(path, value.get("version"), FORMAT_VERSION)
    try:
        value = _from_version_1(value) if value["version"] == 1 else value
        return model.Policy(
            network=None if value["network"] is None else _network(value["network"]),
            guard=None if value["guard"] is None else _record(model.Guard, value["guard"]),
            origin=_origin(value["origin"]),
            heuristic_stages=_each_of(stages.ALL, value["heuristic_stages"]),
            tuning=None if value["tuning"] is None else _tuning(value["tuning"]),
            vocabulary=_of_type(str, value["vocabulary"]),
            profile={name: _ratio(ratio) for name, ratio in value["profile"].items()},
            exclude=_exclusions(value["exclude"]),
            waits_for_link=_of_type(bool, value.get("waits_for_link", False)),
            favours_link=_of_type(bool, value.get("favours_link", False)),
            scope=_scope(value.get("scope", {})),
        )
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise errors.InputError(f"{path}: the policy is damaged ({cause}). {_CURE}") from None


def _from_version_1(value: dict[str, Any]) -> dict[str, Any]:
    """Version 1 does not say at which level `train` or `tune` made it, so it acts at every one."""
    profile = storage.digest(json.dumps(value["profile"], sort_keys=True))
    is_shipped = profile in _SHIPPED_IN_VERSION_1 and value["tuning"] is None
    level = "any" if value["origin"].get("llvm") and not is_shipped else "size"
    return {"exclude": {}, **value, "origin": {"level": level, **value["origin"]}}


def _origin(value: dict[str, Any]) -> model.Origin:
    origin, levels = _record(model.Origin, value), typing.get_args(model.Level)
    if origin.level not in levels:
        raise ValueError(f"the level {origin.level!r:.60} is none of {', '.join(levels)}")
    return origin


def _exclusions(value: dict[str, list[str]]) -> model.Exclusions:
    _check_fields(model.Exclusions, value)
    lists = {kind: _of_type(list, patterns) for kind, patterns in value.items()}
    return model.Exclusions(**{k: tuple(_of_type(str, one) for one in v) for k, v in lists.items()})


def _check_fields(kind: type, value: dict[str, Any]) -> None:
    known = [field.name for field in dataclasses.fields(kind)]
    for name in value:
        if name not in known:
            raise ValueError(f"{name!r:.60} is none of {', '.join(known)}")


def _of_type(kind: type[_Value], value: object) -> _Value:
    if type(value) is not kind or (type(value) is int and abs(value) >= 1 << 31):
        raise ValueError(f"{value!r:.60} is not a fitting {kind.__name__}")
    return value


def _each_of(known: tuple[_Value, ...], names: list[_Value]) -> tuple[_Value, ...]:
    for name in _of_type(list, names):
        if name not in known:
            raise ValueError(f"{name!r:.60} is none of {', '.join(map(str, known))}")
    return tuple(names)


def _scope(value: dict[stages.Family, list[stages.AnyStage]]) -> model.Scope:
    steps: tuple[stages.AnyStage, ...] = ("no-lto", *stages.ALL)
    families = _each_of(typing.get_args(stages.Family), list(_of_type(dict, value)))
    return {family: _each_of(steps, value[family]) for family in families}


def _ratio(value: float) -> float:
    if not math.isfinite(value) or value < 0:
        raise ValueError(f"{value} is not a ratio")
    return value


def _tuning(value: dict[str, Any]) -> tuning.Tuning:
    files, overrides = {}, {}
    for record in map(dict, value["files"]):
        key = _of_type(str, record.pop("key"))
        files[key] = _record(tuning.File, record)
    for record in map(dict, value["overrides"]):
        site = tuning.Site(
            _of_type(str, record.pop("caller", "")),
            _of_type(str, record.pop("callee")),
            _of_type(int, record.pop("occurrence", -1)),
            _of_type(bool, record.pop("at_link", False)),
        )
        overrides[site] = tuning.Override(
            _of_type(bool, record.pop("inline")),
            _of_type(str, record.pop("bodies", "")),
            _of_type(int, record.pop("saved", 0)),
        )
        if record:
            raise ValueError(f"an override has no field {next(iter(record))!r:.60}")
    return tuning.Tuning(files, overrides)


def _record(kind: type[_Record], value: dict[str, Any]) -> _Record:
    _check_fields(kind, value)
    record = kind(**value)
    for field in dataclasses.fields(kind):
        item = getattr(record, field.name)
        if field.default is not None:
            _of_type(type(field.default), item)
        elif item is not None and _of_type(int, item) < 0:  # Only limits are optional.
            raise ValueError(f"{field.name} is negative; null means no limit")
    return record


def _network(value: dict[str, Any]) -> model.Network:
    def unpack(text: str, *shape: int) -> model.Floats:
        array = np.frombuffer(base64.b64decode(text, validate=True), "<f4").astype(np.float32)
        if not np.isfinite(array).all():
            raise ValueError("a weight is not a finite number")
        return array.reshape(shape)

    names = value["features"]
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise ValueError("the features are not a list of names")
    layers, width = [], len(names)
    for layer in value["layers"]:
        bias = unpack(layer["bias"], -1)
        layers.append((unpack(layer["weights"], width, len(bias)), bias))
        width = len(bias)
    if not layers or width != 1:
        raise ValueError("the network does not end in one output")
    mean, scale = unpack(value["mean"], len(names)), unpack(value["scale"], len(names))
    return model.Network(tuple(names), mean, scale, tuple(layers))
