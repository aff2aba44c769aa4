"""However a compile database is spelled, it gives the corpus of a clean one or names the cause."""

import json
import shlex

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from compiler_opt.corpus import store
from compiler_opt.project import arguments, database
from compiler_opt.support import errors, storage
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


def entry(project, words=CLEAN, **fields):
    return {"directory": str(project), "file": "src/ä b.c", "arguments": words, **fields}


def with_flags(*flags):
    return [*CLEAN, *flags]


@pytest.mark.parametrize(
    "words",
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
    ],
    ids=" ".join,
)
def test_same_corpus_whatever_the_command(project, corpus_of, words):
    assert corpus_of([entry(project, words)])[0] == corpus_of([entry(project)])[0]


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
        text.encode("utf-16"),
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


def test_gcc_flags_are_dropped_and_listed(project, corpus_of):
    foreign = ["-fno-tree-loop-distribute-patterns", "-fconserve-stack"]
    words = ["gcc", "-Werror", "-Wlogical-op", *foreign, *CLEAN[1:]]
    modules, summary = corpus_of([entry(project, words)])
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
        ("<!DOCTYPE html>", "web page"),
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
