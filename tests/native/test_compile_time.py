"""Code that the plugin leaves to clang, so that its time stays in proportion to clang's."""

import pytest

from compiler_opt.advisor import deploy
from tests import support

RULE = "by compiler-opt's rule for large functions with many calls"


def switch(cases, calls):
    """Returns a switch of which each constant leaves so little that clang inlines it."""
    return "\n".join(
        [
            "int e(int); static int pick(int k, int x) { switch (k) {",
            *(f"case {i}: return e(x + {i});" for i in range(cases)),
            "} return 0; }",
            "static int small(int x) { return x + 1; }",
            *(f"int a{i}(int x) {{ return pick({i}, x) * small(x); }}" for i in range(calls)),
        ]
    )


@pytest.mark.parametrize(("cases", "calls", "ruled"), [(600, 40, 40), (600, 9, 0), (40, 40, 0)])
def test_every_call_of_a_large_and_much_called_function_is_clangs(
    cases, calls, ruled, clang, policies, tmp_path
):
    source = support.write(tmp_path, {"a.c": switch(cases, calls)}) / "a.c"
    flag = deploy.compile_flag(deploy.deploy(clang, policies["never"]))
    words = [clang.path, "-Oz", "-S", "-emit-llvm", source, "-o", "-"]
    done = support.run(*words, flag, "-Rpass=inline", "-Rpass-missed=inline")
    assert done.stderr.count(RULE) == ruled
    assert done.stderr.count("'small' not inlined") >= calls  # The policy keeps the rest.
    if ruled:
        assert "@pick" not in done.stdout + support.run(*words).stdout
