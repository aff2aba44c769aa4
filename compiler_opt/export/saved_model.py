"""Writing the SavedModel and the TFLite model that LLVM's ML inliner takes."""

import functools
from pathlib import Path
from typing import Any

import tensorflow as tf
import tensorflow_probability as tfp
from tf_agents.policies import actor_policy, greedy_policy, policy_saver
from tf_agents.trajectories import time_step

from compiler_opt.export import rules
from compiler_opt.inlining import config, features
from compiler_opt.learn import networks
from compiler_opt.policy import location, model, policy_file
from compiler_opt.support import errors, storage, tf_setup

_LOGITS = "logits"  # A signature, and its output.
_CERTAIN = 100.0  # The log-odds of an answer that overrules the network.


class GuardedActor(networks.Perceptron):
    """A policy with its guard and rules, on observations as LLVM gives them: a tensor a name."""

    def __init__(self, policy: model.Policy) -> None:
        spec = {}
        for name, width in rules.inputs(policy).items():
            is_vector = name in features.EMBEDDINGS
            spec[name] = tf.TensorSpec(
                [width] * is_vector, tf.float32 if is_vector else tf.int64, name
            )
        super().__init__(rules.network(policy), spec)
        self._decide = functools.partial(rules.decide, policy)

    def logits(self, observation: Any) -> tf.Tensor:
        """Returns logits for "do not inline" and "inline"."""
        columns = [
            tf.round(observation[name] * features.EMBEDDING_SCALE)
            if name in features.EMBEDDINGS
            else tf.cast(observation[name], tf.float32)[..., tf.newaxis]
            for name in rules.network_inputs(self._plain())
        ]
        odds = self.evaluate(tf.concat(columns, axis=-1))
        wants = odds > 0
        inlines = self._decide(wants, observation)
        odds = tf.where(inlines & ~wants, _CERTAIN, tf.where(wants & ~inlines, -_CERTAIN, odds))
        return tf.stack([tf.zeros_like(odds), odds], axis=-1)

    def call(self, observation: Any, step_type: Any = None, network_state: Any = ()) -> Any:
        logits = self.logits(observation)
        return tfp.distributions.Categorical(logits=logits, dtype=tf.int64), network_state


def write(policy: model.Policy, folder: Path) -> None:
    """Writes the SavedModel, its TFLite twin, the output spec and the policy file to `folder`."""
    actor = GuardedActor(policy)
    spec = time_step.time_step_spec(dict(actor.input_tensor_spec))
    greedy = greedy_policy.GreedyPolicy(actor_policy.ActorPolicy(spec, networks.ACTION_SPEC, actor))
    # A saved distribution, though it is certain, would need TensorFlow Probability to load.
    greedy.distribution = greedy.action
    step = tf.Variable(policy.origin.train_step, trainable=False, dtype=tf.int64)
    batch = {n: tf.TensorSpec([None, *s.shape], s.dtype, n) for n, s in spec.observation.items()}
    logits = tf.function(lambda **given: {_LOGITS: actor.logits(given)}, autograph=False)
    with tf_setup.quiet():
        saver = policy_saver.PolicySaver(
            greedy, batch_size=1, use_nest_path_signatures=False, train_step=step
        )
        saver.signatures[_LOGITS] = logits.get_concrete_function(**batch)
        saver.save(str(folder))
    add_tflite(folder)
    policy_file.save(folder / location.FILE_NAME, policy)
    if policy.vocabulary:
        storage.write(folder / location.VOCABULARY_FILE, policy.vocabulary)


def add_tflite(folder: Path) -> None:
    """Adds to a SavedModel the two files that LLVM's development mode loads."""
    with tf_setup.quiet():
        converter = tf.lite.TFLiteConverter.from_saved_model(str(folder), [features.SIGNATURE])
        converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS]
        try:
            flatbuffer = converter.convert()
        except Exception as error:  # The converter's own error class is not public.
            gist = " ".join(str(error).split()[:30])
            raise errors.InputError(
                f"The model does not convert to TFLite's built-in operators ({gist}). "
                "Clone it with `compiler-opt train`, as its warm start."
            ) from None
    storage.write(folder / location.TFLITE_FILE, flatbuffer)
    storage.write(folder / location.OUTPUT_SPEC_FILE, config.get_output_spec() + "\n")
