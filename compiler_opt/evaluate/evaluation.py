"""Evaluating a policy on a whole corpus."""

import dataclasses

from compiler_opt import console, errors, parallel
from compiler_opt.advisor import base
from compiler_opt.collect import episodes
from compiler_opt.collect import faults as faults_lib
from compiler_opt.corpus import store
from compiler_opt.evaluate import compare
from compiler_opt.policy import model


class Evaluator:
    """Compiles a corpus with clang alone, once, and compares policies with that."""

    def __init__(
        self, corpus: store.Corpus, compiler: episodes.Compiler, executor: parallel.Executor
    ) -> None:
        self._compiler = compiler
        self._executor = executor
        self.faults = faults_lib.Faults(len(corpus.modules))
        lld = compiler.clang.lld()
        heuristic = self._compile(list(corpus.modules), None, "Compiling with the heuristic")
        self.baseline = compare.Baseline(lld, executor, heuristic)

    def compare(self, policy: model.Decider) -> compare.Comparison:
        """Compiles and links the corpus with `policy`."""
        done = self._compile(
            self.baseline.modules, base.Request(policy), "Compiling with the policy"
        )
        return self.baseline.compare({episode.module: episode.data for episode in done})

    def _compile(
        self, modules: list[store.Module], request: base.Request | None, doing: str
    ) -> list[episodes.Episode]:
        results = self._compiler.run_all(self._executor, modules, request)
        lean = ((module, _without_trace(result)) for module, result in results)
        return self.faults.sift(modules, console.track(lean, len(modules), doing))


def _without_trace(
    result: episodes.Episode | errors.CommandError,
) -> episodes.Episode | errors.CommandError:
    """The traces of a large corpus would not fit in memory."""
    if isinstance(result, errors.CommandError):
        return result
    return dataclasses.replace(result, trace=base.NO_DECISIONS)
