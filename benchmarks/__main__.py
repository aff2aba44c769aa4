"""Measures the figures of docs/results.md, and runs the checks that are too long for CI."""

import argparse
import os
import shutil
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

from benchmarks import harness, projects, publishing
from benchmarks.parts import CHECKS, FIGURES, PARTS
from benchmarks.products import catalog, suites
from compiler_opt.support import errors, parallel, storage
from compiler_opt.toolchain import llvm


def _listed(names: Iterable[str]) -> str:
    return "\n".join(f"  {n:21}{(PARTS[n].__doc__ or '').splitlines()[0]}" for n in names)


def main() -> None:
    """Runs the parts that the command line names."""
    parser = argparse.ArgumentParser(
        "scripts/benchmark",
        description=__doc__,
        epilog=f"parts that give figures:\n{_listed(FIGURES)}\n\nchecks:\n{_listed(CHECKS)}",
        formatter_class=argparse.RawTextHelpFormatter,
    )
    parser.add_argument(
        "parts", metavar="PART", nargs="*", help="what to run (default: all, which takes hours)"
    )
    parser.add_argument(
        "--projects",
        metavar="NAME",
        nargs="+",
        choices=projects.BY_NAME,
        default=[],
        help="in place of a part's own",
    )
    parser.add_argument(
        "--work",
        metavar="DIR",
        type=Path,
        default=storage.cache_dir() / "benchmark",
        help="keeps sources, corpora and runs",
    )
    parser.add_argument("--seeds", metavar="N", type=int, default=3, help="for each short run")
    parser.add_argument(
        "--products",
        metavar="NAME",
        nargs="+",
        default=[],
        help="only these, of those that their own build system builds",
    )
    parser.add_argument(
        "--minutes", metavar="N", type=float, default=5, help="for each run of tune"
    )
    parser.add_argument(
        "--jobs",
        metavar="N",
        type=int,
        default=parallel.default_jobs(),
        help="compiles at a time, for tuning, products and the kernel",
    )
    parser.add_argument(
        "--publish", action="store_true", help="write the tables into the manual, by their JSON"
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(sorted(unknown))}")
    known = [product.name for product in (*catalog.products(arguments.work), *suites.SUITES)]
    if unknown := set(arguments.products) - set(known):
        parser.error(f"no such product: {', '.join(sorted(unknown))}; there are {', '.join(known)}")
    bench = harness.Bench(
        arguments.work.absolute(),
        llvm.find(),
        arguments.projects,
        arguments.seeds,
        arguments.products,
        arguments.minutes,
        arguments.jobs,
    )
    os.environ["COMPILER_OPT_CLANG"] = str(bench.clang.path)
    own_labels = tempfile.TemporaryDirectory()
    os.environ["COMPILER_OPT_LABELS"] = own_labels.name
    print(f"{bench.clang.banner}, {os.cpu_count()} cores")
    options = [word for word in sys.argv[1:] if word not in (*arguments.parts, "--publish")]
    for name in arguments.parts or PARTS:
        bench.tables.clear()
        PARTS[name](bench)
        if arguments.publish and name in FIGURES:
            publishing.keep(name, options, bench.tables)
            for picture in (bench.work / "pictures").glob(f"{name}.svg"):
                shutil.copy(picture, publishing.ROOT / "docs")


try:
    main()
except errors.Error as failure:
    sys.exit(str(failure))
