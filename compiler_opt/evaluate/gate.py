"""The conditions on which a CI job fails."""

import dataclasses
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from compiler_opt.corpus import selection
from compiler_opt.evaluate import evaluation
from compiler_opt.policy import model
from compiler_opt.report import text
from compiler_opt.support import errors

_UNITS = {"": 1, "K": 1 << 10, "M": 1 << 20}  # As in a linker script.


class Budget(NamedTuple):
    """The most linked bytes that an artifact may have; for "", all of them together."""

    artifact: str
    bytes: int


def parse_budget(given: str) -> Budget:
    """Reads `fw.elf=96K`, `app=0x18000` or `98,304`."""
    artifact, _, amount = given.rpartition("=")
    number = r"0x[\dA-F]+|\d+|\d{1,3}(?:[,_]\d{3})+"
    if not (match := re.fullmatch(rf"({number}) ?(?:([KM])(?:iB)?)?", amount.strip(), re.I)):
        raise errors.InputError(
            f"--budget {given}: not a size. Write it as ARTIFACT=BYTES, such as fw.elf=98304 or "
            "fw.elf=96K, where K is 1,024 bytes and M is 1,024 K."
        )
    value = int(match[1].replace(",", ""), 16 if "x" in match[1].lower() else 10)
    return Budget(artifact.strip(), value * _UNITS[(match[2] or "").upper()])


@dataclasses.dataclass(frozen=True)
class Gate:
    """What an evaluation must meet, besides the limit on stacks.

    Attributes:
        budgets: For the size with the policy.
        least_saving: In percent.
        most_stale: In percent of the overrides.
        has_stack_limit: Whether the user gave that limit.
        takes_channel: Whether the user asked for the figures of the channel.
    """

    budgets: Sequence[Budget] = ()
    least_saving: float | None = None
    most_stale: float | None = None
    has_stack_limit: bool = False
    takes_channel: bool = False

    def failures(self, result: evaluation.Evaluation) -> Iterator[str]:
        """Yields a sentence for each condition that is not met."""
        yield from result.breaches
        for row in result.comparison.rows:
            if not row.policy.fit.fits:
                yield (
                    f"{row.target.name} does not fit its memory. `compiler-opt tune --until_fits` "
                    "searches until it does."
                )
        yield from result.stacks.breaches()
        if result.stacks.cure:
            yield f"{result.stacks.note} {result.stacks.cure}"
        is_set = self.budgets or (self.least_saving, self.most_stale) != (None, None)
        if (is_set or self.has_stack_limit) and (obstacle := self._obstacle(result)):
            yield f"The limits cannot be checked, since {obstacle}"
            return
        for budget in self.budgets:
            if (size := _size(result, budget.artifact)) > budget.bytes:
                yield (
                    f"{budget.artifact or 'The total'} takes {size:,} bytes, which is "
                    f"{size - budget.bytes:,} over its --budget of {budget.bytes:,}."
                )
        saved = 100 * (1 - result.comparison.linked_vs_heuristic)
        if self.least_saving is not None and saved < self.least_saving:
            yield f"The saving is {saved:.2f}%, below --fail_below {self.least_saving:g}."
        if self.most_stale is not None and result.stale_percent > self.most_stale:
            yield (
                f"{result.stale_percent:.1f}% of the overrides are stale, more than --max_stale "
                f"{self.most_stale:g}. Run `compiler-opt tune` again, and check in its result."
            )

    def _obstacle(self, result: evaluation.Evaluation) -> str:
        """Returns why the figures are not those of what ships, and the cure; or ""."""
        if reason := text.lack(result.comparison):
            return (
                f"{reason}. Mend that, and extract a stored corpus again; or choose other "
                "binaries with --artifact."
            )
        is_ours = isinstance(result.policy, model.Policy)
        if result.comparison.route == "channel" and is_ours and not self.takes_channel:
            return (
                "only the plugin gives the figures of your build. `compiler-opt doctor` says how "
                "to install LLVM's headers for it. To check the channel's, give --route channel."
            )
        return ""


def _size(result: evaluation.Evaluation, artifact: str) -> int:
    selector = selection.Selector([artifact] if artifact else [])
    rows = result.comparison.rows
    counted = [r for r in rows if selector.takes(r.target.name, result.files.get(r.target, ""))]
    if not counted:
        raise errors.InputError(
            f"--budget {artifact}: no binary of that name was measured. Choose among "
            f"{selection.listing([row.target.name for row in rows])}, or add it with --artifact."
        )
    return sum(row.policy.sizes.linked for row in counted)
