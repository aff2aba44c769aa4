import os
import subprocess
import sys

import numpy as np
import pytest

from compiler_opt.advisor import advice
from compiler_opt.corpus import store
from compiler_opt.inlining import features
from compiler_opt.native import plugins
from compiler_opt.policy import model, tuning
from tests import support


@pytest.fixture(scope="module")
def module(each_clang, tmp_path_factory):
    source = support.ROOT / "examples/inventory/src/filter.cpp"
    include = f"-I{source.parent.with_name('include')}"
    return store.load(
        support.extract(source, tmp_path_factory.mktemp("c"), include, clang=each_clang)
    ).modules[0]


@pytest.mark.parametrize("route", ["plugin", "channel"])
def test_replaying_the_heuristic_gives_its_own_size(each_clang, route, module):
    compiler = support.compiler(each_clang, route)
    replayed = compiler.run(module, advice.Request(model.HEURISTIC))
    assert 0 < replayed.trace.inlined.sum() < len(replayed.trace.sites)
    assert replayed.contents.size == compiler.run(module, None).contents.size


def test_both_routes_see_the_same_features(each_clang, module):
    names, request = [*features.names(), features.DEFAULT_DECISION], advice.Request(model.HEURISTIC)
    plugin, channel = (
        support.compiler(each_clang, route).run(module, request).trace.observations
        for route in ("plugin", "channel")
    )
    assert plugin.names[:38] == features.names()
    asked = iter(channel.select(names).tolist())  # The rules answer a few of these for the plugin.
    assert all(row in asked for row in plugin.select(names).tolist())
    assert len(plugin) > 0.9 * len(channel)


def test_the_plugin_decides_as_numpy_does(each_clang, module):
    compiler = support.compiler(each_clang)
    offered = compiler.run(module, advice.Request(model.HEURISTIC)).trace.observations.names
    policy = model.Policy(support.random_network(offered[::-1], seed=5), model.Guard(5, 10, 60))
    trace = compiler.run(module, advice.Request(policy)).trace
    assert policy.refuses(trace.observations).any()
    assert trace.inlined.any()
    np.testing.assert_array_equal(trace.inlined, policy.logits(trace.observations) > 0)


def test_the_narrowest_override_wins(clang, small_corpus):
    callee = "large0@one.c"
    overrides = {tuning.every_call(callee): True, tuning.Site("one_c0", callee, 1): False}
    (module,) = (m for m in store.load(small_corpus).modules if m.name.startswith("one"))
    trace = (
        support.compiler(clang)
        .run(module, advice.Request(support.POLICIES["never"], overrides))
        .trace
    )
    answers = dict(zip(trace.sites, trace.inlined.tolist(), strict=True))
    assert {site.occurrence for site, inlined in answers.items() if inlined} >= {0, 2}
    assert not answers[tuning.Site("one_c0", callee, 1)]
    assert {site.callee for site, inlined in answers.items() if inlined} == {callee}


def test_the_plugin_speaks_through_rpass(clang, small_sources, policies, cli):
    def remarks(name, option):
        flag = cli("flags", "--policy", policies[name]).out.strip()
        return support.run(
            clang.path, "-Oz", flag, option, "-c", small_sources / "one.c", "-o", os.devnull
        ).stderr

    assert (
        "one.c:4:28: remark: 'small0' inlined into 'one_a0' "
        "by compiler-opt's policy (confidence 73%)" in remarks("always", "-Rpass=^inline$")
    )
    assert "'small0' not inlined into 'one_a0'" in remarks("never", "-Rpass-missed=^inline$")


def test_many_compiles_at_once_build_the_plugin_once(clang, tmp_path, small_sources, policies):
    # Compiling the plugin's object again would take half a minute, so each would copy it.
    code = plugins.plugin(clang).with_name(plugins.OBJECT)
    program = (
        "import shutil, sys\n"
        "from compiler_opt.cli import main\n"
        "from compiler_opt.native import plugins\n"
        f"plugins.compile_as_one = lambda *given: shutil.copy({str(code)!r}, given[-1])\n"
        "sys.exit(main.main(sys.argv[1:]))"
    )
    command = [sys.executable, "-c", program, "cc", "--policy", policies["always"]]
    command += ["--", "clang-22", "-Oz", "-c"]
    env = {**os.environ, "COMPILER_OPT_CACHE": str(tmp_path)}
    compiles = [
        subprocess.Popen(
            [*command, small_sources / "one.c", "-o", "-"],
            env=env,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )
        for _ in range(6)
    ]
    objects, notes = zip(*(child.communicate(timeout=200) for child in compiles), strict=True)
    assert [child.returncode for child in compiles] == [0] * 6
    assert len(set(objects)) == 1
    assert b"".join(notes).count(b"Building the plugin") == 1


def test_doctor(cli, cli_json):
    assert all(check["ok"] for check in cli_json("doctor")["checks"])
    assert "install" in cli("doctor", "--clang", "no-such-clang", status=1).out


def test_the_feature_table():
    assert (len(features.names(16)), len(features.names())) == (35, 38)
