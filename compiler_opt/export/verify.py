"""Checking that every form of a policy decides alike."""

import json
from pathlib import Path

import numpy as np
import tensorflow as tf

from compiler_opt import errors
from compiler_opt.export import saved_model
from compiler_opt.inlining import config, features
from compiler_opt.policy import model

# Sums in another order may round a logit this close to zero to the other side.
_TIE = 1e-4
_OUTPUT = json.loads(config.get_output_spec())[0]["tensor_spec"]
_OUTPUT_TENSOR = f"{_OUTPUT['name']}:{_OUTPUT['port']}"


def _feed(observations: model.Observations, name: str, row: int, dtype: type) -> np.ndarray:
    """Returns one input as LLVM gives it: zero for those that are not features."""
    if name in ("step_type", "reward", "discount"):
        return np.zeros(1, dtype)
    return observations.values[row, [observations.names.index(name)]].astype(dtype)


def saved_model_decisions(folder: Path, observations: model.Observations) -> model.Booleans:
    """Runs the SavedModel's `action` signature on each observation."""
    with saved_model.quiet():
        loaded = tf.saved_model.load(str(folder), tags=["serve"])
    action = loaded.signatures[saved_model.SIGNATURE]
    dtypes = {n: s.dtype.as_numpy_dtype for n, s in action.structured_input_signature[1].items()}
    answers = [
        action(**{name: _feed(observations, name, row, dtype) for name, dtype in dtypes.items()})
        for row in range(len(observations))
    ]
    return np.array([answer[features.DECISION].numpy()[0] != 0 for answer in answers], bool)


def tflite_decisions(folder: Path, observations: model.Observations) -> model.Booleans:
    """Runs the TFLite model on each observation, binding tensors by name as LLVM does."""
    with saved_model.quiet():
        interpreter = tf.lite.Interpreter(str(folder / saved_model.TFLITE_FILE))
        interpreter.allocate_tensors()
    inputs, (output,) = interpreter.get_input_details(), interpreter.get_output_details()
    if output["name"] != _OUTPUT_TENSOR:
        raise errors.Error(f"{folder}: the output is {output['name']}, not {_OUTPUT_TENSOR}.")
    answers = []
    for row in range(len(observations)):
        for tensor in inputs:
            name = tensor["name"].removeprefix("action_").removesuffix(":0")
            interpreter.set_tensor(tensor["index"], _feed(observations, name, row, tensor["dtype"]))
        interpreter.invoke()
        answers.append(interpreter.get_tensor(output["index"])[0] != 0)
    return np.array(answers, bool)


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
    forms = {"The advisor in clang": in_clang}
    if folder:
        forms["The SavedModel"] = saved_model_decisions(folder, observations)
        forms["The TFLite model"] = tflite_decisions(folder, observations)
    logits = policy.logits(observations)
    for form, decisions in forms.items():
        if wrong := np.count_nonzero((decisions != (logits > 0)) & (np.abs(logits) > _TIE)):
            raise errors.Error(
                f"{form} and NumPy disagree on {wrong} of {len(logits)} recorded decisions, so "
                "nothing was exported. This is a bug in compiler-opt; please report it."
            )
