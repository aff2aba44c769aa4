"""The measured steps that still hold."""

import numpy as np

from compiler_opt.policy import model
from compiler_opt.rewards import credit


class Labels:
    """Keeps the newest measurement of each subject.

    Attributes:
        steps: The steps that are kept, oldest first.
        ages: For each, the number of iterations since the one that measured it.
    """

    def __init__(self, width: int, capacity: int) -> None:
        self._width, self._capacity = width, capacity
        self.steps = credit.concatenate([], width)
        self.ages = np.zeros(0, np.int64)

    def add(self, new: credit.Steps) -> None:
        """Takes in one iteration's steps, in place of older ones on the same subjects."""
        holds = ~np.isin(self.steps.subjects, new.subjects[new.subjects != 0])
        self.steps = credit.concatenate([self.steps, new], self._width)
        self.ages = np.concatenate([self.ages + 1, np.zeros(len(new), np.int64)])
        self._keep(np.flatnonzero(np.concatenate([holds, np.ones(len(new), bool)])))

    def expire(self, life: int) -> None:
        """Forgets the steps that are `life` iterations old, or older."""
        self._keep(np.flatnonzero(self.ages < life))

    def _keep(self, rows: model.Integers) -> None:
        rows = rows[-self._capacity :]
        self.steps, self.ages = self.steps.take(rows), self.ages[rows]
