"""One call from inputs and a POLICY argument to a comparison, with what to warn of."""

import dataclasses
import time
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from compiler_opt.analysis import profile
from compiler_opt.builds import building, compare, diagnosis, faults, session, stacks
from compiler_opt.corpus import store
from compiler_opt.evaluate import hints, staleness
from compiler_opt.evaluate.hints import Advice
from compiler_opt.passes import Kind
from compiler_opt.policy import fit, loading, model
from compiler_opt.report import details, stack_report
from compiler_opt.support import console
from compiler_opt.toolchain import demangle

_FUNCTIONS_KEPT = 10
_BREACHES_SHOWN = 3


class Stale(NamedTuple):
    """An override that no longer applies: its functions, demangled, and what it once saved.

    One of passes is for its `caller`, and has no `callee`.
    """

    callee: str
    caller: str
    saved: int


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
        mismatches: Where our baseline is not the size of the file that the build made, and why.
        advice: What other flags of the build would save.
        stacks: The deepest stack of each binary.
        stale: The stale overrides, the costliest first.
        files: The file that the build makes of each target, where that is known.
        functions: Those whose size changed most, demangled.
        breaches: A sentence for each binary in which the policy bypasses what the link does.
    """

    policy: model.Decider
    comparison: compare.Comparison
    stack_growth: details.Bytes | None
    set_aside: list[faults.Fault]
    warnings: list[str]
    seconds_by_phase: dict[str, float]
    mismatches: list[str]
    advice: Advice
    stacks: stack_report.Stacks
    stale: list[Stale]
    files: dict[store.Target, str]
    functions: list[details.Bytes]
    breaches: list[str]

    @property
    def stale_percent(self) -> float:
        """The part of the overrides that is stale."""
        if not self.stale or not isinstance(self.policy, model.Policy):
            return 0.0
        parts = (self.policy.tuning, self.policy.passes)
        return 100 * len(self.stale) / sum(len(part.overrides) for part in parts if part)

    def to_json(self) -> dict[str, Any]:
        """Returns the result as `evaluate --json` prints it."""
        return {
            **self.stacks.added_to(self.comparison.to_json()),
            "largest_stack_growth": self.stack_growth and self.stack_growth._asdict(),
            "stale_overrides": len(self.stale),
            "stale": [override._asdict() for override in self.stale],
            "set_aside": [dataclasses.asdict(fault) for fault in self.set_aside],
            "warnings": [*self.warnings, *self.mismatches, *self.stacks.breaches(), *self.breaches],
            **self.advice.to_json(),
        }


def evaluate(
    setup: session.Setup,
    policy: str | Path | Callable[[building.Builder], model.Decider] | None,
    gives_hints: bool = True,
    max_stack_growth: int | None = None,
    kinds: Collection[Kind] | None = None,
) -> Evaluation:
    """Builds the inputs with the heuristic and with a policy.

    Args:
        setup: The inputs and the toolchain.
        policy: The POLICY argument, or a function that makes a policy for the inputs.
        gives_hints: Whether to measure what other flags would save.
        max_stack_growth: The limit for stacks; None is the default for each target.
        kinds: The decisions that are the policy's; None is all that it has.
    """
    started, decider = time.monotonic(), None
    if isinstance(policy, str | Path):
        decider = loading.load(policy)
        if not isinstance(decider, model.Policy) and not setup.route:
            setup = dataclasses.replace(setup, route="channel")
    with session.start(dataclasses.replace(setup, records_frames=True)) as builder:
        if callable(policy):
            decider = policy(builder)
        feature_set = builder.compiler.advisor.feature_set
        decider = decider or loading.load(None, feature_set, builder.corpus.triple)
        decider = decider.only(kinds) if isinstance(decider, model.Policy) else decider
        warnings = _warn_of_fit(decider, builder)
        seconds = {"extracting": time.monotonic() - started}
        comparison = builder.evaluate(decider)
        breaches = list(_breaches(decider, comparison, builder))
        seconds["building with the heuristic"] = builder.baseline_seconds
        seconds["building with the policy"] = time.monotonic() - started - sum(seconds.values())
        found = hints.measure(builder, setup) if gives_hints else Advice()
        if found.hints:
            seconds["trying other flags"] = time.monotonic() - started - sum(seconds.values())
    stack, stale = details.largest_stack_growth(comparison), _stale(decider, comparison, builder)
    changed = [function for function in details.by_function(comparison) if function.growth]
    functions = sorted(changed, key=lambda function: -abs(function.growth))[:_FUNCTIONS_KEPT]
    symbols = [one.name for one in (*functions, stack) if one]
    names = demangle.demangled(builder.clang, [*symbols, *(n for one in stale for n in one[:2])])
    return Evaluation(
        policy=decider,
        comparison=comparison,
        stack_growth=stack and stack._replace(name=names[stack.name]),
        set_aside=builder.faults.as_list(),
        warnings=warnings,
        seconds_by_phase=seconds,
        mismatches=diagnosis.mismatches(comparison, builder.corpus),
        advice=found,
        stacks=stack_report.Stacks.of(comparison, stacks.Gauge(builder.clang, max_stack_growth)),
        stale=[Stale(names[one.callee], names[one.caller], one.saved) for one in stale],
        files={target: link.artifact.file for target, link in builder.corpus.links.items()},
        functions=[function._replace(name=names[function.name]) for function in functions],
        breaches=breaches,
    )


def _breaches(
    policy: model.Decider, comparison: compare.Comparison, builder: building.Builder
) -> Iterator[str]:
    for row in comparison.rows:
        if found := builder.breaches(row.target, row.policy, policy):
            shown, more = found[:_BREACHES_SHOWN], len(found) - _BREACHES_SHOWN
            names = demangle.demangled(builder.clang, (s for one in shown for s in one.symbols))
            texts = [one.text.format(*map(names.get, one.symbols)) for one in shown]
            yield (
                f"The policy changes what {row.target.name} does: {'; '.join(texts)}"
                f"{f'; and {more} more' * (more > 0)}. Run `compiler-opt tune` on this build, "
                "which writes what the link does into the policy."
            )


def _stale(
    policy: model.Decider, comparison: compare.Comparison, builder: building.Builder
) -> list[Stale]:
    if not isinstance(policy, model.Policy) or not policy.tuning or not policy.tuning.files:
        return []
    audit = staleness.Audit(policy, (row.policy for row in comparison.rows), builder)
    found = [
        Stale(stacks.symbol(key.callee), stacks.symbol(key.caller), override.saved)
        for key, override in audit.stale().items()
    ]
    found += [
        Stale("", stacks.symbol(body.function), pick.saved)
        for body, pick in audit.stale_passes().items()
    ]
    return sorted(found, key=lambda one: (-one.saved, one))


def _warn_of_fit(policy: model.Decider, builder: building.Builder) -> list[str]:
    """Tells the user where a policy may not suit the corpus, and returns what was said."""
    if not isinstance(policy, model.Policy):
        return []
    if builder.compiler.advisor.measures and not policy.tuning:
        return []  # The cure for each of these is to measure.
    clang, corpus = builder.clang, builder.corpus
    use = fit.Use(clang.major, corpus.triple, corpus.lto)
    warning = fit.warning(policy, use)
    if not warning and policy.profile and not policy.tuning:
        here = profile.of_modules(clang, corpus.modules, builder.executor)
        warning = profile.warning(policy.profile, here)
    left = "" if builder.compiler.advisor.measures else fit.heuristic_note(policy, use)
    warnings = [text for text in (warning, left) if text]
    for text in warnings:
        console.note(text)
    return warnings
