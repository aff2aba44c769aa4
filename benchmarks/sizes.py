"""The size of the test projects under each policy."""

from pathlib import Path

from benchmarks import harness, plot, projects
from compiler_opt.advisor import Route
from compiler_opt.analysis import thresholds, trim_policy
from compiler_opt.builds import building, linking, session
from compiler_opt.policy import loading, location, model, policy_file
from compiler_opt.support import gin_config, validation

Results = dict[str, dict[projects.Project, tuple[linking.Sizes, linking.Sizes]]]


def builder(bench: harness.Bench, corpus: Path, route: Route = "plugin") -> building.Builder:
    """Opens a corpus, whose compiles are kept from one part to the next."""
    setup = session.Setup([corpus], route=route, kept_in=bench.work / "compiles")
    with session.start(setup) as opened:
        return opened


def measure(bench: harness.Bench, named: dict[str, model.Decider]) -> Results:
    """Returns the heuristic's and each policy's sizes for each test project."""
    results: Results = {name: {} for name in named}
    for project in bench.test_projects():
        for name, policy in named.items():
            route: Route = "plugin" if isinstance(policy, model.Policy) else "channel"
            found = builder(bench, bench.corpus(project), route).evaluate(policy)
            results[name][project] = (found.baseline, found.policy)
    return results


def show(bench: harness.Bench, title: str, results: Results) -> None:
    """Prints each policy's change in linked size, with that of objects and `.text` after it."""
    first = next(iter(results.values()))
    rows: list[list[object]] = [["Linked (objects, .text)", "-Oz bytes", *results]]

    def cell(pairs: list[tuple[linking.Sizes, linking.Sizes]]) -> str:
        linked, objects, text = (
            harness.mean(vars(after)[size] / vars(before)[size] for before, after in pairs)
            for size in ("linked", "objects", "text")
        )
        return f"{linked} ({objects}, {text})"

    for language in ("C++", "C"):
        members = [project for project in first if project.language == language]
        for project in members:
            cells = (cell([sizes[project]]) for sizes in results.values())
            rows.append([project.name, f"{first[project][0].linked:,}", *cells])
        if members:
            cells = (cell([sizes[project] for project in members]) for sizes in results.values())
            rows.append([f"**{language}, geometric mean**", "", *cells])
    bench.show(title, rows)


def _inlining() -> model.Policy:
    return policy_file.load(location.shipped("extended")).only(["inlining"])


def shipped(bench: harness.Bench) -> None:
    """The inlining of the two shipped policies on the test projects, and the plot of them."""
    named = {"extended": _inlining(), "llvm": loading.load(None, "llvm")}
    results = measure(bench, named)
    show(bench, "Shipped policies", results)
    ratios = {
        name: {
            project.name: after.linked / before.linked for project, (before, after) in sizes.items()
        }
        for name, sizes in results.items()
    }
    plot.write(bench.work / "pictures/shipped.svg", ratios)


def trim(bench: harness.Bench) -> None:
    """The policy "inline everything, then trim to a budget" on the test projects."""
    gin_config.parse(["trim.gin"], [])
    settings, sizes = validation.checked(thresholds.Estimator), {}
    for project in bench.test_projects():
        built = builder(bench, bench.corpus(project))
        found = built.evaluate(trim_policy.create(settings, built))
        sizes[project] = (found.baseline, found.policy)
    show(bench, "Inline, then trim", {"`--policy trim`": sizes})
