"""Writing the page that --report asks for."""

import argparse
import shlex
from collections.abc import Mapping, Sequence

from compiler_opt.analysis import trim_policy
from compiler_opt.builds import compare
from compiler_opt.corpus import inputs
from compiler_opt.policy import model
from compiler_opt.report import stack_report
from compiler_opt.support import console


def deployment(policy_name: object, policy: model.Decider, is_lto: bool) -> list[str]:
    """Returns the lines that put a policy into a build."""
    if policy_name == trim_policy.NAME:
        return ["# `trim` is only a yardstick. `compiler-opt tune` writes a policy for a build."]
    option = f" --policy {shlex.quote(str(policy_name))}" if policy_name else ""
    if not isinstance(policy, model.Policy):
        return [
            f'CC="compiler-opt cc{option} -- clang"',
            f'CXX="compiler-opt cc{option} -- clang++"',
        ]
    lines = [f'{name}="-Oz $(compiler-opt flags{option})"' for name in ("CFLAGS", "CXXFLAGS")]
    return lines + [f'LDFLAGS="-fuse-ld=lld $(compiler-opt flags{option} --link)"'] * is_lto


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

    is_lto = any(m.lto != "none" for row in comparison.rows for m in row.policy.episodes)
    page = result_page.Report(
        f"compiler-opt {arguments.words[0]}",
        comparison,
        policy,
        curve,
        seconds_by_phase,
        deployment(policy_name, policy, is_lto),
        shlex.join(["compiler-opt", *arguments.words]),
        notes,
        stacks,
    )
    result_page.write(
        arguments.report, page, inputs.Inputs(arguments.inputs).clang(arguments.clang)
    )
    console.note(f"Wrote {arguments.report}.")
