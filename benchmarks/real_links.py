"""Whether the sizes that we report are those of the files that a build makes."""

import sys
from collections.abc import Callable, Sequence

from benchmarks import harness
from benchmarks.products import building, catalog
from compiler_opt.support import errors

_HEADER = ("Product", "LTO", "-Oz bytes", "Change", "Of own code", "GCC -Os", "Clean build")
_MINUTES = (0.5, 1, 2)
_COSTS = ("Instructions run", "Deepest stack", "Stack used", "After wasm-opt -Oz")


def _deepest_stack(done: harness.Outcome) -> str:
    """Returns what the command worked out from frames and calls. "+" marks a lower bound."""
    (target,) = done.value["targets"]
    if not target["stack"]:
        return ""
    depths = (target["stack"][build] for build in ("baseline", "policy"))
    return " to ".join(f"{depth['bytes']:,}{'+' * bool(depth['open'])}" for depth in depths)


def _costs(done: harness.Outcome, stock: building.Built, ours: building.Built) -> list[str]:
    """Runs the self-test of both builds, and returns the cells of `_COSTS`."""
    before, after = stock.self_test(count=True), ours.self_test(count=True)
    cells = [
        f"{after.instructions / before.instructions:.3f}" if before.instructions else "",
        _deepest_stack(done),
        f"{before.stack:,} to {after.stack:,}" if before.stack else "",
        "",
    ]
    if stock.product.kind == "WebAssembly":
        old, new = stock.size_after_wasm_opt(), ours.size_after_wasm_opt()
        cells[-1] = f"{old:,}, {harness.percent(new / old)}"
    return cells


def _by_gcc(stock: building.Built) -> str:
    """Returns the size of GCC's image, with the same LTO, against clang's. It must work too."""
    if not stock.product.gcc:
        return ""
    other = building.stock(stock.bench, stock.product, stock.is_lto, stock.product.gcc)
    other.self_test()
    return harness.percent(other.size() / stock.size())


def _cells(done: harness.Outcome, stock: building.Built, ours: building.Built) -> list[str]:
    """Fails unless a command's two sizes are those of two clean builds, and both of those work."""
    reported = done.value["baseline"]["linked"], done.value["policy"]["linked"]
    built = stock.size(), ours.size()
    if reported != built:
        raise errors.Error(f"We reported the sizes {reported}, but clean builds have {built}.")
    change = harness.percent(built[1] / built[0])
    others = [stock.change_in_own_code(ours), _by_gcc(stock), "the same"]
    return [f"{built[0]:,}", change, *others, *_costs(done, stock, ours)]


def _table(
    bench: harness.Bench,
    title: str,
    measure: Callable[[catalog.Product, bool], Sequence[str]],
    more: Sequence[str] = (),
) -> None:
    """Prints a row for each product with and without LTO, and then fails if any row did."""
    rows, faults = [[*_HEADER, *_COSTS, *more]], []
    for product in building.chosen(bench, catalog.products(bench.work)):
        for lto in (False, True):
            try:
                cells = measure(product, lto)
            except errors.Error as error:
                faults.append(f"{product.name}{' under LTO' * lto}: {error}")
                print(faults[-1], file=sys.stderr)
                cells = ["", "", "", "", "FAILED", *[""] * (len(_COSTS) + len(more))]
            rows.append([product.name, "full" if lto else "none", *cells])
            print(*rows[-1], sep=" | ", file=sys.stderr)
    bench.show(title, rows)
    if faults:
        raise errors.Error("\n".join(faults))


def real_links(bench: harness.Bench) -> None:
    """`evaluate` on each product's build folder, against clean builds that are then run."""

    def measure(product: catalog.Product, lto: bool) -> list[str]:
        stock = building.stock(bench, product, lto)
        done = bench.run("evaluate", *stock.arguments(), "--no_advice")
        if done.value["link"] != "build":
            raise errors.Error(f"`evaluate` took the {done.value['link']} link, not the build's.")
        return _cells(done, stock, building.advised(bench, product, lto))

    _table(bench, "Products with the shipped policy", measure)


def real_tune(bench: harness.Bench) -> None:
    """`tune` on each product's build folder, against clean builds that are then run."""

    def measure(product: catalog.Product, lto: bool) -> list[str]:
        stock = building.stock(bench, product, lto)
        done = stock.tune()
        ours = building.advised(bench, product, lto, stock.tuned_policy)
        cores = f"{60 * done.core_minutes / done.seconds:.1f}"
        return [*_cells(done, stock, ours), *(_after(done, m) for m in _MINUTES), cores]

    _table(bench, "Products, tuned", measure, [*(f"After {m} min" for m in _MINUTES), "Cores busy"])


def _after(done: harness.Outcome, minutes: float) -> str:
    """Returns the change that `tune` had reached by some time, if it was searching then."""
    sizes = [one["linked"] for one in done.value["history"] if one["seconds"] <= 60 * minutes]
    is_searching = sizes and done.seconds > 60 * minutes + 20
    return harness.percent(min(sizes) / done.value["baseline"]["linked"]) if is_searching else ""
