"""Writing a policy in MLIR's TOSA dialect, which LLVM's build lowers to C++.

That lowering has no logarithm, and copies between buffers only in special cases. So every tensor
here has the shape 1x1xN, and only element-wise operations and matrix products are used.
"""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np
import numpy.typing as npt

from compiler_opt.export import rules
from compiler_opt.inlining import features
from compiler_opt.policy import model

FILE_NAME = "model.mlir"

_ROUNDER = 1.5 * 2**23  # A float32 this large has no fraction.


@dataclasses.dataclass(frozen=True)
class _Value:
    """A tensor of a function whose `lines` are being written. Its operators add to them."""

    lines: list[str]
    name: str
    shape: tuple[int, ...]
    element: str = "f32"

    @property
    def type(self) -> str:
        return f"tensor<{'x'.join(map(str, self.shape))}x{self.element}>"

    def _emit(self, text: str, shape: tuple[int, ...], element: str) -> "_Value":
        result = _Value(self.lines, f"%{len(self.lines)}", shape, element)
        self.lines.append(f"{result.name} = {text} -> {result.type}")
        return result

    def constant(self, values: npt.ArrayLike, rank: int = 3, element: str = "f32") -> "_Value":
        array = np.array(values, "<f4" if element == "f32" else "i1", ndmin=rank)
        kind = _Value([], "", array.shape, element).type
        dense = f'dense<"0x{array.tobytes().hex()}"> : {kind}'
        return self._emit(f'"tosa.const"() <{{values = {dense}}}> : ()', array.shape, element)

    def apply(
        self, operation: str, *others: "_Operand", element: str = "f32", width: int = 0
    ) -> "_Value":
        operands = [self, *(o if isinstance(o, _Value) else self.constant(o) for o in others)]
        names, types = (", ".join(getattr(o, part) for o in operands) for part in ("name", "type"))
        shape = (1, 1, width or max(operand.shape[-1] for operand in operands))
        return self._emit(f"tosa.{operation} {names} : ({types})", shape, element)

    def __add__(self, other: "_Operand") -> "_Value":
        return self.apply("add", other)

    def __sub__(self, other: "_Operand") -> "_Value":
        return self.apply("sub", other)

    def __mul__(self, other: "_Operand") -> "_Value":
        return self.apply("mul", other, self.constant(0, 1, "i8"))  # With no shift.

    def __matmul__(self, matrix: npt.NDArray[np.float32]) -> "_Value":
        zero = self.constant(0, 1)  # The zero point of either side.
        return self.apply("matmul", matrix, zero, zero, width=matrix.shape[1])

    def __gt__(self, other: float) -> "_Value":
        return self.apply("greater", other, element="i1")

    def __lt__(self, other: float) -> "_Value":
        return self.constant(other).apply("greater", self, element="i1")

    def __and__(self, other: "_Value") -> "_Value":
        return self.apply("logical_and", other, element="i1")

    def __or__(self, other: "_Value") -> "_Value":
        return self.apply("logical_or", other, element="i1")

    def __invert__(self) -> "_Value":
        return self.choose(0, 1) > 0

    def choose(self, if_true: "_Operand", if_false: "_Operand") -> "_Value":
        return self.apply("select", if_true, if_false)


_Operand = _Value | float | npt.NDArray[np.float32]


def _log(x: _Value) -> _Value:
    """Returns the natural logarithm of numbers from 1 to 2**64, about as exactly as float32 can."""
    twos = x.constant(0)
    for power in (32, 16, 8, 4, 2, 1):
        is_over = x > 2 ** (power - 0.5)
        x, twos = x * is_over.choose(2.0**-power, 1), twos + is_over.choose(power, 0)
    # Now x is within a factor of the root of 2 from 1, where the series of 2 atanh ends soon.
    ratio = (x - 1) * (x + 1).apply("reciprocal")
    square, series = ratio * ratio, x.constant(2 / 9)
    for odd in (7, 5, 3, 1):
        series = series * square + 2 / odd
    return series * ratio + twos * math.log(2)


def _logit(network: model.Network, columns: Sequence[_Value]) -> _Value:
    """As `Network.logits`, of the vector that the columns make up."""
    places, start = np.eye(len(network.features), dtype=np.float32), 0
    x = columns[0].constant(0)
    for column in columns:
        x += column @ places[start : (start := start + column.shape[-1])]
    sign = (x < 0).choose(-1, 1)
    x = (_log(x * sign + 1) * sign - network.mean) * network.scale
    x = (x > model.INPUT_LIMIT).choose(model.INPUT_LIMIT, x)
    x = (x < -model.INPUT_LIMIT).choose(-model.INPUT_LIMIT, x)
    *hidden, (last_weights, last_bias) = network.layers
    for weights, bias in hidden:
        x = x @ weights + bias
        x = (x > 0).choose(x, 0)
    return x @ last_weights + last_bias


def text(policy: model.Policy) -> str:
    """Returns a module with one function, from LLVM's features to its decision."""
    network = rules.network(policy)
    lines: list[str] = []
    arguments, given = [], {}
    for name, width in rules.inputs(policy).items():
        is_vector = name in features.EMBEDDINGS
        value = _Value(lines, f"%{name}", (1, 1, width), "f32" if is_vector else "i64")
        arguments.append(f"{value.name}: {value.type} {_called(name)}")
        given[name] = (
            value * features.EMBEDDING_SCALE + _ROUNDER - _ROUNDER
            if is_vector
            else value.apply("cast")
        )
    wants = _logit(network, [given[name] for name in rules.network_inputs(network)]) > 0
    answer = rules.decide(policy, wants, given).apply("cast", element="i64")
    head = ",\n      ".join(arguments)
    body = "\n    ".join([*lines, f"return {answer.name} : {answer.type}"])
    return (
        f"module {{\n  func.func @{features.SIGNATURE}(\n      {head})\n"
        f"      -> ({answer.type} {_called(features.DECISION)}) {{\n    {body}\n  }}\n}}\n"
    )


def _called(name: str) -> str:
    """Returns the attribute by which LLVM binds a tensor."""
    return f'{{tf_saved_model.index_path = ["{name}"]}}'
