"""`compiler-opt corpus`."""

import argparse
import dataclasses
from pathlib import Path

from compiler_opt.analysis import profile
from compiler_opt.cli import options
from compiler_opt.corpus import extract, inputs
from compiler_opt.support import errors, parallel


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declares the command's arguments."""
    options.add_inputs(parser)
    parser.add_argument("--out", metavar="DIR", type=Path, required=True, help="the corpus folder")
    options.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    """Extracts a corpus."""
    for path in filter(inputs.stored_folder, arguments.inputs):
        raise errors.InputError(f"{path}: already a corpus. Pass it to `train` or `evaluate`.")
    clang, executor = (
        inputs.Inputs(arguments.inputs).clang(arguments.clang),
        parallel.LocalExecutor(arguments.jobs),
    )
    extraction = options.extraction(arguments)
    result = extract.extract(arguments.inputs, arguments.out, clang, executor, extraction)
    corpus = result.corpus
    mix = profile.of_modules(clang, corpus.modules, executor)
    targets = list(corpus.members)
    value = {
        "modules": len(corpus.modules),
        "skipped": [{"file": item.file, "reason": item.reason} for item in result.skipped],
        "unchanged": result.reused,
        "clang": corpus.clang_version,
        "triple": corpus.triple,
        "lto": corpus.lto,
        "profile": mix,
        "targets": [dataclasses.asdict(target) for target in targets],
        "notes": [*result.notes, *inputs.assumptions(corpus)],
    }
    closing = (
        f"Wrote {len(corpus.modules)} modules ({result.reused} unchanged) of {len(targets)} "
        f"targets to {arguments.out}, for {corpus.triple} with clang {corpus.clang_version}."
    )
    options.report(
        arguments,
        value,
        [*inputs.describe(result), *inputs.assumptions(corpus), profile.describe(mix), closing],
    )
    return 0
