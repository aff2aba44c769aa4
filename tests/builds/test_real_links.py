"""The sizes that we report are those of the files that the project's own build makes."""

import json
import shutil

import pytest

from compiler_opt.builds import session
from compiler_opt.labels import runs
from compiler_opt.policy import model
from tests import support
from tests.builds import projects


@pytest.fixture(scope="module")
def hosted(tmp_path_factory):
    return support.write(tmp_path_factory.mktemp("hosted"), projects.HOSTED)


@pytest.fixture
def firmware(tmp_path, need):
    """Returns a function that builds the image in a new folder."""
    need("cmake")
    source = support.write(tmp_path / "my source", projects.FIRMWARE)

    def build(name, cflags, ldflags="", cc="clang-22"):
        cflags = f"-Oz {projects.SECTIONS} {cflags}"
        out, ldflags = tmp_path / name, ldflags + " -fuse-ld=lld" * ("clang" in cc)
        return projects.build("Ninja", source, out, cflags, ldflags, *projects.BARE_METAL, cc=cc)

    return build


@pytest.fixture
def flags(cli):
    return lambda policy, *link: cli("flags", "--policy", policy, *link).out.strip()


def sizes(result, side):
    return {one["target"]["name"]: one[side]["linked"] for one in result["targets"]}


@pytest.mark.parametrize(
    ("system", "ldflags"),
    [
        ("Ninja", "-fuse-ld=lld -Wl,--gc-sections,--icf=all"),
        ("Unix Makefiles", "-fuse-ld=gold -s"),
        ("meson", "-flto -fuse-ld=lld"),
        ("bear", "-fuse-ld=bfd"),
    ],
)
def test_both_sizes_are_those_of_clean_builds(
    system, ldflags, hosted, tmp_path, policies, flags, cli_json, need
):
    need(system if system.islower() else "cmake")
    cflags, policy = "-Os -fPIC" + " -flto" * ("-flto" in ldflags), policies["always"]
    stock = projects.build(system, hosted, tmp_path / "stock", cflags, ldflags)
    ldflags += f" {flags(policy, '--link')}" * ("-flto" in ldflags)
    ours = projects.build(system, hosted, tmp_path / "ours", f"{cflags} {flags(policy)}", ldflags)
    before = support.snapshot(stock) | support.snapshot(hosted)

    result = cli_json("evaluate", stock, "--policy", policy, "--no_advice")
    assert support.snapshot(stock) | support.snapshot(hosted) == before
    assert (result["link"], result["modules"]) == ("build", 3)
    for side, folder in (("baseline", stock), ("policy", ours)):
        real = [support.loaded(folder / name) for name in ("app", "libapi.so.1.2.3")]
        assert sorted(sizes(result, side).values()) == sorted(real)
    assert result["policy"]["linked"] != result["baseline"]["linked"]

    words = ["evaluate", ours, "--policy", policy, "--no_advice", "--artifact", "libapi.so"]
    again = cli_json(*words)  # The policy that a build already has is not in our baseline.
    assert again["baseline"]["linked"] == support.loaded(stock / "libapi.so.1.2.3")
    assert "was built with the policy" in again["warnings"][-1]


@pytest.mark.parametrize(
    "cflags", [projects.ARM, f"{projects.ARM} -flto", f"{projects.RISCV} -flto=thin"]
)
def test_tuned_firmware_has_the_size_that_tune_reported(
    cflags, firmware, tmp_path, policies, flags, cli_json
):
    stock, tuned = firmware("stock", cflags), tmp_path / "tuned.json"
    before = support.snapshot(stock)
    options = ["--policy", policies["never"], "--out", tuned, "--compiles", 24]
    (result,) = cli_json("tune", stock, *options)["targets"]
    assert support.snapshot(stock) == before
    ours = firmware("ours", f"{cflags} {flags(tuned)}", flags(tuned, "--link"))
    assert result["baseline"]["flash"] == support.loaded(stock / "fw.elf")
    assert result["policy"]["flash"] == support.loaded(ours / "fw.elf")
    assert result["policy"]["flash"] <= result["baseline"]["flash"]
    assert result["baseline"]["ram"] == 4 + 4 * 64


@pytest.mark.parametrize("cflags", [projects.ARM, projects.RISCV, f"{projects.RISCV} -flto"])
def test_each_function_has_its_final_size(cflags, firmware, clang):
    stock = firmware("stock", f"{cflags} -mno-outline", "-Wl,--icf=all")
    with session.start(session.Setup([stock])) as builder:
        (row,) = builder.evaluate(model.HEURISTIC).rows
    listed = [line.split() for line in (stock / "fw.map").read_text().splitlines()]
    in_map = {row[4]: int(row[2], 16) for row in listed if len(row) == 5 and row[4][0].isalpha()}
    functions = row.policy.functions
    assert {"timer", "run"} <= functions.keys()
    assert not [name for name in functions if "unused" in name or name == "two_c0"]
    assert {f.symbol: f.code for f in functions.values()}.items() <= in_map.items()


@pytest.mark.parametrize(
    "link",
    [
        "ld.lld -shared --icf=all",
        "ld.lld -shared",
        "wasm-ld --no-entry --export-all --allow-undefined -s",
    ],
)
def test_functions_are_twins_only_if_the_linker_folded_them(link, tmp_path, clang):
    twins = {
        f"{name}.c": support.small_source(name, 1).replace(f"{name}_sink", "sink") for name in "ab"
    }
    program, *words = link.split()
    command = [str(clang.home / program), *words, "{objects}", "-o", "{output}"]
    cflags = ["--target=wasm32", "-fno-pic"] * ("wasm" in link)
    corpus = support.extract(support.write(tmp_path / "src", twins), tmp_path / "corpus", *cflags)
    with session.start(session.Setup([corpus], link_command=command)) as builder:
        build = builder.evaluate(model.HEURISTIC).rows[0].policy
    one, other = build.functions["large0@a.c"], build.functions["large0@b.c"]
    assert one.code == other.code > 50
    assert (one.body == other.body) == ("--icf" in link)
    assert build.homes["large0@b.c"].name == "b.c.o"


def test_a_cross_gcc_links_what_clang_compiles(firmware, cli_json, need):
    stock = firmware("stock", "-Os -mcpu=cortex-m4 -flto", cc=need("arm-none-eabi-gcc"))
    result = cli_json("evaluate", stock, "--no_advice")
    ours, theirs = result["targets"][0]["baseline"], support.loaded(stock / "fw.elf")
    assert (result["link"], ours["ram"]) == ("build", 4 + 4 * 64)
    assert f"is {ours['flash'] - theirs} bytes larger" in result["warnings"][-1]
    assert "the build compiles with" in result["warnings"][-1]


def test_a_stored_corpus_links_once_the_project_is_gone(firmware, tmp_path, cli_json):
    stock = firmware("stock", f"{projects.ARM} -flto")
    real = support.loaded(stock / "fw.elf")
    cli_json("corpus", stock, "--out", tmp_path / "corpus")
    shutil.rmtree(stock)
    shutil.rmtree(tmp_path / "my source")
    moved = (tmp_path / "corpus").rename(tmp_path / "moved")
    result = cli_json("evaluate", moved, "--artifact", "fw.elf")
    assert (result["link"], result["baseline"]["linked"]) == ("build", real)
    assert not stock.exists()


def test_what_is_not_built_or_does_not_link_is_named(tmp_path, policies, cli, need):
    need("cmake")
    source, out = support.write(tmp_path / "src", projects.FIRMWARE), tmp_path / "out"
    cflags = f"-Oz {projects.ARM} {projects.SECTIONS}"
    build = projects.configure("Ninja", source, out, cflags, "-fuse-ld=lld", *projects.BARE_METAL)
    error = cli("evaluate", out, status=2).err
    assert "start.S" in error
    assert f"ninja -C {out}" in error
    build()
    memory = source / "boards/memory.ld"
    memory.write_text(memory.read_text().replace("8K", str(support.loaded(out / "fw.elf") + 8), 1))
    error = cli("evaluate", out, "--policy", policies["always"], status=1).err
    assert "will not fit in region 'flash'" in error


def test_choosing_artifacts(hosted, tmp_path, cli, cli_json, need):
    need("cmake")
    out = tmp_path / "out"
    projects.configure("Ninja Multi-Config", hosted, out, "-fPIC")  # It need not be built.
    words = ["evaluate", out, "--no_advice"]
    said = cli(*words, "--json")
    assert set(sizes(json.loads(said.out), "policy")) == {"app", "api"}
    assert "Left out as tests: check" in said.err
    assert "only Release counts" in said.err
    chosen = cli_json(*words, "--artifact", "check", "--artifact", "libcore.a")
    assert {one["target"]["name"]: one["link"] for one in chosen["targets"]} == {
        "check": "build",
        "core": "model",
    }
    assert "Choose among app, api, check, core" in cli(*words, "--artifact", "ap", status=2).err


def test_training_is_judged_by_the_real_link(firmware, tmp_path, flags, cli):
    stock, run = firmware("stock", projects.RISCV), tmp_path / "run"
    options = [*support.QUICK, *support.NO_EXPORT, *support.iterations(2), "--json"]
    said = cli("train", stock, "--out", run, *options)
    assert set(runs.load(run)["means"].to_pylist()) == {"link", "none"}
    summary, ours = json.loads(said.out), firmware("ours", f"{projects.RISCV} {flags(run)}")
    assert summary["baseline"]["linked"] == support.loaded(stock / "fw.elf")
    assert summary["policy"]["linked"] == support.loaded(ours / "fw.elf")
