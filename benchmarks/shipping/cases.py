"""Cases: a project, compiled for one platform and with one kind of LTO."""

import dataclasses
import itertools
from collections.abc import Iterable
from typing import NamedTuple

from benchmarks import harness, platforms, projects
from compiler_opt.advisor import routes
from compiler_opt.builds import building, episodes
from compiler_opt.corpus import store
from compiler_opt.inlining import stages
from compiler_opt.support import parallel


class Case(NamedTuple):
    """One build of a project."""

    project: str
    platform: str = platforms.HOST
    lto: stages.LtoMode = "none"

    def __str__(self) -> str:
        return ".".join(self)


def corpus(bench: harness.Bench, case: Case) -> store.Corpus:
    """Returns a case's modules. The three kinds of LTO share their bitcode."""
    variant = "" if case.platform == platforms.HOST else case.platform
    project = projects.BY_NAME[case.project]
    found = store.load(bench.corpus(project, variant, platforms.FLAGS[case.platform]))
    return dataclasses.replace(found, modules=tuple(with_lto(found.modules, case.lto)))


def with_lto(modules: Iterable[store.Module], mode: stages.LtoMode) -> Iterable[store.Module]:
    """Yields modules that were extracted without LTO, as if they had been built with `mode`."""
    output = ("-emit-obj",) if mode == "none" else ("-emit-llvm-bc", f"-flto={mode}", "-flto-unit")
    for module in modules:
        at = module.flags.index("-emit-obj")
        flags = (*module.flags[:at], *output, *module.flags[at + 1 :])
        yield dataclasses.replace(module, flags=flags)


def builder(bench: harness.Bench, modules: store.Corpus, jobs: int = 1) -> building.Builder:
    """Returns a builder that keeps the heuristic's objects from one use to the next."""
    advisor = routes.open_route(bench.clang, "plugin", False)
    compiler = episodes.Compiler(bench.clang, advisor, baselines=bench.work / "baselines")
    return building.Builder(modules, compiler, parallel.LocalExecutor(jobs))


# These need no operating system, and compile quickly.
_PORTABLE = """
    box2d bullet coinutils cpputest double-conversion graphite2 imgui jsonnet lerc
    meshoptimizer qhull recastnavigation snappy soundtouch tinyobjloader tinyxml tinyxml2 unittest++
    woff2 libmodplug
    bearssl brotli chipmunk cjson giflib lcms2 lwip mbedtls nanopb nghttp2 picosat zopfli
""".split()
_HOSTED = """
    benchmark cadical gddrescue gflags leveldb lzip re2 rtmidi zpaq
    c-ares hiredis json-c libevent lmdb tcc
""".split()
_SMALL_PLATFORMS = ("thumb", "wasm32", "riscv32", "thumb-exceptions", "aarch64")
_HOSTED_PLATFORMS = ("aarch64", "x86-64-no-unwind")
_LTO_MODES: tuple[stages.LtoMode, ...] = ("thin", "full")


def for_training() -> list[Case]:
    """Returns every training project on the host in each mode, and many on other platforms."""
    training = projects.with_role("training")
    found = [Case(p.name, lto=mode) for p in training for mode in ("none", *_LTO_MODES)]
    found += [Case(p.name) for p in training if p.language == "C++"]  # Where most is to be gained.
    small, modes = itertools.cycle(_SMALL_PLATFORMS), itertools.cycle((*_LTO_MODES, _LTO_MODES[1]))
    others = [(name, next(small)) for name in _PORTABLE for _ in range(3)]
    others += [(name, platform) for name in _HOSTED for platform in _HOSTED_PLATFORMS]
    for index, (name, platform) in enumerate(others):
        found.append(Case(name, platform))
        found += [Case(name, platform, next(modes))] if index % 2 else []
    return found
