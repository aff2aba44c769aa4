"""A copy of an installed clang and lld that has policies inside. See native/embedded."""

import shutil
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from compiler_opt.export import aot
from compiler_opt.native import plugins, sources
from compiler_opt.policy import location, model, policy_file, roles
from compiler_opt.support import errors, storage
from compiler_opt.toolchain import archives, llvm, process

FLAGS = ("-mllvm", "-enable-ml-inliner=release")

_PROGRAMS = {"clang": ("clang++", "clang-cpp"), "lld": ("ld.lld", "wasm-ld")}
# What clang looks for beside itself: its own code, its headers and runtimes, and each target's.
_COMPANIONS = """
    lib/libclang-cpp.so.* lib/LLVMgold.so lib/clang lib/libc++* lib/libunwind* lib/libomp*
    include/c++ lib/*-*-*/ include/*-*-*/ lib/wasm*/ include/wasm*/ bin/*.cfg
""".split()
# The functions of LLVM that Embedded.cpp replaces: each one's archive, and how its symbol begins.
_HOOKS = {
    "analyses": ("libLLVMPasses.a", "_ZN4llvm11PassBuilder22registerModuleAnalysesE"),
    "link": ("libLLVMLTO.a", "_ZN4llvm3lto3LTO3runE"),
    "config": ("libLLVMSupport.a", "_ZN4llvm2cl22getCompilerBuildConfigE"),
    "version": ("libLLVMSupport.a", "_ZN4llvm2cl16printBuildConfigE"),
}
_EMBEDDED = sources.FOLDER / "embedded/Embedded.cpp"
_CONTENTS = """
namespace compiler_opt {
extern const char Contents[] = {
#embed "contents"
};
}
"""
_PROBE = "static int f(int x) { return x + 1; } int g(int x) { return f(x); }\n"


def write(parts: archives.Archives, policies: Mapping[roles.Key, model.Policy], out: Path) -> str:
    """Writes a toolchain with a policy for each family of processors, and returns their name."""
    with tempfile.TemporaryDirectory(prefix="compiler-opt-") as name:
        texts, path = [], Path(name, location.FILE_NAME)
        for key in sorted(policies, key=lambda key: (key == "default", key)):
            policy_file.save(path, policies[key])
            texts += [key, path.read_text()]
        if vocabulary := max(policy.vocabulary for policy in policies.values()):
            storage.write(out / "lib" / location.VOCABULARY_FILE, vocabulary)
        advisor = plugins.plugin(parts.clang).with_name(plugins.OBJECT)
        return _assemble(parts, [advisor], texts, Path(name), out)


def write_foreign(parts: archives.Archives, compiled: Path, out: Path) -> str:
    """The same for someone else's model, which `aot.compile_model` left in `compiled`."""
    ours = [*sorted((sources.FOLDER / "common").glob("*.cpp"))]
    ours += [sources.FOLDER / "advisor/SafeAdvisor.cpp", _EMBEDDED.with_name("Foreign.cpp")]
    code, includes = compiled / aot.OBJECT, [compiled, aot.tensorflow() / "include"]
    with tempfile.TemporaryDirectory(prefix="compiler-opt-") as name:
        objects = [
            plugins.compile_as_one(parts.clang, unit, Path(name, f"{index}.o"), includes)
            for index, unit in enumerate([ours, *aot.runtime(code)])
        ]
        return _assemble(parts, [*objects, code], ["default", ""], Path(name), out)


def _hooks(clang: llvm.Clang) -> Path:
    """Returns the object of Embedded.cpp, which is the same for every policy, and so is kept."""
    key = storage.digest(plugins.key(clang), _EMBEDDED.read_bytes())
    code = storage.cache_dir() / "plugins" / f"clang-{clang.major}-{key}" / "embedded.o"
    if not storage.is_intact(code.parent):
        plugins.compile_as_one(clang, [_EMBEDDED], code)
        storage.seal(code.parent, code.name)
    return code


def _assemble(
    parts: archives.Archives,
    objects: Sequence[Path],
    texts: Sequence[str],
    scratch: Path,
    out: Path,
) -> str:
    """Links libLLVM with our objects, and proves that the new clang runs them.

    ccache and its like know a compiler by its program or by its `--version`, so both get the name.
    """
    clang, objects = parts.clang, [_hooks(parts.clang), *objects]
    name = storage.digest(*texts, *(path.read_bytes() for path in objects))
    line = f"compiler-opt policy: {name}"
    storage.write(scratch / "contents", "".join(f"{text}\0" for text in (line, *texts)))
    storage.write(scratch / "contents.cpp", _CONTENTS)
    storage.write(scratch / "name", line)
    storage.write(scratch / "probe.c", _PROBE)
    copy_toolchain(clang, out)
    for program in _PROGRAMS:
        section = f"--add-section=.compiler-opt={scratch / 'name'}"
        process.run([clang.home / "llvm-objcopy", section, out / "bin" / program])
    hooked, ours = parts.hooked(_HOOKS, objects, scratch)
    contents = plugins.compile_as_one(clang, [scratch / "contents.cpp"], scratch / "contents.o")
    hooked.link(out / "lib", [*ours, contents])
    try:
        probe: process.Command = [out / "bin/clang", "-v", "-Oz", *FLAGS, "-c", "probe.c"]
        if line not in process.run(probe, cwd=scratch).stderr:
            raise errors.CommandError("it loads another libLLVM")
    except errors.CommandError as error:
        raise errors.ToolchainError(
            f"A copy of {clang.path} does not run the model: {error.reason}. Unset "
            "$LD_LIBRARY_PATH if it leads to another libLLVM, or use Debian's clang."
        ) from None
    return name


def copy_toolchain(clang: llvm.Clang, out: Path) -> None:
    """Copies clang and lld without libLLVM. Links are followed, so `out` outlives an upgrade."""
    prefix = clang.home.parent
    (out / "lib").mkdir(parents=True, exist_ok=True)
    (out / "bin").mkdir()
    for program, other_names in _PROGRAMS.items():
        shutil.copy(prefix / "bin" / program, out / "bin")
        for name in other_names:
            (out / "bin" / name).symlink_to(program)
    (out / "bin" / f"wasm-ld-{clang.major}").symlink_to("lld")  # The name that Debian's clang runs.
    for path in {path for pattern in _COMPANIONS for path in prefix.glob(pattern)}:
        copy = out / path.relative_to(prefix)
        if path.is_dir():
            shutil.copytree(path, copy, ignore=_dangling_links)
        elif path.is_file():
            copy.parent.mkdir(exist_ok=True)
            shutil.copy(path, copy)


def _dangling_links(folder: str, names: list[str]) -> list[str]:
    return [name for name in names if not Path(folder, name).exists()]
