"""Which functions a policy gives other passes than clang's, and what that is worth."""

import dataclasses
import math
import time

from compiler_opt.builds import building, compare, stacks
from compiler_opt.oracle import means, passes, pricing, situations, weighing
from compiler_opt.passes import choices
from compiler_opt.policy import model
from compiler_opt.toolchain import demangle


@dataclasses.dataclass(frozen=True)
class Treatment:
    """A function that has other passes than clang's.

    Attributes:
        function: Its name, demangled.
        module: Where it comes from.
        choices: Their names.
        tuned: Whether an override made them, and not the network.
        saved: The bytes that the function has more with clang's passes, before the outliner; so
            negative if the policy is wrong. None if that could not be measured.
    """

    function: str
    module: str
    choices: list[str]
    tuned: bool
    saved: float | None


def explain(
    builder: building.Builder, policy: model.Policy, comparison: compare.Comparison, deadline: float
) -> list[Treatment]:
    """Returns those of the policy's builds, the one with the largest effect first."""
    overrides = policy.passes.overrides if policy.passes else {}
    tweaks: dict[situations.Situation, dict[weighing.Tweak, passes.Subject]] = {}
    for row in comparison.rows:
        here = situations.InBuild(builder.baseline[row.target], row.policy, policy)
        tweaks[here] = {one.tweak(one.chosen): one for one in passes.subjects(here) if one.chosen}
    budget = means.Allowance(math.inf, is_late=lambda: time.monotonic() > deadline)
    answers = pricing.Oracle(builder, kind=passes.KIND).ask(tweaks, ["engine"], budget)
    growths = {one: answers.of(tweak) for some in tweaks.values() for tweak, one in some.items()}
    names = demangle.demangled(builder.clang, [stacks.symbol(s.body.function) for s in growths])
    found = [
        Treatment(
            names[stacks.symbol(one.body.function)],
            one.module.name,
            choices.named(one.chosen),
            one.body in overrides,
            growth.bytes if growth else None,
        )
        for one, growth in growths.items()
    ]
    return sorted(found, key=lambda one: (-abs(one.saved or 0), one.function, one.module))
