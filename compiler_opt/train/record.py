"""`run.json`: what a run was started with, so that the same command resumes it."""

from collections.abc import Sequence
from pathlib import Path

from compiler_opt.corpus import store
from compiler_opt.project import database
from compiler_opt.support import errors, storage

FORMAT_VERSION = 1
FILE_NAME = "run.json"
MARKER = ".compiler-opt-run"


def _names(inputs: Sequence[Path]) -> list[str]:
    """Names the inputs, alike however they were spelled."""
    paths = (path.resolve() for path in inputs)
    return [
        str(p.parent if p.name in (database.FILE_NAME, store.DESCRIPTION) else p) for p in paths
    ]


def write(run: Path, inputs: Sequence[Path], seed: int, config: str) -> None:
    """Records a run's inputs, seed and gin configuration."""
    value = {"version": FORMAT_VERSION, "inputs": _names(inputs), "seed": seed, "gin": config}
    storage.write_json(run / FILE_NAME, value)


def read(run: Path, inputs: Sequence[Path]) -> tuple[int, str]:
    """Returns the seed and the gin configuration with which to resume on `inputs`."""
    path = run / FILE_NAME
    cure = "Restore it, or give --out a new folder."
    record = storage.read_json(path, cure)
    kinds = {"inputs": list, "seed": int, "gin": str}
    storage.check_version(path, isinstance(record, dict) and record.get("version"), FORMAT_VERSION)
    if not all(isinstance(record.get(name), kind) for name, kind in kinds.items()):
        raise errors.InputError(f"{path}: damaged. {cure}")
    # Inputs that are gone have been moved, as happens when a run goes to another machine.
    others = {n for n in map(str, record["inputs"]) if Path(n).exists()} - set(_names(inputs))
    if others:
        raise errors.InputError(
            f"{run}: this run trains on {', '.join(sorted(others))}. Name the same inputs to "
            "resume it, or give --out a new folder."
        )
    return record["seed"], record["gin"]
