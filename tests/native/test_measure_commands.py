"""`--measure` on the commands that take it."""

import pytest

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


def test_evaluate_says_that_wasm_ld_measures_nothing(cli, tmp_path):
    support.write(tmp_path, {"a.c": support.small_source("one")})
    flags = "--cflags=--target=wasm32 -flto"
    assert "measures nothing" in cli("evaluate", tmp_path / "a.c", flags, "--measure").err


def test_the_channel_cannot_measure(cli, clang, small_sources):
    options = ["--measure", "--route", "channel"]
    assert "needs the plugin" in cli("evaluate", small_sources, *options, status=2).err
    compile_one = ["--", clang.path, "-Oz", "-c", small_sources / "one.c"]
    assert "needs the plugin" in cli("cc", *options, *compile_one, status=2).err
