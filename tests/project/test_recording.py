"""`compiler-opt record`, on real builds."""

import json
from pathlib import Path

import pytest

from compiler_opt.project import artifacts, bear
from tests import support
from tests.builds import test_regions

SOURCES = {
    "a.c": support.small_source("a", 1) + "int a_sink(int x) { return x; }\n",
    "main.c": "int a_a0(int);\nint main(int n, char **v) { return a_a0(n) != 3; }\n",
}
MAKEFILE = "CC = clang-22\nCFLAGS = -Oz\napp: main.o a.o\n\t$(CC) $^ -o $@\n"
SCONSTRUCT = """
env = Environment(CC="clang-22", CCFLAGS="-Oz", tools=["cc", "link", "ar"])
configure = Configure(env)
assert configure.CheckFunc("puts") and not configure.CheckFunc("absent")
env = configure.Finish()
env.Program("app", ["main.c", env.StaticLibrary("a.c")])
"""
# How Autoconf's script and Makefiles try the compiler.
CONFIGURE = """
for call in 'puts("")' 'absent()'; do
  echo "int puts(const char *), absent(void); int main(void) { $call; }" > conftest.c
  clang-22 -c conftest.c && clang-22 -o conftest conftest.o 2> /dev/null
  rm -f conftest conftest.c conftest.o
done
clang-22 -shared a.c -o /dev/null
make
"""
FIRMWARE = f"""
fw.bin: fw.elf
\tarm-none-eabi-objcopy -O binary $< $@
fw.elf: fw.o
\t$(LINK) $< -L. -T board.ld -o $@
fw.o: fw.c version.h
\t{test_regions.CLANG} -Oz -fshort-enums -include version.h -c $<
version.h: tool.c
\tclang-22 $< -o tool && ./tool > $@
"""


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch, need):
    need("bear"), need("make")
    monkeypatch.chdir(support.write(tmp_path / "project", {**SOURCES, "Makefile": MAKEFILE}))


def compiles():
    return {Path(path).name: one.arguments for path, one in artifacts.read(Path()).entries.items()}


@pytest.mark.parametrize("command", ["make -j2", "scons", "sh configure"])
def test_a_recorded_build_is_measured_by_its_own_link(command, cli, cli_json, need, monkeypatch):
    need(command.split()[0])
    support.write(Path(), {"SConstruct": SCONSTRUCT, "configure": CONFIGURE})
    monkeypatch.setenv("A_TOKEN", "not-for-the-recording")
    said = cli("record", "--", *command.split())
    assert "Recorded 2 compiles in compiler-opt-commands.json. The build links app." in said.out
    assert "Warning" not in said.err
    assert "not-for-the-recording" not in Path(bear.OUR_FILE_NAME).read_text()
    result = cli_json("evaluate", ".", "--no_advice")
    assert (result["link"], result["modules"]) == ("build", 2)
    assert result["baseline"]["linked"] == support.loaded("app")


@pytest.mark.parametrize("link", ["ld.lld-22", "arm-none-eabi-gcc -nostdlib"])
def test_a_build_whose_image_overflows(link, policies, cli, cli_json, need):
    need("arm-none-eabi-gcc")
    files = {
        "Makefile": FIRMWARE,
        "fw.c": test_regions.SOURCE,
        "tool.c": 'int puts(const char *); int main(void) { puts("#define VERSION 1"); }',
        "board.ld": test_regions.SECTIONS,
        "memory.ld": test_regions.MEMORY.replace("64K", "488"),
    }
    support.write(Path(), files)
    said = cli("record", "--", "make", f"LINK={link}")
    assert "fw.elf does not fit" in said.out
    assert not Path("fw.elf").exists()
    result = cli_json("evaluate", ".", "--no_advice", "--policy", policies["never"])
    assert [one["target"]["name"] for one in result["targets"]] == ["fw.elf"]
    assert result["baseline"]["linked"] > 488 >= result["policy"]["linked"]


def test_a_partial_build_is_added_and_a_clean_one_replaces(cli):
    support.write(Path(), {"a.c": "broken"})
    assert "failed with status 2" in cli("record", "make", status=1).err
    support.write(Path(), {"a.c": SOURCES["a.c"]})
    cli("record", "make", "CFLAGS=-Os")
    cli("record", "make")
    assert {name: words[1] for name, words in compiles().items()} == {"main.o": "-Oz", "a.o": "-Os"}
    assert [one.name for one in artifacts.read(Path()).artifacts] == ["app"]
    cli("record", "make", "-B")
    assert "-Os" not in Path(bear.OUR_FILE_NAME).read_text()


def test_a_tree_that_was_built_already(cli):
    support.run("make")
    assert "make clean" in cli("record", "--", "make", status=2).err
    assert not Path(bear.OUR_FILE_NAME).exists()
    Path("main.o").unlink()
    assert "did not make a.o" in cli("record", "--", "make").err


def test_a_program_that_the_build_deletes_does_not_count(cli):
    line = "make && clang-22 main.o a.o -o check && ./check && rm check"
    assert "The build links app." in cli("record", "sh", "-c", line).out


def test_wrong_calls_and_damaged_recordings(cli, monkeypatch, tmp_path):
    assert "No build" in cli("record", "--", status=2).err
    assert "write `env`" in cli("record", "--", "CC=clang", "make", status=2).err
    damaged = {
        "[]": "damaged",
        '{"version": 1, "commands": [{"directory": 3}]}': "damaged",
        json.dumps({"version": bear.FORMAT_VERSION + 1}): "Upgrade",
        '{"version": 1, "comm': "cut off",
    }
    for text, cause in damaged.items():
        Path(bear.OUR_FILE_NAME).write_text(text)
        assert cause in cli("evaluate", ".", status=2).err
    cli("record", "make")
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "Install it" in cli("record", "/bin/true", status=1).err
