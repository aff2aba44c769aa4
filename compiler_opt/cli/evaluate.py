"""`compiler-opt evaluate`."""

import argparse
import dataclasses
import tempfile
from pathlib import Path

from compiler_opt import console, parallel
from compiler_opt.advisor import routes
from compiler_opt.cli import options
from compiler_opt.collect import episodes
from compiler_opt.corpus import extract, inputs
from compiler_opt.evaluate import compare, evaluation, text
from compiler_opt.policy import file as policy_file
from compiler_opt.policy import location


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declares the command's arguments."""
    options.add_inputs(parser)
    options.add_policy(parser)
    options.add_route(parser)
    options.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    """Compiles and links the inputs with the heuristic and with the policy."""
    policy = policy_file.load(location.resolve(arguments.policy))
    executor = parallel.LocalExecutor(arguments.jobs)
    extraction = extract.Options(arguments.level, tuple(arguments.cflags))
    with tempfile.TemporaryDirectory(prefix="compiler-opt-") as scratch:
        corpus, clang = inputs.open_all(
            arguments.inputs, Path(scratch), arguments.clang, executor, extraction
        )
        advisor = routes.best(clang, arguments.route)
        if arguments.policy is None:
            policy = policy_file.load(location.shipped(advisor.feature_set))
        for line in inputs.assumptions(corpus):
            console.note(line)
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
