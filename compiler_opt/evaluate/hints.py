"""What a build would save with other flags of its own, measured with clang's heuristic."""

import dataclasses
import re
from collections.abc import Callable, Iterator, Sequence

from compiler_opt.builds import building
from compiler_opt.corpus import frontend_flags, real_links, store
from compiler_opt.project import link_words, steps
from compiler_opt.support import console, errors

_Flags = tuple[str, ...]


@dataclasses.dataclass(frozen=True)
class Hint:
    """Flags that the build lacks, and the linked bytes that they save."""

    flags: Sequence[str]
    saved: int


@dataclasses.dataclass(frozen=True)
class _Variant:
    """Flags as the user would add them, and what they do to our compiles and links."""

    flags: Sequence[str]
    recompile: Callable[[_Flags], _Flags]
    for_driver: Sequence[str] = ()
    for_linker: Sequence[str] = ()


def measure(builder: building.Builder) -> list[Hint]:
    """Builds with each set of flags that is missing, and returns those that help, best first."""
    if builder.link_command or builder.corpus.members.keys() != builder.corpus.links.keys():
        return []  # The model link has them all, and a given link is not ours to change.
    hints: list[Hint] = []
    for variant in _variants(builder.corpus):
        console.note(f"Trying the build with {' '.join(variant.flags)}; --no_advice skips that.")
        other = builder.with_corpus(_applied(variant, builder.corpus))
        try:
            saved = _size(builder) - _size(other)
        except errors.Error as error:
            console.note(f"It does not build so: {str(error).splitlines()[0]}")
            continue
        with_fewer = [hint.saved for hint in hints if set(hint.flags) < set(variant.flags)]
        if saved > max(with_fewer, default=0):
            hints.append(Hint(variant.flags, saved))
    return sorted(hints, key=lambda hint: -hint.saved)


def _size(builder: building.Builder) -> int:
    return sum(linker.first.sizes.linked for linker in builder.baseline.values())


def _variants(corpus: store.Corpus) -> Iterator[_Variant]:
    links = [link.command.words for link in corpus.links.values()]

    def some_link_lacks(pattern: str) -> bool:
        return not all(any(re.search(pattern, word) for word in words) for words in links)

    if any("-Os" in module.flags for module in corpus.modules):
        yield _Variant(["-Oz"], _at_oz)
    if not corpus.triple.startswith("wasm"):  # There, sections are the rule, and nothing folds.
        sections = [
            flag
            for flag in frontend_flags.SECTION_FLAGS
            if corpus.lto == "none" and any(flag not in module.flags for module in corpus.modules)
        ]
        collecting = ["--gc-sections"] * some_link_lacks("(?<!no)(?<!print)-gc-sections")
        can_fold = not some_link_lacks(r"\blld\b|\bgold\b|\bmold\b")
        folding = [*collecting, "--icf=all"] * (can_fold and some_link_lacks("-icf=all"))
        for options in [collecting] * bool(sections or collecting) + [folding] * bool(folding):
            flags = [*sections, *(f"-Wl,{option}" for option in options)]
            yield _Variant(flags, lambda old: (*old, *sections), for_linker=options)
    if corpus.lto == "none" and all(steps.is_clang(words[0]) for words in links):
        has_lld = corpus.triple.startswith("wasm") or not some_link_lacks("-fuse-ld=.*lld|ld-path")
        flags = ["-flto", *["-fuse-ld=lld"] * (not has_lld)]
        yield _Variant(flags, _for_lto, for_driver=flags)


def _at_oz(flags: _Flags) -> _Flags:
    """The level is also an attribute of each function in the bitcode."""
    return (*flags, "-Oz", "-mllvm", "-force-attribute=minsize") if "-Os" in flags else flags


def _for_lto(flags: _Flags) -> _Flags:
    return (*(flag for flag in flags if flag != "-emit-obj"), "-emit-llvm-bc", "-flto=full")


def _applied(variant: _Variant, corpus: store.Corpus) -> store.Corpus:
    def relinked(link: real_links.RealLink) -> real_links.RealLink:
        old = link.command.words
        words = (*old, *variant.for_driver, *link_words.for_linker(old[0], *variant.for_linker))
        return dataclasses.replace(link, command=dataclasses.replace(link.command, words=words))

    modules = (dataclasses.replace(m, flags=variant.recompile(m.flags)) for m in corpus.modules)
    links = {target: relinked(link) for target, link in corpus.links.items()}
    return dataclasses.replace(corpus, modules=tuple(modules), links=links)
