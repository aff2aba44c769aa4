"""Which function holds each byte: those of the objects, as the linked image has them."""

import collections
import zlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePosixPath

from compiler_opt.binary import image, objects, readers
from compiler_opt.builds import episodes, link_jobs
from compiler_opt.corpus import store

Part = tuple[objects.Contents, store.Module | None]  # An object; LTO makes those of no module.


def parts(compiled: Sequence[episodes.Episode], output: link_jobs.Output) -> Iterator[Part]:
    """Yields the objects of a link, with their functions named as the traces name them."""
    yield from ((episode.contents, episode.module) for episode in compiled)
    by_file = collections.defaultdict(list)
    for trace in output.traces:
        by_file[PurePosixPath(trace.source).name].append(trace.names)
    # A link without the plugin leaves no trace, but it keeps a symbol that only one module has.
    named = [pair for episode in compiled for pair in episode.trace.names.items()]
    counts = collections.Counter(symbol for symbol, _ in set(named))
    known = [trace.names for trace in output.traces] or [{s: n for s, n in named if counts[s] == 1}]
    for contents in map(readers.read, output.generated):
        names = max(
            by_file[contents.file] or known,
            key=lambda names: len(names.keys() & contents.functions.keys()),
        )
        yield episodes.named(contents, names, contents.file), None


def find(
    linked: Sequence[Part], placed: Mapping[str, Sequence[image.Placed]]
) -> tuple[dict[str, objects.Function], dict[str, store.Module]]:
    """Returns the functions that the linker kept, and the module whose copy of each that is.

    Their sizes are the final ones, and their bodies are equal if the linker folded them.
    """
    statics = {(c.file, f.symbol) for c, _ in linked for f in c.functions.values() if f.is_local}

    unclaimed = {symbol: list(places) for symbol, places in placed.items()}

    def place(file: str, function: objects.Function) -> image.Placed | None:
        """A linker makes hidden symbols local, so those are told from statics by their file."""
        places = unclaimed.get(function.symbol, [])
        if function.is_local:
            candidates = [one for one in places if (one.file or "") == file]
        else:
            candidates = [one for one in places if (one.file, function.symbol) not in statics]
        if not candidates:
            return None
        nearest = min(candidates, key=lambda one: abs(one.size - function.code))
        if function.is_local:  # Two files may have one name, and a static of one name too.
            places.remove(nearest)
        return nearest

    best: dict[
        str, tuple[tuple[bool, ...], objects.Function, image.Placed, store.Module | None]
    ] = {}
    for contents, module in linked:
        hits = {
            n: (f, at) for n, f in contents.functions.items() if (at := place(contents.file, f))
        }
        is_idle = all(function.is_shared for function, _ in hits.values())  # An unused member?
        for name, (function, at) in hits.items():
            doubt = (function.is_shared, function.code != at.size, is_idle)
            if name not in best or doubt < best[name][0]:  # The linker keeps the first copy.
                best[name] = doubt, function, at, module
    folded = collections.defaultdict(list)
    for name, (_, _, at, _) in best.items():
        folded[at.address].append(name)
    bodies = {
        address: zlib.crc32(" ".join(sorted(names)).encode()) for address, names in folded.items()
    }
    functions = {
        name: f._replace(size=f.size - f.code + at.size, code=at.size, body=bodies[at.address])
        for name, (_, f, at, _) in best.items()
    }
    return functions, {name: module for name, (*_, module) in best.items() if module}
