"""Getting the plugin into wasm-ld, which has no option for it. See `native/wasm/Preload.cpp`."""

import functools
import os
import shlex
from pathlib import Path

from compiler_opt.native import plugins
from compiler_opt.support import errors, storage
from compiler_opt.toolchain import llvm, process

_NAME, _HOOK = "wasm-ld", "compiler-opt-wasm.so"
_SCRIPT = """#!/bin/sh
# wasm-ld, with the policy in its LTO stage. The -mllvm option only keys ThinLTO's cache.
here=$(dirname "$0")
export COMPILER_OPT_LINK_PLUGIN="$here/../{plugin}" LD_PRELOAD={hook}
export LD_LIBRARY_PATH="$here${{LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}}"
exec {linker} "$@" -mllvm -view-bfi-func-name={key}
"""


@functools.cache
def can_be_hooked(clang: llvm.Clang) -> bool:
    """Returns whether this clang's wasm-ld has LLVM as a shared library."""
    try:
        return "libLLVM" in process.run(["ldd", clang.home / _NAME]).stdout
    except errors.CommandError:
        return False


def environment(clang: llvm.Clang, plugin: Path) -> dict[str, str]:
    """Returns the variables under which wasm-ld loads `plugin`."""
    hook = plugins.plugin(clang, "wasm")
    folders = filter(None, (str(hook.parent), os.environ.get("LD_LIBRARY_PATH")))
    return {
        "COMPILER_OPT_LINK_PLUGIN": str(plugin),
        "LD_PRELOAD": hook.name,  # A path there could hold no space.
        "LD_LIBRARY_PATH": os.pathsep.join(folders),
    }


def link_flag(clang: llvm.Clang, library: Path) -> str:
    """Puts a script beside a deployed plugin, and returns the flag that makes it the linker."""
    if not can_be_hooked(clang):
        raise errors.ToolchainError(
            f"{clang.home / _NAME}: absent, or it has LLVM built in, so it cannot be given the "
            "plugin. Use Debian's or conda-forge's lld, or leave out the link flag."
        )
    folder = library.parent / f"wasm-{storage.digest(plugins.key(clang, 'wasm'), _SCRIPT)}"
    if not storage.is_intact(folder):
        storage.write(folder / _HOOK, plugins.plugin(clang, "wasm").read_bytes())
        linker = shlex.quote(str(clang.home / _NAME))
        script = _SCRIPT.format(
            plugin=library.name, hook=_HOOK, linker=linker, key=library.parent.name
        )
        storage.write(folder / _NAME, script)
        (folder / _NAME).chmod(0o755)
        storage.seal(folder, _HOOK, _NAME)
    return f"-fuse-ld={folder / _NAME}"
