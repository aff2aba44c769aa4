"""From a command's INPUT arguments to one corpus, and the clang to compile it with."""

import collections
import contextlib
import os
from collections.abc import Sequence
from pathlib import Path

from compiler_opt.corpus import extract, selection, sources, store
from compiler_opt.project import tasks
from compiler_opt.support import console, errors, parallel
from compiler_opt.toolchain import llvm

_SKIPS_SHOWN = 10


def stored_folder(path: Path) -> Path | None:
    """Returns the folder of the stored corpus that `path` names, if it names one."""
    if path.name == store.DESCRIPTION:
        return path.parent
    if (path / extract.MARKER).exists() and not (path / store.DESCRIPTION).exists():
        raise errors.InputError(
            f"{path}: this corpus is unfinished, as its extraction was interrupted or failed. "
            "Run the same `compiler-opt corpus` command again; it keeps what is done."
        )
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
        found = sources.discover(self.others, selection.Selector()).sources
        self._compilers = {s.compile.compiler: None for s in found if s.compile and s.object_file}

    @property
    def has_thinlto_indexes(self) -> bool:
        """Whether one is a corpus of ThinLTO backends, as ml-compiler-opt extracts."""
        return any(corpus.modules[0].is_thinlto_backend for corpus in self.corpora)

    def clang(self, name: str | None) -> llvm.Clang:
        """Returns the clang called `name`, or the build's own, or one that suits the corpora."""
        if not name and not os.environ.get("COMPILER_OPT_CLANG") and not self.corpora:
            for compiler in filter(tasks.is_clang, self._compilers):
                with contextlib.suppress(errors.InputError):  # Of another release, or gone.
                    return llvm.find(compiler)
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
        selector = selection.Selector(options.artifacts)
        corpora, notes = list(map(selector.of_corpus, self.corpora)), []
        if self.others:
            extraction = extract.extract(self.others, folder, clang, executor, options, selector)
            notes = describe(extraction)
            corpora.append(extraction.corpus)
        selector.check()
        corpus = store.merge(corpora)
        if not options.artifacts:
            corpus, left_out = selection.one_architecture(corpus, clang.target)
            notes += left_out
        for line in [*notes, *([] if options.is_link_given else assumptions(corpus))]:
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
    """Says where the corpus is less than the build, or assumes what links with what."""
    lines = []
    if corpus.unextracted:
        lines.append(
            f"The corpus is incomplete: there was time to extract only {len(corpus.modules)} of "
            f"{len(corpus.modules) + corpus.unextracted} sources, so savings are of that sample. "
            "For all of them, run `compiler-opt corpus` first."
        )
    if assumed := dict.fromkeys(target.project for target in corpus.members if target.assumed):
        names = ", ".join(assumed)
        lines.append(f"Assumed to be one library, as no output path shows a target: {names}.")
    modelled = collections.Counter(t.project for t in corpus.members if t not in corpus.links)
    if corpus.lto != "none" and max(modelled.values(), default=0) > 1:
        lines.append(
            "Warning: the model link takes each library on its own, while LTO optimises them "
            "together with their program, so the figure may not hold. Give a build folder that "
            "links a program, or --link_command."
        )
    return lines
