"""`compiler-opt sweep`."""

import argparse
import dataclasses
from pathlib import Path

from compiler_opt.cli import options
from compiler_opt.corpus import inputs
from compiler_opt.support.budget import Budget


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declares the command's arguments."""
    options.add_session(parser)
    add = parser.add_argument
    add(
        "--out",
        metavar="DIR",
        type=Path,
        required=True,
        help="the sweep's folder; the same resumes",
    )
    add(
        "--grid",
        metavar="K=V1,V2",
        action="append",
        required=True,
        help="a gin name and its values; may be repeated",
    )
    add(
        "--samples",
        metavar="N",
        type=options.at_least(int, 1),
        help="try only N random points of the grid",
    )
    add(
        "--seeds",
        metavar="S1,S2",
        type=_seeds,
        default=[0],
        help="the seeds for each point (default: 0)",
    )
    options.add_minutes(parser, "of each trial")
    options.add_gin(parser)
    options.add_route(parser)
    options.add_json(parser)


def _seeds(text: str) -> list[int]:
    return list(dict.fromkeys(map(options.at_least(int, 0), text.split(","))))


def run(arguments: argparse.Namespace) -> int:
    """Runs the trials and ranks them. Fails only if all of them do."""
    inputs.Inputs(arguments.inputs)
    from compiler_opt.sweep import ranking, trials
    from compiler_opt.train import trainer

    out, setup = arguments.out, options.setup(arguments, arguments.route)
    budget = Budget.of(arguments.minutes, None)
    order = trainer.Order(setup, out, budget, None, arguments.gin_file, arguments.gin_param)
    points = trials.combinations(arguments.grid, arguments.samples)
    ended = trials.sweep(order, points, arguments.seeds)
    lines = [
        ranking.write(out, ended),
        f"The runs are in {out / 'trials'}; "
        "`tensorboard --logdir` that folder shows them under HParams. "
        f"The table is also in {out / 'results.csv'} and results.html.",
    ]
    options.report(
        arguments, {"ranking": list(map(dataclasses.asdict, ranking.rank(ended)))}, lines
    )
    return 1 if all(trial.error for trial in ended) else 0
