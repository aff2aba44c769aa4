"""`general.gin` with one reward a module, as a rival to the shipped policy."""

from pathlib import Path

from benchmarks import harness, projects
from compiler_opt.policy import location

_RUN = "general/module-reward"


def module_reward(bench: harness.Bench) -> None:
    """Trains on one reward a module, on the training and validation projects."""
    corpora = map(bench.corpus, projects.with_role("training", "validation"))
    held = [project.name for project in projects.with_role("validation")]
    options = ["--minutes", 240, "--gin_file", "general.gin", "--gin_file", "module_reward.gin"]
    options += harness.params(f"Training.validation_projects={held}")
    done = bench.run("train", *corpora, "--out", bench.fresh(_RUN), *options)
    best = min(judgement["linked_vs_heuristic"] for judgement in done.value["history"])
    header = ["Compiles", "Core-minutes", "Validation projects, linked"]
    row = [done.value["compiles"], f"{done.core_minutes:.0f}", harness.percent(best)]
    bench.show("Training with one reward a module", [header, row])


def module_reward_policy(bench: harness.Bench) -> Path:
    """Returns the policy of `module_reward`, which is run first if it never finished."""
    run = bench.work / "scratch" / _RUN
    if not (run / "summary.json").exists():
        module_reward(bench)
    return run / location.FILE_NAME
