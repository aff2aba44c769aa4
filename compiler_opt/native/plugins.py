"""Building a plugin for a clang, once."""

from collections.abc import Sequence
from pathlib import Path

from compiler_opt.native import sources
from compiler_opt.support import budget, console, errors, storage
from compiler_opt.toolchain import llvm, process

LIBRARY = "compiler-opt.so"
OBJECT = "compiler-opt.o"  # Lies beside the library, for a compiler that is to have it inside.
# Without RTTI the plugin loads into an LLVM built either way. Without fused multiply-add it
# decides alike on every machine.
_FLAGS = """
    --driver-mode=g++ -std=c++17 -O2 -DNDEBUG -fPIC -fno-rtti -fno-exceptions
    -fvisibility-inlines-hidden -ffp-contract=off -w
""".split()


def key(clang: llvm.Clang, name: sources.Plugin = "advisor") -> str:
    """Returns a name that changes with the plugin's source and with the clang."""
    texts = [path.read_bytes() for path in sources.of(name)]
    return storage.digest(clang.banner, str(clang.home), *_FLAGS, *texts)


def plugin(clang: llvm.Clang, name: sources.Plugin = "advisor") -> Path:
    """Returns a plugin for `clang`. If many ask at once, one builds it and the rest wait."""
    library = storage.cache_dir() / "plugins" / f"clang-{clang.major}-{key(clang, name)}" / LIBRARY
    if storage.is_intact(library.parent):
        return library
    if not clang.headers():
        raise errors.ToolchainError(
            f"The plugin needs LLVM {clang.major}'s headers, and {clang.path} has none. "
            f"Install them: {llvm.install_command(clang.major, clang.banner)}"
        )
    import filelock  # Slow to import, and not needed once the plugin exists.

    library.parent.mkdir(parents=True, exist_ok=True)
    with budget.CLOCK.paused(), filelock.FileLock(library.with_suffix(".lock")):
        if not storage.is_intact(library.parent):
            what = {"measure": "measuring plugin", "wasm": "hook for wasm-ld"}.get(name, "plugin")
            console.note(f"Building the {what} for clang {clang.version}; this happens once.")
            code = compile_as_one(clang, sources.of(name), library.with_name(OBJECT))
            _build(clang, ["-shared", "-s", code], library)
            storage.seal(library.parent, LIBRARY, OBJECT)
    return library


def compile_as_one(
    clang: llvm.Clang, files: Sequence[Path], output: Path, includes: Sequence[Path] = ()
) -> Path:
    """Makes one object of some sources, since nearly all the time goes to parsing headers."""
    *others, last = (path for path in files if path.suffix in (".cpp", ".cc"))
    words = [f"-I{folder}" for folder in (clang.headers(), sources.FOLDER, *includes)]
    words += [word for path in others for word in ("-include", str(path))]
    _build(clang, [*words, "-c", last], output)
    return output


def _build(clang: llvm.Clang, words: Sequence[str | Path], output: Path) -> None:
    with storage.replacing(output) as draft:
        try:
            process.run([clang.path, *_FLAGS, *words, "-o", draft])
        except errors.CommandError as error:
            raise errors.ToolchainError(
                f"The plugin does not build with {clang.path}: {error}\n"
                "It needs a C++ standard library with its headers, such as libstdc++-dev."
            ) from None
