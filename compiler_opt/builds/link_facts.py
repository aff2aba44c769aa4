"""Finding out what a policy must know of a link: what it redirects, and what it places."""

import collections
import contextlib
import fnmatch
import glob
from collections.abc import Iterable, Sequence, Set
from pathlib import PurePosixPath

from compiler_opt.binary import bitstream
from compiler_opt.builds import link_jobs, linking, memories
from compiler_opt.corpus import names, store
from compiler_opt.policy import model, tuning
from compiler_opt.project import link_effects
from compiler_opt.support import storage
from compiler_opt.toolchain import llvm


def of_options(effects: link_effects.Effects) -> model.LinkFacts:
    """Returns the facts that hold whatever objects the link is given."""
    return model.LinkFacts(
        redirected=tuple(sorted(effects.redirected)),
        placed_sections=tuple(dict.fromkeys(effects.script.placed_sections())),
    )


def of_files(patterns: Sequence[str]) -> model.LinkFacts:
    """Returns the facts for sources that are placed in an image which is not at hand."""
    has_shared = not all(name.endswith(".c") for name in patterns)
    return model.LinkFacts(placed_files=tuple(patterns), places_shared=has_shared)


def of_image(
    plan: link_jobs.Plan, effects: link_effects.Effects, build: linking.Build, clang: llvm.Clang
) -> model.LinkFacts:
    """Returns the files and functions that the heuristic's `build` has in other memories."""
    placed = effects.placed(plan.places.values(), plan.job.archives, plan.job.tasks)
    files = {module for module, path in plan.places.items() if path in placed}
    # Which copy of an inline function survives depends on who else emits one.
    named = {f.symbol for m in files for f in build.episodes[m].contents.functions.values()}
    patterns = effects.script.placed_sections()
    places = memories.Layout(build.outputs[0].data).places
    votes = collections.Counter(
        place.memory
        for (symbol, _), place in places.items()
        if symbol not in named
        and not any(fnmatch.fnmatchcase(f".text.{symbol}", pattern) for pattern in patterns)
    )
    usual = max(votes, key=votes.__getitem__, default=None)
    ours = {function.symbol for function in build.functions.values()}
    named |= {s for (s, _), place in places.items() if place.memory != usual and s in ours}
    sources = (PurePosixPath(names.read(clang, module).source).name for module in files)
    return model.LinkFacts(
        placed_functions=tuple(sorted({symbol.partition(".")[0] for symbol in named})),
        placed_files=tuple(sorted(set(map(glob.escape, sources)))),
    )


def not_redirected(
    modules: Iterable[store.Module], unknown: Set[store.Module], redirected: Iterable[str]
) -> str:
    """Returns `LinkFacts.not_redirected`, given the modules whose link is `unknown`."""
    definers = collections.defaultdict(set)
    doubtful = set(redirected)
    for module in modules:
        with contextlib.suppress(ValueError):  # Without a symbol table, nothing is vouched for.
            symbols = bitstream.read(storage.read_bytes(module.bitcode)).strong_symbols
            doubtful.update(symbols if module in unknown else ())
            for symbol in symbols:
                definers[symbol].add(PurePosixPath(module.name).name)
    # A program's function takes the place of a shared library's that has the same name.
    return tuning.checksums(
        s for s, files in definers.items() if len(files) == 1 and s not in doubtful
    )
