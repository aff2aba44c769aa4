"""The policy file: JSON, with the weights as base64 so that they stay exact."""

import base64
import dataclasses
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from compiler_opt import errors, storage
from compiler_opt.policy import location, model

FORMAT = "compiler-opt policy"
FORMAT_VERSION = 1

_CURE = "Copy or download the policy again, or train a new one."
_Record = TypeVar("_Record", model.Guard, model.Origin)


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
        "network": network,
    }


def save(path: Path, policy: model.Policy) -> None:
    """Writes a policy file."""
    storage.write_json(path, to_json(policy))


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
        return model.Policy(
            network=None if value["network"] is None else _network(value["network"]),
            guard=None if value["guard"] is None else _record(model.Guard, value["guard"]),
            origin=_record(model.Origin, value["origin"]),
        )
    except (KeyError, TypeError, ValueError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise errors.InputError(f"{path}: the policy is damaged ({cause}). {_CURE}") from None


def _record(kind: type[_Record], value: dict[str, Any]) -> _Record:
    record = kind(**value)
    for field in dataclasses.fields(kind):
        item = getattr(record, field.name)
        if type(item) is not type(field.default) or (type(item) is int and abs(item) >= 1 << 31):
            raise ValueError(f"{field.name} cannot be {item!r}")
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
