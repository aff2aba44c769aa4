"""Making the shipped choice of passes: a network for each processor, or the best constant."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from benchmarks import cases, harness
from compiler_opt.builds import building
from compiler_opt.labels import runs, table
from compiler_opt.passes import choices
from compiler_opt.policy import location, model, policy_file, roles

_MOST_CONSTANT_CHOICES = 5
_ITERATIONS = {"x86": 5, "arm": 6}


def _ratios(builders: Sequence[building.Builder], network: model.Network) -> list[float]:
    policy = model.Policy(passes=model.Passes({"default": network}))
    return [builder.evaluate(policy).linked_vs_heuristic for builder in builders]


def _best_constant(run: Path, builders: Sequence[building.Builder]) -> tuple[int, list[float]]:
    """Adds the choices that paid most in a run's first labels, each if the builds then shrink."""
    labels = next(iter(runs.read(run)))
    gains = table.column(labels, "bytes") * (2 * table.column(labels, "action") - 1)
    names = table.column(labels, "callee", "")
    worth = {name: gains[names == name].sum() for name in choices.named(choices.GUESSED)}
    chosen, best = 0, [1.0] * len(builders)
    for name in sorted(worth, key=lambda name: -worth[name])[:_MOST_CONSTANT_CHOICES]:
        more = chosen | choices.bits([name])
        if np.prod(ratios := _ratios(builders, model.always(more))) < np.prod(best):
            chosen, best = more, ratios
    return chosen, best


def reproduce(bench: harness.Bench) -> None:
    """Trains the shipped networks for passes, and holds each against the best constant choice."""
    heading = ["Processor", "Labels", "Network", "Its worst", "Best constant", "Its choices"]
    rows, networks = [[*heading, "Ships"]], dict[roles.Key, model.Network]()
    for family, wanted in cases.for_passes().items():
        corpora, run = cases.extracted(bench, wanted), bench.work / "passes" / family
        words = ["train", *corpora.values(), "--out", run, "--minutes", 1e6, "--jobs", bench.jobs]
        judging = [*filter(cases.is_validation, corpora)]
        words += ["--gin_file", "passes.gin"]
        words += harness.params(
            f"Training.validation_projects={sorted({f'{case.project}*' for case in judging})}",
            "Training.checks_stack=False",
            f"Schedule.iterations={_ITERATIONS.get(family, 3)}",
        )
        done = bench.run(*words, labels=bench.work / "labels")
        judges = [cases.builder(bench, case) for case in judging]
        trained = policy_file.load(run / location.FILE_NAME).passes or model.Passes()
        network = trained.network("") or model.always(0)
        ratios, (chosen, constant) = _ratios(judges, network), _best_constant(run, judges)
        wins = np.prod(ratios) < np.prod(constant)
        networks[family] = network if wins else model.always(chosen)
        sizes = [harness.mean(ratios), harness.percent(max(ratios)), harness.mean(constant)]
        named, winner = ", ".join(choices.named(chosen)), "Network" if wins else "Constant"
        rows.append([family, f"{done.value['steps']:,}", *sizes, named, winner])
    bench.show("The shipped passes on the validation projects", rows)
    _merge(bench, networks)


def _merge(bench: harness.Bench, networks: Mapping[roles.Key, model.Network]) -> None:
    """Puts them beside the inlining that `reproduce` has made, or else the one that ships."""
    made = bench.work / "shipped/extended.json"
    policy = policy_file.load(made if made.exists() else location.shipped("extended"))
    policy_file.save(made, dataclasses.replace(policy, passes=model.Passes(networks)))
    print(f"Wrote {made}, for compiler_opt/policy/shipped/.")
