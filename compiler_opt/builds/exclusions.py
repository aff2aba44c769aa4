"""Making sure that an exclusion protects something."""

import functools
import re
from pathlib import Path

from compiler_opt.builds import building
from compiler_opt.corpus import names
from compiler_opt.policy import model
from compiler_opt.support import errors
from compiler_opt.toolchain import demangle


def check(builder: building.Builder, wanted: model.Exclusions) -> None:
    """Raises `InputError` for a pattern that the user gave, and that fits nothing in the inputs."""
    corpus, clang = builder.corpus, builder.clang
    if not wanted:
        return
    results = builder.executor.map(functools.partial(names.read, clang), corpus.modules)
    found = [result for result in results if isinstance(result, names.Names)]
    sources = [one.source for one in found]
    sources += [str(Path.cwd() / path) for path in (*corpus.skipped, *corpus.pending)]
    partly = (
        f" {corpus.unextracted:,} sources have not been extracted. If the pattern is for one of "
        "those, run `compiler-opt corpus` first, and give its result as the input."
    ) * bool(corpus.unextracted)
    for pattern in wanted.files:
        if not any(names.matches_file(pattern, source) for source in sources):
            raise errors.InputError(
                f"The excluded file '{pattern}' matches no source, so it would protect nothing. "
                f"Give the end of a source's path, such as that of {sources[0]}, or a folder. "
                f"For the code of a header, exclude its functions.{partly}"
            )
    symbols = {symbol for one in found for symbol in one.functions} if wanted.functions else set()
    known = symbols | set(demangle.demangled(clang, symbols, "--no-params").values())
    for pattern in wanted.functions:
        is_known = any(names.matches(pattern, name) for name in known)
        if not is_known and not any(_is_named_in(file, pattern) for file in corpus.pending):
            raise errors.InputError(
                f"The excluded function '{pattern}' matches none that the inputs define, so it "
                "would protect nothing. Give a symbol, or a C++ name with its scope and without "
                f"parameters, such as 'aes::round' or '*::round'.{partly}"
            )


def _is_named_in(source: str, pattern: str) -> bool:
    """Returns whether the text of a source seems to have a function that fits a pattern."""
    text = Path(source).read_bytes().decode(errors="replace") if Path(source).is_file() else ""
    *scopes, function = pattern.split("::")
    words, called = set(re.findall(r"\w+", text)), set(re.findall(r"(~?\w+)\s*\(", text))
    return any(names.matches(function, name) for name in called) and all(
        any(names.matches(scope, word) for word in words) for scope in scopes
    )
