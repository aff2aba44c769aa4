"""One trial of a sweep. Gin's configuration is global, so each has a process of its own."""

import contextlib
import dataclasses
import pickle
import sys

import tensorflow as tf
from tensorboard.plugins.hparams import api as hparams

from compiler_opt.support import errors, storage
from compiler_opt.support.budget import Budget
from compiler_opt.sweep import trials
from compiler_opt.train import judging, trainer


def run(order: trainer.Order, bindings: trials.Bindings) -> None:
    """Trains as `sweep` ordered, and leaves the result in the run's folder."""
    budget = Budget(order.budget.seconds, order.budget.compiles)
    result = trainer.train(dataclasses.replace(order, budget=budget))
    ratio = (result.held_out if result.held_out.modules else result.judged).mean_linked_vs_heuristic
    values: dict[str, object] = {**bindings, "seed": order.seed}
    for name, text in bindings.items():
        with contextlib.suppress(ValueError):
            values[name] = float(text)
    with tf.summary.create_file_writer(str(order.out / "tensorboard")).as_default():
        hparams.hparams(values, trial_id=order.out.name)
        tf.summary.scalar("size/validation_vs_heuristic", ratio, step=result.state.iteration)
        tf.summary.flush()
    judged = [(one.seconds, one.linked_vs_heuristic) for one in result.state.history]
    figures = trials.Figures(
        ratio,
        result.judged.mean_linked_vs_heuristic,
        result.start_ratio if result.start_ratio < judging.UNFIT else None,
        result.test.mean_linked_vs_heuristic if result.test.modules else None,
        [point for point in judged if point[1] < judging.UNFIT],
    )
    record = {"version": trials.FORMAT_VERSION, "bindings": bindings, "seed": order.seed}
    storage.write_json(order.out / trials.RESULT_FILE, {**record, **vars(figures)})


if __name__ == "__main__":
    try:
        run(*pickle.load(sys.stdin.buffer))  # From the process that started this one.
    except (errors.Error, OSError) as failure:
        print(failure)
        sys.exit(1)
