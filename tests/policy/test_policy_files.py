import dataclasses
import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from compiler_opt.inlining import features
from compiler_opt.policy import fit, location, model, policy_file, roles, tuning
from compiler_opt.support import errors
from tests import support

TUNED = dataclasses.replace(
    support.POLICIES["random"],
    exclude=model.Exclusions(("isr_*",), ("crypto/*.c",)),
    profile={"Call insts": 0.5},
    roles={"arm": roles.Row(full_compile="link", cannot_wait="network"), "default": roles.IDLE},
    tuning=tuning.Tuning(
        {"a.c": tuning.File(True, "f00d", False)},
        {
            tuning.every_call("f@a.c"): tuning.Override(True, "0123abcd"),
            tuning.Site("g", "h", 2, at_link=True): tuning.Override(False),
        },
    ),
)


def test_a_policy_survives_its_file(tmp_path):
    policy_file.save(tmp_path / "p.json", TUNED)
    assert policy_file.to_json(policy_file.load(tmp_path / "p.json")) == policy_file.to_json(TUNED)
    assert sum('"callee":' in line for line in (tmp_path / "p.json").read_text().splitlines()) == 2


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: text[: len(text) // 2], "cut off"),
        (lambda text: "<html>Sign in</html>", "not JSON"),
        (lambda text: "\x80\x04cos\nsystem\n", "not JSON"),
        (lambda text: text.replace('"version": 3', '"version": 99'), "Upgrade"),
        (lambda text: text.replace('"bias": "', '"bias": "AAAAAA'), "damaged"),
    ],
)
@pytest.mark.parametrize("command", ["flags", "evaluate {c}", "cc", "tune {c} --out {t}/t.json"])
def test_a_bad_policy_is_refused(damage, cause, command, cli, policies, small_corpus, tmp_path):
    path = support.write(tmp_path, {"p.json": damage(policies["random"].read_text())}) / "p.json"
    words = [*command.format(c=small_corpus, t=tmp_path).split(), "--policy", path]
    error = cli(*words, *["--", "clang-22", "-Oz", "-c", "a.c"] * (command == "cc"), status=2).err
    assert str(path) in error
    assert cause in error


def places(value, path=()):
    yield path
    children = (
        value.items()
        if isinstance(value, dict)
        else enumerate(value)
        if isinstance(value, list)
        else ()
    )
    for key, child in children:
        yield from places(child, (*path, key))


@settings(derandomize=True, deadline=None, max_examples=500)
@given(
    st.sampled_from(list(places(policy_file.to_json(TUNED)))[1:]),
    st.sampled_from([None, True, -1, 1 << 70, 0.5, float("nan"), "", "x", [], {}, [[]], {"a": 1}]),
)
def test_any_edit_gives_a_sound_policy_or_a_refusal(place, replacement):
    value = inner = policy_file.to_json(TUNED)
    for key in place[:-1]:
        inner = inner[key]
    inner[place[-1]] = replacement
    try:
        policy = policy_file.from_json(Path("p.json"), value)
    except errors.InputError as refusal:
        assert "p.json" in str(refusal)
    else:
        assert json.dumps(policy_file.to_json(policy), allow_nan=False)


@settings(derandomize=True)
@given(st.lists(st.integers(-(1 << 62), 1 << 62), min_size=38, max_size=38))
def test_a_network_is_finite_on_any_features(values):
    seen = model.Observations(features.names(), np.array([values]))
    assert np.isfinite(support.POLICIES["random"].network.logits(seen)).all()


@settings(derandomize=True)
@given(
    st.sets(
        st.lists(st.sampled_from("abc"), max_size=3).map(lambda dirs: "/".join([*dirs, "util.c"]))
    )
)
def test_file_keys_differ_and_survive_a_move(files):
    keys = tuning.file_keys(f"/home/old/{name}" for name in files)
    tuned = tuning.Tuning(dict.fromkeys(keys.values(), tuning.File()))
    assert len(tuned.files) == len(files)
    assert [tuned.key_of(f"/new/{name}") for name in files] == [
        keys[f"/home/old/{name}"] for name in files
    ]


def test_only_a_mismatch_that_matters_is_warned_of_and_once():
    origin = model.Origin(22, "x86_64-pc-linux-gnu", "none")
    trained = dataclasses.replace(support.POLICIES["random"], origin=origin)
    assert fit.warning(trained, fit.Use(19, "x86_64-unknown-freebsd", "none")) == ""
    warning = fit.warning(trained, fit.Use(19, "thumbv7em-none-eabi", "thin"))
    assert warning.count("Warning") == 1
    assert "x86_64, not arm" in warning
    assert "not ThinLTO" in warning
    assert "clang 22, not 19" in fit.warning(
        dataclasses.replace(TUNED, origin=origin), fit.Use(19, "", None)
    )


def test_evaluate_warns_of_another_target(cli, small_sources, tmp_path):
    policy = dataclasses.replace(
        support.POLICIES["random"], origin=model.Origin(22, "x86_64-linux")
    )
    policy_file.save(tmp_path / "p.json", policy)
    words = [small_sources, "--cflags=--target=wasm32", "--policy", tmp_path / "p.json"]
    assert cli("evaluate", *words).err.count("Warning") == 1


@pytest.mark.parametrize("feature_set", ["llvm", "extended"])
def test_the_shipped_policies_save_bytes_on_the_sample(feature_set, cli_json):
    path = location.shipped(feature_set)
    assert policy_file.load(path).feature_set == feature_set
    result = cli_json("evaluate", support.ROOT / "examples/inventory", "--policy", path)
    assert result["policy"]["linked"] < result["baseline"]["linked"]
    assert result["warnings"] == []


@pytest.mark.parametrize(
    ("part", "edit", "said"),
    [
        ("exclude", {"file": ["a.c"]}, "`file` - at `$.exclude`; it takes functions, files"),
        ("guard", {"max_frames": 8}, "`max_frames` - at `$.guard`; it takes max_cost, "),
        ("guard", {"max_frame_growth": -1}, ">= 0 - at `$.guard.max_frame_growth`"),
        ("origin", {"level": "Oz"}, "'Oz' - at `$.origin.level`; it takes any, size, speed"),
    ],
)
def test_a_mistaken_edit_is_named(part, edit, said, tmp_path, cli):
    value = json.loads(location.shipped("extended").read_text())
    value[part] |= edit
    (path := tmp_path / "edited.json").write_text(json.dumps(value))
    assert said in cli("flags", "--policy", path, status=2).err
