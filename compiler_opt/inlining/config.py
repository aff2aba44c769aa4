"""What LLVM's model generators import from a config module."""

import json
from typing import Any

from compiler_opt.inlining import features


def get_input_signature() -> list[Any]:
    """Returns a scalar `tf.TensorSpec` for each input of an LLVM 16 inlining model."""
    import tensorflow as tf

    dtypes = dict.fromkeys((*features.names(16), features.DEFAULT_DECISION), tf.int64)
    dtypes.update(discount=tf.float32, reward=tf.float32, step_type=tf.int32)
    return [tf.TensorSpec(shape=(), dtype=dtype, name=name) for name, dtype in dtypes.items()]


def get_output_signature() -> str:
    """Returns the name of the model's one output."""
    return features.DECISION


def get_output_spec() -> str:
    """Returns the text of `output_spec.json`."""
    tensor = {"name": "StatefulPartitionedCall", "port": 0, "type": "int64_t", "shape": [1]}
    return json.dumps([{"logging_name": features.DECISION, "tensor_spec": tensor}], indent=2)
