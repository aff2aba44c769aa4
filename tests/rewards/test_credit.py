"""The options that make credit suit a policy for unseen code."""

import dataclasses
import math

import numpy as np
import pytest

from compiler_opt.advisor import advice
from compiler_opt.builds import building
from compiler_opt.corpus import store
from compiler_opt.policy import model, roles, tuning
from compiler_opt.probes import link_probes, sharing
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


# Only the link sees both calls of `helper`, and only the linker can drop its body.
ACROSS = {
    "helper.c": 'int sink(int);\n__attribute__((visibility("hidden"))) '
    "int helper(int x) { return sink(x * 3) + sink(1); }\n",
    "users.c": "int helper(int);\nint a(int x) { return helper(x); }\n"
    "int b(int x) { return helper(x + 1) + 2; }\n" + support.small_source("c", 1),
}


@pytest.mark.parametrize("mode", ["thin", "full"])
def test_under_lto_only_the_networks_step_is_labelled_and_truly(mode, clang, tmp_path):
    sources = support.write(tmp_path / "src", ACROSS)
    corpus = store.load(support.extract(sources, tmp_path / "corpus", f"-flto={mode}"))
    builder = building.Builder(corpus, support.compiler(clang), parallel.LocalExecutor())
    policy = dataclasses.replace(
        leaning(-1.0), roles=roles.everywhere("heuristic", f"{mode}-compile")
    )
    greedy, random = builder.compile(corpus.modules, policy), np.random.default_rng(0)
    batch = credit.Batch(builder, policy, greedy, sharing.Ledger(), random, math.inf)
    (linker,) = batch.link()
    found = link_probes.Decisions(linker.first)
    reward = probe_credit.EngineCredit(compiles=100, group_fraction=1.0)
    measured, _ = reward.measure(batch, linker, found)

    assert {site.at_link for site in found.sites} == {False, True}
    assert {found.sites[row].at_link for flip in measured for row in flip.decisions} == {True}
    assert any("helper" in key.callee for flip in measured for key in flip.answers)
    builds = batch.rebuild([found.probe(linker, policy, [flip]) for flip in measured])
    real = [build.sizes.linked - linker.first.sizes.linked for build in builds]
    assert [growth.bytes for growth in measured.values()] == pytest.approx(real, rel=0.1, abs=12)


@pytest.mark.parametrize("odds", [-1.0, 1.0])
def test_a_first_call_weighs_the_same_whichever_answer_was_given(odds, clang, tmp_path):
    lines = [line for line in support.small_source("a", 1).splitlines() if "large" not in line]
    sources = support.write(tmp_path / "src", {"a.c": "\n".join(lines)})
    corpus = store.load(support.extract(sources, tmp_path / "corpus"))
    builder = building.Builder(corpus, support.compiler(clang), parallel.LocalExecutor())
    network = dataclasses.replace(leaning(odds).network, features=("callee_calls", "calls_inlined"))
    policy, random = model.Policy(network), np.random.default_rng(0)
    greedy = builder.compile(corpus.modules, policy)
    batch = credit.Batch(builder, policy, greedy, sharing.Ledger(), random, math.inf)
    steps = probe_credit.EngineCredit(compiles=100, group_fraction=1.0).collect(batch).steps
    first = np.flatnonzero(steps.observations[:, 0] == 2)[0]

    def size(inline):
        overrides = {tuning.every_call("small0@a.c"): inline}
        episode = builder.compiler.run(corpus.modules[0], advice.Request(policy, overrides))
        return batch.link()[0].link({episode.module: episode}, None).sizes.linked

    assert steps.actions[first]
    assert steps.rewards[first] == pytest.approx((size(False) - size(True)) / 2, abs=5)


def test_pieces_add_up_to_their_step():
    random = np.random.default_rng(0)
    rewards = random.normal(0, 20, 200).astype("f4")
    steps = credit.Steps(np.arange(200)[:, None], rewards > 0, rewards).in_pieces(8)
    assert abs(steps.rewards).max() <= 8
    totals = np.bincount(steps.observations[:, 0], steps.rewards)
    np.testing.assert_allclose(totals, rewards, atol=1e-4)


def test_probes_stand_in_where_inlining_has_doubled_the_file(clang, tmp_path):
    body = " + ".join(f"sink(x + {n})" for n in range(30))
    text = f"int sink(int);\nstatic int large(int x) {{ return {body}; }}\n"
    text += "".join(f"int user{n}(int x) {{ return large(x) ^ {n}; }}\n" for n in range(8))
    sources = support.write(tmp_path / "src", {"a.c": text})
    corpus = store.load(support.extract(sources, tmp_path / "corpus"))
    builder = building.Builder(corpus, support.compiler(clang), parallel.LocalExecutor())
    policy, random = leaning(1.0), np.random.default_rng(0)
    greedy = builder.compile(corpus.modules, policy)
    batch = credit.Batch(builder, policy, greedy, sharing.Ledger(), random, math.inf)
    reward = probe_credit.EngineCredit(group_fraction=1.0)

    assert not len(reward.of_link(batch, batch.link()[0]).steps)
    steps = reward.collect(batch).steps
    assert steps.rewards[~steps.actions].sum() > 200
