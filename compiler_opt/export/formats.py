"""Exporting a policy for each of LLVM's own model runners."""

import shlex
import shutil
import sys
import sysconfig
import tempfile
from pathlib import Path

import numpy as np
import tensorflow as tf

from compiler_opt.export import saved_model
from compiler_opt.inlining import features
from compiler_opt.policy import foreign, location, model, policy_file
from compiler_opt.support import errors, storage
from compiler_opt.toolchain import llvm, process

_MARKER = ".compiler-opt-export"
_AOT_NAME = "InlinerSizeModel"
_TRIALS = 500


def export(
    path: Path, kind: location.ExportFormat, out: Path, triple: str | None, clang: str | None
) -> list[str]:
    """Writes the folder `out`, and returns the arguments that make LLVM use it.

    Args:
        path: A policy file, or someone else's SavedModel.
        kind: What to write.
        out: A new folder, or one that this wrote before.
        triple: For "aot", the host of the LLVM to be built; None is that of `clang`.
        clang: See `clang.find`.
    """
    storage.check_ours(out, _MARKER, "export")
    with tempfile.TemporaryDirectory(prefix="compiler-opt-") as scratch:
        folder = Path(scratch)
        if location.is_foreign(path):
            _check_foreign(path, kind)
            shutil.copytree(path, folder, dirs_exist_ok=True, copy_function=shutil.copyfile)
            if kind == "tflite":
                saved_model.add_tflite(folder)
        else:
            saved_model.write(policy_file.load(path), folder)
        if kind == "aot":
            triple = triple or llvm.find(clang).target
            folder = _compile_ahead_of_time(folder, triple)
        lite = (location.TFLITE_FILE, saved_model.OUTPUT_SPEC_FILE, location.VOCABULARY_FILE)
        with storage.owning(out, _MARKER, "export"):
            for item in list(folder.iterdir()):
                if kind != "tflite" or item.name in lite:
                    with storage.replacing(out / item.name) as draft:
                        shutil.move(item, draft)
    return [shlex.quote(argument) for argument in _usage(kind, out)]


def _check_foreign(path: Path, kind: location.ExportFormat) -> None:
    if not any((path / name).exists() for name in location.SAVED_MODEL_FILES):
        raise errors.InputError(f"{path}: a TFLite model cannot be converted. Name its SavedModel.")
    runner = foreign.load(path)
    if features.DEFAULT_DECISION not in runner.features:
        return
    names, random = runner.features, np.random.default_rng(0)
    values = np.expm1(random.uniform(0, 6, (_TRIALS, len(names)))).astype(np.int64)
    answers = []
    for default in (0, 1):
        values[:, names.index(features.DEFAULT_DECISION)] = default
        answers.append(runner.logits(model.Observations(names, values)))
    if kind == "tflite" or not np.array_equal(answers[0], answers[1]):
        raise errors.InputError(
            f"{path}: the model reads {features.DEFAULT_DECISION}, an input that LLVM would never "
            "write in this mode. Clone it into one that does not: "
            f"compiler-opt train --gin_file bc.gin --gin_param \"Training.warm_start='{path}'\" ..."
        )


def _compile_ahead_of_time(folder: Path, triple: str) -> Path:
    """Runs the command of LLVM's own build, and returns the folder of its header and object."""
    output = folder / "aot"
    output.mkdir()
    script = Path(sysconfig.get_path("scripts"), "saved_model_cli")
    module = [sys.executable, "-m", "tensorflow.python.tools.saved_model_cli"]
    command = [*([str(script)] if script.exists() else module), "aot_compile_cpu"]
    command += ["--multithreading", "false", "--dir", str(folder), "--tag_set", "serve"]
    command += [
        "--signature_def_key",
        features.SIGNATURE,
        "--output_prefix",
        str(output / _AOT_NAME),
    ]
    command += ["--cpp_class", f"llvm::{_AOT_NAME}", "--target_triple", triple]
    try:
        process.run(command)
    except errors.CommandError as error:
        raise errors.ToolchainError(
            f"TensorFlow could not compile the model for {triple}: {error.reason}\n"
            "Check --target_triple."
        ) from None
    (output / f"{_AOT_NAME}_makefile.inc").unlink()  # It names scratch files.
    if (folder / location.VOCABULARY_FILE).exists():
        shutil.copy(folder / location.VOCABULARY_FILE, output)
    return output


def _usage(kind: location.ExportFormat, out: Path) -> list[str]:
    if kind == "tflite":
        options = ["-enable-ml-inliner=development", f"-ml-inliner-model-under-training={out}"]
        return [word for option in options for word in ("-mllvm", option)]
    package = f"-DTENSORFLOW_AOT_PATH={Path(tf.__file__).parent}"
    # Without this, LLVM's build also wants a model for its register allocator.
    no_other_model = "-DLLVM_RAEVICT_MODEL_PATH=none"
    if kind == "savedmodel":
        return [package, f"-DLLVM_INLINER_MODEL_PATH={out}", no_other_model]
    return [
        package,
        f"-DLLVM_OVERRIDE_MODEL_HEADER_{_AOT_NAME.upper()}={out / _AOT_NAME}.h",
        f"-DLLVM_OVERRIDE_MODEL_OBJECT_{_AOT_NAME.upper()}={out / _AOT_NAME}.o",
        no_other_model,
    ]
