"""The static analyses: their speed, and how far real projects lie from the shipped profile."""

import random
from collections.abc import Callable, Iterable

from benchmarks import harness, projects
from compiler_opt.analysis import profile
from compiler_opt.corpus import store
from compiler_opt.policy import location, policy_file
from compiler_opt.support import parallel, storage


def _module(count: int, callees: Callable[[int], Iterable[int]], linkage: str) -> str:
    functions = []
    for number in range(count):
        body = [f"  call void @f{callee}()" for callee in callees(number) if callee < count]
        body += ["  fence seq_cst"] * (200 if number % 20 == 0 else 5)
        head = f"define {linkage if number else ''} void @f{number}() {{"
        functions.append("\n".join([head, *body, "  ret void", "}"]))
    return "\n".join(functions)


def estimator(bench: harness.Bench) -> None:
    """Times `estimate-size`, with plain trimming, on very large generated modules."""
    dice = random.Random(0)

    def scattered(number: int) -> list[int]:
        return [number + dice.randint(1, 3000) for _ in range(2)]

    modules = {
        "50,000 functions, calls at random": _module(50_000, scattered, "internal"),
        "The same, all exported": _module(50_000, scattered, ""),
        "A chain 10,000 deep": _module(10_000, lambda n: [n + 1], "internal"),
        "The same, all exported, each call twice": _module(10_000, lambda n: [n + 1] * 2, ""),
    }
    path = bench.fresh("estimator") / "module.ll"
    storage.write(path, "")
    bench.run("estimate-size", path)  # Builds the plugin.
    rows: list[list[object]] = [["Module", "Trimmed", "Seconds"]]
    for name, text in modules.items():
        storage.write(path, text)
        done = bench.run("estimate-size", path)
        rows.append(
            [
                name,
                sum(f["state"] == "trimmed" for f in done.value["functions"]),
                f"{done.seconds:.1f}",
            ]
        )
    bench.show("The size estimator", rows)


def profiles(bench: harness.Bench) -> None:
    """Each training and validation project's distance from the shipped policy's profile."""
    shipped, distances = policy_file.load(location.shipped("extended")).profile, {}
    for project in bench.chosen(p.name for p in projects.with_role("training", "validation")):
        modules = store.load(bench.corpus(project)).modules
        here = profile.of_modules(bench.clang, modules, parallel.LocalExecutor())
        distances[project.name] = profile.distance(shipped, here)
    ranked = sorted(distances.items(), key=lambda item: item[1])
    bench.show("Profiles", [["Project", "Distance"], *([n, f"{d:.2f}"] for n, d in ranked)])
