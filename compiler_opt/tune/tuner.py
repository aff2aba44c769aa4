"""One call from a corpus to a tuned policy file."""

import dataclasses
import time
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Protocol

from compiler_opt.builds import building, compare, stacks
from compiler_opt.corpus import store
from compiler_opt.passes import KINDS, Kind
from compiler_opt.policy import model, policy_file, tuning
from compiler_opt.support import console, errors
from compiler_opt.support.budget import Budget
from compiler_opt.tune import candidates, option_search, output, stack_limit, start
from compiler_opt.tune.pass_search import PassSearch
from compiler_opt.tune.search import Search

_START_PART = 0.05  # Of the time left, the most that choosing each module's start may take.
_OPTIONS_PART = 0.15  # Likewise, for the options of the whole build.
_INLINING_PART_FOR_C, _INLINING_PART_FOR_CXX = 0.25, 0.6  # Of what is left when its turn comes.


class Phase(Protocol):
    """One kind of search.

    Attributes:
        compiles: Those that have tried and confirmed flips in its latest run.
    """

    compiles: int

    @property
    def is_finished(self) -> bool:
        """Whether nothing was left that is worth trying."""

    def run(self, state: candidates.Candidate, budget: Budget) -> Iterator[candidates.Candidate]:
        """Searches on from `state` until the budget is spent. Yields the best after each cycle."""


@dataclasses.dataclass(frozen=True)
class Result:
    """How tuning ended.

    Attributes:
        policy: What was written.
        comparison: The project built with it, against the heuristic.
        searched: The modules that were searched.
        compiles: The compiles that tried and confirmed flips.
        is_finished: Whether the search ran out of things to try before it ran out of time.
        history: The seconds since the start and the linked size, at each gain.
    """

    policy: model.Policy
    comparison: compare.Comparison
    searched: int
    compiles: int
    is_finished: bool
    history: list[tuple[float, int]]


def tune(
    builder: building.Builder,
    policy: model.Policy,
    out: Path,
    budget: Budget,
    seed: int = 0,
    max_stack_growth: int | None = None,
    until_fits: bool = False,
    kinds: Collection[Kind] = KINDS,
) -> Result:
    """Searches until the budget is spent. At every moment `out` holds the best so far."""
    started, deadline = budget.started, budget.deadline
    heuristic, now = candidates.heuristic(builder), time.monotonic()
    heuristic = dataclasses.replace(
        heuristic, policy=output.excluding(heuristic.policy, policy.exclude)
    )
    gauge = stacks.Gauge(builder.clang, max_stack_growth)
    gauge.require(heuristic.targets.values())
    if not out.exists():
        policy_file.save(out, heuristic.policy)
    policy = option_search.fitted(builder, _prepared(policy, kinds))
    floor = _floor(builder, heuristic, policy, gauge)
    choose_by = time.monotonic() + builder.baseline_seconds + _START_PART * (deadline - now)
    row = policy.row(builder.corpus.triple)
    row = row.giving("network", "no-lto") if "inlining" in kinds else row  # Each file then chooses.
    policy = dataclasses.replace(builder.for_link(policy).with_row(row), origin=builder.origin)
    state = start.choose(builder, policy, choose_by, gauge, "inlining" in kinds)
    focus = _focus(state, kinds)
    phases = _phases(builder, state, focus, kinds, seed, gauge)
    history, compiles = [(time.monotonic() - started, state.size)], 0
    writer = output.Writer(out, builder, floor, policy, state)
    writer.save(state)
    turns = _turns(phases, state, budget)
    try:
        with console.progress(1) as update:
            for state, compiles in () if until_fits and state.fits else turns:  # noqa: B020
                update(budget.used(compiles), f"best {state.size / heuristic.size - 1:+.2%} linked")
                if state.size < history[-1][1]:
                    history.append((time.monotonic() - started, state.size))
                    writer.save(state)
                if until_fits and state.fits:
                    break
    except KeyboardInterrupt:
        console.note("Stopped early. The best policy so far is kept.")
    is_finished = all(phase.is_finished for phase in phases)
    best = writer.save(state, focus if is_finished else set())
    rows = (compare.Row(t, heuristic.targets[t], build) for t, build in best.targets.items())
    comparison = builder.comparison(rows)
    return Result(best.policy, comparison, len(focus), compiles, is_finished, history)


def _prepared(policy: model.Policy, kinds: Collection[Kind]) -> model.Policy:
    """Returns the policy to start from. What an earlier search of another kind found stays."""
    policy = policy if policy.tuning else policy.only(kinds)
    if "passes" not in kinds:
        return policy
    passes = policy.passes or model.Passes()
    is_alone = passes.is_alone and "inlining" not in kinds
    return dataclasses.replace(policy, passes=dataclasses.replace(passes, is_alone=is_alone))


def _floor(
    builder: building.Builder,
    heuristic: candidates.Candidate,
    policy: model.Policy,
    gauge: stacks.Gauge,
) -> candidates.Candidate:
    """Returns what the result must match: clang alone, or an untuned policy just as it is."""
    if policy.tuning:  # The search goes on from that very build.
        return heuristic
    as_given = dataclasses.replace(policy, tuning=tuning.Tuning())
    given = candidates.build(builder, as_given, heuristic, lambda _: True)
    if not given or given.size >= heuristic.size or stack_limit.culprits(builder, gauge, given):
        return heuristic
    return given


def _phases(
    builder: building.Builder,
    state: candidates.Candidate,
    focus: set[store.Module],
    kinds: Collection[Kind],
    seed: int,
    gauge: stacks.Gauge,
) -> dict[Phase, float]:
    """Returns the searches in their order, each with its part of what is left."""
    phases: dict[Phase, float] = {}
    if "inlining" in kinds and any(trace.sites for trace in state.traces()):
        functions = [f for build in state.targets.values() for f in build.functions.values()]
        cxx = sum(f.size for f in functions if f.symbol.startswith("_Z"))
        more = (_INLINING_PART_FOR_CXX - _INLINING_PART_FOR_C) * cxx
        part = _INLINING_PART_FOR_C + more / max(sum(f.size for f in functions), 1)
        phases[Search(builder, state, focus, seed, gauge)] = part
    if "passes" in kinds and any(trace.plans for trace in state.traces()):
        phases[PassSearch(builder, focus, seed, gauge)] = 1
    if not phases:
        raise errors.InputError(
            f"There is nothing to tune: the modules hold no {' or '.join(kinds)} decisions. Give "
            "code that is built with -Os or -Oz, and whose functions call others that are defined "
            "in the same source or its headers."
        )
    if set(kinds) == set(KINDS):
        return {option_search.OptionSearch(builder, gauge): _OPTIONS_PART, **phases}
    return phases


def _turns(
    phases: dict[Phase, float], state: candidates.Candidate, budget: Budget
) -> Iterator[tuple[candidates.Candidate, int]]:
    """Runs the phases in turn, and yields the best so far and the compiles that it took.

    What a later one leaves goes to the earlier ones again, and the later ones then follow up.
    """
    spent, waiting = 0, list(phases)
    while waiting:
        before = spent
        for phase in waiting:
            if budget.used(spent) >= 1:
                return
            part = 1 if phase is waiting[-1] else phases[phase]
            for state in phase.run(state, budget.part(part, spent)):  # noqa: B020
                yield state, spent + phase.compiles
            spent += phase.compiles
        unfinished = [at for at, phase in enumerate(waiting) if not phase.is_finished]
        goes_on = unfinished and spent > before and waiting[-1].is_finished
        waiting = waiting[unfinished[0] :] if goes_on else []


def _focus(state: candidates.Candidate, kinds: Collection[Kind]) -> set[store.Module]:
    """Returns the modules that changed since they were tuned; if none did, the unfinished ones."""
    tuned, now, passes = state.tuned, state.fingerprints(), state.policy.passes or model.Passes()
    keys = {e.module: tuned.key_of(e.trace.source) for e in state.episodes() if e.trace.source}
    changed = {m for m, key in keys.items() if tuned.files[key].fingerprint != now[key]}
    # A fingerprint leaves out constants, on which a choice of passes rests too.
    seen = {body for trace in state.traces() if trace.plans for body in trace.plans.bodies}
    stale = {body.function for body in passes.overrides.keys() - seen}
    changed |= {e.module for e in state.episodes() if not stale.isdisjoint(e.trace.bodies)}
    # A kind of decision that has no overrides may never have been searched.
    found = {"inlining": bool(tuned.overrides), "passes": bool(passes.overrides)}
    is_doubtful = not all(found[kind] for kind in kinds)
    return changed or {
        m for m, key in keys.items() if is_doubtful or not tuned.files[key].is_finished
    }
