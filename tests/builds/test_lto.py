import dataclasses

import pytest

from compiler_opt.binary import readers
from compiler_opt.policy import policy_file, roles
from tests import support

MODES = ["thin", "full"]
# Only the link can inline `helper`, and the heuristic does not.
ACROSS = {
    "helper.c": 'int sink(int);\n__attribute__((visibility("hidden"))) '
    "int helper(int x) { return sink(x * 3) + sink(1); }\n",
    "users.c": "int helper(int);\nint a(int x) { return helper(x); }\n"
    "int b(int x) { return helper(x + 1) + 2; }\n",
    "idle.c": "static int id(int x) { return x; }\nint c(int x) { return id(x); }\n",
}


def build_by_hand(clang, cli, sources, mode, policy, out, *link_flags):
    flags = [
        cli("flags", "--policy", policy, "--clang", clang.path, *link).out.strip()
        for link in ([], ["--link"])
    ]
    common = ["-Oz", "-fPIC", "-ffunction-sections", "-fdata-sections", f"-flto={mode}"]
    link = ["-fuse-ld=lld", "-nostdlib", "-shared", "-Wl,--gc-sections,--icf=all,-Bsymbolic"]
    support.run(
        clang.path, *common, *flags, *sorted(sources.glob("*.c")), *link, *link_flags, "-o", out
    )
    return sum(readers.section_sizes(out.read_bytes()).values())


@pytest.mark.parametrize("mode", MODES)
def test_evaluate_gives_the_size_of_a_real_lto_build(
    each_clang, mode, tmp_path, policies, cli, cli_json
):
    sources = support.write(tmp_path / "src", ACROSS)
    command = [
        "evaluate",
        sources,
        f"--cflags=-flto={mode}",
        "--clang",
        each_clang.path,
        "--policy",
    ]
    result = cli_json(*command, policies["always"])
    assert result["policy"]["linked"] != result["baseline"]["linked"]
    for name, side in (("always", "policy"), ("heuristic", "baseline")):
        assert (
            build_by_hand(each_clang, cli, sources, mode, policies[name], tmp_path / "so")
            == result[side]["linked"]
        )

    unlinked = dataclasses.replace(
        support.POLICIES["always"], roles=roles.everywhere("heuristic", f"{mode}-link")
    )
    policy_file.save(tmp_path / "p.json", unlinked)
    left = cli_json(*command, tmp_path / "p.json")
    assert left["policy"] == left["baseline"]
    assert "leaves the link stage" in left["warnings"][0]


def test_a_link_command_gets_the_plugin(clang, tmp_path, policies, cli_json):
    words = [
        "evaluate",
        support.write(tmp_path, ACROSS),
        "--cflags=-flto",
        "--policy",
        policies["always"],
    ]
    link = f"{clang.path} -Oz -flto -fuse-ld=lld -nostdlib -shared -Wl,--gc-sections"
    link += " {objects} -o {output}"
    given, modelled = cli_json(*words, "--link_command", link), cli_json(*words)
    assert (
        given["policy"]["objects"] == modelled["policy"]["objects"] != given["baseline"]["objects"]
    )


@pytest.mark.parametrize("mode", MODES)
def test_the_policy_reaches_a_webassembly_link(each_clang, mode, tmp_path, policies, cli, cli_json):
    sources = support.write(tmp_path / "src", ACROSS)
    cflags = ["--target=wasm32", "-fno-pic", f"-flto={mode}"]
    chosen = ["--policy", policies["always"], "--clang", each_clang.path]
    result = cli_json("evaluate", sources, f"--cflags={' '.join(cflags)}", *chosen, "--no_advice")
    assert result["policy"]["linked"] != result["baseline"]["linked"]

    def remarks(*flags):
        words = ["-Oz", "-nostdlib", "-Wl,--no-entry,--allow-undefined,--export=a,--export=b"]
        words += ["-Wl,-mllvm,-pass-remarks=inline", "-o", tmp_path / "a.wasm"]
        return support.run(each_clang.path, *cflags, *flags, *sources.glob("*.c"), *words).stdout

    flag = cli("flags", "--link", "--wasm", *chosen, "--out", tmp_path / "with space").out.strip()
    assert "'helper' inlined into 'b' by compiler-opt" in remarks(flag)
    assert "compiler-opt" not in remarks()


def test_a_policy_that_waits_decides_each_call_at_the_link(clang, tmp_path, cli):
    source = support.write(tmp_path, {"a.c": support.small_source("a", 1)}) / "a.c"
    for waits in (False, True):
        policy = dataclasses.replace(
            support.POLICIES["always"],
            roles=roles.everywhere("link" if waits else "network", "full-compile"),
        )
        policy_file.save(tmp_path / "p.json", policy)
        flag = cli("flags", "--policy", tmp_path / "p.json").out.strip()
        for lto in ("-flto", "-fno-lto"):
            code = support.run(clang.path, "-Oz", lto, flag, "-S", "-emit-llvm", source, "-o-")
            assert ("@large0(" in code.stdout) == (waits and lto == "-flto")
        build_by_hand(clang, cli, tmp_path, "full", tmp_path / "p.json", tmp_path / "so")
        assert "large0" not in support.run(clang.home / "llvm-nm", tmp_path / "so").stdout


@pytest.fixture
def inlined_under_full_lto(clang, tmp_path, cli):
    """Builds a source whose large functions the heuristic keeps.

    Gives the compile's code, and the binaries of a link with the plugin and of one without.
    """
    small = "static int twice(int x) { return 2 * x; }\nint c(int x) { return twice(x); }\n"
    text = support.small_source("a", 1) + small
    source = support.write(tmp_path, {"a.c": text}) / "a.c"

    def run(name, level="-O2", family="default"):
        table = {"default": roles.IDLE, family: roles.Row(full_compile="veto")}
        policy = dataclasses.replace(support.POLICIES[name], roles=table)
        policy_file.save(tmp_path / "p.json", policy)
        flag, link_flag = (
            cli("flags", "--policy", tmp_path / "p.json", *more).out.strip()
            for more in ([], ["--link"])
        )
        common = [clang.path, "-flto", "-fPIC"]
        compiled = support.run(*common, "-Oz", flag, "-S", "-emit-llvm", source, "-o-").stdout
        support.run(*common, "-Oz", flag, "-c", source, "-o", tmp_path / "a.o")
        link = [*common, level, "-fuse-ld=lld", "-nostdlib", "-shared", tmp_path / "a.o", "-o"]
        support.run(*link, tmp_path / "ours", link_flag)
        support.run(*link, tmp_path / "stock")
        return compiled, (tmp_path / "ours").read_bytes(), (tmp_path / "stock").read_bytes()

    return run


def test_a_policy_that_favours_the_link_only_refuses_in_the_compile(inlined_under_full_lto):
    heuristic, _, stock = inlined_under_full_lto("heuristic")
    eager, ours, without_the_plugin = inlined_under_full_lto("always")
    assert eager == heuristic != inlined_under_full_lto("never")[0]
    assert without_the_plugin == stock
    assert b"large0" in stock and b"large0" not in ours


@pytest.mark.parametrize("changes", [{"level": "-O1"}, {"family": "other"}])
def test_it_adds_no_inliner_to_a_link_where_it_has_no_say(changes, inlined_under_full_lto):
    _, ours, stock = inlined_under_full_lto("always", **changes)
    assert ours == stock


def test_parallel_backends_give_one_binary(each_clang, tmp_path, policies, cli):
    sources = support.write(
        tmp_path / "src", {f"m{i}.c": support.small_source(f"m{i}", 2) for i in range(16)}
    )
    binaries = set()
    for jobs in (1, 8, 8):
        build_by_hand(
            each_clang,
            cli,
            sources,
            "thin",
            policies["random"],
            tmp_path / "so",
            f"-Wl,--thinlto-jobs={jobs}",
        )
        binaries.add((tmp_path / "so").read_bytes())
    assert len(binaries) == 1


@pytest.mark.parametrize("mode", MODES)
def test_tuning_reaches_the_link_step(mode, clang, tmp_path, policies, cli, cli_json):
    twins = {name: support.small_source(name[0], 1) for name in ("x.c", "y.c")}
    sources, tuned = support.write(tmp_path / "src", ACROSS | twins), tmp_path / "tuned.json"
    result = cli_json(
        "tune",
        sources,
        f"--cflags=-flto={mode}",
        "--policy",
        policies["heuristic"],
        "--out",
        tuned,
        "--minutes",
        0.2,
        "--decisions=inlining",
    )
    overrides = policy_file.load(tuned).tuning.overrides
    assert {key.callee for key, one in overrides.items() if one.inline} >= {
        "small0@x.c",
        "small0@y.c",
    } | ({"helper"} if mode == "full" else set())
    moved = sources.rename(tmp_path / "moved")
    assert (
        build_by_hand(clang, cli, moved, mode, tuned, tmp_path / "so") == result["policy"]["linked"]
    )


def test_training_learns_from_the_link_step(tmp_path, cli_json):
    sources = support.write(tmp_path / "src", ACROSS)
    options = [
        *support.QUICK,
        *support.NO_EXPORT,
        *support.iterations(3),
        "--gin_param",
        "Training.held_out_fraction=0",
    ]
    summary = cli_json("train", sources, "--cflags=-flto", "--out", tmp_path / "run", *options)
    assert summary["policy"]["linked"] < summary["baseline"]["linked"]
    assert policy_file.load(tmp_path / "run/policy.json").origin.lto == "full"
