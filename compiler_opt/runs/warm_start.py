"""The policy that a run starts from."""

import numpy as np

from compiler_opt import errors
from compiler_opt.collect import credit
from compiler_opt.policy import file as policy_file
from compiler_opt.policy import location, model
from compiler_opt.runs import settings as settings_lib
from compiler_opt.runs import workload as workload_lib

_DECISIONS_TO_CLONE = 60_000


def given_network(settings: settings_lib.Settings) -> model.Network | None:
    """Returns the weights that the settings name, if they name any."""
    name = settings.training.warm_start
    if name in ("heuristic", "random"):
        return None
    feature_set = "extended" if settings.architecture.features == "extended" else "llvm"
    path = location.resolve(None if name == "shipped" else name, feature_set)
    if network := policy_file.load(path).network:
        return network
    raise errors.InputError(f"{path}: has no network. Set Training.warm_start to 'heuristic'.")


def survey(
    workload: workload_lib.Workload,
    settings: settings_lib.Settings,
    teacher: model.Policy,
    random: np.random.Generator,
) -> tuple[tuple[str, ...], credit.Steps]:
    """Compiles a sample with `teacher`. Returns the features to read, and some of its decisions."""
    modules = workload.draw(settings.schedule.survey_megabytes, random)
    names: tuple[str, ...] = ()
    parts = []
    for trace in workload.survey(modules, teacher):
        if trace.sites:
            names = names or settings.architecture.feature_names(trace.observations.names)
            rows = random.permutation(len(trace.sites))[: _DECISIONS_TO_CLONE // len(modules) + 1]
            parts.append(credit.demonstration(trace, names).take(rows))
    if not parts:
        raise errors.InputError(
            f"There is nothing to learn: {len(modules)} modules, such as {modules[0].bitcode}, hold "
            "no inlining decisions. Give code whose functions call others defined in the same "
            "source or its headers, built without -fno-inline."
        )
    return names, credit.concatenate(parts, len(names))


def create(
    workload: workload_lib.Workload, settings: settings_lib.Settings, random: np.random.Generator
) -> model.Policy:
    """Returns the first policy of a new run."""
    guard = settings.training.guard
    if network := given_network(settings):
        survey(workload, settings, model.Policy(network, guard), random)
        return model.Policy(network, guard)
    names, demonstrations = survey(workload, settings, model.HEURISTIC, random)
    network = settings.architecture.create(names, demonstrations.observations, random)
    if settings.training.warm_start == "heuristic":
        network = settings.cloning.fit(network, demonstrations, random)
    return model.Policy(network, guard)
