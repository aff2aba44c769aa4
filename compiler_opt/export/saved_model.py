"""Writing the SavedModel and the TFLite model that LLVM's ML inliner takes."""

import collections
from pathlib import Path
from typing import Any

import tensorflow as tf
import tensorflow_probability as tfp
from tf_agents.policies import actor_policy, greedy_policy, policy_saver
from tf_agents.trajectories import time_step

from compiler_opt.inlining import config, features
from compiler_opt.learn import networks
from compiler_opt.policy import location, model, policy_file
from compiler_opt.support import errors, storage, tf_setup

OUTPUT_SPEC_FILE = "output_spec.json"


class GuardedActor(networks.Perceptron):
    """The whole policy, guard included, on observations as LLVM gives them: a tensor a name."""

    def __init__(self, weights: model.Network, guard: model.Guard | None) -> None:
        spec = {}
        for name, width in _tensors(weights).items():
            is_vector = name in features.EMBEDDINGS
            spec[name] = tf.TensorSpec(
                [width] * is_vector, tf.float32 if is_vector else tf.int64, name
            )
        super().__init__(weights, spec)
        self._guard = guard

    def call(self, observation: Any, step_type: Any = None, network_state: Any = ()) -> Any:
        columns = [
            tf.round(observation[name] * features.EMBEDDING_SCALE)
            if name in features.EMBEDDINGS
            else tf.cast(observation[name], tf.float32)[..., tf.newaxis]
            for name in _tensors(self._plain())
        ]
        odds = self.evaluate(tf.concat(columns, axis=-1))
        if self._guard:
            refused = self._guard.refuses(observation["cost_estimate"], observation["callee_users"])
            odds = tf.where(refused, -1.0, odds)
        logits = tf.stack([tf.zeros_like(odds), odds], axis=-1)
        return tfp.distributions.Categorical(logits=logits, dtype=tf.int64), network_state


def _tensors(network: model.Network) -> collections.Counter[str]:
    """Returns LLVM's tensors that hold the network's features, in order, with their widths."""
    return collections.Counter(name.partition(".")[0] for name in network.features)


def exportable_network(policy: model.Policy) -> model.Network:
    """Returns the policy's network, or says why LLVM could not run it."""
    if policy.tuning:
        raise errors.InputError(
            "A tuned policy answers by the names of caller and callee, which LLVM never gives a "
            "model, so only the plugin can run it. To export what it found, train with "
            "--gin_param \"Training.demonstrations=['TUNED.json']\"."
        )
    extra = [
        n for n in policy.features if n not in features.names() and not features.is_embedding(n)
    ]
    if extra or not policy.network:
        raise errors.InputError(
            f"The policy reads {len(extra)} inputs that LLVM would never write, such as "
            f"{extra[0]}, so only the plugin can run it. To export, train with "
            "--gin_param \"Architecture.features='llvm'\"."
        )
    if policy.guard and policy.guard.needs_plugin:
        raise errors.InputError(
            f"The policy's guard reads {features.SOFT_FLOAT_GROWTH}, which LLVM would never write. "
            "To export, train with --gin_param Guard.max_soft_float_growth=None."
        )
    if policy.exclude:
        raise errors.InputError(
            "The policy excludes code by name, and LLVM never gives names to a model. "
            "Use --format clang, which keeps the exclusions, or the plugin."
        )
    return policy.network


def write(policy: model.Policy, folder: Path) -> None:
    """Writes the SavedModel, its TFLite twin, the output spec and the policy file to `folder`."""
    actor = GuardedActor(exportable_network(policy), policy.guard)
    spec = time_step.time_step_spec(dict(actor.input_tensor_spec))
    greedy = greedy_policy.GreedyPolicy(actor_policy.ActorPolicy(spec, networks.ACTION_SPEC, actor))
    # A saved distribution, though it is certain, would need TensorFlow Probability to load.
    greedy.distribution = greedy.action
    with tf_setup.quiet():
        saver = policy_saver.PolicySaver(greedy, batch_size=1, use_nest_path_signatures=False)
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
    storage.write(folder / OUTPUT_SPEC_FILE, config.get_output_spec() + "\n")
