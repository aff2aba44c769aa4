"""Evaluating a policy on a whole corpus."""

import dataclasses
import time
from collections.abc import Sequence

from compiler_opt.advisor import advice
from compiler_opt.builds import compare, episodes
from compiler_opt.builds import faults as faults_lib
from compiler_opt.builds import session as session_lib
from compiler_opt.corpus import store
from compiler_opt.policy import model
from compiler_opt.support import console, errors


class Evaluator:
    """Compiles a corpus with clang alone, once, and compares policies with that.

    Attributes:
        compiler: Runs a compile.
        executor: Runs many.
        origin: What the corpus is compiled with and for.
        faults: The modules that failed.
        baseline: The heuristic's builds.
        seconds: How long those took.
    """

    def __init__(self, session: session_lib.Session, link_command: Sequence[str] = ()) -> None:
        corpus, compiler, executor = session.corpus, session.compiler, session.executor
        self.compiler = compiler
        self.executor = executor
        self.origin = model.Origin(compiler.clang.major, corpus.triple, corpus.lto)
        self.faults = faults_lib.Faults(len(corpus.modules))
        if not link_command:
            compiler.clang.lld()
        started = time.monotonic()
        heuristic = self._compile(list(corpus.modules), None, "Compiling with the heuristic")
        self.baseline = compare.Baseline(compiler, executor, heuristic, True, link_command)
        self.seconds = time.monotonic() - started

    def compare(self, policy: model.Decider) -> compare.Comparison:
        """Compiles and links the corpus with `policy`."""
        request = advice.Request(policy)
        done = self._compile(self.baseline.modules, request, "Compiling with the policy")
        return self.baseline.compare(done, request)

    def _compile(
        self, modules: list[store.Module], request: advice.Request | None, doing: str
    ) -> list[episodes.Episode]:
        results = self.compiler.run_all(self.executor, modules, request)
        lean = ((module, _lean(result)) for module, result in results)
        return self.faults.sift(modules, console.track(lean, len(modules), doing))


def _lean(result: episodes.Episode | errors.CommandError) -> episodes.Episode | errors.CommandError:
    """Keeps only a few decisions, as all of a large corpus would not fit in memory."""
    if isinstance(result, errors.CommandError):
        return result
    return dataclasses.replace(result, trace=result.trace.sample(50))
