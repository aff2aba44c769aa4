"""Drawing a run's modules, and remembering what each showed when it was last compiled."""

from collections.abc import Iterator, Sequence

import numpy as np

from compiler_opt.advisor import advice
from compiler_opt.builds import building, episodes
from compiler_opt.corpus import store
from compiler_opt.policy import model
from compiler_opt.probes import sharing
from compiler_opt.train import sampling, splitting

_MODULES_IN_MEMORY = 64


class Collector:
    """Gathers the policy's own episodes, from which probes start.

    Attributes:
        builder: Compiles and links.
        split: The purpose of each module.
        ledger: What each module emitted.
    """

    def __init__(self, builder: building.Builder, split: splitting.Split) -> None:
        self.builder = builder
        self.split = split
        self.ledger = sharing.Ledger()
        self._barren: set[store.Module] = set()

    def draw(
        self, megabytes: float, random: np.random.Generator, whole_targets: bool = False
    ) -> list[store.Module]:
        """Returns training modules, leaving out those known to fail or to hold no decisions."""
        sound = [module for module in self.split.training if module not in self.builder.faults]
        useful = [module for module in sound if module not in self._barren]
        if not whole_targets:
            return sampling.sample(useful, megabytes, random)
        targets = {module.target for module in useful}
        return sampling.sample_targets([m for m in sound if m.target in targets], megabytes, random)

    def collect(
        self, modules: Sequence[store.Module], policy: model.Policy
    ) -> list[episodes.Episode]:
        """Returns the episodes of the modules that compile."""
        done = self.builder.compile(modules, policy)
        for episode in done:
            self.ledger.record(episode)
            if not episode.trace.sites and episode.module.lto == "none":
                self._barren.add(episode.module)
        return done

    def survey(
        self, modules: Sequence[store.Module], policy: model.Policy
    ) -> Iterator[advice.Trace]:
        """Yields the traces of many modules, with only a few in memory at a time."""
        for start in range(0, len(modules), _MODULES_IN_MEMORY):
            some = modules[start : start + _MODULES_IN_MEMORY]
            yield from (episode.trace for episode in self.collect(some, policy))
