"""The test products. No policy is trained on them or selected by them."""

import dataclasses
from pathlib import Path

from benchmarks.products import self_tests, systems

_NINJA, _MAKEFILES = "Ninja", "Unix Makefiles"
_EXPORT = "CMAKE_EXPORT_COMPILE_COMMANDS=ON"  # Ninja can be asked for its commands; Make cannot.
_ARM_GCC = "arm-none-eabi-gcc"
_CORTEX_M = "CMAKE_TOOLCHAIN_FILE={here}/board/cortex-m.cmake"
# Expat's CMake defines XML_DTD as nothing, and one of Debian's patches needs it to be 1.
EXPAT_DTD = "EXPAT_DTD=OFF CMAKE_C_FLAGS_NONE=-DXML_DTD=1"


@dataclasses.dataclass(frozen=True)
class Product:
    """Something that users would ship.

    Attributes:
        name: What the tables call it.
        kind: "firmware", "application", "WebAssembly" or "library".
        packages: The Debian source packages that it is made of.
        artifact: The file that is measured, within the build folder; or a folder of programs.
        recipe: Builds it.
        self_test: Runs it.
        patience: How many times the usual budget `tune` gets, where one build is slow.
        gcc: For firmware, the GCC that its makers would otherwise use.
    """

    name: str
    kind: str
    packages: tuple[str, ...]
    artifact: str
    recipe: systems.Recipe
    self_test: self_tests.SelfTest
    patience: int = 1
    gcc: str = ""


PRODUCTS = (
    Product(
        "logger",
        "firmware",
        ("libyaml", "zlib", "lz4"),
        "logger.elf",
        systems.cmake("{here}/logger", _NINJA, f"{_CORTEX_M} CPU=cortex-m4"),
        self_tests.firmware("qemu-system-arm", "-M", "mps2-an386"),
        gcc=_ARM_GCC,
    ),
    Product(
        "plotter",
        "firmware",
        ("fmtlib", "libpolyclipping"),
        "plotter.elf",
        systems.cmake("{here}/plotter", _MAKEFILES, f"{_EXPORT} {_CORTEX_M} CPU=cortex-m3"),
        self_tests.firmware("qemu-system-arm", "-M", "mps2-an385"),
        gcc=_ARM_GCC,
    ),
    Product(
        "lua",
        "firmware",
        ("lua5.4",),
        "lua.elf",
        systems.meson("lua", "board/riscv32.ini"),
        self_tests.firmware("qemu-system-riscv32", "-M", "virt", "-bios", "none"),
        gcc="riscv64-unknown-elf-gcc",
    ),
    Product(
        "micropython",
        "firmware",
        ("micropython",),
        "build/firmware.elf",
        systems.micropython,
        self_tests.micropython,
        gcc=_ARM_GCC,
    ),
    Product(
        "minisat",
        "application",
        ("minisat2",),
        "minisat",
        systems.cmake("{here}/minisat", _MAKEFILES, _EXPORT),
        self_tests.minisat,
    ),
    Product(
        "sqlite",
        "application",
        ("sqlite3",),
        "sqlite3",
        systems.cmake("{here}/sqlite", _NINJA),
        self_tests.sqlite,
        patience=5,
    ),
    Product(
        "jsonfmt",
        "WebAssembly",
        ("libjsoncpp",),
        "bin/jsonfmt.wasm",
        systems.cmake("{here}/jsonfmt", _NINJA, "CMAKE_TOOLCHAIN_FILE={here}/jsonfmt/wasi.cmake"),
        self_tests.jsonfmt,
    ),
    Product(
        "expat",
        "library",
        ("expat",),
        "libexpat.so",
        systems.cmake(
            "{sources}/expat/expat",
            _NINJA,
            f"{EXPAT_DTD} EXPAT_BUILD_TESTS=OFF EXPAT_BUILD_EXAMPLES=OFF EXPAT_BUILD_DOCS=OFF",
        ),
        self_tests.expat,
    ),
    Product(
        "mujs",
        "library",
        ("mujs",),
        "build/small/libmujs.so",
        systems.make(
            "mujs",
            "build=small",
            "HAVE_READLINE=no",
            "XCFLAGS={CFLAGS}",
            "libmujs=libmujs.so",
            "build/small/mujs",
        ),
        self_tests.mujs,
    ),
    Product(
        "libpng",
        "library",
        ("libpng1.6",),
        "libpng16.so",
        systems.cmake("{sources}/libpng1.6", _MAKEFILES, f"{_EXPORT} PNG_STATIC=OFF", "pngtest"),
        self_tests.libpng,
    ),
)


def products(work: Path) -> list[Product]:
    """Returns `PRODUCTS`, and an ARM image for each program in the folder `work`/own-products.

    Such a program builds `firmware.elf` in the empty folder that it is started in, with CC, CXX,
    AR, CFLAGS, LDFLAGS and JOBS from its environment.
    """
    own = (
        Product(
            path.name,
            "firmware",
            (),
            "firmware.elf",
            systems.script(path),
            self_tests.none,
            gcc=_ARM_GCC,
        )
        for path in sorted(work.glob("own-products/*"))
    )
    return [*PRODUCTS, *own]
