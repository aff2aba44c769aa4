"""How fast each means of the oracle labels, and how true the engine's labels are."""

import os

import numpy as np

from benchmarks import cases, harness
from compiler_opt.collect import sampling
from compiler_opt.labels import store
from compiler_opt.oracle import kinds, means, pricing, situations
from compiler_opt.policy import location, policy_file

_CASES = (
    cases.Case("leveldb"),
    cases.Case("hiredis"),
    cases.Case("unittest++", "thumb"),
    cases.Case("tinyxml", lto="thin"),
    cases.Case("tinyxml", lto="full"),
)
_MEGABYTES, _BUILDS, _SAMPLE_CODE, _CHECKED = 2.5, 8, 450, 25
_CHOICE = kinds.Choice(link_only=True, thrift=0.5)  # As in general.gin.
_MEANS: tuple[means.Name, ...] = ("link", "engine")


def labels(bench: harness.Bench) -> None:
    """Flips measured a core-second, and a sample of the engine's labels against real links."""
    heading = ["Case", "Probes, flips a core-second", "Engine", "Checked", "Same sign", "By bytes"]
    bench.show("Labels", [heading, *([case, *_cells(bench, case)] for case in _CASES)])


def _cells(bench: harness.Bench, case: cases.Case) -> list[object]:
    policy, random = policy_file.load(location.shipped("extended")), np.random.default_rng(0)
    builder = cases.builder(bench, case)
    oracle = pricing.Oracle(builder, store.Store(bench.fresh("labels")))
    modules = sampling.sample(builder.corpus.modules, _MEGABYTES, random)
    linker = builder.link(builder.compile(modules, policy), policy)[0]
    here = situations.InBuild(linker, linker.first, policy)
    flips, rates = list(oracle.kind.flips(here, _CHOICE, random)), []
    for name in _MEANS:
        started = sum(os.times()[:4])
        answers = oracle.ask({here: flips}, [name], means.Allowance(_BUILDS, _SAMPLE_CODE))
        clear = [f for f in answers.tried if (g := answers.of(f)) and abs(g.bytes) > g.error]
        rates.append(round(len(clear) / (sum(os.times()[:4]) - started)))
    # In a probe of one flip, the policy answers all other calls anew.
    pairs = [
        (answers.effects[flip,].bytes, real.bytes)
        for flip in (clear[index] for index in random.permutation(len(clear))[:_CHECKED])
        if (real := oracle.ask({here: [flip]}, ["link"], means.Allowance(1)).of(flip))
    ]
    said, found = np.array(pairs).T
    agrees = np.sign(said) == np.sign(found)
    shares = (agrees.mean(), np.average(agrees, weights=abs(found)))
    return [*rates, len(pairs), *(f"{share:.0%}" for share in shares)]
