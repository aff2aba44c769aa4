"""What the first release offered still works. `interface.json` was read from that release."""

import inspect
import json
import re
from pathlib import Path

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
def test_a_command_keeps_its_json_keys(command, tmp_path, cli_json, policies):
    support.write(tmp_path, {"a.c": support.small_source("a", 1)})
    words = command.format(t=tmp_path).split()
    words += ["--policy", policies["always"]] * (words[0] == "explain")  # So that a call differs.
    assert set(RELEASED["json"][command]) <= keys(cli_json(*words))


def test_the_api_keeps_its_names_and_parameters():
    for name, parameters in RELEASED["api"].items():
        member = getattr(api, name)
        now = list(inspect.signature(member).parameters.values()) if parameters else []
        assert [f"{p.name} {p.kind.name}" for p in now[: len(parameters)]] == parameters
        assert all(added.default is not added.empty for added in now[len(parameters) :])


def test_every_gin_name_binds():
    import gin

    import compiler_opt.train.settings  # noqa: F401

    bindings = [f"{name}.{field}" for name, fields in RELEASED["gin"].items() for field in fields]
    imports = [f"import compiler_opt.{name}" for name in RELEASED["gin_imports"]]
    gin_config.parse([], [*imports, *(f"{binding} = 7" for binding in bindings)])
    assert {gin.query_parameter(binding) for binding in bindings} == {7}


def test_a_stored_operative_config_parses():
    from compiler_opt.train.settings import Settings

    settings = Settings.parse([str(HERE / "operative_config.gin")], [])
    assert (settings.schedule.iterations, type(settings.training.reward).__name__) == (
        3,
        "LinkCredit",
    )


def test_train_keeps_its_json_keys(small_corpus, tmp_path, cli_json):
    options = support.params("Training.algorithm=None", "Training.held_out_fraction=0.3")
    summary = cli_json("train", small_corpus, "--out", tmp_path, *support.NO_EXPORT, *options)
    assert set(RELEASED["train_json"]) <= keys(summary)
