"""The labels that a run has learned from. It keeps a copy, as the store may be deleted."""

import json
from collections.abc import Iterator
from pathlib import Path

from compiler_opt.labels import table
from compiler_opt.policy import model
from compiler_opt.support import arrays, errors

_CHECKPOINT = "checkpoint.npz"


def write(run: Path, iteration: int, labels: table.Labels) -> None:
    """Keeps the labels of an iteration, of all kinds."""
    table.write(run / "labels" / f"{iteration:06}{table.SUFFIX}", labels)


def read(run: Path) -> Iterator[table.Labels]:
    """Yields the labels of each finished iteration, passing over any that the user has deleted."""
    with arrays.reading(run / _CHECKPOINT, "Restore it.") as stored:
        state = json.loads(stored["state"].tobytes())
        iterations, network = range(state["iteration"]), state["current"]["network"]
    for iteration in iterations:
        if (path := run / "labels" / f"{iteration:06}{table.SUFFIX}").exists():
            yield table.read(path)
        elif (path := run / "steps" / f"{iteration:06}.npz").exists():
            yield _from_steps(path, tuple(network["features"]))


def holds_labels(path: Path) -> bool:
    """Returns whether a path is a Parquet file, or a folder of nothing else."""
    found = list(path.glob("[!._]*")) if path.is_dir() else [path]
    return bool(found) and all(one.suffix == table.SUFFIX for one in found)


def load(path: Path) -> table.Labels:
    """Reads a run, a Parquet file, or a folder of them such as the store."""
    if (path / _CHECKPOINT).exists():
        return table.join(read(path))
    if not holds_labels(path):
        raise errors.InputError(
            f"{path}: holds no labels. Name a run, a Parquet file, or a folder of such files."
        )
    paths = sorted(path.glob(f"*{table.SUFFIX}")) if path.is_dir() else [path]
    return table.join(map(table.read, paths))


def _from_steps(path: Path, features: tuple[str, ...]) -> table.Labels:
    """Reads an iteration of a run of version 1, which has no names. The oldest have no subjects."""
    with arrays.reading(path, "Restore it, or delete it to go on without its labels.") as stored:
        columns = {"action": stored["actions"].astype(int), "bytes": stored["rewards"]}
        columns |= {"subject": stored["subjects"]} if "subjects" in stored else {}
        rows = zip(*(values.tolist() for values in columns.values()), strict=True)
        records = [dict(zip(columns, row, strict=True), kind="inlining") for row in rows]
        return table.make(records, model.Observations(features, stored["observations"]))
