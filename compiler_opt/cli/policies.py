"""Opening a POLICY argument, loading no more than that takes."""

from pathlib import Path
from typing import TYPE_CHECKING

from compiler_opt.policy import location

if TYPE_CHECKING:
    from compiler_opt.policy import model


def load(path: Path) -> "model.Decider":
    """Opens what `location.resolve` found. Only someone else's model needs TensorFlow."""
    if location.is_foreign(path):
        from compiler_opt.export import runners

        return runners.load(path)
    from compiler_opt.policy import file as policy_file

    return policy_file.load(path)
