"""Putting a policy beside the plugin, so that one flag is all that a build needs."""

import shutil
from pathlib import Path

from compiler_opt.native import plugins
from compiler_opt.policy import location
from compiler_opt.support import storage
from compiler_opt.toolchain import llvm


def deploy(clang: llvm.Clang, policy_path: Path) -> Path:
    """Returns a copy of the plugin that has the policy beside it.

    Its folder is named by the hash of both, so the flag changes when either does. That is how
    ccache and Ninja know to compile again.
    """
    name = storage.digest(plugins.key(clang), location.read_bytes(policy_path))
    library = storage.cache_dir() / "deployed" / name / plugins.LIBRARY
    if not library.exists():
        from compiler_opt.policy import policy_file  # NumPy is too slow to load for `cc`.

        policy = policy_file.load(policy_path)
        built = plugins.plugin(clang)
        policy_file.save(library.with_name(location.FILE_NAME), policy)
        if policy.vocabulary:
            storage.write(library.with_name(location.VOCABULARY_FILE), policy.vocabulary)
        with storage.replacing(library) as draft:
            shutil.copy(built, draft)
    return library


def compile_flag(library: Path) -> str:
    """Returns the flag that loads a plugin into clang."""
    return f"-fpass-plugin={library}"


def link_flag(library: Path) -> str:
    """Returns the flag that loads a plugin into lld, for the optimiser that LTO runs there."""
    return f"-Wl,--load-pass-plugin={library}"
