"""TF-Agents networks, and their conversion to and from plain weights."""

import dataclasses
import itertools
from collections.abc import Callable, Sequence
from typing import Any, Literal

import gin
import numpy as np
import tensorflow as tf
import tensorflow_probability as tfp
from tf_agents.networks import network
from tf_agents.specs import tensor_spec

from compiler_opt.inlining import features
from compiler_opt.inlining.features import FeatureSet
from compiler_opt.policy import model

ACTION_SPEC = tensor_spec.BoundedTensorSpec((), tf.int64, 0, 1, name=features.DECISION)

_MIN_DEVIATION = 0.25  # So that a rare feature does not get a huge scale.


@gin.configurable
@dataclasses.dataclass(frozen=True)
class Architecture:
    """The shape of a new policy.

    Attributes:
        features: "llvm" (exportable to every route), "llvm16" (the 35 of LLVM 16), or "extended"
            (those of the plugin too, which then only the plugin can run).
        ignored: Features that stay in the signature but sway nothing. The default two describe
            the whole module, so through them a flip would disturb unrelated decisions.
        hidden_units: The width of each hidden layer.
        vocabulary: The path of an IR2Vec vocabulary, which adds LLVM's two embeddings.
    """

    features: Literal["llvm", "llvm16", "extended"] = "llvm"
    ignored: Sequence[str] = ("node_count", "edge_count")
    hidden_units: Sequence[int] = (64, 64)
    vocabulary: str | None = None

    @property
    def feature_set(self) -> FeatureSet:
        """What a route must supply."""
        return "extended" if self.features == "extended" else "llvm"

    def feature_names(self, on_offer: Sequence[str]) -> tuple[str, ...]:
        """Returns the network's inputs, given all that the advisor supplies."""
        if self.features == "extended":
            return tuple(name for name in on_offer if name != features.SOFT_FLOAT_GROWTH)
        scalars = features.names(16) if self.features == "llvm16" else features.names()
        return (*scalars, *filter(features.is_embedding, on_offer))

    def fits(self, given: model.Network) -> bool:
        """Returns whether a network, on this feature set's current features, has this shape."""
        read = {name for name, scale in zip(given.features, given.scale, strict=True) if scale}
        hidden = [len(bias) for _, bias in given.layers[:-1]]
        is_current = self.features != "llvm16"
        return is_current and hidden == list(self.hidden_units) and read.isdisjoint(self.ignored)

    def create(
        self, names: tuple[str, ...], data: model.Integers, random: np.random.Generator
    ) -> model.Network:
        """Returns a network with random weights, whose inputs are normalised to fit `data`."""
        compressed = model.compress(data)
        deviation = compressed.std(axis=0, dtype=np.float64)
        is_read = (deviation > 1e-6) & ~np.isin(names, self.ignored)
        scale = (is_read / np.maximum(deviation, _MIN_DEVIATION)).astype(np.float32)
        mean = compressed.mean(axis=0, dtype=np.float64).astype(np.float32)
        return model.Network(names, mean, scale, _layers(len(names), self.hidden_units, random))


def _layers(
    inputs: int, hidden: Sequence[int], random: np.random.Generator
) -> tuple[tuple[model.Floats, model.Floats], ...]:
    widths = [inputs, *hidden, 1]
    return tuple(
        (random.normal(0, rows**-0.5, (rows, columns)).astype("f4"), np.zeros(columns, "f4"))
        for rows, columns in itertools.pairwise(widths)
    )


def with_new_weights(like: model.Network, random: np.random.Generator) -> model.Network:
    """Returns a network with the same inputs and shape, and random weights."""
    hidden = [len(bias) for _, bias in like.layers[:-1]]
    return dataclasses.replace(like, layers=_layers(len(like.features), hidden, random))


class Perceptron(network.Network):
    """`model.Network` in TensorFlow: from a vector of raw features to one number.

    It only uses operators that TFLite has built in.
    """

    def __init__(
        self, weights: model.Network, input_spec: Any = None, name: str = "network"
    ) -> None:
        spec = input_spec or tf.TensorSpec([len(weights.features)], tf.int32)
        super().__init__(input_tensor_spec=spec, state_spec=(), name=type(self).__name__)
        # In a function, where Keras does not try to track it.
        self._plain: Callable[[], model.Network] = lambda: weights
        self._dense = [
            (
                tf.Variable(kernel, name=f"{name}/kernel_{index}"),
                tf.Variable(bias, name=f"{name}/bias_{index}"),
            )
            for index, (kernel, bias) in enumerate(weights.layers)
        ]

    def evaluate(self, values: tf.Tensor) -> tf.Tensor:
        """Returns the output for feature vectors with any leading dimensions."""
        plain = self._plain()
        x = tf.reshape(tf.cast(values, tf.float32), [-1, len(plain.features)])
        magnitude = tf.math.log(1 + tf.abs(x))
        x = (tf.where(x < 0, -magnitude, magnitude) - plain.mean) * plain.scale
        x = tf.clip_by_value(x, -model.INPUT_LIMIT, model.INPUT_LIMIT)
        for kernel, bias in self._dense:
            output = tf.nn.bias_add(tf.matmul(x, kernel), bias)
            x = tf.nn.relu(output)
        return tf.reshape(output, tf.shape(values)[:-1])

    def call(self, observation: Any, step_type: Any = None, network_state: Any = ()) -> Any:
        """Returns the output, as TF-Agents expects of a value network."""
        return self.evaluate(observation), network_state

    @property
    def kernels(self) -> list[tf.Variable]:
        """The weight matrices."""
        return [kernel for kernel, _ in self._dense]

    @property
    def parameters(self) -> list[tf.Variable]:
        """The weight matrices and biases, in a fixed order."""
        return [variable for layer in self._dense for variable in layer]

    def assign(self, weights: model.Network) -> None:
        """Takes the weights of a network of the same shape."""
        values = [value for layer in weights.layers for value in layer]
        for variable, value in zip(self.parameters, values, strict=True):
            variable.assign(value)

    def decay(self, fraction: float) -> None:
        """Takes a part off every weight."""
        for kernel in self.kernels:
            kernel.assign(kernel * (1 - fraction))

    def follow(self, other: "Perceptron", span: float | tf.Tensor) -> None:
        """Takes a step as the moving average of `other` over about `span` steps."""
        for mean, now in zip(self.parameters, other.parameters, strict=True):
            mean.assign_add((now - mean) / span)

    def shrink_inputs(self, amount: float) -> None:
        """Takes `amount` off the root mean square of each input's weights: a group lasso."""
        kernel = self.kernels[0]
        size = tf.sqrt(tf.reduce_mean(tf.square(kernel), axis=1, keepdims=True))
        kernel.assign(kernel * tf.math.divide_no_nan(tf.nn.relu(size - amount), size))

    def snapshot(self) -> model.Network:
        """Returns the current weights as plain arrays."""
        layers = tuple((kernel.numpy(), bias.numpy()) for kernel, bias in self._dense)
        return dataclasses.replace(self._plain(), layers=layers)


class ZeroCritic(network.Network):
    """Stands where PPO wants a value network, if no baseline is to be taken off the rewards."""

    parameters = ()

    def __init__(self, width: int) -> None:
        super().__init__(tf.TensorSpec([width], tf.int32), state_spec=(), name="ZeroCritic")

    def call(self, observation: Any, step_type: Any = None, network_state: Any = ()) -> Any:
        """Returns 0 for each observation."""
        return tf.zeros(tf.shape(observation)[:-1]), network_state


class Actor(Perceptron):
    """Takes the output as the log-odds of inlining."""

    def logits(self, values: tf.Tensor) -> tf.Tensor:
        """Returns logits for "do not inline" and "inline"."""
        odds = self.evaluate(values)
        return tf.stack([tf.zeros_like(odds), odds], axis=-1)

    def call(self, observation: Any, step_type: Any = None, network_state: Any = ()) -> Any:
        """Returns the distribution of the action."""
        logits = self.logits(observation)
        return tfp.distributions.Categorical(logits=logits, dtype=tf.int64), network_state
