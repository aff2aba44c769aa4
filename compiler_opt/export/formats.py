"""Exporting a policy for each of LLVM's own model runners. Only some formats load TensorFlow."""

import contextlib
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from compiler_opt.export import aot, embedded, rules, tosa
from compiler_opt.inlining import features
from compiler_opt.policy import fit, foreign, location, model, policy_file, roles
from compiler_opt.support import console, errors, storage, tf_setup
from compiler_opt.toolchain import archives, llvm

MODEL_NAME = "compiler-opt"  # By which an LLVM with several models knows ours.

_MARKER = ".compiler-opt-export"
_TRIALS = 500


def export(
    path: Path, kind: location.ExportFormat, out: Path, triple: str | None, clang: str | None
) -> list[str]:
    """Writes a model into the folder `out`, and returns the arguments that make LLVM use it.

    Args:
        path: A policy file, or someone else's SavedModel.
        kind: What to write; for "clang" there is `export_clang`.
        out: A new folder, or one that this wrote before.
        triple: For "aot", the host of the LLVM to be built; None is that of `clang`.
        clang: See `llvm.find`.
    """
    whole = None if location.is_foreign(path) else policy_file.load(path)
    if whole and whole.passes and not whole.network:
        raise errors.InputError(
            f"{path}: the policy chooses passes, and has no network for inlining, which is all "
            f"that --format {kind} can hold. Use --format clang."
        )
    policy = whole and whole.only(["inlining"])
    if kind == "tosa" and {",", ";"} & set(str(out)):
        raise errors.InputError(f"{out}: LLVM's CMake splits a path at , and ;. Name another.")
    with _drafting(out) as (scratch, draft):
        if kind == "tosa":
            if not policy:
                raise _not_ours(path, "--format tosa takes only compiler-opt's own policies")
            storage.write(draft / tosa.FILE_NAME, tosa.text(policy))
        elif kind == "savedmodel":
            _save(policy or path, kind, draft)
        elif kind == "aot":
            _save(policy or path, kind, scratch)
            aot.compile_model(scratch, triple or llvm.find(clang).target, draft)
        else:
            _save(policy or path, kind, scratch)
            for name in (location.TFLITE_FILE, location.OUTPUT_SPEC_FILE):
                shutil.move(scratch / name, draft)
        if policy and policy.vocabulary:
            storage.write(draft / location.VOCABULARY_FILE, policy.vocabulary)
    for note in filter(None, _left_behind(whole)):
        console.note(note)
    return _usage(kind, out)


def export_clang(paths: Mapping[roles.Key, Path], out: Path, clang: str | None) -> str:
    """Writes a copy of `clang` with a policy for each family of processors. Returns their name."""
    found = llvm.find(clang)
    stranger = next(filter(location.is_foreign, paths.values()), None)
    if stranger and len(paths) > 1:
        raise _not_ours(stranger, "someone else's model cannot share a compiler with others")
    policies = {key: policy_file.load(path) for key, path in paths.items() if not stranger}
    vocabularies = {policy.vocabulary for policy in policies.values()} - {""}
    if len(vocabularies) > 1:
        raise errors.InputError(
            "The policies have different IR2Vec vocabularies, and a compiler holds one. "
            "Export a compiler for each."
        )
    if vocabularies and found.major < features.FIRST_LLVM_WITH_EMBEDDINGS:
        raise errors.InputError(
            f"The policy reads IR2Vec embeddings, which {found.path} does not compute. "
            f"Name clang {features.FIRST_LLVM_WITH_EMBEDDINGS} or newer with --clang."
        )
    parts = archives.find(found)
    with _drafting(out) as (scratch, draft):
        console.note(f"Linking the model into a copy of clang {found.version}.")
        if not stranger:
            return embedded.write(parts, policies, draft)
        _save(stranger, "clang", scratch)
        aot.compile_model(scratch, found.target, scratch / "aot")
        return embedded.write_foreign(parts, scratch / "aot", draft)


@contextlib.contextmanager
def _drafting(out: Path) -> Iterator[tuple[Path, Path]]:
    """Yields a scratch folder, and another whose contents then move to `out`."""
    storage.check_ours(out, _MARKER, "export")
    with tempfile.TemporaryDirectory(prefix="compiler-opt-") as name:
        scratch, draft = Path(name, "scratch"), Path(name, "draft")
        scratch.mkdir()
        draft.mkdir()
        yield scratch, draft
        with storage.owning(out, _MARKER, "export"):
            for item in list(draft.iterdir()):
                with storage.replacing(out / item.name) as place:
                    shutil.move(item, place)


def _save(given: model.Policy | Path, kind: location.ExportFormat, folder: Path) -> None:
    """Writes a policy's SavedModel, or copies someone else's."""
    tf_setup.load()
    from compiler_opt.export import saved_model

    if isinstance(given, model.Policy):
        saved_model.write(given, folder)
        return
    _check_foreign(given, kind)
    shutil.copytree(given, folder, dirs_exist_ok=True, copy_function=shutil.copyfile)
    if kind == "tflite":
        saved_model.add_tflite(folder)


def _left_behind(policy: model.Policy | None) -> list[str]:
    """Says which parts of a policy a model cannot carry."""
    if not policy:
        return ["This format has none of compiler-opt's safety rules. --format clang keeps them."]
    notes = [
        "This model inlines all that clang would at -Oz, and has no other of compiler-opt's safety "
        "rules. Give its flag only to code built with -Oz. --format clang keeps every rule.",
        fit.frame_note(policy),
    ]
    if policy.passes:
        notes.append("This format cannot carry the policy's choice of passes. --format clang does.")
    if policy.options.chosen:
        notes.append("This format cannot carry the policy's options. --format clang does.")
    if any(row.full_link != "heuristic" for row in policy.roles.values()):
        notes.append("LLVM never asks a model in the link stage of full LTO.")
    asked = {
        key: [stage for stage in rules.STAGES if row.at(stage) == "network"]
        for key, row in policy.roles.items()
    }
    if not any(asked.values()):
        notes.append("The policy's network decides nowhere, so the model answers as clang does.")
    elif any(len(some) < len(rules.STAGES) for some in asked.values()):
        names = {"default": "all others" if policy.names_families else "all"}
        builds = (f"{names.get(key, key)} ({', '.join(on)})" for key, on in asked.items() if on)
        notes.append(
            "This format cannot carry the policy's roles. Give the model's flag only to these "
            f"processors and steps: {', '.join(builds)}."
        )
    return notes


def _not_ours(path: Path, cause: str) -> errors.InputError:
    return errors.InputError(
        f"{path}: {cause}. Clone the model into a policy: "
        f"compiler-opt train --gin_file bc.gin --gin_param \"Training.warm_start='{path}'\" ..."
    )


def _check_foreign(path: Path, kind: location.ExportFormat) -> None:
    if not any((path / name).exists() for name in location.SAVED_MODEL_FILES):
        raise errors.InputError(f"{path}: a TFLite model cannot be converted. Name its SavedModel.")
    runner, unwritten = foreign.load(path), features.DEFAULT_DECISION
    if unwritten not in runner.features:
        return
    names, random = runner.features, np.random.default_rng(0)
    values = np.expm1(random.uniform(0, 6, (_TRIALS, len(names)))).astype(np.int64)
    answers = []
    for default in (0, 1):
        values[:, names.index(unwritten)] = default
        answers.append(runner.logits(model.Observations(names, values)))
    if kind == "tflite" or not np.array_equal(answers[0], answers[1]):
        raise _not_ours(path, f"it reads {unwritten}, which LLVM would never write in this mode")


def _usage(kind: location.ExportFormat, out: Path) -> list[str]:
    if kind == "tosa":
        return [f"-DLLVM_MLGO_MODELS={MODEL_NAME},{out / tosa.FILE_NAME},inliner"]
    if kind == "tflite":
        options = ["-enable-ml-inliner=development", f"-ml-inliner-model-under-training={out}"]
        return [word for option in options for word in ("-mllvm", option)]
    package = f"-DTENSORFLOW_AOT_PATH={aot.tensorflow()}"
    # Without this, LLVM's build also wants a model for its register allocator.
    no_other_model = "-DLLVM_RAEVICT_MODEL_PATH=none"
    if kind == "savedmodel":
        return [package, f"-DLLVM_INLINER_MODEL_PATH={out}", no_other_model]
    return [
        package,
        f"-DLLVM_OVERRIDE_MODEL_HEADER_{aot.NAME.upper()}={out / aot.NAME}.h",
        f"-DLLVM_OVERRIDE_MODEL_OBJECT_{aot.NAME.upper()}={out / aot.OBJECT}",
        no_other_model,
    ]
