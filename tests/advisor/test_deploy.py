"""The flag, the folder that it names, and the cache."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from compiler_opt.advisor import deploy
from compiler_opt.native import plugins
from compiler_opt.support import storage
from compiler_opt.toolchain import llvm
from tests import support

# Root ignores a file's mode unless it gives up that right.
OBEYING_MODES = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"] * (
    os.getuid() == 0
)


@pytest.fixture
def source(tmp_path):
    return support.write(tmp_path, {"a.c": support.small_source("a")}) / "a.c"


@pytest.fixture
def cache(clang, tmp_path, monkeypatch):
    """A cache of the test's own, which holds the plugin already."""
    built, folder = plugins.plugin(clang).parent, tmp_path / "cache"
    shutil.copytree(built, folder / built.relative_to(storage.cache_dir()))
    monkeypatch.setenv("COMPILER_OPT_CACHE", str(folder))
    return folder


def compiled(source, *flags, before=()):
    command = [*before, "clang-22", "-Oz", *flags, "-c", source, "-o", "-"]
    return subprocess.check_output(list(map(str, command)))


def folder_of(flag):
    return Path(flag.strip().partition("=")[2]).parent


def test_an_out_folder_needs_neither_cache_nor_headers(
    cache, source, policies, tmp_path, cli, monkeypatch
):
    out = tmp_path / "it's a folder"
    expected = {
        name: compiled(source, cli("flags", "--policy", policies[name]).out.strip())
        for name in ("always", "never")
    }
    assert len(set(expected.values())) == 2
    cli("flags", "--policy", policies["always"], "--out", out)
    shutil.rmtree(cache)
    monkeypatch.setattr(llvm.Clang, "headers", lambda _: None)
    for name in expected:
        flag = cli("flags", "--policy", policies[name], "--out", out).out.strip()
        assert folder_of(flag).parent == out
        assert compiled(source, flag) == expected[name]
        assert compiled(source, f"@{out / deploy.COMPILE_FILE}") == expected[name]
    assert not cache.exists()


def test_the_compiler_may_be_given_as_a_builds_command(cli):
    assert cli("flags", "--", "ccache", "clang-22", "-m32").out == cli("flags").out
    assert "twice" in cli("flags", "--clang", "clang-22", "--", "clang-22", status=2).err


@pytest.mark.parametrize("step", ["compile", "link"])
def test_a_flag_for_another_clang_says_so(step, source, cli, need):
    command = [need("clang-19"), "-Oz", source.name, "-o", "out"]
    if step == "compile":
        command += ["-c", cli("flags").out.strip()]
    else:
        command += ["-shared", "-flto", "-fuse-ld=lld", cli("flags", "--link").out.strip()]
    done = subprocess.run(command, capture_output=True, text=True, cwd=source.parent)
    assert done.returncode == 1
    assert "made for clang 22, but this is LLVM 19" in done.stderr
    assert list(source.parent.iterdir()) == [source]


def test_thinltos_cache_never_answers_for_another_policy(each_clang, source, policies, cli):
    code, cache = source.with_suffix(".o"), source.with_name("thin")
    never = cli("flags", "--policy", policies["never"], "--clang", each_clang.path).out.strip()
    support.run(each_clang.path, "-Oz", "-fPIC", "-flto=thin", never, "-c", source, "-o", code)
    link = [each_clang.path, "-Oz", "-shared", "-fuse-ld=lld", code, "-o", "-"]
    subprocess.check_output([*link, f"-Wl,--thinlto-cache-dir={cache}"])
    linked = set()
    for name in ("always", "never"):
        flag = cli("flags", "--link", "--policy", policies[name], "--clang", each_clang.path).out
        (word,) = flag.split()
        fresh = subprocess.check_output([*link, word])
        assert subprocess.check_output([*link, word, f"-Wl,--thinlto-cache-dir={cache}"]) == fresh
        linked.add(fresh)
    assert len(linked) == 2


def test_a_comma_cannot_split_the_link_flag(clang, small_sources, tmp_path, cli, policies):
    words = ["--link", "--policy", policies["always"], "--out", tmp_path / "a,b c"]
    flag = cli("flags", *words).out.strip()
    link = ["-Oz", "-flto", "-fPIC", "-fuse-ld=lld", "-shared", "-Wl,-mllvm,-pass-remarks=inline"]
    for word in (flag, f"@{tmp_path}/a,b c/compiler-opt-link.rsp"):
        done = support.run(clang.path, *link, word, small_sources / "one.c", "-o", tmp_path / "so")
        assert "by compiler-opt" in done.stdout + done.stderr


@pytest.mark.parametrize("harm", [Path.unlink, lambda path: os.truncate(path, 20)])
def test_any_damage_to_a_flags_folder_is_mended(harm, cache, cli):
    flag = cli("flags").out
    whole = support.snapshot(folder_of(flag))
    assert len(whole) >= 3
    for path in whole:
        harm(path)
        assert cli("flags").out == flag
        assert support.snapshot(folder_of(flag)) == whole


def test_the_launcher_mends_what_it_remembers(cache, source):
    launcher = [*support.COMMAND, "cc", "--"]
    expected = compiled(source, before=launcher)
    (policy,) = cache.glob("deployed/*/policy.json")
    policy.write_text("{}")
    assert compiled(source, before=launcher) == expected


def test_a_damaged_plugin_is_built_again(cache, clang, monkeypatch):
    library = plugins.plugin(clang)
    whole = library.read_bytes()
    # Compiling the object again would take half a minute.
    monkeypatch.setattr(plugins, "compile_as_one", lambda *given: given[-1])
    os.truncate(library, 20)
    assert plugins.plugin(clang).read_bytes() == whole


def test_a_read_only_cache_serves_what_it_holds(cache, source, policies, cli):
    flag = cli("flags").out
    support.run("chmod", "-R", "a-w", cache)
    command = [*OBEYING_MODES, *support.COMMAND]
    assert support.run(*command, "flags").stdout == flag
    assert compiled(source, before=[*command, "cc", "--"]) == compiled(source, flag.strip())
    new = [*command, "flags", "--policy", policies["never"]]
    done = subprocess.run(new, capture_output=True, text=True)
    support.run("chmod", "-R", "u+w", cache)
    assert (done.returncode, done.stdout) == (1, "")
    assert "COMPILER_OPT_CACHE" in done.stderr


def test_doctor_reports_the_rest_when_the_cache_is_unusable(source, cli, monkeypatch):
    monkeypatch.setenv("COMPILER_OPT_CACHE", str(source / "cache"))
    checks = {check["name"]: check for check in json.loads(cli("doctor", "--json").out)["checks"]}
    assert not checks["plugin"]["ok"]
    assert "COMPILER_OPT_CACHE" in checks["plugin"]["detail"]
    assert all(checks[name]["ok"] for name in ("clang", "lld", "channel"))
