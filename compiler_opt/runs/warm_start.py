"""The policy that a run starts from."""

import numpy as np

from compiler_opt import errors
from compiler_opt.collect import credit
from compiler_opt.export import runners
from compiler_opt.policy import file as policy_file
from compiler_opt.policy import location, model
from compiler_opt.runs import settings as settings_lib
from compiler_opt.runs import workload as workload_lib

_DECISIONS_TO_CLONE = 60_000
_QUESTIONS_TO_A_MODEL = 10_000  # Someone else's model answers one at a time.


def teacher(settings: settings_lib.Settings) -> model.Decider | None:
    """Opens what `Training.warm_start` names; None stands for random weights."""
    name = settings.training.warm_start
    if name in ("heuristic", "random"):
        return model.HEURISTIC if name == "heuristic" else None
    feature_set = "extended" if settings.architecture.features == "extended" else "llvm"
    path = location.resolve(None if name == "shipped" else name, feature_set)
    return runners.load(path) if location.is_foreign(path) else policy_file.load(path)


def survey(
    workload: workload_lib.Workload,
    policy: model.Policy,
    megabytes: float,
    random: np.random.Generator,
) -> model.Observations:
    """Compiles a sample with `policy`, and returns some of what it was asked."""
    modules = workload.draw(megabytes, random)
    names: tuple[str, ...] = ()
    parts = []
    for trace in workload.survey(modules, policy):
        if trace.sites:
            rows = random.permutation(len(trace.sites))[: _DECISIONS_TO_CLONE // len(modules) + 1]
            names = trace.observations.names
            parts.append(trace.observations.values[rows])
    if not parts:
        raise errors.InputError(
            f"There is nothing to learn: the modules, such as {workload.training[0].name}, hold no "
            "inlining decisions. Give code whose functions call others that are defined in the "
            "same source or its headers, built with optimisation and without -fno-inline."
        )
    return model.Observations(names, random.permutation(np.concatenate(parts)))


def create(
    workload: workload_lib.Workload,
    settings: settings_lib.Settings,
    given: model.Decider | None,
    random: np.random.Generator,
) -> model.Policy:
    """Returns the first policy of a new run: the one `given` if it has weights, else its clone."""
    guard, megabytes = settings.training.guard, settings.schedule.survey_megabytes
    if isinstance(given, model.Policy) and given.network:
        policy = model.Policy(given.network, guard)
        survey(workload, policy, megabytes, random)
        return policy
    seen = survey(workload, model.HEURISTIC, megabytes, random)
    names = settings.architecture.feature_names(seen.names)
    network = settings.architecture.create(names, seen.select(names), random)
    if given:
        if not isinstance(given, model.Policy):
            seen = model.Observations(seen.names, seen.values[:_QUESTIONS_TO_A_MODEL])
        answers = credit.Steps(seen.select(names), given.logits(seen) > 0, np.ones(len(seen), "f4"))
        network = settings.cloning.fit(network, answers, random)
    return model.Policy(network, guard)
