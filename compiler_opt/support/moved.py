"""Keeps working the old module names that users' gin files and learners import."""

import importlib
import importlib.machinery
import sys
import types

_NEW_NAMES = {
    "compiler_opt.advisor.base": "compiler_opt.advisor.advice",
    "compiler_opt.collect.builds": "compiler_opt.builds.linking",
    "compiler_opt.collect.credit": "compiler_opt.rewards.credit",
    "compiler_opt.collect.episodes": "compiler_opt.builds.episodes",
    "compiler_opt.collect.module_reward": "compiler_opt.rewards.module_reward",
    "compiler_opt.collect.probe_credit": "compiler_opt.rewards.probe_credit",
    "compiler_opt.errors": "compiler_opt.support.errors",
    "compiler_opt.runs.settings": "compiler_opt.train.settings",
    "compiler_opt.validation": "compiler_opt.support.validation",
}
_OLD_PACKAGES = ("compiler_opt.collect", "compiler_opt.runs")


class Importer:
    """An entry of `sys.meta_path` that answers an old name with the very module of the new one."""

    def find_spec(
        self, fullname: str, path: object, target: object = None
    ) -> importlib.machinery.ModuleSpec | None:
        """Claims the old names."""
        if fullname in _OLD_PACKAGES:
            return importlib.machinery.ModuleSpec(fullname, None, is_package=True)
        if fullname not in _NEW_NAMES:
            return None
        return importlib.machinery.ModuleSpec(fullname, self)  # type: ignore[arg-type]

    def create_module(self, spec: importlib.machinery.ModuleSpec) -> None:
        """Lets Python make a placeholder."""

    def exec_module(self, module: types.ModuleType) -> None:
        """Puts the moved module in the placeholder's stead."""
        sys.modules[module.__name__] = importlib.import_module(_NEW_NAMES[module.__name__])
