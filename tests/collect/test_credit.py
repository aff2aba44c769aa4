"""What the credit teaches, on code whose answers are known."""

import dataclasses

import numpy as np
import pytest

from compiler_opt.advisor import advice
from compiler_opt.builds import building
from compiler_opt.collect import credit, rewards
from compiler_opt.corpus import store
from compiler_opt.labels import table
from compiler_opt.oracle import inlining, kinds, means, situations
from compiler_opt.policy import model, roles, tuning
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


def steps_of(reward, draw):
    return reward.steps(reward.collect(draw).labels, NAMES)


@pytest.fixture
def builder_of(clang, tmp_path):
    def make(files, *flags):
        sources = support.write(tmp_path / "src", files)
        corpus = store.load(support.extract(sources, tmp_path / "corpus", *flags))
        return building.Builder(corpus, support.compiler(clang), parallel.LocalExecutor())

    return make


@pytest.fixture
def collect(builder_of):
    """Returns what inlining saves in the first of some sources, each of which is a project."""

    def run(sources, policy, **options):
        builder = builder_of({f"{i}.cpp": s for i, s in enumerate(sources)})
        apart = [
            dataclasses.replace(module, target=store.Target(module.name, "", True))
            for module in builder.corpus.modules
        ]
        draw = support.draw(builder, policy, ["compile"], apart)
        first = dataclasses.replace(draw, greedy=draw.greedy[:1])
        steps = steps_of(credit.ProbeCredit(**options), first)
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


@pytest.mark.parametrize(
    ("risk", "values"),
    [
        ("last-call", {"cost_estimate": -14_900}),
        ("shared", {"callee_is_linkonce": 1}),
        ("foldable", {"callee_in_std": 1, "callee_signature_types": 1}),
        ("foldable", {"caller_in_std": 1, "caller_signature_types": 2}),
    ],
)
def test_only_the_wins_over_the_heuristic_on_risky_calls_are_weakened_or_turned(risk, values):
    parts = ("in_std", "signature_types", "value_types", "is_linkonce")
    names = ("cost_estimate", *(f"{one}_{part}" for one in ("callee", "caller") for part in parts))
    risky = [values.get(name, 0) for name in names]
    rows = [{"action": action, "heuristic_action": 0, "bytes": 12.0} for action in (1, 0, 1)]
    labels = table.make(rows, model.Observations(names, np.array([risky, risky, [0] * len(names)])))
    assert credit.Credit(doubts={risk: 4.0}).steps(labels, names).rewards.tolist() == [3, 12, 12]
    assert credit.Credit(left_to_clang=[risk]).steps(labels, names).actions.tolist() == [0, 0, 1]


def test_a_deferred_call_is_credited_with_no_more_than_waiting_costs(collect):
    source = f"{SHARED}inline int wrapper(int x) {{ return shared(x); }}\n"
    source += "int user(int x) { return wrapper(x) * x; }"
    in_wrapper = (5, 1)
    assert collect([source], leaning(1))[in_wrapper] > 30
    assert abs(collect([source], leaning(1), defers=True).get(in_wrapper, 0)) < 10


def test_small_targets_count_for_more_and_the_prior_is_the_heuristics():
    measured = {"action": 1, "heuristic_action": 0, "bytes": 10.0, "means": "engine"}
    rows = [{**measured, "size": size} for size in (5_000, 20_000, 80_000, 320_000)]
    rows += [{**measured, "bytes": 0.0, "means": table.UNMEASURED}] * 16
    labels = table.make(rows, model.Observations(("x",), np.arange(20)[:, None]))
    steps = credit.Credit(levelling=0.5, prior_bytes=3.0).steps(labels, ["x"])
    assert steps.rewards.tolist() == [20, 20, 10, 5, 3]
    assert steps.actions.tolist() == [True] * 4 + [False]


@pytest.mark.parametrize("by", ["link", "engine"])
def test_credit_from_the_link_names_the_known_answers(by, builder_of):
    builder, reward = builder_of({"a.c": support.small_source("a", 1)}), credit.Credit(1.0)
    steps, again = (
        steps_of(reward, support.draw(builder, leaning(-1), [by], seed=s)) for s in (0, 1)
    )
    # The callee that makes two calls is the small one.
    assert set(zip(steps.observations[:, 0] == 2, steps.actions, strict=True)) == {
        (True, True),
        (False, False),
    }
    assert len(set(steps.subjects)) == 2
    assert set(again.subjects) == set(steps.subjects)


# Only the link sees both calls of `helper`, and only the linker can drop its body.
ACROSS = {
    "helper.c": 'int sink(int);\n__attribute__((visibility("hidden"))) '
    "int helper(int x) { return sink(x * 3) + sink(1); }\n",
    "users.c": "int helper(int);\nint a(int x) { return helper(x); }\n"
    "int b(int x) { return helper(x + 1) + 2; }\n" + support.small_source("c", 1),
}


@pytest.mark.parametrize("mode", ["thin", "full"])
def test_under_lto_only_the_networks_stage_is_labelled_and_truly(mode, builder_of):
    builder = builder_of(ACROSS, f"-flto={mode}")
    policy = dataclasses.replace(
        leaning(-1), roles=roles.everywhere("heuristic", f"{mode}-compile")
    )
    link = model.LinkFacts(not_redirected=tuning.checksums(["helper"]))
    draw = support.draw(builder, dataclasses.replace(policy, link=link), ["engine"])
    (linker,) = builder.link(draw.greedy, draw.policy)
    here = situations.InBuild(linker, linker.first, draw.policy)
    flips, found = inlining.KIND.flips(here, kinds.Choice(1.0), draw.random), here.decisions
    answers = draw.oracle.ask({here: flips}, ["engine"], means.Allowance(100))
    measured = {flip: growth for (flip,), growth in answers.effects.items()}

    assert {site.at_link for site in found.sites} == {False, True}
    assert set(answers.labels[here]["stage"].to_pylist()) == {f"{mode}-link"}
    assert any("helper" in key.callee for flip in measured for key in flip.answers)
    builds = builder.rebuild([found.probe(linker, draw.policy, [flip]) for flip in measured])
    real = [build.sizes.linked - linker.first.sizes.linked for build in builds]
    assert [growth.bytes for growth in measured.values()] == pytest.approx(real, rel=0.1, abs=12)


@pytest.mark.parametrize("by", ["link", "engine"])
def test_in_a_whole_lto_link_a_module_that_was_not_drawn_gets_no_label(by, builder_of):
    builder = builder_of({f"{n}.c": support.small_source(n, 1) for n in ("own", "held")}, "-flto")
    builder.link_command = [
        "clang-22",
        "-flto",
        "-fuse-ld=lld",
        "-shared",
        "{objects}",
        "-o",
        "{output}",
    ]
    own = [module for module in builder.corpus.modules if "own" in module.name]
    draw = support.draw(builder, leaning(-1), [by], own)
    (linker,) = builder.link(draw.greedy, draw.policy)
    assert any("held" in s.caller for trace in linker.first.link_traces for s in trace.sites)
    labels = credit.Credit(compiles=20).collect(draw).labels
    assert "full-link" in labels["stage"].to_pylist()
    assert table.column(labels, "bytes").any()
    assert all(caller.startswith("own") for caller in labels["caller"].to_pylist())


@pytest.mark.parametrize("odds", [-1.0, 1.0])
def test_a_flips_labels_add_up_to_its_bytes_whichever_answer_was_given(odds, builder_of):
    lines = [line for line in support.small_source("a", 1).splitlines() if "large" not in line]
    builder = builder_of({"a.c": "\n".join(lines)})
    draw = support.draw(builder, leaning(odds), ["engine"])
    steps = steps_of(credit.Credit(compiles=100, group_fraction=1.0), draw)

    def size(inline):
        request = advice.Request(draw.policy, {tuning.every_call("small0@a.c"): inline})
        episode = builder.compiler.run(builder.corpus.modules[0], request)
        return builder.link([episode], draw.policy)[0].first.sizes.linked

    assert steps.actions.all()
    assert size(False) - size(True) > 10
    assert steps.rewards.sum() == pytest.approx(size(False) - size(True), rel=0.3)


def test_pieces_add_up_to_their_step():
    gains = np.random.default_rng(0).normal(0, 20, 200).astype("f4")
    steps = rewards.Steps(np.arange(200)[:, None], gains > 0, gains).in_pieces(8)
    assert abs(steps.rewards).max() <= 8
    totals = np.bincount(steps.observations[:, 0], steps.rewards)
    np.testing.assert_allclose(totals, gains, atol=1e-4)


def test_probes_stand_in_where_inlining_has_doubled_the_file(builder_of):
    body = " + ".join(f"sink(x + {n})" for n in range(30))
    text = f"int sink(int);\nstatic int large(int x) {{ return {body}; }}\n"
    text += "".join(f"int user{n}(int x) {{ return large(x) ^ {n}; }}\n" for n in range(8))
    builder, reward = builder_of({"a.c": text}), credit.Credit(group_fraction=1.0)

    assert not len(steps_of(reward, support.draw(builder, leaning(1), ["engine"])))
    steps = steps_of(reward, support.draw(builder, leaning(1), ["engine", "link"]))
    assert steps.rewards[~steps.actions].sum() > 200
