"""Only what ships is added up."""

import pytest

from compiler_opt.corpus import selection
from compiler_opt.project import artifacts, shipping
from tests import support
from tests.project.test_origins import ninja

SOURCES = dict.fromkeys(["main.c", "core.c", "empty.c", "boot.c", "qa/q.c", "run.sh"], "")
PROJECT = """
    cmake_minimum_required(VERSION 3.20)
    set(CMAKE_C_COMPILER clang-22)
    set(CMAKE_C_COMPILER_FORCED ON)
    set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
    project(p C)
    enable_testing()
    add_library(core STATIC core.c)
    link_libraries(core)
"""
LISTS = """
    add_executable(first empty.c)
    add_custom_command(OUTPUT names DEPENDS first COMMAND nm $<TARGET_FILE:first> > names)
    add_custom_command(OUTPUT table.c DEPENDS names
      COMMAND sh ${CMAKE_SOURCE_DIR}/run.sh names table.c)
    add_executable(final table.c)
    add_test(NAME boots COMMAND qemu-system-arm -kernel $<TARGET_FILE:final>)

    add_executable(boot boot.c)
    add_custom_command(OUTPUT boot.ld COMMAND nm $<TARGET_FILE:boot> > boot.ld)
    add_executable(maker empty.c main.c)
    add_custom_command(OUTPUT made.h COMMAND maker > made.h)
    add_executable(app main.c made.h boot.ld)
    target_link_options(app PRIVATE -T${CMAKE_BINARY_DIR}/boot.ld)
    add_custom_target(run COMMAND app)
    add_test(NAME script COMMAND sh ${CMAKE_SOURCE_DIR}/run.sh $<TARGET_FILE:app>)
    add_subdirectory(qa)
"""
TESTS = {
    "old": "add_test(old old)",
    "near": "add_test(NAME near COMMAND ./near)",
    "env": "add_test(NAME env COMMAND ${CMAKE_COMMAND} -E env A=1 $<TARGET_FILE:env>)",
    "emulated": "set_property(TARGET emulated PROPERTY CROSSCOMPILING_EMULATOR qemu-arm -L /usr)\n"
    "add_test(NAME emulated COMMAND emulated)",
    "a_test": "add_test(NAME a COMMAND ${CMAKE_COMMAND} -DRUN=$<TARGET_FILE:a_test> -P x.cmake)",
    "google": "include(GoogleTest)\ngtest_discover_tests(google)",
    "caught": "set_property(DIRECTORY APPEND PROPERTY TEST_INCLUDE_FILES caught_include-b1.cmake)",
}


def counted(build):
    chosen, _ = selection.Selector().of_project(build)
    return {one.name for one in chosen}


@pytest.mark.parametrize("system", ["Ninja", "Unix Makefiles"])
def test_tests_tools_and_first_passes_are_left_out(system, tmp_path, need):
    tests = "".join(f"add_executable({name} q.c)\n{line}\n" for name, line in TESTS.items())
    support.write(
        tmp_path, {**SOURCES, "CMakeLists.txt": PROJECT + LISTS, "qa/CMakeLists.txt": tests}
    )
    support.run(need("cmake"), "-G", system, "-B", "build", cwd=tmp_path)
    build = artifacts.read(tmp_path / "build")
    assert {one.name: one.role for one in build.artifacts if one.role} == {
        **dict.fromkeys(TESTS, shipping.TESTS),
        "first": shipping.FIRST_PASSES,
        "maker": shipping.TOOLS,
    }
    assert counted(build) == {"final", "boot", "app"}


def test_a_recorded_first_pass_is_left_out(tmp_path, need):
    lines = [
        "clang-22 -c main.c empty.c",
        "clang-22 main.o empty.o -o first",
        "sh run.sh first table.c",
        "clang-22 main.o table.c -o final",
    ]
    support.write(tmp_path, {"main.c": "int main() {}", "empty.c": "", "run.sh": 'echo > "$2"'})
    support.run(need("bear"), "intercept", "--", "sh", "-c", " && ".join(lines), cwd=tmp_path)
    assert counted(artifacts.read(tmp_path)) == {"final"}


def test_variants_that_one_script_reads_both_ship(tmp_path):
    edges = [f"{n}: main.c = cc -D{n} main.c -o {n}" for n in "ab"]
    edges += [f"{n}.h: {n} = sh run.sh {n} {n}.h" for n in "ab"]
    assert counted(artifacts.read(ninja(tmp_path, SOURCES, *edges))) == {"a", "b"}


def test_a_program_that_a_test_runs_goes_before_the_model_link(tmp_path, need):
    lists = "add_executable(app main.c)\nadd_executable(check boot.c)\n"
    lists += "add_test(a app)\nadd_test(b check)"
    support.write(tmp_path, {**SOURCES, "CMakeLists.txt": PROJECT + lists})
    support.run(need("cmake"), "-GNinja", "-B", "build", cwd=tmp_path)
    assert counted(artifacts.read(tmp_path / "build")) == {"app"}


def test_a_superbuild_is_its_inner_builds_together(tmp_path, cli, need):
    top = ninja(
        tmp_path,
        {"a.c": "int a(void) { return 0; }", "m.c": "int a(void); int main() { return a(); }"},
        "all: = true",
    )
    assert f"run `ninja -C {top}`" in cli("evaluate", top, status=2).err
    library = ["a.o: ../a.c = clang-22 -c ../a.c -o a.o", "a.a: a.o = ar qc a.a a.o"]
    support.run(need("ninja"), cwd=ninja(top / "library", {}, *library))
    (top / "installed.a").write_bytes((top / "library/a.a").read_bytes())
    ninja(
        top / "x/app",
        {},
        "m.o: ../../m.c = clang-22 -c ../../m.c -o m.o",
        "app: m.o = clang-22 m.o ../../installed.a -o app",
    )
    (app,), _ = selection.Selector().of_project(artifacts.read(top))
    assert app.inputs == (f"{top}/x/app/m.o", f"{top}/library/a.o")
    ninja(top, {}, "tool: m.c = cc m.c -o tool")
    assert f"the separate build in {top}/library" in artifacts.read(top).plan.notes[0]
