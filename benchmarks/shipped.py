"""General policies: a quick one, and the shipped one in builds other than plain x86-64."""

from collections.abc import Mapping, Sequence
from concurrent import futures
from pathlib import Path

from benchmarks import cases, harness
from benchmarks.platforms import HOST
from compiler_opt.inlining import stages
from compiler_opt.policy import location, policy_file

_GENERAL = ("leveldb", "benchmark", "muparser", "ninja-build")  # The last two judge, and test.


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
        both = (done.ratio(), done.ratio(part="test"))
        rows.append([seed, done.value["iterations"], *map(harness.percent, both)])
    bench.show("A general policy from two projects", rows)


def ratios(bench: harness.Bench, path: Path, wanted: Sequence[cases.Case]) -> list[float]:
    """Returns the linked size of each case with a policy's inlining, against the heuristic's."""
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
            ratios(bench, location.shipped("extended"), [cases.Case(n, *build) for n in names])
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
