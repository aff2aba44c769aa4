"""Making the shipped choice of passes: for each processor the network, or the best constant."""

import dataclasses
import itertools
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from benchmarks import cases, harness, recipe
from compiler_opt.builds import building
from compiler_opt.labels import runs, table
from compiler_opt.passes import choices
from compiler_opt.policy import location, model, policy_file, roles

_MOST_CONSTANT_CHOICES = 5
_ITERATIONS = {"x86": 5, "arm": 4}
# A network that is held less tightly tries more combinations.
_EXPLORING = (
    "Credit.caution=1.1",
    "credit/Cloning.weight_decay=3e-4",
    "credit/Cloning.input_decay=5e-5",
)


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


def _train(bench: harness.Bench, name: str, wanted: Iterable[cases.Case], *settings: str) -> Path:
    corpora, run = cases.extracted(bench, wanted), bench.work / "passes" / name
    judges = sorted({f"{case.project}*" for case in corpora if cases.is_validation(case)})
    common = (f"Training.validation_projects={judges}", "Training.checks_stack=False")
    options = ["--gin_file", "passes.gin", *harness.params(*common, *settings)]
    if not (run / "summary.json").exists():
        recipe.train(bench, run, corpora.values(), *options)
    return run


def _network(run: Path) -> model.Network:
    trained = policy_file.load(run / location.FILE_NAME).passes or model.Passes()
    return trained.network("") or model.always(0)


def reproduce(bench: harness.Bench) -> None:
    """Trains the shipped choice of passes, and holds it against the best constant choice."""
    wanted, pooled = cases.for_passes(), bench.work / "passes/labels.parquet"
    first = {
        name: _train(
            bench, name, some, *_EXPLORING, f"Schedule.iterations={_ITERATIONS.get(name, 3)}"
        )
        for name, some in wanted.items()
    }
    table.write(pooled, table.join(map(runs.load, first.values())))
    settings = [f"Training.steps_from={str(pooled)!r}", "Training.updates_on_given_steps=2"]
    settings += ["Schedule.iterations=3", "Schedule.survey_megabytes=12.0"]
    last = _train(bench, "all", itertools.chain(*wanted.values()), *settings)
    networks: dict[roles.Key, model.Network] = {"default": _network(last)}
    heading = ["Processor", "Its own network", "Shared network", "Its worst project"]
    rows = [[*heading, "Best constant", "Its choices", "Ships"]]
    for name, some in wanted.items():
        judges = [cases.builder(bench, case) for case in filter(cases.is_validation, some)]
        own, shared = (_ratios(judges, _network(run)) for run in (first[name], last))
        chosen, constant = _best_constant(first[name], judges)
        winner = ("Shared", "Constant", "Own")[np.argmin(np.prod([shared, constant, own], axis=1))]
        if winner != "Shared":
            networks[name] = model.always(chosen) if winner == "Constant" else _network(first[name])
        sizes = [*map(harness.mean, (own, shared)), harness.percent(max(shared))]
        rows.append(
            [name, *sizes, harness.mean(constant), ", ".join(choices.named(chosen)), winner]
        )
        print(*rows[-1], sep=" | ", file=sys.stderr)
    bench.show("The shipped passes on the validation projects", rows)
    _merge(bench, networks)


def _merge(bench: harness.Bench, networks: Mapping[roles.Key, model.Network]) -> None:
    """Puts them beside the inlining that `reproduce` has made, or else the one that ships."""
    made = bench.work / "shipped/extended.json"
    policy = policy_file.load(made if made.exists() else location.shipped("extended"))
    policy_file.save(made, dataclasses.replace(policy, passes=model.Passes(networks)))
    print(f"Wrote {made}, for compiler_opt/policy/shipped/.")
