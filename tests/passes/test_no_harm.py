"""What builds and runs with clang's passes does so with any others. Each test has a control."""

import dataclasses
import re

import pytest

from compiler_opt.advisor import advice
from compiler_opt.passes import choices
from compiler_opt.policy import model, options
from tests import support
from tests.passes import forcing

ARM = "--target=thumbv7m-none-eabi"
LOOP = "for (int i = 0; i < n; i++) if (sink(g[i] + 300) > 9) g[i] = sink(300);"
PRELUDE = "int sink(int); extern int g[64];\n"


@pytest.fixture
def source(clang, tmp_path):
    def make(text, *flags, clang=clang):
        path = support.write(tmp_path, {"a.c": PRELUDE + text}) / "a.c"
        return forcing.Source(clang, path, list(flags))

    return make


def everything(source, policy=forcing.IDLE):
    return source.forced(lambda _: forcing.ALL, policy)[0]


def symbols(source, *options):
    listing = support.run(source.clang.home / "llvm-nm", *options, source.path.with_suffix(".o"))
    return {line.split()[-1] for line in listing.stdout.splitlines()}


# Only GVN and InstCombine, one after the other, see that `k` is 4.
FOLDED = "int k; g[0] = 3; if (sink2(n)) g[1] = 1; else g[2] = 2; k = g[0] + 1 + (n & ~n);"
SINK2 = "__attribute__((const)) int sink2(int);"


@pytest.mark.parametrize(
    ("prelude", "use"),
    [
        ("", '__asm__ volatile("svc %0" :: "i"(k));'),
        ("", "if (!__builtin_constant_p(k)) absent();"),
        ("extern char b[9];", "if (__builtin_object_size(k == 4 ? b : b + 1, 2) < 8) absent();"),
        ('void bad(void) __attribute__((error("no")));', "if (k != 4) bad();"),
        ('void bad(void) __attribute__((warning("no")));', "if (k != 4) bad();"),
        ("", "if (k != 4) absent();"),
        ("extern int lost;", "if (k != 4) g[5] = lost;"),
        ("__attribute__((noinline)) static void on(void) { absent(); }", "if (k != 4) on();"),
    ],
    ids=["asm", "constant_p", "object_size", "error", "warning", "call", "variable", "below"],
)
def test_what_folds_away_still_does(prelude, use, source, each_clang):
    text = f"void absent(void); {SINK2} {prelude} void f(int n) {{ {FOLDED} {use} {LOOP} }}"
    one = source(text, ARM, "-Werror", clang=each_clang)
    stock, _ = one.compile(model.HEURISTIC)
    needed = symbols(one, "-u")
    assert "absent" not in needed
    assert everything(one) != stock
    assert symbols(one, "-u") == needed


@pytest.mark.parametrize(
    ("mark", "flags"),
    [
        ('__attribute__((section(".ramfunc")))', []),
        ("__attribute__((hot))", []),
        ("", ["-O2"]),
        ("", ["-fsanitize=address"]),
        ("", ["-mspeculative-load-hardening"]),
    ],
)
def test_some_functions_keep_clangs_passes(mark, flags, source):
    for one, is_kept in (
        (lambda: source(f"{mark} void f(int n) {{ {LOOP} }}", *flags), True),
        (lambda: source(f"void f(int n) {{ {LOOP} }}"), False),
    ):
        assert (everything(one()) == one().compile(model.HEURISTIC)[0]) == is_kept


@pytest.mark.parametrize(
    "start",
    ['__asm__("here: nop");', "if (_setjmp(g)) return;", "*g = (long)__builtin_frame_address(0);"],
    ids=["label", "setjmp", "frame"],
)
def test_a_fragile_function_keeps_clangs_passes(start, source):
    one = source(f"[[gnu::returns_twice]] int _setjmp(void *); void f(int n) {{ {start} {LOOP} }}")
    assert everything(one) == one.compile(model.HEURISTIC)[0]


def test_a_function_that_a_constant_passes_through_gets_only_late_choices(source):
    text = f"""
        __attribute__((noinline)) static void gate(int n) {{
            g[0] = __builtin_constant_p(n); {LOOP}
        }}
        void f(int n) {{ gate(n); gate(-n); }}
    """
    plans = source(text).forced(lambda _: forcing.ALL)[1]
    (chosen,) = (c for b, c in zip(plans.bodies, plans.chosen, strict=True) if "gate" in b.function)
    assert chosen
    assert not chosen & choices.EARLY


def test_excluded_code_keeps_clangs_passes_wherever_it_is_inlined(source):
    one = source(f"static void secret(int n) {{ {LOOP} }} void f(int n) {{ secret(n); }}")
    stock, _ = one.compile(model.HEURISTIC)
    for exclusions in (model.Exclusions(("secret",)), model.Exclusions(files=("a.c",))):
        assert everything(one, dataclasses.replace(forcing.IDLE, exclude=exclusions)) == stock
    assert everything(one) != stock


def test_hardening_stays(source):
    text = f"void use(char *); void f(int n) {{ char b[8]; use(b); {LOOP} }}"
    one = source(text, "-fstack-protector-strong", "-fcf-protection", "-S")
    one.flags.append("--target=x86_64-linux-gnu")
    assembly = everything(one)
    assert assembly != one.compile(model.HEURISTIC)[0]
    assert b"__stack_chk_fail" in assembly
    assert b"endbr64" in assembly


def test_a_chain_of_tail_calls_still_needs_no_stack(source, clang, tmp_path):
    one = source("""
        int g[64];
        int odd(int n);
        [[gnu::noinline]] int even(int n) { if (n > 9) { g[1]++; return odd(n - 1); } return g[1]; }
        [[gnu::noinline]] int odd(int n) { return n & 64 ? even(n - 1) : n ? even(n - 3) : 0; }
        int main(void) { return !even(100000000); }
    """)
    stock, _ = one.compile(model.HEURISTIC)
    assert everything(one) != stock
    support.run(clang.path, "a.o", cwd=tmp_path)
    support.run(tmp_path / "a.out")


def tweak(*names):
    return advice.PassQuestion(0, [(choices.bits(names), advice.Fate.UNDONE)])


def test_the_engine_refuses_what_needs_a_new_symbol(source):
    """Plain selection calls the runtime to clear memory."""
    text = "int clears(char *p) { __builtin_memset(p, 0, 16); return 1; } int f() { return g[1]; }"
    asked = dict.fromkeys(["clears", "f"], tweak("plain-isel"))
    one = source(text, "--target=x86_64-linux-gnu")
    sizes = one.compile(forcing.IDLE, pass_questions=asked)[1].sizes
    assert {name: bool(after) for name, (_, after) in sizes.items()} == {"clears": False, "f": True}


def test_the_engine_refuses_a_frame_beyond_the_limit(source):
    one, spilling = (
        source(forcing.SAMPLE, ARM, "-fstack-usage"),
        tweak("plain-isel", "skip-machine-sink"),
    )

    def frames(chosen):
        one.forced(lambda _: chosen)
        listing = one.path.with_suffix(".su").read_text()
        return {name: int(size) for name, size in re.findall(r"(\w+)\t(\d+)", listing)}

    before, after = frames(0), frames(spilling.tweaks[0][0])
    policy = dataclasses.replace(forcing.IDLE, guard=model.Guard(max_frame_growth=0))
    sizes = one.compile(policy, pass_questions=dict.fromkeys(before, spilling))[1].sizes
    refused = {name for name, (_, size) in sizes.items() if not size}
    assert set() < refused == {name for name in sizes if after[name] > before[name]} < sizes.keys()


def test_no_policy_can_have_what_is_known_to_do_harm():
    with pytest.raises(ValueError, match="no choice"):
        choices.bits(["add-gvn-sink"])  # Its result differs from one compile to the next.
    with pytest.raises(ValueError, match="no option"):
        options.Options(("-machine-outliner-reruns=1",))  # On Arm, it loses a return address.
