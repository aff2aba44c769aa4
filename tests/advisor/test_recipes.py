"""The CMake module, and the recipes of the manual, taken from the manual itself."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from compiler_opt.policy import model, options, policy_file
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
        generator = [] if any(option.startswith("-G") for option in options) else ["-GNinja"]
        command = [need("cmake"), *generator, "-Bb", "-DCMAKE_C_COMPILER_WORKS=1", *options]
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


def test_cmake_gives_the_link_flag_to_just_the_configurations_that_lld_links(configure):
    done = configure(
        """
        string(APPEND CMAKE_EXE_LINKER_FLAGS_RELEASE " -fuse-ld=lld")
        add_executable(app main.c a.c)
        target_link_options(app PRIVATE "$<$<CONFIG:MinSizeRel>:-flto;-fuse-ld=lld>")
        add_executable(other main.c a.c)
        target_link_options(other PRIVATE -fuse-ld=lld "$<$<CONFIG:Debug>:SHELL:-g -fuse-ld=bfd>")
        compiler_opt_apply(app)
        compiler_opt_apply(other)
        """,
        "-GNinja Multi-Config",
        "-DCMAKE_CONFIGURATION_TYPES=Debug;Release;MinSizeRel",
    )
    assert done.returncode == 0, done.stderr
    for config in ("Debug", "Release", "MinSizeRel"):
        said = support.run("ninja", "-C", "b", "-f", f"build-{config}.ninja", "-t", "commands")
        assert said.stdout.count("--load-pass-plugin") == (0 if config == "Debug" else 2)


@pytest.mark.parametrize(("generator", "folder"), [("Ninja", "a$b>c"), ("Unix Makefiles", "a,b")])
def test_cmake_builds_with_lto_in_an_odd_folder(generator, folder, configure):
    text = "add_executable(app ../main.c ../a.c)\ncompiler_opt_apply(app POLICY ../never.json)\n"
    support.write(Path(), {"sub/CMakeLists.txt": text})
    flags = ["-DCMAKE_C_FLAGS=-Oz -flto", "-DCMAKE_EXE_LINKER_FLAGS=-fuse-ld=lld -rdynamic"]
    done = configure("add_subdirectory(sub)", f"-G{generator}", f"-B{folder}", *flags)
    assert done.returncode == 0, done.stderr
    support.run("cmake", "--build", folder)
    assert b"small0" in Path(folder, "sub/app").read_bytes()


def test_cmake_reads_every_link_that_takes_the_code(configure):
    script = "SECTIONS { .fast : { INCLUDE fast.ld } > RAM  .text : { *(.text*) } > FLASH }"
    support.write(Path(), {"ld/fw.ld": script, "ld/fast.ld": "*libdrv.a:*(.text*) *(.text.isr_*)"})
    done = configure(
        """
        add_library(drv STATIC a.c)
        add_executable(app main.c)
        target_link_libraries(app drv m "-T \\"${CMAKE_SOURCE_DIR}/ld/fw.ld\\"")
        target_link_directories(app PRIVATE ld)
        add_executable(unit main.c)
        target_link_libraries(unit drv)
        target_link_options(unit PRIVATE "$<$<CONFIG:Debug>:LINKER:--wrap,a_a0>")
        add_executable(apart main.c a.c)
        target_link_options(apart PRIVATE -Wl,--wrap=a_b0)
        compiler_opt_apply(app)
        """
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert deployed_facts() == model.LinkFacts(
        redirected=("a_a0",), placed_files=("a.c",), placed_sections=(".text.isr_*",)
    )
    assert "ld/fast.ld" in Path("b/build.ninja").read_text()  # An edit configures again.


def test_cmake_leaves_all_to_clang_while_a_script_is_still_to_be_made(configure):
    text = "add_executable(app main.c a.c)\ntarget_link_options(app PRIVATE -Tlater.ld)\n"
    done = configure(f"{text}compiler_opt_apply(app)")
    assert "later.ld, which does not exist yet" in done.stderr
    assert deployed_facts().placed_files == ("*",)


def deployed_facts():
    commands = support.run("ninja", "-C", "b", "-t", "commands").stdout
    (folder,) = set(re.findall(r"-fpass-plugin=.*/(clang-[^/]*)/compiler-opt.so", commands))
    return policy_file.load(Path("b/CMakeFiles/compiler-opt", folder, "policy.json")).link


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


def test_cmake_gives_lld_the_policys_options_unless_one_kind_is_named(configure):
    policy_file.save(Path("p.json"), model.Policy(options=options.Options(("-Wl,--icf=safe",))))
    text = "add_executable(app main.c a.c)\ntarget_link_options(app PRIVATE -fuse-ld=lld)\n"
    for more, has_options in (("", True), ("DECISIONS passes", False)):
        assert configure(f"{text}compiler_opt_apply(app POLICY p.json {more})").returncode == 0
        commands = support.run("ninja", "-C", "b", "-t", "commands").stdout
        assert ("--icf=safe" in commands) == has_options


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
