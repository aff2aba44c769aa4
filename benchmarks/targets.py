"""The targets where size matters most."""

from concurrent import futures

from benchmarks import harness

_ARM = "/usr/include/newlib"
_BARE = "-fno-pic -fno-exceptions -fno-unwind-tables -fno-asynchronous-unwind-tables"
# Debian has no C++ library for bare RISC-V, so the headers of Arm's, which is also 32-bit, serve.
_LIBSTDCXX = f"-isystem {_ARM}/c++/12.2.1 -isystem {_ARM}/c++/12.2.1/arm-none-eabi/thumb/v7e-m/nofp"
TARGETS = {
    "Cortex-M": f"--target=thumbv7em-none-eabi {_BARE} {_LIBSTDCXX} -isystem {_ARM}",
    "riscv32": f"--target=riscv32-unknown-elf -march=rv32imac {_BARE} {_LIBSTDCXX} -isystem {_ARM}",
    "aarch64": "--target=aarch64-linux-gnu",
    "wasm32": "--target=wasm32-wasi -fno-pic -fno-exceptions",
}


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
    corpora = {name: bench.corpus(project, name, cflags) for name, cflags in TARGETS.items()}

    def row(name: str) -> list[object]:
        corpus, run = corpora[name], bench.fresh(f"targets/{name}")
        bench.run("train", corpus, "--out", run, "--minutes", 5, "--jobs", 1, *harness.FROM_NOTHING)
        results = [bench.run("evaluate", corpus), bench.run("evaluate", corpus, "--policy", run)]
        cells = [cell for done in results for cell in (harness.percent(done.ratio()), _stack(done))]
        return [name, project.name, f"{results[0].value['baseline']['linked']:,}", *cells]

    with futures.ThreadPoolExecutor(len(TARGETS)) as pool:
        bench.show("Other targets", [*rows, *pool.map(row, TARGETS)])


def _stack(done: harness.Outcome) -> str:
    growth = done.value["largest_stack_growth"]
    return f"{growth['baseline']} to {growth['policy']} bytes" if growth else "not recorded"
