"""A policy with a scope acts for its processors and steps, and is stock clang elsewhere."""

import dataclasses
import json

import pytest

from compiler_opt.inlining import stages
from compiler_opt.policy import location, model, policy_file
from tests import support

TRIPLES = {
    "x86": "i686-unknown-linux-gnu",
    "aarch64": "aarch64-linux-gnu",
    "arm": "thumbv7m-none-eabi",
    "riscv": "riscv32-unknown-elf",
    "wasm": "wasm32-unknown-unknown",
    "other": "powerpc64le-linux-gnu",
}


@pytest.fixture
def save(tmp_path):
    def run(scope):
        policy = dataclasses.replace(support.POLICIES["always"], scope=scope)
        policy_file.save(tmp_path / "p.json", policy)
        return tmp_path / "p.json"

    return run


@pytest.mark.parametrize("route", ["plugin", "channel"])
@pytest.mark.parametrize("family", TRIPLES)
def test_it_acts_only_for_its_family(family, route, save, clang, small_sources, tmp_path):
    def compiled(*launcher):
        words = [clang.path, "-Oz", f"--target={TRIPLES[family]}", "-c", small_sources / "one.c"]
        support.run(*launcher, *words, "-o", tmp_path / "a.o")
        return (tmp_path / "a.o").read_bytes()

    def scoped(*families):
        policy = save(dict.fromkeys(families, ("no-lto",)))
        return compiled(*support.COMMAND, "cc", "--route", route, "--policy", policy, "--")

    assert stages.family(TRIPLES[family]) == family
    assert scoped(*TRIPLES.keys() - {family}) == compiled() != scoped(family)


@pytest.mark.parametrize("mode", ["thin", "full"])
def test_it_acts_only_in_its_steps(mode, save, small_sources, cli_json):
    def evaluate(*steps):
        policy = save({"x86": steps})
        words = [f"--cflags=-flto={mode} --target=x86_64-linux-gnu", "--no_advice"]
        return cli_json("evaluate", small_sources / "one.c", *words, "--policy", policy)

    acting, idle = evaluate(f"{mode}-link"), evaluate("no-lto")
    assert acting["policy"]["linked"] > acting["baseline"]["linked"]
    assert acting["warnings"] == []
    assert idle["policy"] == idle["baseline"]
    assert "has shown no gain for x86_64" in idle["warnings"][0]


def test_narrowing_keeps_the_steps_of_one_target():
    policy = model.Policy(scope={"arm": ("no-lto", "full-link"), "x86": stages.ALL})
    narrowed = policy.narrowed("thumbv6m-none-eabi")
    assert narrowed.heuristic_stages == ("thin-compile", "thin-link", "full-compile")
    assert narrowed.acts_in("mips-linux-gnu", "full-link")


@pytest.mark.parametrize(
    ("scope", "said"),
    [
        ({"thumb": []}, "'thumb' is none of x86, aarch64, arm"),
        ({"arm": ["link"]}, "'link' is none of no-lto, thin-compile"),
        ({"arm": "no-lto"}, "is not a fitting list"),
    ],
)
def test_a_mistaken_scope_is_named(scope, said, save, cli):
    path = save({})
    path.write_text(json.dumps(json.loads(path.read_text()) | {"scope": scope}))
    assert said in cli("flags", "--policy", path, status=2).err


@pytest.mark.parametrize("feature_set", ["llvm", "extended"])
@pytest.mark.parametrize("family", TRIPLES)
def test_a_shipped_policy_acts_for_each_family_that_it_knows(family, feature_set):
    policy = policy_file.load(location.shipped(feature_set, family))
    assert policy.feature_set == feature_set
    assert policy.acts_in(TRIPLES[family], None) == (family != "other")


def test_the_channel_takes_the_shipped_policy_of_the_target(cli_json, small_sources):
    words = ["evaluate", small_sources, f"--cflags=--target={TRIPLES['arm']}", "--route", "channel"]
    chosen, named = cli_json(*words), cli_json(*words, "--policy", location.shipped("llvm", "arm"))
    assert chosen["policy"] == named["policy"]
    assert not any("no gain" in warning for warning in chosen["warnings"])
