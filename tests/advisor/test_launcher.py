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
