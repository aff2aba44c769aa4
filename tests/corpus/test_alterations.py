"""A build that alters its objects in a way that we cannot repeat is refused, and no other."""

import os
import time

import pytest

from tests import support
from tests.project.test_origins import COMPILES, FILES, ninja
from tests.project.test_wrappers import script

ADD = "objcopy --add-section .orc=a.c --set-section-flags .orc=alloc,readonly,contents a.o"
COMPILE = "-Oz -fPIC -c a.c -o a.o"
STAMPED = '#include "a.h"\n__attribute__((used, retain)) const char stamp[] = STAMP;\n'


def build(folder, line, tool, ldflags=""):
    script(folder / "tool", tool)
    files = {
        **FILES,
        "a.c": STAMPED + FILES["a.c"],
        "a.h": '#ifndef STAMP\n#define STAMP ""\n#endif',
    }
    link = f"app: a.o main.o = clang-22 -fuse-ld=lld {ldflags} a.o main.o -o app"
    return ninja(folder, files, f"a.o: a.c = {line}", COMPILES[1], link)


@pytest.mark.parametrize("is_recorded", [False, True])
@pytest.mark.parametrize(
    ("line", "tool"),
    [
        (f"clang-22 {COMPILE} && ./tool a.o", ADD),
        (f"./tool {COMPILE}", f'clang-22 "$@" && {ADD.replace(" a.o", " $6")}'),
    ],
)
def test_an_unknown_edit_is_refused(line, tool, is_recorded, tmp_path, cli, need):
    # A recording shows what a script runs, so there the editor must be unknown by name.
    (tmp_path / "orc").symlink_to(need("objcopy"))
    folder = build(tmp_path / "b", line, tool.replace("objcopy", "../orc"))
    support.run(*[need("bear"), "intercept", "--"] * is_recorded, "ninja", cwd=folder)
    if is_recorded:
        (folder / "build.ninja").unlink()
    said = cli("corpus", folder, "--out", tmp_path / "c", status=2).err
    assert f"{'orc' if is_recorded else 'tool'} seems to alter it" in said


def test_the_cure_gives_the_true_size(tmp_path, cli_json):
    folder = build(tmp_path / "b", f"clang-22 {COMPILE} && ./tool a.o", ADD)
    support.run("ninja", cwd=folder)
    edit = ADD.replace("a.c", f"{folder}/a.c").replace(" a.o", " $1")
    link = script(tmp_path / "link", f'{edit} && clang-22 -fuse-ld=lld "$@"')
    command = f"{link} {{objects}} -o {{output}}"
    result = cli_json("evaluate", folder, "--no_advice", "--link_command", command)
    assert result["baseline"]["linked"] == support.loaded(folder / "app")


@pytest.mark.parametrize("changed", ["a.c", "a.h", "build.ninja", "tool"])
def test_a_stale_build_is_not(changed, tmp_path, cli_json):
    folder = build(tmp_path / "b", f"./tool {COMPILE}", f'clang-22 "$@" && {ADD[:-4]} $6')
    support.run("ninja", cwd=folder)
    os.utime(folder / changed, (time.time() + 60,) * 2)
    assert cli_json("corpus", folder, "--out", tmp_path / "c")["modules"] == 2


@pytest.mark.parametrize(
    ("line", "tool", "ldflags"),
    [
        (f"./tool {COMPILE}", 'clang-22 "$@" -DSTAMP=\\"$TODAY\\"', ""),
        (f"clang-22 {COMPILE} && ./tool a.o", ADD, "-Wl,--gc-sections"),
    ],
)
def test_nor_is_a_harmless_difference(line, tool, ldflags, tmp_path, cli_json):
    folder = build(tmp_path / "b", line, tool, ldflags)
    support.run("ninja", cwd=folder, env={**os.environ, "TODAY": "Wednesday"})
    assert cli_json("corpus", folder, "--out", tmp_path / "c")["modules"] == 2


@pytest.mark.parametrize("by_launcher", [False, True])
def test_nor_is_a_build_with_a_policy(by_launcher, tmp_path, cli, cli_json):
    line = f"clang-22 {cli('flags').out.strip()}"
    if by_launcher:
        line = f"{script(tmp_path / 'compiler-opt', 'shift 2; exec $@')} cc -- clang-22"
    folder = build(tmp_path / "b", f"{line} {COMPILE} && ./tool a.o", ADD)
    support.run("ninja", cwd=folder)
    assert cli_json("corpus", folder, "--out", tmp_path / "c")["modules"] == 2


def test_nor_is_a_wrapper_that_runs_our_launcher(tmp_path, cli_json):
    # Like the real one, this changes the code but adds nothing to a run with -###.
    launcher = 'shift 2; case "$*" in *-###*) exec "$@";; esac; exec "$@" -O0'
    script(tmp_path / "compiler-opt", launcher)
    folder = build(tmp_path / "b", f"./tool {COMPILE}", '../compiler-opt cc -- clang-22 "$@"')
    support.run("ninja", cwd=folder)
    assert cli_json("corpus", folder, "--out", tmp_path / "c")["modules"] == 2
