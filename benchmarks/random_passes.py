"""Whether programs still work when each function has random choices of passes."""

import dataclasses
import functools
import sys
from collections.abc import Iterable, Sequence
from concurrent import futures
from pathlib import Path

import numpy as np

from benchmarks import behaviour, harness
from benchmarks.products import building, catalog, suites, systems
from compiler_opt.advisor import advice, routes
from compiler_opt.builds import session
from compiler_opt.corpus import extract
from compiler_opt.passes import choices
from compiler_opt.policy import model, options, policy_file, tuning
from compiler_opt.support import errors
from compiler_opt.toolchain import process
from compiler_opt.tune import candidates

_IDLE = model.Policy(passes=model.Passes())
_SETTINGS = [s for s in options.SETTINGS if not s.is_for_thin and not options.for_lld(s.words)]
_DRAWS = 2  # For each program and target.
_BARE = "-nostdlibinc -ftls-model=local-exec -isystem /usr/lib/picolibc/{}/include"
_PICOLIBC = (
    "--specs=picolibc.specs --oslib=semihost --crt0=semihost -Wl,--defsym=__flash={},"
    "--defsym=__flash_size=2M,--defsym=__ram={},--defsym=__ram_size=2M,--defsym=__stack_size=256K"
)
_BOARD = "-display none -serial none -monitor none -nic none -semihosting -kernel"


@dataclasses.dataclass(frozen=True)
class _Target:
    """How to compile, link and run a program. A linker of "" is clang, with the same flags."""

    flags: str
    linker: str = ""
    runner: str = ""


def _cortex(core: str) -> _Target:
    return _Target(
        f"--target=arm-none-eabi -mcpu={core} -mfloat-abi=soft {_BARE.format('arm-none-eabi')}",
        f"arm-none-eabi-gcc -mcpu={core} {_PICOLIBC.format(0, 0x20000000)}",
        f"qemu-system-arm -M mps2-an386 {_BOARD}",
    )


_RV32 = "-march=rv32imac -mabi=ilp32"
_TARGETS = {
    "x86-64": _Target("-fuse-ld=lld"),
    "AArch64": _Target("--target=aarch64-linux-gnu -static -fuse-ld=lld", runner="qemu-aarch64"),
    "Cortex-M4": _cortex("cortex-m4"),
    "Cortex-M0": _cortex("cortex-m0"),
    "RV32IMAC": _Target(
        f"--target=riscv32-none-elf {_RV32} -mcmodel=medany {_BARE.format('riscv64-unknown-elf')}",
        f"riscv64-unknown-elf-gcc {_RV32} {_PICOLIBC.format(0x80000000, 0x80200000)}",
        f"qemu-system-riscv32 -M virt -bios none {_BOARD}",
    ),
    "WebAssembly": _Target(
        "--target=wasm32-wasi --no-wasm-opt", runner=f"node {systems.HERE}/jsonfmt/run.mjs"
    ),
}


def _drawn(traces: Iterable[advice.Trace], random: np.random.Generator) -> model.Passes:
    """Gives each function few or many choices, so that they are tried both alone and together."""
    picks = {}
    for body in (body for trace in traces if trace.plans for body in trace.plans.bodies):
        is_on = random.random(len(choices.NAMES)) < random.choice([0.05, 0.2, 0.5])
        picks[body] = tuning.Pick(sum(1 << int(index) for index in np.flatnonzero(is_on)))
    return model.Passes(overrides=picks)


def _made(traces: Iterable[advice.Trace]) -> list[int]:
    return [chosen for trace in traces if trace.plans for chosen in trace.plans.chosen if chosen]


def _counts(made: Sequence[int]) -> list[object]:
    return [f"{len(made):,}", int(np.bitwise_or.reduce([0, *made])).bit_count()]


def _try(bench: harness.Bench, name: str, source: Path) -> tuple[list[int], int]:
    """Returns the choices that a program's functions got, and how many builds printed wrongly."""
    target, folder = _TARGETS[name], bench.fresh(f"random-passes/{name}/{source.stem}")
    folder.mkdir()
    advisor, clang = routes.open_route(bench.clang, "plugin"), [str(bench.clang.path), "-w"]
    clang += target.flags.split()
    compiling = [*clang, "-Oz", "-Dstatic=", "-I/usr/include/csmith", "-c", str(source)]

    def run(policy: model.Policy) -> tuple[advice.Trace, str]:
        trace = advisor.compile([*compiling, f"-o{folder}/a.o"], advice.Request(policy), 300)
        process.run([*(target.linker.split() or clang), "a.o", "-lm"], cwd=folder)
        try:
            done = process.run([*target.runner.split(), folder / "a.out"], timeout=60)
        except errors.CommandError as error:
            return trace, error.reason
        return trace, "".join(x for x in (done.stdout + done.stderr).splitlines() if "sum =" in x)

    _, wanted = run(_IDLE)
    if not wanted.startswith("checksum"):
        raise errors.Error(f"{source} does not run on {name} with clang's own passes: {wanted}")
    random = np.random.default_rng([*map(ord, name + source.stem)])
    runs = []
    for _ in range(_DRAWS):  # Options change the bodies, so those are read anew.
        some = (word for one in _SETTINGS if random.random() < 0.5 for word in one.words)
        policy = dataclasses.replace(_IDLE, options=options.Options(tuple(some)))
        seen = advisor.compile([*compiling, f"-o{folder}/a.o"], advice.Request(policy), 300)
        runs.append(run(dataclasses.replace(policy, passes=_drawn([seen], random))))
    if wrong := sum(printed != wanted for _, printed in runs):
        print(f"{source} prints something else on {name}.", file=sys.stderr)
    return _made(trace for trace, _ in runs), wrong


def csmith(bench: harness.Bench) -> None:
    """Random programs with random choices and options on each target, against clang's own."""
    sources = sorted(behaviour.csmith_programs(bench).iterdir())
    rows: list[list[object]] = [["Target", "Builds", "Functions", "Choices", "Another output"]]
    with futures.ThreadPoolExecutor(bench.jobs) as pool:
        for name in _TARGETS:
            made, wrong = zip(*pool.map(functools.partial(_try, bench, name), sources), strict=True)
            counts = _counts([chosen for some in made for chosen in some])
            rows.append([name, _DRAWS * len(sources), *counts, sum(wrong)])
            print(*rows[-1], sep=" | ", file=sys.stderr)
    bench.show("Random programs with random passes", rows)
    if any(row[-1] for row in rows[1:]):
        raise errors.Error("Some programs print something else than with clang's own passes.")


def _random_policy(stock: building.Built) -> tuple[Path, list[int]]:
    """Writes a policy with random choices for a build's functions, and returns those too."""
    only = extract.Options(artifacts=() if stock.artifact.is_dir() else (stock.artifact.name,))
    setup = session.Setup([stock.folder], route="plugin", jobs=stock.bench.jobs, extraction=only)
    with session.start(setup) as builder:
        plain = candidates.build(builder, _IDLE, candidates.heuristic(builder), lambda _: True)
    if not plain:
        raise errors.Error("It does not build with a policy that chooses nothing.")
    passes = _drawn(plain.traces(), np.random.default_rng(0))
    policy_file.save(path := stock.folder.with_name("random.json"), model.Policy(passes=passes))
    plans = [trace.plans for trace in plain.traces() if trace.plans]
    offered = (pair for one in plans for pair in zip(one.bodies, one.offered, strict=True))
    return path, [both for body, some in offered if (both := passes.overrides[body].chosen & some)]


def test_suites(bench: harness.Bench) -> None:
    """Each product's self-test, and each test project's own suite, with random choices."""
    rows: list[list[object]] = [["Project", "Functions", "Choices", "Change in size", "Its tests"]]
    for product in building.chosen(bench, (*catalog.products(bench.work), *suites.SUITES)):
        stock = building.stock(bench, product, False)
        policy, made = _random_policy(stock)
        ours, verdict = building.advised(bench, product, False, policy), "pass"
        try:
            ours.self_test()
        except errors.Error as error:
            print(error, file=sys.stderr)
            verdict = "FAILED"
        change = harness.percent(ours.size() / stock.size())
        rows.append([product.name, *_counts(made), change, verdict])
        print(*rows[-1], sep=" | ", file=sys.stderr)
    bench.show("Test suites with random passes", rows)
    if any(row[-1] == "FAILED" for row in rows):
        raise errors.Error("Some tests fail with random choices of passes.")
