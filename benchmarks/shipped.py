"""Making the shipped policies with `train`, and their sizes in builds other than plain x86-64."""

import shutil
from collections.abc import Iterable, Mapping, Sequence
from concurrent import futures
from pathlib import Path

from benchmarks import cases, harness
from benchmarks.platforms import HOST
from compiler_opt.inlining import stages
from compiler_opt.policy import location, policy_file
from compiler_opt.train import summary

_GENERAL = ("leveldb", "benchmark", "muparser", "ninja-build")  # The last two judge, and test.


def collected(bench: harness.Bench) -> list[Path]:
    """Returns the runs that hold the labels. They take two hours, and go on where they stopped."""
    first, second = (bench.work / "shipped" / name for name in ("labels", "external-labels"))
    judges = ["gperf", "libconfig"]
    common = ["--gin_file", "shipped_labels.gin"]
    common += harness.params(f"Training.validation_projects={judges}")
    onward = (f"Training.{name}={str(first)!r}" for name in ("warm_start", "steps_from"))
    more = ["--gin_file", "shipped_external_labels.gin", "--seed", "1", *harness.params(*onward)]
    for run, options in ((first, common), (second, [*common, *more])):
        if not (run / summary.FILE_NAME).exists():
            corpora = cases.extracted(bench, [*cases.for_training(), *map(cases.Case, judges)])
            _train(bench, run, corpora.values(), *options)
    return [first, second]


def _train(
    bench: harness.Bench, run: Path, inputs: Iterable[Path], *options: object
) -> harness.Outcome:
    words = ["train", *inputs, "--out", run, "--minutes", 1e6, "--jobs", bench.jobs, *options]
    return bench.run(*words, labels=bench.work / "labels")


def reproduce(bench: harness.Bench) -> None:
    """Trains the shipped policies from nothing. It takes hours, and goes on where it stopped."""
    wanted = [*cases.for_training(), *cases.for_validation()]
    corpora = cases.extracted(
        bench, [c for c in wanted if c.project in (bench.only or [c.project])]
    )
    host = [path for case, path in corpora.items() if case.platform == HOST]
    others = [path for case, path in corpora.items() if not case.platform.startswith(HOST)]
    labels = harness.params(f"Training.steps_from={str(bench.work / 'shipped/extended')!r}")
    named = [f"{p.name}*" for p in bench.chosen([]) if p.role == "validation"]
    common = harness.params(f"Training.validation_projects={named}") if named else []
    rows: list[list[object]] = [["Policy", "Processor", "LTO", "Mean", "Worst project", "It acts"]]
    costs: list[list[object]] = [["Policy", "Labels", "Core-minutes"]]
    for name, inputs, options in (
        ("extended", [*corpora.values()], ["--gin_file", "shipped.gin"]),
        ("llvm", host, ["--gin_file", "shipped_llvm.gin", *labels]),
        ("llvm-others", others, ["--gin_file", "shipped_llvm_others.gin", *labels]),
    ):
        run = bench.work / "shipped" / name
        words = ["train", *inputs, "--out", run, "--minutes", 1e6, "--jobs", bench.jobs]
        done = bench.run(*words, *options, *common, labels=bench.work / "labels")
        for proof in done.value["proofs"]:
            ratios = proof["linked_vs_heuristic"].values()
            changes = (harness.mean(ratios), harness.percent(max(ratios)))
            rows.append(
                [name, proof["processor"], proof["lto"], *changes, "Yes" if proof["acts"] else "No"]
            )
        costs.append([name, f"{done.value['steps']:,}", f"{done.core_minutes:.0f}"])
        made = shutil.copy(run / location.FILE_NAME, run.with_suffix(".json"))
        print(f"Wrote {made}, for compiler_opt/policy/shipped/.")
    bench.show("The shipped policies on the validation projects", rows)
    bench.show("Making the shipped policies", costs)


def general(bench: harness.Bench) -> None:
    """Four minutes of `general.gin` on two projects. A third judges, and a fourth tests."""
    chosen = bench.chosen(_GENERAL)
    *_, validation, test = (project.name for project in chosen)
    options = harness.params(
        f"Training.validation_projects=[{validation!r}]", f"Training.test_projects=[{test!r}]"
    )
    rows: list[list[object]] = [["Seed", "Iterations", f"{validation}, judges", f"{test}, tests"]]
    for seed in range(bench.seeds):
        words = ["train", *map(bench.corpus, chosen), "--out", bench.fresh("general"), *options]
        words += ["--gin_file", "general.gin", "--minutes", 4, "--jobs", bench.jobs, "--seed", seed]
        done = bench.run(*words)
        ratios = (done.ratio(), done.ratio(part="test"))
        rows.append([seed, done.value["iterations"], *map(harness.percent, ratios)])
    bench.show("A general policy from two projects", rows)


def _ratios(bench: harness.Bench, path: Path, wanted: Sequence[cases.Case]) -> list[float]:
    policy = policy_file.load(path).only(["inlining"])
    with futures.ThreadPoolExecutor(bench.jobs) as pool:
        built = pool.map(lambda case: cases.builder(bench, case).evaluate(policy), wanted)
        return [one.linked_vs_heuristic for one in built]


def _show(
    bench: harness.Bench, title: str, builds: Mapping[str, tuple[str, stages.LtoMode]]
) -> None:
    rows = [["Linked size", *builds]]
    for language in ("C++", "C"):
        names = [project.name for project in bench.test_projects(language)]
        if any(platform != HOST for platform, _ in builds.values()):
            names = [name for name in names if name not in cases.HOST_ONLY]
        columns = [
            _ratios(bench, location.shipped("extended"), [cases.Case(n, *build) for n in names])
            for build in builds.values()
        ]
        rows += [[n, *map(harness.percent, row)] for n, *row in zip(names, *columns, strict=True)]
        rows.append([f"**{language}, geometric mean**", *map(harness.mean, columns)])
    bench.show(title, rows)


def lto(bench: harness.Bench) -> None:
    """The shipped inlining on the test projects, against the heuristic under the same LTO."""
    _show(bench, "LTO", {"ThinLTO": (HOST, "thin"), "Full LTO": (HOST, "full")})


def platforms(bench: harness.Bench) -> None:
    """The shipped inlining on the test projects, compiled for other processors."""
    _show(bench, "Other platforms", {name: (name, "none") for name in cases.JUDGED_PLATFORMS[1:]})
