"""Exporting a policy for each of LLVM's own model runners."""

import dataclasses
import shlex
import shutil
import sys
import sysconfig
import tempfile
from pathlib import Path

import numpy as np

from compiler_opt.export import embedded, saved_model
from compiler_opt.inlining import features, stages
from compiler_opt.policy import fit, foreign, location, model, policy_file
from compiler_opt.support import console, errors, storage
from compiler_opt.toolchain import archives, llvm, process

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
        clang: See `llvm.find`. For "clang", the one to copy.
    """
    storage.check_ours(out, _MARKER, "export")
    is_foreign = location.is_foreign(path)
    policy = model.Policy() if is_foreign else policy_file.load(path)
    parts = _archives_for(policy, triple, clang) if kind == "clang" else None
    with tempfile.TemporaryDirectory(prefix="compiler-opt-") as scratch:
        folder = Path(scratch)
        if is_foreign:
            _check_foreign(path, kind)
            shutil.copytree(path, folder, dirs_exist_ok=True, copy_function=shutil.copyfile)
            if kind == "tflite":
                saved_model.add_tflite(folder)
        else:
            # In a clang of ours, it is the advisor that applies the exclusions.
            bare = dataclasses.replace(policy, exclude=model.Exclusions())
            saved_model.write(bare if parts else policy, folder)
        if kind == "aot":
            folder = _compile_ahead_of_time(folder, triple or llvm.find(clang).target)
        elif parts:
            console.note(f"Linking the model into a copy of clang {parts.clang.version}.")
            compiled = _compile_ahead_of_time(folder, parts.clang.target)
            folder /= "toolchain"
            embedded.write(parts, policy, compiled / f"{_AOT_NAME}.o", folder)
        lite = (location.TFLITE_FILE, saved_model.OUTPUT_SPEC_FILE, location.VOCABULARY_FILE)
        with storage.owning(out, _MARKER, "export"):
            for item in list(folder.iterdir()):
                if kind != "tflite" or item.name in lite:
                    with storage.replacing(out / item.name) as draft:
                        shutil.move(item, draft)
    for note in filter(None, _left_behind(policy, kind)):
        console.note(note)
    return [shlex.quote(argument) for argument in _usage(kind, out)]


def _archives_for(policy: model.Policy, triple: str | None, clang: str | None) -> archives.Archives:
    """Returns the parts of the clang to copy, before any slow work, if it can run the policy."""
    if triple:
        raise errors.InputError(
            "--target_triple is for --format aot. The exported clang runs on this kind of "
            "machine, and compiles for every target that the installed one does."
        )
    found = llvm.find(clang)
    if policy.vocabulary and found.major < 22:
        raise errors.InputError(
            f"The policy reads IR2Vec embeddings, which {found.path} does not compute. "
            "Name clang 22 or newer with --clang."
        )
    return archives.find(found)


def _left_behind(policy: model.Policy, kind: location.ExportFormat) -> list[str]:
    """Says which parts of the policy this kind of export cannot carry."""
    notes = []
    if any(row.full_link != "heuristic" for row in policy.roles.values()):
        notes.append(
            "LLVM never asks a model in the link stage of full LTO; the plugin acts there."
        )
    if kind == "clang":
        return notes
    steps: tuple[stages.AnyStage, ...] = ("no-lto", "thin-compile", "thin-link", "full-compile")
    asked = {k: [s for s in steps if row.at(s) == "network"] for k, row in policy.roles.items()}
    if any(len(some) < len(steps) for some in asked.values()):
        names = {"default": "all others" if policy.names_families else "all"}
        builds = (f"{names.get(key, key)} ({', '.join(on)})" for key, on in asked.items() if on)
        notes.append(
            "This format cannot carry the policy's roles. Give the model's flag only to these "
            f"processors and steps: {', '.join(builds)}."
        )
    rules = (
        "This format holds the model alone: it acts at every optimisation level, and without "
        "compiler-opt's safety rules. --format clang keeps them."
    )
    return [*notes, rules, fit.frame_note(policy)]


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
    if kind == "clang":
        return list(embedded.FLAGS)
    if kind == "tflite":
        options = ["-enable-ml-inliner=development", f"-ml-inliner-model-under-training={out}"]
        return [word for option in options for word in ("-mllvm", option)]
    package = f"-DTENSORFLOW_AOT_PATH={embedded.TENSORFLOW}"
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
