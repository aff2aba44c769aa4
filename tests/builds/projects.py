"""Small projects with real build systems, for the tests of real links."""

import os

from compiler_opt.toolchain import llvm
from tests import support

ARM = "--target=thumbv7em-none-eabi"
RISCV = "--target=riscv32-unknown-elf -march=rv32imac"
SECTIONS = "-ffunction-sections -fdata-sections"

# An image of two static libraries and some assembly. Only the vector table reaches `timer`, and
# nothing reaches `unused.c`.
FIRMWARE = {
    "main.c": """
        int one_a0(int), one_b0(int), one_c0(int), two_a0(int), two_b0(int);
        volatile int port = 1, history[64];
        void start(void);
        int one_sink(int x) { return port = x; }
        int two_sink(int x) { return history[x & 63] = port; }
        void timer(void) { two_b0(two_a0(port)); }
        void run(void) { for (;;) one_c0(one_b0(one_a0(port))); }
        __attribute__((section(".vectors"), used)) void (*const vectors[])(void) = {start, timer};
    """,
    "start.S": ".globl start\n.type start, %function\nstart: .word run\n",
    "lib/one.c": support.small_source("one", 1),
    "lib/unused.c": support.small_source("unused", 1),
    "two.c": support.small_source("two", 1),
    "board.ld": """
        INCLUDE memory.ld
        ENTRY(start)
        SECTIONS {
          .text : { KEEP(*(.vectors)) *(.text*) *(.rodata*) } > flash
          .data : { *(.data*) *(.sdata*) } > ram AT > flash
          .bss : { *(.bss*) *(.sbss*) } > ram
          /DISCARD/ : { *(.ARM.exidx*) *(.eh_frame) }
        }
    """,
    "boards/memory.ld": "MEMORY { flash : ORIGIN = 0, LENGTH = 8K\n"
    "ram : ORIGIN = 0x20000000, LENGTH = 8K }\n",
    "lib/CMakeLists.txt": "add_library(one STATIC one.c unused.c)\n",
    "CMakeLists.txt": """
        cmake_minimum_required(VERSION 3.20)
        project(fw C ASM)
        add_subdirectory(lib)
        add_library(two STATIC two.c)
        add_executable(fw main.c start.S)
        set_target_properties(fw PROPERTIES SUFFIX .elf)
        target_link_libraries(fw one two)
        target_link_options(fw PRIVATE -nostdlib -s -L${CMAKE_SOURCE_DIR}/boards
          -T${CMAKE_SOURCE_DIR}/board.ld -Wl,--gc-sections,-Map=${CMAKE_BINARY_DIR}/fw.map)
    """,
}
BARE_METAL = ["-DCMAKE_SYSTEM_NAME=Generic", "-DCMAKE_TRY_COMPILE_TARGET_TYPE=STATIC_LIBRARY"]

# A program, a shared library and a test. The first two share the static library.
HOSTED = {
    "core.c": support.small_source("core", 1)
    + "__attribute__((weak)) int core_sink(int x) { return x; }\n",
    "app.c": "int core_a0(int), core_b0(int), core_c0(int);\n"
    "int main(int n, char **v) { return core_a0(n) + core_b0(n) + core_c0(n) == 1; }\n",
    "api.c": "int core_a0(int);\nint api(int x) { return core_a0(x); }\n",
    "check.c": "int core_a0(int);\nint main(void) { return core_a0(2) != 6; }\n",
    "CMakeLists.txt": """
        cmake_minimum_required(VERSION 3.20)
        project(p C)
        add_library(core STATIC core.c)
        add_library(parts OBJECT app.c)
        add_executable(app $<TARGET_OBJECTS:parts>)
        add_library(api SHARED api.c)
        set_target_properties(api PROPERTIES VERSION 1.2.3 BUILD_RPATH "$ORIGIN/lib;/opt/p")
        add_executable(check check.c)
        foreach(user app api check)
          target_link_libraries(${user} core)
        endforeach()
        enable_testing()
        add_test(NAME check COMMAND check)
        add_test(NAME smoke COMMAND app)
        install(TARGETS app)
    """,
    "meson.build": """
        project('p', 'c', default_options: ['buildtype=plain'])
        core = static_library('core', 'core.c')
        executable('app', 'app.c', link_with: core)
        shared_library('api', 'api.c', link_with: core, version: '1.2.3')
        test('check', executable('check', 'check.c', link_with: core))
    """,
    "Makefile": "all: app libapi.so.1.2.3\n"
    "libcore.a: $(S)/core.c\n\t$(CC) $(CFLAGS) -c $<\n\tar rcs $@ core.o\n"
    "app: $(S)/app.c libcore.a\n\t$(CC) $(CFLAGS) $(LDFLAGS) $< -L. -lcore -o $@\n"
    "libapi.so.1.2.3: $(S)/api.c libcore.a\n\t$(CC) $(CFLAGS) $(LDFLAGS) -shared $^ -o $@\n",
}


def configure(system, source, out, cflags, ldflags="", *options, cc="clang-22"):
    """Configures a build, and returns the function that builds it."""
    env = {**os.environ, "CC": cc, "CFLAGS": cflags, "ASMFLAGS": cflags, "LDFLAGS": ldflags}
    if system == "bear":
        out.mkdir()
        make = ["bear", "intercept", "--", "make", "-f", source / "Makefile", f"S={source}"]
        return lambda: support.run(*make, cwd=out, env=env)
    if system == "meson":
        archiver = llvm.find().home / "llvm-ar"  # It must be able to read the bitcode.
        support.run("meson", "setup", out, source, env={**env, "AR": str(archiver)})
        return lambda: support.run("ninja", "-C", out)
    exports = ["-DCMAKE_EXPORT_COMPILE_COMMANDS=ON"] * (system == "Unix Makefiles")
    support.run("cmake", "-G", system, "-S", source, "-B", out, *exports, *options, env=env)
    return lambda: support.run("cmake", "--build", out)


def build(system, source, out, *arguments, **options):
    configure(system, source, out, *arguments, **options)()
    return out
