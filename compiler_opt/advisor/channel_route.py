"""The channel route: this process answers each question, so clang alone is enough.

It sees features and no code, so it cannot keep the safety rules. It measures, and never builds.
"""

import contextlib
import dataclasses
import os
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

import numpy as np

from compiler_opt.advisor import Route, advice, channel
from compiler_opt.inlining import features, stages
from compiler_opt.policy import fit, model, tuning
from compiler_opt.project import arguments
from compiler_opt.support import errors
from compiler_opt.toolchain import driver, process

# Before this release, asking for the heuristic's answer overwrites another feature with it.
_DEFAULT_FIXED_IN = 21
_OVERWRITTEN = "callee_basic_block_count"


@dataclasses.dataclass(frozen=True)
class ChannelAdvisor:
    """An `Advisor` for a clang of the release `major`."""

    route: ClassVar[Route] = "channel"
    feature_set: ClassVar[features.FeatureSet] = "llvm"
    measures: ClassVar[bool] = False
    major: int

    def compile(
        self, command: Sequence[str], request: advice.Request, timeout: float
    ) -> advice.Trace:
        """See `Advisor.compile`."""
        level: model.Level = "size"  # Other people's inlining models are all for size.
        words = arguments.expand_response_files(command, Path.cwd())
        if isinstance(request.policy, model.Policy):
            ours = request.policy
            if ours.tuning or ours.vocabulary or ours.exclude or ours.passes:
                raise errors.InputError(
                    "A policy that is tuned, excludes code, chooses passes or reads IR2Vec "
                    "embeddings needs the plugin route. `compiler-opt doctor` says how to get it."
                )
            level = request.policy.origin.level
            stage = stages.stage(arguments.lto_of(command), "compile")
            is_by_family = request.policy.names_families
            if not request.policy.acts_in(driver.target(words) if is_by_family else "", stage):
                if is_by_family:
                    return _alone(command, timeout)
                request = dataclasses.replace(request, policy=model.HEURISTIC)
        if {level, fit.level_of([words])} == {"size", "speed"}:
            return _alone(command, timeout)
        needs_default = features.DEFAULT_DECISION in request.policy.features
        needs_twin = needs_default and self.major < _DEFAULT_FIXED_IN
        random = np.random.default_rng(request.seed)
        rows: list[model.Observations] = []
        answers = []
        with contextlib.ExitStack() as stack:
            log = stack.enter_context(tempfile.TemporaryFile())
            main = channel.connect(command, timeout, log, needs_default and not needs_twin)
            compilers = [stack.enter_context(main)]
            if needs_twin:  # A second compiler, kept in step, gives the heuristic's answers.
                discard = stack.enter_context(tempfile.TemporaryFile())
                twin = channel.connect([*command, "-o", os.devnull], timeout, discard, True)
                compilers.append(stack.enter_context(twin))
            while (seen := compilers[0].next()) is not None:
                if needs_twin:
                    seen = _with_default(seen, compilers[1].next())
                logit = request.policy.logits(seen)[0]
                noise = 0.0 if request.seed is None else random.logistic()
                answer = request.overrides.get(tuning.Site("", "", len(rows)), bool(logit > noise))
                for compiler in compilers:
                    compiler.answer(answer)
                rows.append(seen)
                answers.append(answer)
            if compilers[0].status:
                log.seek(0)
                raise process.failure(command, compilers[0].status, log.read())
        if not rows:
            return advice.NO_DECISIONS
        observations = model.Observations(rows[0].names, np.concatenate([r.values for r in rows]))
        sites = [tuning.Site("", "", index) for index in range(len(rows))]
        return advice.Trace(sites, observations, np.array(answers))


def _alone(command: Sequence[str], timeout: float) -> advice.Trace:
    """Runs clang with its own inliner. A channel would differ from it, even with its answers."""
    process.run(command, timeout=timeout)
    return advice.NO_DECISIONS


def _with_default(seen: model.Observations, twin: model.Observations | None) -> model.Observations:
    if twin is None:
        raise errors.CommandError("the compiler that gives the heuristic's answers ended early")
    values = np.concatenate([seen.values, twin.select([_OVERWRITTEN])], axis=1)
    return model.Observations((*seen.names, features.DEFAULT_DECISION), values)
