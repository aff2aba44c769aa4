"""Linked size and credit, on each kind of target."""

import shlex

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from compiler_opt.advisor import advice
from compiler_opt.binary import readers
from compiler_opt.oracle import attribution, flipping, link_probes, sharing
from compiler_opt.policy import model, tuning
from tests import support

TARGETS = {
    "x86_64": "",
    "cortex-m": "--target=thumbv7em-none-eabi -fno-pic -fno-exceptions -fno-unwind-tables",
    "riscv32": "--target=riscv32-unknown-elf -fno-pic -mno-relax",
    "aarch64": "--target=aarch64-linux-gnu",
    "wasm32": "--target=wasm32 -fno-pic",
}


def each(effects, count):
    return [effects.get(frozenset({index})) for index in range(count)]


@pytest.mark.parametrize("target", TARGETS)
def test_credit_is_what_each_flip_alone_does_to_the_link(target, clang, small_sources, tmp_path):
    before, flipped = support.probing(
        clang,
        support.extract(
            small_sources / "one.c", tmp_path, *TARGETS[target].split(), "-mno-outline"
        ),
    )
    found, (old,) = link_probes.Decisions(before), before.episodes.values()
    flips = [
        found.flip(tuning.every_call(f"{name}@one.c"), True)
        for name in ("small0", "small1", "large2")
    ]
    assert flipping.pack(flips, 1) == [flips]
    together = flipped(flips)
    alone = [flipped([flip]).sizes.linked - before.sizes.linked for flip in flips]
    assert alone[2] > 100
    slack = 0 if target == "wasm32" else 4  # Alignment.
    assert each(found.probe(None, model.HEURISTIC, flips).effects(together), 3) == pytest.approx(
        alone, abs=slack
    )

    ledger = sharing.Ledger()
    ledger.record(old)
    (new,), shares = together.episodes.values(), ledger.shares(old.module.target)
    assert each(shares.effects(old, new, flips), 3) == pytest.approx(alone, abs=slack)


@pytest.mark.parametrize("target", ["cortex-m", "riscv32", "aarch64"])
def test_outlined_code_is_charged_to_its_callers(target, clang, small_sources, tmp_path):
    build, _ = support.probing(
        clang, support.extract(small_sources / "one.c", tmp_path, *TARGETS[target].split())
    )
    (episode,) = build.episodes.values()
    assert b"OUTLINED_FUNCTION" in episode.data
    assert not any("OUTLINED" in name for name in build.functions)
    assert sum(f.size for f in build.functions.values()) == pytest.approx(
        build.sizes.linked, rel=0.03
    )


def test_a_shared_body_is_counted_once(clang, template_corpus):
    before, flipped = support.probing(clang, template_corpus)
    ledger, name = sharing.Ledger(), "_Z6sharedi"
    for episode in before.episodes.values():
        ledger.record(episode)
    flip = link_probes.Decisions(before).flip(tuning.every_call(name), True)
    after = flipped([flip])
    assert name in before.functions
    assert name not in after.functions
    parts = [
        ledger.shares(module.target).effects(old, after.episodes[module], [flip])[frozenset({0})]
        for module, old in before.episodes.items()
    ]
    assert sum(parts) == pytest.approx(after.sizes.linked - before.sizes.linked, abs=8)
    assert after.sizes.objects - before.sizes.objects < sum(parts) - 30


@pytest.mark.parametrize(
    "files",
    [
        {"a.c": "int main(void) { return 1; }", "b.c": "int main(void) { return 2; }"},
        {
            "a.c": '__attribute__((visibility("hidden"))) extern int gone;'
            "int f(void) { return gone; }"
        },
        {"a.c": "int table[9]; int *f(void) { return table; }"},
    ],
    ids=["several mains", "undefined hidden symbol", "not position-independent"],
)
def test_awkward_code_still_has_a_size(files, tmp_path, cli_json, policies):
    result = cli_json(
        "evaluate",
        support.write(tmp_path, files),
        "--cflags=-fno-pic",
        "--policy",
        policies["heuristic"],
    )
    assert result["baseline"] == result["policy"]
    assert result["baseline"]["linked"] > result["baseline"]["text"] > 0


def test_linked_size_is_that_of_a_link_by_hand(
    clang, template_sources, tmp_path, cli_json, policies
):
    support.write(tmp_path, {"exports": "{ global: _Z*left_*; _Z*right_*; local: *; };"})
    flags = "-fuse-ld=lld -nostdlib -shared -Wl,--gc-sections,--icf=all,-Bsymbolic"
    flags += f",--version-script={tmp_path}/exports"
    sources = sorted(template_sources.glob("*.cpp"))
    support.run(
        clang.path,
        "-Oz",
        "-fPIC",
        "-ffunction-sections",
        "-fdata-sections",
        *sources,
        *flags.split(),
        "-o",
        tmp_path / "so",
    )
    rows = [line.split() for line in support.run("size", "-A", tmp_path / "so").stdout.splitlines()]
    counted = (".text", ".rodata", ".data", ".eh_frame", ".eh_frame_hdr", ".gcc_except_table")
    by_hand = sum(int(row[1]) for row in rows if row and row[0] in counted)

    command = ("evaluate", template_sources, "--policy", policies["always"])
    ours = cli_json(*command)
    theirs = cli_json(
        *command,
        "--link_command",
        f"{shlex.quote(str(clang.path))} {{objects}} {flags} -s -o {{output}}",
    )
    assert (ours["link"], ours["baseline"]["linked"]) == ("model", by_hand)
    assert (theirs["link"], theirs["baseline"]["linked"]) == (
        "given",
        support.loaded(tmp_path / "so"),
    )
    assert theirs["policy"]["text"] > theirs["baseline"]["text"]


def test_a_bad_link_command_is_refused(cli, small_corpus):
    assert "{objects}" in cli("evaluate", small_corpus, "--link_command", "clang-22", status=2).err
    failed = cli(
        "evaluate", small_corpus, "--link_command", "clang-22 {objects} -o {output}", status=2
    )
    assert "undefined" in failed.err


def test_the_largest_stack_growth_is_reported(tmp_path, cli_json, policies):
    text = (
        "void use(char *);\n"
        "static void deep(void) { char b[512]; use(b); use(b + 1); use(b + 2); }\n"
        "void one(void) { deep(); use(0); }\nvoid two(void) { deep(); }\n"
    )
    for flags in (TARGETS["cortex-m"], "-flto"):
        result = cli_json(
            "evaluate",
            support.write(tmp_path, {"a.c": text}),
            f"--cflags={flags}",
            "--policy",
            policies["always"],
        )
        growth = result["largest_stack_growth"]
        assert growth["name"] in ("one", "two")
        assert 500 < growth["policy"] - growth["baseline"] < 560


@pytest.fixture(scope="module")
def objects(clang, template_sources, tmp_path_factory):
    output = tmp_path_factory.mktemp("objects") / "a.o"
    found = []
    for flags in ("", TARGETS["cortex-m"], TARGETS["wasm32"], "-flto"):
        support.run(
            clang.path, "-Oz", *flags.split(), "-c", template_sources / "left.cpp", "-o", output
        )
        found.append(output.read_bytes())
    return found


def test_every_format_gives_the_same_strong_symbols(objects):
    names = [set(readers.read(data).strong_symbols) for data in objects]
    assert len(names[0]) == 3
    assert names == [names[0]] * 4


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.integers(0, 3), st.floats(0, 1), st.binary(max_size=4))
def test_a_damaged_object_is_read_or_refused(objects, which, place, patch):
    data = objects[which]
    at = int(place * len(data))
    try:
        assert (
            readers.read(data[:at] + patch + (data[at + len(patch) :] if patch else b"")).functions
            is not None
        )
    except ValueError as refusal:
        assert str(refusal)


def test_a_body_that_moves_between_two_flips_is_credited_to_neither():
    def trace(*answers):
        pairs = [("big", "a"), ("outer", "b"), ("other", "c"), ("outer", "big")]
        return advice.Trace([tuning.Site(*pair, 0) for pair in pairs], None, np.array(answers))

    before, after = trace(False, False, False, False), trace(True, True, True, True)
    flips = [flipping.Flipper(before).single(index) for index in range(3)]
    changes = {"big": -2000, "outer": 1990, "other": -7}
    together = attribution.attribute(flips, [before], [after], changes, ["big"])
    assert together == {frozenset({0, 1}): -10, frozenset({2}): -7}
    assert each(together, 3) == [None, None, -7]
    apart = attribution.attribute(flips[::2], [before], [after], changes, ["big"])
    assert each(apart, 2) == [-10, -7]


def test_a_flip_is_not_blamed_for_the_copies_of_its_callee_that_another_brings():
    def trace(*decisions):
        sites = [tuning.Site(caller, callee, 0) for caller, callee, _ in decisions]
        return advice.Trace(sites, None, np.array([answer for *_, answer in decisions]))

    before = trace(("f", "tiny", True), ("big", "tiny", True), ("g", "big", False))
    after = trace(("f", "tiny", False), ("big", "tiny", True), ("g", "big", True))
    flips = [flipping.Flipper(before).single(index) for index in (0, 2)]
    changes = {"f": -3, "tiny": 40, "g": 500, "big": -600}
    effects = attribution.attribute(flips, [before], [after], changes, ["tiny", "big"], True)
    assert each(effects, 2) == [37, -100]


NAMES = st.frozensets(st.sampled_from("abcdefgh"), max_size=3)


@settings(derandomize=True)
@given(st.lists(st.tuples(NAMES, NAMES)), st.integers(1, 4))
def test_flips_that_share_a_compile_never_overlap(sets, compiles):
    flips = [
        flipping.Flip({tuning.Site("", "", i): True}, (i,), *pair) for i, pair in enumerate(sets)
    ]
    packed = flipping.pack(flips, compiles)
    assert len(packed) <= compiles
    assert set(flips[:compiles]) <= {flip for members in packed for flip in members}
    for members in packed:
        assert all(
            a.reach.isdisjoint(b.reach | b.needs) for a in members for b in members if a is not b
        )
