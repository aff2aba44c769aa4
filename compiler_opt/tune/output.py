"""The policy file that `tune` goes on from, and keeps up to date."""

import collections
import contextlib
import dataclasses
from collections.abc import Iterator, Set
from pathlib import Path

import filelock

from compiler_opt.builds import building
from compiler_opt.corpus import store
from compiler_opt.evaluate import staleness
from compiler_opt.policy import model, policy_file, tuning
from compiler_opt.support import console, errors
from compiler_opt.tune import candidates


@contextlib.contextmanager
def owning(out: Path) -> Iterator[None]:
    """Holds the file for this process alone."""
    real = out.resolve()
    path = real.with_name(f".{real.name}.lock")
    try:
        lock = filelock.FileLock(path).acquire(blocking=False)
    except filelock.Timeout:
        raise errors.InputError(
            f"{out}: another compiler-opt is tuning this policy. "
            "Wait for it, or give --out another file."
        ) from None
    with lock:
        try:
            yield
        finally:
            path.unlink(missing_ok=True)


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
    if not earlier.tuning or (earlier.network and networks[0] != networks[1]):
        raise refusal
    return excluding(earlier, (named or earlier).exclude)


def excluding(policy: model.Policy, more: model.Exclusions) -> model.Policy:
    """Returns the policy with more exclusions."""
    return dataclasses.replace(policy, exclude=policy.exclude | more)


class Writer:
    """Writes candidates to `out`, with what `policy` knew of the files that are absent for now.

    One that is larger than `floor` is not written, and that is in its place.
    """

    def __init__(
        self,
        out: Path,
        builder: building.Builder,
        floor: candidates.Candidate,
        policy: model.Policy,
        first: candidates.Candidate,
    ) -> None:
        self._out = out
        self._builder = builder
        self._floor = floor
        earlier = policy.tuning or tuning.Tuning()
        audit = staleness.Audit(policy, first.targets.values(), builder)
        self._absent = tuning.Tuning(
            {key: earlier.files[key] for key in audit.absent if audit.is_partial},
            {key: one for key, one in earlier.overrides.items() if audit.is_elsewhere(key)},
        )
        if names := ", ".join(sorted(audit.absent)):
            console.note(
                f"Keeping the tuning of {names}, which is not part of this run."
                if audit.is_partial
                else f"Dropping the tuning of {names}, which the project no longer compiles."
            )

    def save(
        self, state: candidates.Candidate, finished: Set[store.Module] = frozenset()
    ) -> candidates.Candidate:
        """Writes the policy of `state` without its idle overrides, and returns what was written."""
        absent = self._absent
        if state.size > self._floor.size and not absent.files:  # Its replay can lose a little.
            policy_file.save(self._out, self._floor.policy)
            return self._floor
        tuned, now = state.tuned, state.fingerprints()
        done = {tuned.key_of(e.trace.source) for e in state.episodes() if e.module in finished}
        facts = _link_facts(state)
        files = {
            key: tuning.File(
                file.uses_heuristic,
                now[key],
                key in done or (file.is_finished and file.fingerprint == now[key]),
                *facts.get(key, ()),
            )
            for key, file in tuned.files.items()
            if key in now
        }
        audit = staleness.Audit(state.policy, state.targets.values(), self._builder)
        # A shared function is here too, though its override may only answer in an absent file.
        useful = tuned.overrides.keys() - audit.stale().keys() if absent.files else audit.applied
        overrides = {key: override for key, override in tuned.overrides.items() if key in useful}
        whole = tuning.Tuning(absent.files | files, absent.overrides | overrides)
        if passes := state.policy.passes:
            stale = audit.stale_passes()
            fresh = {body: pick for body, pick in passes.overrides.items() if body not in stale}
            passes = dataclasses.replace(passes, overrides=fresh)
        policy = dataclasses.replace(state.policy, tuning=whole, passes=passes)
        policy_file.save(self._out, policy)
        return dataclasses.replace(state, policy=policy)


def _link_facts(state: candidates.Candidate) -> dict[str, tuple[str, str]]:
    """Returns `File.unshared` and `File.folded` for each file's key. LTO needs neither."""
    objects = {e.module: e for e in state.episodes() if e.module.lto == "none"}.values()
    copies = collections.Counter(name for one in objects for name in one.contents.functions)
    folded = set()
    for build in state.targets.values():
        twins = collections.Counter(function.body for function in build.functions.values())
        folded |= {name for name, function in build.functions.items() if twins[function.body] > 1}
    facts = {}
    for one in objects:
        functions = one.contents.functions.items()
        facts[state.tuned.key_of(one.trace.source)] = (
            tuning.checksums(
                f.symbol for name, f in functions if f.is_shared and copies[name] == 1
            ),
            tuning.checksums(f.symbol for name, f in functions if name in folded),
        )
    return facts
