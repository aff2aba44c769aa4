"""Files that save time, and may be lost. Any number of processes can share a folder of them."""

import contextlib
import zlib
from pathlib import Path

from compiler_opt.support import storage


def recall(path: Path) -> bytes | None:
    """Returns what was kept at `path`, unless it is gone or damaged."""
    try:
        data = zlib.decompress(path.read_bytes())
    except (OSError, zlib.error):
        return None
    with contextlib.suppress(OSError):
        path.touch()
    return data


def keep(path: Path, data: bytes) -> None:
    """Keeps data if it can. Nothing but time is lost otherwise."""
    with contextlib.suppress(OSError):
        storage.write(path, zlib.compress(data, 1))


def prune(folder: Path, suffix: str, most_bytes: int) -> None:
    """Deletes the files that were used longest ago, until the rest are within the limit."""
    total = 0
    with contextlib.suppress(OSError):  # Another process may be doing the same.
        found = {path: path.stat() for path in folder.glob(f"*{suffix}")}
        for path in sorted(found, key=lambda path: -found[path].st_mtime):
            total += found[path].st_size
            if total > most_bytes:
                path.unlink()
