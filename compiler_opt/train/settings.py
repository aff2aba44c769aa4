"""The settings of a run, and reading them from gin."""

import dataclasses
from collections.abc import Sequence

import gin

from compiler_opt.inlining import stages
from compiler_opt.learn import base, cloning, networks, ppo  # noqa: F401  (Gin must know them.)
from compiler_opt.policy import model
from compiler_opt.rewards import credit, module_reward, probe_credit  # noqa: F401
from compiler_opt.support import gin_config, validation

_GIN_MODULE = "compiler_opt.runs.settings"  # A gin file may spell out this released name.

gin.register(model.Guard)


@gin.configurable(module=_GIN_MODULE)
@dataclasses.dataclass(frozen=True)
class Training:
    """What a run learns, and from what.

    Attributes:
        warm_start: "heuristic" clones clang's heuristic, "random" starts from nothing, and
            "shipped", or the path of a policy, starts from that policy's weights. Someone
            else's SavedModel or TFLite model is cloned, as is the shipped policy if it does not
            have the `Architecture` that is asked for.
        demonstrations: Tuned policies and LLVM's training logs, whose decisions are cloned first.
        algorithm: Goes on from the warm start; None stops after it.
        reward: How decisions are valued. None takes the one that suits the build.
        guard: The policy's guard, or None. A limit that is not set is the warm start's.
        exclude_functions: Patterns for functions to leave to clang, beside the warm start's.
        exclude_files: The same for source files.
        max_stack_growth: A candidate is passed over if it deepens an entry point's stack by more
            bytes than this. None is the default for the target.
        heuristic_stages: The steps of an LTO build that the policy leaves to the heuristic.
        held_out_fraction: The part of the modules that is never learned from.
        validation_projects: If given, these are held out instead, and alone judge candidates.
        steps_from: Another run, whose measured steps are learned from before any are collected.
        updates_on_given_steps: How many iterations' worth of learning those steps get.
        rollback_margin: If a policy links larger than the best so far by more than this part of
            the heuristic's size, PPO goes on from the best one. None never goes back.
    """

    warm_start: str = "shipped"
    demonstrations: Sequence[str] = ()
    algorithm: base.Algorithm | None = None
    reward: credit.Reward | None = None
    guard: model.Guard | None = None
    exclude_functions: Sequence[str] = ()
    exclude_files: Sequence[str] = ()
    max_stack_growth: validation.Count | None = None
    heuristic_stages: Sequence[stages.Stage] = ()
    held_out_fraction: validation.Fraction = 0.15
    validation_projects: Sequence[str] = ()
    steps_from: str | None = None
    updates_on_given_steps: int = 20
    rollback_margin: validation.Amount | None = 0.003

    def guarded(self, policy: model.Policy, start: model.Decider | None) -> model.Policy:
        """Returns `policy` with the guard and exclusions of these settings on top of `start`'s."""
        guard = self.guard
        exclude = model.Exclusions(tuple(self.exclude_functions), tuple(self.exclude_files))
        if isinstance(start, model.Policy):
            exclude = start.exclude | exclude
            if guard and start.guard:
                named = gin.get_bindings(model.Guard)
                kept = {
                    name: limit
                    for name, limit in vars(start.guard).items()
                    if name not in named and getattr(guard, name) == getattr(model.Guard, name)
                }
                guard = dataclasses.replace(guard, **kept)
        if guard and self.max_stack_growth is not None:
            guard = guard.within(self.max_stack_growth)
        return dataclasses.replace(policy, guard=guard, exclude=exclude)


@gin.configurable(module=_GIN_MODULE)
@dataclasses.dataclass(frozen=True)
class Schedule:
    """How a run spends its compiles. Work is in megabytes of bitcode, about 2 core-seconds each.

    Attributes:
        iterations: Stop after this many in all, if the time has not run out first.
        compiles: Or after this many training compiles, to compare learners at equal cost.
        iteration_megabytes: The modules that an iteration learns from.
        survey_megabytes: The modules that are compiled first, to clone the heuristic from, and to
            see which code they share.
        judging_megabytes: The modules that are linked to judge a candidate.
        judging_fraction: Candidates are judged rarely enough to take about this part of the work.
        max_module_megabytes: Larger modules are left out, as one would stall an iteration.
        compile_timeout: Seconds after which a compile is killed and its module set aside.
    """

    iterations: validation.Count | None = None
    compiles: validation.Count | None = None
    iteration_megabytes: float = 3.0
    survey_megabytes: float = 8.0
    judging_megabytes: float = 8.0
    judging_fraction: validation.Fraction = 0.25
    max_module_megabytes: float = 4.0
    compile_timeout: float = 60.0


@dataclasses.dataclass(frozen=True)
class Settings:
    """Everything that gin sets."""

    training: Training
    schedule: Schedule
    architecture: networks.Architecture
    cloning: cloning.Cloning

    @classmethod
    def parse(cls, files: Sequence[str], bindings: Sequence[str], earlier: str = "") -> "Settings":
        """Configures gin: with the default or `earlier`, then the files, then the bindings."""
        first = earlier or (gin_config.FOLDER / "default.gin").read_text()
        gin_config.parse(files, bindings, first)
        return validation.checked(
            lambda: cls(Training(), Schedule(), networks.Architecture(), cloning.Cloning())
        )
