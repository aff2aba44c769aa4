"""Running any MLGO model, SavedModel or TFLite, with inputs bound by name as LLVM binds them."""

import dataclasses
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

from compiler_opt.inlining import features
from compiler_opt.policy import location, model
from compiler_opt.support import errors, storage, tf_setup

_ALWAYS_ZERO = ("step_type", "reward", "discount")
_CURE = "Copy the model again. It must be an inlining policy as MLGO or compiler-opt exports it."

_Feed = dict[str, npt.NDArray[Any]]


@dataclasses.dataclass(frozen=True)
class Runner:
    """A `Decider` that asks a TensorFlow model, one call at a time.

    Attributes:
        inputs: The type of each input, by its bare name.
        output: The name of the tensor that holds the decision.
        ask: Runs the model once.
    """

    inputs: dict[str, type]
    output: str
    ask: Callable[[_Feed], bool]

    @property
    def features(self) -> tuple[str, ...]:
        """See `Decider.features`."""
        return tuple(name for name in self.inputs if name not in _ALWAYS_ZERO)

    def logits(self, observations: model.Observations) -> model.Floats:
        """See `Decider.logits`. A model gives no odds, so they are all infinite."""
        count = len(observations)
        batch: _Feed = {}
        for name, dtype in self.inputs.items():
            if name in _ALWAYS_ZERO:
                batch[name] = np.zeros((count, 1), dtype)
            elif name in features.EMBEDDINGS:
                parts = [part for part in observations.names if part.startswith(f"{name}.")]
                batch[name] = (observations.select(parts) / features.EMBEDDING_SCALE).astype(dtype)[
                    :, np.newaxis
                ]
            else:
                batch[name] = observations.select([name]).astype(dtype)
        answers = [self.ask({name: rows[i] for name, rows in batch.items()}) for i in range(count)]
        return np.where(answers, np.inf, -np.inf).astype(np.float32)


def load(path: Path) -> Runner:
    """Opens a SavedModel folder, a TFLite folder or a `.tflite` file."""
    tf = tf_setup.load()
    is_saved_model = any((path / name).exists() for name in location.SAVED_MODEL_FILES)
    try:
        with tf_setup.quiet():
            runner = load_saved_model(path) if is_saved_model else load_tflite(path)
    except (OSError, ValueError, KeyError, IndexError, RuntimeError, tf.errors.OpError) as error:
        cause = " ".join(str(error).split()[:30])
        raise errors.InputError(f"{path}: the model does not load ({cause}). {_CURE}") from None
    known = (*features.names(), features.DEFAULT_DECISION)
    if missing := [name for name in runner.features if name not in known]:
        raise errors.InputError(
            f"{path}: the model needs inputs that clang does not supply: {', '.join(missing)}. "
            "Use a model that was trained on LLVM's own inlining features."
        )
    return runner


def load_saved_model(folder: Path) -> Runner:
    """Opens the `action` signature of a SavedModel."""
    tf = tf_setup.load()
    loaded = tf.saved_model.load(str(folder), tags=["serve"])
    action = loaded.signatures[features.SIGNATURE]
    specs = action.structured_input_signature[1]
    if features.DECISION not in action.structured_outputs:
        raise ValueError(f"it has no output {features.DECISION}")

    def ask(feed: _Feed) -> bool:
        tensors = {
            name: tf.constant(value, shape=None if specs[name].shape.rank else ())
            for name, value in feed.items()
        }
        return bool(
            loaded.signatures[features.SIGNATURE](**tensors)[features.DECISION].numpy().any()
        )

    return Runner(
        {n: spec.dtype.as_numpy_dtype for n, spec in specs.items()}, features.DECISION, ask
    )


def load_tflite(path: Path) -> Runner:
    """Opens a TFLite model, or the folder that holds one."""
    content = storage.read_bytes(path / location.TFLITE_FILE if path.is_dir() else path)
    interpreter = tf_setup.load().lite.Interpreter(model_content=content)
    interpreter.allocate_tensors()
    tensors = {
        tensor["name"].removeprefix("action_").removesuffix(":0"): tensor
        for tensor in interpreter.get_input_details()
    }
    output = next(
        t for t in [*interpreter.get_output_details(), None] if not t or t["dtype"] == np.int64
    )
    if not output:
        raise ValueError("it has no int64 output")
    lock = threading.Lock()  # Compiles run on many threads, and an interpreter serves one.

    def ask(feed: _Feed) -> bool:
        with lock:
            for name, value in feed.items():
                interpreter.set_tensor(
                    tensors[name]["index"], value.reshape(tensors[name]["shape"])
                )
            interpreter.invoke()
            return bool(interpreter.get_tensor(output["index"]).any())

    return Runner({name: tensor["dtype"] for name, tensor in tensors.items()}, output["name"], ask)
