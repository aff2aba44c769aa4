"""A policy must not undo what the link does: its redirections, and its choice of memories."""

import dataclasses
import re

import pytest

from compiler_opt.builds import session
from compiler_opt.corpus import extract
from compiler_opt.policy import model, policy_file, roles, tuning
from tests import support

ALWAYS, NEVER = support.POLICIES["always"], support.POLICIES["never"]
WORK = "(a * b + 3) / (a + 7) * (b ^ 5) % (b + 11) + (a << b) / (b + 3) - (9 >> a) * (a | b)"
WRAPPED = {
    "sensor.c": f"""
        int large(int a, int b) {{ return {WORK}; }}
        int other(int a, int b) {{ return {WORK} + 1; }}
        int tiny(int a) {{ return a + 1; }}
        static int helper(int a, int b) {{ return {WORK} + 2; }}
        int front(int a, int b) {{ return helper(a, b); }}
        int folds(int a, int b) {{ return {WORK} + 3; }}
        static int passes(int a, int b) {{ return folds(a, b) * folds(b, a) / folds(a, a); }}
        int run(int n) {{
          return large(n, n) + other(n, n) + tiny(n) + front(n, n) + passes(1, 2) + passes(n, 3);
        }}""",
    "main.c": """
        int run(int), puts(const char *);
        #define WRAP(name) int __wrap_##name() { return puts(#name); }
        WRAP(large) WRAP(tiny) WRAP(front) WRAP(folds)
        int main(int count, char **words) { return run(count) == 12345; }""",
}
WRAPS = "-Wl,--wrap=large,--wrap=tiny,--wrap=front,--wrap=folds"


@pytest.fixture
def flags(tmp_path, cli):
    def of(policy, *more):
        policy_file.save(tmp_path / "p.json", policy)
        return cli("flags", "--policy", tmp_path / "p.json", *more).out.strip()

    return of


def project(folder, files, cflags, ldflags):
    """Writes a Ninja build of the sources among `files`."""
    sources = [name for name in files if name.endswith((".c", ".cpp"))]
    ninja = (
        f"rule cc\n  command = clang-22 -Oz {cflags} -c $in -o $out\n"
        f"rule ld\n  command = clang-22 -Oz {cflags} -fuse-ld=lld {ldflags} $in -o $out\n"
        + "".join(f"build {name}.o: cc {name}\n" for name in sources)
        + f"build app: ld {' '.join(f'{name}.o' for name in sources)}\n"
    )
    return support.write(folder, {**files, "build.ninja": ninja})


@pytest.mark.parametrize("lto", ["-fno-lto", "-flto=thin", "-flto"])
def test_on_an_unknown_link_the_same_wrappers_run(lto, clang, flags, tmp_path):
    support.write(tmp_path, WRAPPED)

    def printed(*more):
        words = ["-Oz", lto, "-fuse-ld=lld", WRAPS, *more, *WRAPPED]
        support.run(clang.path, *words, cwd=tmp_path)
        return support.run(tmp_path / "a.out").stdout

    stock = printed()
    assert set(stock.split()) == {"large", "front", "folds"}
    waiting = ALWAYS.with_row(roles.Row(full_compile="link"))
    for policy, more in ((ALWAYS, []), (NEVER, []), (waiting, []), (NEVER, ["--measure"])):
        assert printed(flags(policy, *more), flags(policy, "--link", *more)) == stock


def test_a_known_link_frees_the_calls_that_it_leaves_alone(clang, flags, tmp_path, cli):
    files = {
        "a.c": f"int large(int a, int b) {{ return {WORK}; }}\n"
        f"int other(int a, int b) {{ return {WORK} + 1; }}\n"
        "int run(int n) { return large(n, n); }\nint walk(int n) { return other(n, n); }",
        "main.c": "int run(int); int __wrap_large() { return 0; } int main() { return run(1); }",
    }
    folder = project(tmp_path / "app", files, "", "-Wl,--wrap=large")
    foreign = dataclasses.replace(ALWAYS, link=model.LinkFacts(placed_files=("a.c",)))
    with session.start(session.Setup([folder])) as builder:
        informed = builder.for_link(foreign)
    with session.start(session.Setup([folder / "a.c"])) as builder:
        assert builder.for_link(informed).link == model.LinkFacts()

    def calls(policy):
        code = support.run(clang.path, "-Oz", flags(policy), "-S", folder / "a.c", "-o-").stdout
        return re.findall(r"(?:jmp|callq)\t(\w+)", code)

    assert (calls(ALWAYS), calls(informed)) == (["large", "other"], ["large"])
    cli("evaluate", folder, "--no_advice", "--policy", tmp_path / "p.json")
    # As if the policy had been tuned before the link got its --wrap.
    flags(dataclasses.replace(ALWAYS, link=model.LinkFacts((), tuning.checksums(["large"]))))
    said = cli("evaluate", folder, "--no_advice", "--policy", tmp_path / "p.json", status=1).err
    assert "run no longer calls large, which the link redirects" in said


SHARED = """extern volatile int regs[64];
inline void put(int b) { regs[0] = b; }
inline void fill(int b) { for (int i = 0; i < b; ++i) regs[i] = regs[i + 1] * b / (regs[2] + 3); }
"""
FIRMWARE = {
    "app.cpp": SHARED
    + """volatile int regs[64];
    void erase(int), wipe(int);
    static int isr_scale(int x) { return regs[x] / (regs[3] + x) + regs[4] * regs[5] / regs[6]; }
    static int plain(int x) { return regs[x] / (regs[7] + x) + regs[8] * regs[9] / regs[10]; }
    extern "C" void _start() {
      put(isr_scale(regs[0]) + isr_scale(regs[1]) + plain(regs[1]) + plain(regs[2]));
      erase(regs[0]), wipe(regs[0]);
    }""",
    "drv.cpp": SHARED + "void erase(int x) { put(x); fill(x); }\nvoid wipe(int x) { fill(x + 1); }",
}
SCRIPT = """MEMORY { FLASH : ORIGIN = 0, LENGTH = 64K  RAM : ORIGIN = 0x20000000, LENGTH = 16K }
SECTIONS { .fast : { %s } > RAM AT > FLASH  .text : { *(.text*) } > FLASH
  .bss : { *(.bss*) } > RAM  /DISCARD/ : { *(.ARM.exidx*) } }"""


@pytest.mark.parametrize(
    ("pattern", "cflags", "careless", "said"),
    [
        ("*drv*(.text*)", "", NEVER, "erase(int) now calls put(int), which is in another memory"),
        ("*(.text.*isr_*)", "-ffunction-sections", ALWAYS, "no longer calls isr_scale(int)"),
        ("*(.text.*isr_*)", "-flto", ALWAYS, "no longer calls isr_scale(int)"),
    ],
)
def test_code_stays_in_its_memory(pattern, cflags, careless, said, flags, tmp_path, cli):
    cflags += " --target=thumbv7m-none-eabi -fno-exceptions"
    files = {**FIRMWARE, "fw.ld": SCRIPT % pattern}
    folder = project(tmp_path / "fw", files, cflags, "-nostdlib -T fw.ld")
    flags(careless)
    words = ["evaluate", folder, "--no_advice", "--policy", tmp_path / "p.json"]
    assert said in cli(*words, status=1).err

    with session.start(session.Setup([folder])) as builder:
        for policy in (ALWAYS, NEVER):
            (row,) = builder.evaluate(builder.for_link(policy)).rows
            # Judged as strictly as a policy that knew nothing.
            assert builder.breaches(row.target, row.policy, policy) == []
            names = " ".join(row.policy.functions)
            assert ("plain" in names) == (policy is NEVER)


def test_tune_writes_what_the_link_does_into_the_policy(tmp_path, cli):
    files = {**FIRMWARE, "fw.ld": SCRIPT % "*drv*(.text*)"}
    cflags = "--target=thumbv7m-none-eabi -fno-exceptions"
    folder = project(tmp_path / "fw", files, cflags, "-nostdlib -T fw.ld -Wl,--defsym=rom=0x100")
    cli("tune", folder, "--out", tmp_path / "t.json", "--minutes", 0.01)
    facts = policy_file.load(tmp_path / "t.json").link
    assert (facts.redirected, facts.placed_files) == (("rom",), ("drv.cpp",))
    assert "_Z4filli" in facts.placed_functions


def test_what_a_program_that_is_not_measured_wraps_is_noted_too(tmp_path):
    files = {"a.c": "int f(void) { return 1; } int main() { return f(); }"}
    folder = project(tmp_path / "app", files, "", "$more")
    with (folder / "build.ninja").open("a") as ninja:
        ninja.write("build mocked: ld a.c.o\n  more = -Wl,--wrap=f\n")
    for given in (folder, support.extract(folder, tmp_path / "corpus")):
        with session.start(
            session.Setup([given], extraction=extract.Options(artifacts=("app",)))
        ) as builder:
            facts = builder.for_link(ALWAYS).link
        assert facts == model.LinkFacts(("f",), tuning.checksums(["main"]))


def test_a_script_that_gnu_ld_reads_redirects_an_inline_function(tmp_path, need):
    need("ld.bfd")
    files = {
        "a.cpp": f"inline int rom(int a, int b) {{ return {WORK}; }}\n"
        "int main(int n, char **) { return rom(n, n) + rom(n, -n); }",
        "rom.ld": "INCLUDE more.ld",
        "more.ld": "_Z3romii = 0x1000;",
    }
    folder = project(tmp_path / "app", files, "-fno-pic", "-no-pie -fuse-ld=bfd rom.ld")
    with session.start(session.Setup([folder])) as builder:
        (careless,), (row,) = (builder.evaluate(p).rows for p in (ALWAYS, builder.for_link(ALWAYS)))
        (breach,) = builder.breaches(row.target, careless.policy, ALWAYS)
    assert breach.symbols == ("main", "_Z3romii")
    assert row.policy.outputs[0].data == row.baseline.outputs[0].data


def test_what_an_image_that_is_not_measured_places_is_noted_too(tmp_path):
    files = {**FIRMWARE, "fw.ld": SCRIPT % "*drv*(.text*) *(.text.*isr_*)"}
    cflags = "--target=thumbv7m-none-eabi -fno-exceptions"
    folder = project(tmp_path / "fw", files, cflags, "-nostdlib $more")
    with (folder / "build.ninja").open("a") as ninja:
        ninja.write("build loader: ld app.cpp.o drv.cpp.o\n  more = -T fw.ld\n")
    chosen = extract.Options(artifacts=("app",))
    for given in (folder, support.extract(folder, tmp_path / "corpus")):
        with session.start(session.Setup([given], extraction=chosen), tmp_path / "app") as builder:
            facts = builder.for_link(ALWAYS).link
        assert (facts.placed_files, facts.places_shared) == (("drv.cpp",), True)
        assert facts.placed_sections == (".text.*isr_*",)
    with session.start(session.Setup([tmp_path / "app"])) as builder:
        assert builder.for_link(ALWAYS).link == facts
