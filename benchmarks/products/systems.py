"""The build systems. Each function here returns a recipe that builds in an empty folder."""

import dataclasses
import shutil
from collections.abc import Callable, Mapping
from pathlib import Path

from benchmarks import harness
from compiler_opt.toolchain import process

HERE = Path(__file__).parent
_HOUR = 3600
# Clang allows no C in a naked function, LTO drops a table that is not `used`, the script has no
# place for clang's unwind index, and the self-test needs a larger heap. GCC gets the same sources.
_MICROPYTHON_EDITS = (
    ("Makefile", "../../py/", "{source}/py/"),
    ("Makefile", " -Os", " $(LEVEL)"),
    ("main.c", "((naked))", "((used))"),
    ("main.c", '((section(".isr_vector")))', '((used, section(".isr_vector")))'),
    (
        "stm32f405.ld",
        "    .ARM.attributes 0",
        "    /DISCARD/ : {{ *(.ARM.exidx*) }} .ARM.attributes 0",
    ),
    ("mpconfigport.h", "(2048)", "(65536)"),
)


@dataclasses.dataclass(frozen=True)
class Site:
    """One clean build.

    Attributes:
        sources: The folder of Debian's unpacked source packages.
        folder: Where to build.
        env: CC, CXX, AR, CFLAGS, CXXFLAGS and LDFLAGS.
        jobs: How many compiles to run at a time.
        is_read: Whether our commands will read this build. Recording one is slow.
    """

    sources: Path
    folder: Path
    env: Mapping[str, str]
    jobs: int
    is_read: bool

    def run(self, *command: str | Path) -> None:
        """Runs one step of the build."""
        process.run(command, cwd=self.folder, env=self.env, timeout=_HOUR)

    def record(self, *command: str | Path) -> None:
        """Runs a whole build, and notes its compiles and links if they will be read."""
        self.run(*[*harness.COMMAND, "record", "--"] * self.is_read, *command)


Recipe = Callable[[Site], None]


def cmake(project: str, generator: str, options: str = "", targets: str = "all") -> Recipe:
    """`project` is the folder of CMakeLists.txt; it and `options` may use {here} and {sources}."""

    def build(site: Site) -> None:
        folder, *defines = (
            word.format(here=HERE, sources=site.sources)
            for word in (project, "CMAKE_BUILD_TYPE=None", "SOURCES={sources}", *options.split())
        )
        site.run(
            "cmake", "-G", generator, "-S", folder, "-B", ".", *(f"-D{one}" for one in defines)
        )
        site.run("cmake", "--build", ".", f"-j{site.jobs}", "--target", *targets.split())

    return build


def meson(project: str, machine: str) -> Recipe:
    """`project` is a folder of ours, and `machine` its cross file."""

    def build(site: Site) -> None:
        options = ["--buildtype=plain", f"--cross-file={HERE / machine}"]
        site.run("meson", "setup", *options, f"-Dsources={site.sources}", ".", HERE / project)
        site.run("ninja", f"-j{site.jobs}")

    return build


def make(package: str, *arguments: str) -> Recipe:
    """Runs a package's own Makefile in a copy of it, with Bear recording the commands."""

    def build(site: Site) -> None:
        shutil.copytree(site.sources / package, site.folder, dirs_exist_ok=True)
        words = [argument.format_map(site.env) for argument in arguments]
        site.record("make", f"-j{site.jobs}", *words)

    return build


def micropython(site: Site) -> None:
    """Builds MicroPython's minimal port with its own Makefile, which runs the linker itself."""
    source, env = site.sources / "micropython", site.env
    shutil.copytree(source / "ports/minimal", site.folder, dirs_exist_ok=True)
    for file, old, new in _MICROPYTHON_EDITS:
        path = site.folder / file
        path.write_text(path.read_text().replace(old, new.format(source=source)))
    flags = f"-mthumb -mcpu=cortex-m4 -msoft-float {env['CFLAGS']}"
    if env["CC"].endswith("gcc"):  # Only its driver can link with LTO.
        tools = [f"LD={env['CC']} {flags}", "LDFLAGS=-nostdlib -Tstm32f405.ld -Wl,--gc-sections"]
        flags += " -fno-tree-loop-distribute-patterns -Wno-error"
    else:
        shutil.copy(HERE / "micropython/aeabi.c", site.folder)
        flags += " --target=arm-none-eabi -isystem /usr/include/newlib"
        wrapped = (word for word in env["LDFLAGS"].split() if word.startswith("-Wl,"))
        linker = [part for word in wrapped for part in word.split(",")[1:]]
        linker.insert(0, str(Path(env["AR"]).with_name("ld.lld")))
        tools = [f"LD={' '.join(linker)}", "-f", str(HERE / "micropython/clang.mk")]
    level = env["CFLAGS"].split()[0]
    settings = ["CROSS=1", f"CC={env['CC']}", f"CFLAGS_CORTEX_M4={flags}", f"LEVEL={level}"]
    command = ["make", f"-j{site.jobs}", *tools, "-f", "Makefile", *settings, "build/firmware.elf"]
    dataclasses.replace(site, env={}).record(*command)


def script(path: Path) -> Recipe:
    """Runs a user's program, which builds in the folder that it is started in."""
    return lambda site: site.record("env", f"JOBS={site.jobs}", path)


def autotools(package: str, *steps: str) -> Recipe:
    """Runs `configure`, then for each step "FOLDER" or "FOLDER:TARGET" Make under Bear."""

    def build(site: Site) -> None:
        site.run(site.sources / package / "configure", "--disable-static")
        events = ""
        for step in steps:
            site.run("bear", "intercept", "--", "make", f"-j{site.jobs}", "-C", *step.split(":"))
            events += (site.folder / "events.json").read_text()
        (site.folder / "events.json").write_text(events)
        site.run("bear", "citnames")

    return build
