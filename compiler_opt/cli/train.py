"""`compiler-opt train`."""

import argparse
import shlex
from pathlib import Path
from typing import TYPE_CHECKING

from compiler_opt.builds import compare
from compiler_opt.cli import options, reports
from compiler_opt.corpus import inputs
from compiler_opt.labels import runs
from compiler_opt.report import text
from compiler_opt.support import errors
from compiler_opt.support.budget import Budget

if TYPE_CHECKING:
    from compiler_opt.train import offline, summary


_APART = (
    "the heuristic compiles the other modules, and the sizes are these modules' part of the binary",
    "the modules are linked on their own",
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declares the command's arguments."""
    options.add_session(parser)
    add = parser.add_argument
    add("--out", metavar="RUN", type=Path, required=True, help="the run's folder; the same resumes")
    options.add_budget(parser, "before export")
    add("--seed", metavar="N", type=options.at_least(int, 0), help="the random seed (default: 0)")
    options.add_stack_limit(parser, "pass over a candidate")
    options.add_decisions(parser, "all that the warm start has")
    options.add_gin(parser)
    options.add_route(parser)
    options.add_report(parser)
    options.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    """Trains a policy."""
    budget = Budget.of(arguments.minutes, arguments.compiles)
    if not (has_labels := any(map(runs.holds_labels, arguments.inputs))):
        inputs.Inputs(arguments.inputs)  # Refuses bad ones before TensorFlow takes seconds to load.
    elif arguments.report or arguments.compiles is not None:
        raise errors.InputError("--report and --compiles need code as the input, and not labels.")
    from compiler_opt.train import offline, trainer

    decisions = [f"Training.decisions={arguments.decisions!r}"] * bool(arguments.decisions)
    order = trainer.Order(
        options.setup(arguments, arguments.route),
        arguments.out,
        budget,
        arguments.seed,
        arguments.gin_file,
        [*arguments.gin_param, *options.stack_binding(arguments), *decisions],
    )
    if has_labels:
        learned = offline.train(order)
        options.report(arguments, learned.to_json(), _describe_offline(learned, arguments.out))
        return 0
    result = trainer.train(order)
    options.report(arguments, result.to_json(), _describe(result, arguments))
    state = result.state
    curve = [(judgement.seconds, judgement.linked_vs_heuristic) for judgement in state.history]
    notes = [
        f"{name}, on their own: {part.modules} modules, {part.linked_vs_heuristic - 1:+.2%}."
        for name, part in _parts(result).items()
    ]
    notes.append(_against_start(result))
    reports.write(
        arguments, arguments.out, state.best, result.judged, state.seconds_by_phase, curve, notes
    )
    return 0


def _parts(result: "summary.Summary") -> dict[str, compare.Comparison]:
    parts = {
        "Trained on": result.trained_on,
        "Held out": result.held_out,
        "Test": result.test,
        "Test, at the start": result.test_start,
    }
    return {name: part for name, part in parts.items() if part.modules}


def _against_start(result: "summary.Summary") -> str:
    from compiler_opt.train import judging

    start, end = result.start_ratio - 1, result.judged.mean_linked_vs_heuristic - 1
    if result.start_ratio >= judging.UNFIT:
        return "The policy that the run started from was not fit to use."
    if result.is_idle:
        return (
            f"The policy that the run started from gives {start:+.2%}. No network did as well as "
            "clang, so the result leaves every decision to clang."
        )
    if not result.beats_start:
        return f"Training added nothing: the policy that it started from gives {start:+.2%}."
    return (
        f"Training took the linked size from {start:+.2%}, with the starting policy, to {end:+.2%}."
    )


def _describe_offline(result: "offline.Summary", run: Path) -> list[str]:
    judged = f"{result.held_out_labels:,} held-out" if result.held_out_labels else "the same"
    return [
        f"Learned from {result.labels:,} labels for {result.iterations} iterations, with no clang.",
        f"On {judged} labels, its answers win {result.gain:,.0f} bytes more than the heuristic's, "
        f"and the starting policy's win {result.start_gain:,.0f} more.",
        *["Training added nothing."] * (result.gain <= result.start_gain),
        *[f"Exported {result.saved_model}."] * bool(result.saved_model),
        "Nothing was linked, so that is no saving yet. Check it with "
        f"`compiler-opt evaluate BUILD --policy {shlex.quote(str(run))}`.",
    ]


def _describe(result: "summary.Summary", arguments: argparse.Namespace) -> list[str]:
    state, judged = result.state, result.judged
    whole = result.whole or judged
    is_all = whole.modules == result.corpus_modules
    rows = {"All" if is_all else "Whole projects": whole} if result.whole or is_all else {}
    rows |= {"Judged": judged} if result.whole or not is_all else {}
    lines = [
        f"Trained for {state.iteration} iterations and {state.compiles:,} compiles.",
        "",
        text.size_table(rows | _parts(result)),
        "",
        f"Below the first row, {_APART[result.trained_on.link == 'model']}. "
        + (
            "Held-out modules were not learned from, but helped to choose the best candidate."
            if state.held_out
            else "No modules were held out."
        ),
        _against_start(result),
    ]
    lines += [
        f"For {proof.processor} with {proof.lto.replace('none', 'no')} LTO it showed no clear "
        "gain, and leaves all to the heuristic."
        for proof in result.proofs
        if not proof.acts
    ]
    if not is_all:
        lines.append(f"For all {result.corpus_modules} modules, run `compiler-opt evaluate`.")
    lines += [f"Set aside {fault.module}: {fault.reason}" for fault in result.set_aside]
    if result.saved_model:
        lines.append(
            f"Exported {result.saved_model}. SavedModel, TFLite, NumPy and clang agree on "
            f"{result.checked_decisions:,} recorded decisions."
        )
        if more := result.overruled_decisions:
            lines[-1] += f" On {more:,} more, a safety rule gives the model clang's own answer."
        if state.best.passes:
            lines[-1] += " It holds inlining alone; `export --format clang` keeps the passes too."
    elif state.best.network or state.best.passes:
        lines.append(
            "No SavedModel was written: only the plugin and `export --format clang` can run this "
            "policy."
        )
    lines += ["", text.verdict(whole)]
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
