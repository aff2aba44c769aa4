"""What a run stores so that it can go on: plain arrays and JSON, never a pickle."""

import contextlib
import dataclasses
import io
import json
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

from compiler_opt.policy import model, policy_file
from compiler_opt.rewards import credit
from compiler_opt.support import errors, storage

FILE_NAME = "checkpoint.npz"
FORMAT_VERSION = 2


@dataclasses.dataclass(frozen=True)
class Judgement:
    """How one candidate did.

    Attributes:
        iteration: The number of updates behind it; 0 is the warm start.
        compiles: The training compiles behind it.
        seconds: The training time behind it.
        linked_vs_heuristic: Its linked size as a ratio.
    """

    iteration: int
    compiles: int
    seconds: float
    linked_vs_heuristic: float


@dataclasses.dataclass
class Checkpoint:
    """A run between two iterations.

    Attributes:
        current: The policy to collect with next.
        best: The smallest candidate so far.
        held_out: The project and name of each module that is never learned from.
        iteration: Updates so far.
        compiles: Training compiles so far; those for judging alone are not counted.
        steps: Steps collected so far.
        seconds: Training time so far.
        seconds_by_phase: Where that went.
        history: Every judgement so far.
        learner: The learner's own state.
    """

    current: model.Policy
    best: model.Policy
    held_out: list[list[str]]
    iteration: int = 0
    compiles: int = 0
    steps: int = 0
    seconds: float = 0.0
    seconds_by_phase: dict[str, float] = dataclasses.field(default_factory=dict)
    history: list[Judgement] = dataclasses.field(default_factory=list)
    learner: list[npt.NDArray[Any]] = dataclasses.field(default_factory=list)


def _write(path: Path, **arrays: npt.NDArray[Any]) -> None:
    buffer = io.BytesIO()
    np.savez_compressed(buffer, **arrays)
    storage.write(path, buffer.getvalue())


@contextlib.contextmanager
def _reading(path: Path) -> Iterator[Any]:
    try:
        with np.load(io.BytesIO(storage.read_bytes(path)), allow_pickle=False) as arrays:
            yield arrays
    except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise errors.InputError(
            f"{path}: damaged ({type(error).__name__}). Restore it, or start a new run from this "
            "one's policy with --gin_param \"Training.warm_start='RUN'\"."
        ) from None


def save(run: Path, state: Checkpoint) -> None:
    """Writes the checkpoint, whole or not at all."""
    fields = {
        **vars(state),
        "version": FORMAT_VERSION,
        "current": policy_file.to_json(state.current),
        "best": policy_file.to_json(state.best),
        "history": [dataclasses.asdict(judgement) for judgement in state.history],
        "learner": len(state.learner),
    }
    arrays = {f"learner_{index}": array for index, array in enumerate(state.learner)}
    _write(run / FILE_NAME, state=np.frombuffer(json.dumps(fields).encode(), np.uint8), **arrays)


def load(run: Path) -> Checkpoint | None:
    """Reads the checkpoint, if the run has one."""
    path = run / FILE_NAME
    if not path.exists():
        return None
    with _reading(path) as arrays:
        fields = dict(json.loads(arrays["state"].tobytes()))
        storage.check_version(path, fields.pop("version"), FORMAT_VERSION)
        fields.update(
            current=policy_file.from_json(path, fields["current"]),
            best=policy_file.from_json(path, fields["best"]),
            history=[Judgement(**judgement) for judgement in fields["history"]],
            learner=[arrays[f"learner_{index}"] for index in range(fields["learner"])],
        )
        return Checkpoint(**fields)


def _steps_path(run: Path, iteration: int) -> Path:
    return run / "steps" / f"{iteration:06}.npz"


def save_steps(run: Path, iteration: int, steps: credit.Steps) -> None:
    """Writes an iteration's steps, from which a resumed run fills its replay buffer."""
    _write(_steps_path(run, iteration), **vars(steps))


def load_steps(run: Path, iterations: int) -> Iterator[credit.Steps]:
    """Reads the steps of the first `iterations`, passing over any that the user has deleted."""
    for iteration in range(iterations):
        if (path := _steps_path(run, iteration)).exists():
            with _reading(path) as arrays:
                steps = credit.Steps(**arrays)
            yield steps


def borrow_steps(run: Path, names: Sequence[str]) -> Iterator[credit.Steps]:
    """Reads all steps of another run, with only the features called `names`."""
    state = load(run)
    if not state or not set(names) <= set(state.current.features):
        raise errors.InputError(
            f"{run}: not a run whose policy reads every feature that this one does. "
            "Set Training.steps_from to one that is."
        )
    for steps in load_steps(run, state.iteration):
        observations = model.Observations(state.current.features, steps.observations)
        yield dataclasses.replace(steps, observations=observations.select(names))
