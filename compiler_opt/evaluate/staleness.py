"""Which overrides of a tuned policy no longer fit the code."""

import collections
from collections.abc import Iterable

from compiler_opt.builds import building, linking
from compiler_opt.policy import model, tuning


class Audit:
    """Holds a tuned policy against the builds that were made with it.

    Attributes:
        absent: The keys of the tuned files that these builds lack.
        is_partial: Whether those may still be in the project, as one that failed to compile is.
        applied: The overrides that gave an answer.
    """

    def __init__(
        self, policy: model.Policy, builds: Iterable[linking.Build], builder: building.Builder
    ) -> None:
        self._tuned = tuned = policy.tuning or tuning.Tuning()
        # In another kind of LTO all bodies differ. The choices are then idle, and not stale.
        is_alike = policy.origin.lto == builder.corpus.lto
        self._picks = policy.passes.overrides if policy.passes and is_alike else {}
        traces = [trace for build in builds for trace in build.traces]
        self._bodies = collections.defaultdict(set)
        for trace in traces:
            for name, body in trace.bodies.items():
                self._bodies[name].add(body)
        self.applied = {key for trace in traces for key in trace.applied}
        self._seen = {body for trace in traces if trace.plans for body in trace.plans.bodies}
        self.absent = tuned.files.keys() - {tuned.key_of(trace.source) for trace in traces}
        corpus = builder.corpus
        self.is_partial = bool(self.absent) and bool(
            corpus.is_chosen
            or corpus.unextracted
            or builder.faults.as_list()
            or not self.absent.isdisjoint(map(tuned.key_of, corpus.skipped))
        )

    def stale(self) -> dict[tuning.Site, tuning.Override]:
        """Returns the overrides whose caller or callee has changed or gone."""
        return {
            key: override
            for key, override in self._tuned.overrides.items()
            if key not in self.applied
            and any(self._has_changed(name, override) for name in key[:2] if name)
        }

    def stale_passes(self) -> dict[tuning.Body, tuning.Pick]:
        """Returns the choices of passes whose function has changed or gone."""
        return {
            body: pick
            for body, pick in self._picks.items()
            if body not in self._seen and not self._is_elsewhere(body.function)
        }

    def is_elsewhere(self, key: tuning.Site) -> bool:
        """Returns whether an override is for a function of the files that are absent for now."""
        return any(self._is_elsewhere(name) for name in key[:2] if name)

    def _is_elsewhere(self, name: str) -> bool:
        _, is_static, file = name.partition("@")
        return (
            self.is_partial and name not in self._bodies and (not is_static or file in self.absent)
        )

    def _has_changed(self, name: str, override: tuning.Override) -> bool:
        if name not in self._bodies:
            return not self._is_elsewhere(name)
        return bool(override.bodies) and self._bodies[name].isdisjoint(override.bodies.split())
