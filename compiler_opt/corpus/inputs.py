"""From a command's INPUT arguments to one corpus, and the clang to compile it with."""

from collections.abc import Sequence
from pathlib import Path

from compiler_opt.corpus import extract, sources, store
from compiler_opt.support import console, errors, parallel
from compiler_opt.toolchain import llvm

_SKIPS_SHOWN = 10


def stored_folder(path: Path) -> Path | None:
    """Returns the folder of the stored corpus that `path` names, if it names one."""
    if path.name == store.DESCRIPTION:
        return path.parent
    return path if (path / store.DESCRIPTION).exists() else None


class Inputs:
    """A command's inputs. Making one refuses, in a moment, those that are missing or unreadable.

    Attributes:
        corpora: The inputs that are stored corpora.
        others: Those that are still to be extracted.
    """

    def __init__(self, paths: Sequence[Path]) -> None:
        folders = [(path, stored_folder(path)) for path in paths]
        self.corpora = [store.load(folder) for _, folder in folders if folder]
        self.others = [path for path, folder in folders if not folder]
        sources.discover(self.others)

    @property
    def has_thinlto_indexes(self) -> bool:
        """Whether one is a corpus of ThinLTO backends, as ml-compiler-opt extracts."""
        return any(corpus.modules[0].is_thinlto_backend for corpus in self.corpora)

    def clang(self, name: str | None) -> llvm.Clang:
        """Returns the clang called `name`, or else one that suits the corpora."""
        newest = max(self.corpora, key=lambda corpus: corpus.clang_major, default=store.Corpus(()))
        major = newest.clang_major
        clang = llvm.find(name, prefer_major=major)
        if major > clang.major:
            raise errors.InputError(
                f"{newest.folders[0]}: the bitcode is from clang {major}, which clang "
                f"{clang.major} cannot read. Pass --clang clang-{major}, or extract the corpus "
                "again."
            )
        return clang

    def open(
        self,
        folder: Path,
        clang: llvm.Clang,
        executor: parallel.Executor,
        options: extract.Options,
    ) -> store.Corpus:
        """Returns all as one corpus, extracting the others into `folder`."""
        corpora, notes = list(self.corpora), []
        if self.others:
            extraction = extract.extract(self.others, folder, clang, executor, options)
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
