"""`compiler-opt evaluate`."""

import argparse
import dataclasses
import functools

from compiler_opt.analysis import thresholds, trim_policy
from compiler_opt.cli import options, reports
from compiler_opt.evaluate import evaluation, gate
from compiler_opt.report import pull_request, stack_report, text
from compiler_opt.support import console, errors, gin_config, storage, validation

_STALE_SHOWN = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declares the command's arguments."""
    options.add_session(parser)
    options.add_policy(parser)
    options.add_decisions(parser)
    options.add_route(parser)
    options.add_measure(parser)
    parser.add_argument(
        "--no_advice",
        action="store_true",
        help="skip the builds that show what other flags, such as -flto, would save",
    )
    parser.add_argument(
        "--fail_below",
        metavar="PERCENT",
        type=options.at_least(float, -100.0),
        help="exit with status 1 if less than this much linked size is saved",
    )
    parser.add_argument(
        "--budget",
        metavar="ARTIFACT=BYTES",
        type=gate.parse_budget,
        action="append",
        default=[],
        help="exit with status 1 if the policy's build of it is larger, as in fw.elf=96K; "
        "may be repeated",
    )
    parser.add_argument(
        "--max_stale",
        metavar="PERCENT",
        type=options.at_least(float, 0.0),
        help="exit with status 1 if more than this part of a tuned policy's overrides is stale",
    )
    options.add_stack_limit(parser, "exit with status 1")
    options.add_gin(parser)
    options.add_report(parser)
    parser.add_argument(
        "--markdown",
        metavar="FILE",
        type=options.new_file_or(".md", ".markdown"),
        help="also write a short summary for a pull request",
    )
    options.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    """Compiles and links the inputs with the heuristic and with the policy."""
    policy = arguments.policy
    if policy == trim_policy.NAME:
        gin_config.parse(["trim.gin", *arguments.gin_file], arguments.gin_param)
        policy = functools.partial(trim_policy.create, validation.checked(thresholds.Estimator))
    elif arguments.gin_file or arguments.gin_param:
        raise errors.InputError("Here, gin settings are only for --policy trim. Leave them out.")
    setup = options.setup(arguments, arguments.route)
    setup = dataclasses.replace(setup, measures=arguments.measure)
    result = evaluation.evaluate(
        setup, policy, not arguments.no_advice, arguments.max_stack_growth, arguments.decisions
    )
    comparison, notes = result.comparison, _notes(result)
    tables = [text.target_table(comparison), *result.stacks.lines()]
    lines = [*tables, "", text.verdict(comparison), *notes, *result.advice.lines()]
    options.report(arguments, result.to_json(), lines)
    notes += result.advice.sentences()
    conditions = gate.Gate(
        arguments.budget,
        arguments.fail_below,
        arguments.max_stale,
        has_stack_limit=arguments.max_stack_growth is not None,
        takes_channel=arguments.route == "channel",
    )
    failures = list(conditions.failures(result))
    reports.write(
        arguments,
        arguments.policy,
        result.policy,
        comparison,
        result.seconds_by_phase,
        notes=[*failures, *notes, *result.warnings],
        stacks=result.stacks,
    )
    if arguments.markdown:
        summary = pull_request.summary(comparison, result.stacks, result.functions, failures, notes)
        storage.write(arguments.markdown, summary)
    for failure in failures:
        console.note(failure)
    return 1 if failures else 0


def _notes(result: evaluation.Evaluation) -> list[str]:
    notes = list(result.mismatches)
    if (stack := result.stack_growth) and stack.growth > 0:
        notes.append(
            f"The stack frame that grew most is that of {stack_report.shortened(stack.name)}: "
            f"{stack.baseline:,} to {stack.policy:,} bytes."
        )
    if result.stale:
        notes += _stale(result.stale, result.stale_percent)
    return notes


def _stale(stale: list[evaluation.Stale], percent: float) -> list[str]:
    lost = sum(override.saved for override in stale)
    cost = f", which costs about {lost:,} bytes" if lost else ""
    lines = [
        f"{len(stale)} overrides ({percent:.1f}%) are stale, as their functions have changed"
        f"{cost}. `compiler-opt tune` searches those files again."
    ]
    for callee, caller, saved in stale[:_STALE_SHOWN]:
        where = f" in {stack_report.shortened(caller)}" if caller else ""
        worth = f", {saved:,} bytes" if saved else ""
        what = f"the calls of {stack_report.shortened(callee)}" if callee else "the passes"
        lines.append(f"  Stale: {what}{where}{worth}")
    return lines + ["  `--json` lists the rest."] * (len(stale) > _STALE_SHOWN)
