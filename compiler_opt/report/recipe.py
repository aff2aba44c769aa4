"""The shell lines that give a user's build the size that was measured."""

import shlex
from collections.abc import Sequence

from compiler_opt.builds import compare
from compiler_opt.corpus import frontend_flags, store

_MODEL_LINK = ("-fuse-ld=lld", "-Wl,--gc-sections,--icf=all")
_MODEL_WASM_LINK = ("-Wl,--gc-sections",)


def with_flags(
    comparison: compare.Comparison, options: Sequence[str], has_link_options: bool = False
) -> list[str]:
    """Returns lines that add the flags which `compiler-opt flags` prints for those options."""
    builds = [row.policy for row in comparison.rows]
    modules = [module for build in builds for module in build.episodes]
    command = shlex.join(["compiler-opt", "flags", *options])
    compiling = _shared_flags(modules)
    linking: list[str] = []
    is_wasm = modules[0].triple.startswith("wasm")
    if comparison.link == "model":
        linking += _MODEL_WASM_LINK if is_wasm else _MODEL_LINK
    compiling.append(f"$({command})")
    if (has_link_options and comparison.link != "model") or any(
        build.link_takes_plugin for build in builds
    ):
        linking.append(f"$({command} --link{' --wasm' * is_wasm})")
    added = {"CFLAGS": compiling, "CXXFLAGS": compiling, "LDFLAGS": linking}
    return [f'export {name}="${name} {" ".join(words)}"' for name, words in added.items() if words]


def _shared_flags(modules: Sequence[store.Module]) -> list[str]:
    """Returns the flags that we may have chosen for the build, where all modules have them."""
    levels = [flag for flag in modules[0].flags if flag.startswith("-O")]
    chosen = (*levels, *frontend_flags.SECTION_FLAGS)
    return [flag for flag in chosen if all(flag in module.flags for module in modules)]
