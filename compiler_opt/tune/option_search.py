"""The search for a whole build's options. Each is tried on top of the winners, by a real link."""

import dataclasses
import functools
import time
from collections.abc import Iterator
from concurrent import futures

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
        tried = {*state.policy.options.chosen, *state.policy.options.rejected}
        left = [s for s in _offered(self._builder, state.policy) if not tried.issuperset(s.words)]
        while left:
            recompiles = bool(natives) and not options.for_lld(left[0].words)
            cost, started = len(natives) if recompiles else 1, time.monotonic()
            is_late = started + seconds * recompiles > budget.deadline
            if is_late or self.compiles + cost > budget.compiles:
                return
            # An LTO link takes one core. The others try the next settings, in case this one loses.
            some = left[: 1 if natives else self._builder.executor.jobs()]
            with futures.ThreadPoolExecutor(len(some)) as pool:
                trials = [*pool.map(functools.partial(self._build, state, recompiles), some)]
            seconds = time.monotonic() - started if recompiles else seconds
            for trial in trials:
                if self.compiles + cost > budget.compiles:
                    return
                self.compiles += cost
                old, words = state.policy.options, left.pop(0).words
                if trial:
                    new = dataclasses.replace(old, chosen=(*old.chosen, *words))
                else:
                    new = dataclasses.replace(old, rejected=(*old.rejected, *words))
                state = trial or state
                policy = dataclasses.replace(state.policy, options=new)
                yield (state := dataclasses.replace(state, policy=policy))
                if trial:
                    break
        self.is_finished = True

    def _build(
        self, state: candidates.Candidate, recompiles: bool, setting: options.Setting
    ) -> candidates.Candidate | None:
        """Returns the build with a setting, if that is smaller and keeps the stack limit."""
        chosen = options.Options((*state.policy.options.chosen, *setting.words))
        policy = dataclasses.replace(state.policy, options=chosen)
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
