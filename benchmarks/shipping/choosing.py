"""Measuring a policy by real links, and choosing where it has shown a gain."""

import dataclasses
import json
import statistics
from collections.abc import Mapping, Sequence
from concurrent import futures
from pathlib import Path

from benchmarks import harness, projects
from benchmarks.shipping import cases
from compiler_opt.builds import building
from compiler_opt.inlining import stages
from compiler_opt.policy import model, policy_file, roles
from compiler_opt.support import storage

PLATFORMS: dict[stages.Family, str] = {
    "x86": "x86-64",
    "aarch64": "aarch64",
    "arm": "thumb",
    "riscv": "riscv32",
    "wasm": "wasm32",
}
_STEPS: dict[stages.LtoMode, tuple[stages.AnyStage, ...]] = {
    "none": ("no-lto",),
    "thin": ("thin-compile", "thin-link"),
    "full": ("full-compile", "full-link"),
}

# These need an operating system, or another library's headers.
HOST_ONLY = ("hunspell", "id3lib3.8.3", "libuv1", "libvorbis", "ninja-build")

_LEAST_GAIN = 0.001  # Of the mean.
_MOST_LOSS = 0.01  # Of any one project.


class Judge:
    """Builds cases with one policy after another, and with the heuristic only once.

    Given a folder, it keeps its verdicts there, so that a part that was stopped can go on.
    """

    def __init__(self, bench: harness.Bench, folder: Path | None = None) -> None:
        self._bench, self._folder = bench, folder or bench.fresh("verdicts")
        self._builders: dict[cases.Case, building.Builder] = {}

    def ratios(self, policy: model.Policy, wanted: Sequence[cases.Case]) -> dict[cases.Case, float]:
        """Returns each case's linked size with `policy`, divided by the heuristic's."""
        folder = self._folder / storage.digest(json.dumps(policy_file.to_json(policy)))

        def ratio(case: cases.Case) -> float:
            path = folder / f"{case}.json"
            if not path.exists():
                storage.write_json(path, self._builder(case).evaluate(policy).linked_vs_heuristic)
            return float(path.read_text())

        with futures.ThreadPoolExecutor(self._bench.jobs) as pool:
            return dict(zip(wanted, pool.map(ratio, wanted), strict=True))

    def _builder(self, case: cases.Case) -> building.Builder:
        if case not in self._builders:
            self._builders[case] = cases.builder(self._bench, cases.corpus(self._bench, case))
        return self._builders[case]


def for_validation(
    family: stages.Family = "x86", mode: stages.LtoMode = "none"
) -> list[cases.Case]:
    """Returns the cases that judge a policy in one kind of build."""
    return [
        cases.Case(project.name, PLATFORMS[family], mode)
        for project in projects.with_role("validation")
        if family == "x86" or project.name not in HOST_ONLY
    ]


def mean(ratios: Mapping[cases.Case, float], language: str) -> str:
    """Returns the mean change of one language's projects."""
    return harness.mean(
        ratio for c, ratio in ratios.items() if projects.BY_NAME[c.project].language == language
    )


def scoped(
    bench: harness.Bench,
    judge: Judge,
    name: str,
    policy: model.Policy,
    families: Sequence[stages.Family],
    modes: Sequence[stages.LtoMode],
) -> model.Policy:
    """Returns `policy` with roles only in those kinds of build in which it gains, and shows why."""
    table: dict[roles.Key, roles.Row] = {"default": roles.IDLE}
    rows: list[list[object]] = [["Target", "LTO", "C++", "C", "Worst project", "It acts"]]
    for family in families:
        table[family] = roles.IDLE
        for mode in modes:
            ratios = judge.ratios(policy, for_validation(family, mode))
            worst = max(ratios.values())
            gains = statistics.geometric_mean(ratios.values()) < 1 - _LEAST_GAIN
            acts = gains and worst < 1 + _MOST_LOSS
            for stage in _STEPS[mode] * acts:
                table[family] = table[family].giving(policy.roles["default"].at(stage), stage)
            changes = (mean(ratios, "C++"), mean(ratios, "C"), harness.percent(worst))
            rows.append([PLATFORMS[family], mode, *changes, "Yes" if acts else "No"])
    bench.show(f"The {name} policy on the validation projects", rows)
    return dataclasses.replace(policy, roles=table)
