"""Which features drive a network, by their Shapley values.

Start from the features of another decision, and put in this decision's one at a time, in a random
order. A feature's value is how far its turn moves the probability, on average over such walks.
"""

import collections
from typing import NamedTuple

import numpy as np
import numpy.typing as npt

from compiler_opt.inlining import features
from compiler_opt.policy import model

_DECISIONS = 200
_WALKS = 16
_CLEAR = 0.3  # The least correlation between a feature and its values that counts as a direction.


class Driver(NamedTuple):
    """A feature.

    Attributes:
        name: Its name. The numbers of an embedding count as one, and so do the marks of a choice.
        direction: 1 if more of it speaks for a yes, -1 if for a no, and 0 if that depends.
        weight: The mean magnitude of its Shapley values.
    """

    name: str
    direction: int
    weight: float


def drivers(network: model.Network, known: model.Integers) -> list[Driver]:
    """Returns the features that have any effect on some rows of inputs, the greatest first."""
    random = np.random.default_rng(0)
    wholes = tuple(f"{name}." for name in (*features.EMBEDDINGS, "choice"))
    columns = collections.defaultdict(list)
    for column, name in enumerate(network.features):
        columns[name.partition(".")[0] if name.startswith(wholes) else name].append(column)
    if marks := columns.get("choice"):  # It is not asked about a choice that it has no input for.
        known = known[known[:, marks].any(axis=1)]
    rows = random.permutation(known)[:_DECISIONS]

    def chances(values: model.Integers) -> model.Floats:
        return model.probabilities(network.logits(model.Observations(network.features, values)))

    shares = {name: np.zeros(len(rows)) for name in columns}
    for _ in range(_WALKS):
        values = random.choice(known, len(rows))
        before = chances(values)
        for name in random.permutation(list(columns)):
            values[:, columns[name]] = rows[:, columns[name]]
            after = chances(values)
            shares[name] += (after - before) / _WALKS
            before = after
    found = [
        Driver(name, _direction(rows[:, columns[name]], share), float(np.abs(share).mean()))
        for name, share in shares.items()
        if share.any()
    ]
    return sorted(found, key=lambda driver: -driver.weight)


def _direction(values: model.Integers, share: npt.NDArray[np.float64]) -> int:
    if values.shape[1] > 1 or not values.std() or not share.std():
        return 0
    correlation = np.corrcoef(model.compress(values[:, 0]), share)[0, 1]
    return int(np.sign(correlation)) if abs(correlation) >= _CLEAR else 0
