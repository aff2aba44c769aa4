"""`run.json`: what a run was started with, so that the same command resumes it."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from compiler_opt.corpus import store
from compiler_opt.project import database
from compiler_opt.support import errors, gin_config, storage

FORMAT_VERSION = 2
FILE_NAME = "run.json"
MARKER = ".compiler-opt-run"


@dataclasses.dataclass(frozen=True)
class _Record:
    version: int
    inputs: list[str]
    seed: int
    gin: str


def _names(inputs: Sequence[Path]) -> list[str]:
    """Names the inputs, alike however they were spelled."""
    paths = (path.resolve() for path in inputs)
    return [
        str(p.parent if p.name in (database.FILE_NAME, store.DESCRIPTION) else p) for p in paths
    ]


def write(run: Path, inputs: Sequence[Path], seed: int, config: str) -> None:
    """Records a run's inputs, seed and gin configuration."""
    storage.write_json(run / FILE_NAME, vars(_Record(FORMAT_VERSION, _names(inputs), seed, config)))


def read(run: Path, inputs: Sequence[Path]) -> tuple[int, str]:
    """Returns the seed and the gin configuration with which to resume on `inputs`."""
    path, cure = run / FILE_NAME, "Restore it, or give --out a new folder."
    record = storage.convert(
        path, storage.read_versioned(path, FORMAT_VERSION, cure), _Record, cure
    )
    # Inputs that are gone have been moved, as happens when a run goes to another machine.
    if others := {name for name in record.inputs if Path(name).exists()} - set(_names(inputs)):
        raise errors.InputError(
            f"{run}: this run trains on {', '.join(sorted(others))}. Name the same inputs to "
            "resume it, or give --out a new folder."
        )
    return record.seed, gin_config.upgraded(record.gin) if record.version == 1 else record.gin
