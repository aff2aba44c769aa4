"""Choosing how a run measures its decisions."""

import gin

from compiler_opt.builds import building
from compiler_opt.learn import ppo
from compiler_opt.rewards import credit, probe_credit
from compiler_opt.support import console, errors
from compiler_opt.train import sampling
from compiler_opt.train.settings import Settings

# A model link holds only an iteration's modules. With less of a target than this, it misjudges
# which shared functions survive, and ProbeCredit's reckoning over all modules does better.
_LEAST_PART_LINKED = 0.5


def choose(builder: building.Builder, settings: Settings) -> credit.Reward:
    """Returns the reward for this corpus and clang: the one that is named, if it suits them."""
    reward = settings.training.reward or _default(builder, settings)
    if not reward.links and (reason := _why_objects_mislead(builder, reward)):
        console.note(f"{reason}, so credit is read from its links, by LinkCredit.")
        reward = probe_credit.LinkCredit()
    if reward.links and builder.compiler.advisor.feature_set == "llvm":
        raise errors.InputError(
            "Credit from links, which LTO needs, takes the plugin route. "
            "`compiler-opt doctor` says how to get it."
        )
    return reward


def _default(builder: building.Builder, settings: Settings) -> credit.Reward:
    """Gives PPO the engine's credit where that is exact, unless the settings are for probes."""
    corpus = builder.corpus
    largest = max(map(sampling.megabytes, corpus.members.values()))
    is_small = _LEAST_PART_LINKED * largest <= settings.schedule.iteration_megabytes
    sees_link = _knows_link(builder) or is_small
    is_exact = sees_link and corpus.lto == "none" and not _linker_shortens_code(builder)
    wants_probes = any(map(gin.get_bindings, (probe_credit.ProbeCredit, probe_credit.LinkCredit)))
    suits_settings = isinstance(settings.training.algorithm, ppo.PPO) and not wants_probes
    if is_exact and suits_settings and builder.compiler.advisor.route == "plugin":
        return probe_credit.EngineCredit()
    return probe_credit.ProbeCredit()


def _why_objects_mislead(builder: building.Builder, reward: credit.Reward) -> str:
    """Says why the sizes in objects are not those that count, or returns ""."""
    if builder.corpus.lto != "none":
        return "The build uses LTO"
    if not reward.is_advantage or builder.compiler.advisor.route == "channel":
        return ""
    if _knows_link(builder):
        return "The build's link is known"
    return "The linker shortens RISC-V code" if _linker_shortens_code(builder) else ""


def _knows_link(builder: building.Builder) -> bool:
    return bool(builder.corpus.links or builder.link_command)


def _linker_shortens_code(builder: building.Builder) -> bool:
    return builder.corpus.triple.startswith("riscv")
