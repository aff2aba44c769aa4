"""Just enough of a build of LLVM's source to get a clang with a model runner in it.

CMake configures Debian's source, and its commands build only the objects that the options change.
They replace their twins in Debian's static archives, from which libLLVM is linked anew.
"""

import dataclasses
import shutil
from collections.abc import Sequence
from pathlib import Path

from benchmarks import debian, harness, projects
from compiler_opt.export import embedded
from compiler_opt.support import storage
from compiler_opt.toolchain import archives, llvm, process

MAJOR = 19  # The newest release whose source Debian 12 has.
_ANALYSIS = "lib/Analysis/CMakeFiles/LLVMAnalysis.dir"
_XLA = ("xla_compiled_cpu_function", "cpu_function_runtime", "executable_run_options")
# These only save time, or match Debian's own build.
_OPTIONS = """
    CMAKE_BUILD_TYPE=Release LLVM_ENABLE_RTTI=ON LLVM_TARGETS_TO_BUILD=host LLVM_INCLUDE_TESTS=OFF
    LLVM_INCLUDE_BENCHMARKS=OFF LLVM_INCLUDE_EXAMPLES=OFF LLVM_INCLUDE_TOOLS=OFF
    LLVM_INCLUDE_UTILS=OFF
""".split()
_LITE_USERS = """
    InlineAdvisor DevelopmentModeInlineAdvisor InlineSizeEstimatorAnalysis ModelUnderTrainingRunner
    TFLiteUtils
""".split()
# Debian's own CMake package asks for libraries that it does not ship.
_LITE_PACKAGE = """
add_library(tensorflow-lite::tensorflow-lite INTERFACE IMPORTED)
target_include_directories(tensorflow-lite::tensorflow-lite INTERFACE ${CMAKE_CURRENT_LIST_DIR})
"""


def stock() -> llvm.Clang:
    """Returns the installed clang of the release that is built here."""
    return llvm.find(f"clang-{MAJOR}")


def _configure(bench: harness.Bench, name: str, options: Sequence[str]) -> Path:
    clang, build = stock(), bench.fresh(f"llvm/{name}")
    source = debian.fetch(f"llvm-toolchain-{MAJOR}", bench.work) / "llvm"
    generators = [f"{tool}_TABLEGEN={clang.home}/llvm-tblgen" for tool in ("LLVM", "LLVM_HEADERS")]
    defines = [f"-D{option}" for option in (*_OPTIONS, *generators)]
    command = ["cmake", "-GNinja", "-S", str(source), "-B", str(build), *defines, *options]
    process.run(command, env=projects.compilers(clang), timeout=3600)
    return build


def _link(build: Path, replaced: Sequence[str], added: Sequence[str], *words: str) -> Path:
    """Builds some objects of `build`, and returns a clang that holds them."""
    members = [f"{_ANALYSIS}/{name}.cpp.o" for name in replaced]
    process.run(["ninja", "-C", build, "intrinsics_gen"])
    for target in (*added, *members):
        # Ninja itself would first build every library that LLVMAnalysis is linked with.
        own_command = process.run(["ninja", "-t", "commands", "-s", target], cwd=build).stdout
        (build / target).parent.mkdir(parents=True, exist_ok=True)
        process.run(["sh", "-c", own_command], cwd=build)
    parts, out = archives.find(stock()), build / "toolchain"
    own = next(file for file in parts.files if file.name == "libLLVMAnalysis.a")
    changed = Path(shutil.copy(own, build))
    process.run([parts.clang.home / "llvm-ar", "r", changed, *members], cwd=build)
    embedded.copy_toolchain(parts.clang, out)
    files = [changed if file == own else file for file in parts.files]
    dataclasses.replace(parts, files=files).link(out / "lib", [*(build / a for a in added), *words])
    return out / "bin/clang"


def release_clang(bench: harness.Bench, name: str, options: Sequence[str]) -> Path:
    """Returns a clang for release mode, configured with the `options` that `export` printed."""
    build = _configure(bench, name, options)
    listed = process.run(["ninja", "-C", build, "-t", "targets", "all"]).stdout.splitlines()
    wanted = tuple(f"/{part}.cc.o" for part in (*_XLA, "custom_call_status"))
    runtime = [t for line in listed if (t := line.rpartition(": ")[0]).endswith(wanted)]
    return _link(build, ["MLInlineAdvisor"], [*runtime, "lib/Analysis/InlinerSizeModel.o"])


def development_clang(bench: harness.Bench) -> Path:
    """Returns a clang for development mode, building it once.

    Only Debian's unstable suite has TensorFlow Lite. It needs a newer C library, so it is unpacked
    with that into a folder, and this one clang is patched to run from there.
    """
    kept = bench.work / "development-clang"
    if not kept.exists():
        root = _unpack_unstable("libtensorflow-lite-dev", bench.work / "tensorflow-lite")
        storage.write(root / "usr/include/tensorflow-liteConfig.cmake", _LITE_PACKAGE)
        options = ["-DLLVM_HAVE_TFLITE=ON", f"-Dtensorflow-lite_DIR={root}/usr/include"]
        build = _configure(bench, "development", options)
        library = next(root.glob("usr/lib/*/libtensorflow-lite.so"))
        clang = _link(build, _LITE_USERS, [], str(library))
        loader, path = next(library.parent.glob("ld-linux*")), f"$ORIGIN/../lib:{library.parent}"
        process.run(["patchelf", "--set-interpreter", loader, clang])
        process.run(["patchelf", "--force-rpath", "--set-rpath", path, clang])
        clang.parent.parent.rename(kept)
    return kept / "bin/clang"


def _unpack_unstable(package: str, folder: Path) -> Path:
    """Unpacks a package of Debian's unstable suite and all that it needs, installing nothing."""
    for name in ("lists/partial", "archives/partial"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    key = "/usr/share/keyrings/debian-archive-keyring.gpg"
    sites = process.run(["apt-get", "indextargets", "--format=$(REPO_URI)", "Label: Debian"])
    storage.write(
        folder / "sources.list", f"deb [signed-by={key}] {sites.stdout.split()[0]} sid main"
    )
    settings = {
        "Etc::SourceList": folder / "sources.list",
        "Etc::SourceParts": "/dev/null",
        "State::Lists": folder / "lists",
        "State::status": "/dev/null",
        "Cache": folder,
    }
    apt_get = ["apt-get", "-oDebug::NoLocking=1", *(f"-oDir::{k}={v}" for k, v in settings.items())]
    process.run([*apt_get, "update"])
    process.run([*apt_get, "install", "-y", "--download-only", "--no-install-recommends", package])
    for file in (folder / "archives").glob("*.deb"):
        process.run(["dpkg-deb", "--extract", file, folder / "root"])
    return folder / "root"
