"""Prints the figures of docs/results.md. Each part is one table or more."""

import argparse
import os
import sys
from collections.abc import Callable
from pathlib import Path

from benchmarks import (
    analyses,
    behaviour,
    builds,
    general,
    harness,
    kernel,
    measuring,
    mlgo,
    projects,
    real_links,
    robustness,
    sizes,
    targets,
    toolchains,
    training,
    tuning,
)
from benchmarks.products import catalog, suites
from benchmarks.shipping import label_check, policies, scoring, trials
from compiler_opt.support import errors, parallel, storage
from compiler_opt.toolchain import llvm

PARTS: dict[str, Callable[[harness.Bench], None]] = {
    "prepare": sizes.prepare,
    "own-project": training.own_project,
    "own-project-extended": training.own_project_extended,
    "progress": training.progress,
    "demonstrations": training.demonstrations,
    "leveldb": builds.leveldb_works,
    "shipped": sizes.shipped,
    "reproduce": policies.reproduce,
    "curve": trials.curve,
    "recipes": trials.recipes,
    "labels": label_check.labels,
    "module-reward": general.module_reward,
    "rivals": sizes.rivals,
    "warm-start": training.warm_start,
    "compile-time": builds.compile_time,
    "real-links": real_links.real_links,
    "real-tune": real_links.real_tune,
    "behaviour": behaviour.behaviour,
    "csmith": behaviour.csmith,
    "kernel": kernel.kernel,
    "run-time": builds.run_time,
    "launcher": builds.launcher,
    "lto": scoring.lto,
    "platforms": scoring.platforms,
    "measure": measuring.libraries,
    "measure-products": measuring.products,
    "measure-predictions": measuring.predictions,
    "targets": targets.targets,
    "tune": tuning.tune,
    "tune-lto": tuning.tune_lto,
    "optimum": tuning.optimum,
    "learners": training.learners,
    "embeddings": training.embeddings,
    "embedded": toolchains.embedded,
    "llvm-build": toolchains.llvm_build,
    "development": toolchains.development,
    "ml-compiler-opt": mlgo.side_by_side,
    "cluster": robustness.cluster,
    "scale": robustness.scale,
    "kills": robustness.kills,
    "estimator": analyses.estimator,
    "trim": sizes.trim,
    "profiles": analyses.profiles,
}


def main() -> None:
    """Runs the parts that the command line names."""
    listing = "\n".join(
        f"  {name:21}{(part.__doc__ or '').splitlines()[0]}" for name, part in PARTS.items()
    )
    parser = argparse.ArgumentParser(
        "scripts/benchmark",
        description=__doc__,
        epilog=f"parts:\n{listing}",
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
        choices=[product.name for product in (*catalog.PRODUCTS, *suites.SUITES)],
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
        "--runs_at_once", metavar="N", type=int, default=1, help="for own-project and progress"
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(sorted(unknown))}")
    bench = harness.Bench(
        arguments.work.absolute(),
        llvm.find(),
        arguments.projects,
        arguments.seeds,
        arguments.products,
        arguments.minutes,
        arguments.jobs,
        arguments.runs_at_once,
    )
    os.environ["COMPILER_OPT_CLANG"] = str(bench.clang.path)
    print(f"{bench.clang.banner}, {os.cpu_count()} cores")
    for name in arguments.parts or PARTS:
        PARTS[name](bench)


try:
    main()
except errors.Error as failure:
    sys.exit(str(failure))
