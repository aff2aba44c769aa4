"""The collector, which runs the collect policy in clang. It knows no learner."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from compiler_opt.advisor import advice
from compiler_opt.builds import episodes
from compiler_opt.collect import rewards, sampling
from compiler_opt.corpus import store
from compiler_opt.labels import table
from compiler_opt.oracle import pricing, sharing
from compiler_opt.policy import model
from compiler_opt.support import errors

_MODULES_IN_MEMORY = 64

Observer = Callable[[table.Labels], None]


class Effort(NamedTuple):
    """What one iteration's collecting cost and gave.

    Attributes:
        compiles: With those of the collect policy itself.
        labels: Those that were measured.
        metrics: For TensorBoard.
    """

    compiles: int
    labels: int
    metrics: dict[str, float]


class Collector:
    """Draws modules, compiles them with a policy, and has a reward measure the decisions.

    Attributes:
        builder: Compiles and links.
        kind: Of the decisions.
        modules: Those to learn from.
        by: The means by which the reward measures them.
    """

    def __init__(
        self,
        oracle: pricing.Oracle,
        reward: rewards.Reward,
        modules: Sequence[store.Module],
        megabytes: float,
        target_megabytes: float | None = None,
    ) -> None:
        """Takes the work of an iteration, and the most of it that comes from one linked target."""
        self.builder, self.kind, self.modules = oracle.builder, oracle.kind, modules
        self._oracle, self._reward = oracle, reward
        self._megabytes, self._target_megabytes = megabytes, target_megabytes or megabytes
        self._ledger = sharing.Ledger()
        self._barren: set[store.Module] = set()
        largest = max(map(sampling.megabytes, self.builder.corpus.members.values()))
        wanted = reward.means(oracle, self._target_megabytes / largest)
        self.by = tuple(name for name in wanted if name in self.kind.ways)
        if not self.by:
            raise errors.InputError(
                f"{type(reward).__name__} cannot measure {self.kind.name}. Set "
                "Training.reward=@Credit(), or give --decisions inlining."
            )
        if self._links and self.builder.compiler.advisor.route != "plugin":
            raise errors.InputError(
                "Credit from links, which LTO needs, takes the plugin route. "
                "`compiler-opt doctor` says how to get it."
            )

    def run(
        self,
        policy: model.Policy,
        observers: Sequence[Observer],
        random: np.random.Generator,
        deadline: float,
    ) -> Effort:
        """Collects one iteration's labels, and gives them to each observer."""
        greedy = self._compile(self._draw(self._megabytes, self._links, random), policy)
        draw = rewards.Draw(self._oracle, self.by, policy, greedy, self._ledger, random, deadline)
        labels, compiles, recalled = self._reward.collect(draw)
        for observer in observers:
            observer(labels)
        count = np.count_nonzero(table.column(labels, "means", "") != table.UNMEASURED)
        inlined: model.Booleans = np.concatenate([[], *(self._seen(e).inlined for e in greedy)])
        metrics = {
            "inlined_fraction": float(inlined.sum() / max(len(inlined), 1)),
            "steps_per_compile": count / max(compiles, 1),
            "recalled_flips": recalled,
        }
        return Effort(len(greedy) + compiles, count, metrics)

    def survey(
        self, policy: model.Policy, megabytes: float, random: np.random.Generator
    ) -> Iterator[advice.Trace]:
        """Yields the decisions of a sample, with only a few modules in memory at a time."""
        has_lto = self.builder.corpus.lto != "none"
        modules = self._draw(megabytes, has_lto, random)
        for start in range(0, len(modules), _MODULES_IN_MEMORY):
            done = self._compile(modules[start : start + _MODULES_IN_MEMORY], policy)
            yield from map(self._seen, done)
            # Some features vary only in a link, and a network ignores those that never vary.
            for linker in self.builder.link([e for e in done if e.module.lto != "none"], policy):
                ours = {name for episode in done for name in episode.trace.bodies}
                for trace in map(self.kind.decisions, linker.first.link_traces):
                    yield trace.only([site.caller in ours for site in trace.sites])

    @property
    def _links(self) -> bool:
        return "compile" not in self.by

    def _seen(self, episode: episodes.Episode) -> advice.Trace:
        return self.kind.decisions(episode.trace)

    def _draw(
        self, megabytes: float, by_target: bool, random: np.random.Generator
    ) -> list[store.Module]:
        """Returns modules, leaving out those known to fail or to hold no decisions."""
        sound = [module for module in self.modules if module not in self.builder.faults]
        useful = [module for module in sound if module not in self._barren]
        if not by_target:
            return sampling.sample(useful, megabytes, random)
        targets = {module.target for module in useful}
        members = [module for module in sound if module.target in targets]
        return sampling.sample_targets(members, megabytes, self._target_megabytes, random)

    def _compile(
        self, modules: Sequence[store.Module], policy: model.Policy
    ) -> list[episodes.Episode]:
        done = self.builder.compile(modules, policy)
        for episode in done:
            if not self._links:
                self._ledger.record(episode)
            if not self._seen(episode).sites and episode.module.lto == "none":
                self._barren.add(episode.module)
        return done
