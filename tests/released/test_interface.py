"""What the first release offered still works. `interface.json` was read from that release."""

import inspect
import json
import re
import sys
from pathlib import Path

import numpy as np
import pytest

from compiler_opt import api
from compiler_opt.support import gin_config
from tests import support

HERE = Path(__file__).parent
RELEASED = json.loads((HERE / "interface.json").read_text())


def keys(value, prefix=""):
    if isinstance(value, list):
        return {key for item in value for key in keys(item, prefix)}
    items = value.items() if isinstance(value, dict) else ()
    return {key for name, item in items for key in {prefix + name, *keys(item, f"{prefix}{name}.")}}


@pytest.mark.parametrize("command", RELEASED["flags"])
def test_a_command_keeps_its_flags(command, cli):
    usage = cli(command, "--help").out
    for flag, choices in RELEASED["flags"][command].items():
        listed = re.search(rf"^  {flag}\b(?: \{{(.*?)\}})?", usage, re.MULTILINE)
        assert listed, flag
        assert set(choices) <= set((listed[1] or "").split(","))


@pytest.mark.parametrize("command", RELEASED["json"])
def test_a_command_keeps_its_json_keys(command, tmp_path, cli_json):
    support.write(tmp_path, {"a.c": support.small_source("a", 1)})
    assert set(RELEASED["json"][command]) <= keys(cli_json(*command.format(t=tmp_path).split()))


def test_the_api_keeps_its_names_and_parameters():
    for name, parameters in RELEASED["api"].items():
        member = getattr(api, name)
        now = list(inspect.signature(member).parameters.values()) if parameters else []
        assert [f"{p.name} {p.kind.name}" for p in now[: len(parameters)]] == parameters
        assert all(added.default is not added.empty for added in now[len(parameters) :])


def test_every_gin_name_binds_even_when_spelled_out():
    import gin

    modules = {name.rpartition(".")[0] for name in RELEASED["gin"]}
    bindings = [f"{name}.{field}" for name, fields in RELEASED["gin"].items() for field in fields]
    gin_config.parse([], [*(f"import {m}" for m in modules), *(f"{b} = 7" for b in bindings)])
    assert {gin.query_parameter(binding) for binding in bindings} == {7}


def test_a_stored_operative_config_parses():
    from compiler_opt.train.settings import Settings

    settings = Settings.parse([str(HERE / "operative_config.gin")], [])
    assert (settings.schedule.iterations, type(settings.training.reward).__name__) == (
        3,
        "LinkCredit",
    )


def test_a_users_learner_trains_and_resumes(
    small_corpus, tmp_path, policies, cli_json, monkeypatch
):
    monkeypatch.setattr(sys, "path", [*sys.path, str(HERE)])
    text = "import their_learner\nTraining.algorithm = @Leaning()\nLeaning.step = 5.0\n"
    text += f"Training.warm_start = '{policies['always']}'\nTraining.guard = None\n"
    text += "Training.held_out_fraction = 0.3\n"
    words = ["train", small_corpus, "--out", tmp_path / "run"]
    theirs = support.write(tmp_path, {"theirs.gin": text}) / "theirs.gin"
    summary = cli_json(*words, "--gin_file", theirs, *support.iterations(1))
    first, last = (judgement["linked_vs_heuristic"] for judgement in summary["history"])
    assert last < first
    assert set(RELEASED["train_json"]) <= keys(summary)
    cli_json(*words, *support.iterations(2))
    assert np.load(tmp_path / "run/checkpoint.npz")["learner_2"] == 2
