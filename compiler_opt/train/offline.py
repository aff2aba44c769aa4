"""Training from a table of labels alone, with no clang."""

import collections
import dataclasses
import zlib
from typing import Any

import numpy as np
import tensorflow as tf

from compiler_opt.labels import runs, table
from compiler_opt.oracle import kinds, pricing
from compiler_opt.policy import location, model, policy_file
from compiler_opt.support import errors, gin_config, storage
from compiler_opt.train import checkpoint, journal, record, splitting, summary, teaching, warm_start
from compiler_opt.train.settings import Settings, operative
from compiler_opt.train.trainer import Order

_SETTINGS_FOR_CODE = (
    "steps_from demonstrations test_projects proves_roles lto_modes link_is_plain".split()
)


@dataclasses.dataclass(frozen=True)
class Summary:
    """How learning from labels ended. A gain is in their bytes, against the heuristic's answers.

    Attributes:
        labels: How many it learned from.
        held_out_labels: How many others chose the best network. With none, the same ones did.
        start_gain: That of the policy which it began with.
        gain: That of the best.
        iterations: The updates that it made.
        saved_model: The exported model, unless only the plugin can run the policy.
    """

    labels: int
    held_out_labels: int
    start_gain: float
    gain: float
    iterations: int
    saved_model: str | None

    def to_json(self) -> dict[str, Any]:
        """Returns the summary as `train --json` prints it."""
        return dataclasses.asdict(self)


def train(order: Order) -> Summary:
    """Learns from the tables that are the order's inputs, and leaves the best policy."""
    run, seed, inputs = order.out.absolute(), order.seed or 0, order.setup.inputs
    if other := next((path for path in inputs if not runs.holds_labels(path)), None):
        raise errors.InputError(
            f"{other}: give either labels or code. To learn from labels and then from code, name "
            "the labels with --gin_param \"Training.steps_from='PATH'\"."
        )
    settings = Settings.parse(order.gin_files, order.gin_params)
    teachers, training = warm_start.open_teachers(settings), settings.training
    for name in _SETTINGS_FOR_CODE:
        if getattr(training, name):
            raise errors.InputError(f"Training.{name} needs code as the input, and not labels.")
    given = teaching.given(inputs, settings)
    kind = _kind(given, settings)
    taught, held_out = _split(_complete(table.of_kind(given, kind.name), kind), settings)
    judged = held_out if table.column(held_out, "bytes").any() else taught
    with storage.owning(run, record.MARKER, "run"), journal.logging_to(run) as log:
        if checkpoint.load(run):
            raise errors.InputError(f"{run}: this run trains on code. Give --out a new folder.")
        tf.random.set_seed(seed)
        random, seen = (
            np.random.default_rng(seed),
            table.observations(taught, table.feature_names(taught)),
        )
        seen = model.Observations(seen.names, random.permutation(seen.values))
        blank = model.Policy(origin=_origin(taught))
        surveys = {kind.name: lambda policy: (seen, _answers(kind, policy, seen))}
        best = warm_start.first_policy(settings, teachers, blank, surveys, random)
        gains = [_gain(kind, best, judged)]
        learner = teaching.start(settings, kind, best, {}, random)
        storage.write(run / gin_config.OPERATIVE_CONFIG, operative(best.guard, None))
        if learner:
            teaching.show(kind, learner, settings.reward, random, taught)
        while (
            learner and len(gains) <= training.updates_on_given_steps and not order.budget.is_late()
        ):
            metrics = learner.update()
            candidate = journal.learned(kind, learner, best, metrics["loss"])
            gains.append(_gain(kind, candidate, judged))
            best = candidate if gains[-1] > max(gains[:-1]) else best
            log.write(len(gains) - 1, "learner", {**metrics, "gain": gains[-1]})
        origin = dataclasses.replace(best.origin, beat_heuristic=max(gains) > 0)
        best = dataclasses.replace(best, origin=origin)
        policy_file.save(run / location.FILE_NAME, best)
        some = model.Observations(seen.names, seen.values[: summary.DECISIONS_TO_CHECK])
        folder = summary.export(run, best, some, _answers(kind, best, some))
        used, kept = (np.count_nonzero(table.column(one, "bytes")) for one in (taught, held_out))
        saved = str(folder) if folder else None
        result = Summary(used, kept, gains[0], max(gains), len(gains) - 1, saved)
        storage.write_json(run / summary.FILE_NAME, result.to_json())
    return result


def _kind(labels: table.Labels, settings: Settings) -> kinds.Kind:
    named = settings.training.decisions
    found = [name for name in pricing.KINDS if len(table.of_kind(labels, name))]
    if len(named) > 1 or not set(named) <= set(found):
        raise errors.InputError(
            f"These labels are of {' and '.join(found)}. Give --decisions one of those."
        )
    return pricing.KINDS[(named or found)[0]]


def _answers(kind: kinds.Kind, policy: model.Policy, seen: model.Observations) -> model.Booleans:
    decider = policy if kind.name == "inlining" else kind.network(policy)
    return decider.logits(seen) > 0 if decider else np.zeros(len(seen), bool)


def _complete(labels: table.Labels, kind: kinds.Kind) -> table.Labels:
    """Returns the labels with the heuristic's action as a feature too, as a compile gives it."""
    if not table.feature_names(labels) or labels["heuristic_action"].null_count:
        raise errors.InputError(
            "These labels lack features or the heuristic's action, by which a network is judged. "
            "Learn from them with Training.steps_from, and give code as the input."
        )
    others = [name for name in labels.column_names if name != kind.heuristic]
    return labels.select(others).append_column(kind.heuristic, labels["heuristic_action"])


def _split(labels: table.Labels, settings: Settings) -> tuple[table.Labels, table.Labels]:
    """Returns the labels to learn from, and those of the projects or modules that are held out."""
    projects, modules = (table.column(labels, name, "") for name in ("project", "module"))
    if patterns := settings.training.validation_projects:
        chosen = splitting.projects(set(projects), patterns, "validation_projects")
        is_held = np.isin(projects, list(chosen))
    else:
        names = projects + "/" + modules
        drawn = sorted(set(names), key=lambda name: zlib.crc32(name.encode()))
        count = min(round(settings.training.held_out_fraction * len(drawn)), len(drawn) - 1)
        is_held = np.isin(names, drawn[:count])
    return labels.filter(~is_held), labels.filter(is_held)


def _origin(labels: table.Labels) -> model.Origin:
    def usual(name: str, missing: str) -> Any:
        return collections.Counter(table.column(labels, name, missing)).most_common(1)[0][0]

    major, mode = usual("compiler", "0").partition(".")[0], usual("stage", "").partition("-")[0]
    lto = mode if mode in ("thin", "full") else "none"
    return model.Origin(int(major), usual("triple", ""), lto, level=usual("level", "size"))


def _gain(kind: kinds.Kind, policy: model.Policy, labels: table.Labels) -> float:
    """Returns the bytes by which the policy's answers beat the heuristic's."""
    won, default = (table.column(labels, name) != 0 for name in ("action", "heuristic_action"))
    answers = _answers(kind, policy, table.observations(labels, table.feature_names(labels)))
    return float(table.column(labels, "bytes") @ (1 * (answers == won) - (default == won)))
