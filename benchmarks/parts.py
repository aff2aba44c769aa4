"""The parts of the benchmark, by name."""

from collections.abc import Callable

from benchmarks import (
    behaviour,
    builds,
    harness,
    kernel,
    kills,
    label_check,
    measuring,
    mlgo,
    random_passes,
    real_links,
    recipe,
    shipped,
    shipped_passes,
    sizes,
    toolchains,
    training,
)

Part = Callable[[harness.Bench], None]

# Each has its tables in docs/results.md.
FIGURES: dict[str, Part] = {
    "own-project": training.own_project,
    "second-run": training.second_run,
    "shipped": sizes.shipped,
    "reproduce": recipe.reproduce,
    "curve": recipe.curve,
    "reproduce-passes": shipped_passes.reproduce,
    "general": shipped.general,
    "labels": label_check.labels,
    "compile-time": builds.compile_time,
    "real-links": real_links.real_links,
    "real-tune": real_links.real_tune,
    "lto": shipped.lto,
    "platforms": shipped.platforms,
    "measure-products": measuring.products,
    "embedded": toolchains.embedded,
    "saved-model": toolchains.saved_model,
    "llvm-build": toolchains.llvm_build,
    "development": toolchains.development,
    "ml-compiler-opt": mlgo.side_by_side,
    "trim": sizes.trim,
}
# Each passes or fails.
CHECKS: dict[str, Part] = {
    "behaviour": behaviour.behaviour,
    "csmith": behaviour.csmith,
    "kernel": kernel.kernel,
    "passes-csmith": random_passes.csmith,
    "passes-suites": random_passes.test_suites,
    "kills": kills.kills,
}
PARTS = FIGURES | CHECKS
