"""Every shipped gin file learns the small project's known better answer, or part of it."""

import dataclasses

import numpy as np
import pytest

from tests import support


@pytest.mark.parametrize(
    ("name", "seed", "iterations", "params"),
    [
        # Some random weights give the better answer from the start; these do not.
        ("ppo.gin", 2, 6, ["Training.warm_start='random'", "Architecture.hidden_units=(32,)"]),
        (
            "module_reward.gin",
            0,
            12,
            [
                "Cloning.steps=3",  # A clone that is sure of itself samples no other answer.
                "ModuleReward.compiles=6",
                "PPO.learning_rate=1e-3",
                "PPO.batch_size=256",
                "PPO.averaging=1",
                "PPOAgent.adaptive_kl_target=0.1",  # MLGO's takes hundreds of iterations.
            ],
        ),
        ("general.gin", 0, 6, ["Training.validation_projects=[]", "credit/Cloning.steps=600"]),
        ("dqn.gin", 0, 3, ["DQN.batches=500"]),
        (
            "es.gin",
            0,
            5,
            [
                "Cloning.steps=10",
                "Architecture.hidden_units=()",
                "Evolution.directions=6",
                "Evolution.deviation=0.3",
                "Evolution.learning_rate=0.2",
            ],
        ),
        ("best_of.gin", 1, 6, ["Cloning.steps=15"]),
    ],
)
def test_a_learner_improves_on_its_start(
    name, seed, iterations, params, small_corpus, tmp_path, cli_json
):
    options = [*support.QUICK, *support.NO_EXPORT, *support.iterations(iterations), "--seed", seed]
    options += [word for param in params for word in ("--gin_param", param)]
    summary = cli_json("train", small_corpus, "--out", tmp_path, "--gin_file", name, *options)
    first, *_, last = (judgement["linked_vs_heuristic"] for judgement in summary["history"])
    assert last < min(first, 1)


def test_input_decay_switches_off_weak_inputs_and_shortens_the_rest():
    from compiler_opt.learn import networks

    start = support.random_network(["strong", "weak", "off"], hidden=2)
    kernel = np.float32([[3, -3], [0.5, 0.1], [0, 0]])
    layers = ((kernel, start.layers[0][1]), start.layers[1])
    perceptron = networks.Perceptron(dataclasses.replace(start, layers=layers))
    perceptron.shrink_inputs(1.0)
    np.testing.assert_allclose(perceptron.snapshot().layers[0][0], [[2, -2], [0, 0], [0, 0]], 1e-6)


def test_cloning_weighs_measured_answers_by_their_bytes():
    from compiler_opt.learn import cloning
    from compiler_opt.policy import model
    from compiler_opt.rewards import credit, probe_credit

    start, random = support.random_network(["cost_estimate"]), np.random.default_rng(0)
    learner = cloning.Cloning(steps=300, reward_bytes=16).start(
        start, probe_credit.ProbeCredit(), random
    )
    seen = np.full((64, 1), 50)
    inlined = np.arange(64) < 16
    learner.observe(credit.Steps(seen, inlined, np.where(inlined, 96, 8).astype("f4")), random)
    learner.update()
    logits = learner.network().logits(model.Observations(("cost_estimate",), seen[:1]))
    assert model.probabilities(logits)[0] == pytest.approx(0.8, abs=0.1)
