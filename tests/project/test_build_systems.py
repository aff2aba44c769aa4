"""Databases that real tools made, and policies in real builds."""

import os
import shlex

import pytest

from compiler_opt.binary import readers
from compiler_opt.corpus import store
from tests import support

FILES = {
    "lib.c": support.small_source("lib"),
    "main.c": "int lib_a0(int);\nint lib_sink(int x) { return x; }\n"
    "int main(void) { return lib_a0(2) != 6; }\n",
    "CMakeLists.txt": "cmake_minimum_required(VERSION 3.16)\nproject(p C)\n"
    "add_executable(app main.c lib.c)\n",
    "meson.build": "project('p', 'c', default_options: ['buildtype=plain'])\n"
    "executable('app', 'main.c', 'lib.c')\n",
    "Makefile": "VPATH = $(SOURCE)\napp: main.o lib.o\n\t$(CC) $^ -o $@\n",
}
FLAGS = "-Oz -ffunction-sections"


def build(system, source, out, env, need, *prefix):
    env = {**os.environ, **env}
    need(system)
    if system == "make":
        out.mkdir()
        support.run(
            *prefix, "make", "-f", source / "Makefile", f"SOURCE={source}", cwd=out, env=env
        )
        return
    if system == "cmake":
        support.run(
            "cmake",
            "-GNinja",
            "-S",
            source,
            "-B",
            out,
            "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON",
            env=env,
        )
    else:
        support.run("meson", "setup", out, source, env=env)
    support.run("ninja", "-C", out, env=env)


@pytest.fixture
def source(tmp_path):
    return support.write(tmp_path / "source", FILES)


@pytest.mark.parametrize("way", ["flag", "launcher"])
@pytest.mark.parametrize("system", ["cmake", "meson", "make"])
def test_a_policy_reaches_the_build(system, way, source, tmp_path, policies, cli, need):
    policy, out = policies["always"], tmp_path / "out"
    env = {"CC": "clang-22", "CFLAGS": FLAGS}
    launcher = [*support.COMMAND, "cc", "--policy", str(policy), "--"]
    if way == "flag":
        env["CFLAGS"] += " " + cli("flags", "--policy", policy).out.strip()
    elif system == "cmake":
        env["CMAKE_C_COMPILER_LAUNCHER"] = ";".join(launcher)
    else:
        env["CC"] = shlex.join([*launcher, "clang-22"])
    build(system, source, out, env, need)
    support.run(out / "app")
    (library,) = out.rglob("lib*.o")
    functions = readers.read(library.read_bytes()).functions
    assert "lib_c0" in functions
    assert "large0" not in functions


@pytest.mark.parametrize("maker", ["cmake", "meson", "bear", "-MJ"])
def test_a_real_database_gives_the_objects_of_its_build(
    maker, source, tmp_path, cli_json, clang, need
):
    out, env = tmp_path / "out", {"CC": "clang-22", "CFLAGS": f"{FLAGS} -fdata-sections -g"}
    if maker == "bear":
        build("make", source, out, env, need, need("bear"), "--")
    elif maker == "-MJ":
        build("make", source, out, {**env, "CFLAGS": env["CFLAGS"] + " -MJ $@.json"}, need)
    else:
        build(maker, source, out, env, need)
    before = support.snapshot(out) | support.snapshot(source)
    assert cli_json("corpus", out, "--out", tmp_path / "corpus")["modules"] == 2
    assert support.snapshot(out) | support.snapshot(source) == before

    (module,) = (m for m in store.load(tmp_path / "corpus").modules if "lib" in m.name)
    (built,) = out.rglob("lib*.o")
    assert (
        support.compiler(clang).run(module, None).contents.size
        == readers.read(built.read_bytes()).size
    )
    assert module.target.assumed == (maker in ("bear", "-MJ"))


@pytest.mark.parametrize("compiler", ["clang-22", "gcc"])
def test_precompiled_headers(compiler, source, tmp_path, cli_json, need):
    support.write(
        source,
        {
            "pre.h": "#define FROM_HEADER 1\n",
            "lib.c": "int flag = FROM_HEADER;\n" + FILES["lib.c"],
            "CMakeLists.txt": FILES["CMakeLists.txt"]
            + "target_precompile_headers(app PRIVATE pre.h)\n",
        },
    )
    build("cmake", source, tmp_path / "out", {"CC": need(compiler), "CFLAGS": "-O2"}, need)
    summary = cli_json("corpus", tmp_path / "out", "--out", tmp_path / "corpus")
    assert summary["modules"] == 2
    assert not summary["skipped"]


def test_a_cross_gcc_gives_target_and_headers(tmp_path, cli_json, need):
    command = f"{need('aarch64-linux-gnu-gcc')} -Os -c a.c"
    check = "#include <fenv.h>\nint only_on_aarch64 = sizeof(((fenv_t *)0)->__fpcr);\n"
    database = f'[{{"directory": ".", "file": "a.c", "command": "{command}"}}]'
    project = support.write(
        tmp_path / "p", {"a.c": check + FILES["lib.c"], "compile_commands.json": database}
    )
    assert cli_json("corpus", project, "--out", tmp_path / "corpus")["triple"].startswith("aarch64")


@pytest.mark.parametrize("way", ["flag", "launcher"])
def test_ccache_never_gives_an_old_object_for_a_new_policy(
    way, source, tmp_path, policies, cli, need
):
    policy, env = tmp_path / "policy.json", {**os.environ, "CCACHE_DIR": str(tmp_path / "cache")}
    objects = []
    for name in ("always", "never", "always"):
        policy.write_bytes(policies[name].read_bytes())
        command = [
            need("ccache"),
            "clang-22",
            "-Oz",
            "-c",
            source / "lib.c",
            "-o",
            tmp_path / "lib.o",
        ]
        if way == "flag":
            support.run(*command, cli("flags", "--policy", policy).out.strip(), env=env)
        else:
            support.run(*support.COMMAND, "cc", "--policy", policy, "--", *command, env=env)
        objects.append((tmp_path / "lib.o").read_bytes())
    assert objects[0] == objects[2] != objects[1]
    assert "direct_cache_hit\t1" in support.run("ccache", "--print-stats", env=env).stdout
