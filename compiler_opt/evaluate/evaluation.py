"""One call from inputs and a POLICY argument to a comparison, with what to warn of."""

import dataclasses
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from compiler_opt.analysis import profile, thresholds, trim_policy
from compiler_opt.builds import building, compare, faults, model_link
from compiler_opt.builds import session as session_lib
from compiler_opt.corpus import store
from compiler_opt.policy import fit, loading, location, model
from compiler_opt.report import details
from compiler_opt.support import console, errors
from compiler_opt.toolchain import demangle


@dataclasses.dataclass(frozen=True)
class Evaluation:
    """How a policy did.

    Attributes:
        policy: The policy.
        comparison: Its builds and the heuristic's.
        stack_growth: The stack frame that grew most, demangled, if frames are known.
        set_aside: The modules that failed, which count as no saving.
        warnings: What the user was told of the policy's fit.
        seconds_by_phase: Where the time went.
    """

    policy: model.Decider
    comparison: compare.Comparison
    stack_growth: details.Change | None
    set_aside: list[faults.Fault]
    warnings: list[str]
    seconds_by_phase: dict[str, float]

    def to_json(self) -> dict[str, Any]:
        """Returns the result as `evaluate --json` prints it."""
        return {
            **self.comparison.to_json(),
            "largest_stack_growth": self.stack_growth and self.stack_growth._asdict(),
            "stale_overrides": details.stale_overrides(self.comparison, self.policy),
            "set_aside": [dataclasses.asdict(fault) for fault in self.set_aside],
            "warnings": self.warnings,
        }


def evaluate(
    setup: session_lib.Setup,
    policy_name: str | Path | thresholds.Estimator | None,
    link_command: Sequence[str] = (),
) -> Evaluation:
    """Builds the inputs with the heuristic and with a policy.

    Args:
        setup: The inputs and the toolchain.
        policy_name: The POLICY argument, or the settings for "inline everything, then trim".
        link_command: The user's own, with `model_link.OBJECTS` and `model_link.OUTPUT` in it.
    """
    started, policy = time.monotonic(), None
    if link_command and not (
        model_link.OBJECTS in link_command and model_link.OUTPUT in "".join(link_command)
    ):
        raise errors.InputError(
            "--link_command needs {objects} as a word of its own, and {output}, as in "
            "'clang++ {objects} -Wl,--gc-sections -o {output}'."
        )
    if isinstance(policy_name, str | Path):
        path = location.resolve(policy_name)
        policy = loading.load(path)
        if location.is_foreign(path) and not setup.route:
            setup = dataclasses.replace(setup, route="channel")
    with session_lib.start(setup) as session:
        clang, corpus, executor = session.compiler.clang, session.corpus, session.executor
        if isinstance(policy_name, thresholds.Estimator):
            policy = trim_policy.create(clang, corpus.modules, executor, policy_name)
        policy = policy or loading.load(None, session.compiler.advisor.feature_set)
        warnings = warn_of_fit(policy, session)
        modules = [
            dataclasses.replace(m, flags=(*m.flags, store.STACK_SIZES)) for m in corpus.modules
        ]
        with_stacks = dataclasses.replace(corpus, modules=tuple(modules))
        seconds = {"extracting": time.monotonic() - started}
        evaluator = building.Evaluator(
            dataclasses.replace(session, corpus=with_stacks), link_command
        )
        comparison = evaluator.compare(policy)
    seconds["building with the heuristic"] = evaluator.seconds
    seconds["building with the policy"] = time.monotonic() - started - sum(seconds.values())
    if stack := details.largest_stack_growth(comparison):
        stack = stack._replace(name=demangle.demangled(clang, [stack.name])[stack.name])
    return Evaluation(policy, comparison, stack, evaluator.faults.as_list(), warnings, seconds)


def warn_of_fit(policy: model.Decider, session: session_lib.Session) -> list[str]:
    """Tells the user where a policy may not suit the corpus, and returns what was said."""
    if not isinstance(policy, model.Policy):
        return []
    clang, corpus = session.compiler.clang, session.corpus
    warning = fit.warning(policy, fit.Use(clang.major, corpus.triple, corpus.lto))
    if not warning and policy.profile and not policy.tuning:
        here = profile.of_modules(clang, corpus.modules, session.executor)
        warning = profile.warning(policy.profile, here)
    warnings = [text for text in (warning, fit.lto_note(policy, corpus.lto)) if text]
    for text in warnings:
        console.note(text)
    return warnings
