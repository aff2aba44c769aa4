"""What training gives, and costs."""

import statistics
from collections.abc import Mapping, Sequence

from benchmarks import harness, projects, sizes


def own_project(bench: harness.Bench) -> None:
    """Five minutes of training on each of three libraries, from a clone of the heuristic."""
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
            "train",
            database,
            "--out",
            bench.fresh(f"own/{project.name}"),
            "--minutes",
            5,
            *harness.FROM_NOTHING,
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


def _short_runs(
    bench: harness.Bench,
    title: str,
    runs: Mapping[str, Sequence[str]],
    project: str = "tinyxml",
    budget: int = 150,
) -> None:
    rows: list[list[object]] = [
        ["Learner", "Linked, mean", "Best seed", "Worst seed", "Compiles", "Core-minutes"]
    ]
    corpora = list(map(bench.corpus, bench.chosen([project])))
    common = harness.params(f"Schedule.compiles={budget}", "Training.held_out_fraction=0")
    for name, options in runs.items():
        words = ["train", *corpora, "--minutes", 60, *harness.FROM_NOTHING, *common, *options]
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


def warm_start(bench: harness.Bench) -> None:
    """Short runs from the heuristic and from the shipped policy, which never trained there."""
    starts = {
        name: harness.params(f"Training.warm_start='{name}'") for name in ("heuristic", "shipped")
    }
    _short_runs(bench, "Warm starts", starts, "ninja-build", 400)


def embeddings(bench: harness.Bench) -> None:
    """The default learner as in `learners`, with IR2Vec."""
    if path := sizes.reference("seedEmbeddingVocab75D.json"):
        _short_runs(
            bench,
            "IR2Vec",
            {"default.gin, IR2Vec": harness.params(f"Architecture.vocabulary='{path}'")},
        )
