"""What training gives, and costs."""

import statistics
from collections.abc import Sequence

from benchmarks import harness, plot, projects

_OWN_PROJECTS = ("benchmark", "leveldb", "muparser")


def _train(bench: harness.Bench, project: projects.Project, seed: int) -> harness.Outcome:
    """Trains on one project's compile database, from a clone of the heuristic."""
    database = projects.configure(project, bench.work, bench.clang)
    out = bench.fresh(f"own/{project.name}-{seed}")
    options = ["--minutes", 5, "--seed", seed, "--jobs", bench.jobs, *harness.FROM_NOTHING]
    return bench.run("train", database, "--out", out, *options)


def own_project(bench: harness.Bench) -> None:
    """Five minutes of training on each of three libraries, over --seeds."""
    header = ["Project", "Linked, mean", "Best seed", "Worst seed", "Held-out modules"]
    rows: list[list[object]] = [[*header, "Compiles", "Core-minutes"]]
    every, curves = [], {}
    for project in bench.chosen(_OWN_PROJECTS):
        runs = [_train(bench, project, seed) for seed in range(bench.seeds)]
        ratios, held_out = [run.ratio() for run in runs], [run.value["held_out"] for run in runs]
        unseen = harness.mean(h["policy"]["linked"] / h["baseline"]["linked"] for h in held_out)
        spread = map(harness.percent, (min(ratios), max(ratios)))
        rows.append([project.name, harness.mean(ratios), *spread, unseen, *_cost(runs)])
        every += ratios
        curves[project.name] = list(map(_curve, runs))
    rows.append(["**Geometric mean**", harness.mean(every), *[""] * 5])
    bench.show("Training on one project", rows)
    plot.write_curves(bench.work / "pictures/own-project.svg", curves)


def _curve(run: harness.Outcome) -> Sequence[tuple[float, float]]:
    return [(one["seconds"] / 60, one["linked_vs_heuristic"]) for one in run.value["history"]]


def second_run(bench: harness.Bench) -> None:
    """A run of --minutes on a stored corpus, and the same again with the labels that it left."""
    rows: list[list[object]] = [
        ["Project", "Linked", "First run, s", "Second", "As a part", "Same"]
    ]
    for project in bench.chosen(_OWN_PROJECTS):
        labels, options = bench.fresh("again/labels"), [*harness.FROM_NOTHING, "--jobs", bench.jobs]
        words = ["train", bench.corpus(project), *options, "--out"]
        first = bench.run(*words, bench.fresh("again/1"), "--minutes", bench.minutes, labels=labels)
        # The clock may have cut the last iteration short, so only those before it can repeat.
        best = min(first.value["history"][:-1], key=lambda one: one["linked_vs_heuristic"])
        count = harness.params(f"Schedule.iterations={best['iteration']}")
        second = bench.run(*words, bench.fresh("again/2"), *count, labels=labels)
        # Loading, the warm start and the export count on both sides.
        until_best = first.seconds - first.value["history"][-1]["seconds"] + best["seconds"]
        times = (f"{until_best:.0f}", f"{second.seconds:.0f}", f"{second.seconds / until_best:.2f}")
        ratios = (best["linked_vs_heuristic"], second.value["history"][-1]["linked_vs_heuristic"])
        rows.append(
            [
                project.name,
                harness.percent(ratios[0]),
                *times,
                "Yes" if len({*ratios}) == 1 else "No",
            ]
        )
    bench.show("A second run", rows)


def _cost(runs: Sequence[harness.Outcome]) -> list[object]:
    """Returns the mean number of compiles, and of core-minutes."""
    compiles = statistics.mean(run.value["compiles"] for run in runs)
    return [round(compiles), f"{statistics.mean(run.core_minutes for run in runs):.1f}"]
