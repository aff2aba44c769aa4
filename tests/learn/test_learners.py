"""Every shipped learner mends a mistake so plain that any seed finds it."""

import dataclasses
import sys
from pathlib import Path

import numpy as np
import pytest

from compiler_opt.collect import credit, module_reward, rewards
from compiler_opt.policy import model, policy_file
from tests import support


@pytest.fixture
def from_always(small_sources, tmp_path, cli_json):
    """Trains from a policy that just leans toward inlining everything, which is far too large."""
    always = model.constant(True)
    start = dataclasses.replace(always, network=always.network.leaning(-0.9))
    policy_file.save(tmp_path / "start.json", start)
    # An exclusion that only the plugin can keep spares the export.
    common = [f"Training.warm_start='{tmp_path}/start.json'", "Guard.max_cost=10000"]
    common.append("Guard.max_soft_float_growth=0")

    def train(gin_file, iterations, *params):
        words = [
            "train",
            small_sources / "one.c",
            "--out",
            tmp_path / "run",
            "--seed",
            support.SEED,
        ]
        words += ["--gin_file", gin_file, *support.iterations(iterations)]
        return cli_json(*words, *support.params(*common, *params))

    return train


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("ppo.gin", ["PPO.learning_rate=0.02"]),
        (
            "module_reward.gin",
            [
                "ModuleReward.compiles=30",
                "PPO.learning_rate=0.01",
                "PPO.batches=50",
                "PPOAgent.adaptive_kl_target=0.1",  # MLGO's takes hundreds of iterations.
            ],
        ),
        ("general.gin", ["credit/Cloning.steps=300", "credit/Cloning.averaging=10"]),
        ("dqn.gin", ["DQN.batches=300"]),
        ("es.gin", ["Evolution.deviation=3.0", "Evolution.learning_rate=0.5"]),
        ("best_of.gin", ["Cloning.steps=100", f"BestOfSeveral.leanings={[4.0] * 12}"]),
    ],
)
def test_a_learner_improves_on_its_start(name, params, from_always):
    summary = from_always(name, 2, *params)
    assert summary["start_vs_heuristic"] > 1.2
    assert min(judged["linked_vs_heuristic"] for judged in summary["history"]) < 1.1


def test_a_users_learner_trains_and_resumes(from_always, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path, str(Path(__file__).parent)])
    text = "import my_learner\nTraining.algorithm = @Mine()\nMine.learning_rate = 0.1\n"
    mine = support.write(tmp_path, {"mine.gin": text}) / "mine.gin"
    first, learned = (judged["linked_vs_heuristic"] for judged in from_always(mine, 1)["history"])
    assert learned < first
    from_always(mine, 2)
    assert np.load(tmp_path / "run/checkpoint.npz")["updates"] == 2


def test_input_decay_switches_off_weak_inputs_and_shortens_the_rest():
    from compiler_opt.learn import networks

    start = support.random_network(["strong", "weak", "off"], hidden=2)
    kernel = np.float32([[3, -3], [0.5, 0.1], [0, 0]])
    layers = ((kernel, start.layers[0][1]), start.layers[1])
    perceptron = networks.Perceptron(dataclasses.replace(start, layers=layers))
    perceptron.shrink_inputs(1.0)
    np.testing.assert_allclose(perceptron.snapshot().layers[0][0], [[2, -2], [0, 0], [0, 0]], 1e-6)


@pytest.mark.parametrize(
    ("reward", "inlining", "keeping", "chance"),
    [
        (credit.Credit(), 96, 8, 0.8),
        (module_reward.ModuleReward(), 6, 0.5, 0.8),
        (module_reward.ModuleReward(), 3, -3, 1.0),
    ],
)
def test_cloning_weighs_answers_by_their_reward(reward, inlining, keeping, chance):
    from compiler_opt.learn import cloning

    start, random = model.constant(False).network, np.random.default_rng(support.SEED)
    settings = cloning.Cloning(steps=400, learning_rate=0.03, reward_bytes=16, averaging=50)
    learner, seen, inlined = (
        settings.start(start, reward, random),
        np.full((64, 1), 50),
        np.arange(64) < 16,
    )
    learner.observe(rewards.Steps(seen, inlined, np.where(inlined, inlining, keeping)), random)
    learner.update()
    logits = learner.network().logits(model.Observations(("cost_estimate",), seen[:1]))
    assert model.probabilities(logits)[0] == pytest.approx(chance, abs=0.1)
