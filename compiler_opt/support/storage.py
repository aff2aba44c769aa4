"""Reading and writing files so that a crash or bad input never leaves a half-truth."""

import contextlib
import hashlib
import json
import os
import shutil
import stat
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

from compiler_opt.support import errors

MAX_FILE_BYTES = 1 << 30
PARTIAL_SUFFIX = ".partial"
_SEAL = "seal.json"

_Value = TypeVar("_Value")


def cache_dir() -> Path:
    """Returns the folder for what can be made again: plugins and deployed policies."""
    if chosen := os.environ.get("COMPILER_OPT_CACHE"):
        return Path(chosen).absolute()
    # In a container a user may have no home at all. The "~" then stays, and is refused.
    base = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    if base.startswith("~"):
        raise errors.Error("This user has no home folder. Name a cache in $COMPILER_OPT_CACHE.")
    return Path(base, "compiler-opt").absolute()


def describe(error: OSError) -> str:
    """Returns the file, the cause and the cure of an error of the operating system."""
    cause = error.strerror or error
    cure = "Check the path, its permissions and the free space, then run the command again."
    if not error.filename:
        return f"{cause}. {cure}"
    with contextlib.suppress(errors.Error):
        path, cache = Path(str(error.filename)), cache_dir()
        if path.is_relative_to(cache) or (path in cache.parents and not cache.exists()):
            cure = "This is needed for the cache. Set $COMPILER_OPT_CACHE to a writable folder."
    return f"{error.filename}: {cause}. {cure}"


def digest(*parts: str | bytes) -> str:
    """Returns a short name that changes whenever one of `parts` does."""
    hasher = hashlib.sha256()
    for part in parts:
        data = os.fsencode(part)
        hasher.update(len(data).to_bytes(8, "little") + data)
    return hasher.hexdigest()[:16]


def read_bytes(path: Path, limit: int = MAX_FILE_BYTES) -> bytes:
    """Reads a regular file of at most `limit` bytes."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise errors.InputError(f"{path}: not a regular file. Give the path of a file.")
        if status.st_size > limit:
            raise errors.InputError(
                f"{path}: {status.st_size:,} bytes is over the limit of {limit:,} for this kind "
                "of file. Check that it is the right file."
            )
        return path.read_bytes()
    except OSError as error:
        raise errors.InputError(f"{path}: {error.strerror}. Check the path.") from None


def decode(path: Path, data: bytes, on_error: str = "surrogateescape") -> str:
    """Decodes UTF-8. By default other bytes survive, as they must in a build's file names."""
    with contextlib.suppress(UnicodeDecodeError):
        if b"\0" not in data:
            return data.decode("utf-8-sig", on_error)
    raise errors.InputError(f"{path}: not UTF-8 text. Check the path, or save the file as UTF-8.")


def parse_json(path: Path, text: str, cure: str) -> Any:
    """Parses the JSON `text` that came from `path`; `cure` ends the message if it is bad."""
    if not text.strip():
        raise errors.InputError(f"{path}: the file is empty. {cure}")
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        cut_off = error.pos >= len(text.rstrip()) or error.msg.startswith("Unterminated")
        cause = "the JSON is cut off" if cut_off else f"not JSON ({error.msg})"
        raise errors.InputError(f"{path}:{error.lineno}: {cause}. {cure}") from None
    except (RecursionError, ValueError):
        raise errors.InputError(
            f"{path}: the JSON nests too deeply, or holds an absurd number. {cure}"
        ) from None


def read_json(path: Path, cure: str, limit: int = MAX_FILE_BYTES) -> Any:
    """Reads a JSON file; `cure` ends the message if it is bad."""
    return parse_json(path, decode(path, read_bytes(path, limit), "strict"), cure)


def read_as(path: Path, kind: type[_Value], cure: str, limit: int = MAX_FILE_BYTES) -> _Value:
    """Reads a JSON file as `kind`, which is any type that msgspec can check."""
    return convert(path, read_json(path, cure, limit), kind, cure)


def read_versioned(path: Path, newest: int, cure: str) -> dict[str, Any]:
    """Reads a JSON object whose "version" this release knows."""
    value = read_json(path, cure)
    check_version(path, isinstance(value, dict) and value.get("version"), newest)
    return dict(value)


def convert(path: Path, value: object, kind: type[_Value], cure: str) -> _Value:
    """Returns parsed JSON from `path` as `kind`. Use it after `check_version`, where there is one.

    msgspec's own parser is not used, as it refuses the escapes of file names that are not UTF-8.
    """
    import msgspec  # `cc` never needs it.

    try:
        return msgspec.convert(value, kind)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise errors.InputError(f"{path}: damaged, or of another kind ({error}). {cure}") from None


def check_version(path: Path, found: object, newest: int) -> None:
    """Refuses a stored format that this release does not know."""
    if type(found) is not int or found < 1:
        raise errors.InputError(f"{path}: the format version is missing or damaged. Restore it.")
    if found > newest:
        raise errors.InputError(
            f"{path}: format version {found} is newer than this release reads ({newest}). "
            "Upgrade compiler-opt."
        )


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a path at which to make a file or folder, then moves that to `path` whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(PARTIAL_SUFFIX, ".", path.parent) as scratch:
        draft = Path(scratch, "new")
        yield draft
        if draft.is_dir() and path.is_dir():
            path.rename(Path(scratch, "old"))
        draft.replace(path)


def write(path: Path, content: str | bytes) -> None:
    """Writes a file whole or not at all."""
    with replacing(path) as draft:
        draft.write_bytes(os.fsencode(content))


def write_json(path: Path, value: object) -> None:
    """Writes a JSON file whole or not at all."""
    write(path, json.dumps(value, indent=1) + "\n")


def seal(folder: Path, *names: str) -> None:
    """Records what some finished files of a folder hold, for `is_intact`."""
    write_json(folder / _SEAL, {name: digest((folder / name).read_bytes()) for name in names})


def is_intact(folder: Path) -> bool:
    """Returns whether a folder was sealed, and none of those files is gone or has changed."""
    try:
        sums = json.loads((folder / _SEAL).read_bytes()).items()
        return bool(sums) and all(digest((folder / n).read_bytes()) == known for n, known in sums)
    except (OSError, ValueError, AttributeError):
        return False


def check_ours(folder: Path, marker: str, kind: str) -> None:
    """Refuses an output `folder` unless it is new, is empty, or holds the file `marker`."""
    is_free = not folder.exists() or (folder.is_dir() and not any(folder.iterdir()))
    if not is_free and not (folder / marker).exists():
        raise errors.InputError(
            f"{folder}: already holds something that is not a compiler-opt {kind}. "
            "Give --out a new or empty folder."
        )


@contextlib.contextmanager
def owning(folder: Path, marker: str, kind: str) -> Iterator[None]:
    """Holds the output `folder` for this process alone, if `check_ours` allows it."""
    import filelock  # Slow to import, and `cc` never needs it.

    check_ours(folder, marker, kind)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / marker).touch()
    try:
        lock = filelock.FileLock(folder / f"{marker}.lock").acquire(blocking=False)
    except filelock.Timeout:
        raise errors.InputError(
            f"{folder}: another compiler-opt is writing this {kind}. "
            "Wait for it, or give --out another folder."
        ) from None
    with lock:
        for leftover in list(folder.rglob(f".*{PARTIAL_SUFFIX}")):
            shutil.rmtree(leftover, ignore_errors=True)
        yield
