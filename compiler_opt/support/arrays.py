"""Files of named arrays, which are never unpickled."""

import contextlib
import io
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

from compiler_opt.support import errors, storage


def write(path: Path, arrays: Mapping[str, npt.NDArray[Any]]) -> None:
    """Writes a file whole or not at all."""
    buffer = io.BytesIO()
    np.savez_compressed(buffer, **arrays)
    storage.write(path, buffer.getvalue())


@contextlib.contextmanager
def reading(path: Path, cure: str) -> Iterator[Mapping[str, npt.NDArray[Any]]]:
    """Yields a file's arrays. If they are not as the caller expects, the error ends with `cure`."""
    try:
        with np.load(io.BytesIO(storage.read_bytes(path)), allow_pickle=False) as arrays:
            yield arrays
    except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise errors.InputError(f"{path}: damaged ({type(error).__name__}). {cure}") from None
