import json
import os
import sys
from pathlib import Path

import pytest

from compiler_opt.binary import image
from tests import support

MAIN = """
volatile int seen;
__attribute__((noinline)) int a_sink(int x) { return seen += x; }
__attribute__((noinline)) int b_sink(int x) { return seen ^= x; }
int a_a0(int), a_b0(int), b_a1(int), b_b1(int);
int main(int n, char **v) { return a_a0(n) + a_b0(n) + b_a1(n) + b_b1(n); }
"""


def recipe(said):
    return [line.strip() for line in said.splitlines() if line.startswith("  export ")]


@pytest.mark.parametrize(
    "flags", ["-Os -fuse-ld=bfd", "-Oz -flto -fuse-ld=lld", "-Oz -flto -fuse-ld=gold"]
)
def test_the_lines_that_tune_prints_give_its_size(flags, clang, tmp_path, policies, cli):
    files = {f"{name}.c": support.small_source(name, 2) for name in "ab"}
    sources = support.write(tmp_path / "src", {**files, "main.c": MAIN})
    out, compile_flags = tmp_path / "my policy.json", flags.rpartition(" ")[0]
    entries = [
        {"directory": str(sources), "file": name, "command": f"clang {compile_flags} -c {name}"}
        for name in ("a.c", "b.c", "main.c")
    ]
    (database := tmp_path / "compile_commands.json").write_text(json.dumps(entries))
    said = cli(
        *("tune", database, "--clang", clang.path, "--out", out),
        *("--link_command", f"{clang.path} {flags} {{objects}} -o {{output}}"),
        *("--policy", policies["always"], "--minutes", 0.05),
    ).out
    assert any("--link" in line for line in recipe(said)) == ("lld" in flags)
    script = [
        *recipe(said),
        f"{clang.path} {compile_flags} $CFLAGS -c src/*.c",
        f"{clang.path} {flags} $LDFLAGS a.o b.o main.o -o app",
    ]
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    support.run("sh", "-ec", "\n".join(script), cwd=tmp_path, env={**os.environ, "PATH": path})
    reported = said.split(".text\n")[1].split()[3]  # The first row's size with the policy.
    assert f"{image.read((tmp_path / 'app').read_bytes()).sections.total():,}" == reported


def test_after_a_model_link_they_have_the_flags_that_it_assumed(small_corpus, tmp_path, cli):
    said = cli("tune", small_corpus, "--out", tmp_path / "p.json", "--minutes", 0.01).out
    c_flags, _, link_flags = recipe(said)
    assert "-Oz -ffunction-sections -fdata-sections $(compiler-opt flags" in c_flags
    assert "--gc-sections,--icf=all" in link_flags
