"""Policy iteration: each round labels new cases under the network that all before it gave."""

import itertools
import multiprocessing
from concurrent import futures

import numpy as np

from benchmarks import harness
from benchmarks.shipping import cases, choosing, labelling
from compiler_opt.inlining import features
from compiler_opt.policy import model, policy_file, roles
from compiler_opt.support import errors

GUARD = model.Guard(
    max_callee_cost=500,
    max_soft_float_growth=0,
    max_frame_growth=256,
    max_bare_metal_frame_growth=64,
)

ROUND_ENDS = (12, 30, 60, 110, 180, 270)  # In cases.
_CASES_BEFORE_BOTH_STEPS = 110  # Until then, the heuristic compiles for an LTO link.


def collect(bench: harness.Bench) -> list[labelling.Labelled]:
    """Labels the training cases. What an earlier call has left in the work folder is kept."""
    folder, plan = bench.work / "labels", _plan(bench)
    paths = {index: folder / f"{index}.{case}.npz" for index, case in plan.items()}
    labels: list[labelling.Labelled] = []
    # Much of labelling is Python, so each job is a process.
    with futures.ProcessPoolExecutor(bench.jobs, multiprocessing.get_context("spawn")) as pool:
        for begin, end in itertools.pairwise((0, *ROUND_ENDS)):
            policy = policy_after(bench, labels, begin)
            indices = [index for index in range(begin, end) if index in plan]
            jobs = [
                pool.submit(labelling.label, bench, plan[index], policy, index, paths[index])
                for index in indices
                if not paths[index].exists()
            ]
            for job in jobs:
                job.result()
            labels += [labelling.load(paths[index]) for index in indices]
            print(f"Labelled {len(labels)} of {len(plan)} cases.", flush=True)
    return labels


def judge(bench: harness.Bench) -> choosing.Judge:
    """Returns a judge whose verdicts are kept with the labels."""
    return choosing.Judge(bench, bench.work / "labels/verdicts")


def policy_after(
    bench: harness.Bench, labels: list[labelling.Labelled], cases_before: int
) -> model.Policy:
    """Returns the policy that the labels of so many cases give. It is fitted only once."""
    path = bench.work / "labels" / f"policy-{cases_before}.json"
    if not path.exists():
        policy_file.save(path, _policy(bench, labels, cases_before))
    return policy_file.load(path)


def _plan(bench: harness.Bench) -> dict[int, cases.Case]:
    """Returns the training cases by their place in a fixed random order, extracted."""
    wanted = cases.for_training()
    order = np.random.default_rng(0).permutation(len(wanted))[: ROUND_ENDS[-1]]
    plan = {place: wanted[index] for place, index in enumerate(order)}

    def extract(project: str) -> None:
        for place, case in list(plan.items()):
            try:
                if case.project == project:
                    cases.corpus(bench, case)
            except errors.Error as error:
                print(f"Dropping {plan.pop(place)}: {str(error).splitlines()[0]}")

    with futures.ThreadPoolExecutor(bench.jobs) as pool:
        list(pool.map(extract, sorted({case.project for case in plan.values()})))
    return plan


def _policy(
    bench: harness.Bench, labels: list[labelling.Labelled], cases_before: int
) -> model.Policy:
    from benchmarks.shipping import fitting  # The jobs need no TensorFlow.

    network = fitting.fit(fitting.Recipe(), labels) if labels else _heuristic(bench)
    if cases_before < _CASES_BEFORE_BOTH_STEPS:
        return model.Policy(
            network, GUARD, roles=roles.everywhere("heuristic", *labelling.COMPILE_STAGES)
        )
    return model.Policy(network, GUARD, roles=roles.everywhere("veto", "full-compile"))


def _heuristic(bench: harness.Bench) -> model.Network:
    """Returns a network on all of the plugin's features that repeats the heuristic's answer."""
    greedy = labelling.start(bench, cases.Case("cjson"), model.HEURISTIC, seed=0).greedy
    names = tuple(n for n in greedy[0].trace.observations.names if n != features.SOFT_FLOAT_GROWTH)
    is_read = (np.array(names) == features.DEFAULT_DECISION).astype(np.float32)
    weights, bias = 6 * is_read[:, np.newaxis], np.array([-2], np.float32)
    return model.Network(names, np.zeros_like(is_read), is_read, ((weights, bias),))
