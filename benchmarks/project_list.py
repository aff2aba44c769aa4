"""The projects that policies are trained on, chosen by, and tested on."""

import dataclasses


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
    Project(
        "abseil", "C++", _T, "", "strings|str_format_internal|time|time_zone", one_library=True
    ),
    Project(
        "aria2",
        "C++",
        _T,
        configure=True,
        sources=r"src/(?!Apple)[A-C]\w+\.cc",
        flags="-DHAVE_CONFIG_H -I. -I{}/lib -I{}/src/includes",
    ),
    Project(
        "bullet",
        "C++",
        _T,
        sources=r"src/BulletCollision/(Broadphase|CollisionDispatch).*\.cpp",
        flags="-I{}/src",
    ),
    Project(
        "cadical", "C++", _T, sources=r"src/(?!mobical|cadical)\w+\.cpp", flags="-DNBUILD -DNDEBUG"
    ),
    Project(
        "coinutils",
        "C++",
        _T,
        sources=r"CoinUtils/src/\w+\.cpp",
        flags="-DNDEBUG -DHAVE_CFLOAT -DHAVE_CMATH -std=c++14",
    ),
    Project("cpputest", "C++", _T, sources=r"src/CppUTest(Ext)?/\w+\.cpp", flags="-I{}/include"),
    Project(
        "gddrescue",
        "C++",
        _T,
        sources=r"(?!main_common|ddrescuelog)\w+\.cc",
        flags='-DPROGVERSION="1"',
    ),
    Project("gflags", "C++", _T, "", "gflags_shared"),
    Project(
        "google-glog",
        "C++",
        _T,
        "WITH_GFLAGS=OFF WITH_UNWIND=OFF WITH_GTEST=OFF",
        "glog.*",
        one_library=True,
    ),
    Project(
        "graphite2",
        "C++",
        _T,
        sources=r"src/(?!direct_machine|json)\w+\.cpp",
        flags="-I{0}/include -I{0}/src -DGRAPHITE2_NTRACING -DNDEBUG -fno-rtti -fno-exceptions",
    ),
    Project(
        "imgui",
        "C++",
        _T,
        sources=r"imgui_(draw|tables|widgets)\.cpp",
        flags="-I/usr/include/stb -DNDEBUG",
    ),
    Project(
        "jsonnet",
        "C++",
        _T,
        sources=r"core/(formatter|lexer|parser|pass|static_analysis|string_utils)\.cpp",
        flags="-I{}/include",
    ),
    Project("lerc", "C++", _T, sources=r"src/LercLib/(?!Lerc2?\.).*\.cpp"),
    Project("libde265", "C++", _T, "ENABLE_SDL=OFF", "de265"),
    Project("libheif", "C++", _T, "WITH_EXAMPLES=OFF", "heif"),
    Project(
        "libmodplug",
        "C++",
        _T,
        sources=r"src/\w+\.cpp",
        flags="-I{}/src/libmodplug -DHAVE_STDINT_H -DHAVE_SINF -DHAVE_SETENV -std=c++11",
    ),
    Project("libraw", "C++", _T, sources=r"src/(decoders|utils)/\w+\.cpp", flags="-I{}"),
    Project("log4cplus", "C++", _T, "LOG4CPLUS_BUILD_TESTING=OFF WITH_UNIT_TESTS=OFF", "log4cplus"),
    Project("lzip", "C++", _T, sources=r"\w+\.cc", flags='-DPROGVERSION="1"'),
    Project("meshoptimizer", "C++", _T, sources=r"src/\w+\.cpp", flags="-DNDEBUG"),
    Project("patchelf", "C++", _T, sources=r"src/patchelf\.cc", flags='-DPACKAGE_STRING="1"'),
    Project("qhull", "C++", _T, sources=r"src/libqhullcpp/(?!qt-)\w+\.cpp", flags="-I{}/src"),
    Project("re2", "C++", _T, sources=r"(re2/\w+|util/(rune|strutil))\.cc", flags="-I{} -DNDEBUG"),
    Project(
        "recastnavigation",
        "C++",
        _T,
        sources=r"(Recast|Detour|DetourCrowd)/Source/\w+\.cpp",
        flags="-I{0}/Recast/Include -I{0}/Detour/Include -I{0}/DetourCrowd/Include -DNDEBUG",
    ),
    Project("rtmidi", "C++", _T, sources=r"\w+\.cpp"),
    Project(
        "soundtouch",
        "C++",
        _T,
        sources=r"source/Sound(Touch|Stretch)/(?!\w+_optimized|cpu)\w+\.cpp",
        flags="-I{}/include -DANDROID",
    ),
    Project("tinyobjloader", "C++", _T, sources=r"tiny_obj_loader\.cc"),
    Project("tinyxml2", "C++", _T, sources=r"tinyxml2\.cpp"),
    Project("unittest++", "C++", _T, "UTPP_INCLUDE_TESTS_IN_BUILD=OFF", r"UnitTest\+\+"),
    Project("wabt", "C++", _T, "BUILD_TESTS=OFF BUILD_TOOLS=OFF BUILD_LIBWASM=OFF", "wabt"),
    Project(
        "zeromq3",
        "C++",
        _T,
        "BUILD_TESTS=OFF BUILD_STATIC=OFF WITH_DOCS=OFF WITH_TLS=OFF",
        "objects|libzmq",
        one_library=True,
    ),
    Project("zpaq", "C++", _T, sources=r"\w+\.cpp", flags="-Dunix -DNOJIT"),
    Project("bearssl", "C", _T, sources=r"src/(ssl|x509)/\w+\.c", flags="-I{0}/src -I{0}/inc"),
    Project(
        "brotli",
        "C",
        _T,
        sources=r"c/(enc|dec)/(?!backward|dictionary)\w+\.c",
        flags="-I{}/c/include",
    ),
    Project("chipmunk", "C", _T, sources=r"src/\w+\.c", flags="-I{}/include -DNDEBUG"),
    Project(
        "flac",
        "C",
        _T,
        "BUILD_CXXLIBS=OFF BUILD_PROGRAMS=OFF BUILD_EXAMPLES=OFF BUILD_DOCS=OFF "
        "INSTALL_MANPAGES=OFF WITH_ASM=OFF WITH_OGG=OFF",
        "FLAC",
    ),
    Project(
        "giflib",
        "C",
        _T,
        sources=r"([de]gif_lib|gifalloc|gif_\w+|quantize|gif2rgb|getarg|qprintf)\.c",
    ),
    Project("json-c", "C", _T, "BUILD_STATIC_LIBS=OFF DISABLE_WERROR=ON", "json-c"),
    Project("lcms2", "C", _T, sources=r"src/\w+\.c", flags="-I{}/include -DCMS_NO_PTHREADS"),
    Project("libonig", "C", _T, "BUILD_TEST=OFF", "onig"),
    Project(
        "lwip",
        "C",
        _T,
        sources=r"src/(core|api)/.*\.c",
        flags="-I{0}/src/include -I{0}/port/include",
    ),
    Project("nanopb", "C", _T, sources=r"pb_\w+\.c"),
    Project("nghttp2", "C", _T, "ENABLE_LIB_ONLY=ON", "nghttp2"),
    Project("picosat", "C", _T, sources=r"(app|main|picosat)\.c", flags="-DNDEBUG"),
    Project(
        "tcc",
        "C",
        _T,
        configure=True,
        sources=r"(tcc|libtcc|tcc(asm|elf|gen|pp|run)|x86_64-\w+|i386-asm)\.c",
        flags="-I. -DONE_SOURCE=0 -DTCC_TARGET_X86_64",
    ),
    Project("zopfli", "C", _T, sources=r"src/zopfli/\w+\.c"),
    Project(
        "gperf",
        "C++",
        _V,
        configure=True,
        sources=r"(src|lib)/[\w-]+\.cc",
        flags="-Isrc -I{}/lib -std=c++11 -Wno-register",
    ),
    Project(
        "id3lib3.8.3",
        "C++",
        _V,
        sources=r"src/(?!globals)\w+\.cpp",
        flags="-DHAVE_SYS_PARAM_H -DHAVE_UNISTD_H -DID3D_NOTICE(x)= -DID3D_WARNING(x)= "
        "-I{0}/include -I{0}/include/id3 -std=c++14",
    ),
    Project("uchardet", "C++", _V, "BUILD_STATIC=OFF CHECK_SSE2=OFF", "libuchardet"),
    Project("yaml-cpp", "C++", _V, "YAML_CPP_BUILD_TESTS=OFF YAML_CPP_BUILD_TOOLS=OFF", "yaml-cpp"),
    Project("mxml", "C", _V, configure=True, sources=r"mxml-\w+\.c", flags="-I. -D_GNU_SOURCE"),
    Project("yajl", "C", _V, "", "yajl"),
)
