"""What a run writes down as it goes: its checkpoint, its best policy, its labels and its logs."""

import contextlib
import dataclasses
import logging
import math
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

import absl.logging
import numpy as np
import tensorflow as tf

from compiler_opt.collect import collector
from compiler_opt.labels import runs, table
from compiler_opt.learn import base
from compiler_opt.oracle import kinds
from compiler_opt.policy import location, model, policy_file
from compiler_opt.support import errors
from compiler_opt.train import checkpoint, teaching

_LOG = absl.logging.get_absl_logger()


class Diverged(errors.Error):
    """The loss or the weights are no longer numbers."""


def learned(
    kind: kinds.Kind, learner: base.Learner, policy: model.Policy, loss: float
) -> model.Policy:
    """Returns `policy` with the learner's network, unless that has diverged."""
    network = learner.network()
    if not math.isfinite(loss) or not all(np.isfinite(w).all() for w, _ in network.layers):
        raise Diverged(
            "The loss is not a number, so training stopped. The best policy was kept. "
            "Lower the learning rate."
        )
    step = learner.train_step()
    step = policy.origin.train_step + 1 if step is None else step
    is_exported = kind.name == "inlining" or not policy.network
    origin = dataclasses.replace(policy.origin, train_step=step) if is_exported else policy.origin
    return kind.with_network(dataclasses.replace(policy, origin=origin), network)


class Log:
    """Gives metrics to TensorBoard, and to absl's log."""

    def __init__(self, run: Path) -> None:
        self._writer = tf.summary.create_file_writer(str(run / "tensorboard"))

    def write(self, iteration: int, group: str, metrics: Mapping[str, float]) -> None:
        """Logs the metrics of one group."""
        with self._writer.as_default(step=iteration):
            for name, value in metrics.items():
                tf.summary.scalar(f"{group}/{name}", value)
        self._writer.flush()
        values = " ".join(f"{name}={value:.5g}" for name, value in metrics.items())
        _LOG.info("iteration %d, %s: %s", iteration, group, values)


@contextlib.contextmanager
def logging_to(run: Path) -> Iterator[Log]:
    """Sends absl's log to a file of the run, and not to the terminal."""
    handler = logging.FileHandler(run / "train.log", delay=True, errors="replace")
    handler.setFormatter(absl.logging.PythonFormatter())
    level, propagates = _LOG.level, _LOG.propagate
    _LOG.addHandler(handler)
    _LOG.setLevel(logging.INFO)
    _LOG.propagate = False
    try:
        yield Log(run)
    finally:
        _LOG.setLevel(level)
        _LOG.propagate = propagates
        _LOG.removeHandler(handler)
        handler.close()


class Journal:
    """Keeps `state` in the folder `run`."""

    def __init__(self, run: Path, state: checkpoint.Checkpoint, log: Log) -> None:
        self.run, self.state, self._log = run, state, log
        self._started = time.monotonic() - state.seconds
        self._labels: list[table.Labels] = []

    @contextlib.contextmanager
    def timing(self, phase: str) -> Iterator[None]:
        """Adds the time within to that of a phase."""
        started, spent = time.monotonic(), self.state.seconds_by_phase
        yield
        spent[phase] = spent.get(phase, 0.0) + time.monotonic() - started

    def keep_labels(self, labels: table.Labels) -> None:
        """Holds labels until their iteration ends."""
        self._labels.append(labels)

    def judged(self, ratio: float, best_ratio: float) -> None:
        """Records how the current policy did, and writes the best."""
        state, seconds = self.state, time.monotonic() - self._started
        state.history = [past for past in state.history if past.iteration < state.iteration]
        state.history.append(checkpoint.Judgement(state.iteration, state.compiles, seconds, ratio))
        self.save()
        policy_file.save(self.run / location.FILE_NAME, state.best)
        sizes = {"linked_vs_heuristic": ratio, "best_vs_heuristic": best_ratio}
        self._log.write(state.iteration, "size", sizes)

    def adopt(self, kind: kinds.Kind, learner: base.Learner, loss: float) -> None:
        """Makes the learner's network the current policy's."""
        self.state.current = learned(kind, learner, self.state.current, loss)
        self.state.learner = teaching.with_state(self.state.learner, kind, learner)

    def count(
        self, kind: kinds.Kind, effort: collector.Effort, metrics: Mapping[str, float]
    ) -> None:
        """Counts and logs this iteration's work on one kind of decision."""
        self.state.compiles += effort.compiles
        self.state.steps += effort.labels
        suffix = "" if kind.name == "inlining" else f"_{kind.name}"
        self._log.write(self.state.iteration + 1, f"learner{suffix}", metrics)
        self._log.write(self.state.iteration + 1, f"collect{suffix}", effort.metrics)

    def end_iteration(self) -> None:
        """Writes its labels, and the checkpoint from which the next can start."""
        runs.write(self.run, self.state.iteration, table.join(self._labels))
        self._labels.clear()
        self.state.iteration += 1
        self.save()

    def save(self) -> None:
        """Writes the checkpoint."""
        self.state.seconds = time.monotonic() - self._started
        checkpoint.save(self.run, self.state)
