"""`compiler-opt evaluate`."""

import argparse
import dataclasses
import tempfile
from pathlib import Path

from compiler_opt import parallel
from compiler_opt.advisor import routes
from compiler_opt.cli import options, policies
from compiler_opt.collect import episodes
from compiler_opt.corpus import extract, inputs
from compiler_opt.evaluate import compare, evaluation, text
from compiler_opt.policy import location


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declares the command's arguments."""
    options.add_inputs(parser)
    options.add_policy(parser)
    options.add_route(parser)
    options.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    """Compiles and links the inputs with the heuristic and with the policy."""
    path = location.resolve(arguments.policy)
    policy = policies.load(path)
    route = arguments.route or ("channel" if location.is_foreign(path) else None)
    executor = parallel.LocalExecutor(arguments.jobs)
    extraction = extract.Options(arguments.level, tuple(arguments.cflags))
    inputs.check(arguments.inputs)
    clang = inputs.clang_for(arguments.inputs, arguments.clang)
    advisor = routes.best(clang, route)
    if arguments.policy is None:
        policy = policies.load(location.shipped(advisor.feature_set))
    with tempfile.TemporaryDirectory(prefix="compiler-opt-") as scratch:
        corpus = inputs.open_all(arguments.inputs, Path(scratch), clang, executor, extraction)
        evaluator = evaluation.Evaluator(corpus, episodes.Compiler(clang, advisor), executor)
        result = evaluator.compare(policy)

    several_projects = len(result.by_project()) > 1
    parts = {}
    for row in result.rows:
        prefix = f"{row.target.project}/" if several_projects and not row.target.assumed else ""
        parts[prefix + row.target.name] = compare.Comparison((row,))
    if len(parts) > 1:
        parts["(total)"] = result
    set_aside = [dataclasses.asdict(fault) for fault in evaluator.faults.as_list()]
    lines = [text.size_table(parts), "", text.verdict(result)]
    if set_aside:
        lines.append(f"{len(set_aside)} modules failed to compile, and count as no saving.")
    options.report(arguments, {**result.to_json(), "set_aside": set_aside}, lines)
    return 0
