"""The end of a run: export, a last check, and the figures to report."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

import gin
import numpy as np

from compiler_opt.advisor import advice, deploy
from compiler_opt.builds import compare, episodes, faults
from compiler_opt.corpus import store
from compiler_opt.export import saved_model, verify
from compiler_opt.policy import location, model, policy_file
from compiler_opt.support import storage
from compiler_opt.train import checkpoint, collecting, loop, sampling

SAVED_POLICY = "saved_policy"

_DECISIONS_TO_CHECK = 1000
_TRAINED_MEGABYTES_TO_REPORT = 3.0


@dataclasses.dataclass(frozen=True)
class Summary:
    """How a run ended.

    Attributes:
        state: Its policies and counts.
        judged: The best policy on the modules that chose it.
        trained_on: On modules that it learned from, apart from the others.
        held_out: On modules that it never learned from, likewise.
        corpus_modules: How many modules there are in all.
        saved_model: The exported model, unless only the plugin can run the policy.
        checked_decisions: On how many recorded decisions all forms of the policy agreed.
        set_aside: The modules that failed to compile.
        interrupted: Whether the user stopped it.
        flag: Makes clang use the policy; "" if only the channel works here.
    """

    state: checkpoint.Checkpoint
    judged: compare.Comparison
    trained_on: compare.Comparison
    held_out: compare.Comparison
    corpus_modules: int
    saved_model: Path | None
    checked_decisions: int
    set_aside: list[faults.Fault]
    interrupted: bool
    flag: str

    @property
    def beats_heuristic(self) -> bool:
        """Whether the best policy is worth using."""
        return self.judged.mean_linked_vs_heuristic < 1

    def to_json(self) -> dict[str, object]:
        """Returns the summary as `train --json` prints it."""
        return {
            **self.judged.to_json(),
            "beats_heuristic": self.beats_heuristic,
            "trained_on": self.trained_on.to_json(),
            "held_out": self.held_out.to_json(),
            "corpus_modules": self.corpus_modules,
            "iterations": self.state.iteration,
            "compiles": self.state.compiles,
            "steps": self.state.steps,
            "seconds": self.state.seconds,
            "seconds_by_phase": self.state.seconds_by_phase,
            "history": [dataclasses.asdict(judgement) for judgement in self.state.history],
            "saved_model": self.saved_model and str(self.saved_model),
            "checked_decisions": self.checked_decisions,
            "set_aside": [dataclasses.asdict(fault) for fault in self.set_aside],
            "interrupted": self.interrupted,
            "flag": self.flag,
        }


def conclude(
    run: Path,
    state: checkpoint.Checkpoint,
    collector: collecting.Collector,
    learning: loop.Loop,
    interrupted: bool,
) -> Summary:
    """Exports the best policy and checks the export. An interrupted run measures nothing more."""
    storage.write(run / "operative_config.gin", gin.operative_config_str())
    policy_file.save(run / location.FILE_NAME, state.best)
    builder, split = collector.builder, collector.split
    random, unseen = np.random.default_rng(0), set(split.held_out)
    held_out = [module for module in split.judged if module in unseen]
    trained = [module for module in split.judged if module not in unseen]
    trained = trained or sampling.sample(split.training, _TRAINED_MEGABYTES_TO_REPORT, random)
    if interrupted:
        trained, held_out = [], []
    rows = learning.best_builds.rows if learning.best_builds else ()
    judged = set(split.judged)
    known = {m: e for row in rows for m, e in row.policy.episodes.items() if m in judged}
    others = [module for module in (*split.judged, *trained) if module not in known]
    compiled = [*known.values(), *collector.collect(others, state.best)]
    observations, decisions = _recorded(compiled, random)

    folder: Path | None = run / SAVED_POLICY
    if state.best.feature_set == "llvm":
        with storage.replacing(run / SAVED_POLICY) as draft:
            saved_model.write(state.best, draft)
            verify.check(state.best, observations, decisions, draft)
    else:
        folder = None
        verify.check(state.best, observations, decisions, None)

    def compared(modules: list[store.Module]) -> compare.Comparison:
        if modules == split.judged and learning.best_builds:
            return learning.best_builds
        is_all = modules == split.judged
        alone = learning.baseline if is_all else builder.baseline_of(modules, is_whole=False)
        return builder.measure(alone, compiled, state.best, frozenset(modules))

    flag = ""
    if builder.compiler.advisor.route == "plugin":
        flag = deploy.compile_flag(deploy.deploy(builder.clang, run / location.FILE_NAME))
    result = Summary(
        state=state,
        judged=compared(split.judged),
        trained_on=compared(trained),
        held_out=compared(held_out),
        corpus_modules=len(builder.corpus.modules),
        saved_model=folder,
        checked_decisions=len(decisions),
        set_aside=builder.faults.as_list(),
        interrupted=interrupted,
        flag=flag,
    )
    storage.write_json(run / "summary.json", result.to_json())
    return result


def _recorded(
    compiled: Sequence[episodes.Episode], random: np.random.Generator
) -> tuple[model.Observations, model.Booleans]:
    traces = [episode.trace for episode in compiled if episode.trace.sites]
    if not traces:
        return advice.NO_DECISIONS.observations, advice.NO_DECISIONS.inlined
    values = np.concatenate([trace.observations.values for trace in traces])
    decisions = np.concatenate([trace.inlined for trace in traces])
    rows = random.permutation(len(decisions))[:_DECISIONS_TO_CHECK]
    return model.Observations(traces[0].observations.names, values[rows]), decisions[rows]
