"""Finding the policy file that a POLICY argument means. Imports no NumPy, so `cc` starts fast."""

import json
from pathlib import Path
from typing import Literal

from compiler_opt.inlining import features, stages
from compiler_opt.policy import options
from compiler_opt.support import errors, storage

ExportFormat = Literal["savedmodel", "tflite", "aot", "tosa", "clang"]

FILE_NAME = "policy.json"
VOCABULARY_FILE = "vocabulary.json"
TFLITE_FILE = "model.tflite"
OUTPUT_SPEC_FILE = "output_spec.json"
SAVED_MODEL_FILES = ("saved_model.pb", "saved_model.pbtxt")
MAX_BYTES = 1 << 26

_SHIPPED = Path(__file__).with_name("shipped")


def shipped(feature_set: features.FeatureSet, family: stages.Family = "x86") -> Path:
    """Returns the policy that comes with the package for a feature set and a kind of processor.

    LLVM's own features do not tell the target, so one policy on them cannot serve all.
    """
    is_apart = feature_set == "llvm" and family != "x86"
    return _SHIPPED / ("llvm-others.json" if is_apart else f"{feature_set}.json")


def resolve(
    name: str | Path | None,
    feature_set: features.FeatureSet = "extended",
    family: stages.Family = "x86",
) -> Path:
    """Returns the policy file or foreign model that `name` means; for None, a shipped policy."""
    if name is None:
        return shipped(feature_set, family)
    path = Path(name)
    if (path / FILE_NAME).exists():
        return path / FILE_NAME
    if not path.is_dir() or any((path / n).exists() for n in (*SAVED_MODEL_FILES, TFLITE_FILE)):
        return path
    raise errors.InputError(
        f"{path}: holds no policy. Name a policy file, a SavedModel, or a folder that "
        "`compiler-opt train` has written a policy to."
    )


def is_foreign(path: Path) -> bool:
    """Returns whether what `resolve` found is a TensorFlow model without a policy file."""
    return path.is_dir() or path.suffix == ".tflite"


def read_bytes(path: Path) -> bytes:
    """Reads a policy file without parsing it."""
    if is_foreign(path):
        raise errors.InputError(
            f"{path}: this model is not compiler-opt's, so the plugin cannot run it. Use it "
            "through `compiler-opt cc` or `evaluate`, or clone it: "
            f"compiler-opt train --gin_param \"Training.warm_start='{path}'\" ..."
        )
    return storage.read_bytes(path, MAX_BYTES)


def options_for_lld(path: Path) -> list[str]:
    """Returns a policy file's options for lld. Of a damaged file, `policy_file.load` tells."""
    try:
        return options.for_lld(json.loads(read_bytes(path))["options"]["chosen"])
    except (ValueError, LookupError, TypeError):
        return []
