"""`compiler-opt evaluate`."""

import argparse
import dataclasses
import functools

from compiler_opt.analysis import thresholds, trim_policy
from compiler_opt.cli import options, reports
from compiler_opt.evaluate import evaluation
from compiler_opt.report import stack_report, text
from compiler_opt.support import console, errors, gin_config, validation


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declares the command's arguments."""
    options.add_session(parser)
    options.add_policy(parser)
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
    options.add_stack_limit(parser, "exit with status 1")
    options.add_gin(parser)
    options.add_report(parser)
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
    result = evaluation.evaluate(setup, policy, not arguments.no_advice, arguments.max_stack_growth)
    comparison, value, notes = result.comparison, result.to_json(), list(result.mismatches)
    if (stack := result.stack_growth) and stack.growth > 0:
        notes.append(
            f"The stack frame that grew most is that of {stack_report.shortened(stack.name)}: "
            f"{stack.baseline:,} to {stack.policy:,} bytes."
        )
    if value["stale_overrides"]:
        notes.append(
            f"{value['stale_overrides']} overrides are stale or for other files, and the base "
            "policy answers in their place. `compiler-opt tune` searches what changed."
        )
    if result.set_aside:
        notes.append(f"{len(result.set_aside)} modules failed to compile, and count as no saving.")
    notes += [
        f"Advice, apart from that: with {' '.join(hint.flags)}, the heuristic's build is about "
        f"{hint.saved:,} bytes ({hint.saved / comparison.baseline.linked:.2%}) smaller."
        for hint in result.hints
    ]
    tables = [text.target_table(comparison), *result.stacks.lines()]
    options.report(arguments, value, [*tables, "", text.verdict(comparison), *notes])
    reports.write(
        arguments,
        arguments.policy,
        result.policy,
        comparison,
        result.seconds_by_phase,
        notes=notes + result.warnings + result.stacks.breaches(),
        stacks=result.stacks,
    )
    failures = result.stacks.breaches()
    if arguments.max_stack_growth is not None and result.stacks.note:
        failures.append(f"{result.stacks.note} Leave out --max_stack_growth, or mend that.")
    saved = 100 * (1 - comparison.linked_vs_heuristic)
    if arguments.fail_below is not None and saved < arguments.fail_below:
        failures.append(f"The saving is {saved:.2f}%, below --fail_below {arguments.fail_below:g}.")
    for failure in failures:
        console.note(failure)
    return 1 if failures else 0
