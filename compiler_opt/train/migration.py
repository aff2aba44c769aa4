"""Bringing what an earlier release stored in a run up to date."""

import ast
import re

from compiler_opt.learn import base, ppo

# Where the classes of the settings were once defined. Each is known without an import.
_OLD_MODULES = r"compiler_opt\.(?:collect|rewards|runs)\.(?:probe_credit|module_reward|settings)"


def gin_text(text: str) -> str:
    """Returns a configuration that a run stored, in today's names."""

    def roles(found: re.Match[str]) -> str:
        return f"Training.roles = {dict.fromkeys(ast.literal_eval(found[1]), 'heuristic')}"

    text = re.sub(rf"^import {_OLD_MODULES}$|{_OLD_MODULES}\.", "", text, flags=re.MULTILINE)
    text = re.sub(r"Training\.heuristic_stages = (?:\\\s+)?([\[(][-\w\s,']*[])])", roles, text)
    if "Training.algorithm = @Evolution()" in text:  # It never used the reward.
        text = text.replace("Training.reward = @ProbeCredit()", "")
    return text


def learner_state(stored: base.State, learner: base.Learner, algorithm: object) -> base.State:
    """Names the arrays of a checkpoint before version 3, which only numbered them."""
    if "learner_0" not in stored:
        return stored
    values, names = [stored[f"learner_{index}"] for index in range(len(stored))], [*learner.state()]
    if not isinstance(algorithm, ppo.PPO):
        return dict(zip(names, values, strict=True))
    # PPO always had a critic, each of whose arrays came with two moments of the optimiser.
    actor = [name for name in names if name.startswith("actor/")]
    average = [name for name in names if name.startswith("average/")]
    layers = (len(values) - 4 * len(actor) - 1) // 6
    critic = [f"critic/{part}_{index}" for index in range(layers) for part in ("kernel", "bias")]
    moments = [f"{moment}/{name}" for name in (*actor, *critic) for moment in "mv"]
    order = [*actor, *average, *critic, "iteration", *moments, ppo.KL_WEIGHT]
    return dict(zip(order, values, strict=False))
