"""Side by side with google/ml-compiler-opt, which is fetched and run in an environment of its own.

Its code is unchanged, and compiles with a real development-mode clang. Two settings differ: it
clones the heuristic for fewer steps, and each iteration takes as many modules as the corpus has.
"""

import contextlib
import dataclasses
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from benchmarks import harness, llvm_source
from compiler_opt.corpus import store
from compiler_opt.native import plugins
from compiler_opt.policy import location, policy_file
from compiler_opt.support import errors
from compiler_opt.toolchain import process
from compiler_opt.train import checkpoint

_REPOSITORY = os.environ.get("MLGO_REPOSITORY", "https://github.com/google/ml-compiler-opt")
_COMMIT = "d57d79b454523b79064ed2b807275a204906c823"
# Those of its Pipfile, without Reverb, which only its distributed trainer imports.
_PACKAGES = (
    "absl-py==2.1.0 gin-config==0.5.0 psutil==6.1.0 tf-agents==0.19.0 tensorflow-cpu==2.15.0"
)
_CLONING_STEPS = 10_000  # Its own 100,000 would take the whole budget.
_PARTS_OF_TIME = (1 / 12, 1 / 4, 1 / 2, 1)


@dataclasses.dataclass(frozen=True)
class _Trainer:
    """ml-compiler-opt's checkout, and the tools that it runs with."""

    source: Path
    python: Path
    clang: Path

    @property
    def env(self) -> dict[str, str]:
        """Its package has the name of ours."""
        return {"PYTHONPATH": str(self.source), "TF_CPP_MIN_LOG_LEVEL": "2"}

    def command(self, script: str, gin: str, *bindings: str, **flags: object) -> list[str]:
        """Returns the command that runs one of its scripts, in its checkout."""
        size = llvm_source.stock().home / "llvm-size"
        bound = (f"clang_path='{self.clang}'", f"llvm_size_path='{size}'", *bindings)
        return [
            *(str(self.python), f"compiler_opt/{script}.py"),
            f"--gin_files=compiler_opt/rl/inlining/gin_configs/{gin}.gin",
            *(f"--gin_bindings={binding}" for binding in bound),
            *(f"--{name}={value}" for name, value in flags.items()),
        ]

    def clone(self, corpus: Path, out: Path, teacher: Path | str = "") -> Path:
        """Traces a model, or else the heuristic, and returns a model that imitates it."""
        out.mkdir(parents=True)
        trace = out / "trace"
        inputs = {"data_path": corpus, "policy_path": teacher, "num_workers": 1}
        steps = f"train_eval.num_iterations={_CLONING_STEPS}"
        for command in (
            self.command("tools/generate_default_trace", "common", output_path=trace, **inputs),
            self.command(
                "rl/train_bc", "behavioral_cloning_nn_agent", steps, root_dir=out, data_path=trace
            ),
        ):
            process.run(command, cwd=self.source, env=self.env, timeout=7200)
        return out / "saved_policy"


def _install(bench: harness.Bench) -> _Trainer:
    source, venv = bench.work / "sources/ml-compiler-opt", bench.work / "ml-compiler-opt-venv"
    if not source.exists():
        process.run(["git", "clone", "--no-checkout", _REPOSITORY, source])
    process.run(["git", "checkout", "--detach", _COMMIT], cwd=source)
    uv, python = [sys.executable, "-m", "uv"], venv / "bin/python"
    if not python.exists():
        process.run([*uv, "venv", "--python", sys.executable, venv])
    process.run([*uv, "pip", "install", "--compile-bytecode", "-p", python, *_PACKAGES.split()])
    return _Trainer(source, python, llvm_source.development_clang(bench))


def _core_minutes(pid: int) -> Iterator[float]:
    """Yields the time of a process and of each descendant, with that of their ended children."""
    with contextlib.suppress(OSError):
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        yield sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK") / 60
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            for child in children.read_text().split():
                yield from _core_minutes(int(child))


def _watch(
    command: Sequence[str],
    marks: Sequence[float],
    keep: Callable[[int], Path | None],
    log: Path,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
) -> list[Path | None]:
    """Runs a trainer, and returns the policy that it had after each number of core-minutes."""
    kept: list[Path | None] = []
    with (
        log.open("wb") as file,
        process.start(command, stdout=file, stderr=subprocess.STDOUT, cwd=cwd, env=env) as child,
    ):
        for index, mark in enumerate(marks):
            while sum(_core_minutes(child.pid)) < mark:
                if child.poll() is not None:
                    raise errors.Error(f"The trainer ended early. Its output is in {log}.")
                time.sleep(0.5)
            kept.append(keep(index) if mark > 0 else None)
    return kept


def _children_minutes() -> float:
    return (os.times().children_user + os.times().children_system) / 60


def side_by_side(bench: harness.Bench) -> None:
    """Trains ml-compiler-opt and compiler-opt from the heuristic, for the same core-minutes."""
    bench = dataclasses.replace(bench, clang=llvm_source.stock())
    trainer, work = _install(bench), bench.fresh("ml-compiler-opt")
    corpus = bench.corpus(bench.chosen(["leveldb"])[0])
    marks = [bench.minutes * part for part in _PARTS_OF_TIME]
    clang = ("--clang", str(bench.clang.path))

    def change(policy: Path | None) -> str:
        if not policy:
            return "none yet"
        if policy.is_dir() and location.is_foreign(location.resolve(policy)):
            policy /= location.TFLITE_FILE  # It answers much faster than the SavedModel.
        words = ("evaluate", corpus, "--policy", policy, "--jobs", bench.jobs, *clang)
        return harness.percent(bench.run(*words).ratio())

    plugins.plugin(bench.clang)  # As their clang, it is built before the count begins.
    before = _children_minutes()
    clone = trainer.clone(corpus, work / "clone")
    cloning = _children_minutes() - before

    def newest_of_theirs(_: int) -> Path:
        # It writes the output spec last.
        whole = [spec.parent for spec in work.glob("theirs/policy/*/saved_policy/output_spec.json")]
        return max(whole, key=lambda folder: int(folder.parent.name), default=clone)

    def newest_of_ours(index: int) -> Path | None:
        if not (state := checkpoint.load(work / "ours")):
            return None
        policy_file.save(path := work / f"ours-{index}.json", state.current)
        return path

    bindings = [f"train_eval.warmstart_policy_dir='{clone}'"]
    bindings += [f"train_eval.num_modules={len(store.load(corpus).modules)}"]
    places = {"root_dir": work / "theirs", "data_path": corpus, "num_workers": bench.jobs}
    command = trainer.command("rl/train_locally", "ppo_nn_agent", *bindings, **places)
    rest, log = [mark - cloning for mark in marks], work / "theirs.log"
    theirs = _watch(command, rest, newest_of_theirs, log, trainer.source, trainer.env)
    command = [*harness.COMMAND, "train", str(corpus), "--out", str(work / "ours"), *clang]
    command += ["--jobs", str(bench.jobs), "--minutes", "1000", *harness.FROM_NOTHING]
    ours = _watch(command, marks, newest_of_ours, work / "ours.log")
    rows = [["Core-minutes", "ml-compiler-opt", "compiler-opt"]]
    rows += [[f"{cloning:.1f}, its clone of the heuristic", change(clone), ""]]
    rows += [[f"{m:g}", change(a), change(b)] for m, a, b in zip(marks, theirs, ours, strict=True)]
    bench.show("Linked size against core-minutes", rows)

    export = work / "export"
    bench.run("export", "--format", "savedmodel", "--out", export)
    pupil = trainer.clone(corpus, work / "pupil", export)
    heading = ["Our shipped `llvm` policy", "ml-compiler-opt's clone of its export"]
    bench.show("ml-compiler-opt starts from our export", [heading, [change(export), change(pupil)]])
