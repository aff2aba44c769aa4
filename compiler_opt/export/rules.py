"""What an exported graph holds of a policy, and as much of the safety rules as it can tell.

Most rules keep clang's decision about a call whose inlining the program may depend on. A graph sees
neither those calls nor that decision. But at -Oz the decision follows from one feature, so the
graph makes every inlining that clang would.
"""

import collections
import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from compiler_opt.inlining import features, stages
from compiler_opt.policy import model
from compiler_opt.support import errors

# The stages at which LLVM asks a model of its own.
STAGES: tuple[stages.AnyStage, ...] = ("no-lto", "thin-compile", "thin-link", "full-compile")

_OZ_THRESHOLD = 5  # LLVM's `InlineConstants::OptMinSizeThreshold`.
_CALLER_IS_BORROWED = "is_caller_avail_external"


def inputs(policy: model.Policy) -> collections.Counter[str]:
    """Returns the tensors of LLVM that the graph reads, with their widths. The network's lead."""
    widths = network_inputs(network(policy))
    return widths | collections.Counter(["cost_estimate", *["callee_users"] * bool(policy.guard)])


def network_inputs(weights: model.Network) -> collections.Counter[str]:
    """Returns the tensors that hold a network's features, in order, with their widths."""
    return collections.Counter(name.partition(".")[0] for name in weights.features)


def decide(policy: model.Policy, wants: Any, given: Mapping[str, Any]) -> Any:
    """Returns where to inline, given where the network `wants` to, and the `inputs`.

    The values are NumPy's, TensorFlow's or TOSA's.
    """
    clang_inlines = given["cost_estimate"] < _OZ_THRESHOLD
    if all(row.at(stage) != "network" for row in policy.roles.values() for stage in STAGES):
        wants = wants & clang_inlines
    if policy.guard:
        wants = wants & ~policy.guard.refuses(given["cost_estimate"], given["callee_users"])
    if _CALLER_IS_BORROWED in given:  # If it grew, it might be called, and lack a definition.
        wants = wants & (given[_CALLER_IS_BORROWED] < 1)
    return wants | clang_inlines


def answers(policy: model.Policy, observations: model.Observations) -> model.Booleans:
    """Returns what an exported graph must answer."""
    scalars = [name for name in inputs(policy) if name not in features.EMBEDDINGS]
    given = dict(zip(scalars, observations.select(scalars).T, strict=True))
    inlines: model.Booleans = decide(policy, network(policy).logits(observations) > 0, given)
    return inlines


@dataclasses.dataclass(frozen=True)
class Graph:
    """A `Decider` that gives those answers, with no TensorFlow."""

    policy: model.Policy

    @property
    def features(self) -> tuple[str, ...]:
        """See `Decider.features`."""
        return self.policy.features

    def logits(self, observations: model.Observations) -> model.Floats:
        """See `Decider.logits`."""
        return np.where(answers(self.policy, observations), np.inf, -np.inf).astype(np.float32)


def network(policy: model.Policy) -> model.Network:
    """Returns the policy's network, or says why LLVM could not run it as a model."""
    if policy.tuning:
        raise errors.InputError(
            "A tuned policy answers by the names of caller and callee, which LLVM never gives a "
            "model. Use --format clang, or train a network on what it found, with "
            "--gin_param \"Training.demonstrations=['TUNED.json']\"."
        )
    extra = [
        n for n in policy.features if n not in features.names() and not features.is_embedding(n)
    ]
    if extra or not policy.network:
        raise errors.InputError(
            f"The policy reads {len(extra)} inputs that LLVM would never write, such as "
            f"{extra[0]}. Use --format clang, or train with "
            "--gin_param \"Architecture.features='llvm'\"."
        )
    if policy.guard and policy.guard.needs_plugin:
        raise errors.InputError(
            f"The policy's guard reads {features.SOFT_FLOAT_GROWTH}, which LLVM would never write. "
            "Use --format clang, or train with --gin_param Guard.max_soft_float_growth=None."
        )
    if policy.exclude:
        raise errors.InputError(
            "The policy excludes code by name, and LLVM never gives names to a model. "
            "Use --format clang, which keeps the exclusions, or the plugin."
        )
    return policy.network
