"""Which reward a run takes."""

import pytest

from compiler_opt.advisor import routes
from compiler_opt.builds import building, episodes
from compiler_opt.corpus import store
from compiler_opt.support import parallel
from compiler_opt.train import crediting
from compiler_opt.train.settings import Settings
from tests import support


@pytest.mark.parametrize(
    ("flags", "route", "params", "expected"),
    [
        ("", "plugin", [], "EngineCredit"),
        ("", "plugin", ["Schedule.iteration_megabytes=1e-4"], "ProbeCredit"),
        ("", "plugin", ["Training.algorithm=@Cloning()"], "ProbeCredit"),
        ("", "channel", [], "ProbeCredit"),
        ("", "plugin", ["ProbeCredit.compiles=5"], "ProbeCredit"),
        ("", "plugin", ["Training.reward=@ProbeCredit()"], "ProbeCredit"),
        ("-flto=thin", "plugin", [], "LinkCredit"),
        ("-flto=thin", "plugin", ["Training.reward=@EngineCredit()"], "EngineCredit"),
        ("--target=riscv32-none-elf", "plugin", [], "LinkCredit"),
    ],
)
def test_the_reward_suits_the_build_and_the_settings(
    flags, route, params, expected, clang, tmp_path
):
    sources = support.write(tmp_path / "src", {"a.c": support.small_source("a", 1)})
    corpus = store.load(support.extract(sources, tmp_path / "corpus", flags))
    compiler = episodes.Compiler(clang, routes.open_route(clang, route))
    builder = building.Builder(corpus, compiler, parallel.LocalExecutor())
    reward = crediting.choose(builder, Settings.parse([], params))
    assert type(reward).__name__ == expected
