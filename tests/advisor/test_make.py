"""The manual's Make recipe, in the Makefiles that firmware has."""

import os
import re
import shutil
import sys
from pathlib import Path

from tests import support

RECIPE = re.search(r"```make\n(.*?)```", (support.ROOT / "docs/team.md").read_text(), re.DOTALL)[1]
SOURCE = "static int {0}(int x) {{ return x * 3; }} int f{0:.2}(int x) {{ return {0}(x); }}"
MAKEFILE = """
CC = clang-22
CXX = clang++-22
CFLAGS = -Oz -flto -fPIC
CXXFLAGS = -Oz -flto -fPIC
OBJECTS = a.o b.o
lib.so: $(OBJECTS)
\tld.lld-22 -shared $(LINKING) $(OBJECTS) -o $@
$(OBJECTS): sizes.h
sizes.h: sizes.in
\t$(CC) $(CFLAGS) -E -P -xc $< -o $@
"""


def test_a_generated_header_and_a_bare_linker(tmp_path, policies, cli, monkeypatch, need):
    files = {
        "Makefile": MAKEFILE + RECIPE,
        "sizes.in": "enum { WORD = __SIZEOF_LONG__ };",
        "a.c": '#include "sizes.h"\n' + SOURCE.format("small0"),
        "b.cpp": SOURCE.format("little0"),
    }
    monkeypatch.chdir(support.write(tmp_path / "a,b c", files))
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    shutil.copyfile(policies["never"], "size-policy.json")

    def kept(linking):
        Path("lib.so").unlink(missing_ok=True)
        support.run(need("make"), f"LINKING={linking}")
        return [name in Path("lib.so").read_bytes() for name in (b"small0", b"little0")]

    assert kept("@compiler-opt/compiler-opt-ld.rsp") == [True, True]
    assert kept(cli("flags", "--ld", "--policy", "size-policy.json").out.strip()) == [True, True]
    assert kept("") == [False, False]
    assert "script" in cli("flags", "--ld", "--wasm", status=2).err
