"""The end of a run: export, a last check, and the figures to report."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from compiler_opt.advisor import advice, deploy
from compiler_opt.builds import building, compare, diagnosis, episodes, faults, linking
from compiler_opt.collect import sampling
from compiler_opt.corpus import store
from compiler_opt.export import rules, saved_model, verify
from compiler_opt.inlining import stages
from compiler_opt.policy import location, model, policy_file, roles
from compiler_opt.support import console, storage
from compiler_opt.train import checkpoint, judging, splitting

FILE_NAME = "summary.json"
SAVED_POLICY = "saved_policy"
DECISIONS_TO_CHECK = 1000

_TRAINED_MEGABYTES_TO_REPORT = 3.0


class Part(compare.Comparison):
    """Some modules, whose saving is set against their own part of each binary.

    That part is the same as their part of the objects.
    """

    @property
    def baseline(self) -> linking.Sizes:
        """Their part of the total with clang's heuristic."""
        return self._own(super().baseline)

    @property
    def policy(self) -> linking.Sizes:
        """That, and all that the policy changed."""
        return self._own(super().policy)

    def by_project(self) -> dict[str, compare.Comparison]:
        """Splits it by project."""
        return {
            n: dataclasses.replace(self, rows=one.rows) for n, one in super().by_project().items()
        }

    def _own(self, total: linking.Sizes) -> linking.Sizes:
        sizes = np.array(dataclasses.astuple(total))
        for row in self.rows:
            made = {module: one.contents.size for module, one in row.baseline.episodes.items()}
            others = sum(
                size for module, size in made.items() if module not in (self.sample or made)
            )
            whole = np.array(dataclasses.astuple(row.baseline.sizes))
            sizes -= whole * others // max(sum(made.values()), 1)
        return linking.Sizes(*sizes.tolist())


@dataclasses.dataclass(frozen=True)
class Summary:
    """How a run ended.

    Attributes:
        state: Its policies and counts.
        judged: The best policy on the modules that chose it.
        whole: The same on all modules, if those were only a sample and the run was not stopped.
        start_ratio: The linked size of the `judged` modules with the policy that it began with.
        trained_on: The best policy on modules that it learned from, apart from the others.
        held_out: On modules that it never learned from, likewise.
        test: On the projects that chose nothing.
        test_start: The policy that it began with, on those.
        proofs: Where the best policy may act, if that was to be proven.
        corpus_modules: How many modules there are in all.
        saved_model: The exported model, unless only the plugin can run the policy.
        checked_decisions: On how many recorded decisions all forms of the policy agreed.
        overruled_decisions: On how many more a rule of the exported model gave clang's own answer.
        set_aside: The modules that failed to compile.
        interrupted: Whether the user stopped it.
        flag: Makes clang use the policy; "" if only the channel works here.
    """

    state: checkpoint.Checkpoint
    judged: compare.Comparison
    whole: compare.Comparison | None
    start_ratio: float
    trained_on: compare.Comparison
    held_out: compare.Comparison
    test: compare.Comparison
    test_start: compare.Comparison
    proofs: list[judging.Proof]
    corpus_modules: int
    saved_model: Path | None
    checked_decisions: int
    overruled_decisions: int
    set_aside: list[faults.Fault]
    interrupted: bool
    flag: str

    @property
    def beats_heuristic(self) -> bool:
        """Whether the best policy is worth using."""
        return (self.whole or self.judged).mean_linked_vs_heuristic < 1

    @property
    def is_idle(self) -> bool:
        """Whether the best policy leaves every decision to the heuristic."""
        return all(row == roles.IDLE for row in self.state.best.roles.values())

    @property
    def beats_start(self) -> bool:
        """Whether training added anything."""
        return self.judged.mean_linked_vs_heuristic < self.start_ratio

    def to_json(self) -> dict[str, Any]:
        """Returns the summary as `train --json` prints it."""
        return {
            **self.judged.to_json(),
            "whole": self.whole and self.whole.to_json(),
            "beats_heuristic": self.beats_heuristic,
            "start_vs_heuristic": self.start_ratio,
            "beats_start": self.beats_start,
            "trained_on": self.trained_on.to_json(),
            "held_out": self.held_out.to_json(),
            "test": self.test.to_json(),
            "test_start": self.test_start.to_json(),
            "proofs": [proof._asdict() for proof in self.proofs],
            "corpus_modules": self.corpus_modules,
            "iterations": self.state.iteration,
            "compiles": self.state.compiles,
            "steps": self.state.steps,
            "seconds": self.state.seconds,
            "seconds_by_phase": self.state.seconds_by_phase,
            "history": [dataclasses.asdict(judgement) for judgement in self.state.history],
            "saved_model": self.saved_model and str(self.saved_model),
            "checked_decisions": self.checked_decisions,
            "overruled_decisions": self.overruled_decisions,
            "set_aside": [dataclasses.asdict(fault) for fault in self.set_aside],
            "interrupted": self.interrupted,
            "flag": self.flag,
        }


def export(
    run: Path, policy: model.Policy, seen: model.Observations, answers: model.Booleans
) -> Path | None:
    """Has TF-Agents' policy saver export a policy, if LLVM can run it, and checks its answers."""
    if policy.passes and not policy.network:  # LLVM has no place for a model of passes.
        return None
    policy = policy.only(["inlining"])
    if policy.feature_set != "llvm":
        verify.check(policy, seen, answers, None)
        return None
    with storage.replacing(run / SAVED_POLICY) as draft:
        saved_model.write(policy, draft)
        verify.check(policy, seen, answers, draft)
    return run / SAVED_POLICY


def conclude(
    run: Path,
    state: checkpoint.Checkpoint,
    builder: building.Builder,
    split: splitting.Split,
    judge: judging.Judge,
    interrupted: bool,
) -> Summary:
    """Exports the best policy and checks the export. An interrupted run measures nothing more."""
    best, random, unseen = state.best, np.random.default_rng(0), set(split.held_out)
    policy_file.save(run / location.FILE_NAME, best)

    def whole(modules: Sequence[store.Module], policy: model.Policy | None) -> compare.Comparison:
        if not modules or not policy:
            return compare.Comparison(())
        compiled = builder.compile(modules, policy)
        return builder.measure(judge.baseline_of(modules), compiled, policy, frozenset(modules))

    def apart(modules: Sequence[store.Module]) -> compare.Comparison:
        if interrupted or not modules:
            return compare.Comparison(())
        if builder.corpus.lto == "none":
            found = judged if modules == split.judged else whole(modules, best)
            return Part(**vars(found))
        return judged if modules == split.judged else _alone(builder, modules, best)

    judged = judge.best_builds or whole(split.judged, best)
    made = [episode for row in judged.rows for episode in row.policy.episodes.values()]
    observations, decisions = _recorded(made, best, random)
    folder = export(run, best, observations, decisions)
    overruled = np.count_nonzero(rules.answers(best, observations) != decisions) if folder else 0
    trained = [module for module in split.judged if module not in unseen]
    test = [] if interrupted else split.test
    flag = ""
    if builder.compiler.advisor.route == "plugin":
        flag = deploy.compile_flag(deploy.deploy(builder.clang, run / location.FILE_NAME))
    result = Summary(
        state=state,
        judged=judged,
        whole=judge.whole,
        start_ratio=judge.start_ratio,
        trained_on=apart(
            trained or sampling.sample(split.training, _TRAINED_MEGABYTES_TO_REPORT, random)
        ),
        held_out=apart([module for module in split.judged if module in unseen]),
        test=whole(test, best),
        test_start=whole(test, state.start),
        proofs=judge.proofs,
        corpus_modules=len(builder.corpus.modules),
        saved_model=folder,
        checked_decisions=len(decisions) - overruled,
        overruled_decisions=overruled,
        set_aside=builder.faults.as_list(),
        interrupted=interrupted,
        flag=flag,
    )
    storage.write_json(run / FILE_NAME, result.to_json())
    return result


def _alone(
    builder: building.Builder, modules: Sequence[store.Module], policy: model.Policy
) -> compare.Comparison:
    """Gives some modules a model link, since in a whole LTO link the policy acts on all."""
    corpus = dataclasses.replace(builder.corpus, links={})
    own = building.Builder(corpus, builder.compiler, builder.executor)
    try:
        baseline = own.baseline_of(modules, is_whole=False)
        return own.measure(baseline, own.compile(modules, policy), policy, frozenset(modules))
    except diagnosis.LinkError:
        console.note("Part of the modules does not link alone, so it has no figure of its own.")
        return compare.Comparison(())


def _recorded(
    compiled: Sequence[episodes.Episode], policy: model.Policy, random: np.random.Generator
) -> tuple[model.Observations, model.Booleans]:
    """Returns some of the decisions that the network made alone."""
    traces = [
        one.trace
        for one in compiled
        if one.trace.sites
        and not policy.tuning
        and policy.row(one.module.triple).at(stages.stage(one.module.lto, "compile")) == "network"
    ]
    if not traces:
        return advice.NO_DECISIONS.observations, advice.NO_DECISIONS.inlined
    values = np.concatenate([trace.observations.values for trace in traces])
    decisions = np.concatenate([trace.inlined for trace in traces])
    rows = random.permutation(len(decisions))[:DECISIONS_TO_CHECK]
    return model.Observations(traces[0].observations.names, values[rows]), decisions[rows]
