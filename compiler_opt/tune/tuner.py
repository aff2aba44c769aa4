"""One call from a corpus to a tuned policy file."""

import dataclasses
import time
from pathlib import Path

from compiler_opt.builds import building, compare, stacks
from compiler_opt.corpus import store
from compiler_opt.policy import model, policy_file, tuning
from compiler_opt.support import console, errors
from compiler_opt.support.budget import Budget
from compiler_opt.tune import candidates, output, start
from compiler_opt.tune.search import Search

_START_PART = 0.05  # Of the time left, the most that choosing each module's start may take.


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
    choose_by = now + builder.baseline_seconds + _START_PART * (deadline - now)
    row = policy.row(builder.corpus.triple).giving("network", "no-lto")  # Each file then chooses.
    policy = dataclasses.replace(builder.for_link(policy).with_row(row), origin=builder.origin)
    state = start.choose(builder, policy, choose_by, gauge)
    if not any(trace.sites for trace in state.traces()):
        raise errors.InputError(
            "There is nothing to tune: the modules hold no inlining decisions. Give code whose "
            "functions call others that are defined in the same source or its headers."
        )
    focus = _focus(state)
    search = Search(builder, state, focus, budget, seed, gauge)
    history = [(time.monotonic() - started, state.size)]
    writer = output.Writer(out, builder, heuristic, policy.tuning or tuning.Tuning(), state)
    writer.save(state)
    try:
        with console.progress(1) as update:
            for _ in () if until_fits and state.fits else search.run():
                elapsed = time.monotonic() - started
                update(
                    budget.used(search.compiles),
                    f"best {search.state.size / heuristic.size - 1:+.2%} linked",
                )
                if search.state.size < history[-1][1]:
                    history.append((elapsed, search.state.size))
                    writer.save(search.state)
                if until_fits and search.state.fits:
                    break
    except KeyboardInterrupt:
        console.note("Stopped early. The best policy so far is kept.")
    best = writer.save(search.state, focus if search.is_finished else set())
    rows = (compare.Row(t, heuristic.targets[t], build) for t, build in best.targets.items())
    comparison = builder.comparison(rows)
    return Result(best.policy, comparison, len(focus), search.compiles, search.is_finished, history)


def _focus(state: candidates.Candidate) -> set[store.Module]:
    """Returns the modules that changed since they were tuned; if none did, the unfinished ones."""
    tuned, now = state.tuned, state.fingerprints()
    keys = {e.module: tuned.key_of(e.trace.source) for e in state.episodes() if e.trace.source}
    changed = {m for m, key in keys.items() if tuned.files[key].fingerprint != now[key]}
    # The first release could call a search finished before it began.
    is_doubtful = not tuned.overrides
    return changed or {
        m for m, key in keys.items() if is_doubtful or not tuned.files[key].is_finished
    }
