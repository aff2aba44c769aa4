"""A policy acts for the processors and steps that its roles name, and is stock clang elsewhere."""

import dataclasses
import itertools
import json

import pytest

from compiler_opt.advisor import advice, routes
from compiler_opt.inlining import stages
from compiler_opt.policy import location, policy_file, roles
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
        table = {family: roles.IDLE.giving("network", *on) for family, on in scope.items()}
        table["default"] = roles.IDLE
        policy = dataclasses.replace(support.POLICIES["always"], roles=table)
        policy_file.save(tmp_path / "p.json", policy)
        return tmp_path / "p.json"

    return run


@pytest.mark.parametrize("route", ["plugin", "channel"])
@pytest.mark.parametrize("family", TRIPLES)
def test_it_acts_only_for_its_family(family, route, save, clang, small_sources, tmp_path):
    words = [clang.path, "-Oz", f"--target={TRIPLES[family]}", "-c", small_sources / "one.c"]
    command, advisor = [*map(str, words), "-o", f"{tmp_path}/a.o"], routes.open_route(clang, route)

    def compiled():
        support.run(*command)
        return (tmp_path / "a.o").read_bytes()

    def scoped(*families):
        policy = policy_file.load(save(dict.fromkeys(families, ("no-lto",))))
        advisor.compile(command, advice.Request(policy), 60)
        return (tmp_path / "a.o").read_bytes()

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


def test_a_veto_only_refuses(clang, cli, tmp_path):
    small = "static int twice(int x) { return 2 * x; }\nint c(int x) { return twice(x); }\n"
    source = support.write(tmp_path, {"a.c": support.small_source("a", 1) + small}) / "a.c"

    def code(*flags):
        return support.run(clang.path, "-Oz", *flags, "-S", source, "-o-").stdout

    def vetoed(name):
        policy = support.POLICIES[name].with_row(roles.Row(no_lto="veto"))
        policy_file.save(tmp_path / "p.json", policy)
        return code(cli("flags", "--policy", tmp_path / "p.json").out.strip())

    assert vetoed("always") == code()
    assert "twice" in vetoed("never") and "twice" not in code()


def test_every_combination_of_version_2_keeps_its_meaning():
    """The expected values are the conditions that the plugin of that version tested."""
    stored = json.loads((support.ROOT / "tests/stored/2/tuned.json").read_text())
    subsets = [list(one) for n in range(5) for one in itertools.combinations(stages.ALL, n)]
    scopes = [{}, {"wasm": ["no-lto"]}, *({"arm": on} for on in subsets)]
    for left, scope, waits, favours in itertools.product(subsets, scopes, *[(False, True)] * 2):
        old = {"heuristic_stages": left, "waits_for_link": waits, "favours_link": favours}
        policy = policy_file.from_json(support.ROOT, stored | old | {"scope": scope})
        row, acts = policy.row(TRIPLES["arm"]), {}
        for stage in ("no-lto", *stages.ALL):
            acts[stage] = stage not in left and (not scope or stage in scope.get("arm", ()))
            assert policy.acts_in(TRIPLES["arm"], stage) == acts[stage]
        assert (row.full_compile == "link") == waits
        answerer = row.cannot_wait if waits else row.full_compile
        assert (answerer == "veto" or row.early_inliner) == (favours and acts["full-link"])


@pytest.mark.parametrize(
    ("edit", "said"),
    [
        (lambda table: {**table, "thumb": {}}, "'thumb' - at `key` in `$.roles`; it takes x86, "),
        (lambda table: {"arm": table["default"]}, "no row called `default`"),
        (lambda table: {"default": {"no-lto": "link"}}, "it takes heuristic, network, veto"),
        (lambda table: {"default": {"link": "veto"}}, "it takes no-lto, thin-compile"),
    ],
)
def test_a_mistaken_role_is_named(edit, said, save, cli):
    value = json.loads((path := save({})).read_text())
    path.write_text(json.dumps(value | {"roles": edit(value["roles"])}))
    assert said in cli("flags", "--policy", path, status=2).err


@pytest.mark.parametrize("feature_set", ["llvm", "extended"])
@pytest.mark.parametrize("family", TRIPLES)
def test_a_shipped_policy_acts_for_each_family_that_it_knows(family, feature_set):
    policy = policy_file.load(location.shipped(feature_set, family))
    assert policy.feature_set == feature_set
    # On LLVM's features alone, it made a validation project too large for these.
    idle = {"other", "arm", "riscv"} if feature_set == "llvm" else {"other"}
    assert policy.acts_in(TRIPLES[family], None) == (family not in idle)


def test_the_channel_takes_the_shipped_policy_of_the_target(cli_json, small_sources):
    words = [
        "evaluate",
        small_sources,
        f"--cflags=--target={TRIPLES['aarch64']}",
        "--route",
        "channel",
    ]
    chosen, named = (
        cli_json(*words),
        cli_json(*words, "--policy", location.shipped("llvm", "aarch64")),
    )
    assert chosen["policy"] == named["policy"]
    assert not any("no gain" in warning for warning in chosen["warnings"])
