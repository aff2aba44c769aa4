"""A wrapped compiler is followed, and a recording is read whichever Bear made it."""

import json

import pytest

from compiler_opt.project import artifacts, tasks, wrappers
from compiler_opt.support import errors
from tests import support
from tests.project.test_origins import FILES, ninja


def script(path, text):
    support.write(path.parent, {path.name: f"#!/bin/sh\n{text}\n"})
    path.chmod(0o755)
    return path


@pytest.mark.parametrize("system", ["Ninja", "Unix Makefiles"])
def test_the_flags_that_a_wrapper_adds_shape_both_compile_and_link(
    system, tmp_path, cli_json, need
):
    added = '-Os -DSIZE=900 -ffunction-sections -Qunused-arguments "$@" -Wl,--gc-sections'
    wrapper = script(
        tmp_path / "wrap.sh", f"exec clang-22 -I$(clang-22 -print-resource-dir) {added}"
    )
    lists = "cmake_minimum_required(VERSION 3.20)\nproject(p C)\nadd_executable(app main.c a.c)"
    table = "\n__attribute__((retain, used)) const char table[SIZE] = {1};"
    support.write(tmp_path, {**FILES, "a.c": FILES["a.c"] + table, "CMakeLists.txt": lists})
    options = [f"-DCMAKE_C_COMPILER={wrapper}", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON"]
    support.run(need("cmake"), "-G", system, "-B", "build", *options, cwd=tmp_path)
    support.run("cmake", "--build", tmp_path / "build")
    before = support.snapshot(tmp_path)
    result = cli_json("evaluate", tmp_path / "build", "--no_advice")
    assert (result["link"], result["baseline"]["linked"]) == (
        "build",
        support.loaded(tmp_path / "build/app"),
    )
    assert support.snapshot(tmp_path) == before


@pytest.mark.parametrize(
    ("name", "text", "line", "real"),
    [
        ("cc", 'clang++-22 -DA "$@"', "./cc -c a.c", "clang++ -DA -c a.c"),
        ("w", 'clang-22 "$@" -lm', "sh w 'a b.o' -oapp", "clang a b.o -oapp -lm"),
        ("launch", 'exec "$@"', "./launch clang-22 a.o -o app", "clang a.o -o app"),
        ("w", 'gcc -Os "$@"', "./w -c a.c -o a.o", "gcc -Os -c -o a.o"),
        ("w", 'gcc "$@" -lm', "./w a.o -o app", "w a.o -o app"),
    ],
)
def test_each_kind_of_wrapper(name, text, line, real, tmp_path):
    script(support.write(tmp_path, {"a.c": "", "a.o": ""}) / name, text)
    (task,) = wrappers.followed(list(tasks.from_shell(tmp_path, line)))
    assert " ".join([task.words[0].rpartition("/")[2], *task.words[1:]]).startswith(real)
    assert task.compiles or task.links


def test_a_tool_of_the_build_is_not_run(tmp_path):
    script(tmp_path / "tool", "touch ran")
    lines = "./tool -c config.yaml -o table.c && ./tool a.o -o offsets.h"
    wrappers.followed(list(tasks.from_shell(tmp_path, lines)))
    assert not (tmp_path / "ran").exists()


def test_a_build_whose_compiler_does_not_answer_is_refused(tmp_path, cli):
    script(tmp_path / "wrap", "exit 1")
    ninja(tmp_path, FILES, "a.o: a.c = ./wrap -c a.c -o a.o", "app: a.o = ./wrap a.o -o app")
    assert "runs no compiler that answers" in cli("evaluate", tmp_path, status=2).err


def record(folder, version, *lines):
    def event(line):
        words = line.split()
        run = {"executable": words[0], "arguments": words, "working_dir": str(folder)}
        forms = {3: {"started": {"execution": run}}, 4: {"pid": 1, "execution": run}, "bare": run}
        return forms[version]

    events = "".join(f"{json.dumps(event(line))}\r\n" for line in lines)
    return support.write(folder, {**FILES, "app": "", "events.json": events})


@pytest.mark.parametrize("version", [3, 4, "bare"])
def test_of_a_recorded_wrapper_driver_and_linker_the_driver_counts(version, tmp_path):
    lines = [
        "./cc -c a.c",
        "clang -DA -c a.c",
        "./cc a.o -o app",
        "clang a.o -o app -lm",
        "ld a.o -o app",
    ]
    build = artifacts.read(record(tmp_path, version, "make", *lines, "cc conftest.c -o conftest"))
    assert [entry.arguments[1] for entry in build.entries.values()] == ["-DA"]
    assert [one.link.words for one in build.artifacts] == [("clang", "a.o", "-o", "app", "-lm")]


def test_a_deleted_response_file_is_read_from_the_linker_or_else_named(tmp_path):
    build = artifacts.read(record(tmp_path, 3, "cc -c a.c", "cc -o app @gone", "ld -o app a.o"))
    assert [one.link.words for one in build.artifacts] == [("ld", "-o", "app", "a.o")]
    with pytest.raises(errors.InputError, match=r"response file gone.*MAXLINELENGTH"):
        artifacts.read(record(tmp_path, 3, "python3 /bin/scons", "cc @gone"))


def test_what_gcc_runs_within_an_lto_link_is_passed_over(tmp_path, need):
    line = "gcc -Os -flto -c a.c main.c && gcc-ar qc l.a a.o && gcc -flto main.o l.a -o app"
    support.run(
        need("bear"), "intercept", "--", "sh", "-c", line, cwd=support.write(tmp_path, FILES)
    )
    app, _ = artifacts.read(tmp_path).artifacts
    assert app.inputs == (f"{tmp_path}/main.o", f"{tmp_path}/a.o")


def test_a_build_whose_configuration_failed_is_no_folder_of_sources(tmp_path, cli):
    support.write(tmp_path, {"meson-private/sanitycheckc.c": "int main() {}"})
    assert "Configure it again" in cli("evaluate", tmp_path, status=2).err
