"""The search for a whole build's options. Each is tried on top of the winners, by a real link."""

import dataclasses
import time
from collections.abc import Iterator

from compiler_opt.builds import building, stacks
from compiler_opt.policy import model, options
from compiler_opt.support.budget import Budget
from compiler_opt.tune import candidates, stack_limit


def fitted(builder: building.Builder, policy: model.Policy) -> model.Policy:
    """Returns the policy without the options that no longer suit the build."""
    known = {word for setting in _offered(builder, policy) for word in setting.words}
    chosen = tuple(word for word in policy.options.chosen if word in known)
    return dataclasses.replace(policy, options=dataclasses.replace(policy.options, chosen=chosen))


class OptionSearch:
    """See `tuner.Phase`."""

    def __init__(self, builder: building.Builder, gauge: stacks.Gauge) -> None:
        self.compiles = 0
        self.is_finished = False
        self._builder, self._gauge = builder, gauge

    def run(self, state: candidates.Candidate, budget: Budget) -> Iterator[candidates.Candidate]:
        """See `Phase.run`."""
        self.compiles, self.is_finished = 0, False
        natives = {one.module for one in state.episodes() if one.module.lto == "none"}
        seconds = self._builder.baseline_seconds * len(natives) / len(self._builder.corpus.modules)
        for setting in _offered(self._builder, state.policy):
            old = state.policy.options
            if set(setting.words) <= {*old.chosen, *old.rejected}:
                continue
            recompiles = bool(natives) and not options.for_lld(setting.words)
            cost = len(natives) if recompiles else 1
            started = time.monotonic()
            is_late = started + seconds * recompiles > budget.deadline
            if is_late or self.compiles + cost > budget.compiles:
                return
            new = dataclasses.replace(old, chosen=(*old.chosen, *setting.words))
            trial = self._build(state, dataclasses.replace(state.policy, options=new), recompiles)
            self.compiles += cost
            seconds = time.monotonic() - started if recompiles else seconds
            new = dataclasses.replace(old, rejected=(*old.rejected, *setting.words))
            without = dataclasses.replace(state.policy, options=new)
            state = trial or dataclasses.replace(state, policy=without)
            yield state
        self.is_finished = True

    def _build(
        self, state: candidates.Candidate, policy: model.Policy, recompiles: bool
    ) -> candidates.Candidate | None:
        """Returns the build with `policy`, if that is smaller and keeps the stack limit."""
        again = {e.trace.source for e in state.episodes() if recompiles and e.module.lto == "none"}
        trial = candidates.build(self._builder, policy, state, lambda trace: trace.source in again)
        if not trial or trial.size >= state.size:
            return None
        return None if stack_limit.culprits(self._builder, self._gauge, trial) else trial


def _offered(builder: building.Builder, policy: model.Policy) -> Iterator[options.Setting]:
    """Yields the settings that can reach this build, and overrule none of its own."""
    linkers, modules = builder.baseline.values(), builder.corpus.modules
    modes = {module.lto for module in modules}
    reaches_code = "none" in modes or any(linker.takes_plugin for linker in linkers)
    # ThinLTO's switches reach every module, whatever it was compiled for.
    is_mixed = "thin" in modes and any({"-Os", "-Oz"}.isdisjoint(m.flags) for m in modules)
    takes_switches = not is_mixed and ("none" in modes or not policy.exclude)
    here = {modules[0].architecture, *({options.STRICT} & {*modules[0].flags})}
    for setting in options.SETTINGS:
        if words := options.for_lld(setting.words):
            fits = any(one.is_lld for one in linkers) and all(one.allows(*words) for one in linkers)
        else:
            fits = reaches_code and (takes_switches or not setting.text.startswith("-"))
        is_here = not setting.architectures or not here.isdisjoint(setting.architectures)
        if fits and is_here and ("thin" in modes or not setting.is_for_thin):
            yield setting
