"""However a build spells its steps, they are read as the shell and the tools read them."""

import shutil
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from compiler_opt.project import artifacts, build_systems, shell, tasks
from compiler_opt.support import errors
from tests import support
from tests.builds import projects


def read(folder, link="cc main.o liba.a -o app", archive="ar rcs liba.a a.o"):
    support.write(folder, {"main.c": "", "a.c": ""})
    lines = ["cc -c main.c a.c", archive, link]
    found = [task for line in lines for task in tasks.from_shell(folder, line)]
    return artifacts.from_plan(build_systems.Plan(found, [], "make"))


@pytest.mark.parametrize(
    "line",
    [
        "{} > log 2>&1",
        "(cd sub; true) && {} 2>>log </dev/null | tee log || (echo 'no link' && false)",
        '/bin/sh -c "{}"',
        "cmake -E env A=1 {}",
        "cmake -E time ccache {}",
        "python3 link_wrapper.py --output=app -- {}",
    ],
)
def test_a_link_within_a_longer_line(line, tmp_path):
    plain = read(tmp_path)
    assert read(tmp_path, line.format("cc main.o liba.a -o app")).artifacts == plain.artifacts


@pytest.mark.parametrize(
    ("link", "name"),
    [
        ("cc main.o liba.a", "a.out"),
        ("cc main.o liba.a -o$T/app", "app"),
        ("ld main.o liba.a --output=$T/app", "app"),
        ("ld --output $T/app main.o liba.a -orphan-handling=warn --oformat binary", "app"),
    ],
)
def test_each_spelling_of_the_output_leads_into_the_copy(link, name, tmp_path):
    app = read(tmp_path, link.replace("$T", str(tmp_path))).artifacts[0]
    assert app.file == str(tmp_path / name)
    words = " ".join(app.link.words)
    assert words.count(str(tmp_path)) == words.count("{root}")
    assert "binary" not in words


@pytest.mark.parametrize(
    ("options", "is_thin"),
    [("-c -r -s", False), ("--plugin lto.so qc", False), ("--thin rcs", True), ("cDrT", True)],
)
def test_each_spelling_of_an_archiver(options, is_thin, tmp_path):
    app = read(tmp_path, archive=f"ar {options} liba.a a.o").artifacts[0]
    assert app.archives == {f"{tmp_path}/liba.a": ("ar", is_thin, (f"{tmp_path}/a.o",))}


@pytest.mark.parametrize(
    "link", ["ld -r a.o -o part.o && cc main.o part.o -o app", "cc main.o absolute.ld -o app"]
)
def test_a_source_is_a_stray_only_if_it_reaches_no_link(link, tmp_path):
    support.write(tmp_path, {"absolute.ld": f"INPUT({tmp_path}/a.o)"})
    assert not read(tmp_path, link).strays
    assert list(read(tmp_path, "cc main.o -o app").strays.values()) == [tmp_path / "a.c"]


def test_a_linker_script_adds_to_the_search_path(tmp_path):
    support.write(tmp_path, {"a.ld": 'SEARCH_DIR("sdk") INCLUDE b.ld', "sdk/b.ld": ""})
    assert f"{tmp_path}/sdk/b.ld" in read(tmp_path, "ld main.o -T a.ld -o app").artifacts[0].inputs


PIECES = ["a", " ", "'b c'", '"d\\"\\\\\\$\\e"', "\\ ", "\\'", "''", "'\\$'", "'>'", '";"', "\\("]


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_words_are_those_that_the_shell_gives(text):
    line = f"printf '%s\\n' first {text}"
    ((_, words),) = shell.commands(Path(), line)
    assert words[2:] == support.run("sh", "-c", line).stdout.splitlines()


def test_a_cmake_build_that_was_moved_is_refused(tmp_path):
    cache = f"CMAKE_CACHEFILE_DIR:INTERNAL={tmp_path}/first\n"
    build = support.write(tmp_path / "second", {"CMakeCache.txt": cache, "build.ninja": ""})
    with pytest.raises(errors.InputError, match="configured this build at"):
        artifacts.read(build)


def test_events_of_a_build_that_had_nothing_to_do_are_refused(tmp_path, need):
    support.run(need("bear"), "intercept", "--", "true", cwd=tmp_path)
    with pytest.raises(errors.InputError, match="saw nothing being compiled"):
        artifacts.read(tmp_path)


def test_a_projects_own_events_json_is_left_alone(tmp_path):
    assert artifacts.read(support.write(tmp_path, {"events.json": '["click"]'})) is None


def test_a_stored_link_does_without_what_its_libraries_need(tmp_path, cli_json, need):
    files = {
        "core.c": projects.HOSTED["core.c"],
        "api.c": projects.HOSTED["api.c"],
        "app.c": "int api(int); int main(void) { return api(1); }",
        "build.ninja": "rule cc\n  command = clang-22 -Oz -fPIC $in $more -o $out\n"
        "build libcore.so: cc core.c\n  more = -shared\n"
        "build libapi.so: cc api.c | libcore.so\n  more = -shared -L. -lcore\n"
        "build app: cc app.c libapi.so\n  more = -fuse-ld=bfd -Wl,-rpath-link,.\n",
    }
    build = support.write(tmp_path / "build", files)
    support.run(need("ninja"), "-j1", cwd=build)
    real = support.loaded(build / "app")
    cli_json("corpus", build, "--out", tmp_path / "corpus")
    shutil.rmtree(build)
    result = cli_json("evaluate", tmp_path / "corpus", "--artifact", "app", "--no_advice")
    assert result["baseline"]["linked"] == real
