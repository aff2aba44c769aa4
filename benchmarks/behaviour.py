"""Whether programs still work, whatever a policy decides."""

import sys
from pathlib import Path

from benchmarks import harness, measuring
from benchmarks.products import building, catalog, self_tests, suites, systems
from compiler_opt.policy import model, policy_file
from compiler_opt.support import errors, storage
from compiler_opt.toolchain import process

_POLICIES = ("Shipped", "Tuned", "Always inline", "Never inline")
_PROGRAMS = 40
# Many small functions, so that there are many calls to decide.
_CSMITH = "--no-argc --max-funcs 40 --max-block-depth 2 --max-block-size 3 --max-expr-complexity 5"


def _extremes(bench: harness.Bench) -> list[Path]:
    """Returns the policy files that always and never inline."""
    paths = [bench.work / "policies" / f"{name}.json" for name in ("always", "never")]
    for path, answer in zip(paths, (True, False), strict=True):
        policy_file.save(path, model.constant(answer))
    return paths


def _cell(stock: building.Built, policy: Path | None) -> str:
    if policy == stock.tuned_policy and not policy.exists():
        stock.tune()
    ours = building.advised(stock.bench, stock.product, False, policy)
    ours.self_test()
    return harness.percent(ours.size() / stock.size())


def behaviour(bench: harness.Bench) -> None:
    """Each product's self-test, and each test project's own suite, under four policies."""
    rows, faults = [["Passes, at this change in size", *_POLICIES]], []
    for product in building.chosen(bench, (*catalog.PRODUCTS, *suites.SUITES)):
        stock, cells = building.stock(bench, product, False), []
        stock.self_test()
        policies = (None, stock.tuned_policy, *_extremes(bench))
        for name, policy in zip(_POLICIES, policies, strict=True):
            try:
                cells.append(_cell(stock, policy))
            except errors.Error as error:
                faults.append(f"{product.name}, {name.lower()}: {error}")
                cells.append("FAILED")
        rows.append([product.name, *cells])
        print(*rows[-1], sep=" | ", file=sys.stderr)
    bench.show("Behaviour", rows)
    if faults:
        raise errors.Error("\n".join(faults))


def csmith_programs(bench: harness.Bench) -> Path:
    """Returns a folder of the first programs that end within a second. Some never end."""
    folder = bench.work / "sources/csmith-programs"
    if folder.is_dir():
        return folder
    scratch, seed = bench.fresh("csmith"), 0
    scratch.mkdir()
    with storage.replacing(folder) as draft:
        draft.mkdir()
        while len(list(draft.iterdir())) < _PROGRAMS:
            seed += 1
            command = ["csmith", "--seed", str(seed), *_CSMITH.split()]
            text = process.run(command, cwd=scratch).stdout
            storage.write(scratch / "a.c", text)
            process.run([bench.clang.path, "-w", "-I/usr/include/csmith", "a.c"], cwd=scratch)
            try:
                process.run([scratch / "a.out"], timeout=1)
            except errors.CommandError:
                continue
            storage.write(draft / f"seed{seed}.c", text)
    return folder


def _programs(built: building.Built) -> dict[str, tuple[bytes, str]]:
    """Returns each program's file, and the checksum of its variables that it prints."""
    found = {}
    for path in built.artifact.iterdir():
        try:
            printed = process.run([path], timeout=60).stdout
        except errors.CommandError as error:
            printed = error.reason
        found[path.name] = path.read_bytes(), printed
    return found


def _all_end(trial: self_tests.Trial) -> None:
    for path in trial.artifact.iterdir():
        trial.expect(trial.run(path).startswith("checksum = "), f"{path.name} has no checksum")


def csmith(bench: harness.Bench) -> None:
    """Random programs under four policies, with and without LTO, against stock clang's output."""
    csmith_programs(bench)
    recipe = systems.cmake("{here}/csmith", "Ninja")
    product = catalog.Product("csmith", "application", (), "bin", recipe, _all_end, patience=2)
    rows: list[list[object]] = [["Policy", "LTO", "Programs", "Another binary", "Another output"]]
    faults = []
    for lto in (False, True):
        stock = building.stock(bench, product, lto)
        stock.self_test()
        wanted = _programs(stock)
        stock.tune()
        policies = (None, stock.tuned_policy, *_extremes(bench))
        builds = [building.advised(bench, product, lto, policy) for policy in policies]
        builds.append(measuring.build(bench, product, lto, measures=True)[0])
        for name, built in zip((*_POLICIES, "`--measure`"), builds, strict=True):
            found = _programs(built)
            changed = sum(found[program][0] != file for program, (file, _) in wanted.items())
            wrong = [program for program, (_, said) in wanted.items() if found[program][1] != said]
            faults += [f"{program}, {name.lower()}{', LTO' * lto}" for program in wrong]
            rows.append([name, "full" if lto else "none", len(wanted), changed, len(wrong)])
    bench.show("Random programs", rows)
    if faults:
        raise errors.Error(f"These print something else than with stock clang: {'; '.join(faults)}")
