"""Checking that every form of a policy decides alike."""

import json
from pathlib import Path

import numpy as np

from compiler_opt.export import rules
from compiler_opt.inlining import config
from compiler_opt.policy import foreign, model
from compiler_opt.support import errors, tf_setup

# Sums in another order may round a logit this close to zero to the other side.
_TIE = 1e-4
_BUG = "so nothing was exported. This is a bug in compiler-opt; please report it."


def check(
    policy: model.Policy,
    observations: model.Observations,
    in_clang: model.Booleans,
    folder: Path | None,
) -> None:
    """Raises an error unless all agree with NumPy.

    Args:
        policy: The policy.
        observations: Recorded while clang compiled with it.
        in_clang: What was decided then.
        folder: Its exported models, if it has any.
    """
    logits = policy.logits(observations)
    differences = {"The advisor in clang": in_clang != (logits > 0)}
    if folder:
        with tf_setup.quiet():
            full, lite = foreign.load_saved_model(folder), foreign.load_tflite(folder)
        promised = "{name}:{port}".format(**json.loads(config.get_output_spec())[0]["tensor_spec"])
        if lite.output != promised:
            raise errors.Error(f"The model's output is {lite.output}, not {promised}, {_BUG}")
        answers = rules.answers(policy, observations)
        differences["The SavedModel"] = (full.logits(observations) > 0) != answers
        differences["The TFLite model"] = (lite.logits(observations) > 0) != answers
    for form, differs in differences.items():
        if wrong := np.count_nonzero(differs & (np.abs(logits) > _TIE)):
            raise errors.Error(
                f"{form} and NumPy disagree on {wrong} of {len(logits)} recorded decisions, {_BUG}"
            )
