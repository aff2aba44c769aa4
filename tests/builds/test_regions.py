"""Images that overflow their memory with clang's own inlining."""

import json
import random
import re
import subprocess
from pathlib import Path

import pytest

from compiler_opt.builds import regions, session
from compiler_opt.policy import model
from compiler_opt.support import errors
from tests import support

CLANG = "clang-22 --target=thumbv6m-none-eabi"
# Clang inlines `poke`, though each copy needs two constants of its own.
SOURCE = (
    "static void poke(void) { *(volatile unsigned *)0x50001008 = 0xc0dec0de; }\n"
    "int counts[8] = {1}, zeroed[4];\n"
    + "".join(f"int on{n}(int x) {{ poke(); return counts[x] * {n + 2}; }}\n" for n in range(12))
    + "void reset(void) { for (;;) zeroed[counts[0]]++, poke(); }\n"
    + '__attribute__((used, section(".table"))) void *const table[] = {reset, '
    + ", ".join(f"on{n}" for n in range(12))
    + "};\n"
)
MEMORY = """
/* The application's part: flash (rx) : ORIGIN = 0, LENGTH = all of it. */
MEMORY {
  flash (rx) : ORIGIN = 0x8000 /* after the boot loader */, LENGTH = DEFINED(size) ? size : 64K
  keys : org = ORIGIN(flash) + LENGTH(flash), len = 16
  ram (rw) : o = 0x20000000, l = 1K
}
REGION_ALIAS("CODE", flash);
"""
SECTIONS = """
INCLUDE memory.ld
ENTRY(reset)
SECTIONS {
  .text : { KEEP(*(.table)) *(.text*) *(.rodata*) . = ALIGN(4); text_end = .; } > CODE
  .data : { *(.data*) } > ram AT > CODE
  .bss : { *(.bss*) } > ram
  /DISCARD/ : { *(.ARM.exidx*) }
}
ASSERT(text_end + SIZEOF(.data) <= ORIGIN(CODE) + LENGTH(CODE), "The code does not fit in flash")
"""
LINKS = {
    "ld.lld": ("", "ld.lld-22 --fatal-warnings"),
    "lld under LTO": ("-flto", f"{CLANG} -Oz -flto -nostdlib -fuse-ld=lld"),
    "GNU ld": ("", "arm-none-eabi-ld --fatal-warnings"),
    "GNU ld through gcc": ("", "arm-none-eabi-gcc -nostdlib"),
    "GNU ld through clang": ("", f"{CLANG} -nostdlib --ld-path=arm-none-eabi-ld"),
}


class Board:
    """A build whose flash is `short` bytes smaller than clang's image."""

    def __init__(self, folder, link="ld.lld", short=8, sections=SECTIONS, source=SOURCE):
        self.folder, (cflags, linker) = folder, LINKS[link]
        ninja = (
            f"rule cc\n  command = {CLANG} -Oz -fshort-enums {cflags} -c $in -o $out\n"
            f"rule ld\n  command = {linker} $in -L boards -T board.ld -o $out\n"
            "build fw.o: cc fw.c\nbuild fw.elf: ld fw.o\n"
        )
        files = {"fw.c": source, "board.ld": sections, "boards/memory.ld": MEMORY}
        support.write(folder, {**files, "build.ninja": ninja})
        assert self.links()
        self.stock = support.loaded(folder / "fw.elf")
        self.length = self.stock - short
        memory = MEMORY.replace("64K", f"{self.length} + 1K - (1 << 10)")
        support.write(folder, {"boards/memory.ld": memory})

    def links(self, cflags="", ldflags=""):
        """Builds from clean."""
        ninja = (self.folder / "build.ninja").read_text()
        more = ninja.replace(" -c ", f" {cflags} -c ").replace(" -T ", f" {ldflags} -T ")
        support.write(self.folder, {"once.txt": more})
        for name in ("fw.o", "fw.elf"):
            (self.folder / name).unlink(missing_ok=True)
        done = subprocess.run(["ninja", "-f", "once.txt"], cwd=self.folder, capture_output=True)
        return not done.returncode


@pytest.fixture(autouse=True)
def programs(need):
    need("ninja"), need("arm-none-eabi-gcc")


def free(result, side):
    return {r["name"]: r["length"] - r["used"] for r in result["targets"][0][side]["regions"]}


@pytest.mark.parametrize("link", LINKS)
def test_an_image_that_overflows_is_tuned_until_the_projects_own_build_links(link, tmp_path, cli):
    board, policy = Board(tmp_path / "board", link), tmp_path / "policy.json"
    assert not board.links()
    before = support.snapshot(board.folder)
    words = ["tune", board.folder, "--out", policy, "--compiles", 200, "--jobs", 1, "--json"]
    result = json.loads(cli(*words, "--until_fits").out)
    assert support.snapshot(board.folder) == before
    assert result["baseline"]["linked"] == board.stock
    assert free(result, "baseline").items() > {"flash": -8, "keys": 16}.items()
    assert (result["fits"], result["finished"]) == (True, False)
    flags = ["flags", "--policy", policy]
    ldflags = cli(*flags, "--link").out.strip() if "LTO" in link else ""
    assert board.links(cli(*flags).out.strip(), ldflags)
    assert free(result, "policy")["flash"] == board.length - support.loaded(board.folder / "fw.elf")


def test_the_gate_passes_only_a_policy_with_which_it_fits(tmp_path, policies, cli):
    board, page = Board(tmp_path / "board"), tmp_path / "size.md"
    words = ["evaluate", board.folder, "--no_advice", "--markdown", page, "--policy"]
    said = cli(*words, policies["heuristic"], status=1)
    assert "fw.elf does not fit: flash is 8 bytes over with clang's heuristic, and 8 ov" in said.out
    assert "--until_fits" in said.err
    assert "Size check failed" in page.read_text()
    said = cli(*words, policies["never"], "--budget", f"fw.elf={board.length}")
    assert re.search(rf"fw.elf, flash +{board.length} +8 over +\d+\n", said.out)
    assert "\nfw.elf now fits: flash is 8 bytes over" in said.out
    assert "Size check passed" in page.read_text()


def test_tune_keeps_its_gains_where_they_are_not_enough(tmp_path, cli):
    board = Board(tmp_path / "board", short=200)
    words = ["tune", board.folder, "--out", tmp_path / "p.json", "--compiles", 20, "--json"]
    result = json.loads(cli(*words, "--until_fits", status=1).out)
    assert not result["fits"]
    assert -200 < free(result, "policy")["flash"] < 0


@pytest.mark.parametrize("link", ["ld.lld", "GNU ld"])
@pytest.mark.parametrize("short", [8, 40])
def test_initial_values_count_where_the_linker_puts_them_in_no_region(link, short, tmp_path):
    sections = SECTIONS.replace(".data : {", ".data : AT (text_end) {").replace(" AT > CODE", "")
    board = Board(tmp_path, link, short, sections)  # At 8, only the script's assertion fails.
    with session.start(session.Setup([tmp_path], jobs=1)) as builder:
        (row,) = builder.evaluate(model.constant(False)).rows
    assert row.baseline.fit.regions[0][:3] == ("flash", board.stock, board.length)
    assert row.policy.fit.regions[0].used == row.policy.sizes.linked


@pytest.mark.parametrize("link", ["ld.lld", "GNU ld"])
def test_room_that_a_script_demands_is_not_taken_for_a_fit(link, tmp_path, policies, cli):
    sections = SECTIONS.replace("ASSERT(", "ASSERT(200 + ")
    board = Board(tmp_path, link, 8, sections)
    said = cli("evaluate", tmp_path, "--no_advice", "--policy", policies["never"], status=1).out
    assert re.search(r"does not fit: .* free with the policy; .*The code does not fit in", said)
    assert not board.links(cli("flags", "--policy", policies["never"]).out.strip())


@pytest.mark.parametrize("link", ["ld.lld", "GNU ld"])
def test_no_other_region_may_overflow(link, tmp_path):
    """Clang leaves no copy of `poke`, and `keys` has no room for one."""
    sections = SECTIONS.replace(".text :", ".keys : { LONG(0) LONG(0) *(.poke) } > keys .text :")
    source = f'__attribute__((section(".poke"))) {SOURCE}'
    Board(tmp_path, link, 16, sections, source)
    with session.start(session.Setup([tmp_path], jobs=1)) as builder:
        (linker,) = builder.baseline.values()
        assert linker.first.fit.overflowed == {"flash"}
        (module,) = builder.corpus.with_flag("-mllvm").with_flag("-inline-threshold=-999").modules
        episode = builder.compiler.run(module, None)
        with pytest.raises(errors.CommandError, match="region keys overflowed by"):
            linker.link({builder.corpus.modules[0]: episode}, None)


@pytest.mark.parametrize("link", ["ld.lld", "GNU ld"])
def test_a_link_with_another_fault_still_fails(link, tmp_path, cli):
    Board(tmp_path, link)
    support.write(tmp_path, {"fw.c": f"{SOURCE} void absent(void); void f(void) {{ absent(); }}"})
    assert "absent" in cli("evaluate", tmp_path, status=1).err


@pytest.mark.parametrize("linker", ["ld.lld-22", "arm-none-eabi-ld"])
def test_a_link_that_the_user_gives(linker, tmp_path, policies, cli_json, monkeypatch):
    monkeypatch.chdir(Board(tmp_path).folder)
    link = ["--link_command", f"{linker} {{objects}} -Lboards --script=board.ld -o {{output}}"]
    result = cli_json("evaluate", ".", *link, "--policy", policies["never"])
    assert (free(result, "baseline")["flash"], result["fits"]) == (-8, True)


def test_a_script_that_the_driver_adds(tmp_path, policies, cli):
    link = "arm-none-eabi-gcc --specs=picolibc.specs -nostdlib -Wl,--defsym=__flash_size=128"
    if not Path("/usr/lib/picolibc/arm-none-eabi").is_dir():
        pytest.skip("picolibc is not installed")
    ninja = (
        f"rule cc\n  command = {CLANG} -Oz -c $in -o $out\nbuild fw.o: cc fw.c\n"
        f"rule ld\n  command = {link} -e reset $in -o $out\nbuild fw.elf: ld fw.o\n"
    )
    support.write(tmp_path, {"fw.c": SOURCE, "build.ninja": ninja})
    words = ["evaluate", tmp_path, "--no_advice", "--json", "--policy", policies["never"]]
    result = json.loads(cli(*words, status=1).out)
    said = subprocess.run(["ninja"], cwd=tmp_path, capture_output=True, text=True).stdout
    over = max(map(int, re.findall(r"overflowed by (\d+)", said)))
    assert -over == free(result, "baseline")["flash"] < free(result, "policy")["flash"]


def test_tune_takes_as_much_of_a_gain_as_the_stack_has_room_for(tmp_path, cli_json):
    """Each handler that calls `poke` needs a frame of 8 bytes."""
    board, options = Board(tmp_path / "board"), ["--max_stack_growth", 80, "--until_fits"]
    result = cli_json("tune", board.folder, "--out", tmp_path / "p", "--compiles", 40, *options)
    assert result["fits"]
    assert result["targets"][0]["stack"]["growth"] == 80


def test_training(tmp_path, cli):
    board = Board(tmp_path / "board")
    options = [*support.params("Training.algorithm=None"), *support.NO_EXPORT]
    said = cli("train", board.folder, "--out", tmp_path / "run", *options).out
    assert "flash is 8 bytes over with clang's heuristic" in said


def test_both_linkers_tables_are_read_exactly(tmp_path):
    chosen = random.Random(support.SEED)
    sizes = [[chosen.randrange(1, 900) << chosen.choice((0, 10)) for _ in "ul"] for _ in range(12)]
    sizes += [[0, 0], [0, 1 << 30], [1 << 20, 2 << 20]]
    names = [f"r{'_' * chosen.randrange(20)}{n}" for n in range(len(sizes))]
    rows = list(enumerate(zip(names, sizes, strict=True)))
    memory = " ".join(f"{r} : ORIGIN = {n << 24}, LENGTH = {size}" for n, (r, (_, size)) in rows)
    used = " ".join(f".s{r} (NOLOAD) : {{ . += {size}; }} > {r}" for _, (r, (size, _)) in rows)
    script = f"MEMORY {{ {memory} }} SECTIONS {{ {used} /DISCARD/ : {{ *(*.text) }} }}"
    support.write(tmp_path, {"a.ld": script, "a.s": ""})
    support.run(*CLANG.split(), "-c", "a.s", cwd=tmp_path)
    for linker in ("ld.lld-22", "arm-none-eabi-ld"):
        command = [linker, "a.o", "-Ta.ld", "--print-memory-usage"]
        said = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
        assert [[one.used, one.length] for one in regions._regions(said, {})] == sizes
