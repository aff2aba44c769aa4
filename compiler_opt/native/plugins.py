"""Building a plugin for a clang, once."""

from pathlib import Path

from compiler_opt.native import sources
from compiler_opt.support import budget, console, errors, storage
from compiler_opt.toolchain import llvm, process

LIBRARY = "compiler-opt.so"
# Without RTTI the plugin loads into an LLVM built either way. Without fused multiply-add it
# decides alike on every machine.
_FLAGS = """
    --driver-mode=g++ -std=c++17 -O2 -DNDEBUG -fPIC -shared -s -fno-rtti -fno-exceptions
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
    headers = clang.headers()
    if not headers:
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
            _compile(clang, headers, name, library)
            storage.seal(library.parent, LIBRARY)
    return library


def _compile(clang: llvm.Clang, headers: Path, name: sources.Plugin, library: Path) -> None:
    # As one translation unit, since nearly all the time goes to parsing LLVM's headers.
    *others, last = (path for path in sources.of(name) if path.suffix == ".cpp")
    includes = [f"-I{headers}", f"-I{sources.FOLDER}"]
    includes += [word for path in others for word in ("-include", str(path))]
    with storage.replacing(library) as draft:
        try:
            process.run([clang.path, *_FLAGS, *includes, last, "-o", draft])
        except errors.CommandError as error:
            raise errors.ToolchainError(
                f"The plugin does not build with {clang.path}: {error}\n"
                "It needs a C++ standard library with its headers, such as libstdc++-dev."
            ) from None
