"""What a run stores so that it can go on: named arrays and JSON, never a pickle."""

import dataclasses
import json
from pathlib import Path
from typing import Any

import numpy as np

from compiler_opt.learn import base
from compiler_opt.policy import model, policy_file
from compiler_opt.support import arrays, storage

FILE_NAME = "checkpoint.npz"
FORMAT_VERSION = 3

_STATE = "state"  # The JSON. All other arrays are the learner's.
_CURE = (
    "Restore it, or start a new run from this one's policy with "
    "--gin_param \"Training.warm_start='RUN'\"."
)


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


@dataclasses.dataclass(kw_only=True)
class Progress:
    """How far a run has come.

    Attributes:
        held_out: The project and name of each module that is never learned from.
        iteration: Updates so far.
        compiles: Training compiles so far; those for judging alone are not counted.
        steps: Labels collected so far.
        seconds: Training time so far.
        seconds_by_phase: Where that went.
        history: Every judgement so far.
    """

    held_out: list[list[str]]
    iteration: int = 0
    compiles: int = 0
    steps: int = 0
    seconds: float = 0.0
    seconds_by_phase: dict[str, float] = dataclasses.field(default_factory=dict)
    history: list[Judgement] = dataclasses.field(default_factory=list)


@dataclasses.dataclass
class Checkpoint(Progress):
    """A run between two iterations.

    Attributes:
        start: The policy that it began with. Before version 3 that was not kept.
        current: The policy to collect with next.
        best: The smallest candidate so far.
        learner: The learner's own state.
    """

    start: model.Policy | None
    current: model.Policy
    best: model.Policy
    learner: base.State = dataclasses.field(default_factory=dict)


def save(run: Path, state: Checkpoint) -> None:
    """Writes the checkpoint, whole or not at all."""
    fields: dict[str, Any] = {f.name: getattr(state, f.name) for f in dataclasses.fields(Progress)}
    for name, policy in (("start", state.start), ("current", state.current), ("best", state.best)):
        fields[name] = policy and policy_file.to_json(policy)
    text = json.dumps({"version": FORMAT_VERSION, **fields}, default=dataclasses.asdict)
    arrays.write(run / FILE_NAME, {_STATE: np.frombuffer(text.encode(), np.uint8), **state.learner})


def load(run: Path) -> Checkpoint | None:
    """Reads the checkpoint, if the run has one."""
    path = run / FILE_NAME
    if not path.exists():
        return None
    with arrays.reading(path, _CURE) as stored:
        fields = dict(json.loads(stored[_STATE].tobytes()))
        storage.check_version(path, fields["version"], FORMAT_VERSION)
        return Checkpoint(
            policy_file.from_json(path, fields["start"]) if fields.get("start") else None,
            policy_file.from_json(path, fields["current"]),
            policy_file.from_json(path, fields["best"]),
            {name: stored[name] for name in stored if name != _STATE},
            **vars(storage.convert(path, fields, Progress, _CURE)),
        )
