"""The CMake module, and the recipes of the manual, taken from the manual itself."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests import support

MANUAL = (support.ROOT / "docs/team.md").read_text()
SOURCES = {
    "main.c": "int a_a0(int); int a_sink(int x) { return x; } int main() { return a_a0(0); }\n",
    "a.c": support.small_source("a"),
}
CMAKE_START = "cmake_minimum_required(VERSION 3.19)\nproject(p C)\n"


def recipes(language):
    return re.findall(rf"```{language}\n(.*?)```", MANUAL, re.DOTALL)


APPLY, FIND = recipes("cmake")
PROJECTS = {
    "cmake": (
        "CMakeLists.txt",
        f"{CMAKE_START}add_library(a STATIC a.c)\nadd_executable(app main.c)\n{FIND}{APPLY}"
        "target_link_libraries(app a)\n",
        "cmake -GNinja -B b",
        "ninja -C b",
    ),
    "meson": (
        "meson.build",
        f"project('p', 'c')\n{recipes('meson')[0]}executable('app', 'main.c', 'a.c')\n",
        "meson setup b --buildtype=plain -Db_lto=true",
        "ninja -C b",
    ),
    "make": (
        "Makefile",
        "OBJECTS = main.o a.o\nb/app: $(OBJECTS)\n"
        f"\t$(CC) $(LDFLAGS) @compiler-opt/compiler-opt-link.rsp $^ -o $@\n{recipes('make')[0]}",
        "mkdir b",
        "make",
    ),
}


@pytest.fixture(autouse=True)
def environment(tmp_path, monkeypatch):
    monkeypatch.chdir(support.write(tmp_path / "a project", SOURCES))
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    monkeypatch.setenv("CC", "clang-22")
    monkeypatch.setenv("COMPILER_OPT_CLANG", "not-the-projects-compiler")


@pytest.mark.parametrize("system", PROJECTS)
def test_a_build_follows_its_policy_file(system, policies, monkeypatch, need):
    name, text, configure, build = PROJECTS[system]
    need(system), need(build.split()[0])
    monkeypatch.setenv("CFLAGS", "-Oz -flto")
    monkeypatch.setenv("LDFLAGS", "-Oz -flto -fuse-ld=lld -rdynamic")
    Path(name).write_text(text)
    policy, app = Path("size-policy.json"), Path("b/app")

    def has_small_functions():
        support.run(*build.split())
        support.run(app)
        return b"small0" in app.read_bytes()

    shutil.copyfile(policies["always"], policy)
    support.run(*configure.split())
    assert not has_small_functions()
    # They stay only if both the compile and the link follow the policy.
    shutil.copyfile(policies["never"], policy)
    assert has_small_functions()
    built = app.stat().st_mtime_ns
    assert has_small_functions()
    assert app.stat().st_mtime_ns == built

    policy.write_text("<<<<<<< a merge conflict")
    assert subprocess.run(build.split(), capture_output=True).returncode != 0


@pytest.fixture
def configure(policies, need):
    """Configures a CMake project, and returns the finished process."""

    def run(text, *options):
        for name in ("always", "never"):
            shutil.copyfile(policies[name], f"{name}.json")
        Path("CMakeLists.txt").write_text(
            f"{CMAKE_START}{FIND}find_package(CompilerOpt REQUIRED)\n{text}"
        )
        command = [need("cmake"), "-GNinja", "-Bb", "-DCMAKE_C_COMPILER_WORKS=1", *options]
        done = subprocess.run(command, capture_output=True, text=True)
        done.stderr = " ".join(done.stderr.split())
        return done

    need("ninja")
    return run


def test_cmake_reaches_just_the_code_that_is_in_a_cross_compiled_target(configure):
    support.write(
        Path(),
        {
            "board.cmake": "set(CMAKE_SYSTEM_NAME Generic)\n"
            "set(CMAKE_C_COMPILER_TARGET thumbv7em-none-eabi)\n"
            "set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)\n"
            "set(CMAKE_FIND_ROOT_PATH /no-such-sysroot)\n"
            "set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)\n",
            "sub/CMakeLists.txt": "add_executable(app ../main.c $<TARGET_OBJECTS:objects>)\n"
            "compiler_opt_apply(app POLICY ../never.json)\n"
            "target_link_libraries(app PRIVATE $<BUILD_INTERFACE:my::front>)\n",
        },
    )
    done = configure(
        """
        add_subdirectory(sub)
        add_library(front INTERFACE)
        add_library(my::front ALIAS front)
        add_library(objects OBJECT a.c)
        foreach(name outer inner apart)
          add_library(${name} STATIC a.c)
        endforeach()
        target_link_libraries(front INTERFACE outer)
        target_link_options(front INTERFACE -fuse-ld=lld)
        target_link_libraries(outer PRIVATE inner m)
        target_link_libraries(inner PRIVATE outer)
        """,
        "-DCMAKE_TOOLCHAIN_FILE=board.cmake",
    )
    assert (done.returncode, done.stderr) == (0, "")
    commands = support.run("ninja", "-C", "b", "-t", "commands").stdout
    reached = re.findall(r"-fpass-plugin=.* -o \S*CMakeFiles/(\w+)\.dir", commands)
    assert sorted(reached) == ["app", "inner", "objects", "outer"]
    assert commands.count("--load-pass-plugin") == 1


def test_cmake_warns_of_an_lto_link_that_cannot_load_the_policy(configure):
    done = configure(
        "add_executable(app main.c a.c)\ncompiler_opt_apply(app)\n"
        "target_compile_options(app PRIVATE -flto)\ntarget_link_options(app PRIVATE -fuse-ld=bfd)"
    )
    assert done.returncode == 0
    assert "Add -fuse-ld=lld" in done.stderr
    assert "--load-pass-plugin" not in Path("b/build.ninja").read_text()


def test_cmake_gives_measure_to_the_compile_and_the_link(configure, cli):
    text = "add_executable(app main.c a.c)\ntarget_link_options(app PRIVATE -fuse-ld=lld)\n"
    assert configure(f"{text}compiler_opt_apply(app MEASURE)").returncode == 0
    flag = cli("flags", "--measure", "--clang", "clang-22").out.strip()
    commands = support.run("ninja", "-C", "b", "-t", "commands").stdout.splitlines()
    assert [Path(flag).parent.name in command for command in commands] == [True] * 3


def test_cmake_stops_on_every_error(configure):
    targets = (
        "add_library(a STATIC a.c)\nadd_executable(app main.c)\ntarget_link_libraries(app a)\n"
    )
    causes = {
        "app POLICY nevr.json": "nevr.json does not exist",
        "app POLICY ${unset}": "Write compiler_opt_apply(",
        "app never.json": "Write compiler_opt_apply(",
        "ap": "no target `ap`",
        "app POLICY main.c": "not JSON",
        "app POLICY never.json)\ncompiler_opt_apply(a POLICY always.json": "two policies",
    }
    for call, cause in causes.items():
        done = configure(f"{targets}compiler_opt_apply({call})\n")
        assert done.returncode == 1
        assert cause in done.stderr
