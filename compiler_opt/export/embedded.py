"""A copy of an installed clang and lld that has a model inside. See native/embedded."""

import dataclasses
import re
import shutil
import tempfile
from pathlib import Path

import tensorflow as tf

from compiler_opt.binary import elf
from compiler_opt.native import sources
from compiler_opt.policy import location, model, policy_file
from compiler_opt.support import errors, parallel, storage
from compiler_opt.toolchain import archives, process

FLAGS = ("-mllvm", "-enable-ml-inliner=release")
TENSORFLOW = Path(tf.__file__).parent

_PROGRAMS = {"clang": ("clang++", "clang-cpp"), "lld": ("ld.lld", "wasm-ld")}
# What clang looks for beside itself: its own code, its headers and runtimes, and each target's.
_COMPANIONS = """
    lib/libclang-cpp.so.* lib/LLVMgold.so lib/clang lib/libc++* lib/libunwind* lib/libomp*
    include/c++ lib/*-*-*/ include/*-*-*/ lib/wasm*/ include/wasm*/ bin/*.cfg
""".split()
_WRAPPED = {
    "TRY_CREATE": "_ZN4llvm21InlineAdvisorAnalysis6Result9tryCreateENS_12InlineParamsE"
    "NS_19InliningAdvisorModeERKNS_21ReplayInlinerSettingsENS_13InlineContextE",
    "GET_ADVISOR": "_ZN4llvm21getReleaseModeAdvisorERNS_6ModuleERNS_15AnalysisManagerIS0_JEEE"
    "St8functionIFbRNS_8CallBaseEEE",
}
_COMPILE = "--driver-mode=g++ -std=c++17 -O1 -DNDEBUG -fPIC -fno-rtti -w -c".split()
_XLA_CORE = re.compile(
    "xla_compiled_cpu_function|cpu_function_runtime|executable_run_options|custom_call_status"
)
_PROBE = "static int f(int x) { return x + 1; } int g(int x) { return f(x); }\n"


def write(parts: archives.Archives, policy: model.Policy, model_object: Path, out: Path) -> None:
    """Writes `out/bin` and `out/lib`, and proves that the new clang runs its model.

    Args:
        parts: Those of the installed clang's libLLVM.
        policy: Gives all but the network and its guard: limits, stages and vocabulary.
        model_object: The network, compiled ahead of time. Its header lies beside it.
        out: A new folder.
    """
    copy_toolchain(parts.clang.home.parent, out)
    if policy.vocabulary:
        storage.write(out / "lib" / location.VOCABULARY_FILE, policy.vocabulary)
    with tempfile.TemporaryDirectory(prefix="compiler-opt-") as name:
        scratch = Path(name)
        policy_file.save(scratch / location.FILE_NAME, dataclasses.replace(policy, network=None))
        objects = _compile(parts, model_object, scratch)
        wraps = [f"-Wl,--wrap={symbol}" for symbol in _WRAPPED.values()]
        parts.link(out / "lib", [*wraps, model_object, *objects])
        (scratch / "probe.c").write_text(_PROBE)
        try:
            process.run([out / "bin/clang", "-Oz", *FLAGS, "-c", "probe.c"], cwd=scratch)
        except errors.CommandError as error:
            raise errors.ToolchainError(
                f"A copy of {parts.clang.path} does not run the model: {error.reason}. Unset "
                "$LD_LIBRARY_PATH if it leads to another libLLVM, or use Debian's clang."
            ) from None


def copy_toolchain(prefix: Path, out: Path) -> None:
    """Copies clang and lld without libLLVM. Links are followed, so `out` outlives an upgrade."""
    (out / "lib").mkdir(parents=True)
    (out / "bin").mkdir()
    for program, other_names in _PROGRAMS.items():
        shutil.copy(prefix / "bin" / program, out / "bin")
        for name in other_names:
            (out / "bin" / name).symlink_to(program)
    for path in {path for pattern in _COMPANIONS for path in prefix.glob(pattern)}:
        copy = out / path.relative_to(prefix)
        if path.is_dir():
            shutil.copytree(path, copy, ignore=_dangling_links)
        elif path.is_file():
            copy.parent.mkdir(exist_ok=True)
            shutil.copy(path, copy)


def _dangling_links(folder: str, names: list[str]) -> list[str]:
    return [name for name in names if not Path(folder, name).exists()]


def _compile(parts: archives.Archives, model_object: Path, scratch: Path) -> list[Path]:
    """Returns the objects of the advisor and of as much of XLA's runtime as the model calls."""
    symbols = elf.File(model_object.read_bytes()).symbols()
    called = [f"{s.name}(" for s in symbols if s.name.startswith("__xla_cpu_runtime_")]
    runtime = sorted((TENSORFLOW / "xla_aot_runtime_src").rglob("*.cc"))
    ours = sorted((sources.FOLDER / "common").glob("*.cpp"))
    ours += [sources.FOLDER / "advisor/SafeAdvisor.cpp", sources.FOLDER / "embedded/Embedded.cpp"]
    # Few translation units, since nearly all the time goes to parsing headers.
    units = [ours, [file for file in runtime if _XLA_CORE.fullmatch(file.stem)]]
    units += [[file] for file in runtime if any(call in file.read_text() for call in called)]
    folders = (parts.headers, sources.FOLDER, model_object.parent, TENSORFLOW / "include")
    command = [str(parts.clang.path), *_COMPILE, *(f"-I{folder}" for folder in folders)]
    command += [f'-D{macro}="{symbol}"' for macro, symbol in _WRAPPED.items()]

    def build(unit: list[Path]) -> Path:
        *others, last = unit
        includes = [word for file in others for word in ("-include", str(file))]
        output = scratch / f"{last.stem}.o"
        process.run([*command, f"--embed-dir={scratch}", *includes, last, "-o", output])
        return output

    objects = []
    for result in parallel.LocalExecutor().map(build, units):
        if isinstance(result, errors.CommandError):
            raise errors.ToolchainError(
                f"The model's advisor does not build with {parts.clang.path}: {result}\n"
                "It needs a C++ standard library with its headers, such as libstdc++-dev."
            )
        objects.append(result)
    return objects
