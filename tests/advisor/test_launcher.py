import shlex
import shutil
import subprocess

import pytest

from tests import support

ROUTES = ["plugin", "channel"]


def launch(policy, route, *command, **options):
    words = [*support.COMMAND, "cc", "--policy", policy, "--route", route, "--", *command]
    return subprocess.run(list(map(str, words)), capture_output=True, timeout=120, **options)


def test_both_routes_and_the_flag_give_one_object(each_clang, template_sources, policies, cli):
    command = [each_clang.path, "-Oz", "-c", template_sources / "left.cpp", "-o", "-"]
    flag = cli("flags", "--policy", policies["random"], "--clang", each_clang.path).out
    assert flag.count("\n") == 1
    plain, flagged = (subprocess.check_output([*command, *extra]) for extra in ([], flag.split()))
    assert [launch(policies["random"], route, *command).stdout for route in ROUTES] == [flagged] * 2
    assert flagged != plain


@pytest.mark.parametrize("route", ROUTES)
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
def test_output_and_status_are_clangs_own(route, arguments, policies):
    text = b"#ifdef BAD\n#error bad\n#endif\nint f(void) { int unused; return 1; }\n"
    command = ["clang-22", *arguments.split()]
    direct = subprocess.run(command, input=text, capture_output=True)
    launched = launch(policies["always"], route, *command, input=text)
    assert (launched.returncode, launched.stdout, launched.stderr) == (
        direct.returncode,
        direct.stdout,
        direct.stderr,
    )


def test_a_missing_compiler_is_named(policies):
    done = launch(policies["always"], "plugin", "no-such-compiler", "-Oz", "-c", "a.c")
    assert done.returncode == 2
    assert b"no-such-compiler" in done.stderr


@pytest.mark.parametrize("route", ROUTES)
def test_ninja_compiles_again_when_the_policy_changes(route, policies, tmp_path, need):
    command = f"{shlex.join(support.COMMAND)} cc --policy p.json --route {route} -- clang-22"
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
