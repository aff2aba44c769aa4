"""Whether a policy suits the build that it is used in."""

import re
import typing
from collections.abc import Iterable
from typing import Literal, NamedTuple

from compiler_opt.inlining import stages
from compiler_opt.policy import model

_FAMILIES = {r"i\d86": "x86", r"(arm|thumb)(?!64).*": "arm", r"arm64.*": "aarch64"}
_MODES = {"none": "a build without LTO", "thin": "ThinLTO", "full": "full LTO", "any": "LTO"}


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


def _architecture(triple: str) -> str:
    name = triple.partition("-")[0]
    return next((family for rule, family in _FAMILIES.items() if re.fullmatch(rule, name)), name)


def is_bare_metal(triple: str) -> bool:
    """Returns whether a target has no operating system, and so is likely to have small stacks."""
    others = triple.split("-")[1:]
    is_plain = all(re.fullmatch(r"none|unknown|pc|elf|(gnu)?eabi(hf)?", part) for part in others)
    return bool(others) and is_plain and not triple.startswith("wasm")


def level_of(commands: Iterable[Iterable[str]]) -> model.Level:
    """Returns "size" if any of these compiles, given by their arguments, is at -Os or -Oz."""
    for words in commands:
        levels = [word for word in words if re.fullmatch(r"-O(\d*|[sgz]|fast)", word)]
        if levels and levels[-1] in ("-Os", "-Oz"):
            return "size"
    return "speed"


def frame_note(policy: model.Policy, triple: str = "") -> str:
    """Names the flag that does the guard's work on frames where the plugin is not used, or ""."""
    guard = policy.guard or model.Guard()
    hosted, bare = guard.max_frame_growth, guard.max_bare_metal_frame_growth
    limit = bare if bare is not None and is_bare_metal(triple) else hosted
    if limit is None:
        return ""
    other = f" ({bare} on bare metal)" if bare is not None and not triple else ""
    return (
        "Without the plugin, the policy cannot see stack frames. To bound them, compile with "
        f"-finline-max-stacksize={limit}{other}."
    )


def warning(policy: model.Policy, here: Use) -> str:
    """Returns one warning about all that differs and matters, or "". Unknowns never differ.

    A network's sense of size carries over between LLVM releases, and a tuning does not. A policy
    that names `heuristic_stages` has been measured under LTO, whatever it was trained on.
    """
    there, differences = policy.origin, []
    architectures = [_architecture(there.triple), _architecture(here.triple)]
    if all(architectures) and architectures[0] != architectures[1]:
        differences.append(", not ".join(architectures))
    knows_lto = policy.heuristic_stages and there.lto == "none" and not policy.tuning
    if here.lto and there.lto != here.lto and not knows_lto:
        differences.append(f"{_MODES.get(there.lto, there.lto)}, not {_MODES[here.lto]}")
    if policy.tuning and there.llvm and there.llvm != here.llvm:
        differences.append(f"clang {there.llvm}, not {here.llvm}")
    if not differences or not (policy.network or policy.tuning):
        return ""
    verb, command = ("tuned", "tune") if policy.tuning else ("trained", "train")
    return (
        f"Warning: the policy was {verb} for {'; and for '.join(differences)}. It may save less "
        f"here, or nothing. `compiler-opt {command}` makes one for this build."
    )


def lto_note(policy: model.Policy, mode: stages.LtoMode) -> str:
    """Says which steps of an LTO build the policy leaves to the heuristic, if any."""
    every_step = typing.get_args(stages.Step)
    steps = [step for step in every_step if stages.stage(mode, step) in policy.heuristic_stages]
    if not steps or policy.tuning:
        return ""
    which = "both steps" if len(steps) == 2 else f"the {steps[0]} step"
    return f"Under {_MODES[mode]}, this policy leaves {which} to clang's heuristic."
