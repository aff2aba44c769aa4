"""The shipped policies on the test projects, in the builds other than plain x86-64."""

from collections.abc import Mapping

from benchmarks import harness
from benchmarks.platforms import HOST
from benchmarks.shipping import cases, choosing
from compiler_opt.inlining import stages
from compiler_opt.policy import location, policy_file


def _show(
    bench: harness.Bench, title: str, builds: Mapping[str, tuple[str, stages.LtoMode]]
) -> None:
    policy, judge = policy_file.load(location.shipped("extended")), choosing.Judge(bench)
    rows = [["Linked size", *builds]]
    for language in ("C++", "C"):
        names = [project.name for project in bench.test_projects(language)]
        if any(platform != HOST for platform, _ in builds.values()):
            names = [name for name in names if name not in choosing.HOST_ONLY]
        columns = [
            list(judge.ratios(policy, [cases.Case(name, *build) for name in names]).values())
            for build in builds.values()
        ]
        rows += [[n, *map(harness.percent, row)] for n, *row in zip(names, *columns, strict=True)]
        rows.append([f"**{language}, geometric mean**", *map(harness.mean, columns)])
    bench.show(title, rows)


def lto(bench: harness.Bench) -> None:
    """The shipped policy on the test projects, against the heuristic under the same LTO."""
    _show(bench, "LTO", {"ThinLTO": (HOST, "thin"), "Full LTO": (HOST, "full")})


def platforms(bench: harness.Bench) -> None:
    """The shipped policy on the test projects, compiled for other processors."""
    others = [name for name in choosing.PLATFORMS.values() if name != HOST]
    _show(bench, "Other platforms", {name: (name, "none") for name in others})
