"""The profile of a corpus: its mix of instructions, before any inlining."""

import collections
from collections.abc import Mapping, Sequence

from compiler_opt.analysis import opcodes
from compiler_opt.corpus import bitcode, store
from compiler_opt.policy import fit
from compiler_opt.support import parallel, storage
from compiler_opt.toolchain import llvm

# Half the sum of the differences between two mixes: the part of the instructions that would have
# to change their opcode. Ordinary libraries lie nearer than this to the shipped policy.
UNLIKE = 0.4

_MODULES = 24
_SHOWN = 6


def of_modules(
    clang: llvm.Clang, modules: Sequence[store.Module], executor: parallel.Executor
) -> dict[str, float]:
    """Returns the share of each opcode, and of blocks and functions, in a sample of `modules`."""
    sample = sorted(modules, key=lambda module: storage.digest(module.name))[:_MODULES]
    counts: collections.Counter[str] = collections.Counter()
    for result in executor.map(
        lambda m: opcodes.count(bitcode.as_text(clang.path, m.bitcode)), sample
    ):
        if isinstance(result, dict):
            counts.update(result)
    total = counts.pop(opcodes.TOTAL, 0)
    return {key: round(number / total, 4) for key, number in sorted(counts.items())}


def _mix(profile: Mapping[str, float]) -> dict[str, float]:
    return {k.removesuffix(" insts"): share for k, share in profile.items() if k.endswith(" insts")}


def describe(profile: Mapping[str, float]) -> str:
    """Returns a profile in a sentence."""
    if not profile.get(opcodes.FUNCTIONS):
        return "Profile: the modules define no functions."
    mix = sorted(_mix(profile).items(), key=lambda item: -item[1])[:_SHOWN]
    shares = ", ".join(f"{share:.0%} {name}" for name, share in mix)
    return f"Profile: {1 / profile[opcodes.FUNCTIONS]:.0f} instructions a function; {shares}."


def distance(one: Mapping[str, float], other: Mapping[str, float]) -> float:
    """Returns how far apart two mixes of instructions are, from 0 to 1."""
    first, second = _mix(one), _mix(other)
    return sum(abs(first.get(n, 0) - second.get(n, 0)) for n in first.keys() | second.keys()) / 2


def warning(trained_on: Mapping[str, float], here: Mapping[str, float]) -> str:
    """Says so if the code is unlike what a policy was trained on, and otherwise returns ""."""
    if not trained_on or not here or distance(trained_on, here) <= UNLIKE:
        return ""
    first, second = _mix(trained_on), _mix(here)
    name = max(
        sorted(first.keys() | second.keys()), key=lambda n: abs(first.get(n, 0) - second.get(n, 0))
    )
    return (
        f"This code is unlike what the policy was trained on: {second.get(name, 0):.0%} of its "
        f"instructions are {name}, against {first.get(name, 0):.0%}. {fit.CURE}"
    )
