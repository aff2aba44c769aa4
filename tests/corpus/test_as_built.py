"""A module that is compiled as the build does links to the bytes of the build's own object."""

import shutil

import pytest

from compiler_opt.corpus import frontend, sources, store
from compiler_opt.project import arguments, database
from compiler_opt.support import errors
from tests import support

SOURCE = """
#include "../inc/where.h"
int sink(const char *);
struct Shape { virtual int area() { return sink(__FILE__); } virtual int unused() { return 7; } };
static int twice(Shape *shape) { return shape->area() + sink(where()); }
__attribute__((visibility("default"))) int f(Shape *other) {
  Shape shape;
  return twice(&shape) * twice(other) + sink((char *)&shape);
}
int spare() noexcept { return 3; }
"""
HEADER = "inline const char *where() { return __FILE__; }"
THUMB = "--target=thumbv7em-none-eabi -Oz"


@pytest.fixture
def build(tmp_path):
    support.write(
        tmp_path / "tree", {"src/a.cpp": SOURCE, "inc/where.h": HEADER, "build/.keep": ""}
    )
    return tmp_path / "tree/build"


def extract(clang, build, flags, source="../src/a.cpp"):
    words = (str(clang.path), *flags.split(), "-fPIC", "-c", source, "-oa.o")
    entry = database.Entry(build, database.absolute(build, source), words)
    command, target = arguments.parse(entry), store.Target("p", "p", assumed=True)
    bitcode, before = build.parent.with_name("a.bc"), support.snapshot(build.parent)
    found = sources.Source(entry.file, build, command, target)
    product = frontend.compile_source(
        clang.path, found, command, command.level, False, bitcode, True
    )
    assert support.snapshot(build.parent) == before
    return entry, product, store.Module("a.o", bitcode, product.flags, target)


def check(clang, build, flags, source="../src/a.cpp", needs_tree=False):
    """Compiles from the source and, with the build's tree gone, from its bitcode."""
    entry, product, module = extract(clang, build, flags, source)
    ours, out = module.bitcode.with_suffix(".o"), module.bitcode.with_name("out")

    def linked(path, cwd=None):
        link = ("-shared", "--gc-sections", "--strip-all", "--fat-lto-objects")
        support.run(clang.lld(), *link, path, "-o", out, cwd=cwd)
        return out.read_bytes()

    support.run(*entry.arguments, cwd=build)
    expected = linked("a.o", build)
    if not needs_tree:
        shutil.rmtree(build.parent)
    support.run(*module.command(clang.path, ours))
    assert linked(ours) == expected
    assert not product.dropped
    return product


@pytest.mark.parametrize(
    "flags",
    [
        "-Os --std c++14",
        "-Oz -ffunction-sections -fno-unique-section-names -g -gsplit-dwarf",
        "-Oz -ffunction-sections -fno-function-sections -fdata-sections -ffile-prefix-map=../=/x/",
        "-Oz --target=riscv32-none-elf -g",
        "-Oz --target=aarch64-linux-gnu -mbranch-protection=standard -Wa,--noexecstack",
        "--optimize=2 -pg",
        "-Os --coverage",
        "-Oz -flto -fvisibility=hidden -fwhole-program-vtables -fvirtual-function-elimination",
        "-Oz -flto=thin -fvisibility=hidden -fwhole-program-vtables",
        "-Oz -flto -ffat-lto-objects",
    ],
)
def test_flags(each_clang, build, flags):
    check(each_clang, build, flags)


@pytest.mark.parametrize(
    "flag", ["-Wa,-mimplicit-it=always", "-Xassembler -mimplicit-it=always", "-mimplicit-it=always"]
)
def test_assembler_flags(clang, build, flag):
    text = 'int f(int x) { asm("cmp %0,#0; movlt %0,#0" : "+r"(x)); return x; }\n'
    support.write(build, {"a.c": text + '__asm__(".thumb; cmp r0,#0; movlt r0,#0");'})
    check(clang, build, f"{THUMB} {flag}", "a.c")


def test_a_flag_that_clang_ignores_for_bitcode_is_listed(clang, build):
    _, product, _ = extract(clang, build, f"{THUMB} -mthread-model single")
    assert product.dropped == ("-mthread-model single",)


def with_assembly(build, *lines):
    text = r"\n".join([r".section .rodata.blob,\"a\"", ".globl blob", "blob:", *lines, ".text"])
    (build / "a.c").write_text(f'__asm__("{text}");')
    support.write(
        build.parent, {"res/inner.s": '.byte 1\n.incbin "r.bin", 250', "build/b.bin": "b"}
    )
    (build.parent / "res/r.bin").write_bytes(bytes(range(256)))


@pytest.mark.parametrize(
    ("flags", "directive"),
    [
        ("", r".incbin \"b.bin\""),
        ("-flto", r".incbin \"../res/r.bin\" # A comment."),
        ("-I../res", r".incbin \"r.bin\", 0x10, 40"),
        ("-iquote ../res", r".INCBIN \"r.bin\",,3; .byte 9"),
        ("-Wa,-I../res", r".include \"inner.s\""),
    ],
)
def test_files_that_assembly_includes_go_into_the_module(each_clang, build, flags, directive):
    with_assembly(build, directive)
    product = check(each_clang, build, f"-Oz {flags}", "a.c")
    assert any(name.endswith(".bin") for name in product.inputs)


def test_a_file_that_assembly_in_a_function_includes(clang, build):
    support.write(build, {"a.c": r'void f(int x) { asm(".incbin \"b\"" :: "r"(x)); }', "b": "${|}"})
    check(clang, build, "-Oz", "a.c")


def test_a_file_that_only_the_assembler_can_name_is_found_in_the_tree(clang, build):
    with_assembly(build, ".macro blob name", r".incbin \"\\name\"", ".endm", "blob b.bin")
    check(clang, build, "-Oz", "a.c", needs_tree=True)


def test_a_missing_included_file_is_named(clang, build):
    with_assembly(build, r".incbin \"gone.bin\"")
    with pytest.raises(errors.CommandError, match=r"gone\.bin"):
        extract(clang, build, "-Oz", "a.c")


def test_a_file_that_a_flag_names_for_the_back_end(clang, build):
    support.write(build, {"samples.prof": "_Z1fP5Shape:1000:100\n 1: 100\n"})
    product = check(clang, build, "-O2 -fprofile-sample-use=samples.prof", needs_tree=True)
    assert str(build / "samples.prof") in product.inputs


def test_a_precompiled_header(each_clang, build):
    functions = "".join(
        f"inline int g{n}(int x) {{ return e(x + {n}) * e(x); }}\n" for n in range(3)
    )
    source = "int f(int x) { return g2(x) + g0(x); } int h(int x) { return g1(x); }"
    header = f"int e(int);\n{functions}{HEADER}"
    support.write(build, {"all.h": header, "a.cpp": source + "auto w = where();"})
    flags = "-Oz -fno-inline -fPIC"
    support.run(
        each_clang.path, *flags.split(), "-c", "-xc++-header", "all.h", "-oall.h.pch", cwd=build
    )
    check(each_clang, build, f"{flags} -include-pch all.h.pch", "a.cpp")


MODULE = "export module k; int e(int); export inline int big(int x) { return e(x) * e(x + 1); }"
CXX20 = "-std=c++20 -Oz"


@pytest.mark.parametrize("source", ["k.cppm", "k.pcm", "user.cpp"])
def test_cxx_modules(each_clang, build, source):
    user = "import k; int f() { return big(1); }"
    support.write(build, {"k.cppm": MODULE + "export int g() { return big(2); }", "user.cpp": user})
    support.run(each_clang.path, *CXX20.split(), "-fPIC", "--precompile", "k.cppm", cwd=build)
    flag = "-fmodule-file=k=k.pcm" if source == "user.cpp" else "-fmodule-output=other.pcm"
    check(each_clang, build, f"{CXX20} {flag}", source)


def test_an_import_of_an_unbuilt_module_says_what_to_do(clang, build):
    support.write(build, {"user.cpp": "import k;"})
    with pytest.raises(errors.CommandError, match="build the project first"):
        extract(clang, build, CXX20, "user.cpp")
