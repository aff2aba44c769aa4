"""Code that a general policy is apt to make larger."""

import pytest

from compiler_opt.policy import location
from tests import support

NO_TABLES = "-fno-exceptions -fno-asynchronous-unwind-tables"


def deques():
    """Each module has a deque of its own pointers, and the linker folds their functions."""
    text = "#include <deque>\nstruct T{n};\nusing Q = std::deque<T{n}*>;\n"
    text += "void add{n}(Q& q, T{n}* p) {{ q.push_back(p); }}\n"
    more = "void push{n}(Q& q, T{n}* p) {{ q.push_front(p); }}\n"
    return {f"m{n}.cpp": (text + more * (n % 2)).format(n=n) for n in range(5)}


def scanner():
    """Large helpers with many returns, each of which is called once."""
    text = "int kind(const char *), note(const char *, const char **);\n"
    for n in range(3):
        steps = "".join(
            f"while (p != end && kind(p) == {n + k}) p += {k % 3 + 1};\n"
            f"if (p == end) return -{k + 1}; if (*p == {k + 40}) {{ *next = p; return {k}; }}\n"
            for k in range(12)
        )
        text += f"static int scan{n}(const char *p, const char *end, const char **next) {{\n"
        text += f"{steps}return note(p, next); }}\n"
    cases = "".join(f"case {n}: return scan{n}(p + 1, end, next);\n" for n in range(3))
    text += "int token(const char *p, const char *end, const char **next) {\n"
    return {"scanner.c": f"{text}switch (kind(p)) {{\n{cases}}}\nreturn 0; }}\n"}


@pytest.mark.parametrize(("files", "flags"), [(deques, NO_TABLES), (scanner, "")])
def test_the_shipped_inlining_does_no_harm(files, flags, tmp_path, cli_json):
    words = [support.write(tmp_path, files()), f"--cflags=-fPIC {flags}", "--decisions=inlining"]
    found = cli_json("evaluate", *words, "--policy", location.shipped("extended"), "--no_advice")
    assert found["policy"]["linked"] <= 1.003 * found["baseline"]["linked"]
