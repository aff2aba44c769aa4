"""The flags that a build lacks, and that only its owner may add, as they can change the program."""

import dataclasses
import re
from collections.abc import Callable, Iterable, Iterator, Sequence

from compiler_opt.binary import image
from compiler_opt.builds import building, linking
from compiler_opt.corpus import frontend_flags, real_links, store
from compiler_opt.project import link_words, tasks

_Flags = tuple[str, ...]

COLLECTS = "(?<!no)(?<!print)-gc-sections"
_NO_TABLES = ("-fno-asynchronous-unwind-tables", "-fno-unwind-tables")


@dataclasses.dataclass(frozen=True)
class Lever:
    """A change of flags, in one spelling.

    Attributes:
        name: What it does.
        risk: What may break.
        compiling: The flags for each compile.
        for_driver: Those for a compiler that links.
        for_linker: Those for the linker itself.
        recompile: What `compiling` does to the flags of a module; None if it takes the sources.
    """

    name: str
    risk: str
    compiling: _Flags = ()
    for_driver: _Flags = ()
    for_linker: _Flags = ()
    recompile: Callable[[_Flags], _Flags] | None = tuple

    def linking(self, program: str) -> list[str]:
        """Returns the flags for a link that `program` runs."""
        driving = () if tasks.is_linker(program) else self.for_driver
        return [*driving, *link_words.for_linker(program, *self.for_linker)]


def missing(builder: building.Builder) -> Iterator[list[Lever]]:
    """Yields each lever that the build has not pulled, in the spellings that are worth a try."""
    corpus = builder.corpus
    if any("-Os" in module.flags for module in corpus.modules):
        yield [Lever("Smallest code", "Slower code", ("-Oz",), recompile=_at_oz)]
    if corpus.lto == "none":
        yield list(_lto(builder))
    if corpus.triple.startswith("wasm"):  # There, sections are the rule, and nothing folds.
        return
    sections = tuple(
        flag
        for flag in frontend_flags.SECTION_FLAGS
        if corpus.lto == "none" and any(flag not in module.flags for module in corpus.modules)
    )
    collecting = Lever(
        "Drop unused code",
        "Tables need KEEP",
        sections,
        for_linker=("--gc-sections",) * (not _all_links(corpus, COLLECTS)),
        recompile=lambda old: (*old, *sections),
    )
    if sections or collecting.for_linker:
        yield [collecting]
    can_fold = _all_links(corpus, r"\blld\b|\bgold\b|\bmold\b")
    if (can_fold or _all_by_clang(corpus)) and not _all_links(corpus, "-icf=all"):
        folding = dataclasses.replace(
            collecting,
            name="Fold equal code",
            risk="Functions share addresses",
            for_driver=("-fuse-ld=lld",) * (not can_fold),
            for_linker=(*collecting.for_linker, "--icf=all"),
        )
        yield [folding]
    if any(_exports_inline_functions(linker.first) for linker in builder.baseline.values()):
        hiding = "-fvisibility-inlines-hidden"
        if not any(hiding in module.flags for module in corpus.modules):
            yield [Lever("Hide inline functions", "Fewer exports", (hiding,), recompile=None)]
    if any(flag.startswith("-funwind-tables") for one in corpus.modules for flag in one.flags):
        yield [Lever("Drop unwind tables", "No backtraces", _NO_TABLES, recompile=None)]


def applied(levers: Sequence[Lever], corpus: store.Corpus) -> store.Corpus:
    """Returns the corpus with the levers, but for what they do to its sources."""

    def recompiled(module: store.Module) -> store.Module:
        for lever in levers:
            if lever.recompile:
                module = dataclasses.replace(module, flags=lever.recompile(module.flags))
        return module

    def relinked(link: real_links.RealLink) -> real_links.RealLink:
        old = link.command.words
        words = (*old, *(word for lever in levers for word in lever.linking(old[0])))
        return dataclasses.replace(link, command=dataclasses.replace(link.command, words=words))

    links = {target: relinked(link) for target, link in corpus.links.items()}
    return dataclasses.replace(corpus, modules=tuple(map(recompiled, corpus.modules)), links=links)


def _lto(builder: building.Builder) -> Iterator[Lever]:
    """Clang's driver sets up any linker. Without it, GNU's need to be given LLVM's plugin."""
    corpus, gold = builder.corpus, builder.clang.home.parent / "lib/LLVMgold.so"
    lever = Lever("LTO", "Exposes undefined behaviour", ("-flto",), recompile=_for_lto)
    has_lld = corpus.triple.startswith("wasm") or _all_links(corpus, r"\blld\b|ld-path")
    if _all_by_clang(corpus):
        if not has_lld:  # Only there does a policy reach the link.
            yield dataclasses.replace(lever, for_driver=("-flto", "-fuse-ld=lld"))
        yield dataclasses.replace(lever, for_driver=("-flto",))
    elif has_lld:
        yield lever
    elif gold.exists():
        yield dataclasses.replace(lever, for_linker=(f"-plugin={gold}",))


def _exports_inline_functions(build: linking.Build) -> bool:
    return any(name.startswith("_Z") for name in image.weak_exports(build.outputs[0].data))


def _links(corpus: store.Corpus) -> Iterable[_Flags]:
    return (link.command.words for link in corpus.links.values())


def _all_links(corpus: store.Corpus, pattern: str) -> bool:
    return all(any(re.search(pattern, word) for word in words) for words in _links(corpus))


def _all_by_clang(corpus: store.Corpus) -> bool:
    return all(tasks.is_clang(words[0]) for words in _links(corpus))


def _at_oz(flags: _Flags) -> _Flags:
    """The level is also an attribute of each function in the bitcode."""
    return (*flags, "-Oz", "-mllvm", "-force-attribute=minsize") if "-Os" in flags else flags


def _for_lto(flags: _Flags) -> _Flags:
    return (*(flag for flag in flags if flag != "-emit-obj"), "-emit-llvm-bc", "-flto=full")
