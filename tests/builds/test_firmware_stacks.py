"""Calls that are not plain branches, the one stack of a firmware image, and its RAM."""

import json

import pytest

from compiler_opt.binary import calls, image
from compiler_opt.builds import stacks
from tests import support

M3 = "--target=thumbv7m-none-eabi"
CALLERS = """
int parse(volatile char *);
int once(int n) { volatile char b[40]; b[n] = 1; return parse(b) + b[1]; }
int often(int n) { volatile char b[40]; return parse(b) + parse(b + n) + parse(b + 2) - parse(0); }
int tail(char *b) { return parse(b); }
int (*volatile hook)(volatile char *) = parse;
int hooked(void) { return hook(0) + 1; }
int hooked_tail(void) { return hook(0); }
"""
PARSE = "int parse(volatile char *b) { volatile char w[200]; w[b[1]] = 2; return w[b[2] & 1]; }"


@pytest.fixture
def link(clang, tmp_path):
    """Returns a function that gives the linked file and the objects of some sources."""

    def run(sources, cflags, *ldflags):
        support.write(tmp_path, sources)
        names = [name for name in sources if name.endswith(".c")]
        words = ["-Oz", "-w", "-fstack-size-section", *cflags.split(), "-c", *names]
        support.run(clang.path, *words, cwd=tmp_path)
        objects = [(tmp_path / name).with_suffix(".o") for name in names]
        support.run(clang.lld(), *objects, *ldflags, "-o", "out", cwd=tmp_path)
        return (tmp_path / "out").read_bytes(), [path.read_bytes() for path in objects]

    return run


@pytest.fixture
def graph(link, clang):
    def run(*arguments):
        found = calls.read(*link(*arguments), stacks.Gauge(clang).objdump)
        return {f.names[0]: (f, stacks.deepest(found)[at]) for at, f in found.items()}

    return run


@pytest.mark.parametrize(
    ("cflags", "ldflags"),
    [
        ("--target=x86_64-linux-gnu -fPIE -fno-plt", "-pie"),
        ("--target=x86_64-linux-gnu -fPIE -fno-plt", "-pie --no-relax"),
        ("--target=x86_64-linux-gnu -fPIC -fno-plt", "-shared"),
        ("--target=x86_64-linux-gnu -fno-pic -fno-plt", ""),
        ("--target=x86_64-linux-gnu -fno-pic -mcmodel=large", ""),
        ("--target=x86_64-linux-gnu -mretpoline", ""),
        ("--target=i686-linux-gnu -fPIC", "-shared"),
        ("--target=aarch64-linux-gnu -fPIC -fno-plt", "-shared"),
        ("--target=aarch64-linux-gnu -fPIC -fno-plt", "-pie"),
        (f"{M3} -mlong-calls", ""),
        (f"{M3} -mlong-calls -mexecute-only", ""),
        ("--target=thumbv6m-none-eabi -mlong-calls", ""),
        ("--target=armv7a-none-eabi -mlong-calls", ""),
        ("--target=riscv32-unknown-elf", "--no-relax"),
        ("--target=riscv64-unknown-elf -mcmodel=large", ""),
        ("--target=avr -mmcu=attiny85", "--image-base=0"),
        ("--target=avr -mmcu=atmega2560", "--image-base=0"),
    ],
)
def test_a_call_by_name_is_followed_and_any_other_is_open(cflags, ldflags, graph):
    found = graph({"a.c": CALLERS, "b.c": PARSE}, cflags + " -mno-red-zone", *ldflags.split())
    for name in ("once", "often", "tail"):
        assert found[name][1].path[-1] == "parse", name
    assert found["once"][1].bytes == found["once"][0].frame + found["parse"][0].frame >= 240
    for name in ("hooked", "hooked_tail"):
        assert stacks.INDIRECT in found[name][1].open
        assert "parse" not in found[name][1].path


def test_a_call_that_the_outliner_took_is_followed(graph):
    body = "(char *b) { for (int i = 0; i < 9; i++) { b[0] = N; b[5] = 7; b[9] = 3; parse(b); } }"
    sources = [f"void f{n}{body.replace('N', str(n))}" for n in range(6)]
    found = graph(
        {"a.c": "int parse(char *);" + "".join(sources), "b.c": PARSE}, f"{M3} -mlong-calls"
    )
    assert any(f.calls_indirectly for name, (f, _) in found.items() if "OUTLINED" in name)
    assert {found[f"f{n}"][1].path[-1] for n in range(6)} == {"parse"}


@pytest.mark.parametrize(("chip", "pushed"), [("atmega328p", 2), ("atmega2560", 3)])
def test_a_call_on_avr_pushes_its_return_address(chip, pushed, graph):
    found = graph({"a.c": "void f(void) {}"}, f"--target=avr -mmcu={chip}")
    assert found["f"][1] == stacks.Depth(pushed, ("f",))


@pytest.mark.parametrize("target", ["msp430", "mips-unknown-elf", "powerpc-unknown-elf"])
def test_on_other_processors_every_figure_is_open(target, graph):
    found = graph({"a.c": CALLERS, "b.c": PARSE}, f"--target={target}", "--image-base=0")
    assert all(depth.open for _, depth in found.values())


@pytest.mark.parametrize("target", [M3, "--target=riscv32-unknown-elf", "--target=x86_64-elf"])
@pytest.mark.parametrize("sections", ["", "-ffunction-sections"])
def test_frames_that_a_script_discards_come_from_the_objects(target, sections, link, clang):
    twin = (
        "static __attribute__((noinline)) int twin(int n) {{ volatile char b[{0}]; return b[n]; }}"
    )
    twin += "int use{0}(int n) {{ return twin(n) + 1; }}"
    sources = {f"m{size}.c": twin.format(size) for size in (200, 400)}

    def read(rule):
        script = {"s.ld": f"SECTIONS {{ .text : {{ *(.text*) }} {rule} }}"}
        linked = link(sources | script, f"{target} {sections} -mno-red-zone", "-Ts.ld")
        return calls.read(*linked, stacks.Gauge(clang).objdump)

    kept = read("")
    assert read("/DISCARD/ : { *(.stack_sizes) }") == kept
    assert sorted(f.frame // 200 for f in kept.values() if f.names == ["twin"]) == [1, 2]


# Inlining a `note` saves bytes, and deepens the stack of its one caller by some 56 bytes.
HANDLERS = """
void use(char *);
__attribute__((noinline)) static void work(void) { char b[64]; use(b); }
#define ENTRY(name, n) static void note##n(void) { char b[56]; use(b); } \\
    void name(void) { note##n(); work(); use(0); } void spare##n(void) { note##n(); }
ENTRY(reset, 1) ENTRY(uart, 2) ENTRY(timer, 3)
"""
START = """
void reset(void), uart(void), timer(void);
void use(char *p) { *(volatile char *)p = 1; }
__attribute__((section(".vectors"), used))
void (*const vectors[])(void) = {(void (*)(void))0x20001000, reset, [16] = VECTORS};
"""
SCRIPT = """
ENTRY(reset) SECTIONS { .text 0 : { KEEP(*(.vectors)) *(.text*) } RULE
/DISCARD/ : { *(.ARM.exidx*) } }
"""


@pytest.fixture
def firmware(clang, tmp_path):
    """Returns a function that gives the arguments for an image with its own link."""

    def make(vectors="uart, timer", rule="", poll="", lto=""):
        start = START.replace("VECTORS", vectors) + poll
        files = {"src/a.c": HANDLERS, "src/start.c": start, "s.ld": SCRIPT.replace("RULE", rule)}
        support.write(tmp_path, files)
        flags = f"{M3} -Oz -ffunction-sections {lto}"
        command = (
            f"{clang.path} {flags} -nostdlib -fuse-ld=lld -T {tmp_path}/s.ld -Wl,--gc-sections"
        )
        command += " {objects} -o {output}"
        return [tmp_path / "src", f"--cflags={flags}", "--link_command", command]

    return make


POLLING = "__attribute__((used, retain)) void poll(void) { uart(); use(0); }"


@pytest.mark.parametrize(
    ("options", "nested"),
    [
        ({"vectors": "uart"}, 2),
        ({}, 3),
        ({"vectors": "uart, uart"}, 3),
        ({"vectors": "uart, uart, uart, [3] = uart"}, 2),
        ({"poll": POLLING}, 4),
        ({"rule": "/DISCARD/ : { *(.stack_sizes) }"}, 3),
    ],
)
def test_evaluate_bounds_the_sum_of_main_and_its_handlers(options, nested, firmware, cli, policies):
    words = ["evaluate", *firmware(**options), "--policy", policies["always"], "--no_advice"]
    done = cli(*words, "--json", status=int(nested > 2))
    stack = json.loads(done.out)["targets"][0]["stack"]
    (each,) = {entry["policy"] - entry["baseline"] for entry in stack["entries"]}
    assert 2 * each <= stack["limit"] < 3 * each
    assert (stack["shared"], stack["growth"]) == (True, nested * each)
    assert (f"together grows by {nested * each} bytes" in done.err) == (nested > 2)


def test_in_a_model_link_only_handlers_add_up(firmware, cli, policies):
    words = ["evaluate", *firmware()[:2], "--policy", policies["always"], "--no_advice", "--json"]
    stack = json.loads(cli(*words, status=1).out)["targets"][0]["stack"]
    growths = {entry["name"]: entry["policy"] - entry["baseline"] for entry in stack["entries"]}
    assert "spare1" in growths
    assert stack["growth"] == growths["reset"] + growths["uart"] + growths["timer"]


@pytest.mark.parametrize("lto", ["", "-flto"])
def test_a_pattern_for_the_stack_does_not_take_in_our_records(lto, firmware, cli_json, policies):
    rule = ".stack 0x20000000 (NOLOAD) : { . += 256; *(.stack*) }"
    words = [*firmware(rule=rule, lto=lto), "--policy", policies["heuristic"], "--no_advice"]
    (target,) = cli_json("evaluate", *words)["targets"]
    assert target["baseline"]["ram"] == 256
    assert target["stack"]["baseline"]["bytes"] > 0


def test_tune_keeps_the_sum_within_the_limit(firmware, cli_json, policies, tmp_path):
    words = [*firmware(rule="/DISCARD/ : { *(.stack_sizes) }"), "--policy", policies["always"]]
    (target,) = cli_json("tune", *words, "--out", tmp_path / "t.json", "--compiles", 40)["targets"]
    assert target["policy"]["linked"] < target["baseline"]["linked"]
    assert 0 < sum(e["policy"] - e["baseline"] for e in target["stack"]["entries"]) <= 128


def test_firmware_is_refused_if_its_stack_cannot_be_checked(firmware, cli, monkeypatch, tmp_path):
    monkeypatch.setattr(stacks.Gauge, "objdump", None)
    assert "llvm-objdump" in cli("evaluate", *firmware(), "--no_advice", status=1).err
    assert "llvm-objdump" in cli("tune", *firmware(), "--out", tmp_path / "t.json", status=2).err


def test_handlers_behind_a_table_of_jumps_each_count(graph):
    source = "__attribute__((interrupt)) void tick(void) {} void plain(void) {}"
    found = graph({"a.c": source}, "--target=riscv32-unknown-elf")
    assert {name: f.interrupts for name, (f, _) in found.items()} == {"tick": 1, "plain": 0}


BOARD = """
MEMORY { BOOT : ORIGIN = 0x08000000, LENGTH = 16K  FLASH : ORIGIN = 0x08004000, LENGTH = 200K
  PAGE : ORIGIN = 0x0803f000, LENGTH = 4K  CCM : ORIGIN = 0x10000000, LENGTH = 8K
  RAM : ORIGIN = 0x20000000, LENGTH = 32K }
SECTIONS {
  .boot (NOLOAD) : { . += 16K; } > BOOT
  .text : { *(.text*) *(.rodata*) } > FLASH
  .init_array : { *(.init_array*) } > FLASH
  .stack (NOLOAD) : { . += 1K; } > RAM
  .data : { *(.data*) } > RAM AT > FLASH
  .bss : { *(.bss*) } > RAM
  .heap (NOLOAD) : { . += 2K; } > RAM
  .fast (NOLOAD) : { *(.fast) } > CCM
  .settings (NOLOAD) : { *(.settings) } > PAGE
  .free (NOLOAD) : { . = ORIGIN(FLASH) + LENGTH(FLASH); } > FLASH
  /DISCARD/ : { *(.ARM.exidx*) }
}
"""


@pytest.mark.parametrize("gain", [0, 3])
def test_ram_is_what_lies_in_ram(gain, link):
    source = f"""
        int samples[40], gain = {gain};
        __attribute__((section(".fast"))) char fast[64];
        __attribute__((section(".settings"))) char settings[4096];
        __attribute__((constructor)) void start(void) {{ *(volatile int *)samples = gain; }}
    """
    data, _ = link({"a.c": source, "s.ld": BOARD}, M3, "-Ts.ld")
    assert image.read(data).ram == 1024 + 164 + 2048 + 64


def test_data_that_gnu_ld_takes_for_relocations(tmp_path, cli_json, need):
    """Atmel's scripts call it `.relocate`."""
    need("arm-none-eabi-ld")
    files = {
        "src/a.c": "int n = 1;\nvoid _start(void) { for (;;) ++*(volatile int *)&n; }\n",
        "a.ld": "SECTIONS { .text 0 : { *(.text*) } .relocate 0x20000000 : { *(.data*) } }\n",
    }
    support.write(tmp_path, files)
    link = f"arm-none-eabi-ld -T {tmp_path}/a.ld {{objects}} -o {{output}}"
    cflags = "--cflags=--target=thumbv6m-none-eabi -fno-pic"
    (target,) = cli_json("evaluate", tmp_path / "src", cflags, "--link_command", link)["targets"]
    assert target["baseline"]["ram"] == 4
    assert target["stack"]
