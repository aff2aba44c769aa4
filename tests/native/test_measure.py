"""The measuring inliner, inside clang and lld."""

import dataclasses
import re

import pytest

from compiler_opt.advisor import deploy
from compiler_opt.binary import elf
from compiler_opt.policy import location, model, policy_file, tuning
from tests import support

SHIPPED = policy_file.load(location.shipped("extended"))
NEVER = model.constant(False)
ARM = "--target=thumbv7m-none-eabi"
MODES = {"no LTO": [], "ThinLTO": ["-flto=thin"], "full LTO": ["-flto"]}

# Clang inlines neither helper. On x86, inlining `small` pays and inlining `large` does not.
HELPERS = """
int sink(int);
static int small(int x) { return sink(x * 3) + sink(1); }
static int large(int x) { return sink(x) + sink(x + 1) + sink(x + 2) + sink(x + 3) + sink(4); }
int a(int x) { return small(x); }
int b(int x) { return small(x + 1); }
int c(int x) { return large(x) + large(x * x); }
"""
# The same for every target, under a policy that inlines nothing.
TINY = HELPERS.replace("sink(x * 3) + sink(1)", "sink(x) + 1").replace("n small(x", "n 2 + small(x")

PROGRAM = {
    "box.h": """
        extern "C" int printf(const char *, ...);
        int sink(int);
        int other(int);
        struct Guard { int id; ~Guard() { printf("end %d\\n", id); } };
        template <int N> struct Box {
          int value;
          int get(int x) const { return sink(value * N + x) + sink(N); }
        };
        inline const char *name(int k) {
          switch (k) { case 0: return "a"; case 1: return "bc"; case 2: return "d"; }
          return "other";
        }
    """,
    "sink.cpp": """
        #include "box.h"
        thread_local int calls;
        [[gnu::noinline]] int sink(int x) { if (++calls % 23 == 0) throw x; return x ^ calls; }
        int other(int x) { Guard guard{x}; return Box<2>{x}.get(1) + *name(x & 3); }
    """,
    "main.cpp": """
        #include "box.h"
        static int small(int x) { return sink(x * 3) + sink(1); }
        static int odd(unsigned n);
        static int even(unsigned n) { return n ? sink(odd(n - 1)) : 1; }
        static int odd(unsigned n) { return n ? sink(even(n - 1)) : 0; }
        static int guarded(int x) { Guard guard{x}; return Box<3>{x}.get(x); }
        static int jump(int x) {
          static void *const places[] = {&&left, &&right};
          goto *places[x & 1];
          left: return sink(x);
          right: return other(x);
        }
        [[gnu::noinline]] int a(int x) { return small(x); }
        [[gnu::noinline]] int b(int x) { return small(x + 1); }
        int main(int count, char **) {
          int (*const steps[])(int) = {a, b, other, jump};
          for (int i = 0; i < 40 * count; ++i) {
            try { printf("%d %s\\n", steps[i % 4](i) + even(i % 5), name(i % 4)); }
            catch (int x) { printf("caught %d\\n", x); }
          }
          try { return !guarded(count) && !guarded(7); } catch (int) { return 0; }
        }
    """,
}


@dataclasses.dataclass
class Output:
    data: bytes
    messages: str

    @property
    def contents(self):
        return elf.read(self.data)


@pytest.fixture
def build(clang, tmp_path):
    """Returns a function that compiles one C source, or compiles and links some C++ files."""

    def run(source, *flags, policy=SHIPPED, measures=True, clang=clang):
        files = source if isinstance(source, dict) else {"a.c": source}
        support.write(tmp_path, files)
        words = [name for name in files if not name.endswith(".h")]
        links = isinstance(source, dict)
        words += ["--driver-mode=g++", "-fuse-ld=lld", "-Wl,--gc-sections"] if links else ["-c"]
        if policy:
            policy_file.save(tmp_path / "policy.json", policy)
            library = deploy.deploy(clang, tmp_path / "policy.json", measures=measures)
            words += [deploy.compile_flag(library), *[deploy.link_flag(library)] * links]
        options = ["-Oz", "-ffunction-sections", "-fverify-intermediate-code", *flags]
        done = support.run(clang.path, *options, *words, "-o", "out", cwd=tmp_path)
        return Output((tmp_path / "out").read_bytes(), done.stdout + done.stderr)

    return run


def section(clang, path, name):
    return support.run(clang.home / "llvm-readelf", "-x", name, path).stdout


def linked_size(clang, path):
    return sum(map(int, support.run(clang.home / "llvm-size", path).stdout.split()[6:8]))


@pytest.mark.parametrize("mode", MODES)
def test_a_program_shrinks_and_behaves_alike_with_or_without_g(mode, build, each_clang, tmp_path):
    out = tmp_path / "out"
    build(PROGRAM, *MODES[mode], policy=None, clang=each_clang)
    printed, stock = support.run(out).stdout, linked_size(each_clang, out)
    assert "caught" in printed

    made = build(PROGRAM, *MODES[mode], "-Rpass=inline", policy=model.HEURISTIC, clang=each_clang)
    assert "by compiler-opt's measurement" in made.messages
    assert support.run(out).stdout == printed
    assert linked_size(each_clang, out) < stock
    code = section(each_clang, out, ".text")

    assert not build(PROGRAM, *MODES[mode], "-g", policy=model.HEURISTIC, clang=each_clang).messages
    assert section(each_clang, out, ".text") == code
    support.run(each_clang.home / "llvm-dwarfdump", "--verify", out)


def test_an_inlined_call_is_in_the_debug_information(build, clang, tmp_path):
    build(HELPERS, "-g", policy=NEVER)
    dump = support.run(clang.home / "llvm-dwarfdump", tmp_path / "out").stdout
    assert re.findall(r'inlined_subroutine\s+DW_AT_abstract_origin.*"(\w+)"', dump) == ["small"] * 2


@pytest.mark.parametrize(
    "target",
    ["x86_64-linux-gnu", "thumbv7m-none-eabi", "aarch64-none-elf", "riscv32-none-elf"],
)
def test_the_predicted_saving_is_the_links(target, build, each_clang, tmp_path):
    def linked(measures):
        source = TINY + "__attribute__((weak)) int sink(int x) { return x; }"
        flags = [f"--target={target}", "-Rpass-analysis=inline", "-mno-outline", "-w"]
        # Without compressed instructions, or the linker would make these calls two bytes long.
        flags += ["-march=rv32im"] * target.startswith("riscv")
        made = build(source, *flags, policy=NEVER, measures=measures, clang=each_clang)
        support.run(each_clang.lld(), "--eh-frame-hdr", "-ea", "out", "-o", "image", cwd=tmp_path)
        return linked_size(each_clang, tmp_path / "image"), made.messages

    (before, _), (after, messages) = linked(False), linked(True)
    predicted = int(re.search(r"expects to save (\d+) bytes", messages)[1])
    assert abs(before - after - predicted) <= 2  # Padding between functions.
    assert predicted > 0


def test_remarks_give_the_bytes_of_each_choice(build):
    flags = [ARM, "-mno-outline", "-Rpass=inline", "-Rpass-missed=inline"]
    before = build(TINY, *flags, policy=NEVER, measures=False).contents.functions
    made = build(TINY, *flags, policy=NEVER)
    after = made.contents.functions
    assert set(before) - set(after) == {"small"}
    assert (
        f"'small' inlined into 'b' by compiler-opt's measurement (the caller has "
        f"{before['b'].size} bytes without inlining and {after['b'].size} with it; the callee's "
        f"{before['small'].size} bytes go away)"
    ) in made.messages
    assert "'large' not inlined into 'c' by compiler-opt's measurement (2 calls" in made.messages


def test_webassembly_is_measured_without_lto(build):
    target = "--target=wasm32"
    plain = build(TINY, target, policy=NEVER, measures=False)
    assert len(build(TINY, target, policy=NEVER).data) < len(plain.data)


def test_a_fat_lto_object_has_measured_code(build):
    functions = build(HELPERS, "-flto", "-ffat-lto-objects").contents.functions
    assert set(functions) == {"a", "b", "c", "large"}


def test_another_target_gets_the_policy_alone(build):
    target = "--target=powerpc64le-linux-gnu"
    assert build(HELPERS, target).data == build(HELPERS, target, measures=False).data


def test_asking_changes_nothing_and_says_nothing(build, tmp_path):
    source = HELPERS.replace("static int small", "__attribute__((noinline)) static int small")
    source += 'int d(int x) { __asm__ volatile(".warning \\"once\\""); return x; }'
    flags = ["-Wframe-larger-than=1", "-fstack-usage", "-fsave-optimization-record"]

    def observe(*flags, **options):
        made = build(source, *flags, policy=NEVER, **options)
        record = re.findall(r"Pass: +(?!inline)(\S+)", (tmp_path / "out.opt.yaml").read_text())
        return made, (tmp_path / "out.su").read_text(), record

    for some in (flags, flags[1:]):
        assert observe(*some) == observe(*some, measures=False)
    assert (
        "by compiler-opt's measurement" in observe("-Rpass-missed=inline", *flags[1:])[0].messages
    )


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("static int small", "__attribute__((noinline)) static int small"),
        ("static int small", '__attribute__((section(".ramfunc"))) static int small'),
        ("static int small", '__attribute__((target("avx2"))) static int small'),
        ("int a(", "__attribute__((hot)) int a("),
        ("return sink(x * 3)", '__asm__ volatile("label: nop"); return sink(x * 3)'),
        ("return sink(x * 3)", "char b[4096]; return sink((long)b)"),
    ],
    ids=["noinline", "section", "target", "hot", "asm", "frame"],
)
def test_the_rules_hold(before, after, build):
    assert "small" not in build(HELPERS).contents.functions
    assert "small" in build(HELPERS.replace(before, after)).contents.functions


def test_excluded_functions_and_code_built_for_speed_are_clangs(build):
    excluding = dataclasses.replace(SHIPPED, exclude=model.Exclusions(("sm*",)), passes=None)
    assert build(HELPERS, policy=excluding).data == build(HELPERS, policy=None).data
    for level in ("-O0", "-O2"):
        assert build(HELPERS, level).data == build(HELPERS, level, policy=None).data


def test_a_body_that_stays_anyway_is_not_counted_as_saved(build):
    kept = HELPERS + "int (*pointer)(int) = small;"
    assert build(kept, policy=NEVER).data == build(kept, policy=NEVER, measures=False).data


def test_a_tuned_policy_takes_no_chance_on_a_shared_body(build):
    shared = "int sink(int); inline int small(int x) { return sink(x) + sink(1); }"
    shared += "int a(int x) { return 2 + small(x); }"
    tuned = dataclasses.replace(NEVER, tuning=tuning.Tuning({}, {}))
    assert "_Z5smalli" not in build(shared, "-xc++", policy=NEVER).contents.functions
    assert "_Z5smalli" in build(shared, "-xc++", policy=tuned).contents.functions


def test_the_first_pass_leaves_a_doubtful_call_to_be_measured(build):
    # Clang takes each operation for one instruction, but here each is a call of the runtime.
    source = "static double f(double x, double y) { return x * y + x / y; }"
    source += "".join(
        f"int g{i}(double *p) {{ p[{i}] = f(p[1], p[2]); return 0; }}" for i in range(6)
    )
    stock = build(source, "--target=riscv32", policy=None).contents
    measured = build(source, "--target=riscv32", policy=model.HEURISTIC).contents
    assert "f" not in stock.functions
    assert "f" in measured.functions
    assert measured.size < stock.size


def test_full_lto_measures_a_large_function_before_merging_it(build):
    calls = " + ".join(f"rand_r(&x) * {i}" for i in range(3, 60))
    source = f"#include <stdlib.h>\nstatic int large(unsigned x) {{ return {calls}; }}"
    source += "int main(int count, char **) { return large(count) % 7; }"
    messages = build(
        {"main.cpp": source}, "-flto", "-Rpass=inline", policy=model.HEURISTIC
    ).messages
    assert "'_ZL5largej' inlined into 'main' by compiler-opt's measurement" in messages


def test_equal_bodies_are_measured_once(build):
    twins = TINY + "".join(f"int t{i}(int x) {{ return 2 + small(x); }}" for i in range(20))
    messages = build(twins, "-Rpass-analysis=inline", policy=NEVER).messages
    measured, reused = map(int, re.search(r"(\d+) measurements and (\d+) reu", messages).groups())
    assert measured < 12
    assert reused >= 10


def test_the_work_is_in_proportion_to_the_code(build):
    def work(count):
        helpers = "".join(
            f"static int h{i}(int x) {{ return sink(x + {i}); }}" for i in range(count)
        )
        calls = "".join(f"x = h{i}(x) ^ h{i}(-x);" for i in range(count))
        source = f"int sink(int); {helpers} int f(int x) {{ {calls} return x; }}"
        messages = build(source, "-Rpass-analysis=inline", policy=NEVER).messages
        return int(re.search(r"with (\d+) of", messages)[1])

    assert work(150) < 13 * work(15)  # Trying every helper would take a hundred times as much.
