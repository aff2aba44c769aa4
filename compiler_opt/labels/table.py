"""Labels as an Arrow table, and as a Parquet file. docs/labels.md says what each column means."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt
import pyarrow as pa
from pyarrow import parquet

from compiler_opt.policy import model
from compiler_opt.support import errors, storage

Labels: TypeAlias = pa.Table

FORMAT_VERSION = 1
SUFFIX = ".parquet"
UNMEASURED = "none"  # The `means` of a decision that was only seen.

_TEXTS = "kind project target module caller callee means compiler triple processor stage level"
# Every other column is a feature.
_SCHEMA = pa.schema(
    {
        **dict.fromkeys(_TEXTS.split(), pa.string()),
        "action": pa.int8(),
        "heuristic_action": pa.int8(),
        "bytes": pa.float32(),
        "size": pa.int64(),
        "subject": pa.int64(),
        "trial": pa.string(),
        "flip": pa.int32(),
        "group": pa.int32(),
        "growth": pa.float64(),
        "error": pa.float64(),
    }
)
_VERSION_KEY = b"compiler_opt.version"

EMPTY: Labels = _SCHEMA.empty_table()


def text(name: str) -> str:
    """Returns a file's name as a table can hold it, which is in UTF-8."""
    return name.encode(errors="replace").decode()


def make(rows: Sequence[Mapping[str, object]], seen: model.Observations) -> Labels:
    """Returns a table of `rows`, with their features. A column that a row lacks is null."""
    if not rows:
        return EMPTY
    known = pa.Table.from_pylist(rows, _SCHEMA)
    features = np.ascontiguousarray(seen.values.T)
    return pa.table([*known.columns, *features], [*known.column_names, *seen.names])


def join(parts: Iterable[Labels]) -> Labels:
    """Returns one table with the rows of all."""
    return pa.concat_tables([EMPTY, *filter(len, parts)], promote_options="default")


def column(labels: Labels, name: str, missing: object = 0) -> npt.NDArray[Any]:
    """Returns a column, with `missing` for null."""
    return np.array(labels[name].fill_null(missing))


def feature_names(labels: Labels) -> tuple[str, ...]:
    """Returns the features that every row has."""
    return tuple(
        name
        for name, values in zip(labels.column_names, labels.columns, strict=True)
        if name not in _SCHEMA.names and not name.startswith("_")  # As pandas calls its index.
        if pa.types.is_integer(values.type) and not values.null_count
    )


def observations(labels: Labels, names: Sequence[str]) -> model.Observations:
    """Returns some features of each row."""
    if not len(labels) or not names:
        return model.Observations(tuple(names), np.zeros((len(labels), len(names)), np.int64))
    if missing := sorted(set(names) - set(feature_names(labels))):
        raise errors.InputError(
            f"The labels lack features that the network reads: {', '.join(missing[:5])}. Give "
            "labels from the plugin route and the same clang, or set Architecture.features='llvm'."
        )
    values = np.column_stack([labels[name].to_numpy() for name in names])
    return model.Observations(tuple(names), values.astype(np.int64, copy=False))


def where(labels: Labels, wanted: Mapping[str, Sequence[object]]) -> Labels:
    """Returns the rows that have one of the `wanted` values in each of those columns."""
    for name, values in wanted.items():
        if name not in labels.column_names:
            raise errors.InputError(
                f"The labels have no column {name!r}. Name a feature, or one of "
                f"{', '.join(_SCHEMA.names)}."
            )
        labels = labels.filter(np.array([one in values for one in labels[name].to_pylist()], bool))
    return labels


def of_kind(labels: Labels, kind: str) -> Labels:
    """Returns the rows about one kind of decision. Those that name none are of inlining."""
    return labels.filter(column(labels, "kind", "inlining") == kind)


def write(path: Path, labels: Labels) -> None:
    """Writes a Parquet file, whole or not at all."""
    marked = labels.replace_schema_metadata({_VERSION_KEY: str(FORMAT_VERSION)})
    with storage.replacing(path) as draft, draft.open("wb") as file:
        parquet.write_table(marked, file, compression="zstd", write_page_checksum=True)


def read(path: Path) -> Labels:
    """Reads a Parquet file, which another program may have filtered and written again."""
    try:
        data = pa.BufferReader(storage.read_bytes(path))
        found = parquet.ParquetFile(data, page_checksum_verification=True).read(use_threads=False)
        version = (found.schema.metadata or {}).get(_VERSION_KEY, FORMAT_VERSION)
        storage.check_version(path, int(version), FORMAT_VERSION)
        for name in ("action", "bytes"):
            if name not in found.column_names or found[name].null_count:
                raise ValueError(f"some rows have no {name}")
        types = [_SCHEMA.field(f.name) if f.name in _SCHEMA.names else f for f in found.schema]
        return join([found.cast(pa.schema(types))])
    except (ValueError, OSError, pa.ArrowException) as error:
        raise errors.InputError(
            f"{path}: not a table of labels ({str(error)[:120]}). "
            "Write it again with `compiler-opt labels`."
        ) from None
