"""The benchmark's projects, and how each becomes a corpus."""

import dataclasses
import json
import re
from collections.abc import Sequence
from pathlib import Path

from benchmarks import debian
from compiler_opt.corpus import extract, store
from compiler_opt.project import database
from compiler_opt.support import parallel, storage
from compiler_opt.toolchain import llvm, process


@dataclasses.dataclass(frozen=True)
class Project:
    """A Debian source package, of which we measure the library.

    Attributes:
        name: The source package.
        language: "C" or "C++".
        role: "training", "validation" or "test". Nothing is chosen by looking at a test project.
        cmake: Options for CMake, if that is its build system.
        targets: A pattern for the CMake targets to keep.
        one_library: Whether those targets are only parts of one library.
        configure: Whether to run `./configure`, for the headers that it generates.
        sources: Without CMake, a pattern for the library's sources.
        flags: Without CMake, their flags. `{}` is the source folder.
    """

    name: str
    language: str
    role: str
    cmake: str | None = None
    targets: str = ".*"
    one_library: bool = False
    configure: bool = False
    sources: str = ""
    flags: str = ""


_T, _V, _X = "training", "validation", "test"
PROJECTS = (
    Project("benchmark", "C++", _T, "BENCHMARK_ENABLE_TESTING=OFF GIT_VERSION=1.0.0", "benchmark"),
    Project("box2d", "C++", _T, "BOX2D_BUILD_UNIT_TESTS=OFF BOX2D_BUILD_TESTBED=OFF"),
    Project("double-conversion", "C++", _T, ""),
    Project("draco", "C++", _T, "", r"draco_(?!(en|de)coder$).*", one_library=True),
    Project("flatbuffers", "C++", _T, "FLATBUFFERS_BUILD_TESTS=OFF", "flatc"),
    Project("googletest", "C++", _T, "", "gtest|gmock"),
    Project(
        "hunspell",
        "C++",
        _V,
        configure=True,
        sources=r"src/hunspell/\w+\.cxx",
        flags="-DHAVE_CONFIG_H -DBUILDING_LIBHUNSPELL -I. -Isrc/hunspell",
    ),
    Project(
        "leveldb", "C++", _T, "LEVELDB_BUILD_TESTS=OFF LEVELDB_BUILD_BENCHMARKS=OFF", "leveldb"
    ),
    Project("muparser", "C++", _V, "ENABLE_SAMPLES=OFF ENABLE_OPENMP=OFF", "muparser"),
    Project("ninja-build", "C++", _V, "", "libninja.*", one_library=True),
    Project("snappy", "C++", _T, "SNAPPY_BUILD_TESTS=OFF SNAPPY_BUILD_BENCHMARKS=OFF", "snappy"),
    Project(
        "spirv-cross",
        "C++",
        _T,
        "SPIRV_CROSS_CLI=OFF SPIRV_CROSS_ENABLE_TESTS=OFF",
        one_library=True,
    ),
    Project("tinyxml", "C++", _T, sources=r"tiny\w+\.cpp", flags="-DTIXML_USE_STL"),
    Project("woff2", "C++", _T, "", "woff2(common|dec|enc)", one_library=True),
    Project("c-ares", "C", _T, "CARES_BUILD_TOOLS=OFF", "c-ares"),
    Project("cjson", "C", _T, "ENABLE_CJSON_TEST=OFF ENABLE_CJSON_UTILS=ON"),
    Project("hiredis", "C", _T, sources=r"(async|hiredis|net|read|sds)\.c"),
    Project(
        "libconfig",
        "C",
        _V,
        configure=True,
        sources=r"lib/\w+\.c",
        flags="-DHAVE_CONFIG_H -I. -I{}/lib",
    ),
    Project(
        "libevent",
        "C",
        _T,
        "EVENT__DISABLE_OPENSSL=ON EVENT__DISABLE_TESTS=ON EVENT__DISABLE_SAMPLES=ON "
        "EVENT__DISABLE_BENCHMARK=ON EVENT__LIBRARY_TYPE=SHARED",
        "event_shared",
    ),
    Project("libuv1", "C", _V, "LIBUV_BUILD_TESTS=OFF", "uv"),
    Project("lmdb", "C", _T, sources=r"libraries/liblmdb/(mdb|midl)\.c"),
    Project("mbedtls", "C", _T, "ENABLE_PROGRAMS=OFF ENABLE_TESTING=OFF", "mbed(crypto|tls|x509)"),
    Project(
        "cppunit",
        "C++",
        _X,
        configure=True,
        sources=r"src/cppunit/(?!DllMain)\w+\.cpp",
        flags="-DHAVE_CONFIG_H -Iconfig -Iinclude -I{}/include",
    ),
    Project("geographiclib", "C++", _X, "", "GeographicLib(_SHARED)?"),
    Project("libebml", "C++", _X, "", "ebml"),
    Project("pugixml", "C++", _X, "", "pugixml.*"),
    Project("taglib", "C++", _X, "", "tag"),
    Project(
        "bzip2",
        "C",
        _X,
        sources=r"(blocksort|bzlib|compress|crctable|decompress|huffman|randtable)\.c",
        flags="-D_FILE_OFFSET_BITS=64",
    ),
    Project("cmark", "C", _X, "CMARK_TESTS=OFF CMARK_STATIC=OFF", "cmark"),
    Project("jansson", "C", _X, "JANSSON_BUILD_DOCS=OFF JANSSON_WITHOUT_TESTS=ON", "jansson"),
    Project("libvorbis", "C", _X, "", "vorbis.*"),
)
BY_NAME = {project.name: project for project in PROJECTS}


def with_role(*roles: str) -> list[Project]:
    """Returns the projects that have one of `roles`."""
    return [project for project in PROJECTS if project.role in roles]


def compilers(clang: llvm.Clang) -> dict[str, str]:
    """Returns the environment that makes a build use `clang`."""
    return {"CC": str(clang.path), "CXX": str(clang.home / "clang++")}


def configure(project: Project, work: Path, clang: llvm.Clang) -> Path:
    """Fetches and configures `project` once, and returns the compile database of its library."""
    result = work / "databases" / project.name / database.FILE_NAME
    if not result.exists():
        source = debian.fetch(project.name, work)
        build = work / "builds" / project.name
        build.mkdir(parents=True, exist_ok=True)
        make = _listed_commands if project.cmake is None else _cmake_commands
        storage.write_json(result, make(project, source, build, clang))
    return result


def _cmake_commands(
    project: Project, source: Path, build: Path, clang: llvm.Clang
) -> list[dict[str, str]]:
    options = "CMAKE_BUILD_TYPE=MinSizeRel CMAKE_EXPORT_COMPILE_COMMANDS=ON BUILD_SHARED_LIBS=ON "
    options += f"BUILD_TESTING=OFF CMAKE_POSITION_INDEPENDENT_CODE=ON {project.cmake}"
    defines = [f"-D{option}" for option in options.split()]
    process.run(["cmake", "-GNinja", "-S", source, "-B", build, *defines], env=compilers(clang))
    kept = []
    for entry in json.loads((build / database.FILE_NAME).read_text()):
        target = re.search(r"CMakeFiles/([^/]+)\.dir/", entry["command"])
        if target and re.fullmatch(project.targets, target[1]):
            if project.one_library:
                entry["command"] = entry["command"].replace(target[0], "")
                entry.pop("output", None)
            kept.append(entry)
    return kept


def _listed_commands(
    project: Project, source: Path, build: Path, clang: llvm.Clang
) -> list[dict[str, object]]:
    if project.configure:
        process.run([source / "configure"], cwd=build, env=compilers(clang))
    flags = [flag.format(source) for flag in project.flags.split()]
    return [
        {
            "directory": str(build),
            "file": str(file),
            "arguments": ["clang", "-Oz", "-fPIC", *flags, "-c", str(file)],
        }
        for file in sorted(source.rglob("*"))
        if re.fullmatch(project.sources, str(file.relative_to(source)))
    ]


def corpus_folder(
    project: Project,
    work: Path,
    clang: llvm.Clang,
    variant: str = "",
    cflags: Sequence[str] = (),
    level: str = "Oz",
) -> Path:
    """Returns the folder of the project's corpus, or of a variant of it, extracting it once."""
    folder = work / f"corpora-{clang.major}-{variant}".rstrip("-") / project.name
    if not (folder / store.DESCRIPTION).exists():
        inputs, options = [configure(project, work, clang)], extract.Options(level, tuple(cflags))
        result = extract.extract(inputs, folder, clang, parallel.LocalExecutor(), options)
        for skipped in result.skipped:
            print(f"{project.name}: skipped {skipped.file}: {skipped.reason}")
    return folder
