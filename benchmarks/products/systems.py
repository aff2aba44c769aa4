"""The build systems. Each function here returns a recipe that builds in an empty folder."""

import dataclasses
import shutil
from collections.abc import Callable, Mapping
from pathlib import Path

from compiler_opt.toolchain import process

HERE = Path(__file__).parent
_HOUR = 3600


@dataclasses.dataclass(frozen=True)
class Site:
    """One clean build.

    Attributes:
        sources: The folder of Debian's unpacked source packages.
        folder: Where to build.
        env: CC, CXX, AR, CFLAGS, CXXFLAGS and LDFLAGS.
        jobs: How many compiles to run at a time.
    """

    sources: Path
    folder: Path
    env: Mapping[str, str]
    jobs: int

    def run(self, *command: str | Path) -> None:
        """Runs one step of the build."""
        process.run(command, cwd=self.folder, env=self.env, timeout=_HOUR)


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
        site.run("bear", "intercept", "--", "make", f"-j{site.jobs}", *words)
        site.run("bear", "citnames")

    return build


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
