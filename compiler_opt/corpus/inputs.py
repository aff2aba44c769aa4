"""From a command's INPUT arguments to one corpus, and the clang to compile it with."""

from collections.abc import Sequence
from pathlib import Path

from compiler_opt import console, errors, parallel
from compiler_opt.corpus import extract, sources, store
from compiler_opt.toolchain import clang as clang_lib

_SKIPS_SHOWN = 10


def stored_folder(path: Path) -> Path | None:
    """Returns the folder of the stored corpus that `path` names, if it names one."""
    if path.name == store.DESCRIPTION:
        return path.parent
    return path if (path / store.DESCRIPTION).exists() else None


def clang_for(inputs: Sequence[Path], name: str | None) -> clang_lib.Clang:
    """Returns the clang called `name`, or else one that suits the corpora among the inputs."""
    makers = {
        path: store.load(stored).clang_major for path in inputs if (stored := stored_folder(path))
    }
    clang = clang_lib.find(name, prefer_major=max(makers.values(), default=0))
    for path, major in makers.items():
        if major > clang.major:
            raise errors.InputError(
                f"{path}: the bitcode is from clang {major}, which clang {clang.major} cannot "
                f"read. Pass --clang clang-{major}, or extract the corpus again."
            )
    return clang


def open_all(
    inputs: Sequence[Path],
    folder: Path,
    clang: clang_lib.Clang,
    executor: parallel.Executor,
    options: extract.Options,
) -> store.Corpus:
    """Opens the inputs that are corpora, and extracts the others into `folder`."""
    corpora = [store.load(stored) for path in inputs if (stored := stored_folder(path))]
    notes = []
    if others := [path for path in inputs if not stored_folder(path)]:
        extraction = extract.extract(others, folder, clang, executor, options)
        notes = describe(extraction)
        corpora.append(extraction.corpus)
    corpus = store.merge(corpora)
    for line in [*notes, *assumptions(corpus)]:
        console.note(line)
    return corpus


def describe(extraction: extract.Extraction) -> list[str]:
    """Returns what a user should know of an extraction."""
    skipped: list[sources.Skipped] = extraction.skipped
    lines = [f"Skipped {item.file}: {item.reason}" for item in skipped[:_SKIPS_SHOWN]]
    if len(skipped) > _SKIPS_SHOWN:
        lines.append(f"Skipped {len(skipped) - _SKIPS_SHOWN} more; `corpus --json` lists all.")
    return [*lines, *extraction.notes]


def assumptions(corpus: store.Corpus) -> list[str]:
    """Says where it was assumed what links with what."""
    assumed = dict.fromkeys(m.target.project for m in corpus.modules if m.target.assumed)
    if not assumed:
        return []
    return [f"Assumed to be one library, as no output path shows a target: {', '.join(assumed)}."]


def has_thinlto_indexes(inputs: Sequence[Path]) -> bool:
    """Returns whether an input is a corpus of ThinLTO backends, as ml-compiler-opt extracts."""
    folders = filter(None, map(stored_folder, inputs))
    return any(store.load(folder).modules[0].is_thinlto_backend for folder in folders)


def check(inputs: Sequence[Path]) -> None:
    """Refuses, in a moment, inputs that are missing or unreadable."""
    for path in inputs:
        if stored := stored_folder(path):
            store.load(stored)
    sources.discover([path for path in inputs if not stored_folder(path)])
