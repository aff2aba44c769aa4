"""The targets where size matters most."""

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
    """One library for each target, with the shipped policy and with five minutes of training."""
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
    for name, cflags in TARGETS.items():
        for project in bench.chosen(["box2d"]):
            corpus, run = bench.corpus(project, name, cflags), bench.fresh(f"targets/{name}")
            bench.run("train", corpus, "--out", run, "--minutes", 5)
            results = [
                bench.run("evaluate", corpus),
                bench.run("evaluate", corpus, "--policy", run),
            ]
            cells = [
                cell for done in results for cell in (harness.percent(done.ratio()), _stack(done))
            ]
            rows.append([name, project.name, f"{results[0].value['baseline']['linked']:,}", *cells])
    bench.show("Other targets", rows)


def _stack(done: harness.Outcome) -> str:
    growth = done.value["largest_stack_growth"]
    return f"{growth['baseline']} to {growth['policy']} bytes" if growth else "not recorded"
