"""The policy file: JSON, with the weights as base64 so that they stay exact."""

import json
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from compiler_opt.passes import choices
from compiler_opt.policy import location, migration, model, options, roles, schema, tuning
from compiler_opt.support import errors, storage

FORMAT = "compiler-opt policy"
FORMAT_VERSION = 3

_CURE = "If you edited it, mend that. Otherwise copy the policy again, or make a new one."


def to_json(policy: model.Policy) -> dict[str, Any]:
    """Returns what the file holds."""
    tuned = passes = None
    if policy.tuning:
        tuned = schema.Tuning(
            [schema.File(key, **vars(file)) for key, file in policy.tuning.files.items()],
            [
                schema.Override(**key._asdict(), **override._asdict())
                for key, override in policy.tuning.overrides.items()
            ],
        )
    if policy.passes:
        passes = schema.Passes(
            {key: _stored(network) for key, network in policy.passes.networks.items()},
            [
                schema.Pick(*body, choices.named(pick.chosen), pick.saved)
                for body, pick in policy.passes.overrides.items()
            ],
            policy.passes.is_alone,
        )
    stored = schema.Policy(
        format=FORMAT,
        version=FORMAT_VERSION,
        origin=schema.Origin(**vars(policy.origin)),
        guard=schema.Guard(**vars(policy.guard)) if policy.guard else None,
        roles={key: schema.Row(**vars(row)) for key, row in policy.roles.items()},
        exclude=schema.Exclusions(*map(list, vars(policy.exclude).values())),
        link=schema.LinkFacts(**vars(policy.link)),
        profile={name: float(ratio) for name, ratio in policy.profile.items()},
        vocabulary=policy.vocabulary,
        network=_stored(policy.network) if policy.network else None,
        tuning=tuned,
        passes=passes,
        options=schema.Options(**vars(policy.options))
        if any(vars(policy.options).values())
        else None,
    )
    value: dict[str, Any] = msgspec.to_builtins(stored)
    return value


def save(path: Path, policy: model.Policy) -> None:
    """Writes a policy file, with a line for each override, in a fixed order, to diff well."""

    def laid_out(item: Any) -> str:
        if not isinstance(item, list):
            return json.dumps(item)
        return "[\n" + ",\n".join(sorted(f"   {json.dumps(row)}" for row in item)) + "\n  ]"

    fields = []
    for name, item in to_json(policy).items():
        text = json.dumps(item)
        if name in ("tuning", "passes") and item:
            parts = (f'  "{key}": {laid_out(part)}' for key, part in item.items())
            text = "{\n" + ",\n".join(parts) + "\n }"
        fields.append(f' "{name}": {text}')
    storage.write(path, "{\n" + ",\n".join(fields) + "\n}\n")


def load(path: Path) -> model.Policy:
    """Reads a policy file."""
    text = storage.decode(path, location.read_bytes(path), "strict")
    return from_json(path, storage.parse_json(path, text, _CURE))


def from_json(path: Path, value: Any) -> model.Policy:
    """Checks and converts what the file at `path` holds."""
    if not isinstance(value, dict) or value.get("format") != FORMAT:
        raise errors.InputError(f"{path}: not a compiler-opt policy. {_CURE}")
    storage.check_version(path, value.get("version"), FORMAT_VERSION)
    try:
        stored = msgspec.convert(migration.upgraded(value), schema.Policy)
        fields = msgspec.structs.asdict
        return model.Policy(
            network=_network(stored.network) if stored.network else None,
            guard=model.Guard(**fields(stored.guard)) if stored.guard else None,
            origin=model.Origin(**fields(stored.origin)),
            roles={key: roles.Row(**fields(row)) for key, row in stored.roles.items()},
            tuning=_tuning(stored.tuning) if stored.tuning else None,
            passes=_passes(stored.passes) if stored.passes else None,
            options=options.Options(**fields(stored.options or schema.Options())),
            vocabulary=stored.vocabulary,
            profile=stored.profile,
            link=model.LinkFacts(**fields(stored.link)),
            exclude=model.Exclusions(tuple(stored.exclude.functions), tuple(stored.exclude.files)),
        )
    except ValueError as error:
        cause = schema.explain(str(error))
        raise errors.InputError(f"{path}: the policy is damaged ({cause}). {_CURE}") from None


def _tuning(stored: schema.Tuning) -> tuning.Tuning:
    return tuning.Tuning(
        {file.key: tuning.File(*msgspec.structs.astuple(file)[1:]) for file in stored.files},
        {
            tuning.Site(one.caller, one.callee, one.occurrence, one.at_link): tuning.Override(
                one.inline, one.bodies, one.saved
            )
            for one in stored.overrides
        },
    )


def _passes(stored: schema.Passes) -> model.Passes:
    return model.Passes(
        {key: _network(network) for key, network in stored.networks.items()},
        {
            tuning.Body(one.function, one.body): tuning.Pick(choices.bits(one.choices), one.saved)
            for one in stored.overrides
        },
        stored.is_alone,
    )


def _stored(network: model.Network) -> schema.Network:
    def pack(array: model.Floats) -> bytes:
        return array.astype("<f4").tobytes()

    layers = [schema.Layer(pack(weights), pack(bias)) for weights, bias in network.layers]
    return schema.Network(list(network.features), pack(network.mean), pack(network.scale), layers)


def _network(stored: schema.Network) -> model.Network:
    def unpack(data: bytes, *shape: int) -> model.Floats:
        array = np.frombuffer(data, "<f4").astype(np.float32)
        if not np.isfinite(array).all():
            raise ValueError("a weight is not a finite number")
        return array.reshape(shape)

    layers, inputs = [], len(stored.features)
    width = inputs
    for layer in stored.layers:
        bias = unpack(layer.bias, -1)
        layers.append((unpack(layer.weights, width, len(bias)), bias))
        width = len(bias)
    if not layers or width != 1:
        raise ValueError("the network does not end in one output")
    mean, scale = unpack(stored.mean, inputs), unpack(stored.scale, inputs)
    return model.Network(tuple(stored.features), mean, scale, tuple(layers))
