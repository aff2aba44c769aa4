"""Choosing which binaries of a build count."""

import collections
import dataclasses
import re
from collections.abc import Sequence

from compiler_opt.corpus import store
from compiler_opt.project import artifacts, link_effects, shipping
from compiler_opt.support import errors

_NAMES_SHOWN = 12


class Selector:
    """Applies `--artifact`, and remembers what there was to choose from."""

    def __init__(self, wanted: Sequence[str] = ()) -> None:
        self.wanted = wanted
        self._offered: dict[str, None] = {}
        self._found: set[str] = set()

    def takes(self, name: str, file: str = "") -> bool:
        """Returns whether the binary with this target name and file counts."""
        self._offered[name] = None
        found = {word for word in self.wanted if _is_called(word, name, file)}
        self._found |= found
        return bool(found) or not self.wanted

    def check(self) -> None:
        """Refuses a name that no input had."""
        if unknown := [word for word in self.wanted if word not in self._found]:
            raise errors.InputError(
                f"--artifact {unknown[0]}: the inputs have no binary of that name. "
                f"Choose among {listing(list(self._offered))}."
            )

    def of_project(self, project: artifacts.Project) -> tuple[list[artifacts.Artifact], list[str]]:
        """Returns the artifacts that count, and what to say of the others.

        Unless some are named, those are the programs and shared libraries that ship. If every one
        is run by a test, those count that are not named as tests; or else the static libraries.
        """
        named = [one for one in project.artifacts if self.takes(one.name, one.file)]
        if self.wanted:
            return named, []
        links = [one for one in named if one.is_linked]
        tests = [one for one in links if one.role == shipping.TESTS]
        chosen = (
            [one for one in links if not one.role]
            or [one for one in tests if not shipping.is_named_as_a_test(one.file, project.plan)]
            or [one for one in named if not one.is_linked]
            or links
        )
        left_out: dict[str, list[str]] = collections.defaultdict(list)
        for one in links:
            left_out[one.role] += [] if one in chosen else [one.name]
        return chosen, [
            f"Left out as {role}: {listing(names)}. `--artifact NAME` counts one."
            for role, names in left_out.items()
            if names
        ]

    def of_corpus(self, corpus: store.Corpus) -> store.Corpus:
        """Returns what counts of a stored corpus."""
        files = {target: link.artifact.file for target, link in corpus.links.items()}
        part = corpus.only([t for t in corpus.members if self.takes(t.name, files.get(t, ""))])
        names = {module.bitcode: module.source_name for module in part.modules}
        for link in (link for target, link in corpus.links.items() if target not in part.links):
            shared = [path for path, bitcode in link.modules.items() if bitcode in names]
            if shared and link_effects.may_have_any([link.command, *link.artifact.tasks]):
                effects = link_effects.of_link(link.command, link.artifact.tasks, link.files)
                placed = effects.placed(shared, link.artifact.archives, link.artifact.tasks)
                part = dataclasses.replace(
                    part,
                    redirected=(*part.redirected, *sorted(effects.redirected)),
                    placed_files=(
                        *part.placed_files,
                        *sorted(names[link.modules[path]] for path in placed),
                    ),
                    placed_sections=(*part.placed_sections, *effects.script.placed_sections()),
                )
        return dataclasses.replace(part, is_chosen=corpus.is_chosen or bool(self.wanted))


def _is_called(word: str, name: str, file: str) -> bool:
    """A file is known by the end of its path, and a shared library also without its version."""
    versions = r"(\.\d+)*" if re.search(r"\.so(\.\d+)*$", word) else ""
    ending = re.escape(word.removeprefix("./").lstrip("/"))
    return word == name or bool(re.search(f"/{ending}{versions}$", file))


def listing(names: Sequence[str]) -> str:
    """Returns some names, and the number of the others."""
    rest = len(names) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + (f" and {rest} more" if rest > 0 else "")


def one_architecture(corpus: store.Corpus, host: str) -> tuple[store.Corpus, list[str]]:
    """Keeps one architecture of each project, and says so.

    A device's goes before that of `host`, for which such a build makes only its tools and tests.
    """
    counts: dict[str, collections.Counter[str]] = collections.defaultdict(collections.Counter)
    for module in corpus.modules:
        counts[module.target.project][module.architecture] += 1
    chosen, notes = {}, []
    for project, found in counts.items():
        ranked = sorted(found, key=lambda name: (name == store.architecture(host), -found[name]))
        chosen[project] = ranked[0]
        notes += [
            f"Counting what {project} builds for {ranked[0]}, and not its {found[other]} modules "
            f"for {other}. `--artifact NAME` chooses others."
            for other in ranked[1:]
        ]
    if not notes:
        return corpus, []
    kept = tuple(m for m in corpus.modules if m.architecture == chosen[m.target.project])
    bitcodes = {module.bitcode for module in kept}
    links = {t: one for t, one in corpus.links.items() if bitcodes >= set(one.modules.values())}
    return dataclasses.replace(corpus, modules=kept, links=links, triple=kept[0].triple), notes
