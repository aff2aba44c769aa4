"""The build systems. Each function here returns a recipe that builds in an empty folder."""

import dataclasses
import shutil
from collections.abc import Callable, Mapping
from pathlib import Path

from compiler_opt.toolchain import process

HERE = Path(__file__).parent
_HOUR = 3600


@dataclasses.dataclass(frozen=True)
class Job:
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


Recipe = Callable[[Job], None]


def cmake(project: str, generator: str, options: str = "", targets: str = "all") -> Recipe:
    """`project` is the folder of CMakeLists.txt; it and `options` may use {here} and {sources}."""

    def build(job: Job) -> None:
        folder, *defines = (
            word.format(here=HERE, sources=job.sources)
            for word in (project, "CMAKE_BUILD_TYPE=None", "SOURCES={sources}", *options.split())
        )
        job.run("cmake", "-G", generator, "-S", folder, "-B", ".", *(f"-D{one}" for one in defines))
        job.run("cmake", "--build", ".", f"-j{job.jobs}", "--target", *targets.split())

    return build


def meson(project: str, machine: str) -> Recipe:
    """`project` is a folder of ours, and `machine` its cross file."""

    def build(job: Job) -> None:
        options = ["--buildtype=plain", f"--cross-file={HERE / machine}"]
        job.run("meson", "setup", *options, f"-Dsources={job.sources}", ".", HERE / project)
        job.run("ninja", f"-j{job.jobs}")

    return build


def make(package: str, *arguments: str) -> Recipe:
    """Runs a package's own Makefile in a copy of it, with Bear recording the commands."""

    def build(job: Job) -> None:
        shutil.copytree(job.sources / package, job.folder, dirs_exist_ok=True)
        words = [argument.format_map(job.env) for argument in arguments]
        job.run("bear", "intercept", "--", "make", f"-j{job.jobs}", *words)
        job.run("bear", "citnames")

    return build


def autotools(package: str, *steps: str) -> Recipe:
    """Runs `configure`, then for each step "FOLDER" or "FOLDER:TARGET" Make under Bear."""

    def build(job: Job) -> None:
        job.run(job.sources / package / "configure", "--disable-static")
        events = ""
        for step in steps:
            job.run("bear", "intercept", "--", "make", f"-j{job.jobs}", "-C", *step.split(":"))
            events += (job.folder / "events.json").read_text()
        (job.folder / "events.json").write_text(events)
        job.run("bear", "citnames")

    return build
