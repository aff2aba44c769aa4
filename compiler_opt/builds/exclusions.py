"""Making sure that an exclusion protects something."""

import functools
from pathlib import Path

from compiler_opt.builds import building
from compiler_opt.corpus import names
from compiler_opt.policy import model
from compiler_opt.support import errors
from compiler_opt.toolchain import demangle


def check(builder: building.Builder, wanted: model.Exclusions) -> None:
    """Raises `InputError` for a pattern that the user gave, and that fits nothing in the inputs."""
    corpus, clang = builder.corpus, builder.clang
    if not wanted or corpus.unextracted:
        return
    results = builder.executor.map(functools.partial(names.read, clang), corpus.modules)
    found = [result for result in results if isinstance(result, names.Names)]
    sources = [one.source for one in found] + [str(Path.cwd() / path) for path in corpus.skipped]
    for pattern in wanted.files:
        if not any(names.matches_file(pattern, source) for source in sources):
            raise errors.InputError(
                f"The excluded file '{pattern}' matches no source, so it would protect nothing. "
                f"Give the end of a source's path, such as that of {sources[0]}, or a folder. "
                "For the code of a header, exclude its functions."
            )
    symbols = {symbol for one in found for symbol in one.functions} if wanted.functions else set()
    known = symbols | set(demangle.demangled(clang, symbols, "--no-params").values())
    for pattern in wanted.functions:
        if not any(names.matches(pattern, name) for name in known):
            raise errors.InputError(
                f"The excluded function '{pattern}' matches none that the inputs define, so it "
                "would protect nothing. Give a symbol, or a C++ name with its scope and without "
                "parameters, such as 'aes::round' or '*::round'."
            )
