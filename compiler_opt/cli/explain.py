"""`compiler-opt explain`."""

import argparse
import dataclasses

from compiler_opt.builds import session
from compiler_opt.cli import options
from compiler_opt.evaluate import explain, explain_passes
from compiler_opt.policy import location, policy_file
from compiler_opt.report import text


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declares the command's arguments."""
    options.add_inputs(parser)
    options.add_link_command(parser)
    options.add_policy(parser)
    options.add_minutes(parser, "for measuring", 1)
    options.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    """Lists the calls and the functions that the policy treats otherwise than clang."""
    policy = policy_file.load(location.resolve(arguments.policy))
    setup = options.setup(arguments, "plugin")
    extraction = dataclasses.replace(setup.extraction, line_tables=True)
    with session.start(dataclasses.replace(setup, extraction=extraction)) as builder:
        comparison, found, treated = explain.explain(builder, policy, 60 * arguments.minutes)
    lines = [line for difference in found for line in _describe(difference)]
    lines += [line for treatment in treated for line in _describe_passes(treatment)]
    others = f", and {len(treated)} functions have other passes" if treated else ""
    lines += ["", f"{len(found)} calls differ{others}. {text.verdict(comparison)}"]
    value = {
        **comparison.to_json(),
        "differences": [dataclasses.asdict(one) for one in found],
        "passes": [dataclasses.asdict(one) for one in treated],
    }
    options.report(arguments, value, lines)
    return 0


def _worth(saved: float | None) -> str:
    if saved is None:
        return "was not measured in time"
    return f"{'loses' if saved < 0 else 'saves'} {abs(saved):,.0f} bytes"


def _describe_passes(one: explain_passes.Treatment) -> list[str]:
    return [
        f"{one.module}: {one.function} has {', '.join(one.choices)}",
        f"    {'tuned' if one.tuned else 'guessed'}; this {_worth(one.saved)}",
    ]


def _describe(one: explain.Difference) -> list[str]:
    verb = "inlines" if one.inlined else "keeps the call of"
    sureness = "fixed answer" if one.confidence is None else f"confidence {one.confidence:.0%}"
    return [
        f"{one.place or 'unknown line'}: {verb} {one.callee}",
        f"    in {one.caller}",
        f"    {sureness}; this call {_worth(one.saved)}; "
        f"with the callee's others it {_worth(one.saved_by_all)}",
    ]
