"""Compiling with given choices of passes."""

import dataclasses
from pathlib import Path

from compiler_opt.advisor import advice, routes
from compiler_opt.passes import choices
from compiler_opt.policy import model, tuning

HERE = Path(__file__).parent
SAMPLE = (HERE / "sample.c").read_text()
ALL = choices.bits(choices.NAMES)
IDLE = model.Policy(passes=model.Passes())


@dataclasses.dataclass
class Source:
    """A source file, and how to compile it."""

    clang: object
    path: Path
    flags: list

    def compile(self, policy, **request):
        """Returns the object and the plans."""
        out, advisor = self.path.with_suffix(".o"), routes.open_route(self.clang, "plugin")
        command = [self.clang.path, "-Oz", "-ffunction-sections", *self.flags, "-c", self.path]
        words = [*map(str, command), "-o", str(out)]
        plans = advisor.compile(words, advice.Request(policy, **request), 120).plans
        return out.read_bytes(), plans

    def forced(self, choose, policy=IDLE):
        """Compiles with `choose(function)` as each function's choices, if it may have them."""
        _, plans = self.compile(policy)
        picks = {body: tuning.Pick(choose(body.function)) for body in plans.bodies} if plans else {}
        return self.compile(dataclasses.replace(policy, passes=model.Passes(overrides=picks)))
