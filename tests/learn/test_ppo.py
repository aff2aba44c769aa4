"""PPO on made-up labels, where the right behaviour is known."""

import dataclasses
import types

import numpy as np

from compiler_opt.learn import labels, networks
from compiler_opt.policy import model
from compiler_opt.rewards import credit
from compiler_opt.train.settings import Settings

NAMES = ("cost_estimate", "callee_users")
CALLS = np.random.default_rng(0).integers(0, 60, (400, 2))


def steps(calls, answers, subjects=None, reward=32.0):
    subjects = np.arange(1, len(calls) + 1) if subjects is None else np.array(subjects)
    rewards = np.full(len(calls), reward, "f4")
    return credit.Steps(np.array(calls), np.array(answers), rewards, subjects)


def answers(network, calls=CALLS):
    return network.logits(model.Observations(NAMES, calls)) > 0


class Run:
    """Stands in for the training loop and its reward."""

    is_advantage, links = True, False

    def __init__(self, *bindings):
        settings = Settings.parse([], ["Cloning.steps=300", *bindings])
        self.random = np.random.default_rng(0)
        start = networks.Architecture(hidden_units=(16,)).create(NAMES, CALLS, self.random)
        self.start = settings.cloning.fit(start, steps(CALLS, CALLS[:, 0] < 20), self.random)
        self.learner = settings.training.algorithm.start(self.start, self, self.random)

    def collect(self, batch):
        return credit.Collected(self.found, 1)

    def iterate(self, found):
        self.found = found
        trace = types.SimpleNamespace(observations=model.Observations(NAMES, CALLS), sites=[0])
        greedy, policy = [types.SimpleNamespace(trace=trace)], model.Policy(self.start)
        batch = credit.Batch(None, policy, greedy, None, self.random, 0.0)
        self.learner.observe(self.learner.collect(batch).steps, self.random)
        return self.learner.update()


def test_late_iterations_are_no_worse_than_early_ones_though_labels_are_noisy():
    run, truth, scores = Run(), CALLS[:, 0] + CALLS[:, 1] < 60, []
    for _ in range(24):
        rows = run.random.choice(len(CALLS), 40, replace=False)
        metrics = run.iterate(
            steps(CALLS[rows], truth[rows] ^ (run.random.random(40) < 0.2), rows + 1)
        )
        assert 0 < metrics["approximate_kl"] < 0.3
        assert metrics["batches"] == 40
        scores.append(np.mean(answers(run.learner.network()) == truth))
    assert np.mean(scores[-6:]) >= np.mean(scores[3:9]) > np.mean(answers(run.start) == truth)
    assert np.mean(scores[-6:]) > 0.88
    assert metrics["entropy"] > 0.1 and metrics["label_age"] > 1


def test_the_ratio_is_clipped_and_decisions_without_a_label_are_held():
    few = CALLS[(CALLS[:, 0] < 20) & (CALLS[:, 1] < 10)]
    free = ["PPOAgent.initial_adaptive_kl_beta=0.0", "PPOAgent.kl_cutoff_factor=0.0"]
    moved = []
    for bindings in ([], free):
        run = Run("PPO.batches_per_label=10.0", *bindings)
        moved.append(run.iterate(steps(few, [False] * len(few))))
    held, loose = moved
    assert loose["clip_fraction"] > 0.1
    assert held["approximate_kl"] < loose["approximate_kl"] / 2


def test_the_newest_label_of_a_call_replaces_older_ones_and_old_ones_expire():
    kept = labels.Labels(2, capacity=100)
    kept.add(steps(CALLS[:4], [True] * 4, [1, 1, 2, 0]))
    kept.add(steps(CALLS[:2], [False] * 2, [1, 0]))
    assert kept.steps.subjects.tolist() == [2, 0, 1, 0]
    assert kept.steps.actions.tolist() == [True, True, False, False]
    assert kept.ages.tolist() == [1, 1, 0, 0]
    kept.expire(1)
    assert kept.steps.subjects.tolist() == [1, 0]


def test_a_rolled_back_learner_goes_on_from_the_earlier_network():
    run = Run()
    for _ in range(3):
        run.iterate(steps(CALLS, CALLS[:, 0] < 50))
    assert np.mean(answers(run.learner.network()) == answers(run.start)) < 0.7
    assert run.learner.roll_back(run.start)
    run.iterate(dataclasses.replace(steps(CALLS[:1], [True]), rewards=np.float32([1e-3])))
    assert np.mean(answers(run.learner.network()) == answers(run.start)) > 0.9
