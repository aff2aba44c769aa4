"""A module that is compiled as the build does links to the bytes of the build's own object."""

import pytest

from compiler_opt.corpus import frontend, sources, store
from compiler_opt.project import arguments, database
from compiler_opt.toolchain import llvm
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
int dead() { return sink("dead"); }
"""


@pytest.mark.parametrize(
    "flags",
    [
        "-Os",
        "-Oz -g -ffunction-sections -fno-unique-section-names",
        "-Oz -ffunction-sections -fno-function-sections -fdata-sections -ffile-prefix-map=../=/x/",
        "-O2 -pg",
        "-Os --coverage",
        "-Oz -flto -fwhole-program-vtables -fvirtual-function-elimination",
        "-Oz -flto=thin -fwhole-program-vtables",
        "-Oz -flto -ffat-lto-objects",
    ],
)
def test_same_linked_bytes(tmp_path, flags):
    clang, build = llvm.find(), tmp_path / "build"
    header = "inline const char *where() { return __FILE__; }"
    support.write(tmp_path, {"src/a.cpp": SOURCE, "inc/where.h": header, "build/empty": ""})
    words = [str(clang.path), *flags.split(), "-fPIC", "-fvisibility=hidden"]
    entry = database.Entry(build, tmp_path / "src/a.cpp", (*words, "-c", "../src/a.cpp", "-oa.o"))
    command, target = arguments.parse(entry), store.Target("p", "p", assumed=True)
    source, bitcode = sources.Source(entry.file, build, command, target), tmp_path / "a.bc"

    product = frontend.compile_source(
        clang.path, source, command, command.level, False, bitcode, as_built=True
    )
    module = store.Module("a.o", bitcode, product.flags, target)
    support.run(*module.command(clang.path, tmp_path / "ours.o"))
    assert [path.name for path in build.iterdir()] == ["empty"]
    support.run(*entry.arguments, cwd=build)

    def linked(path):
        link = ("-shared", "--gc-sections", "--strip-all", "--fat-lto-objects")
        support.run(clang.lld(), *link, path, "-o", tmp_path / "out")
        return (tmp_path / "out").read_bytes()

    assert linked(tmp_path / "ours.o") == linked(build / "a.o")
