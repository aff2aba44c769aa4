"""What training gives, and costs."""

import statistics
from collections.abc import Mapping, Sequence
from pathlib import Path

from benchmarks import harness, projects, sizes
from compiler_opt.cli import policies
from compiler_opt.policy import location

_FROM_NOTHING = harness.params("Training.warm_start='heuristic'")
_SHORT_COMPILES = 150


def own_project(bench: harness.Bench) -> None:
    """Five minutes of training on each of three libraries, with the default settings."""
    rows: list[list[object]] = [
        [
            "Project",
            "Linked",
            "Objects",
            ".text",
            "Held-out modules",
            "Compiles",
            "Seconds",
            "Peak MB",
        ]
    ]
    ratios = []
    for project in bench.chosen(["benchmark", "leveldb", "muparser"]):
        database = projects.configure(project, bench.work, bench.clang)
        done = bench.run(
            "train", database, "--out", bench.fresh(f"own/{project.name}"), "--minutes", 5
        )
        held_out = done.value["held_out"]
        unseen = held_out["policy"]["linked"] / held_out["baseline"]["linked"]
        changes = map(
            harness.percent, (done.ratio(), done.ratio("objects"), done.ratio("text"), unseen)
        )
        rows.append(
            [
                project.name,
                *changes,
                done.value["compiles"],
                round(done.seconds),
                round(done.megabytes),
            ]
        )
        ratios.append(done.ratio())
    bench.show(
        "Training on one project", [*rows, ["**Geometric mean**", harness.mean(ratios), *[""] * 6]]
    )


def _general(bench: harness.Bench, name: str, *options: object) -> tuple[Path, list[object]]:
    corpora = map(bench.corpus, projects.with_role("training", "validation"))
    out = bench.fresh(f"general/{name}")
    done = bench.run(
        "train", *corpora, "--out", out, "--minutes", 240, "--gin_file", "general.gin", *options
    )
    return out, [name, done.value["compiles"], f"{done.core_minutes:.0f}", out / location.FILE_NAME]


def reproduce(bench: harness.Bench) -> None:
    """Trains the two shipped policies from nothing."""
    _, first = _general(bench, "extended")
    _, second = _general(bench, "llvm", "--gin_file", "general_llvm.gin")
    bench.show(
        "Training the shipped policies",
        [["Features", "Compiles", "Core-minutes", "Policy"], first, second],
    )


def module_reward(bench: harness.Bench) -> None:
    """MLGO's recipe, with the shipped policy's projects and number of compiles."""
    out, row = _general(bench, "module-reward", "--gin_file", "module_reward.gin")
    bench.show(
        "Training with one reward a module", [["Run", "Compiles", "Core-minutes", "Policy"], row]
    )
    named = {"Ours": location.shipped("extended"), "One reward a module": out / location.FILE_NAME}
    sizes.show(
        bench,
        "MLGO's recipe",
        sizes.measure(bench, {n: policies.load(p) for n, p in named.items()}),
    )


def _short_runs(bench: harness.Bench, title: str, runs: Mapping[str, Sequence[str]]) -> None:
    rows: list[list[object]] = [
        ["Learner", "Linked, mean", "Best seed", "Worst seed", "Compiles", "Core-minutes"]
    ]
    corpora = list(map(bench.corpus, bench.chosen(["tinyxml"])))
    common = harness.params(f"Schedule.compiles={_SHORT_COMPILES}", "Training.held_out_fraction=0")
    for name, options in runs.items():
        words = ["train", *corpora, "--minutes", 60, *options, *_FROM_NOTHING, *common]
        done = [
            bench.run(*words, "--seed", seed, "--out", bench.fresh("short"))
            for seed in range(bench.seeds)
        ]
        ratios = [one.ratio() for one in done]
        compiles = statistics.mean(one.value["compiles"] for one in done)
        cost = statistics.mean(one.core_minutes for one in done)
        spread = map(harness.percent, (min(ratios), max(ratios)))
        rows.append([name, harness.mean(ratios), *spread, round(compiles), f"{cost:.1f}"])
    bench.show(title, rows)


def learners(bench: harness.Bench) -> None:
    """Each learner on one small library, at an equal number of compiles, over --seeds."""
    files = ("default.gin", "module_reward.gin", "dqn.gin", "es.gin", "best_of.gin")
    _short_runs(bench, "Learners", {name: ["--gin_file", name] for name in files})


def embeddings(bench: harness.Bench) -> None:
    """The default learner as in `learners`, with IR2Vec."""
    if path := sizes.reference("seedEmbeddingVocab75D.json"):
        _short_runs(
            bench,
            "IR2Vec",
            {"default.gin, IR2Vec": harness.params(f"Architecture.vocabulary='{path}'")},
        )
