"""The policy that a run starts from."""

import dataclasses
import json
from pathlib import Path

import numpy as np
import tensorflow as tf

from compiler_opt.analysis import profile
from compiler_opt.policy import loading, location, model, policy_file, roles
from compiler_opt.rewards import credit, training_log
from compiler_opt.support import console, errors, storage
from compiler_opt.train import checkpoint, collecting, splitting
from compiler_opt.train.settings import Settings

_DECISIONS_TO_CLONE = 60_000
_QUESTIONS_TO_A_MODEL = 10_000  # Someone else's model answers one at a time.

Demonstration = tuple[model.Observations, model.Booleans]


@dataclasses.dataclass(frozen=True)
class Teachers:
    """What a new run's settings name, opened.

    Attributes:
        start: The warm start. None stands for random weights, or for the shipped policy, which is
            chosen once the target is known.
        demonstrations: Recorded decisions, and policies whose decisions are still to be recorded.
        vocabulary: The text of the IR2Vec vocabulary, or "".
    """

    start: model.Decider | None
    demonstrations: list[Demonstration | model.Policy]
    vocabulary: str


def open_teachers(settings: Settings) -> Teachers:
    """Reads the files that the settings name, so that a bad one is refused at once."""
    name, architecture = settings.training.warm_start, settings.architecture
    start: model.Decider | None = model.HEURISTIC if name == "heuristic" else None
    if name not in ("heuristic", "random", "shipped"):
        start = loading.load(name)
    demonstrations: list[Demonstration | model.Policy] = [
        training_log.read(p) if training_log.is_log(p) else policy_file.load(location.resolve(p))
        for p in map(Path, settings.training.demonstrations)
    ]
    vocabulary = _vocabulary(Path(architecture.vocabulary)) if architecture.vocabulary else ""
    return Teachers(start, demonstrations, vocabulary)


def _vocabulary(path: Path) -> str:
    cure = "Name an IR2Vec vocabulary, such as LLVM's seedEmbeddingVocab75D.json."
    value = storage.read_json(path, cure, location.MAX_BYTES // 4)
    try:
        rows = [row for part in ("Opcodes", "Types", "Arguments") for row in value[part].values()]
        is_sound = np.array(rows, np.float64).ndim == 2
    except (AttributeError, KeyError, TypeError, ValueError):
        is_sound = False
    if not is_sound:
        raise errors.InputError(f"{path}: lacks Opcodes, Types and Arguments of one width. {cure}")
    return json.dumps(value, separators=(",", ":"))


def _survey(
    collector: collecting.Collector,
    policy: model.Policy,
    megabytes: float,
    random: np.random.Generator,
) -> Demonstration:
    """Compiles a sample with `policy`, and returns some of its decisions."""
    modules = collector.draw(megabytes, random)
    names: tuple[str, ...] = ()
    values, answers = [], []
    for trace in collector.survey(modules, policy):
        if trace.sites:
            rows = random.permutation(len(trace.sites))[: _DECISIONS_TO_CLONE // len(modules) + 1]
            names = trace.observations.names
            values.append(trace.observations.values[rows])
            answers.append(trace.inlined[rows])
    if not values:
        raise errors.InputError(
            f"There is nothing to learn: the modules, such as {collector.split.training[0].name}, "
            "hold no inlining decisions. Give code whose functions call others that are defined in "
            "the same source or its headers, built with optimisation and without -fno-inline."
        )
    order = random.permutation(sum(map(len, answers)))
    return model.Observations(names, np.concatenate(values)[order]), np.concatenate(answers)[order]


def begin(
    collector: collecting.Collector,
    settings: Settings,
    start: checkpoint.Checkpoint | Teachers,
    seed: int,
) -> checkpoint.Checkpoint:
    """Returns the state to learn from: that of a resumed run, or a new one."""
    builder, split, random = collector.builder, collector.split, np.random.default_rng(seed)
    if isinstance(start, checkpoint.Checkpoint):
        console.note(f"Resuming after iteration {start.iteration}.")
        tf.random.set_seed(seed + (start.iteration << 32))
        start.current = _resumed(start.current, settings, builder.origin.level)
        best = _resumed(start.best, settings, builder.origin.level)
        start.best = dataclasses.replace(best, guard=start.best.guard)  # As it was judged.
        _survey(collector, start.current, settings.schedule.survey_megabytes, random)
        return start
    tf.random.set_seed(seed)
    first = dataclasses.replace(
        _first_policy(collector, settings, start, random),
        roles=roles.everywhere("heuristic", *settings.training.heuristic_stages),
        profile=profile.of_modules(builder.clang, split.training, builder.executor),
    )
    return checkpoint.Checkpoint(first, first, list(map(splitting.key, split.held_out)))


def _resumed(policy: model.Policy, settings: Settings, level: model.Level) -> model.Policy:
    origin = dataclasses.replace(policy.origin, level=level)
    return settings.training.guarded(dataclasses.replace(policy, origin=origin), policy)


def _first_policy(
    collector: collecting.Collector,
    settings: Settings,
    teachers: Teachers,
    random: np.random.Generator,
) -> model.Policy:
    """Returns the first policy of a new run.

    It has the warm start's own weights if they fit the settings, and is otherwise its clone.
    Demonstrations, if there are any, are cloned in its place.
    """
    given, megabytes = teachers.start, settings.schedule.survey_megabytes
    first = model.Policy(origin=collector.builder.origin, vocabulary=teachers.vocabulary)
    is_named = settings.training.warm_start != "shipped"
    if not is_named:
        given = loading.load(None, settings.architecture.feature_set, first.origin.triple)
    first = settings.training.guarded(first, given)
    if isinstance(given, model.Policy) and given.network and not teachers.vocabulary:
        fits = is_named or settings.architecture.fits(given.network)
        if fits:
            first = dataclasses.replace(first, network=given.network, vocabulary=given.vocabulary)
    seen, _ = _survey(collector, first, megabytes, random)

    def lesson_of(teacher: model.Policy) -> Demonstration:
        here = dataclasses.replace(teacher, vocabulary=first.vocabulary, origin=first.origin)
        return _survey(collector, here, megabytes, random)

    lessons = [
        lesson_of(one) if isinstance(one, model.Policy) else one for one in teachers.demonstrations
    ]
    network = first.network
    if not network:
        names = settings.architecture.feature_names(seen.names)
        network = settings.architecture.create(names, seen.select(names), random)
        if given and not lessons:
            if not isinstance(given, model.Policy):
                seen = model.Observations(seen.names, seen.values[:_QUESTIONS_TO_A_MODEL])
            lessons = [(seen, given.logits(seen) > 0)]
    parts = [
        credit.Steps(asked.select(network.features), answers, np.ones(len(asked), "f4"))
        for asked, answers in lessons
    ]
    if parts:
        network = settings.cloning.fit(
            network, credit.concatenate(parts, len(network.features)), random
        )
    return dataclasses.replace(first, network=network)
