import json
import re
import shlex
import shutil
import subprocess

import pytest

from compiler_opt.project import arguments as project_arguments
from compiler_opt.toolchain import llvm
from tests import support


def launch(policy, *command, **options):
    words = [*support.COMMAND, "cc", "--policy", policy, "--", *command]
    return subprocess.run(list(map(str, words)), capture_output=True, timeout=120, **options)


def test_it_and_the_flag_give_one_object(each_clang, template_sources, policies, cli):
    command = [each_clang.path, "-Oz", "-c", template_sources / "left.cpp", "-o", "-"]
    flag = cli("flags", "--policy", policies["random"], "--clang", each_clang.path).out
    assert flag.count("\n") == 1
    plain, flagged = (subprocess.check_output([*command, *extra]) for extra in ([], flag.split()))
    assert launch(policies["random"], *command).stdout == flagged
    assert flagged != plain


@pytest.mark.parametrize(
    "arguments",
    [
        "--version",
        "-E -Oz -xc -",
        "-O0 -S -xc - -o -",
        "-Oz -c -xc - -o /dev/null -DBAD",
        "-Oz -Wall -c -xc - -o /dev/null",
    ],
)
def test_output_and_status_are_clangs_own(arguments, policies):
    text = b"#ifdef BAD\n#error bad\n#endif\nint f(void) { int unused; return 1; }\n"
    command = ["clang-22", *arguments.split()]
    direct = subprocess.run(command, input=text, capture_output=True)
    launched = launch(policies["always"], *command, input=text)
    assert (launched.returncode, launched.stdout, launched.stderr) == (
        direct.returncode,
        direct.stdout,
        direct.stderr,
    )


def test_a_missing_compiler_is_named(policies):
    done = launch(policies["always"], "no-such-compiler", "-Oz", "-c", "a.c")
    assert done.returncode == 2
    assert b"no-such-compiler" in done.stderr


def test_ninja_compiles_again_when_the_policy_changes(policies, tmp_path, need):
    command = f"{shlex.join(support.COMMAND)} cc --policy p.json -- clang-22"
    rules = f"rule cc\n command = {command} -Oz -Werror -MD -MF a.d -c a.c\n depfile = a.d\n"
    files = {"a.c": support.small_source("a"), "build.ninja": f"{rules}build a.o: cc a.c\n"}
    support.write(tmp_path, files)
    ninja, objects = [need("ninja"), "-C", tmp_path], set()
    for name in ("always", "never"):
        shutil.copyfile(policies[name], tmp_path / "p.json")
        support.run(*ninja)
        objects.add((tmp_path / "a.o").read_bytes())
    assert len(objects) == 2
    assert "no work to do" in support.run(*ninja).stdout


@pytest.mark.parametrize("way", ["oversized", "config"])
def test_options_that_we_cannot_read_still_get_the_policy(way, small_sources, policies, tmp_path):
    padding = " -w" * project_arguments.MAX_ARGUMENTS * (way == "oversized")
    (tmp_path / "options").write_text("-Oz" + padding)
    hidden = f"{'@' if padding else '--config='}{tmp_path}/options"
    words = ["-c", small_sources / "one.c", "-o", "-"]
    expected = launch(policies["always"], "clang-22", "-Oz", *words).stdout
    assert expected != subprocess.check_output(["clang-22", "-Oz", *words])
    assert launch(policies["always"], "clang-22", hidden, *words).stdout == expected


def test_a_distributed_thinlto_backend_is_clangs_own(clang, small_sources, policies, tmp_path):
    support.run(clang.path, "-Oz", "-flto=thin", "-c", small_sources / "one.c", cwd=tmp_path)
    support.run(clang.lld(), "-shared", "--thinlto-index-only", "one.o", cwd=tmp_path)
    command = [clang.path, "-Oz", "-c", "-xir", "one.o", "-fthinlto-index=one.o.thinlto.bc", "-o-"]
    done = launch(policies["always"], *command, cwd=tmp_path)
    assert done.stdout == subprocess.check_output(command, cwd=tmp_path)
    assert b"keeps its heuristic" in done.stderr


@pytest.fixture
def no_headers(monkeypatch, tmp_path):
    monkeypatch.setenv("COMPILER_OPT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(llvm.Clang, "headers", lambda _: None)


@pytest.mark.parametrize(
    ("options", "status", "cure"),
    [
        ([], 1, "llvm-22-dev|llvmdev=22"),
        (["--route", "channel"], 2, "LLVM's headers"),
        (["--policy", "m.tflite"], 2, "warm_start"),
    ],
)
def test_nothing_is_built_through_the_channel(
    options, status, cure, no_headers, cli, small_sources, tmp_path, monkeypatch
):
    monkeypatch.chdir(support.write(tmp_path, {"m.tflite": ""}))
    monkeypatch.setattr("os.execvp", lambda *_: pytest.fail("it ran the compiler"))
    command = ["--", "clang-22", "-Oz", "-c", small_sources / "one.c"]
    assert re.search(cure, cli("cc", *options, *command, status=status).err)
    assert not (tmp_path / "one.o").exists()


def test_the_channels_figure_is_named_and_passes_no_gate_unasked(no_headers, cli, small_sources):
    words = ["evaluate", small_sources / "one.c", "--no_advice"]
    assert json.loads(cli(*words, "--json").out)["route"] == "channel"
    done = cli(*words, "--budget", "1M", status=1)
    assert "Through the channel, linked size" in done.out
    assert "only the plugin gives the figures of your build" in done.err
    cli(*words, "--budget", "1M", "--route", "channel")
