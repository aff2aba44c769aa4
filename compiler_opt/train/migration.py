"""Bringing what an earlier release stored in a run up to date."""

from compiler_opt.learn import base, ppo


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
