"""The store: every answer of the oracle, kept so that no run measures the same thing again."""

import contextlib
import dataclasses
import os
from pathlib import Path

from compiler_opt.labels import table
from compiler_opt.support import console, errors, storage


def default_folder() -> Path:
    """Returns the folder that all of a user's runs share."""
    return Path(os.environ.get("COMPILER_OPT_LABELS") or storage.cache_dir() / "labels").absolute()


@dataclasses.dataclass
class Store:
    """A folder of Parquet files, each of which holds labels of one *context*.

    A context names all that a measurement rests on: the compiler, the modules, and the answers
    to all other decisions. A file never changes, so any number of processes can share the folder.
    """

    folder: Path = dataclasses.field(default_factory=default_folder)
    _is_writable: bool = True

    @property
    def compiles(self) -> Path:
        """The folder for whole compiles. Readers of Parquet pass over such a name."""
        return self.folder / "_compiles"

    def recall(self, context: str) -> list[table.Labels]:
        """Returns all that is known in a context. What cannot be read is measured again."""
        found = []
        for path in sorted(self.folder.glob(f"{context}-*{table.SUFFIX}")):
            with contextlib.suppress(errors.InputError):
                found.append(table.read(path))
        return found

    def add(self, context: str, labels: table.Labels) -> None:
        """Keeps labels that were measured in a context."""
        if not len(labels) or not self._is_writable:
            return
        name = storage.digest(*labels["trial"].to_pylist())
        try:
            table.write(self.folder / f"{context}-{name}{table.SUFFIX}", labels)
        except OSError as error:
            self._is_writable = False
            console.note(f"Labels are not kept for later runs. {storage.describe(error)}")
