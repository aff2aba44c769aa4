"""Finding the policy file that a POLICY argument means. Imports no NumPy, so `cc` starts fast."""

from pathlib import Path

from compiler_opt import errors, storage

FILE_NAME = "policy.json"
MAX_BYTES = 1 << 26

_SHIPPED = Path(__file__).with_name("shipped")


def shipped(feature_set: str) -> Path:
    """Returns the policy that comes with the package, for "llvm" or "extended" features."""
    return _SHIPPED / f"{feature_set}.json"


def resolve(name: str | Path | None, feature_set: str = "extended") -> Path:
    """Returns the file for a run folder, an exported model or a file; for None, a shipped one."""
    if name is None:
        return shipped(feature_set)
    path = Path(name)
    if not path.is_dir():
        return path
    if (path / FILE_NAME).exists():
        return path / FILE_NAME
    raise errors.InputError(
        f"{path}: holds no {FILE_NAME}. Name a policy file, or a folder that "
        "`compiler-opt train` has written a policy to."
    )


def read_bytes(path: Path) -> bytes:
    """Reads a policy file without parsing it."""
    return storage.read_bytes(path, MAX_BYTES)
