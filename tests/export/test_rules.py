"""What an exported graph keeps of the safety rules, shown in real clang through the channel."""

import numpy as np
import pytest

from compiler_opt.advisor import advice, routes
from compiler_opt.export import rules
from compiler_opt.inlining import features
from compiler_opt.policy import model, roles
from tests import support


def constant(inline):
    """A network with all of LLVM's inputs, which always gives one answer."""
    network = support.random_network(features.names())
    return model.Policy(network.leaning(1e4 if inline else -1e4))


@pytest.fixture
def build(clang, tmp_path):
    channel = routes.open_route(clang, "channel")

    def run(source, decider, *flags):
        command = [clang.path, "-Oz", *flags, "-c", source, "-o", tmp_path / "a.o"]
        if decider:
            channel.compile(list(map(str, command)), advice.Request(decider), 60)
        else:
            support.run(*command)
        return (tmp_path / "a.o").read_bytes()

    return run


@pytest.mark.parametrize(
    ("source", "harm"),
    [
        ("inline int low(int b) { return b >> 8; } int f(int x) { return low(x); }", "low"),
        (
            "void absent(void); static void start(int k) { if (k == 3) absent(); }"
            "void f(void) { start(1); start(5); }",
            "absent",
        ),
        (
            "volatile int g; static void put(int x) { g = x; }"
            '__attribute__((section(".ram"))) void f(int x) { put(x); put(-x); }',
            "put",
        ),
    ],
    ids=["inline only", "dead code", "helper in RAM"],
)
def test_what_clang_inlines_is_inlined(source, harm, build, tmp_path):
    path = support.write(tmp_path, {"a.c": source}) / "a.c"
    assert harm.encode() in build(path, constant(False))
    assert build(path, rules.Graph(constant(False))) == build(path, None)


def test_a_body_that_may_lack_a_definition_does_not_grow(build, tmp_path):
    source = """
        int sink(int);
        int large(int x) { return sink(x) + sink(x + 1) + sink(x + 2) + sink(x * x); }
        inline int only_here(int x) { return large(x); }
        int f(int x) { return only_here(x); }
    """
    path = support.write(tmp_path, {"a.c": source}) / "a.c"
    # It takes every call but one whose callee is such a body.
    layer = np.float32([[-1], [0]]), np.float32([0.5])
    names = ("is_callee_avail_external", "is_caller_avail_external")
    network = model.Network(names, np.zeros(2, "f4"), np.ones(2, "f4"), (layer,))
    assert b"only_here" in build(path, model.Policy(network))
    assert b"only_here" not in build(path, rules.Graph(model.Policy(network)))


@pytest.mark.parametrize("target", ["x86_64-linux-gnu", "thumbv7em-none-eabi"])
def test_a_network_with_no_say_gives_clangs_object(target, build, template_sources):
    idle = rules.Graph(constant(True).with_row(roles.IDLE))
    source, flag = template_sources / "left.cpp", f"--target={target}"
    assert build(source, idle, flag) == build(source, None, flag)
    assert build(source, rules.Graph(constant(True)), flag) != build(source, None, flag)
