"""Where a search starts: each module from the better of policy and heuristic."""

import dataclasses
import time

from compiler_opt.advisor import advice
from compiler_opt.builds import building, stacks
from compiler_opt.corpus import store
from compiler_opt.inlining import stages
from compiler_opt.policy import model, options, roles, tuning
from compiler_opt.support import console, errors
from compiler_opt.tune import candidates, stack_limit


def choose(
    builder: building.Builder,
    policy: model.Policy,
    deadline: float,
    gauge: stacks.Gauge,
    inlines: bool = True,
) -> candidates.Candidate:
    """Builds the project with `policy`. If it `inlines`, improves that by whole files or stages."""
    earlier = policy.tuning or tuning.Tuning()
    first, heuristic = dataclasses.replace(policy, tuning=earlier), candidates.heuristic(builder)
    idle = policy.passes and model.Passes(is_alone=policy.passes.is_alone)
    state = candidates.build(builder, first, heuristic, lambda _: True)
    if not state and not builder.faults.as_list():  # As when it outgrows the flash.
        console.note("The project does not link with the policy. Starting from the heuristic.")
        first = dataclasses.replace(
            _not_waiting(first),
            network=None,
            tuning=tuning.Tuning(earlier.files),
            passes=idle,
            options=options.Options(),
        )
    state = state or _build(builder, first, heuristic, None)
    state = _with_file_keys(builder, state)
    most = heuristic.size
    if inlines and (not policy.tuning or state.size > most):
        if modes := {module.lto for module in builder.corpus.modules} - {"none"}:
            waiting = _waiting(builder, state) if modes == {"full"} else None
            if waiting and waiting.size <= min(state.size, most):
                state = waiting
            else:
                state = _best_stages(builder, _eager(builder, state), sorted(modes))
        elif state.policy.network:
            better = _better_with_heuristic(builder, state, deadline)
            state = _with_heuristic_in(builder, state, better)
    if (sound := stack_limit.repaired(builder, gauge, state)) and sound.size <= most:
        return sound
    if not sound:
        console.note("The policy exceeds --max_stack_growth. Starting from the heuristic.")
    plain = dataclasses.replace(
        state.policy,
        tuning=tuning.Tuning(state.tuned.files),
        roles=roles.everywhere("heuristic", *stages.ALL),
        passes=idle,
        options=options.Options(),
    )
    everything = {episode.trace.source for episode in state.episodes()}
    return _with_heuristic_in(builder, dataclasses.replace(state, policy=plain), everything)


def _build(
    builder: building.Builder,
    policy: model.Policy,
    old: candidates.Candidate,
    sources: set[str] | None,
) -> candidates.Candidate:
    """Builds with `policy`, compiling again only `sources`, or for None all."""
    state = candidates.build(
        builder, policy, old, lambda trace: sources is None or trace.source in sources
    )
    if not state:
        causes = [f"{f.module}: {f.reason}\n  {f.command}" for f in builder.faults.as_list()]
        raise errors.Error(
            "The project does not build with the policy, so it cannot be tuned. "
            + (causes[-1] if causes else "The link failed; `compiler-opt evaluate` says why.")
        )
    return state


def _with_file_keys(builder: building.Builder, state: candidates.Candidate) -> candidates.Candidate:
    """Gives every source its own entry in the policy, keeping what is known of it."""
    old = state.tuned
    keys = {e.trace.source: old.key_of(e.trace.source) for e in state.episodes() if e.trace.source}
    taken = set(keys.values())
    files = {key: file for key, file in old.files.items() if key not in taken}  # Absent ones.
    if len(taken) < len(keys):
        keys = tuning.file_keys(keys)
    files |= {key: old.files.get(old.key_of(path), tuning.File()) for path, key in keys.items()}
    policy = dataclasses.replace(state.policy, tuning=tuning.Tuning(files, old.overrides))
    renamed = {path for path, key in keys.items() if old.key_of(path) != key}
    if not renamed:
        return dataclasses.replace(state, policy=policy)
    return _build(builder, policy, state, renamed)


def _with_heuristic_in(
    builder: building.Builder, state: candidates.Candidate, sources: set[str]
) -> candidates.Candidate:
    keys = set(map(state.tuned.key_of, sources))
    files = {
        key: dataclasses.replace(file, uses_heuristic=file.uses_heuristic or key in keys)
        for key, file in state.tuned.files.items()
    }
    policy = dataclasses.replace(state.policy, tuning=tuning.Tuning(files, state.tuned.overrides))
    return _build(builder, policy, state, sources)


def _better_with_heuristic(
    builder: building.Builder, state: candidates.Candidate, deadline: float
) -> set[str]:
    """Swaps in the heuristic's objects one by one, and returns the sources where that helped."""

    request = advice.Request(state.policy)

    def search(target: store.Target) -> set[str]:
        linker, best, sources = builder.baseline[target], state.targets[target], set()
        ours, theirs = best.episodes, linker.first.episodes
        for module in sorted(ours, key=lambda m: theirs[m].contents.size - ours[m].contents.size):
            if ours[module].data != theirs[module].data and time.monotonic() < deadline:
                trial = linker.link({**best.episodes, module: theirs[module]}, request)
                if trial.sizes.linked < best.sizes.linked:
                    best = trial
                    sources.add(ours[module].trace.source)
        return sources

    results = builder.executor.map(search, state.targets)
    return {source for result in results if isinstance(result, set) for source in result}


def _waiting(builder: building.Builder, state: candidates.Candidate) -> candidates.Candidate | None:
    """Under full LTO, has the network decide every call at the link, if the plugin gets there."""
    if not all(linker.takes_plugin for linker in builder.baseline.values()):
        return None
    row = state.policy.roles["default"]
    if row.full_compile == "link":
        return state
    policy = state.policy.with_row(
        row.giving("link", "full-compile").giving("network", "full-link")
    )
    return candidates.build(builder, policy, state, lambda _: True)


def _not_waiting(policy: model.Policy) -> model.Policy:
    row = policy.roles["default"]
    if row.full_compile != "link":
        return policy
    return policy.with_row(row.giving(row.cannot_wait, "full-compile"))


def _eager(builder: building.Builder, state: candidates.Candidate) -> candidates.Candidate:
    """Has the compiles inline as usual."""
    policy = _not_waiting(state.policy)
    if policy is state.policy or builder.corpus.lto != "full":
        return state
    return candidates.build(builder, policy, state, lambda _: True) or state


def _best_stages(
    builder: building.Builder, state: candidates.Candidate, modes: list[stages.LtoMode]
) -> candidates.Candidate:
    """Under LTO, tries network and heuristic at each of the two stages."""

    def toggled(old: candidates.Candidate, phase: stages.Phase) -> candidates.Candidate:
        row = old.policy.roles["default"]
        row = dataclasses.replace(
            row, early_inliner=row.early_inliner or row.full_compile == "veto"
        )
        for stage in {found for mode in modes if (found := stages.stage(mode, phase))}:
            row = row.giving("network" if row.at(stage) == "heuristic" else "heuristic", stage)
        policy = old.policy.with_row(row)
        return candidates.build(builder, policy, old, lambda _: phase == "compile") or old

    options = [state, toggled(state, "compile")]
    return min([*options, *(toggled(one, "link") for one in options)], key=lambda one: one.size)
