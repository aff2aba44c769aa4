"""One trial of a sweep. Gin's configuration is global, so each has a process of its own."""

import contextlib
import json
import sys
from pathlib import Path
from typing import Any

import tensorflow as tf
from tensorboard.plugins.hparams import api as hparams

from compiler_opt.builds import session
from compiler_opt.corpus import extract
from compiler_opt.support import errors, storage
from compiler_opt.sweep import trials
from compiler_opt.train import trainer


def run(order: dict[str, Any]) -> None:
    """Trains as `sweep` ordered, and leaves the result in the run's folder."""
    inputs, clang, route, jobs, scheduler, link_command = order["setup"]
    out = Path(order["out"])
    job = trainer.Job(
        session.Setup(
            list(map(Path, inputs)),
            clang,
            route,
            jobs,
            scheduler,
            extract.Options(artifacts=tuple(order["artifacts"])),
            link_command,
            baselines=Path(order["baselines"]),
        ),
        out,
        order["minutes"],
        order["seed"],
        order["gin_files"],
        order["gin_params"],
    )
    result = trainer.train(job)
    ratio = (result.held_out if result.held_out.modules else result.judged).mean_linked_vs_heuristic
    values = {**order["hparams"], "seed": order["seed"]}
    for name, text in order["hparams"].items():
        with contextlib.suppress(ValueError):
            values[name] = float(text)
    with tf.summary.create_file_writer(str(out / "tensorboard")).as_default():
        hparams.hparams(values, trial_id=out.name)
        tf.summary.scalar("size/validation_vs_heuristic", ratio, step=result.state.iteration)
        tf.summary.flush()
    record = {"version": trials.FORMAT_VERSION, "bindings": order["hparams"], "seed": order["seed"]}
    storage.write_json(out / trials.RESULT_FILE, {**record, "linked_vs_heuristic": ratio})


if __name__ == "__main__":
    try:
        run(json.loads(sys.argv[1]))
    except (errors.Error, OSError) as failure:
        print(failure)
        sys.exit(1)
