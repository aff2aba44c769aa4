"""Each compiler is measured for its own machine and with its own headers, or refused by name."""

import json
import shlex

import pytest

from compiler_opt.corpus import store
from compiler_opt.toolchain import machines
from tests import support


@pytest.fixture
def corpus_of(tmp_path, cli):
    def extract(command, source="", status=0):
        entry = {"directory": ".", "file": "a.c", "command": f"{command} -Os -c a.c"}
        files = {"a.c": source + support.small_source("a", 1), "db.json": json.dumps([entry])}
        database = support.write(tmp_path / "p", files) / "db.json"
        said = cli("corpus", database, "--out", tmp_path / "corpus", status=status)
        return said.err if status else store.load(tmp_path / "corpus")

    return extract


def wrapper(path, *command):
    support.write(path.parent, {path.name: f'#!/bin/sh\nexec {shlex.join(map(str, command))} "$@"'})
    path.chmod(0o755)
    return path


@pytest.mark.parametrize(
    "name", ["emcc", "avr-gcc", "rx-elf-clang", "iccarm", "x86_64-win32-clang"]
)
def test_a_compiler_that_cannot_be_stood_in_for_is_refused_by_name(corpus_of, name):
    assert f"the compiler /absent/{name} is" in corpus_of(f"/absent/{name}", status=2)


def test_a_compiler_that_does_not_name_its_machine_is_refused(corpus_of, tmp_path):
    assert "sdcc does not name" in corpus_of(wrapper(tmp_path / "sdcc", "false"), status=2)


@pytest.mark.parametrize("name", ["avr-clang", "armclang --target=avr"])
def test_an_absent_compiler_whose_command_shows_the_machine(corpus_of, name):
    assert corpus_of(f"/absent/{name}").triple.startswith("avr")


@pytest.mark.parametrize("name", ["clang", "emcc", "cc"])
def test_a_compiler_is_asked_for_its_machine_and_headers(corpus_of, tmp_path, clang, name):
    sdk = support.write(tmp_path / "sdk", {"include/vendor.h": "int vendor;\n"})
    compiler = wrapper(sdk / name, clang.path, "--target=wasm32", f"--sysroot={sdk}")
    assert corpus_of(compiler, "#include <vendor.h>\n").triple.startswith("wasm32")


def test_another_clang_lends_the_c_library_but_not_its_own_headers(corpus_of, clang, need):
    command = f"{need('clang-19')} --target={clang.target}"
    assert corpus_of(command, "#include <stdint.h>\nint_fast8_t small;\n").modules


@pytest.mark.parametrize("spelling", ["--specs=", "-specs=", "-specs "])
def test_the_specs_of_a_cross_gcc_choose_its_headers(corpus_of, tmp_path, need, spelling):
    files = {"p/board.specs": "*cpp:\n+ -isystem board\n", "p/board/board.h": "int board;\n"}
    support.write(tmp_path, files)
    command = f"{need('aarch64-linux-gnu-gcc')} {spelling}board.specs"
    assert corpus_of(command, "#include <board.h>\n").triple.startswith("aarch64")


def test_a_machine_that_lld_lacks_is_refused_by_name(clang, small_sources, cli):
    for triple in ("thumbv7em-none-eabi", "wasm32", clang.target):
        machines.require_lld(clang, triple)
    if not machines.can_compile(clang.path, "xtensa-esp-elf"):
        pytest.skip("this clang has no Xtensa back end")
    flags = "--cflags=--target=xtensa-esp-elf -fno-pic"
    said = cli("evaluate", small_sources / "one.c", flags, status=2).err
    assert "lld cannot link code for xtensa" in said
