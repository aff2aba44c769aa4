"""PPO on made-up labels, where the right behaviour is known."""

import numpy as np
import pytest

from compiler_opt.collect import rewards
from compiler_opt.learn import replay
from compiler_opt.policy import model
from compiler_opt.train.settings import Settings
from tests import support

NAMES = ("cost_estimate", "callee_users")
CALLS = np.random.default_rng(0).integers(0, 60, (400, 2))
SAMPLED = ["Training.reward=@ModuleReward()", "PPO.batches=30"]


def steps(calls, answers, subjects=None, reward=32.0):
    subjects = np.arange(1, len(calls) + 1) if subjects is None else np.array(subjects)
    return rewards.Steps(
        np.array(calls), np.array(answers), np.full(len(calls), reward, "f4"), subjects
    )


def answers(network, calls=CALLS):
    return network.logits(model.Observations(NAMES, calls)) > 0


@pytest.fixture(scope="module")
def start():
    """A network that inlines where the cost is below 20."""
    settings = Settings.parse([], ["Cloning.steps=300", "Architecture.hidden_units=(16,)"])
    random = np.random.default_rng(support.SEED)
    network = settings.architecture.create(NAMES, CALLS, random)
    return settings.cloning.fit(network, steps(CALLS, CALLS[:, 0] < 20, reward=1), random)


class Run:
    """Stands in for the training loop."""

    def __init__(self, start, *bindings):
        settings, self.random = Settings.parse([], bindings), np.random.default_rng(support.SEED)
        self.learner = settings.training.algorithm.start(start, settings.reward, self.random)

    def iterate(self, found):
        self.learner.observe(found, self.random)
        self.learner.watch(CALLS)
        return self.learner.update()


def test_late_iterations_are_no_worse_than_early_ones_though_labels_are_noisy(start):
    run, truth, scores = Run(start), CALLS[:, 0] + CALLS[:, 1] < 60, []
    for _ in range(24):
        rows = run.random.choice(len(CALLS), 40, replace=False)
        metrics = run.iterate(
            steps(CALLS[rows], truth[rows] ^ (run.random.random(40) < 0.2), rows + 1)
        )
        assert 0 < metrics["approximate_kl"] < 0.3
        assert metrics["batches"] == 40
        scores.append(np.mean(answers(run.learner.network()) == truth))
    assert np.mean(scores[-6:]) > np.mean(scores[3:9]) - 0.03
    assert np.mean(scores[-6:]) > 0.85 > np.mean(answers(start) == truth)
    assert metrics["entropy"] > 0.1 and metrics["label_age"] > 1
    assert not any("critic" in name for name in run.learner.state())


def test_the_ratio_is_clipped_and_decisions_without_a_label_are_held(start):
    few = CALLS[(CALLS[:, 0] < 20) & (CALLS[:, 1] < 10)]
    free = ["PPOAgent.initial_adaptive_kl_beta=0.0", "PPOAgent.kl_cutoff_factor=0.0"]
    held, loose = (
        Run(start, "PPO.batches_per_label=10.0", *bindings).iterate(steps(few, [False] * len(few)))
        for bindings in ([], free)
    )
    assert loose["clip_fraction"] > 0.1
    assert held["approximate_kl"] < loose["approximate_kl"] / 2


def test_the_buffer_holds_each_step_once_until_it_is_replaced_or_expires():
    buffer, random = replay.Replay(2, capacity=100), np.random.default_rng(support.SEED)

    def held():
        drawn = buffer.batches(500)()
        return set(zip(drawn.reward.numpy()[:, 0], drawn.action.numpy()[:, 0], strict=True))

    buffer.add(steps(CALLS[:4], [True] * 4, [1, 1, 2, 0], [1, 2, 3, 4]), random)
    buffer.add(steps(CALLS[:2], [False] * 2, [1, 0], [5, 6]), random)
    assert len(buffer) == 6
    assert sorted(buffer.forget(life=2)) == [0, 0, 1, 1]
    assert held() == {(3, 1), (4, 1), (5, 0), (6, 0)}
    assert buffer.forget(life=1).tolist() == [0, 0]
    assert held() == {(5, 0), (6, 0)}


def test_a_rolled_back_learner_goes_on_from_the_earlier_network(start):
    run = Run(start)
    for _ in range(3):
        run.iterate(steps(CALLS, CALLS[:, 0] < 50))
    assert np.mean(answers(run.learner.network()) == answers(start)) < 0.7
    assert run.learner.roll_back(start)
    run.iterate(steps(CALLS[:1], [True], reward=1e-3))
    assert np.mean(answers(run.learner.network()) == answers(start)) > 0.8


def test_sampled_episodes_are_not_learned_against_a_policy_that_did_not_sample_them(start):
    run, earlier = Run(start, *SAMPLED), start.leaning(3)
    assert "critic/kernel_0" in run.learner.state()
    run.learner.observe(steps(CALLS, CALLS[:, 1] < 30, reward=CALLS[:, 1] - 30), run.random)
    run.learner.roll_back(earlier)
    run.learner.update()
    np.testing.assert_array_equal(run.learner.network().layers[-1][1], earlier.layers[-1][1])


def test_an_episode_that_saved_nothing_counts_against_those_that_saved_bytes():
    run = Run(support.random_network(NAMES, hidden=1), *SAMPLED, "PPO.uses_critic=False")
    start = run.learner.network()
    assert not any("critic" in name for name in run.learner.state())
    # The answers of the winners cancel out, so only the ties can tell that keeping is worse.
    calls, inlined = np.tile(CALLS[:1], (400, 1)), np.arange(400) < 100
    tied = np.arange(400) >= 200
    even = start.leaning(-start.logits(model.Observations(NAMES, calls))[0])
    run.learner.roll_back(even)
    run.iterate(steps(calls, inlined, reward=np.where(tied, 0, 5)))
    assert run.learner.network().logits(model.Observations(NAMES, calls))[0] > 0.05
