"""Having TensorFlow compile a SavedModel ahead of time (AOT), as LLVM's build does."""

import re
import sys
import sysconfig
from pathlib import Path

from compiler_opt.binary import elf
from compiler_opt.inlining import features
from compiler_opt.support import errors, tf_setup
from compiler_opt.toolchain import process

NAME = "InlinerSizeModel"
OBJECT = f"{NAME}.o"

_XLA_CORE = re.compile(
    "xla_compiled_cpu_function|cpu_function_runtime|executable_run_options|custom_call_status"
)


def tensorflow() -> Path:
    """Returns the folder of TensorFlow's package, which has the runtime of such a model."""
    return Path(tf_setup.load().__file__).parent


def compile_model(folder: Path, triple: str, output: Path) -> None:
    """Runs the command of LLVM's own build, which writes a header and an object to `output`."""
    output.mkdir(exist_ok=True)
    script = Path(sysconfig.get_path("scripts"), "saved_model_cli")
    module = [sys.executable, "-m", "tensorflow.python.tools.saved_model_cli"]
    command = [*([str(script)] if script.exists() else module), "aot_compile_cpu"]
    command += ["--multithreading", "false", "--dir", str(folder), "--tag_set", "serve"]
    command += [
        "--signature_def_key",
        features.SIGNATURE,
        "--output_prefix",
        str(output / NAME),
    ]
    command += ["--cpp_class", f"llvm::{NAME}", "--target_triple", triple]
    try:
        process.run(command)
    except errors.CommandError as error:
        raise errors.ToolchainError(
            f"TensorFlow could not compile the model for {triple}: {error.reason}\n"
            "Check --target_triple."
        ) from None
    (output / f"{NAME}_makefile.inc").unlink()  # It names scratch files.


def runtime(code: Path) -> list[list[Path]]:
    """Returns as much of XLA's runtime as a model's object calls, in groups that compile as one."""
    symbols = elf.File(code.read_bytes()).symbols()
    called = [f"{s.name}(" for s in symbols if s.name.startswith("__xla_cpu_runtime_")]
    files = sorted((tensorflow() / "xla_aot_runtime_src").rglob("*.cc"))
    others = [[file] for file in files if any(call in file.read_text() for call in called)]
    return [[file for file in files if _XLA_CORE.fullmatch(file.stem)], *others]
