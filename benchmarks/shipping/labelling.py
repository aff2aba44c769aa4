"""Labels: what the measuring engine says of a policy's decisions in one case."""

import dataclasses
import math
import os
from pathlib import Path

import numpy as np

from benchmarks import harness
from benchmarks.shipping import cases
from compiler_opt.corpus import store
from compiler_opt.inlining import stages
from compiler_opt.policy import model, roles
from compiler_opt.probes import sharing
from compiler_opt.rewards import credit, probe_credit
from compiler_opt.support import storage

REWARD = probe_credit.EngineCredit(compiles=8)
# Under LTO only the link step is labelled: it knows more, and the engine is exact only there.
COMPILE_STAGES: tuple[stages.Stage, ...] = ("thin-compile", "full-compile")

_MOST_WORK = 2.5e6  # Bytes of bitcode in a case, so that no project drowns the others.
_LARGEST_MODULE = 1.6e6
_STATES = 1000


@dataclasses.dataclass(frozen=True, eq=False)
class Labelled:
    """What one case gave.

    Attributes:
        case: The build.
        names: The features of `steps` and `states`.
        steps: The answers that won, and by how many linked bytes.
        states: A sample of the network's decisions, measured or not.
        linked: The build's size.
        core_seconds: What it took.
    """

    case: cases.Case
    names: tuple[str, ...]
    steps: credit.Steps
    states: model.Integers
    linked: int
    core_seconds: float

    @property
    def flips(self) -> int:
        """How many flips its steps come from."""
        return len(np.unique(self.steps.subjects))


def core_seconds() -> float:
    """Returns the processor time of this process and of its finished children."""
    return sum(os.times()[:4])


def start(bench: harness.Bench, case: cases.Case, policy: model.Policy, seed: int) -> credit.Batch:
    """Compiles a case, or a sample of a large one, with `policy`, ready to be labelled."""
    corpus, random = cases.corpus(bench, case), np.random.default_rng(seed)
    modules = [module for module in corpus.modules if module.work <= _LARGEST_MODULE]
    order = random.permutation(len(modules))
    count = np.searchsorted(np.cumsum([modules[index].work for index in order]), _MOST_WORK)
    sample = store.Corpus(tuple(modules[index] for index in sorted(order[: count + 1])))
    builder, ledger = cases.builder(bench, sample), sharing.Ledger()
    greedy = builder.compile(sample.modules, policy)
    for episode in greedy:
        ledger.record(episode)
    policy = dataclasses.replace(policy, roles=roles.everywhere("heuristic", *COMPILE_STAGES))
    return credit.Batch(builder, policy, greedy, ledger, random, math.inf)


def label(
    bench: harness.Bench, case: cases.Case, policy: model.Policy, seed: int, path: Path
) -> None:
    """Labels a case, and writes the result to `path`."""
    started, names = core_seconds(), policy.features
    batch = start(bench, case, policy, seed)
    linkers = batch.link()
    steps = credit.concatenate([REWARD.of_link(batch, one).steps for one in linkers], len(names))
    builds = [linker.first for linker in linkers]
    traces = [trace for build in builds for trace in build.link_traces or build.traces]
    states = np.concatenate([steps.observations, *(t.observations.select(names) for t in traces)])
    with storage.replacing(path) as draft, draft.open("wb") as file:
        np.savez_compressed(
            file,
            case=case,
            names=names,
            states=batch.random.permutation(states)[:_STATES],
            linked=sum(build.sizes.linked for build in builds),
            core_seconds=core_seconds() - started,
            **vars(steps),
        )


def load(path: Path) -> Labelled:
    """Reads what `label` wrote."""
    with np.load(path) as kept:
        return Labelled(
            cases.Case(*kept["case"].tolist()),
            tuple(kept["names"].tolist()),
            credit.Steps(*(kept[field.name] for field in dataclasses.fields(credit.Steps))),
            kept["states"],
            int(kept["linked"]),
            float(kept["core_seconds"]),
        )
