"""The Python API. With `inlining.config`, it is all that later releases promise to keep.

Importing it loads no TensorFlow; `train`, `environment` and others' models do.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from compiler_opt.analysis.module_features import (
    ClangError,
    OptError,
    ProgramNotFoundError,
    bitcode,
    instcounts,
    instcounts2ratios,
    kernel,
)
from compiler_opt.builds import session
from compiler_opt.corpus import extract, store
from compiler_opt.corpus.inputs import Inputs
from compiler_opt.evaluate import evaluation
from compiler_opt.labels import runs
from compiler_opt.support import parallel
from compiler_opt.support.budget import Budget
from compiler_opt.support.errors import Error, InputError

if TYPE_CHECKING:
    from compiler_opt.learn.environment import InliningEnvironment

__all__ = [
    "ClangError",
    "Error",
    "InputError",
    "OptError",
    "ProgramNotFoundError",
    "bitcode",
    "environment",
    "evaluate",
    "instcounts",
    "instcounts2ratios",
    "kernel",
    "load_corpus",
    "train",
]

_Input = str | Path | store.Corpus


def _paths(inputs: _Input | Sequence[_Input]) -> list[Path]:
    items = [inputs] if isinstance(inputs, str | Path | store.Corpus) else inputs
    return [p for i in items for p in (i.folders if isinstance(i, store.Corpus) else [Path(i)])]


def _only(artifacts: Sequence[str]) -> extract.Options:
    return extract.Options(artifacts=tuple(artifacts))


def load_corpus(
    inputs: _Input | Sequence[_Input], out: str | Path | None = None, *, clang: str | None = None
) -> store.Corpus:
    """Opens stored corpora, and extracts other inputs into the folder `out`.

    The result has `modules`, each with a `name`, and serves as an input below.
    """
    given = Inputs(_paths(inputs))
    if out is None and given.others:
        raise InputError("Some inputs are no stored corpus. Name a folder for them with out=.")
    found, executor = given.clang(clang), parallel.LocalExecutor()
    return given.open(Path(out or ""), found, executor, extract.Options())


def train(
    inputs: _Input | Sequence[_Input],
    out: str | Path,
    *,
    minutes: float | None = None,
    seed: int | None = None,
    gin_files: Sequence[str] = (),
    gin_params: Sequence[str] = (),
    clang: str | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    artifacts: Sequence[str] = (),
    compiles: int | None = None,
) -> dict[str, Any]:
    """Does what `compiler-opt train` does, and returns what its `--json` prints."""
    from compiler_opt.train import offline, trainer

    setup = session.Setup(_paths(inputs), clang, None, jobs, scheduler, _only(artifacts))
    order = trainer.Order(
        setup, Path(out), Budget.of(minutes, compiles), seed, gin_files, gin_params
    )
    if any(map(runs.holds_labels, setup.inputs)):
        return offline.train(order).to_json()
    return trainer.train(order).to_json()


def evaluate(
    inputs: _Input | Sequence[_Input],
    policy: str | Path | None = None,
    *,
    clang: str | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    artifacts: Sequence[str] = (),
) -> dict[str, Any]:
    """Does what `compiler-opt evaluate` does, and returns what its `--json` prints."""
    setup = session.Setup(_paths(inputs), clang, None, jobs, scheduler, _only(artifacts))
    return evaluation.evaluate(setup, policy).to_json()


def environment(module: store.Module, *, clang: str | None = None) -> "InliningEnvironment":
    """Returns a TF-Agents `PyEnvironment` that steps through one module of a corpus."""
    from compiler_opt.learn.environment import InliningEnvironment

    if module.lto != "none":
        raise InputError(f"{module.name}: an LTO object has no size. Extract it with -fno-lto.")
    return InliningEnvironment(module, clang)
