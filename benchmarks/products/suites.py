"""The test projects that have a test suite, as products whose self-test is that suite."""

import re

from benchmarks.products import catalog, self_tests, systems


def _ctest(*options: str) -> self_tests.SelfTest:
    def run(trial: self_tests.Trial) -> None:
        printed = trial.run("ctest", "--test-dir", trial.folder, "--no-tests=error", *options)
        trial.expect("100% tests passed" in printed, printed[-500:])

    return run


def _program(path: str, verdict: str, status: int = 0) -> self_tests.SelfTest:
    def run(trial: self_tests.Trial) -> None:
        printed = trial.run(trial.folder / path, status=status)
        trial.expect(re.search(verdict, printed), printed[-500:])

    return run


def _bzip2(trial: self_tests.Trial) -> None:
    trial.run("make", "-C", trial.folder, "--assume-old=bzip2", "test")


def _suite(
    package: str,
    artifact: str,
    recipe: systems.Recipe,
    test: self_tests.SelfTest,
    patience: int = 1,
) -> catalog.Product:
    return catalog.Product(
        f"{package}-suite", "library", (package,), artifact, recipe, test, patience
    )


def _cmake(
    package: str, artifact: str, options: str = "", targets: str = "all", patience: int = 1
) -> catalog.Product:
    recipe = systems.cmake(
        f"{{sources}}/{package}", "Ninja", f"BUILD_SHARED_LIBS=ON {options}", targets
    )
    return _suite(package, artifact, recipe, _ctest(), patience)


# libebml has no tests, nor has mujs.
SUITES = (
    _suite(
        "bzip2",
        "libbz2.so",
        systems.make("bzip2", "CC={CC}", "CFLAGS={CFLAGS}", "LDFLAGS={LDFLAGS}", "bzip2"),
        _bzip2,
    ),
    _cmake("cmark", "src/libcmark.so", "CMARK_TESTS=ON CMARK_STATIC=OFF"),
    _cmake("jansson", "lib/libjansson.so", "JANSSON_BUILD_DOCS=OFF JANSSON_BUILD_SHARED_LIBS=ON"),
    _suite(
        "libvorbis",
        "lib/.libs/libvorbis.so",
        systems.autotools("libvorbis", "lib", "test:test"),
        _program("test/test", r" : ok\n\Z"),
    ),
    _suite(
        "expat",
        "tests/runtests",
        systems.cmake(
            "{sources}/expat/expat",
            "Ninja",
            f"{catalog.EXPAT_DTD} EXPAT_SHARED_LIBS=OFF",
            "runtests",
        ),
        _program("tests/runtests", r"100%: Checks: \d+, Failed: 0"),
    ),
    _suite(
        "libpng1.6",
        "libpng16.so",
        systems.cmake(
            "{sources}/libpng1.6", "Ninja", "PNG_STATIC=OFF", "pngtest pngvalid pngunknown pngimage"
        ),
        # pnggetset does not link under CMake, and the others that are left out take minutes.
        _ctest("--exclude-regex", "pnggetset|pngstest|gamma|transform|full"),
    ),
    _cmake("pugixml", "libpugixml.so", "PUGIXML_BUILD_TESTS=ON", patience=2),
    _suite(
        "cppunit",
        "src/cppunit/.libs/libcppunit.so",
        systems.autotools("cppunit", "src/cppunit", "examples/cppunittest:cppunittestmain"),
        _program("examples/cppunittest/cppunittestmain", r"OK \(\d+\)"),
        patience=4,
    ),
    _cmake("geographiclib", "src/libGeographicLib.so", targets="all testprograms", patience=4),
    _suite(
        "taglib",
        "taglib/libtag.so",
        systems.cmake("{sources}/taglib", "Ninja", "BUILD_SHARED_LIBS=ON BUILD_BINDINGS=OFF"),
        # This one test fails with stock clang too.
        _program("tests/test_runner", r"(?s)name: TestWAV::testInvalidChunk.*Failure total: 1 ", 1),
        patience=6,
    ),
)
