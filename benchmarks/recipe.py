"""Making the shipped inlining with `train`, and what more labels or another seed would change."""

import dataclasses
import json
import statistics
import zlib
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from benchmarks import cases, harness, plot, projects, shipped
from benchmarks.platforms import HOST
from compiler_opt.labels import runs, table
from compiler_opt.policy import location, policy_file
from compiler_opt.train import summary

_COLLECTIONS = {"labels": ("C", "C++"), "external_labels": ("C", "C++"), "cxx_labels": ("C++",)}
_PARTS_OF_LABELS = (64, 16, 4)
_THEN_PPO = (
    "Training.algorithm=@PPO()",
    "Training.updates_on_given_steps=3",
    "PPO.batches=1000",
    "PPO.learning_rate=3e-4",
    "PPO.replay_capacity=2000000",
)


def collected(bench: harness.Bench) -> list[Path]:
    """Returns the runs that hold the labels. Each goes on from those before it."""
    judges, done = ["gperf", "libconfig"], list[Path]()
    options = harness.params(f"Training.validation_projects={judges}")
    for name, languages in _COLLECTIONS.items():
        run = bench.work / "shipped" / name.replace("_", "-")
        options += ["--gin_file", f"shipped_{name}.gin"]
        if not (run / summary.FILE_NAME).exists():
            wanted = [c for c in cases.for_training() if c.language in languages]
            corpora = cases.extracted(bench, [*wanted, *map(cases.Case, judges)])
            earlier = [f"Training.steps_from={list(map(str, done))}"]
            earlier += [f"Training.warm_start={str(one)!r}" for one in done[-1:]]
            onward = ["--seed", len(done), *harness.params(*earlier)]
            train(bench, run, corpora.values(), *options, *onward)
        done.append(run)
    return done


def train(bench: harness.Bench, run: Path, inputs: Iterable[Path], *options: object) -> None:
    """Trains to the end of the schedule, with the store of labels that the recipes share."""
    words = ["train", *inputs, "--out", run, "--minutes", 1e6, "--jobs", bench.jobs, *options]
    bench.run(*words, labels=bench.work / "labels")


def _fitted(bench: harness.Bench, name: str, labels: Iterable[Path], *options: object) -> Path:
    """Returns a run that has learned from labels alone."""
    if not ((run := bench.work / "shipped/fits" / name) / summary.FILE_NAME).exists():
        train(bench, run, labels, *options)
    return run


def _flips(labels: table.Labels) -> int:
    return len(set(table.column(labels, "trial", "")) - {""})


def reproduce(bench: harness.Bench) -> None:
    """Trains the shipped inlining from nothing. It takes hours, and goes on where it stopped."""
    sources = collected(bench)
    folders = [run / "labels" for run in sources]
    judges = cases.for_validation()
    host = [case for case in judges if case.platform == HOST]
    # These give a policy its profile.
    typical = [case for case in cases.for_training() if case.platform == HOST][::5]
    no_link = harness.params("Training.lto_modes=['none', 'thin']")
    rows: list[list[object]] = [["Policy", "Processor", "LTO", "Mean", "Worst project", "It acts"]]
    for name, gin, labels, wanted, more in (
        ("extended", "shipped.gin", folders, judges, []),
        ("llvm", "shipped_llvm.gin", folders[1:], host, no_link),
        ("llvm-others", "shipped_llvm_others.gin", folders[1:], judges[len(host) :], no_link),
    ):
        fit, run = _fitted(bench, name, labels, "--gin_file", gin), bench.work / "shipped" / name
        options = ["--gin_file", gin, "--gin_file", "shipped_roles.gin", *more]
        named = sorted({f"{case.project}*" for case in wanted})
        options += harness.params(
            f"Training.warm_start={str(fit)!r}", f"Training.validation_projects={named}"
        )
        if not (run / summary.FILE_NAME).exists():
            train(bench, run, cases.extracted(bench, [*typical, *wanted]).values(), *options)
        for proof in json.loads((run / summary.FILE_NAME).read_text())["proofs"]:
            ratios = proof["linked_vs_heuristic"].values()
            changes = (harness.mean(ratios), harness.percent(max(ratios)))
            acts = "Yes" if proof["acts"] else "No"
            rows.append([name, proof["processor"], proof["lto"], *changes, acts])
        passes = (
            policy_file.load(location.shipped("extended")).passes if name == "extended" else None
        )
        made = dataclasses.replace(policy_file.load(run / location.FILE_NAME), passes=passes)
        policy_file.save(run.with_suffix(".json"), made)
        print(f"Wrote {run.with_suffix('.json')}, for compiler_opt/policy/shipped/.")
    bench.show("Collecting the labels", _costs(sources))
    bench.show("The shipped policies on the validation projects", rows)


def _costs(sources: Sequence[Path]) -> list[list[object]]:
    rows: list[list[object]] = [["Run", "Projects", "Flips", "Labels", "Minutes"]]
    parts = [runs.load(run).select(["project", "trial"]) for run in sources]
    minutes = [json.loads((run / summary.FILE_NAME).read_text())["seconds"] / 60 for run in sources]
    names = [*(run.name for run in sources), "**All**"]
    for name, labels, spent in zip(
        names, [*parts, table.join(parts)], [*minutes, sum(minutes)], strict=True
    ):
        # A project's corpus for a further platform has a number after its name.
        seen = {
            one if one in projects.BY_NAME else one.rpartition("-")[0]
            for one in table.column(labels, "project", "")
        }
        counts = (len(seen), _flips(labels), len(labels) - labels["trial"].null_count, round(spent))
        rows.append([name, *(f"{count:,}" for count in counts)])
    return rows


def curve(bench: harness.Bench) -> None:
    """The shipped recipe with fewer labels, with other seeds, and with PPO after it."""
    folders = [run / "labels" for run in collected(bench)]
    labels, recipe = table.join(map(runs.load, folders)), ["--gin_file", "shipped.gin"]
    judges = [c for c in cases.for_validation() if c.platform == HOST and c.language == "C++"]
    rows: list[list[object]] = [["Network", "Flips", "Mean", "Worst project"]]

    def judge(name: str, run: Path, flips: int) -> float:
        ratios = shipped.ratios(bench, run / location.FILE_NAME, judges)
        rows.append([name, f"{flips:,}", harness.mean(ratios), harness.percent(max(ratios))])
        return statistics.geometric_mean(ratios)

    # The labels of one build have its size in common.
    draws = np.array([zlib.crc32(size.tobytes()) for size in table.column(labels, "size")])
    points, total = [], _flips(labels)
    for part in _PARTS_OF_LABELS:
        some, path = labels.filter(draws % part == 0), bench.fresh("curve.parquet")
        table.write(path, some)
        run = _fitted(bench, f"part-{part}", [path], *recipe)
        flips = _flips(some)
        points.append((flips, judge(f"1 in {part} of the builds", run, flips)))
    fits = [
        _fitted(bench, f"seed-{seed}" if seed else "extended", folders, *recipe, "--seed", seed)
        for seed in range(bench.seeds)
    ]
    means = [judge(f"All, seed {seed}", run, total) for seed, run in enumerate(fits)]
    spread = f"{harness.mean(means)} ± {statistics.pstdev(means):.2%}"
    rows.append(["**Mean and standard deviation of the seeds**", "", spread, ""])
    onward = harness.params(f"Training.warm_start={str(fits[0])!r}", *_THEN_PPO)
    judge("Seed 0, and then PPO", _fitted(bench, "ppo", folders, *recipe, *onward), total)
    bench.show("Saving against labels", rows)
    points.append((total, statistics.geometric_mean(means)))
    plot.write_points(bench.work / "pictures/curve.svg", points, "Measured flips")
