"""The options that make credit suit a policy for unseen code."""

import dataclasses
import math

import numpy as np
import pytest

from compiler_opt.advisor import advice
from compiler_opt.builds import building
from compiler_opt.corpus import store
from compiler_opt.policy import model
from compiler_opt.probes import sharing
from compiler_opt.rewards import credit, probe_credit
from compiler_opt.support import parallel
from tests import support

SHARED = """
int sink(int);
inline int shared(int x) { return sink(x) + sink(x + 1) + sink(x + 2) + sink(x + 3) + sink(x + 4); }
"""
NAMES = ("callee_calls", "caller_is_linkonce")


def leaning(odds):
    zeros = np.zeros(len(NAMES), "f4")
    return model.Policy(model.Network(NAMES, zeros, zeros, ((zeros[:, None], np.float32([odds])),)))


@pytest.fixture
def collect(clang, tmp_path):
    """Returns what inlining saves in the first of some sources, each of which is a project."""

    def run(sources, policy, **options):
        folder = support.write(tmp_path / "src", {f"{i}.cpp": s for i, s in enumerate(sources)})
        compiler, ledger, compiled = support.compiler(clang), sharing.Ledger(), []
        for module in store.load(support.extract(folder, tmp_path / "corpus")).modules:
            alone = dataclasses.replace(module, target=store.Target(module.name, "", True))
            compiled.append(compiler.run(alone, advice.Request(policy)))
            ledger.record(compiled[-1])
        builder = building.Builder(store.Corpus(()), compiler, parallel.LocalExecutor())
        random = np.random.default_rng(0)
        batch = credit.Batch(builder, policy, compiled[:1], ledger, random, math.inf)
        steps = probe_credit.ProbeCredit(**options).collect(batch).steps
        saved = np.where(steps.actions, steps.rewards, -steps.rewards)
        return dict(zip(map(tuple, steps.observations.tolist()), saved.tolist(), strict=True))

    return run


def test_pooling_counts_the_copies_that_other_projects_would_make(collect):
    sources = [f"{SHARED}int user{i}(int x) {{ return shared(x) ^ {i}; }}" for i in range(4)]
    own, half, pooled = (
        collect(sources, leaning(-1), pooled_fraction=part)[5, 0] for part in (0.0, 0.5, 1.0)
    )
    assert own > 0 > pooled
    assert half == pytest.approx((own + pooled) / 2)


def test_caution_counts_only_where_the_heuristic_wins(collect):
    once = f"{SHARED}int user(int x) {{ return shared(x) * x; }}"
    often = f"{SHARED}int user(int x) {{ return shared(x) * shared(-x) * shared(x * x); }}"
    for source, factor in ((once, 1), (often, 3)):
        plain, cautious = (collect([source], leaning(-1), caution=c)[5, 0] for c in (1.0, 3.0))
        assert cautious == pytest.approx(factor * plain)


def test_a_deferred_call_is_credited_with_no_more_than_waiting_costs(collect):
    source = f"{SHARED}inline int wrapper(int x) {{ return shared(x); }}\n"
    source += "int user(int x) { return wrapper(x) * x; }"
    in_wrapper = (5, 1)
    assert collect([source], leaning(1))[in_wrapper] > 30
    assert abs(collect([source], leaning(1), defers=True).get(in_wrapper, 0)) < 10


@pytest.mark.parametrize("reward", [probe_credit.LinkCredit, probe_credit.EngineCredit])
def test_credit_from_the_link_names_the_known_answers(reward, clang, tmp_path):
    sources = support.write(tmp_path / "src", {"a.c": support.small_source("a", 1)})
    corpus = store.load(support.extract(sources, tmp_path / "corpus"))
    builder = building.Builder(corpus, support.compiler(clang), parallel.LocalExecutor())
    policy = leaning(-1.0)
    greedy = builder.compile(corpus.modules, policy)

    def collect(seed):
        random = np.random.default_rng(seed)
        batch = credit.Batch(builder, policy, greedy, sharing.Ledger(), random, math.inf)
        return reward(group_fraction=1.0).collect(batch).steps

    steps = collect(0)
    # The callee that makes two calls is the small one.
    assert set(zip(steps.observations[:, 0] == 2, steps.actions, strict=True)) == {
        (True, True),
        (False, False),
    }
    assert len(set(steps.subjects)) == 2
    assert set(collect(1).subjects) == set(steps.subjects)
