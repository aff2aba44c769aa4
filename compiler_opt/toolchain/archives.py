"""Linking a clang's `libLLVM` anew, from the static archives that are installed with it."""

import dataclasses
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from compiler_opt.support import errors
from compiler_opt.toolchain import llvm, process

# These belong to other programs, and LLVM's own build leaves them out of libLLVM.
_LEFT_OUT = re.compile(r"TableGen|Exegesis")


@dataclasses.dataclass(frozen=True)
class Archives:
    """The parts of a libLLVM.

    Attributes:
        clang: The compiler that loads it.
        headers: LLVM's include folder.
        soname: The name by which it is loaded, such as "libLLVM.so.22.1".
        files: Its static archives.
        needed: The names of the system's libraries that it loads.
    """

    clang: llvm.Clang
    headers: Path
    soname: str
    files: Sequence[Path]
    needed: Sequence[str]

    def hooked(
        self, hooks: Mapping[str, tuple[str, str]], objects: Sequence[Path], scratch: Path
    ) -> tuple["Archives", list[Path]]:
        """Returns copies of the archives and of objects that replace some of their functions.

        Args:
            hooks: For each `compiler_opt_hook_NAME` that an object defines, the archive with the
                function that it replaces, and the start of that function's symbol. Calls from
                within that archive, and from the objects, still go to the function itself.
            objects: Ours.
            scratch: The folder for the copies.
        """
        home, files = self.clang.home, {file.name: file for file in self.files}
        renames: dict[Path, list[str]] = {code: [] for code in objects}
        for name, (archive, start) in hooks.items():
            listed = process.run([home / "llvm-nm", "-gUj", files[archive]]).stdout.split()
            if not (symbol := next((s for s in listed if s.startswith(start)), "")):
                raise errors.ToolchainError(
                    f"{files[archive]}: lacks {start}. Use Debian's clang 19 or 22."
                )
            aside = f"--redefine-sym={symbol}=compiler_opt_real_{name}"
            renames.setdefault(files[archive], []).append(aside)
            for code in objects:
                renames[code] += [aside, f"--redefine-sym=compiler_opt_hook_{name}={symbol}"]
        copies = {path: scratch / f"hooked-{path.name}" for path in renames}
        for path, options in renames.items():
            process.run([home / "llvm-objcopy", *options, path, copies[path]])
        changed = [copies.get(file, file) for file in self.files]
        return dataclasses.replace(self, files=changed), [copies[code] for code in objects]

    def link(self, folder: Path, words: Sequence[str | Path]) -> None:
        """Writes the library into `folder`, with `words` added to the compiler's link command."""
        script = folder / "versions.map"
        # A plugin that this library loads must keep to its own copy of our code. Both are patterns,
        # since lld refuses a plain name that nothing defines.
        symbols = "global: *; local: *compiler_opt*; llvmGetPassPluginInfo*;"
        script.write_text(f"LLVM_{self.soname.partition('.so.')[2]} {{ {symbols} }};\n")
        options = ["-soname", self.soname, f"--version-script={script}", "--gc-sections", "-s"]
        options += ["-Bsymbolic-functions", "-z", "defs", "-z", "nodelete"]
        command: list[str | Path] = [self.clang.path, "--driver-mode=g++", "-shared"]
        command += [f"--ld-path={self.clang.lld()}", "-o", folder / self.soname]
        command += [word for option in options for word in ("-Xlinker", option)]
        command += ["-Wl,--whole-archive", *self.files, "-Wl,--no-whole-archive", *words]
        process.run([*command, *(f"-l:{name}" for name in self.needed)])
        script.unlink()


def find(clang: llvm.Clang) -> Archives:
    """Returns the parts of `clang`'s libLLVM, or says what to install."""
    command = llvm.install_command(clang.major, clang.banner)
    polly = f" libpolly-{clang.major}-dev" if "apt-get" in command else ""
    lack = f"`export --format clang` needs LLVM {clang.major}'s lld, headers and static archives"
    headers, config, reader = clang.headers(), "llvm-config", "llvm-readobj"
    absent = [
        name
        for name in ("lld", config, reader, "llvm-nm", "llvm-objcopy")
        if not (clang.home / name).exists()
    ]
    if absent or not headers:
        raise errors.ToolchainError(f"{lack}. Install them: {command}{polly}")

    def needed(file: Path) -> list[str]:
        text = process.run([clang.home / reader, "--needed-libs", file]).stdout
        return text.partition("NeededLibraries [")[2].partition("]")[0].split()

    soname = next((name for name in needed(clang.home / "clang") if "libLLVM.so." in name), "")
    if not soname:
        raise errors.ToolchainError(
            f"{clang.path} does not load a shared libLLVM, so `export --format clang` cannot put "
            "a model into it. Use Debian's clang, or build LLVM with `export --format aot`."
        )
    try:
        listed = process.run([clang.home / config, "--link-static", "--libnames"]).stdout.split()
    except errors.CommandError as error:
        raise errors.ToolchainError(
            f"{lack} ({error.reason}). Install them: {command}{polly}"
        ) from None
    lib = clang.home.parent / "lib"
    files = [lib / name for name in listed if not _LEFT_OUT.search(name)]
    if missing := [file for file in files if not file.exists()]:
        raise errors.ToolchainError(f"{lack}, such as {missing[0]}. Install them: {command}{polly}")
    return Archives(clang, headers, soname, files, needed(lib / soname))
