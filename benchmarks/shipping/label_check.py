"""How fast each kind of credit labels, and how true the engine's labels are."""

import numpy as np

from benchmarks import harness
from benchmarks.shipping import cases, labelling
from compiler_opt.policy import location, model, policy_file
from compiler_opt.probes import link_probes
from compiler_opt.rewards import credit, probe_credit

_CASES = (
    cases.Case("leveldb"),
    cases.Case("hiredis"),
    cases.Case("unittest++", "thumb"),
    cases.Case("tinyxml", lto="thin"),
    cases.Case("tinyxml", lto="full"),
)
_CHECKED = 25


def labels(bench: harness.Bench) -> None:
    """Flips measured a core-second, and a sample of the engine's labels against real links."""
    policy = policy_file.load(location.shipped("extended"))
    header = ["Case", "Probes, flips a core-second", "Engine", "Checked", "Same sign", "By bytes"]
    rows: list[list[object]] = [[*header]]
    for case in _CASES:
        probes: credit.Reward = probe_credit.LinkCredit()
        if case.lto == "none":
            probes = probe_credit.ProbeCredit()
        rates = [_rate(bench, case, policy, reward) for reward in (probes, labelling.REWARD)]
        said, real = _sample(bench, case, policy)
        agrees = np.sign(said) == np.sign(real)
        shares = (agrees.mean(), np.average(agrees, weights=abs(real)))
        rows.append([case, *rates, len(real), *(f"{share:.0%}" for share in shares)])
    bench.show("Labels", rows)


def _rate(
    bench: harness.Bench, case: cases.Case, policy: model.Policy, reward: credit.Reward
) -> int:
    started = labelling.core_seconds()
    steps = reward.collect(labelling.start(bench, case, policy, seed=0)).steps
    return round(len(np.unique(steps.subjects)) / (labelling.core_seconds() - started))


def _sample(
    bench: harness.Bench, case: cases.Case, policy: model.Policy
) -> tuple[model.Floats, model.Floats]:
    """Returns the engine's growth for some flips, and that of a build with each flip alone.

    In that build the policy answers all other calls anew.
    """
    batch = labelling.start(bench, case, policy, seed=0)
    linker = batch.link()[0]
    found = link_probes.Decisions(linker.first)
    measured, _ = labelling.REWARD.measure(batch, linker, found)
    clear = [flip for flip, growth in measured.items() if abs(growth.bytes) > growth.error]
    flips = [clear[index] for index in batch.random.permutation(len(clear))[:_CHECKED]]
    builds = batch.rebuild([found.probe(linker, batch.policy, [flip]) for flip in flips])
    pairs = [
        (measured[flip].bytes, build.sizes.linked - linker.first.sizes.linked)
        for flip, build in zip(flips, builds, strict=True)
        if build
    ]
    said, real = np.array(pairs, np.float32).T
    return said, real
