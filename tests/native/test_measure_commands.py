"""`--measure` on the commands that take it."""

import dataclasses

import pytest

from compiler_opt.policy import policy_file, tuning
from tests import support


def test_flags_and_the_launcher_give_one_object(cli, clang, policies, tmp_path):
    support.write(tmp_path, {"a.c": support.small_source("one")})
    never = ["--policy", policies["never"]]

    def compiled(*before, flags=()):
        support.run(*before, clang.path, "-Oz", "-c", "a.c", *flags, cwd=tmp_path)
        return (tmp_path / "a.o").read_bytes()

    plain = compiled(flags=cli("flags", *never).out.split())
    measured = compiled(flags=cli("flags", *never, "--measure").out.split())
    assert len(measured) < len(plain)
    assert compiled(*support.COMMAND, "cc", *never, "--") == plain
    assert compiled(*support.COMMAND, "cc", *never, "--measure", "--") == measured
    assert cli("flags", "--link", "--measure").out != cli("flags", "--link").out


@pytest.mark.parametrize("lto", ["-fno-lto", "-flto"])
def test_evaluate_measures_in_compiles_and_links(lto, cli_json, policies, tmp_path):
    support.write(tmp_path, {"a.c": support.small_source("one")})
    words = ["evaluate", tmp_path / "a.c", f"--cflags={lto}", "--no_advice"]
    words += ["--policy", policies["heuristic"]]
    plain, measured = cli_json(*words), cli_json(*words, "--measure")
    assert plain["policy"] == plain["baseline"] == measured["baseline"]
    assert measured["policy"]["linked"] < measured["baseline"]["linked"]


def test_a_webassembly_link_is_measured(cli_json, policies, tmp_path):
    source = """int sink(int);
    static int pick(int x) { return x ? sink(x) * sink(x + 1) * sink(2) : sink(7); }
    int a(void) { return pick(3); }
    int b(void) { return pick(0) + 1; }
    """
    sources = support.write(tmp_path / "src", {"a.c": source})
    words = ["evaluate", sources, "--cflags=--target=wasm32 -flto", "--no_advice"]
    words += ["--policy", policies["never"]]
    assert cli_json(*words, "--measure")["policy"]["linked"] < cli_json(*words)["policy"]["linked"]


def test_a_tuned_policy_says_which_shared_bodies_can_go(cli, clang, tmp_path):
    body = "inline int NAME(int x) { return sink(x * 3) + sink(N); }\n"
    both = "int sink(int);\n" + body.replace("NAME", "both").replace("N)", "1) + sink(x) * sink(9)")
    own = body.replace("NAME", "own").replace("N)", "2)")
    files = {
        "a.cpp": f"{both}{own}int a(int x) {{ return both(x) + own(x); }}\n",
    }
    sources, out = support.write(tmp_path / "src", files), tmp_path / "tuned.json"

    def kept(unshared):
        facts = tuning.Tuning({"a.cpp": tuning.File(unshared=tuning.checksums(unshared))})
        policy_file.save(out, dataclasses.replace(support.POLICIES["never"], tuning=facts))
        flag = cli("flags", "--policy", out, "--measure").out.strip()
        code = support.run(clang.path, "-Oz", flag, "-S", sources / "a.cpp", "-o-").stdout
        return {name for name in ("_Z4bothi", "_Z3owni") if f"{name}:" in code}

    assert kept([]) == {"_Z4bothi", "_Z3owni"}
    assert kept(["_Z3owni"]) == {"_Z4bothi"}


def test_the_channel_cannot_measure(cli, clang, small_sources):
    options = ["--measure", "--route", "channel"]
    assert "needs the plugin" in cli("evaluate", small_sources, *options, status=2).err
    compile_one = ["--", clang.path, "-Oz", "-c", small_sources / "one.c"]
    assert "needs the plugin" in cli("cc", *options, *compile_one, status=2).err
