"""Modules are kept from one command to the next, and never outlive what they were made from."""

import itertools
import json
import os
import shutil

import pytest

from compiler_opt.corpus import frontend, refreshing
from tests import support

FILES = {
    "src/a.c": """
        #include "net/size.h"
        #include "near.h"
        #if __has_include(<board/extra.h>)
        char extra[64] = {1};
        #endif
        char table[SIZE + NEAR + MORE] = {1};
    """,
    "src/b.c": "int b(void) { return 1; }",
    "second/net/size.h": "#define SIZE 10\n",
    "second/near.h": "#define NEAR 0\n",
}


def describe(folder, *flags, compiler="clang-22"):
    words = [compiler, "-Oz", "-Ifirst", "-isystem", "second", "-DMORE=0", *flags, "-c"]
    entries = [
        {"directory": str(folder), "file": name, "arguments": [*words, name]}
        for name in ("src/a.c", "src/b.c")
    ]
    support.write(folder, {"compile_commands.json": json.dumps(entries)})


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setenv("COMPILER_OPT_CACHE", str(tmp_path / "cache"))
    describe(support.write(tmp_path / "project", FILES))
    return tmp_path / "project"


@pytest.fixture
def extract(project, tmp_path, monkeypatch):
    """Extracts into a new folder, and returns the sources that were compiled and the modules."""
    compiled, real, numbers = [], frontend.compile_source, itertools.count()

    def noting(clang, source, *rest):
        compiled.append(source.file.name)
        return real(clang, source, *rest)

    def run(**options):
        compiled.clear()
        corpus = support.extract(project, tmp_path / f"corpus{next(numbers)}", **options)
        made = [path for path in corpus.glob("*.o.*") if path.suffix != ".deps"]
        return sorted(compiled), {path.name: path.read_bytes() for path in made}

    monkeypatch.setattr(frontend, "compile_source", noting)
    return run


def same_size_and_time(project, _):
    header = project / "second/net/size.h"
    before = header.stat()
    header.write_text("#define SIZE 99\n")
    os.utime(header, ns=(before.st_atime_ns, before.st_mtime_ns))


def adding(name, text="#define SIZE 77\n#define NEAR 5\n"):
    return lambda project, _: support.write(project, {name: text})


def in_the_environment(project, monkeypatch):
    support.write(project, {"more/board/extra.h": ""})
    monkeypatch.setenv("CPATH", str(project / "more"))


CHANGES = {
    "the source": (adding("src/a.c", "int a;"), ["a.c"]),
    "a header": (same_size_and_time, ["a.c"]),
    "a header that hides another": (adding("first/net/size.h"), ["a.c"]),
    "one beside the source": (adding("src/near.h"), ["a.c"]),
    "one that was asked for": (adding("second/board/extra.h"), ["a.c"]),
    "a macro": (lambda project, _: describe(project, "-UMORE", "-DMORE=4"), ["a.c", "b.c"]),
    "the environment": (in_the_environment, ["a.c", "b.c"]),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_gives_what_an_empty_cache_would(change, project, extract, tmp_path, monkeypatch):
    _, before = extract()
    make, affected = CHANGES[change]
    make(project, monkeypatch)
    compiled, after = extract()
    shutil.rmtree(tmp_path / "cache")
    assert compiled == affected
    assert before != after == extract()[1]


def test_a_clean_rebuild_changes_nothing(project, extract):
    compiled, modules = extract()
    assert (compiled, len(modules)) == (["a.c", "b.c"], 4)
    support.write(project, {**FILES, "src/a.o": "", "first/other.h": ""})
    before = support.snapshot(project)
    assert extract() == ([], modules)
    assert support.snapshot(project) == before


def test_another_compiler_or_its_config_file(project, extract, clang, tmp_path):
    describe(project, "--config=./more.cfg")
    support.write(project, {"more.cfg": ""})
    _, before = extract()
    support.write(project, {"more.cfg": "-funsigned-char -fstack-protector-all"})
    compiled, after = extract()
    assert (compiled, before == after) == (["a.c", "b.c"], False)
    other = support.write(tmp_path, {"clang": f'#!/bin/sh\nexec {clang.path} "$@"\n'}) / "clang"
    other.chmod(0o755)
    assert extract(clang=type(clang)(**{**vars(clang), "path": other}))[0] == ["a.c", "b.c"]


def test_a_cxx_module_that_was_built_again(project, extract, clang):
    def build(value):
        text = f"export module m; export constexpr int value = {value};"
        support.write(project, {"m.cppm": text})
        support.run(clang.path, "-std=c++20", "-Oz", "--precompile", "m.cppm", cwd=project)

    words = ["clang-22", "-std=c++20", "-Oz", "-fprebuilt-module-path=.", "-c", "u.cpp"]
    entry = {"directory": str(project), "file": "u.cpp", "arguments": words}
    files = {"u.cpp": "import m; int u = value;", "compile_commands.json": json.dumps([entry])}
    support.write(project, files)
    build(1)
    _, before = extract()
    build(2)
    assert extract()[1] != before


def test_a_header_that_is_edited_during_the_compile(project, extract, monkeypatch):
    real = frontend.compile_source

    def editing(*arguments):
        product = real(*arguments)
        support.write(project, {"second/near.h": "#define NEAR 9\n"})
        return product

    with monkeypatch.context() as patch:
        patch.setattr(frontend, "compile_source", editing)
        extract()
    assert extract()[0] == ["a.c"]


def test_the_cache_is_bounded_and_may_be_damaged_or_unwritable(extract, tmp_path, monkeypatch):
    _, modules = extract()
    cache = tmp_path / "cache/modules"
    sizes = [path.stat().st_size for path in cache.iterdir()]
    for path in cache.iterdir():
        os.truncate(path, 200)
    monkeypatch.setattr(refreshing, "_MOST_CACHED", max(sizes) + 100)
    assert extract() == (["a.c", "b.c"], modules)
    assert len(list(cache.iterdir())) == 1
    monkeypatch.setenv("COMPILER_OPT_CACHE", "/dev/null/cache")
    assert extract() == (["a.c", "b.c"], modules)
