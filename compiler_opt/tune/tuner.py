"""One call from a corpus to a tuned policy file."""

import dataclasses
import time
from pathlib import Path

from compiler_opt.builds import building, compare, stacks
from compiler_opt.corpus import store
from compiler_opt.policy import model, policy_file, tuning
from compiler_opt.support import console, errors
from compiler_opt.tune import candidates, start
from compiler_opt.tune.search import Search

_START_PART = 0.05  # Of the time left, the most that choosing each module's start may take.


@dataclasses.dataclass(frozen=True)
class Result:
    """How tuning ended.

    Attributes:
        policy: What was written.
        comparison: The project built with it, against the heuristic.
        searched: The modules that were searched.
        compiles: The probe compiles that this took.
        is_finished: Whether the search ran out of things to try before it ran out of time.
        history: The seconds since the start and the linked size, at each gain.
    """

    policy: model.Policy
    comparison: compare.Comparison
    searched: int
    compiles: int
    is_finished: bool
    history: list[tuple[float, int]]


def starting_policy(out: Path, named: model.Policy | None, default: Path) -> model.Policy:
    """Returns the policy to start from. One that is already at `out` goes on, and is not lost."""
    refusal = errors.InputError(
        f"{out}: already holds something other than a tuning of this policy. Give --out a new file."
    )
    try:
        earlier = policy_file.load(out) if out.exists() else model.HEURISTIC
    except errors.InputError:
        raise refusal from None
    if not earlier.network and not earlier.tuning:
        return excluding(named or policy_file.load(default), earlier.exclude)
    networks = [policy_file.to_json(policy)["network"] for policy in (earlier, named or earlier)]
    if not earlier.tuning or networks[0] != networks[1]:
        raise refusal
    return excluding(earlier, (named or earlier).exclude)


def excluding(policy: model.Policy, more: model.Exclusions) -> model.Policy:
    """Returns the policy with more exclusions."""
    return dataclasses.replace(policy, exclude=policy.exclude | more)


def tune(
    builder: building.Builder,
    policy: model.Policy,
    out: Path,
    started: float,
    seconds: float,
    seed: int = 0,
    max_stack_growth: int | None = None,
) -> Result:
    """Searches until `seconds` after `started`. At every moment `out` holds the best so far."""
    deadline = started + seconds
    heuristic, now = candidates.heuristic(builder), time.monotonic()
    heuristic = dataclasses.replace(heuristic, policy=excluding(heuristic.policy, policy.exclude))
    gauge = stacks.Gauge(builder.clang, max_stack_growth)
    gauge.require(heuristic.targets.values())
    if not out.exists():
        policy_file.save(out, heuristic.policy)
    speed = (
        1.1
        * builder.baseline_seconds
        / sum(episode.module.work for episode in heuristic.episodes())
    )
    choose_by = now + builder.baseline_seconds + _START_PART * (deadline - now)
    policy = dataclasses.replace(policy, origin=builder.origin)
    state = start.choose(builder, policy, choose_by, gauge)
    if not any(trace.sites for build in state.targets.values() for trace in build.traces):
        raise errors.InputError(
            "There is nothing to tune: the modules hold no inlining decisions. Give code whose "
            "functions call others that are defined in the same source or its headers."
        )
    focus = _focus(state)
    search = Search(builder, state, focus, speed, seed, gauge)
    history = [(time.monotonic() - started, state.size)]
    _save(out, state, heuristic, set())
    try:
        with console.progress(seconds) as update:
            for _ in search.run(deadline):
                elapsed = time.monotonic() - started
                update(elapsed, f"best {search.state.size / heuristic.size - 1:+.2%} linked")
                if search.state.size < history[-1][1]:
                    history.append((elapsed, search.state.size))
                    _save(out, search.state, heuristic, set())
    except KeyboardInterrupt:
        console.note("Stopped early. The best policy so far is kept.")
    best = _save(out, search.state, heuristic, focus if search.is_finished else set())
    rows = (compare.Row(t, heuristic.targets[t], build) for t, build in best.targets.items())
    comparison = compare.Comparison(tuple(rows))
    return Result(best.policy, comparison, len(focus), search.compiles, search.is_finished, history)


def _focus(state: candidates.Candidate) -> set[store.Module]:
    """Returns the modules that changed since they were tuned; if none did, the unfinished ones."""
    tuned, now = state.tuned, state.fingerprints()
    keys = {e.module: tuned.key_of(e.trace.source) for e in state.episodes() if e.trace.source}
    changed = {m for m, key in keys.items() if tuned.files[key].fingerprint != now[key]}
    return changed or {module for module, key in keys.items() if not tuned.files[key].is_finished}


def _save(
    out: Path,
    state: candidates.Candidate,
    heuristic: candidates.Candidate,
    finished: set[store.Module],
) -> candidates.Candidate:
    """Writes the policy of `state` without its stale overrides, and returns what was written."""
    if state.size > heuristic.size:  # Even replaying the heuristic can lose a little.
        policy_file.save(out, heuristic.policy)
        return heuristic
    tuned, now = state.tuned, state.fingerprints()
    done = {tuned.key_of(e.trace.source) for e in state.episodes() if e.module in finished}
    files = {
        key: tuning.File(
            file.uses_heuristic,
            now.get(key, ""),
            key in done or (file.is_finished and file.fingerprint == now.get(key)),
        )
        for key, file in tuned.files.items()
    }
    applied = {key for b in state.targets.values() for trace in b.traces for key in trace.applied}
    overrides = {key: override for key, override in tuned.overrides.items() if key in applied}
    policy = dataclasses.replace(state.policy, tuning=tuning.Tuning(files, overrides))
    policy_file.save(out, policy)
    return dataclasses.replace(state, policy=policy)
