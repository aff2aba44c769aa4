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


def open_all(
    inputs: Sequence[Path],
    folder: Path,
    clang_name: str | None,
    executor: parallel.Executor,
    options: extract.Options,
) -> tuple[store.Corpus, clang_lib.Clang]:
    """Opens the inputs that are corpora, and extracts the others into `folder`."""
    corpora = [store.load(stored) for path in inputs if (stored := stored_folder(path))]
    made_by = max((corpus.clang_major for corpus in corpora), default=0)
    clang = clang_lib.find(clang_name, prefer_major=made_by)
    if made_by > clang.major:
        raise errors.InputError(
            f"{', '.join(map(str, inputs))}: the bitcode is from clang {made_by}, which clang "
            f"{clang.major} cannot read. Pass --clang clang-{made_by}, or extract the corpus again."
        )
    if others := [path for path in inputs if not stored_folder(path)]:
        extraction = extract.extract(others, folder, clang, executor, options)
        for line in describe(extraction):
            console.note(line)
        corpora.append(extraction.corpus)
    return store.merge(corpora), clang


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


def check(inputs: Sequence[Path]) -> None:
    """Refuses, in a moment, inputs that are missing or unreadable."""
    for path in inputs:
        if stored := stored_folder(path):
            store.load(stored)
    sources.discover([path for path in inputs if not stored_folder(path)])
