"""A corpus as if it had been built in other ways, from the same bitcode."""

import dataclasses
from collections.abc import Sequence

from compiler_opt.corpus import store
from compiler_opt.inlining import stages
from compiler_opt.support import errors


def with_lto(corpus: store.Corpus, modes: Sequence[stages.LtoMode]) -> store.Corpus:
    """Returns a corpus that has each target once for each kind of LTO."""
    if corpus.links or not all("-emit-obj" in module.flags for module in corpus.modules):
        raise errors.InputError(
            "Training.lto_modes needs inputs that are built without LTO, and have no link of "
            "their own. Give their sources or compile databases, or leave the setting out."
        )
    modules = [
        _built_with(module, mode) for mode in dict.fromkeys(modes) for module in corpus.modules
    ]
    return dataclasses.replace(corpus, modules=tuple(modules))


def _built_with(module: store.Module, mode: stages.LtoMode) -> store.Module:
    if mode == "none":
        return module
    at, output = module.flags.index("-emit-obj"), ("-emit-llvm-bc", f"-flto={mode}", "-flto-unit")
    flags = (*module.flags[:at], *output, *module.flags[at + 1 :])
    target = dataclasses.replace(module.target, name=f"{module.target.name}, {mode} LTO")
    return dataclasses.replace(module, flags=flags, target=target)
