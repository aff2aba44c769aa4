"""`compiler-opt tune`."""

import argparse
import dataclasses
import time
from pathlib import Path

from compiler_opt.builds import diagnosis, exclusions, session, stacks
from compiler_opt.cli import options, reports
from compiler_opt.evaluate import hints
from compiler_opt.passes import KINDS
from compiler_opt.policy import location, model, policy_file
from compiler_opt.report import stack_report, text
from compiler_opt.support.budget import Budget
from compiler_opt.tune import output, tuner


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declares the command's arguments."""
    options.add_session(parser)
    parser.add_argument(
        "--out",
        metavar="FILE",
        type=Path,
        required=True,
        help="the policy to write; the same goes on",
    )
    options.add_budget(parser, "in all")
    parser.add_argument(
        "--until_fits",
        action="store_true",
        help="stop once no image overflows its memory; exit with status 1 if one still does",
    )
    options.add_policy(parser)
    options.add_decisions(parser, "both are searched")
    parser.add_argument(
        "--seed",
        metavar="N",
        type=options.at_least(int, 0),
        default=0,
        help="for the search's random choices",
    )
    options.add_stack_limit(parser, "refuse a change")
    for kind in ("function", "file"):
        parser.add_argument(
            f"--exclude_{kind}",
            metavar="PATTERN",
            action="append",
            default=[],
            help=f"leave each such {kind} to clang, from now on; may be repeated",
        )
    parser.add_argument(
        "--no_advice",
        action="store_true",
        help="if an image still does not fit, skip measuring what other flags would save",
    )
    options.add_report(parser)
    options.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    """Searches the inputs' decisions, and writes a policy for them."""
    with output.owning(arguments.out):
        return _tune(arguments)


def _tune(arguments: argparse.Namespace) -> int:
    budget = Budget.of(arguments.minutes, arguments.compiles)
    started = budget.started
    named = policy_file.load(location.resolve(arguments.policy)) if arguments.policy else None
    policy = output.starting_policy(arguments.out, named, location.shipped("extended"))
    more = model.Exclusions(tuple(arguments.exclude_function), tuple(arguments.exclude_file))
    setup = dataclasses.replace(options.setup(arguments, "plugin"), records_frames=True)
    limit = arguments.max_stack_growth
    with session.start(setup) as builder:
        seconds = {"extracting": time.monotonic() - started}
        exclusions.check(builder, more)
        result = tuner.tune(
            builder,
            output.excluding(policy, more),
            arguments.out,
            budget,
            arguments.seed,
            limit,
            arguments.until_fits,
            arguments.decisions or KINDS,
        )
        is_stuck = not result.comparison.fits and not arguments.no_advice
        advice = hints.measure(builder, setup) if is_stuck else hints.Advice()
    depths = stack_report.Stacks.of(result.comparison, stacks.Gauge(builder.clang, limit))
    comparison, tuned, passes = result.comparison, result.policy.tuning, result.policy.passes
    value = {
        **depths.added_to(comparison.to_json()),
        "overrides": len(tuned.overrides) if tuned else 0,
        "pass_overrides": len(passes.overrides) if passes else 0,
        "options": list(result.policy.options.chosen),
        **advice.to_json(),
        "history": [{"seconds": when, "linked": size} for when, size in result.history],
        "searched_modules": result.searched,
        "compiles": result.compiles,
        "finished": result.is_finished,
    }
    ending = "The same command searches further."
    if arguments.until_fits and comparison.fits:
        ending = "It fits. Without --until_fits, the same command searches further."
    elif result.is_finished:
        ending = "Nothing is left to try."
    elif not result.compiles and arguments.compiles is None:
        ending = f"The first builds took {result.history[0][0]:.0f} s; give it more --minutes."
    chosen = result.policy.options.chosen
    lines = [
        f"Searched {result.searched} modules with {result.compiles:,} compiles. {ending}",
        _against_time(result.history, comparison.baseline.linked),
        "",
        text.target_table(comparison),
        *depths.lines(),
        "",
        text.verdict(comparison),
        *diagnosis.mismatches(comparison, builder.corpus),
        *([f"Options for the whole build: {' '.join(chosen)}"] if chosen else []),
        f"Wrote {arguments.out}, with {value['overrides']:,} overrides of inlining and "
        f"{value['pass_overrides']:,} of passes. To use it:",
        *(
            f"  {line}"
            for line in reports.deployment(arguments, arguments.out, result.policy, comparison)
        ),
    ]
    options.report(arguments, value, [*lines, *advice.lines()])
    seconds["building with the heuristic"] = builder.baseline_seconds
    seconds["choosing where to start"] = result.history[0][0] - sum(seconds.values())
    seconds["searching"] = time.monotonic() - started - sum(seconds.values())
    curve = [(when, size / max(comparison.baseline.linked, 1)) for when, size in result.history]
    reports.write(
        arguments, arguments.out, result.policy, comparison, seconds, curve, stacks=depths
    )
    return int(arguments.until_fits and not comparison.fits)


def _against_time(history: list[tuple[float, int]], baseline: int) -> str:
    """Tells the change at the start, at the end, and at a few times between."""
    first, last = history[0][0], history[-1][0]
    times = (first + part * (last - first) for part in (0, 1 / 8, 1 / 4, 1 / 2))
    points = dict([*(max(p for p in history if p[0] <= when) for when in times), history[-1]])
    changes = (
        f"{size / max(baseline, 1) - 1:+.2%} at {when:.0f} s" for when, size in points.items()
    )
    return f"Linked size against time: {', '.join(changes)}."
