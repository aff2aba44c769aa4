"""The settings of a run, and reading them from gin."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import gin

from compiler_opt.collect import credit, module_reward, rewards
from compiler_opt.inlining import stages
from compiler_opt.learn import base, cloning, networks, ppo  # noqa: F401  (Gin must know it.)
from compiler_opt.passes import Kind
from compiler_opt.policy import model
from compiler_opt.policy.roles import Role
from compiler_opt.support import errors, gin_config, validation

_CREDITS = (credit.Credit, credit.ProbeCredit, credit.LinkCredit, credit.EngineCredit)
_REWARDS = (*_CREDITS, module_reward.ModuleReward, module_reward.BestOfSeveral)

gin.register(model.Guard)


@gin.configurable
@dataclasses.dataclass(frozen=True)
class Training:
    """What a run learns, and from what.

    Attributes:
        warm_start: "heuristic" clones clang's heuristic, "random" starts from nothing, and
            "shipped", or the path of a policy, starts from that policy's weights. Someone
            else's SavedModel or TFLite model is cloned, as is the shipped policy if it does not
            have the `Architecture` that is asked for.
        decisions: The kinds of decision to learn, of "inlining" and "passes". By default they
            are those of the warm start.
        demonstrations: Tuned policies and LLVM's training logs, whose decisions are cloned first.
        algorithm: Goes on from the warm start; None stops after it.
        reward: How decisions are valued. None is `Credit`, or the kind of it that has settings.
        guard: The policy's guard, or None. A limit that is not set is the warm start's.
        exclude_functions: Patterns for functions to leave to clang, beside the warm start's.
        exclude_files: The same for source files.
        max_stack_growth: A candidate is passed over if it deepens an entry point's stack by more
            bytes than this. None is the default for the target.
        checks_stack: False passes over no candidate, for a policy that is meant for other code.
        roles: Who decides at some stages, as in {'full-compile': 'veto'}. At the others the
            network does, or has the veto that it had in the warm start.
        lto_modes: If given, each project is built in each of these ways, by the model link.
        link_is_plain: Your word that a link which is not known redirects no call, as `--wrap` does.
            The network then decides the calls of external functions too.
        held_out_fraction: The part of the modules that is never learned from.
        validation_projects: If given, these are held out instead, and alone judge candidates.
            Each is a name or a shell pattern.
        test_projects: These are neither learned from nor judge anything. The summary reports them.
        proves_roles: Whether the result is left to the heuristic for each processor and kind of
            LTO in which it has not made the validation projects smaller.
        steps_from: A run or a table, or a list of them, whose labels are learned from before any
            are collected.
        labels_where: Of those, only the rows with such values, as in {'processor': ['x86']}.
        updates_on_given_steps: How many iterations' worth of learning those labels get.
        rollback_margin: If a policy links larger than the best so far by more than this part of
            the heuristic's size, PPO goes on from the best one. None never goes back.
    """

    warm_start: str = "shipped"
    decisions: Sequence[Kind] = ()
    demonstrations: Sequence[str] = ()
    algorithm: base.Algorithm | None = None
    reward: rewards.Reward | None = None
    guard: model.Guard | None = None
    exclude_functions: Sequence[str] = ()
    exclude_files: Sequence[str] = ()
    max_stack_growth: validation.Count | None = None
    checks_stack: bool = True
    roles: Mapping[stages.AnyStage, Role] | None = None
    lto_modes: Sequence[stages.LtoMode] = ()
    link_is_plain: bool = False
    held_out_fraction: validation.Fraction = 0.15
    validation_projects: Sequence[str] = ()
    test_projects: Sequence[str] = ()
    proves_roles: bool = False
    steps_from: str | Sequence[str] | None = None
    labels_where: Mapping[str, Sequence[str | int]] | None = None
    updates_on_given_steps: int = 20
    rollback_margin: validation.Amount | None = 0.003

    def __post_init__(self) -> None:
        if self.proves_roles and not self.validation_projects:
            raise ValueError("Training.proves_roles needs Training.validation_projects.")
        if self.max_stack_growth is not None and not self.checks_stack:
            raise ValueError("--max_stack_growth needs Training.checks_stack=True.")
        if "link" in {r for stage, r in dict(self.roles or {}).items() if stage != "full-compile"}:
            raise ValueError("In Training.roles, only 'full-compile' can be left to the 'link'.")

    @property
    def given_labels(self) -> list[Path]:
        """The places that `steps_from` names."""
        names = [self.steps_from] if isinstance(self.steps_from, str) else self.steps_from or []
        return [Path(name) for name in names if name]

    @property
    def exclusions(self) -> model.Exclusions:
        """The code that these settings leave to clang."""
        return model.Exclusions(tuple(self.exclude_functions), tuple(self.exclude_files))

    def guarded(self, policy: model.Policy, start: model.Decider | None) -> model.Policy:
        """Returns `policy` with the guard, exclusions and roles of these settings on `start`'s."""
        guard, exclude, row = self.guard, self.exclusions, policy.roles["default"]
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
        for stage, role in (self.roles or {}).items():
            row = row.giving(role, stage)
        return dataclasses.replace(policy.with_row(row), guard=guard, exclude=exclude)


@gin.configurable
@dataclasses.dataclass(frozen=True)
class Schedule:
    """How a run spends its compiles. Work is in megabytes of bitcode, about 2 core-seconds each.

    Attributes:
        iterations: Stop after this many in all, if the time has not run out first.
        compiles: Or after this many training compiles in all.
        iteration_megabytes: The modules that an iteration learns from.
        target_megabytes: The most of those from one linked target. None is all.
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
    target_megabytes: float | None = None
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
    reward: rewards.Reward

    @classmethod
    def parse(cls, files: Sequence[str], bindings: Sequence[str], earlier: str = "") -> "Settings":
        """Configures gin: with the default or `earlier`, then the files, then the bindings."""
        gin_config.parse([], [], earlier or gin_config.read(str(gin_config.FOLDER / "default.gin")))
        before = {kind: _changed(kind) for kind in _REWARDS}
        gin_config.extend(files, bindings)

        def create() -> Settings:
            training, architecture = Training(), networks.Architecture()
            return cls(training, Schedule(), architecture, cloning.Cloning(), _reward(training))

        settings = validation.checked(create)
        used = type(settings.reward)
        for kind in _REWARDS:
            if kind is not used and (new := _changed(kind)) and new != before[kind]:
                raise errors.InputError(
                    f"The gin setting {kind.__name__}.{next(iter(new))} would do nothing, since "
                    f"the run's reward is {used.__name__}. Give the setting to that reward, or set "
                    f"Training.reward=@{kind.__name__}()."
                )
        return settings


def operative(guard: model.Guard | None, compiles: int | None) -> str:
    """Returns the settings that a run has used, with the guard and the budget that it came to."""
    for kind, values in (
        (model.Guard, vars(guard) if guard else {}),
        (Schedule, {"compiles": compiles}),
    ):
        for name, value in values.items():
            gin.bind_parameter(f"{kind.__name__}.{name}", value)
        if values:
            gin.get_configurable(kind)()
    return str(gin.operative_config_str())


def _changed(kind: Any) -> dict[str, object]:
    """Returns the settings of a class that are not its defaults."""
    return {n: value for n, value in gin.get_bindings(kind).items() if value != getattr(kind, n)}


def _reward(training: Training) -> rewards.Reward:
    if not isinstance(training.algorithm, rewards.Reward):
        return training.reward or next(filter(_changed, _CREDITS), credit.Credit)()
    if training.reward:
        name = type(training.algorithm).__name__
        raise ValueError(f"{name} brings a reward of its own. Set Training.reward=None.")
    return training.algorithm
