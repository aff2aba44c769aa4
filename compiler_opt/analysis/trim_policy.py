"""The policy "inline everything, then trim to a budget"."""

from collections.abc import Sequence
from pathlib import PurePosixPath

from compiler_opt.analysis import call_graph, facts, size_estimation, thresholds
from compiler_opt.corpus import store
from compiler_opt.policy import model, tuning
from compiler_opt.support import parallel
from compiler_opt.toolchain import llvm

NAME = "trim"


def create(
    clang: llvm.Clang,
    modules: Sequence[store.Module],
    executor: parallel.Executor,
    settings: thresholds.Estimator,
) -> model.Policy:
    """Returns a policy that inlines all but what the estimator keeps out of line in some module."""

    def trimmed(module: store.Module) -> list[str]:
        path, functions = facts.Input(clang, module.bitcode, "ir", is_raw=True).read(settings)
        result, file = size_estimation.Estimate(functions, settings), PurePosixPath(path).name
        kept = result.in_state(call_graph.State.TRIMMED, call_graph.State.STACK_CALL)
        return [f"{n.name}@{file}" if "local" in n.function.marks else n.name for n in kept]

    results = executor.map(trimmed, modules)
    names = [name for result in results if isinstance(result, list) for name in result]
    overrides = {tuning.every_call(name): tuning.Override(False) for name in names}
    return model.Policy(model.constant(True).network, tuning=tuning.Tuning({}, overrides))
