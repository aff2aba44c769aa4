"""Whether a policy suits the build that it is used in."""

import re
import typing
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from compiler_opt.corpus import store
from compiler_opt.inlining import stages
from compiler_opt.policy import model

_MODES = {"none": "a build without LTO", "thin": "ThinLTO", "full": "full LTO", "any": "LTO"}


CURE = "Try `--measure`, which needs no training, or `compiler-opt tune` for this build."


class Use(NamedTuple):
    """The build that a policy is used in.

    Attributes:
        llvm: Its LLVM release.
        triple: Its target, or "" if unknown.
        lto: Its LTO mode; "any" for LTO of an unknown kind, and None if nothing is known.
    """

    llvm: int = 0
    triple: str = ""
    lto: stages.LtoMode | Literal["any"] | None = "none"


def level_of(commands: Iterable[Sequence[str]]) -> model.Level:
    """Returns "size" if any of these compiles, given by their arguments, is at -Os or -Oz.

    Returns "any" if one takes bitcode whose own level it does not tell, as ThinLTO's backend does.
    """
    found: model.Level = "speed"
    for words in commands:
        levels = [word for word in words if re.fullmatch(r"-O(\d*|[sgz]|fast)", word)]
        if levels and levels[-1] in ("-Os", "-Oz"):
            return "size"
        text = " ".join(words)
        takes_bitcode = "-cc1" not in words and re.search(
            r" -x ?ir |(?<!-o) \S+\.(bc|ll) ", f" {text} "
        )
        if takes_bitcode or "-fthinlto-index=" in text:
            found = "any"
    return found


def frame_note(policy: model.Policy) -> str:
    """Names the flag that does the guard's work on frames where the plugin is not used, or ""."""
    guard = policy.guard or model.Guard()
    limit, bare = guard.max_frame_growth, guard.max_bare_metal_frame_growth
    if limit is None:
        return ""
    other = f" ({bare} on bare metal)" if bare not in (None, limit) else ""
    return (
        "Without the plugin, the policy cannot see stack frames. To bound them, compile with "
        f"-finline-max-stacksize={limit}{other}."
    )


def warning(policy: model.Policy, here: Use) -> str:
    """Returns one warning about all that differs and matters, or "". Unknowns never differ.

    A network's sense of size carries over between LLVM releases, and a tuning does not. A policy
    that leaves stages of LTO to the heuristic has been measured under LTO, whatever it was trained
    on. One whose roles name processors acts only where it has been measured.
    """
    if policy.names_families and not policy.tuning:
        return ""
    there, differences = policy.origin, []
    architectures = [store.architecture(there.triple), store.architecture(here.triple)]
    if all(architectures) and architectures[0] != architectures[1]:
        differences.append(", not ".join(architectures))
    leaves_steps = not all(policy.acts_in(here.triple, stage) for stage in stages.ALL)
    knows_lto = leaves_steps and there.lto == "none" and not policy.tuning
    if here.lto and there.lto != here.lto and not knows_lto:
        differences.append(f"{_MODES.get(there.lto, there.lto)}, not {_MODES[here.lto]}")
    if policy.tuning and there.llvm and there.llvm != here.llvm:
        differences.append(f"clang {there.llvm}, not {here.llvm}")
    if not differences or not (policy.network or policy.tuning or policy.passes):
        return ""
    verb = "tuned" if policy.tuning else "trained"
    return (
        f"Warning: the policy was {verb} for {'; and for '.join(differences)}. It may save less "
        f"here, or nothing. {CURE}"
    )


def heuristic_note(policy: model.Policy, here: Use) -> str:
    """Says which stages of a build the policy leaves to the heuristic, if any."""
    if policy.tuning or not policy.network or here.lto is None or here.lto == "any":
        return ""
    if policy.names_families and policy.passes and policy.passes.network(here.triple):
        return ""
    phases = typing.get_args(stages.Phase)
    left = [s for s in phases if not policy.acts_in(here.triple, stages.stage(here.lto, s))]
    if len(left) == len(phases) and policy.names_families:
        return (
            f"This policy has shown no gain for {store.architecture(here.triple)} in "
            f"{_MODES[here.lto]}, so it leaves every call to clang's heuristic. {CURE}"
        )
    if not left or policy.names_families:
        return ""
    which = "both stages" if len(left) == 2 else f"the {left[0]} stage"
    return f"Under {_MODES[here.lto]}, this policy leaves {which} to clang's heuristic."
