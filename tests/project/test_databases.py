"""However a compile database is spelled, it gives the corpus of a clean one or names the cause."""

import json
import os
import re
import shlex
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from compiler_opt.corpus import store
from compiler_opt.project import arguments, database, words
from compiler_opt.support import errors, storage
from compiler_opt.toolchain import driver
from tests import support

SOURCE = '#include "value.h"\nconst char *name = NAME;\n' + support.small_source("a", 1)
CLEAN = ["clang", "-Oz", "-Iinc lude", '-DNAME="a b"', "-c", "src/ä b.c", "-o", "a.o"]


@pytest.fixture
def project(tmp_path):
    return support.write(tmp_path / "prö ject", {"src/ä b.c": SOURCE, "inc lude/value.h": "int v;"})


@pytest.fixture
def corpus_of(project, cli_json):
    """Extracts a database, and returns the modules' flags and bitcode, and the summary."""

    def extract(content):
        (project / "compile_commands.json").write_bytes(
            content if isinstance(content, bytes) else json.dumps(content).encode()
        )
        out = project.with_name(f"corpus{len(list(project.parent.iterdir()))}")
        before = support.snapshot(project)
        summary = cli_json("corpus", project, "--out", out)
        assert support.snapshot(project) == before
        modules = store.load(out).modules
        assert all(module.bitcode.resolve().is_relative_to(out) for module in modules)
        return [(module.flags, module.bitcode.read_bytes()) for module in modules], summary

    return extract


def entry(project, command=CLEAN, **fields):
    return {"directory": str(project), "file": "src/ä b.c", "arguments": command, **fields}


def with_flags(*flags):
    return [*CLEAN, *flags]


@pytest.mark.parametrize(
    "command",
    [
        CLEAN[:-2],
        [*CLEAN[:-1], "/tmp/elsewhere/a.o"],
        [*CLEAN[:-1], "../../../a.o"],
        ["ccache", *CLEAN],
        ["/usr/bin/ccache", "sccache", "distcc", *CLEAN],
        ["env", "CCACHE_DISABLE=1", "compiler-opt", "cc", "--", *CLEAN],
        with_flags("-MD", "-MF", "a.d", "-MT", "a.o"),
        with_flags("-Wp,-MMD,.a.o.d", "-MJ", "a.json"),
        with_flags("-g3", "-gsplit-dwarf", "-fdebug-prefix-map=/=/x"),
        with_flags(
            "-save-temps",
            "-ftime-trace",
            "-fstack-usage",
            "--coverage",
            "-fsave-optimization-record",
        ),
        with_flags(
            "--serialize-diagnostics", "a.dia", "-Xclang", "-dependency-file", "-Xclang", "a.d"
        ),
        ["clang", "-O0", *CLEAN[1:]],
        ["clang", "--include-directory", "inc lude", "--define-macro", 'NAME="a b"', *CLEAN[4:]],
        with_flags("-mthread-model", "posix", "-isystem-after", "inc lude"),
        with_flags("--output", "b.o", "--language=c", "--write-dependencies", "-Xlinker", "-E"),
        with_flags("-fno-common", "other.c", "libother.a", "-aux-info", "a.X"),
    ],
    ids=" ".join,
)
def test_same_corpus_whatever_the_command(project, corpus_of, command):
    assert corpus_of([entry(project, command)])[0] == corpus_of([entry(project)])[0]


def test_same_corpus_whatever_the_spelling(project, corpus_of):
    clean = corpus_of([entry(project)])[0]
    record = {"directory": str(project), "file": "src/ä b.c"}
    text = json.dumps([entry(project)], indent=1, ensure_ascii=False)
    double_quoted = r'clang -Oz "-Iinc lude" -DNAME="\"a b\"" -c src/ä\ b.c'
    for content in (
        [{**record, "command": shlex.join(CLEAN)}],
        [{**record, "command": double_quoted}],
        [entry(project, directory=".")],
        [entry(project, output="../a.o")],
        text.encode("utf-8-sig"),
        text.replace("\n", "\r\n").encode(),
        f"{json.dumps(entry(project))},\n".encode(),
    ):
        assert corpus_of(content)[0] == clean


def test_nested_response_files(project, corpus_of):
    support.write(
        project, {"outer.rsp": "-Oz @inner.rsp", "inner.rsp": "'-Iinc lude'\r\n'-DNAME=\"a b\"'"}
    )
    nested = entry(project, ["clang", "@outer.rsp", *CLEAN[4:]])
    assert corpus_of([nested])[0] == corpus_of([entry(project)])[0]


def test_a_response_file_longer_than_any_command_line(project, corpus_of):
    lines = (f"-DUNUSED{number}={'x' * 1000}\n" for number in range(7000))
    support.write(project, {"long.rsp": "".join(lines)})
    long = entry(project, with_flags("@long.rsp"))
    assert corpus_of([long])[0] == corpus_of([entry(project)])[0]


@settings(derandomize=True, deadline=None, max_examples=10)
@given(st.lists(st.text("a$ \t\\'\"", max_size=8), min_size=20, max_size=20))
def test_response_files_are_split_as_clang_splits_them(clang, tmp_path_factory, values):
    text = "".join(f"\n-DX{value}a\n" for value in values)
    path = tmp_path_factory.getbasetemp() / "any.rsp"
    path.write_text(text)
    ours = [word[2:] for word in words.split_response_file(text) if word.startswith("-D")]
    # Other words are inputs, which do not exist.
    said = subprocess.run([clang.path, "-###", "-c", "-xc", "-", f"@{path}"], capture_output=True)
    found = re.findall(r' "-D" "(X(?:[^"\\]|\\.)*)"', said.stderr.decode())
    assert ours == [re.sub(r"\\(.)", r"\1", word) for word in found]


def test_every_option_of_clang_keeps_its_value_or_goes_with_it(each_clang, tmp_path):
    listing = driver.run(each_clang.path, ["--help-hidden"]).stdout
    names = re.findall(r"^  (-[\w+-]+) <", listing, re.MULTILINE)
    assert len(names) > 50
    for name in set(names) - {"-x", "-Xclang", "-Xpreprocessor"}:
        given = database.Entry(tmp_path, tmp_path / "a.c", ("cc", name, "value", "a.c"))
        flags = [flag for flag in arguments.parse(given).flags if flag != "-Xclang"]
        assert flags in ([], [name, "value"])


@pytest.mark.parametrize("maker", ["clang++-22", "g++"])
def test_mesons_precompiled_header_before_the_build(maker, tmp_path, cli_json, need):
    files = {
        "pch/all.h": "inline int from_header() { return 1; }",
        "a.cpp": "int main() { return from_header(); }",
        "meson.build": "project('p', 'cpp')\nexecutable('p', 'a.cpp', cpp_pch: 'pch/all.h')",
    }
    source, env = support.write(tmp_path, files), {**os.environ, "CXX": need(maker)}
    support.run(need("meson"), "setup", "build", cwd=source, env=env)
    given = source / "build/compile_commands.json"
    assert cli_json("corpus", given, "--out", tmp_path / "corpus")["modules"] == 1


@pytest.mark.parametrize(
    "foreign",
    [
        ["-fno-tree-loop-distribute-patterns", "-fconserve-stack", "-fplugin=./gcc-only.so"],
        ["-Wa,-adhlns=a.lst", "-Xassembler -alms", "-fno-integrated-as"],
        ["-Xclang -add-plugin -Xclang style", "-Xclang -plugin-arg-style -Xclang -strict"],
        ["-mllvm -vendor-option=0", "-mllvm -regalloc=vendor", "-Xclang -fvendor"],
    ],
    ids=" ".join,
)
def test_flags_that_clang_lacks_are_dropped_and_listed(project, corpus_of, foreign):
    command = ["clang", "-Werror", "-Wlogical-op", *" ".join(foreign).split(), *CLEAN[1:]]
    modules, summary = corpus_of([entry(project, command)])
    assert modules == corpus_of([entry(project)])[0]
    assert all(flag in " ".join(summary["notes"]) for flag in foreign)


def test_the_last_level_counts_and_is_reported(project, corpus_of):
    modules, summary = corpus_of([entry(project, with_flags("-O2"))])
    assert modules == corpus_of([entry(project)])[0]
    assert "The build uses -O2" in " ".join(summary["notes"])


def test_two_files_with_one_output_name(project, corpus_of):
    support.write(
        project, {"x/util.c": support.small_source("x"), "y/util.c": support.small_source("y")}
    )
    entries = [
        {"directory": str(project / d), "file": "util.c", "command": "cc -c util.c -o util.o"}
        for d in "xy"
    ]
    modules, _ = corpus_of(entries)
    assert len({bitcode for _, bitcode in modules}) == 2


def test_each_other_entry_is_skipped_with_its_reason(project, corpus_of):
    files = {
        "a.h": "",
        "a.S": "",
        "a.f90": "",
        "a.o": "",
        "bad.c": "int f( {",
        "loop.c": "",
        "loop.rsp": "@loop.rsp",
    }
    support.write(project, files)
    reasons = {
        "src/ä b.c": "duplicate",
        "a.h": "header",
        "a.S": "assembly",
        "a.f90": "not C or C++",
        "a.o": "link step",
        "gone.c": "missing",
        "bad.c": "error:",
    }
    entries = [entry(project), *(entry(project, file=name) for name in reasons)]
    entries.append(entry(project, ["cc", "@loop.rsp"], file="loop.c"))
    modules, summary = corpus_of(entries)
    found = {
        item["file"].removeprefix(f"{project}/"): item["reason"] for item in summary["skipped"]
    }
    assert len(modules) == summary["modules"] == 1
    assert all(words in found[name] for name, words in {**reasons, "loop.c": "nest"}.items())


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("[]", "no commands"),
        ('[{"directory": "/", "file": "a', "cut off"),
        ("<!DOCTYPE html>", "not JSON"),
        ("[" * 100_000, "nests too deeply"),
        ('[{"directory": "/", "file": "a.c"}]', "neither"),
        (r'[{"directory": "C:\\src", "file": "a.c", "command": "cl /c a.c"}]', "Windows"),
    ],
    ids=lambda value: value[:20],
)
def test_a_useless_database_is_refused(cli, tmp_path, content, cause):
    path = support.write(tmp_path, {"compile_commands.json": content}) / "compile_commands.json"
    error = cli("train", path, "--out", tmp_path / "run", status=2).err
    assert str(path) in error
    assert cause in error
    assert not (tmp_path / "run").exists()


def test_a_database_beyond_the_size_limit_is_refused_unread(cli, tmp_path):
    with (tmp_path / "compile_commands.json").open("wb") as file:
        file.truncate(storage.MAX_FILE_BYTES + 1)
    assert "over the limit" in cli("corpus", tmp_path, "--out", tmp_path / "out", status=2).err


def test_extracting_again_redoes_only_what_changed(cli_json, tmp_path):
    sources = support.write_template_project(tmp_path / "src")
    support.write(sources, {"alone.c": support.small_source("alone")})
    command = ("corpus", sources, "--out", tmp_path / "corpus")
    assert [cli_json(*command)["unchanged"] for _ in range(2)] == [0, 3]
    (sources / "box.h").write_text((sources / "box.h").read_text() + "\n")
    assert cli_json(*command)["unchanged"] == 1
    (sources / "alone.c").unlink()
    assert cli_json(*command)["modules"] == len(list((tmp_path / "corpus").glob("*.bc"))) == 2


WORDS = st.sampled_from(
    [*CLEAN, "-Xclang", "-x", "-MF", "-mllvm", "-include", "-Wp,", "ccache", "--", "@", ""]
) | st.text(max_size=4)
JSON = st.recursive(
    st.none() | st.integers() | WORDS,
    lambda inner: (
        st.lists(inner)
        | st.dictionaries(st.sampled_from(["directory", "file", "command", "arguments"]), inner)
    ),
)
RECORD = st.fixed_dictionaries(
    {"directory": st.just("/"), "file": st.just("a.c"), "arguments": st.lists(WORDS)}
)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.lists(RECORD | JSON, max_size=2))
def test_any_database_is_read_or_refused(tmp_path_factory, records):
    path = tmp_path_factory.getbasetemp() / "any.json"
    path.write_text(json.dumps(records))
    try:
        commands = [arguments.parse(one) for one in database.read(path)]
    except (errors.InputError, arguments.Unusable) as refusal:
        assert str(refusal)
    else:
        assert [command.language for command in commands] == ["c"] * len(records)
