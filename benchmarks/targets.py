"""The targets where size matters most."""

from concurrent import futures

from benchmarks import harness, platforms

_PLATFORMS = ("thumb", "riscv32", "aarch64", "wasm32")


def targets(bench: harness.Bench) -> None:
    """A library on each target: the shipped policy, and five minutes of training, all at once."""
    rows: list[list[object]] = [
        [
            "Target",
            "Project",
            "-Oz bytes",
            "Shipped",
            "Its largest stack growth",
            "Trained",
            "Its largest stack growth",
        ]
    ]
    (project,) = bench.chosen(["box2d"])[:1]
    corpora = {name: bench.corpus(project, name, platforms.FLAGS[name]) for name in _PLATFORMS}

    def row(name: str) -> list[object]:
        corpus, run = corpora[name], bench.fresh(f"targets/{name}")
        bench.run("train", corpus, "--out", run, "--minutes", 5, "--jobs", 1, *harness.FROM_NOTHING)
        results = [bench.run("evaluate", corpus), bench.run("evaluate", corpus, "--policy", run)]
        cells = [cell for done in results for cell in (harness.percent(done.ratio()), _stack(done))]
        return [name, project.name, f"{results[0].value['baseline']['linked']:,}", *cells]

    with futures.ThreadPoolExecutor(len(_PLATFORMS)) as pool:
        bench.show("Other targets", [*rows, *pool.map(row, _PLATFORMS)])


def _stack(done: harness.Outcome) -> str:
    growth = done.value["largest_stack_growth"]
    return f"{growth['baseline']} to {growth['policy']} bytes" if growth else "not recorded"
