"""The projects that policies are trained on, chosen by, and tested on."""

import dataclasses

from benchmarks.platforms import HOST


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
        make: The arguments of a `make` that generates them. `{}` is the build folder.
        sources: Without CMake, a pattern for the library's sources.
        flags: Without CMake, their flags. `{}` is the source folder.
        most_files: Of a training project, only the first so many are taken. 0 is the default.
        platform: For firmware, the only one that it compiles for.
    """

    name: str
    language: str
    role: str
    cmake: str | None = None
    targets: str = ".*"
    one_library: bool = False
    configure: bool = False
    make: str = ""
    sources: str = ""
    flags: str = ""
    most_files: int = 0
    platform: str = HOST


_T, _V, _X = "training", "validation", "test"


def _listed(name: str, sources: str, flags: str = "", configure: bool = False) -> Project:
    """Returns a training project that is given by its sources."""
    language = "C" if sources.endswith(r"\.c") else "C++"
    flags += " -DHAVE_CONFIG_H -I." * configure
    return Project(name, language, _T, configure=configure, sources=sources, flags=flags)


_TF_A_HEADERS = """
    include include/arch/aarch64 include/lib/cpus/aarch64 include/lib/el3_runtime/aarch64
    include/plat/arm/common include/common/tbbr include/lib/libfdt include/lib/libc
    include/lib/libc/aarch64 plat/qemu/common/include plat/qemu/qemu/include
""".split()
_FIRMWARE = (
    Project(
        "arm-trusted-firmware",
        "C",
        _T,
        sources=r"(lib/(psci|xlat_tables_v2|libfdt)|drivers/(mmc|io|arm/gic/v3))/\w+\.c",
        flags="-nostdinc -ffreestanding -fno-pic -mgeneral-regs-only -mstrict-align "
        "-fno-unwind-tables -fno-asynchronous-unwind-tables -DIMAGE_BL31 -DIMAGE_AT_EL3 "
        "-DARM_ARCH_MAJOR=8 -DARM_ARCH_MINOR=0 -DLOG_LEVEL=20 -DUSE_COHERENT_MEM=1 "
        "-DNR_OF_FW_BANKS=2 -DNR_OF_IMAGES_IN_FW_BANK=1 -DXLAT_TABLES_LIB_V2=1 "
        "-DBL32_RAM_LOCATION_ID=SEC_DRAM_ID "
        + " ".join(f"-I{{0}}/{folder}" for folder in _TF_A_HEADERS),
        platform="aarch64",
    ),
    Project(
        "seabios",
        "C",
        _T,
        make="OUT={0}/ KCONFIG_CONFIG={0}/.config {0}/autoconf.h",
        sources=r"src/hw/(usb[\w-]*|ahci|ata|nvme|virtio-\w+|tpm_drivers|sdcard)\.c",
        flags="-m32 -march=i386 -mregparm=3 -ffreestanding -fno-pic -fomit-frame-pointer "
        "-fno-asynchronous-unwind-tables -DMODE16=0 -DMODESEGMENT=0 -I. -I{}/src",
    ),
    Project(
        "u-boot",
        "C",
        _T,
        make="O={} CROSS_COMPILE=arm-none-eabi- stm32f746-disco_defconfig prepare",
        sources=r"(drivers/(core|mmc|clk|gpio)/(\w+-uclass|device|ofnode|mmc|\w*stm32\w*)"
        r"|net/(arp|bootp|net|tftp)|fs/fat/fat|common/(cli_hush|console))\.c",
        flags="-D__KERNEL__ -D__UBOOT__ -D__ARM__ -D__LINUX_ARM_ARCH__=7 -ffreestanding -std=gnu11 "
        "-Iinclude -I{0}/include -Iarch/arm/include -I{0}/arch/arm/include "
        "-include {0}/include/linux/kconfig.h",
        platform="thumb",
    ),
)
PROJECTS = (
    *_FIRMWARE,
    Project(
        "benchmark",
        "C++",
        _T,
        "BENCHMARK_ENABLE_TESTING=OFF GIT_VERSION=1.0.0",
        "benchmark",
        most_files=25,
    ),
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
        "leveldb",
        "C++",
        _T,
        "LEVELDB_BUILD_TESTS=OFF LEVELDB_BUILD_BENCHMARKS=OFF",
        "leveldb",
        most_files=25,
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
    _listed("angelscript", r"angelscript/source/as_(?!callfunc|comp|build)\w+\.cpp", "-DNDEBUG"),
    _listed("asmjit", r"src/asmjit/core/\w+\.cpp", "-DNDEBUG"),
    _listed("astyle", r"src/AS(?!Formatter)\w+\.cpp", "-DNDEBUG"),
    _listed("catch2", r"include/internal/catch_[m-t]\w+\.cpp", "-I{}/include"),
    _listed("fasttext", r"src/(?!main|fasttext)\w+\.cc"),
    _listed("glaurung", r"src/\w+\.cpp", "-DNDEBUG -std=c++11"),
    _listed("htmlcxx", r"(html|css)/(?!tests)\w+\.cc", "-std=c++11 -I{}"),
    _listed("libbpp-core", r"src/Bpp/(Text|Graphics|Utils|Io)/\w+\.cpp", "-I{}/src -std=c++11"),
    _listed("librevenge", r"src/lib/RVNG(?!Zip)\w+\.cpp", "-I{}/inc"),
    _listed("libsquish", r"\w+\.cpp", "-I{}"),
    _listed("muparserx", r"parser/mp[I-V]\w+\.cpp"),
    _listed(
        "ode", r"OPCODE/\w+\.cpp", "-I{0}/OPCODE -I{0}/OPCODE/Ice -I{0}/include -I{0}/ou/include"
    ),
    _listed(
        "p7zip",
        r"CPP/(Common|7zip/Common)/[F-P]\w+\.cpp",
        "-I{0}/CPP -I{0}/CPP/myWindows -I{0}/CPP/include_windows -DENV_UNIX -D_UNICODE -DUNICODE",
    ),
    _listed("rtaudio", r"\w+\.cpp"),
    _listed(
        "smartmontools",
        r"(ata(cmd|id)\w+|dev_(interface|intel\w+|jmb\w+)|json|knowndrives|nvme\w+|scsi(ata|nvme)|utility)\.cpp",
        configure=True,
    ),
    _listed(
        "tkrzw",
        r"tkrzw_(\w*(str|file|lib|time|thread|hash)_?(util|common)|dbm|logger|file|file_std)\.cc",
    ),
    _listed("toga2", r"src/\w+\.cpp", "-DNDEBUG -std=c++11"),
    _listed("vamp-plugin-sdk", r"src/vamp-(host)?sdk/\w+\.cpp", "-I{}"),
    _listed("voro++", r"src/(?!cmd_line|voro|v_base_wl)\w+\.cc"),
    _listed(
        "glslang",
        r"glslang/MachineIndependent/([acdil]\w+|Info\w+|Interm\w+|Pool\w+|Symbol\w+)\.cpp",
        "-I{} -DNDEBUG",
    ),
    _listed("byacc", r"\w+\.c", configure=True),
    _listed(
        "capstone",
        r"(cs|MC\w+|SStream|utils|arch/(Mips|Sparc)/\w+)\.c",
        "-I{}/include -DCAPSTONE_HAS_MIPS -DCAPSTONE_HAS_SPARC -DCAPSTONE_USE_SYS_DYN_MEM",
    ),
    _listed("ed", r"\w+\.c", '-DPROGVERSION="1"'),
    _listed(
        "faad2",
        r"libfaad/\w+\.c",
        "-I{0}/include -I{0}/libfaad -DHAVE_STDINT_H -DSTDC_HEADERS -DHAVE_STRING_H "
        '-DHAVE_MEMCPY -DPACKAGE_VERSION="1"',
    ),
    _listed(
        "freetype",
        r"src/(base/ftbase|cache/ftcache|psaux/psaux|raster/raster|sfnt/sfnt|smooth/smooth|type1/type1)\.c",
        "-I{}/include -DFT2_BUILD_LIBRARY",
    ),
    _listed("http-parser", r"http_parser\.c"),
    _listed("jbigkit", r"libjbig/jbig\w*\.c"),
    _listed("libdeflate", r"lib/(\w+/)?\w+\.c", "-I{}"),
    _listed("libdmtx", r"dmtx\.c"),
    _listed("libgsm", r"src/(?!toast)\w+\.c", "-I{}/inc -DSASR -DNeedFunctionPrototypes=1"),
    _listed("libogg", r"src/\w+\.c", "-Iinclude -I{}/include", configure=True),
    _listed("libtommath", r"bn_(s_)?mp_[d-m]\w+\.c"),
    _listed("libtomcrypt", r"src/(hashes|prngs)/\w+\.c", "-I{}/src/headers -DLTC_SOURCE"),
    _listed("libvterm", r"src/\w+\.c", "-I{}/include"),
    _listed("libwebp", r"src/(dec|utils|mux)/\w+\.c", "-I{} -DNDEBUG"),
    _listed("libxmp", r"src/\w+\.c", "-I{0}/include -I{0}/src"),
    _listed("lzlib", r"(lzlib|minilzip)\.c", '-DPROGVERSION="1"'),
    _listed("lzo2", r"src/lzo(1x|1b|2a)_\w+\.c", "-I{0}/include -I{0}"),
    _listed(
        "mosquitto",
        r"lib/(handle|packet|property|send|messages|util)\w+\.c",
        '-I{0} -I{0}/include -I{0}/lib -I{0}/deps -DVERSION="1"',
    ),
    _listed("mruby", r"src/\w+\.c", "-I{}/include -DMRB_NO_PRESYM"),
    _listed(
        "opus",
        r"celt/(?!opus_custom)\w+\.c",
        "-I{0}/include -I{0}/celt -DOPUS_BUILD -DVAR_ARRAYS -DFIXED_POINT",
    ),
    _listed(
        "pcre2",
        r"src/pcre2_(?!jit|dftables|fuzz|printint|ucp|dfa|match\.)\w+\.c",
        "-Isrc -I{}/src -DPCRE2_CODE_UNIT_WIDTH=8",
        configure=True,
    ),
    _listed("pforth", r"csrc/\w+\.c"),
    _listed(
        "potrace",
        r"src/(backend_(dxf|geojson|pgm|svg|xfig)|bbox|bitmap_io|curve|decompose|greymap|lzw|potracelib|render|trace|trans)\.c",
        '-DVERSION="1" -DPOTRACE="p" -DHAVE_INTTYPES_H',
    ),
    _listed(
        "speex",
        r"libspeex/(?!test)(?!\w+_table)\w+\.c",
        "-Iinclude -Iinclude/speex -I{}/include",
        configure=True,
    ),
    _listed("tinycdb", r"cdb\w*\.c"),
    _listed("tinyscheme", r"scheme\.c"),
    _listed("utf8proc", r"utf8proc\.c"),
    _listed("wavpack", r"src/(?!\w+_dsd)\w+\.c", "-I{}/include"),
    _listed("xxhash", r"(xxhash|cli/\w+)\.c"),
    _listed("libcsv", r"libcsv\.c"),
    Project("imath", "C++", _T, "", "Imath"),
    Project("console-bridge", "C++", _T, "", "console_bridge"),
    _listed(
        "thrift",
        r"compiler/cpp/src/thrift/(parse/\w+|generate/t_(json|xml|gv|html|markdown)_generator)\.cc",
        "-I{}/compiler/cpp/src",
    ),
    _listed(
        "cppcheck",
        r"lib/(color|errortypes|keywords|mathlib|path\w*|platform|standards|summaries|suppressions|timer|utils|infer)\.cpp",
        "-I{0}/lib -I{0}/externals/simplecpp -I{0}/externals/tinyxml2",
    ),
    Project("libsamplerate", "C", _T, "LIBSAMPLERATE_EXAMPLES=OFF", "samplerate"),
    Project("xz-utils", "C", _T, "", "liblzma"),
    _listed(
        "speexdsp", r"libspeexdsp/(?!test)\w+\.c", "-Iinclude -Iinclude/speex -I{}/include", True
    ),
    Project("libcoap3", "C", _T, "ENABLE_DTLS=OFF ENABLE_DOCS=OFF ENABLE_EXAMPLES=OFF", "coap-3"),
    _listed(
        "libtsm",
        r"src/(tsm|shared)/[\w-]+\.c",
        "-I{0}/src/shared -I{0}/external -D_GNU_SOURCE",
    ),
    Project("msgpack-c", "C", _T, "MSGPACK_BUILD_TESTS=OFF MSGPACK_BUILD_EXAMPLES=OFF", "msgpackc"),
    Project("openjpeg2", "C", _T, "BUILD_CODEC=OFF BUILD_STATIC_LIBS=OFF", "openjp2"),
)
