"""Reading the logs that LLVM's development mode writes with `-training-log`."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from compiler_opt.inlining import features
from compiler_opt.policy import model
from compiler_opt.support import errors, storage

_START = b'{"features":'
_TYPES = {"float": "f4", "double": "f8"} | {
    f"{prefix}int{8 * size}_t": f"{code}{size}"
    for prefix, code in (("", "i"), ("u", "u"))
    for size in (1, 2, 4, 8)
}


def is_log(path: Path) -> bool:
    """Returns whether `path` starts as a log does."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(_START)) == _START


def read(path: Path) -> tuple[model.Observations, model.Booleans]:
    """Returns the features and the answer of each decision."""
    try:
        return _parse(storage.read_bytes(path))
    except (ValueError, KeyError, TypeError, RecursionError, OverflowError) as error:
        raise errors.InputError(
            f"{path}: not a whole training log ({error}). Write it again with -mllvm "
            "-enable-ml-inliner=development -mllvm -training-log=FILE."
        ) from None


def _layout(specs: list[dict[str, Any]]) -> np.dtype[Any]:
    return np.dtype([(spec["name"], _TYPES[spec["type"]], spec["shape"]) for spec in specs])


def _parse(data: bytes) -> tuple[model.Observations, model.Booleans]:
    position = data.index(b"\n") + 1
    header = json.loads(data[:position])
    layout = _layout(header["features"])
    sizes = {"observation": layout.itemsize}
    sizes |= {"outcome": _layout([header["score"]]).itemsize} if "score" in header else {}
    rows = []
    while position < len(data):
        start = data.find(b"\n", position) + 1
        (kind,) = json.loads(data[position : start or None])
        position = start
        if not start or kind != "context":
            position += sizes[kind] + 1  # By length: the bytes may hold newlines.
            if not start or data[position - 1 : position] != b"\n":
                raise ValueError("it is cut off")
        if kind == "observation":
            rows.append(data[start : position - 1])
    table = np.frombuffer(b"".join(rows), layout)
    columns = observations_of({name: table[name] for name in layout.names or ()})
    if features.DECISION not in columns.names:
        raise ValueError(f"it has no {features.DECISION}")
    return columns, columns.column(features.DECISION) != 0


def observations_of(tensors: dict[str, Any]) -> model.Observations:
    """Converts tensors, each with a row for every decision; an embedding gives many features."""
    names: list[str] = []
    columns = []
    for name, tensor in tensors.items():
        width = int(np.prod(tensor.shape[1:]))
        flat = tensor.reshape(len(tensor), width)
        if name in features.EMBEDDINGS:
            names += [f"{name}.{index}" for index in range(width)]
            columns.append(np.rint(flat * features.EMBEDDING_SCALE).astype(np.int64))
        elif width == 1 and tensor.dtype == np.int64:
            names.append(name)
            columns.append(flat)
    return model.Observations(tuple(names), np.concatenate(columns, axis=1))
