"""Keeping a tuned policy within the limit on stack growth."""

from collections.abc import Sequence

from compiler_opt.builds import building, stacks
from compiler_opt.inlining import features
from compiler_opt.oracle import flipping
from compiler_opt.policy import tuning
from compiler_opt.tune import candidates

_REPAIRS = 8


def culprits(
    builder: building.Builder, gauge: stacks.Gauge, state: candidates.Candidate
) -> set[str]:
    """Returns the symbols of the functions on each path that is too deep."""
    return {
        name
        for target, build in state.targets.items()
        for entry in gauge.too_deep(builder.baseline[target].first, build)
        for name in (entry.name, *entry.policy.path)
    }


def innocent(flips: Sequence[flipping.Flip], symbols: set[str]) -> list[flipping.Flip]:
    """Returns the flips that change none of these functions."""
    return [flip for flip in flips if symbols.isdisjoint(map(stacks.symbol, flip.reach))]


def repaired(
    builder: building.Builder, gauge: stacks.Gauge, start: candidates.Candidate
) -> candidates.Candidate | None:
    """Gives clang's own answers to as few paths as will do. None if that is not enough."""
    state: candidates.Candidate | None = start
    for _ in range(_REPAIRS):
        if not state or not (symbols := _excess(builder, gauge, state)):
            return state
        if picks := _clangs_passes(state, symbols):
            state = candidates.picking(builder, state, picks)
        elif answers := _clangs_answers(state, symbols):
            state = candidates.answering(builder, state, answers)
        else:
            break
    return None


def _excess(
    builder: building.Builder, gauge: stacks.Gauge, state: candidates.Candidate
) -> set[str]:
    changes = (gauge.compare(builder.baseline[t].first, one) for t, one in state.targets.items())
    entries = (entry for change in changes if change for entry in change.excess)
    return {name for entry in entries for name in (entry.name, *entry.policy.path)}


def _clangs_passes(
    state: candidates.Candidate, symbols: set[str]
) -> dict[tuning.Body, tuning.Pick]:
    """Returns clang's passes for each of these functions that has others."""
    return {
        body: tuning.Pick(0)
        for trace in state.traces()
        if trace.plans
        for body, chosen in zip(trace.plans.bodies, trace.plans.chosen, strict=True)
        if chosen and stacks.symbol(body.function) in symbols
    }


def _clangs_answers(state: candidates.Candidate, symbols: set[str]) -> dict[tuning.Site, bool]:
    """Returns clang's answer for each call that got another, in code that these functions hold."""
    traces = [trace for trace in state.traces() if trace.sites]
    holders, answers = flipping.Holders(traces), {}
    for trace in traces:
        clangs = trace.observations.column(features.DEFAULT_DECISION).astype(bool).tolist()
        for site, ours, theirs in zip(trace.sites, trace.inlined.tolist(), clangs, strict=True):
            if ours != theirs and not symbols.isdisjoint(
                map(stacks.symbol, holders.of(site.caller))
            ):
                answers[site] = theirs
    return answers
