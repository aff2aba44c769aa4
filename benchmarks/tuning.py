"""What `tune` finds."""

import dataclasses
import json
import shutil
import sys
import threading
from pathlib import Path

from benchmarks import debian, harness, projects, sizes
from compiler_opt.advisor import advice
from compiler_opt.builds import building, episodes, linking
from compiler_opt.corpus import store
from compiler_opt.policy import location, model, policy_file, tuning
from compiler_opt.support import errors, storage
from compiler_opt.support.budget import Budget
from compiler_opt.tune import tuner

_MOST_DECISIONS = 12
_OPTIMUM_MODULES = 30
_OPTIMUM_SECONDS = 10
_WAVE = 16
_EARLY_SECONDS = 30


def _moved(bench: harness.Bench, project: projects.Project) -> Path:
    """Returns the compile database of a copy of the project in another folder.

    The copy's path is as long as the original's, since `__FILE__` puts it into the binary.
    """
    source = debian.fetch(project.name, bench.work)
    copy = bench.fresh(source.name.upper())
    database = bench.fresh("moved-database") / "compile_commands.json"
    shutil.copytree(source, copy, symlinks=True)
    text = projects.configure(project, bench.work, bench.clang).read_text()
    old, new = (json.dumps(str(path))[1:-1] for path in (source, copy))
    storage.write(database, text.replace(old, new))
    return database


def _tune(bench: harness.Bench, title: str, variant: str, cflags: str) -> None:
    header = ["Project", "Linked", "Objects", ".text", f"After {_EARLY_SECONDS} s"]
    rows: list[list[object]] = [[*header, "Overrides", "Compiles", "Seconds", "A clean build"]]
    jobs = ["--jobs", bench.jobs]
    for language in ("C++",) if variant else ("C++", "C"):
        ratios, early_ratios = [], []
        for project in bench.test_projects(language):
            corpus = bench.corpus(project, variant, cflags)
            out = bench.fresh(f"tuned/{project.name}{variant}") / "tuned.json"
            early = out.with_name("early.json")
            copying = threading.Timer(_EARLY_SECONDS, _copy_if_written, (out, early))
            copying.start()
            try:
                done = bench.run("tune", corpus, "--out", out, "--minutes", bench.minutes, *jobs)
            finally:
                copying.join()
            judged = [*jobs, "--no_advice", "--policy"]
            clean = bench.run(
                "evaluate", _moved(bench, project), f"--cflags={cflags}", *judged, out
            )
            difference = clean.value["policy"]["linked"] - done.value["policy"]["linked"]
            soon = bench.run("evaluate", corpus, *judged, early).ratio() if early.exists() else 1
            changes = (*map(done.ratio, ("linked", "objects", "text")), soon)
            costs = (done.value["overrides"], done.value["compiles"], round(done.seconds))
            verdict = f"{difference:+} bytes" if difference else "the same"
            rows.append([project.name, *map(harness.percent, changes), *costs, verdict])
            print(*rows[-1], sep=" | ", file=sys.stderr)
            ratios.append(done.ratio())
            early_ratios.append(soon)
        means = [harness.mean(ratios), "", "", harness.mean(early_ratios)]
        rows.append([f"**{language}, geometric mean**", *means, *[""] * 4])
    bench.show(title, rows)


def _copy_if_written(source: Path, copy: Path) -> None:
    if source.exists():
        shutil.copy(source, copy)


def tune(bench: harness.Bench) -> None:
    """`tune` for --minutes on each test project, then a clean build in another folder."""
    _tune(bench, "Tuning", "", "")


def tune_lto(bench: harness.Bench) -> None:
    """The same for the C++ test projects under full LTO."""
    _tune(bench, "Tuning under full LTO", "full", "-flto")


def _smallest(alone: building.Builder) -> int | None:
    """Tries every sequence of answers. None if some sequence has too many decisions."""
    ((linker,), (module,)) = alone.baseline.values(), alone.corpus.modules
    pending: list[dict[tuning.Site, bool]] = [{}]
    distinct: dict[bytes, episodes.Episode] = {}

    def answer(fixed: dict[tuning.Site, bool]) -> episodes.Episode:
        return alone.compiler.run(module, advice.Request(model.HEURISTIC, fixed))

    while pending:
        wave, pending = pending[-_WAVE:], pending[:-_WAVE]
        for fixed, episode in zip(wave, alone.executor.map(answer, wave), strict=True):
            if isinstance(episode, errors.CommandError):
                raise episode
            answers = list(zip(episode.trace.sites, episode.trace.inlined.tolist(), strict=True))
            if len(answers) > _MOST_DECISIONS:
                return None
            distinct[episode.data] = episode
            for index in range(len(fixed), len(answers)):  # An answer can change what comes next.
                pending.append(dict(answers[:index]) | {answers[index][0]: not answers[index][1]})
    linked = alone.executor.map(
        lambda one: linker.link({module: one}, None), list(distinct.values())
    )
    return min(build.sizes.linked for build in linked if isinstance(build, linking.Build))


def optimum(bench: harness.Bench) -> None:
    """How often `tune` finds the smallest of all choices, on modules of up to 12 decisions."""
    policy = policy_file.load(location.shipped("extended"))
    found: list[tuple[int, bool, bool]] = []
    for project in bench.test_projects():
        whole = sizes.builder(bench, bench.corpus(project))
        for module in whole.corpus.modules:
            if len(found) >= _OPTIMUM_MODULES or module.work > 100_000:
                continue
            count = len(whole.compiler.run(module, advice.Request(model.HEURISTIC)).trace.sites)
            if not 2 <= count <= _MOST_DECISIONS:
                continue
            library = dataclasses.replace(module, target=store.Target("", "", assumed=True))
            alone = building.Builder(store.Corpus((library,)), whole.compiler, whole.executor)
            if (best := _smallest(alone)) is not None:
                out = bench.fresh("optimum") / "tuned.json"
                result = tuner.tune(alone, policy, out, Budget(_OPTIMUM_SECONDS)).comparison
                found.append((count, result.baseline.linked == best, result.policy.linked == best))
    counts, by_heuristic, by_tune = zip(*found, strict=True)
    header = ["Modules", "Decisions, mean", "The heuristic is optimal", "`tune` is optimal"]
    bench.show(
        "The optimum",
        [header, [len(found), f"{sum(counts) / len(found):.1f}", sum(by_heuristic), sum(by_tune)]],
    )
