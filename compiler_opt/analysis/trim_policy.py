"""The policy "inline everything, then trim to a budget"."""

import dataclasses
from pathlib import PurePosixPath

from compiler_opt.analysis import call_graph, facts, size_estimation, thresholds
from compiler_opt.builds import building
from compiler_opt.corpus import store
from compiler_opt.policy import model, tuning

NAME = "trim"


def create(settings: thresholds.Estimator, builder: building.Builder) -> model.Policy:
    """Returns a policy that inlines all but what the estimator keeps out of line in some module."""

    def trimmed(module: store.Module) -> list[str]:
        raw = facts.Input(builder.clang, module.bitcode, "ir", is_raw=True)
        path, functions = raw.read(settings)
        result, file = size_estimation.Estimate(functions, settings), PurePosixPath(path).name
        kept = result.in_state(call_graph.Treatment.TRIMMED, call_graph.Treatment.STACK_CALL)
        return [f"{n.name}@{file}" if "local" in n.function.marks else n.name for n in kept]

    results = builder.executor.map(trimmed, builder.corpus.modules)
    names = [name for result in results if isinstance(result, list) for name in result]
    overrides = {tuning.every_call(name): tuning.Override(False) for name in names}
    return dataclasses.replace(model.constant(True), tuning=tuning.Tuning({}, overrides))
