"""The oracle, which answers: what is this flip worth in bytes?"""

import collections
import dataclasses
import hashlib
from collections.abc import Iterable, Mapping, Sequence

from compiler_opt.builds import building, memory
from compiler_opt.labels import store, table
from compiler_opt.oracle import flipping, inlining, kinds, means, measuring, passes, situations
from compiler_opt.support import storage

# A model link holds only some modules. With less of a target than this, it misjudges which shared
# functions survive, and the reckoning of shares over all modules does better.
_LEAST_PART_LINKED = 0.5

KINDS = {kind.name: kind for kind in (inlining.KIND, passes.KIND)}

Questions = Mapping[situations.Situation, Iterable[flipping.Flip]]


@dataclasses.dataclass
class Answers:
    """What the oracle found.

    Attributes:
        tried: The flips for which there was budget.
        effects: The growth of each flip; or of several, if it cannot be told whose it is.
        labels: The same, shared out among decisions.
        compiles: What it cost, or would have cost without the store.
        recalled: How many of the flips the store knew.
    """

    tried: list[flipping.Flip] = dataclasses.field(default_factory=list)
    effects: dict[tuple[flipping.Flip, ...], measuring.Growth] = dataclasses.field(
        default_factory=dict
    )
    labels: dict[situations.Situation, table.Labels] = dataclasses.field(default_factory=dict)
    compiles: int = 0
    recalled: int = 0

    def of(self, flip: flipping.Flip) -> measuring.Growth | None:
        """Returns a flip's own growth, if that is known."""
        return self.effects.get((flip,))


@dataclasses.dataclass(frozen=True)
class Oracle:
    """Prices flips of one kind of decision in one corpus, and keeps every answer in `known`."""

    builder: building.Builder
    known: store.Store = dataclasses.field(default_factory=store.Store)
    kind: kinds.Kind = inlining.KIND

    def cheapest(self, part_linked: float, by_engine: bool = True) -> tuple[means.Name, ...]:
        """Returns the cheapest means that are right here, in the order to try them.

        `part_linked` is how much of the largest target a model link would hold.
        """
        builder = self.builder
        if len(self.kind.ways) == 1:
            return tuple(self.kind.ways)
        if self.needs_link:  # There the engine is less exact.
            return ("link",)
        if builder.compiler.advisor.route == "channel":
            return ("compile",)
        knows_link = bool(builder.corpus.links or builder.link_command)
        if by_engine and (knows_link or part_linked >= _LEAST_PART_LINKED):
            return ("engine", "link")
        return ("link" if knows_link else "compile",)

    @property
    def needs_link(self) -> bool:
        """Whether the link makes the code, or shortens it as it does for RISC-V."""
        corpus, has_plugin = self.builder.corpus, self.builder.compiler.advisor.route == "plugin"
        return corpus.lto != "none" or (has_plugin and corpus.triple.startswith("riscv"))

    def ask(
        self, questions: Questions, by: Sequence[means.Name], budget: means.Allowance
    ) -> Answers:
        """Prices the first flips of each situation, as far as the budget goes.

        A situation of which one means tells nothing goes to the next. The answers are the same
        whether they come from the store or are measured now, so the store only saves time.
        """
        answers = Answers()
        left = {situation: list(flips) for situation, flips in questions.items()}
        for name in by:
            way = self.kind.ways[name](self.builder, budget)
            planned = {here: list(way.plan(here, flips)) for here, flips in left.items()}
            planned = {here: trials for here, trials in planned.items() if trials}
            contexts = {here: self._context(here, name) for here in planned}
            keys = {t: _key(contexts[here], t) for here, some in planned.items() for t in some}
            rows = {here: _by_trial(self.known.recall(contexts[here])) for here in planned}
            missing = [trial for trial, key in keys.items() if key not in rows[trial.situation]]
            outcomes = way.run(missing)
            for here, trials in planned.items():
                done = {trial: outcomes[trial] for trial in trials if trial in outcomes}
                new = self._labels(here, name, done, keys)
                self.known.add(contexts[here], new)
                found, before = rows[here] | _by_trial([new]), len(answers.effects)
                for trial in trials:
                    answers.tried += trial.flips
                    answers.recalled += len(trial.flips) * (keys[trial] in rows[here])
                    if keys[trial] in found:
                        answers.effects |= _effects(trial, found[keys[trial]])
                if len(answers.effects) > before:
                    answers.labels[here] = _gather(
                        found[keys[t]] for t in trials if keys[t] in found
                    )
                    del left[here]
            answers.compiles += len({one for trial in keys for one in trial.compiles})
            if budget.is_late():
                break
        return answers

    def _context(self, situation: situations.Situation, name: means.Name) -> str:
        policy = situation.policy
        if name == "engine":  # It goes by the answers that were given, whoever gave them.
            policy = dataclasses.replace(policy, network=None, tuning=None, passes=None)
        parts = (self.kind.name, name, self.builder.compiler.key, memory.policy_key(policy))
        return storage.digest(*parts, *situation.facts())

    def _labels(
        self,
        situation: situations.Situation,
        name: means.Name,
        outcomes: Mapping[means.Trial, means.Outcome],
        keys: Mapping[means.Trial, str],
    ) -> table.Labels:
        """Returns one or more labels for each flip, which also hold what its trial showed."""
        columns: dict[flipping.Flip, dict[str, object]] = {}
        growths: dict[int, dict[flipping.Flip, float]] = collections.defaultdict(dict)
        for trial, (effects, after) in outcomes.items():
            groups = {position: group for group in effects for position in group}
            for position, flip in enumerate(trial.flips):
                subject = _subject(situation, flip)
                columns[flip] = {"trial": keys[trial], "flip": position, "subject": subject}
                growths[id(after)][flip] = 0.0
                if group := groups.get(position):
                    growth, error = effects[group]
                    columns[flip] |= {"group": min(group), "growth": growth, "error": error}
                    growths[id(after)][flip] = growth * (len(group) == 1 and abs(growth) > error)
        lessons = [
            (lesson, columns[flip])
            for key, after in {id(one.after): one.after for one in outcomes.values()}.items()
            for flip, some in self.kind.lessons(situation, after, growths[key]).items()
            for lesson in some
        ]
        version = self.builder.clang.version
        return kinds.labels(self.kind, situation, lessons, means=name, compiler=version)


@dataclasses.dataclass
class _Rows:
    """The labels of one trial, which stand together in a table."""

    labels: table.Labels
    start: int
    results: list[tuple[int, int | None, float, float]]  # Each one's flip, group, growth and error.


def _by_trial(tables: Iterable[table.Labels]) -> dict[str, _Rows]:
    found: dict[str, _Rows] = {}
    for labels in tables:
        names = ("trial", "flip", "group", "growth", "error")
        own: dict[str, _Rows] = {}
        for row, one in enumerate(zip(*(labels[name].to_pylist() for name in names), strict=True)):
            own.setdefault(one[0], _Rows(labels, row, [])).results.append(one[1:])
        found |= own
    return found


def _gather(parts: Iterable[_Rows]) -> table.Labels:
    """Returns the rows of some trials as one table, in their order."""
    offsets: dict[int, int] = {}
    tables: list[table.Labels] = []
    rows: list[int] = []
    for part in parts:
        if id(part.labels) not in offsets:
            offsets[id(part.labels)] = sum(map(len, tables))
            tables.append(part.labels)
        start = offsets[id(part.labels)] + part.start
        rows += range(start, start + len(part.results))
    return table.join(tables).take(rows)


def _effects(trial: means.Trial, rows: _Rows) -> dict[tuple[flipping.Flip, ...], measuring.Growth]:
    groups = collections.defaultdict(list)
    for position, group, growth, error in dict.fromkeys(rows.results):
        if group is not None:
            groups[group, measuring.Growth(growth, error)].append(trial.flips[position])
    return {tuple(flips): growth for (_, growth), flips in groups.items()}


def _key(context: str, trial: means.Trial) -> str:
    return storage.digest(context, repr(([flip.answers for flip in trial.flips], trial.detail)))


def _subject(situation: situations.Situation, flip: flipping.Flip) -> int:
    """Returns a number for the calls of a flip, which is the same in every context."""
    name = repr((situation.scope, *next(iter(flip.answers)), *list(flip.answers)[1:]))
    return 1 + int(hashlib.blake2b(name.encode(), digest_size=7).hexdigest(), 16)
