"""Making the shipped policies from nothing."""

import dataclasses

from benchmarks import harness, projects
from benchmarks.shipping import cases, choosing, fitting, labelling, rounds
from compiler_opt.analysis import profile
from compiler_opt.inlining import stages
from compiler_opt.learn import networks
from compiler_opt.policy import model, policy_file
from compiler_opt.support import parallel

_MODES: tuple[stages.LtoMode, ...] = ("none", "thin", "full")
_LLVM = fitting.Recipe(networks.Architecture("llvm"))
# With fewer labels to learn from, it is held back more.
_LLVM_FOR_X86 = dataclasses.replace(
    _LLVM,
    algorithm=dataclasses.replace(fitting.CLONING, steps=4000, weight_decay=1e-3, input_decay=2e-4),
    caution=1.0,
)
# The limit on soft float needs the plugin.
_LLVM_GUARD = dataclasses.replace(rounds.GUARD, max_soft_float_growth=None)


def reproduce(bench: harness.Bench) -> None:
    """Trains the shipped policies from nothing."""
    started = labelling.core_seconds()
    labels, judge = rounds.collect(bench), rounds.judge(bench)
    extended = rounds.policy_after(bench, labels, rounds.ROUND_ENDS[-1])
    every = list(choosing.PLATFORMS)
    made = {"extended": choosing.scoped(bench, judge, "extended", extended, every, _MODES)}
    # LLVM's features tell neither the target nor whether there are unwind tables.
    plain = [one for one in labels if one.case == cases.Case(one.case.project)]
    asked = [one for one in labels if one.case.lto != "full"]  # LLVM asks no model in that link.
    for name, recipe, lessons, families in (
        ("llvm", _LLVM_FOR_X86, plain, every[:1]),
        ("llvm-others", _LLVM, asked, every[1:]),
    ):
        policy = model.Policy(fitting.fit(recipe, lessons), _LLVM_GUARD)
        made[name] = choosing.scoped(bench, judge, name, policy, families, _MODES[:2])
    origin, mix = model.Origin(bench.clang.major), _profile(bench)
    for name, policy in made.items():
        path = bench.work / "results" / f"{name}.json"
        policy_file.save(path, dataclasses.replace(policy, origin=origin, profile=mix))
        print(f"Wrote {path}, for compiler_opt/policy/shipped/.")
    print(f"This took {(labelling.core_seconds() - started) / 60:.0f} core-minutes.")


def _profile(bench: harness.Bench) -> dict[str, float]:
    """Returns the mean of the training projects' profiles, so that each counts the same."""
    executor = parallel.LocalExecutor(bench.jobs)
    corpora = (cases.corpus(bench, cases.Case(p.name)) for p in projects.with_role("training"))
    mixes = [profile.of_modules(bench.clang, one.modules[:3], executor) for one in corpora]
    keys = sorted({key for mix in mixes for key in mix})
    return {key: round(sum(mix.get(key, 0) for mix in mixes) / len(mixes), 4) for key in keys}
