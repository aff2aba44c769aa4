"""Cases: a project, compiled for one platform and with one kind of LTO."""

import itertools
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from benchmarks import harness, platforms, projects
from compiler_opt.advisor import routes
from compiler_opt.builds import building, episodes
from compiler_opt.corpus import store, variants
from compiler_opt.inlining import stages
from compiler_opt.support import errors, parallel


class Case(NamedTuple):
    """One build of a project."""

    project: str
    platform: str = platforms.HOST
    lto: stages.LtoMode = "none"

    @property
    def language(self) -> str:
        """That of its project."""
        return projects.BY_NAME[self.project].language

    def __str__(self) -> str:
        return ".".join(self)


def folder(bench: harness.Bench, case: Case) -> Path:
    """Returns the corpus of a case. The three kinds of LTO share their bitcode."""
    variant = "" if case.platform == platforms.HOST else case.platform
    return bench.corpus(projects.BY_NAME[case.project], variant, platforms.FLAGS[case.platform])


def extracted(bench: harness.Bench, wanted: Iterable[Case]) -> dict[Case, Path]:
    """Returns the corpus of each case of which some source compiles."""
    found = {}
    for case in wanted:
        try:
            found[case] = folder(bench, case)
        except errors.Error as error:
            print(f"Dropping {case}: {str(error).splitlines()[0]}")
    return found


def builder(bench: harness.Bench, case: Case) -> building.Builder:
    """Returns a builder for one core, which keeps its compiles from one use to the next."""
    advisor = routes.open_route(bench.clang, "plugin", False)
    compiler = episodes.Compiler(bench.clang, advisor, kept_in=bench.work / "compiles")
    corpus = variants.with_lto(store.load(folder(bench, case)), [case.lto])
    return building.Builder(corpus, compiler, parallel.LocalExecutor(1))


JUDGED_PLATFORMS = (platforms.HOST, "aarch64", "thumb", "riscv32", "wasm32")
# These need an operating system, or another library's headers.
HOST_ONLY = ("hunspell", "id3lib3.8.3", "libuv1", "libvorbis", "ninja-build")
# These need no operating system, and compile quickly.
_PORTABLE = """
    box2d bullet coinutils cpputest double-conversion graphite2 imgui jsonnet lerc
    meshoptimizer qhull recastnavigation snappy soundtouch tinyobjloader tinyxml tinyxml2 unittest++
    woff2 libmodplug angelscript asmjit astyle catch2 libbpp-core libsquish muparserx ode voro++
    bearssl brotli chipmunk cjson giflib lcms2 lwip mbedtls nanopb nghttp2 picosat zopfli
    capstone freetype libdmtx libtomcrypt libvterm libwebp mruby opus pforth tinyscheme wavpack
""".split()
_HOSTED = """
    benchmark cadical gddrescue gflags leveldb lzip re2 rtmidi zpaq
    c-ares hiredis json-c libevent lmdb tcc
""".split()
_SMALL_PLATFORMS = "thumb wasm32 thumb-exceptions riscv32 thumb aarch64 riscv32".split()
_HOSTED_PLATFORMS = ("aarch64", "x86-64-no-unwind")


def for_training() -> list[Case]:
    """Returns every training project on its own platform, and many on other platforms."""
    small = itertools.cycle(_SMALL_PLATFORMS)
    return [
        *(Case(project.name, project.platform) for project in projects.with_role("training")),
        *(Case(name, next(small)) for name in _PORTABLE for _ in range(2)),
        *map(Case, _HOSTED, itertools.cycle(_HOSTED_PLATFORMS)),
    ]


def for_validation() -> list[Case]:
    """Returns the cases that judge a policy."""
    return [
        Case(project.name, platform)
        for platform in JUDGED_PLATFORMS
        for project in projects.with_role("validation")
        if platform == platforms.HOST or project.name not in HOST_ONLY
    ]


def is_validation(case: Case) -> bool:
    """Returns whether a case only judges."""
    return projects.BY_NAME[case.project].role == "validation"


_C_FOR_PASSES = """
    bearssl brotli chipmunk cjson giflib lcms2 libconfig lwip mbedtls mxml nanopb nghttp2 picosat
    yajl zopfli
""".split()
_CXX_FOR_PASSES = (
    "box2d cpputest double-conversion gperf recastnavigation tinyxml2 uchardet".split()
)


def for_passes() -> dict[stages.Family, list[Case]]:
    """Returns the cases that train and judge each processor's choice of passes."""

    def on(platform: str, *lists: Iterable[str]) -> list[Case]:
        return [Case(name, platform) for name in itertools.chain(*lists)]

    both, more = (_C_FOR_PASSES, _CXX_FOR_PASSES), ("graphite2", "meshoptimizer", "muparser")
    return {
        "riscv": on("riscv32", _C_FOR_PASSES),
        "x86": on(platforms.HOST, *both, more),
        "aarch64": on("aarch64", *both),
        "wasm": on("wasm32", *both),
        "arm": [*on("thumb", *both, more), *on("thumb1", _C_FOR_PASSES)],
    }
