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
from compiler_opt.policy import location, model, policy_file
from compiler_opt.support import errors
from compiler_opt.train import checkpoint

_LOG = absl.logging.get_absl_logger()


class Diverged(errors.Error):
    """The loss or the weights are no longer numbers."""


def learned(learner: base.Learner, policy: model.Policy, loss: float) -> model.Policy:
    """Returns `policy` with the learner's network, unless that has diverged."""
    network = learner.network()
    if not math.isfinite(loss) or not all(np.isfinite(w).all() for w, _ in network.layers):
        raise Diverged(
            "The loss is not a number, so training stopped. The best policy was kept. "
            "Lower the learning rate."
        )
    step = learner.train_step()
    step = policy.origin.train_step + 1 if step is None else step
    origin = dataclasses.replace(policy.origin, train_step=step)
    return dataclasses.replace(policy, network=network, origin=origin)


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

    @contextlib.contextmanager
    def timing(self, phase: str) -> Iterator[None]:
        """Adds the time within to that of a phase."""
        started, spent = time.monotonic(), self.state.seconds_by_phase
        yield
        spent[phase] = spent.get(phase, 0.0) + time.monotonic() - started

    def keep_labels(self, labels: table.Labels) -> None:
        """Writes this iteration's labels."""
        runs.write(self.run, self.state.iteration, labels)

    def judged(self, ratio: float, best_ratio: float) -> None:
        """Records how the current policy did, and writes the best."""
        state, seconds = self.state, time.monotonic() - self._started
        state.history = [past for past in state.history if past.iteration < state.iteration]
        state.history.append(checkpoint.Judgement(state.iteration, state.compiles, seconds, ratio))
        self.save()
        policy_file.save(self.run / location.FILE_NAME, state.best)
        sizes = {"linked_vs_heuristic": ratio, "best_vs_heuristic": best_ratio}
        self._log.write(state.iteration, "size", sizes)

    def adopt(self, learner: base.Learner, loss: float) -> None:
        """Makes the learner's network the current policy's."""
        self.state.current = learned(learner, self.state.current, loss)
        self.state.learner = learner.state()

    def end_iteration(self, effort: collector.Effort, metrics: Mapping[str, float]) -> None:
        """Counts an iteration, and writes the checkpoint from which the next can start."""
        self.state.iteration += 1
        self.state.compiles += effort.compiles
        self.state.steps += effort.labels
        self.save()
        self._log.write(self.state.iteration, "learner", metrics)
        self._log.write(self.state.iteration, "collect", effort.metrics)

    def save(self) -> None:
        """Writes the checkpoint."""
        self.state.seconds = time.monotonic() - self._started
        checkpoint.save(self.run, self.state)
