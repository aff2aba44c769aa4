"""Each choice acts, on one function alone, and the engine knows by how much."""

import dataclasses

import numpy as np
import pytest

from compiler_opt.advisor import advice, deploy
from compiler_opt.binary import readers
from compiler_opt.oracle import passes
from compiler_opt.passes import choices
from compiler_opt.policy import model, policy_file, tuning
from tests import support
from tests.passes import forcing

TARGETS = {
    "x86": ["--target=x86_64-linux-gnu"],
    "thumb": ["--target=thumbv7em-none-eabi", "-mno-outline"],
    "aarch64": ["--target=aarch64-linux-gnu", "-mno-outline"],
    "riscv": ["--target=riscv32-none-elf", "-march=rv32imac", "-mno-relax", "-mno-outline"],
    "wasm": ["--target=wasm32-unknown-unknown"],
}
# The sample has nothing for these to do.
NOT_IN_THE_SAMPLE = {"skip-early-cse", "split-for-size", "add-sink", "add-split-offsets"}
NOT_IN_THE_SAMPLE |= {"add-gvn-hoist"}


def copies(clang, folder, count, target):
    """Returns a source with copies of the sample, whose functions end in their copy's number."""
    parts = [f"#undef F\n#define F(name) name##_{n}\n{forcing.SAMPLE}" for n in range(count)]
    return forcing.Source(
        clang, support.write(folder, {"a.c": "".join(parts)}) / "a.c", TARGETS[target]
    )


def number(function):
    return int(function.partition("@")[0].rpartition("_")[2])


def code(data):
    return {name: (f.size, f.body) for name, f in readers.read(data).functions.items()}


def test_each_choice_changes_some_function_that_has_it_and_no_other(each_clang, tmp_path):
    count, acting, offered = len(choices.NAMES), set(), 0
    for target in ("x86", "thumb", "riscv"):
        source = copies(each_clang, tmp_path, count + 1, target)
        data, plans = source.compile(forcing.IDLE)
        picks = {body: tuning.Pick(1 << number(body.function) >> 1) for body in plans.bodies}
        stock, (data, _) = code(data), source.compile(model.Policy(passes=model.Passes({}, picks)))
        changed = {number(name) for name, one in code(data).items() if one != stock[name]}
        assert 0 not in changed
        acting |= {choices.NAMES[n - 1] for n in changed}
        offered |= np.bitwise_or.reduce(plans.offered)
    assert set(choices.named(offered)) - acting <= NOT_IN_THE_SAMPLE


@pytest.mark.parametrize("target", TARGETS)
def test_the_engine_gives_each_function_its_real_growth(target, clang, tmp_path):
    random, late = np.random.default_rng(support.SEED), forcing.ALL & ~choices.EARLY
    source = copies(clang, tmp_path, 3, target)
    source.flags = [*source.flags, "-fno-asynchronous-unwind-tables", "-fno-jump-tables"]
    stock, plans = source.compile(forcing.IDLE)
    sets = {
        body.function: late & int(random.integers(forcing.ALL) & random.integers(forcing.ALL))
        for body in plans.bodies
    }
    asked = {name: advice.PassQuestion(0, [(s, advice.Fate.UNDONE)]) for name, s in sets.items()}
    sizes = source.compile(forcing.IDLE, pass_questions=asked)[1].sizes
    before, after = code(stock), code(source.forced(sets.get)[0])
    real = {name: after[name][0] - before[name][0] for name in before if "leaf" not in name}
    told = {name: sizes[name][1] - sizes[name][0] for name in real if sizes[name][1]}
    assert len(told) > 12
    assert any(told.values())
    assert told == pytest.approx({name: real[name] for name in told}, abs=2)  # Of padding.


@pytest.mark.parametrize("lto", ["-fno-lto", "-flto=thin", "-flto"])
def test_a_program_does_the_same_with_random_choices(lto, each_clang, tmp_path):
    random, files = np.random.default_rng(support.SEED), sorted(forcing.HERE.glob("*.c"))
    command = [each_clang.path, "-Oz", "-fuse-ld=lld", lto, *files, "-o", tmp_path / "a.out"]
    support.run(*command)
    stock, wanted = (tmp_path / "a.out").read_bytes(), support.run(tmp_path / "a.out").stdout
    for _ in range(2):
        network = model.always(int(random.integers(forcing.ALL)))
        policy_file.save(
            tmp_path / "p.json", model.Policy(passes=model.Passes({"default": network}))
        )
        library = deploy.deploy(each_clang, tmp_path / "p.json")
        support.run(*command, deploy.compile_flag(library), deploy.link_flag(library))
        assert (tmp_path / "a.out").read_bytes() != stock
        assert support.run(tmp_path / "a.out").stdout == wanted


def test_the_plugin_makes_the_guessed_choices_that_the_network_does(clang, tmp_path):
    source = copies(clang, tmp_path, 1, "thumb")
    names = (*source.compile(forcing.IDLE)[1].observations.names, *choices.FEATURES)
    network = support.random_network(names, support.SEED, hidden=32)
    policy = model.Policy(passes=model.Passes({"arm": network, "default": model.always(0)}))
    trace = dataclasses.replace(advice.NO_DECISIONS, plans=source.compile(policy)[1])
    seen = passes.KIND.decisions(trace)
    network = network.leaning(-np.median(network.logits(seen.observations)))
    policy = model.Policy(passes=model.Passes({"arm": network}))
    seen = passes.KIND.decisions(dataclasses.replace(trace, plans=source.compile(policy)[1]))
    odds = network.logits(seen.observations)
    may = np.isin([site.callee for site in seen.sites], choices.named(choices.GUESSED))
    clear = np.abs(odds) > 1e-3
    assert 0 < seen.inlined.sum() < may.sum()
    assert (seen.inlined == ((odds > 0) & may))[clear].all()


def test_debug_information_changes_no_code(clang, tmp_path):
    source = copies(clang, tmp_path, 1, "thumb")
    data, plans = source.forced(lambda _: forcing.ALL)
    source.flags = [*source.flags, "-g"]
    with_debug, same = source.forced(lambda _: forcing.ALL)
    assert (same.bodies, same.chosen) == (plans.bodies, plans.chosen)
    assert (same.observations.values == plans.observations.values).all()
    assert code(with_debug) == code(data)


def test_an_option_that_the_build_sets_is_not_offered(clang, tmp_path):
    source, both = copies(clang, tmp_path, 1, "x86"), ["basic-allocator", "eager-machine-cse"]
    loops = choices.bits(["skip-lsr", "cautious-lsr"])
    assert any(one & loops for one in source.compile(forcing.IDLE)[1].offered)
    assert all(one & choices.bits(both) for one in source.compile(forcing.IDLE)[1].offered)
    source.flags = ["-mllvm", "-regalloc=greedy", "-mllvm", "-aggressive-machine-cse=0"]
    source.flags += ["-mllvm", "-enable-ipra"]
    assert not any(
        one & (choices.bits(both) | loops) for one in source.compile(forcing.IDLE)[1].offered
    )


@pytest.mark.parametrize(("cases", "has_layout"), [(400, True), (1200, False)])
def test_a_layout_that_takes_quadratic_time_is_only_for_few_blocks(
    cases, has_layout, clang, tmp_path
):
    arms = "".join(f"case {n}: return e(x + {n}) * {n + 2};" for n in range(cases))
    text = f"int e(int); int pick(int k, int x) {{ switch (k) {{ {arms} }} return 0; }}"
    source = forcing.Source(clang, support.write(tmp_path, {"a.c": text}) / "a.c", TARGETS["x86"])
    (offered,) = map(choices.named, source.compile(forcing.IDLE)[1].offered)
    assert "no-tail-copies" in offered
    assert ("layout-for-size" in offered) == has_layout
