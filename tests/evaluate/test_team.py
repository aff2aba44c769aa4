"""A checked-in policy, from tuning through a failing gate to tuning again."""

import json
import os
import re
import shlex
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from compiler_opt.evaluate import gate
from compiler_opt.support import errors, storage
from tests import support
from tests.builds import projects

# Inlined, each call of `mixed` folds to a constant. Clang's heuristic only sees a loop.
HELPERS = """
int one_sink(int);
static unsigned mixed(unsigned x) {
  for (int round = 0; round < 8; round++) x = x * 33 + (x >> 7);
  return x & 255;
}
int one_a0(int x) { return one_sink(x + mixed(3)); }
int one_b0(int x) { return one_sink(x ^ mixed(5)); }
int one_c0(int x) { return x; }
"""


def manual(page):
    return (support.ROOT / f"docs/{page}.md").read_text()


def test_the_teams_week(tmp_path, cli, cli_json, policies, monkeypatch, need):
    need("cmake"), need("git")
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    cflags = f"-Oz {projects.SECTIONS} {projects.RISCV}"

    def build(source):
        return projects.build(
            "Ninja", source, source / "build", cflags, "-fuse-ld=lld", *projects.BARE_METAL
        )

    def git(*words):
        support.run("git", "-c", "user.name=test", "-c", "user.email=test@example.com", *words)

    # Tune, and check in.
    ours = support.write(tmp_path / "ours", {**projects.FIRMWARE, "lib/one.c": HELPERS})
    stock = support.loaded(build(ours) / "fw.elf")
    start = ["--policy", policies["heuristic"], "--minutes", 5, "--decisions=inlining"]
    tuned = cli_json("tune", ours / "build", "--out", ours / "size-policy.json", *start)
    with (ours / "CMakeLists.txt").open("a") as file:
        file.write(re.search("```cmake(.*?)```", manual("firmware"), re.DOTALL)[1])
    for words in (["init"], ["add", ".", ":!build"], ["commit", "-m", "Tune"]):
        git("-C", ours, *words)

    # A colleague builds a fresh clone, with a home that has nothing but the built plugins.
    plugins = storage.cache_dir() / "plugins"
    (tmp_path / "home/.cache/compiler-opt").mkdir(parents=True)
    (tmp_path / "home/.cache/compiler-opt/plugins").symlink_to(plugins)
    theirs = tmp_path / "clone"
    git("clone", ours, theirs)
    monkeypatch.chdir(theirs)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    for name in ("COMPILER_OPT_CACHE", "COMPILER_OPT_CLANG", "XDG_CACHE_HOME"):
        monkeypatch.delenv(name, raising=False)
    assert support.loaded(build(theirs) / "fw.elf") == tuned["policy"]["linked"] < stock
    job = re.search(r"compiler-opt (evaluate .*?size\.md)", manual("team"), re.S)
    check = shlex.split(job[1])
    cli(*check, "--budget", f"fw={tuned['policy']['linked']}")
    assert "Size check passed" in Path("size.md").read_text()

    # They change a source, and the gate fails.
    support.write(theirs, {"lib/one.c": HELPERS.replace("33 +", "33 ^")})
    said = cli(*check, "--budget", f"fw={tuned['policy']['linked']}", status=1)
    assert "over its --budget" in said.err
    assert "more than --max_stale 10" in said.err
    assert "Stale: the calls of mixed" in said.out
    summary = Path("size.md").read_text()
    assert "Size check failed" in summary
    assert re.search(r"\| `fw` \| \d+ \([+-]\d+\) \| 260 \(\+0\) \| .*\d", summary)
    stale = json.loads(cli(*check, "--json", status=1).out)

    # They tune again, and it passes.
    again = cli_json("tune", "build", "--out", "size-policy.json", *start[2:])
    cli(*check)
    support.run("ninja", "-C", "build")
    assert support.loaded("build/fw.elf") == again["policy"]["linked"]
    regained = stale["policy"]["linked"] - again["policy"]["linked"]
    assert 0 < sum(one["saved"] for one in stale["stale"]) == pytest.approx(regained, abs=8)
    assert again["searched_modules"] == 1


def test_names_stay_text_in_the_summary(tmp_path, policies, cli):
    text = "int sink(int); struct A { int v; };\n"
    text += "inline int operator|(A a, A b) { return sink(a.v) + sink(b.v) * sink(3); }\n"
    text += "int f(A a) { return (a | a) + (a | A{2}); }\n"
    source = support.write(tmp_path, {"<b>*x*/a.cpp": text}) / "<b>*x*"
    words = ["evaluate", source, "--policy", policies["always"], "--markdown", tmp_path / "s.md"]
    cli(*words, "--budget", "<b>*x*=1", status=1)
    summary = (tmp_path / "s.md").read_text()
    assert "| `operator\\|(A, A)` | 0 (-" in summary
    assert r"- **\<b\>\*x\* takes" in summary
    assert "Choose among <b>*x*" in cli(*words, "--budget", "other=1", status=2).err


@settings(derandomize=True)
@given(
    st.integers(0, 1 << 20),
    st.sampled_from(["{}", "{:,}", "{:_}", "{:#x}", " {} "]),
    st.sampled_from(["", "K", "k", "KiB", "M"]),
)
def test_a_budget_reads_as_it_is_typed(number, spelling, unit):
    scale = {"": 1, "K": 1024, "M": 1024 * 1024}[unit[:1].upper()]
    assert gate.parse_budget(f"a=b.elf={spelling.format(number)}{unit}") == (
        "a=b.elf",
        number * scale,
    )


@pytest.mark.parametrize("text", ["fw=", "fw=1.5K", "fw=96KB", "fw=96,5", "fw=-1", "96K=fw"])
def test_an_unclear_budget_is_refused(text):
    with pytest.raises(errors.InputError, match="ARTIFACT=BYTES"):
        gate.parse_budget(text)
