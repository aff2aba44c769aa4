"""Training policies for unseen code, on the training and validation projects."""

from pathlib import Path

from benchmarks import harness, projects
from compiler_opt.policy import location

_HEADER = ["Run", "Compiles", "Core-minutes", "Validation projects, linked", "Policy"]


def _folder(bench: harness.Bench, name: str) -> Path:
    return bench.work / "scratch/general" / name


def _train(bench: harness.Bench, name: str, *options: object) -> list[object]:
    corpora = map(bench.corpus, projects.with_role("training", "validation"))
    out = bench.fresh(f"general/{name}")
    done = bench.run(
        "train", *corpora, "--out", out, "--minutes", 240, "--gin_file", "general.gin", *options
    )
    best = min(judgement["linked_vs_heuristic"] for judgement in done.value["history"])
    cost = (done.value["compiles"], f"{done.core_minutes:.0f}")
    return [name, *cost, harness.percent(best), out / location.FILE_NAME]


def reproduce(bench: harness.Bench) -> None:
    """Trains the two shipped policies from nothing."""
    first = _train(bench, "extended")
    steps = harness.params(f"Training.steps_from={str(_folder(bench, 'extended'))!r}")
    second = _train(bench, "llvm", "--gin_file", "general_llvm.gin", *steps)
    bench.show("Training the shipped policies", [_HEADER, first, second])


def module_reward(bench: harness.Bench) -> None:
    """Trains on one reward a module, with the shipped policy's projects and number of compiles."""
    row = _train(bench, "module-reward", "--gin_file", "module_reward.gin")
    bench.show("Training with one reward a module", [_HEADER, row])


def module_reward_policy(bench: harness.Bench) -> Path:
    """Returns the policy of `module_reward`, which is run first if it never finished."""
    run = _folder(bench, "module-reward")
    if not (run / "summary.json").exists():
        module_reward(bench)
    return run / location.FILE_NAME
