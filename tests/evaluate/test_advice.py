"""Advice on other flags is what those flags really save, in words that the build's tools take."""

import json

import pytest

from tests import support
from tests.builds import projects

ARM = f"clang-22 {projects.ARM} -Oz {projects.SECTIONS}"
BOARD = {
    "lib.c": "volatile unsigned port[9];\n"
    "void work(int all) { port[0]++; if (all) port[1] = port[2] * 33 + port[3] / 7; }\n",
    "main.c": "void work(int);\nvoid reset(void) { for (;;) work(0); }\n"
    '__attribute__((USED section(".vectors"))) void (*const vectors[])(void) = {0, reset};\n',
    "board.ld": "ENTRY(reset) SECTIONS { .text 0 : { KEEP(*(.vectors)) *(.text*) }\n"
    ".bss 0x20000000 : { *(.bss*) } /DISCARD/ : { *(.ARM.exidx*) } }\n",
}
LIBRARY = {
    "a.cpp": "int sink(int);\n"
    "template <int N> struct A_class_with_a_long_name {\n"
    "  static int get(int x) { return sink(x * N) + sink(N) + sink(x); }\n};\n"
    "int f(int x) { return A_class_with_a_long_name<2>::get(x); }\n"
    "int g(int x) { return A_class_with_a_long_name<3>::get(x); }\n"
    "static int unused(int x) { return x * 7; }\n"
    '__attribute__((visibility("hidden"))) int dead(int x) { return unused(sink(x)); }\n'
}


def build(folder, files, cc, ld):
    objects = {f"{name}.o": name for name in files if not name.endswith(".ld")}
    rules = f"rule cc\n command = {cc} -c $in -o $out\nrule ld\n command = {ld} $in -o $out\n"
    rules += "".join(f"build {out}: cc {name}\n" for out, name in objects.items())
    support.write(folder, {**files, "build.ninja": f"{rules}build out: ld {' '.join(objects)}\n"})
    support.run("ninja", "-C", folder)
    return support.loaded(folder / "out")


def checked_advice(cli_json, folder, files, cc, ld):
    """Returns the levers, having built with each alone and with all above it."""
    stock = build(folder / "stock", files, cc, ld)
    advice = cli_json("evaluate", folder / "stock")["advice"]
    assert [h["saved"] for h in advice] == sorted((h["saved"] for h in advice), reverse=True)
    for at, hint in enumerate(advice):
        for figure, some in {"saved": [hint], "total": advice[: at + 1]}.items():
            more = [" ".join(w for h in some for w in h[step]) for step in ("compile", "link")]
            size = build(folder / f"{figure}{at}", files, f"{cc} {more[0]}", f"{ld} {more[1]}")
            assert hint[figure] == stock - size, hint
    return {hint["lever"] for hint in advice}


def board(attribute):
    return {name: text.replace("USED", attribute) for name, text in BOARD.items()}


@pytest.mark.parametrize(
    "linker",
    [
        "ld.lld-22 --gc-sections",
        "arm-none-eabi-ld --gc-sections",
        "arm-none-eabi-gcc -nostdlib -Wl,--gc-sections",
    ],
)
def test_lto_is_advised_for_each_linker(linker, cli_json, tmp_path, need):
    need(linker.split()[0])
    assert "LTO" in checked_advice(cli_json, tmp_path, board("used,"), ARM, f"{linker} -T board.ld")


def test_every_lever_of_a_library(cli_json, tmp_path):
    found = checked_advice(
        cli_json, tmp_path, LIBRARY, "clang-22 -Os -fPIC -fno-inline", "clang-22 -shared"
    )
    assert {"Hide inline functions", "Drop unwind tables", "Drop unused code"} <= found


@pytest.mark.parametrize(
    ("attribute", "collects", "spoiler"),
    [("", "--gc-sections", "LTO"), ("used,", "", "Drop unused code")],
)
def test_a_lost_vector_table_is_no_saving(attribute, collects, spoiler, cli_json, tmp_path):
    files = board(attribute)
    if not collects:
        files["board.ld"] = files["board.ld"].replace("KEEP(*(.vectors))", "*(.vectors)")
    build(tmp_path, files, ARM, f"ld.lld-22 -T board.ld {collects}")
    result = cli_json("evaluate", tmp_path)
    assert spoiler not in [hint["lever"] for hint in result["advice"]]
    assert f"{spoiler} would make the binary lose vectors" in json.dumps(result["unsafe_flags"])


def test_a_saving_of_dynamic_symbols_is_called_so(cli, tmp_path, policies):
    build(tmp_path, LIBRARY, "clang-22 -Oz -fPIC", "clang-22 -shared -fuse-ld=lld")
    said = {
        name: cli("evaluate", tmp_path, "--no_advice", "--policy", policies[name]).out
        for name in ("always", "heuristic")
    }
    assert "2 of its 2 weak exports are gone" in said["always"]
    assert "weak exports" not in said["heuristic"]
