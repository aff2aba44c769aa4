"""Putting a policy beside the plugin, so that one flag is all that a build needs."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from compiler_opt.native import plugins, sources
from compiler_opt.passes import Kind
from compiler_opt.policy import location
from compiler_opt.support import storage
from compiler_opt.toolchain import llvm, process

COMPILE_FILE = "compiler-opt.rsp"
LINK_FILE = "compiler-opt-link.rsp"
LINKER_FILE = "compiler-opt-ld.rsp"  # For a build that runs the linker itself.

# The flag names the loader, which loads the plugin proper from the same folder.
_PLUGIN = "advisor.so"
_LOADER_SOURCE = sources.FOLDER / "loader/Loader.cpp"
_LOADER_FLAGS = "-xc++ -std=c++17 -Os -fPIC -shared -s -fno-exceptions -w".split()


def deploy(
    clang: llvm.Clang,
    policy_path: Path,
    out: Path | None = None,
    measures: bool = False,
    kinds: Sequence[Kind] | None = None,
) -> Path:
    """Returns a copy of the plugin that has the policy beside it, mended if it was damaged.

    Its folder is named by the hash of both, so the flag changes when either does. That is how
    ccache and Ninja know to compile again. Nothing is written if the folder is in order.

    Args:
        clang: The compiler that will load it.
        policy_path: A policy file.
        out: Where that folder goes, if not in the cache.
        measures: Whether the plugin has the measuring inliner too.
        kinds: The decisions that are the policy's; None is all that it has.
    """
    kind = sources.inliner(measures)
    parent = out.absolute() if out else storage.cache_dir() / "deployed"
    build = storage.digest(plugins.key(clang, kind), _LOADER_SOURCE.read_bytes(), *_LOADER_FLAGS)
    family = f"clang-{clang.major}-{build}"
    folder = parent / f"{family}-{storage.digest(location.read_bytes(policy_path), *kinds or ())}"
    if not storage.is_intact(folder):
        from compiler_opt.policy import policy_file  # NumPy is too slow to load for `cc`.

        policy = policy_file.load(policy_path).only(kinds)
        # With the libraries of another policy's folder, a new policy needs no headers.
        if sibling := next(filter(storage.is_intact, parent.glob(f"{family}-*")), None):
            for name in (_PLUGIN, plugins.LIBRARY):
                storage.write(folder / name, (sibling / name).read_bytes())
        else:
            storage.write(folder / _PLUGIN, plugins.plugin(clang, kind).read_bytes())
            _build_loader(clang, folder / plugins.LIBRARY)
        policy_file.save(folder / location.FILE_NAME, policy)
        names = [_PLUGIN, plugins.LIBRARY, location.FILE_NAME]
        if policy.vocabulary:
            storage.write(folder / location.VOCABULARY_FILE, policy.vocabulary)
            names.append(location.VOCABULARY_FILE)
        storage.seal(folder, *names)
    return folder / plugins.LIBRARY


def _build_loader(clang: llvm.Clang, library: Path) -> None:
    macros = [f'-DPLUGIN_FILE="{_PLUGIN}"', f"-DPLUGIN_MAJOR={clang.major}"]
    with storage.replacing(library) as draft:
        process.run([clang.path, *_LOADER_FLAGS, *macros, _LOADER_SOURCE, "-ldl", "-o", draft])


def compile_flag(library: Path) -> str:
    """Returns the flag that loads a plugin into clang."""
    return f"-fpass-plugin={library}"


def link_options(library: Path) -> list[str]:
    """Returns lld's own options: one that loads the plugin for LTO, and those of the policy.

    ThinLTO's cache overlooks plugins, but not `-mllvm` options. So the name of the plugin's
    folder, which is a hash, goes along as the value of an option that affects no code.
    """
    marker = ["-mllvm", f"-view-bfi-func-name={library.parent.name}"]
    own = location.options_for_lld(library.with_name(location.FILE_NAME))
    return [f"--load-pass-plugin={library}", *own, *marker]


def link_flag(library: Path, options: Sequence[str] | None = None) -> str:
    """Returns one flag with which a driver passes `options` on; by default, `link_options`."""
    options = link_options(library) if options is None else options
    if not any("," in option for option in options):
        return f"-Wl,{','.join(options)}" if options else ""
    # Clang would split that flag at the comma.
    _write_words(library.with_name(LINK_FILE), [w for one in options for w in ("-Xlinker", one)])
    return f"@{library.with_name(LINK_FILE)}"


def write_response_files(library: Path, linking: str, options: Sequence[str], out: Path) -> None:
    """Writes the compile flag, a driver's flag `linking` and a linker's `options`, for `@FILE`."""
    _write_words(out / COMPILE_FILE, [compile_flag(library)])
    _write_words(out / LINK_FILE, [linking])
    _write_words(out / LINKER_FILE, options)


def _write_words(path: Path, words: Sequence[str]) -> None:
    """A file that holds them already is left alone, so that a build can depend on it."""
    text = os.fsencode("".join(re.sub(r"""[\s'"\\]""", r"\\\g<0>", word) + "\n" for word in words))
    if not path.is_file() or path.read_bytes() != text:
        storage.write(path, text)
