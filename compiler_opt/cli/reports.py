"""What commands say of a result: how to deploy it, and the page that --report asks for."""

import argparse
import shlex
from collections.abc import Mapping, Sequence

from compiler_opt.advisor import launcher
from compiler_opt.analysis import trim_policy
from compiler_opt.builds import compare
from compiler_opt.corpus import inputs
from compiler_opt.policy import model
from compiler_opt.policy.options import for_lld
from compiler_opt.report import recipe, stack_report
from compiler_opt.support import console


def deployment(
    arguments: argparse.Namespace,
    policy_name: object,
    policy: model.Decider,
    comparison: compare.Comparison,
) -> list[str]:
    """Returns the lines that put a policy into a build."""
    if policy_name == trim_policy.NAME:
        return ["# `trim` is only a yardstick. `compiler-opt tune` writes a policy for a build."]
    options = ["--policy", str(policy_name)] if policy_name else []
    if not isinstance(policy, model.Policy):
        return [
            "# To build with this model, clone it into a policy:",
            launcher.cloning(policy_name),
        ]
    options += ["--measure"] * getattr(arguments, "measure", False)
    if arguments.words[0] == "evaluate" and arguments.decisions:  # Others store only those.
        options += ["--decisions", ",".join(arguments.decisions)]
    options += ["--clang", arguments.clang] if arguments.clang else []
    return recipe.with_flags(comparison, options, bool(for_lld(policy.options.chosen)))


def write(
    arguments: argparse.Namespace,
    policy_name: object,
    policy: model.Decider,
    comparison: compare.Comparison,
    seconds_by_phase: Mapping[str, float],
    curve: Sequence[tuple[float, float]] = (),
    notes: Sequence[str] = (),
    stacks: stack_report.Stacks | None = None,
) -> None:
    """Writes the report, if one was asked for."""
    if not arguments.report:
        return
    from compiler_opt.report import result_page

    page = result_page.Report(
        f"compiler-opt {arguments.words[0]}",
        comparison,
        policy,
        curve,
        seconds_by_phase,
        deployment(arguments, policy_name, policy, comparison),
        shlex.join(["compiler-opt", *arguments.words]),
        notes,
        stacks,
    )
    result_page.write(
        arguments.report, page, inputs.Inputs(arguments.inputs).clang(arguments.clang)
    )
    console.note(f"Wrote {arguments.report}.")
