"""The policy that a run starts from."""

import dataclasses
import functools
import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np
import tensorflow as tf

from compiler_opt.analysis import profile
from compiler_opt.builds import building
from compiler_opt.collect import rewards, training_log
from compiler_opt.collect.collector import Collector
from compiler_opt.inlining import stages
from compiler_opt.oracle import kinds, pricing
from compiler_opt.passes import Kind, choices
from compiler_opt.policy import loading, location, model, policy_file
from compiler_opt.support import console, errors, storage
from compiler_opt.train import checkpoint, splitting
from compiler_opt.train.settings import Settings

_DECISIONS_TO_CLONE = 60_000
_DECISIONS_OF_A_MODULE = 2000
_QUESTIONS_TO_A_MODEL = 10_000  # Someone else's model answers one at a time.

Demonstration = tuple[model.Observations, model.Booleans]
Survey = Callable[[model.Policy], Demonstration]  # Gives some of a policy's decisions.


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

    def for_target(self, settings: Settings, triple: str) -> "Teachers":
        """Returns them with the shipped policy as the start, if the settings name that."""
        if self.start or settings.training.warm_start != "shipped":
            return self
        shipped = loading.load(None, settings.architecture.feature_set, triple)
        return dataclasses.replace(self, start=shipped)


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


def kinds_to_learn(
    settings: Settings, start: checkpoint.Checkpoint | Teachers, builder: building.Builder
) -> list[kinds.Kind]:
    """Returns the kinds of decision that the settings name, or else those that the start has."""
    named = settings.training.decisions
    if isinstance(start, checkpoint.Checkpoint):
        found = [name for name, kind in pricing.KINDS.items() if kind.network(start.current)]
        if named and set(named) != set(found):
            raise errors.InputError(
                f"This run learns {' and '.join(found)}. To learn other decisions, give --out a "
                "new folder, and name this run as Training.warm_start."
            )
    else:
        given, triple = (
            start.for_target(settings, builder.corpus.triple).start,
            builder.corpus.triple,
        )
        has_passes = (
            isinstance(given, model.Policy) and given.passes and given.passes.network(triple)
        )
        found = ["inlining", "passes"] if has_passes else ["inlining"]
    return [kind for name, kind in pricing.KINDS.items() if name in (named or found)]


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
    collector: Collector, policy: model.Policy, megabytes: float, random: np.random.Generator
) -> Demonstration:
    """Compiles a sample with `policy`, and returns some of its decisions."""
    kept = [
        trace.only(random.random(len(trace.sites)) * len(trace.sites) < _DECISIONS_OF_A_MODULE)
        for trace in collector.survey(policy, megabytes, random)
        if trace.sites
    ]
    if not kept and collector.kind.name == "passes":
        raise errors.InputError(
            f"There is nothing to learn: no function, as in {collector.modules[0].name}, may have "
            "other passes than clang's. docs/passes.md says which may. Give code that is built "
            "with -Os or -Oz, or give --decisions inlining."
        )
    if not kept:
        raise errors.InputError(
            f"There is nothing to learn: the modules, such as {collector.modules[0].name}, "
            "hold no inlining decisions. Give code whose functions call others that are defined in "
            "the same source or its headers, built with optimisation and without -fno-inline."
        )
    values = np.concatenate([trace.observations.values for trace in kept])
    order = random.permutation(len(values))[:_DECISIONS_TO_CLONE]
    answers = np.concatenate([trace.inlined for trace in kept])
    return model.Observations(kept[0].observations.names, values[order]), answers[order]


def begin(
    collectors: Sequence[Collector],
    split: splitting.Split,
    settings: Settings,
    start: checkpoint.Checkpoint | Teachers,
    seed: int,
) -> checkpoint.Checkpoint:
    """Returns the state to learn from: that of a resumed run, or a new one."""
    builder, random = collectors[0].builder, np.random.default_rng(seed)
    origin = builder.origin
    if len({(module.architecture, module.lto) for module in builder.corpus.modules}) > 1:
        origin = model.Origin(origin.llvm, level=origin.level)

    megabytes = settings.schedule.survey_megabytes
    surveys = {
        one.kind.name: functools.partial(_survey, one, megabytes=megabytes, random=random)
        for one in collectors
    }

    def resumed(policy: model.Policy) -> model.Policy:
        here = dataclasses.replace(policy.origin, level=origin.level)
        linked = builder.for_link(dataclasses.replace(policy, origin=here))
        return settings.training.guarded(linked, policy)

    if isinstance(start, checkpoint.Checkpoint):
        console.note(f"Resuming after iteration {start.iteration}.")
        tf.random.set_seed(seed + (start.iteration << 32))
        start.start, start.current = start.start and resumed(start.start), resumed(start.current)
        # With the guard that it was judged with, and the roles that are to be proven anew.
        best = dataclasses.replace(resumed(start.best), guard=start.best.guard)
        start.best = dataclasses.replace(best, roles=start.current.roles)
        if "inlining" in surveys:
            surveys["inlining"](start.current)
        return start
    tf.random.set_seed(seed)
    blank = builder.for_link(model.Policy(origin=origin))
    start = start.for_target(settings, origin.triple)
    first = dataclasses.replace(
        first_policy(settings, start, blank, surveys, random),
        profile=profile.of_modules(builder.clang, split.training, builder.executor),
    )
    held_out = list(map(splitting.key, split.held_out))
    given = _as_given(settings, start.start, first).only(surveys) if first.network else first
    return checkpoint.Checkpoint(given, first, first, held_out=held_out)


def _as_given(settings: Settings, given: model.Decider | None, first: model.Policy) -> model.Policy:
    """Returns the policy that the result must match: the warm start, if `first` lacks some of it.

    A first policy has no overrides, and its network decides at stages where the warm start's was
    not trusted to.
    """
    if not isinstance(given, model.Policy) or not first.origin.triple:
        return first
    own = given.with_row(given.row(first.origin.triple))
    own = settings.training.guarded(own, given)
    if not own.tuning and (own.network is not first.network or own.roles == first.roles):
        return first
    return dataclasses.replace(own, origin=first.origin, link=first.link, profile=first.profile)


def first_policy(
    settings: Settings,
    teachers: Teachers,
    blank: model.Policy,
    surveys: Mapping[Kind, Survey],
    random: np.random.Generator,
) -> model.Policy:
    """Fills in a new run's first policy, for the kinds of decision that have a survey."""
    given = teachers.for_target(settings, blank.origin.triple).start
    if "inlining" in surveys:
        first = _first_inliner(settings, teachers, blank, surveys["inlining"], random)
    else:
        first = settings.training.guarded(blank, given)
    if "passes" not in surveys:
        return first
    known = given.passes if isinstance(given, model.Policy) else None
    if settings.training.warm_start == "shipped":  # The one that can be exported has no passes.
        known = policy_file.load(location.shipped("extended")).passes
    network = known.guide(blank.origin.triple) if known else None
    if not network or not network.scale.any():  # A constant has nothing to learn with.
        seen, _ = surveys["passes"](dataclasses.replace(first, passes=model.Passes()))
        network = _choosing_nothing(settings, seen, random)
    return pricing.KINDS["passes"].with_network(first, network)


def _choosing_nothing(
    settings: Settings, seen: model.Observations, random: np.random.Generator
) -> model.Network:
    """Returns a network that gives every function clang's passes, and knows the choices `seen`."""
    unseen = {name for name in choices.FEATURES if not seen.column(name).any()}
    names = tuple(name for name in seen.names if name not in {*unseen, choices.DEFAULT_DECISION})
    network = settings.architecture.create(names, seen.select(names), random)
    *hidden, (weights, bias) = network.layers
    return dataclasses.replace(network, layers=(*hidden, (0 * weights, bias))).leaning(-0.5)


def _first_inliner(
    settings: Settings,
    teachers: Teachers,
    blank: model.Policy,
    survey: Survey,
    random: np.random.Generator,
) -> model.Policy:
    """Fills in the policy's inlining.

    It has the warm start's own weights if they fit the settings, and is otherwise its clone.
    Demonstrations, if there are any, are cloned in its place.
    """
    origin = blank.origin
    given = teachers.for_target(settings, origin.triple).start
    first = dataclasses.replace(blank, vocabulary=teachers.vocabulary)
    is_named = settings.training.warm_start != "shipped"
    if isinstance(given, model.Policy) and given.network:
        row = given.row(origin.triple)  # Where it left all to the heuristic, a run may do better.
        every: tuple[stages.AnyStage, ...] = ("no-lto", *stages.ALL)
        idle = [stage for stage in every if row.at(stage) == "heuristic"]
        first = first.with_row(row.giving("network", *idle))
        if not teachers.vocabulary and (is_named or settings.architecture.fits(given.network)):
            first = dataclasses.replace(first, network=given.network, vocabulary=given.vocabulary)
            origin = dataclasses.replace(origin, train_step=given.origin.train_step)
    first = settings.training.guarded(first, given)
    seen, _ = survey(first)
    lessons = [
        survey(
            dataclasses.replace(one, vocabulary=first.vocabulary, origin=origin, link=first.link)
        )
        if isinstance(one, model.Policy)
        else one
        for one in teachers.demonstrations
    ]
    network = first.network
    if not network:
        names = settings.architecture.feature_names(seen.names)
        network = settings.architecture.create(names, seen.select(names), random)
        if given and not lessons:
            most = _DECISIONS_TO_CLONE if isinstance(given, model.Policy) else _QUESTIONS_TO_A_MODEL
            seen = model.Observations(seen.names, seen.values[:most])
            lessons = [(seen, given.logits(seen) > 0)]
    parts = [
        rewards.Steps(asked.select(network.features), answers, np.ones(len(asked), "f4"))
        for asked, answers in lessons
    ]
    if parts:
        network = settings.cloning.fit(network, rewards.concatenate(parts), random)
        origin = dataclasses.replace(origin, train_step=settings.cloning.steps)
    return dataclasses.replace(first, network=network, origin=origin)
