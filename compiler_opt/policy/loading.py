"""Opening a policy of any kind."""

from pathlib import Path

from compiler_opt.inlining import features, stages
from compiler_opt.policy import foreign, location, model, policy_file


def load(
    name: str | Path | None, feature_set: features.FeatureSet = "extended", triple: str = ""
) -> model.Decider:
    """Opens what a POLICY argument means. Only someone else's model needs TensorFlow.

    Args:
        name: A policy file, a run, or someone else's model; None is a shipped policy.
        feature_set: Which of the shipped policies that is.
        triple: The target for which it is wanted, if that is known.
    """
    path = location.resolve(name, feature_set, stages.family(triple) if triple else "x86")
    if location.is_foreign(path):
        return foreign.load(path)
    return policy_file.load(path)
