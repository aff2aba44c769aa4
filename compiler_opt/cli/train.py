"""`compiler-opt train`."""

import argparse
import shlex
import time
from pathlib import Path
from typing import TYPE_CHECKING

from compiler_opt.cli import options, reports
from compiler_opt.corpus import inputs
from compiler_opt.report import text

if TYPE_CHECKING:
    from compiler_opt.train import summary


_APART = ("the heuristic compiles the other modules", "the modules are linked on their own")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declares the command's arguments."""
    options.add_session(parser)
    add = parser.add_argument
    add("--out", metavar="RUN", type=Path, required=True, help="the run's folder; the same resumes")
    options.add_minutes(parser, "before export")
    add("--seed", metavar="N", type=options.at_least(int, 0), help="the random seed (default: 0)")
    options.add_stack_limit(parser, "pass over a candidate")
    options.add_gin(parser)
    options.add_route(parser)
    options.add_report(parser)
    options.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    """Trains a policy."""
    started = time.monotonic()
    inputs.Inputs(arguments.inputs)  # Refuses bad ones before TensorFlow takes seconds to load.
    from compiler_opt.train import trainer

    result = trainer.train(
        trainer.Job(
            options.setup(arguments, arguments.route),
            arguments.out,
            arguments.minutes,
            arguments.seed,
            arguments.gin_file,
            [*arguments.gin_param, *options.stack_binding(arguments)],
            started=started,
        )
    )
    options.report(arguments, result.to_json(), _describe(result, arguments))
    state = result.state
    curve = [(judgement.seconds, judgement.linked_vs_heuristic) for judgement in state.history]
    notes = [
        f"{name}, on their own: {part.modules} modules, {part.linked_vs_heuristic - 1:+.2%}."
        for name, part in (("Trained on", result.trained_on), ("Held out", result.held_out))
        if part.modules
    ]
    reports.write(
        arguments, arguments.out, state.best, result.judged, state.seconds_by_phase, curve, notes
    )
    return 0


def _describe(result: "summary.Summary", arguments: argparse.Namespace) -> list[str]:
    state, judged = result.state, result.judged
    is_all = judged.modules == result.corpus_modules
    apart = {"Trained on": result.trained_on, "Held out": result.held_out}
    parts = {"All" if is_all else "Judged": judged} | {n: p for n, p in apart.items() if p.modules}
    lines = [
        f"Trained for {state.iteration} iterations and {state.compiles:,} compiles.",
        "",
        text.size_table(parts),
        "",
        f"In each row, {_APART[judged.link == 'model']}. "
        + (
            "Held-out modules were not learned from, but helped to choose the best candidate."
            if state.held_out
            else "No modules were held out."
        ),
    ]
    if not is_all:
        lines.append(f"For all {result.corpus_modules} modules, run `compiler-opt evaluate`.")
    lines += [f"Set aside {fault.module}: {fault.reason}" for fault in result.set_aside]
    if result.saved_model:
        lines.append(
            f"Exported {result.saved_model}. SavedModel, TFLite, NumPy and clang agree on "
            f"{result.checked_decisions:,} recorded decisions."
        )
    elif state.best.network:
        lines.append("No SavedModel was written: only the plugin supplies this policy's features.")
    lines += ["", text.verdict(judged)]
    run = shlex.quote(str(arguments.out))
    if not result.beats_heuristic:
        lines.append(
            "No candidate beat the heuristic, so keep building without this policy. "
            "The same command again trains it further."
        )
    elif result.flag:
        clang = f" --clang {shlex.quote(arguments.clang)}" if arguments.clang else ""
        lines.append("To use the policy, add this to your compile flags:")
        lines.append(f"  {result.flag}")
        lines.append(f"which is what `compiler-opt flags --policy {run}{clang}` prints.")
        if state.best.origin.lto != "none":
            lines.append("With --link, it prints the flag that the LTO link needs too.")
    else:
        lines.append("A build needs the plugin. Where LLVM's headers are installed, run:")
        lines.append(
            f"  compiler-opt evaluate INPUT --policy {run} && compiler-opt flags --policy {run}"
        )
    return lines
