import numpy as np
import pytest

from compiler_opt.policy import model
from compiler_opt.report import importance
from tests import support


def network(names, *layers):
    layers = tuple((np.float32(weights), np.float32(bias)) for weights, bias in layers)
    return model.Network(names, np.zeros(len(names), "f4"), np.ones(len(names), "f4"), layers)


def drawn(names, values):
    random = np.random.default_rng(support.SEED)
    return random.choice(values, (2000, len(names)))


def test_features_are_ranked_and_have_a_direction():
    names = ("weak", "unread", "strong")
    found = importance.drivers(network(names, ([[1], [0], [-4]], [0])), drawn(names, [-1, 1]))
    assert [(one.name, one.direction) for one in found] == [("strong", -1), ("weak", 1)]


def test_two_features_that_decide_only_together_share_alike():
    """The answer is yes where they differ, so it is always 0.5 from its mean."""
    names = ("a", "b")
    differs = network(names, ([[1, -1], [-1, 1]], [0, 0]), ([[40], [40]], [-20]))
    found = importance.drivers(differs, drawn(names, [-1, 1]))
    assert [one.weight for one in found] == pytest.approx([0.25, 0.25], abs=0.03)
    assert [one.direction for one in found] == [0, 0]


def test_an_embedding_is_one_feature():
    names = ("callee_embedding.0", "callee_embedding.1")
    found = importance.drivers(network(names, ([[1], [1]], [0])), drawn(names, range(9)))
    assert [(one.name, one.direction) for one in found] == [("callee_embedding", 0)]
