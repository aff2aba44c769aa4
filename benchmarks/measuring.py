"""What `--measure` saves, and what it costs."""

import dataclasses
import os
import resource
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from benchmarks import harness
from benchmarks.products import building, catalog
from compiler_opt.toolchain import process

_Result = TypeVar("_Result")


@dataclasses.dataclass(frozen=True)
class _Flagged(harness.Bench):
    """A bench whose builds get the flags of `--measure`, or none."""

    measures: bool = True

    def flag(self, policy: Path | None = None, *more: str) -> str:
        """Returns the flag for the shipped policy."""
        words = [*harness.COMMAND, "flags", "--measure", *more]
        return process.run(words).stdout.strip() if self.measures else ""


def _timed(job: Callable[[], _Result]) -> tuple[_Result, float]:
    """Returns the job's result, and the processor seconds of the programs that it ran."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    result = job()
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return result, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def build(
    bench: harness.Bench, product: catalog.Product, lto: bool, measures: bool
) -> tuple[building.Built, float]:
    """Builds from clean with `--measure` or with stock clang, and returns the seconds too."""
    os.environ["CCACHE_DISABLE"] = "1"  # Some projects find ccache by themselves.
    flagged = _Flagged(**vars(bench), measures=measures)
    flagged.flag(None, "--link", "--wasm")  # The plugin's own build is not timed.
    name = "measured" if measures else "timed"
    return _timed(lambda: building.advised(flagged, product, lto, name=name))


def products(bench: harness.Bench) -> None:
    """Each product built from source with `--measure`: size, processor time and self-test."""
    rows = [
        [
            "Product",
            "LTO",
            "Stock bytes",
            "Change",
            "Of own code",
            "Stock seconds",
            "Processor time",
        ]
    ]
    for product in building.chosen(bench, catalog.products(bench.work)):
        for lto in (False, True):
            stock, stock_seconds = build(bench, product, lto, measures=False)
            ours, seconds = build(bench, product, lto, measures=True)
            ours.self_test()
            size = [f"{stock.size():,}", harness.percent(ours.size() / stock.size())]
            size.append(stock.change_in_own_code(ours))
            time = [f"{stock_seconds:.0f}", f"{seconds / stock_seconds:.1f} times"]
            rows.append([product.name, "full" if lto else "none", *size, *time])
            print(*rows[-1], sep=" | ", file=sys.stderr)
    bench.show("Measuring, on products", rows)
