"""What training gives, and costs."""

import statistics
from collections.abc import Mapping, Sequence

from benchmarks import harness, projects, sizes


def _train(
    bench: harness.Bench, project: projects.Project, minutes: float, seed: int
) -> harness.Outcome:
    """Trains on one project's compile database, from a clone of the heuristic."""
    database = projects.configure(project, bench.work, bench.clang)
    options = ["--minutes", minutes, "--seed", seed, "--jobs", bench.jobs, *harness.FROM_NOTHING]
    return bench.run("train", database, "--out", bench.fresh(f"own/{project.name}"), *options)


def own_project(bench: harness.Bench) -> None:
    """Five minutes of training on each of three libraries, over --seeds."""
    rows: list[list[object]] = [
        ["Project", "Linked, mean", "Best seed", "Worst seed", "Held-out modules", "Compiles"]
    ]
    every = []
    for project in bench.chosen(["benchmark", "leveldb", "muparser"]):
        runs = [_train(bench, project, 5, seed) for seed in range(bench.seeds)]
        ratios, held_out = [run.ratio() for run in runs], [run.value["held_out"] for run in runs]
        unseen = harness.mean(h["policy"]["linked"] / h["baseline"]["linked"] for h in held_out)
        spread = map(harness.percent, (min(ratios), max(ratios)))
        compiles = round(statistics.mean(run.value["compiles"] for run in runs))
        rows.append([project.name, harness.mean(ratios), *spread, unseen, compiles])
        every += ratios
    bench.show(
        "Training on one project", [*rows, ["**Geometric mean**", harness.mean(every), *[""] * 4]]
    )


def progress(bench: harness.Bench) -> None:
    """The best policy after 1, 5 and 30 minutes of one run, over --seeds.

    Nothing in a run depends on its budget, so a shorter one is the start of a longer one.
    """
    (project,), marks, found = bench.chosen(["muparser"])[:1], (1, 5, 30), []
    for seed in range(bench.seeds):
        history = _train(bench, project, marks[-1], seed).value["history"]
        judged = [(one["seconds"] / 60, one["linked_vs_heuristic"]) for one in history]
        found.append([min(r for at, r in judged if at <= max(m, judged[0][0])) for m in marks])
    rows = [[seed, *map(harness.percent, ratios)] for seed, ratios in enumerate(found)]
    rows.append(["**Geometric mean**", *map(harness.mean, zip(*found, strict=True))])
    bench.show(f"Longer runs on {project.name}", [["Seed", *(f"{m} min" for m in marks)], *rows])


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
