"""What other learners, and less data, give on the validation projects."""

import dataclasses

from benchmarks import harness, plot
from benchmarks.shipping import choosing, fitting, labelling, rounds
from compiler_opt.learn import dqn, ppo
from compiler_opt.policy import model, roles
from compiler_opt.train import settings

_HEADER = ("C++, x86-64", "C, x86-64", "C++, Thumb", "Worst project")


def _cells(judge: choosing.Judge, network: model.Network | None) -> list[str]:
    policy = model.Policy(network, rounds.GUARD, roles=roles.everywhere("veto", "full-compile"))
    host = judge.ratios(policy, choosing.for_validation("x86"))
    small = judge.ratios(policy, choosing.for_validation("arm"))
    means = [choosing.mean(host, "C++"), choosing.mean(host, "C"), choosing.mean(small, "C++")]
    return [*means, harness.percent(max((host | small).values()))]


def recipes(bench: harness.Bench) -> None:
    """Four ways to fit the shipped policy's labels."""
    settings.Settings.parse([], [], "")  # It binds the parameters of PPO's agent.
    labels, judge, usual = rounds.collect(bench), rounds.judge(bench), fitting.Recipe()
    steps, size = fitting.CLONING.steps, fitting.CLONING.replay_capacity
    regression = dqn.DQN(steps, fitting.CLONING.batch_size, replay_capacity=size)
    refining = ppo.PPO(steps // 4, learning_rate=5e-4, replay_capacity=size)
    cloned = rounds.policy_after(bench, labels, rounds.ROUND_ENDS[-1]).network
    networks = {
        "Cloning the answers that won": cloned,
        "That, and then PPO": fitting.fit(
            dataclasses.replace(usual, algorithm=refining), labels, start=cloned
        ),
        "Regression on bytes": fitting.fit(
            dataclasses.replace(usual, algorithm=regression), labels
        ),
        "An ensemble of three that must agree": fitting.agreeing(usual, labels),
    }
    rows = [[name, *_cells(judge, network)] for name, network in networks.items()]
    bench.show("Ways to fit", [["Learner", *_HEADER], *rows])


def curve(bench: harness.Bench) -> None:
    """The network after each round of labelling, and the plot of that."""
    labels, judge = rounds.collect(bench), rounds.judge(bench)
    rows = [
        [*_cost(labels[:end]), *_cells(judge, rounds.policy_after(bench, labels, end).network)]
        for end in rounds.ROUND_ENDS
    ]
    bench.show("More data", [["Cases", "Flips", "Core-minutes", *_HEADER], *rows])
    lines = {
        name: [float(row[3 + column].rstrip("%")) for row in rows]
        for column, name in enumerate(_HEADER[:-1])
    }
    minutes = [float(row[2]) for row in rows]
    plot.write_curve(bench.work / "results/curve.svg", minutes, lines)


def _cost(labels: list[labelling.Labelled]) -> list[str]:
    flips, seconds = sum(one.flips for one in labels), sum(one.core_seconds for one in labels)
    return [str(len(labels)), f"{flips:,}", f"{seconds / 60:.1f}"]
