"""The deepest stack, its limit, and symbols that a policy leaves undefined."""

import functools
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from compiler_opt.binary import calls
from compiler_opt.builds import stacks
from compiler_opt.policy import policy_file
from compiler_opt.report import stack_report
from tests import support

# Inlining `log_it` saves bytes, and puts its buffer below `work`'s, where clang has it beside.
DEEP = """
void use(char *);
static void log_it(void) { char b[SIZE]; use(b); }
__attribute__((noinline)) void work(void) { char b[300]; use(b); }
void task(void) { log_it(); work(); use(0); }
void other(void) { log_it(); use(0); }
"""
OPEN = """
static __attribute__((noinline)) int leaf(int x) { volatile char b[200]; b[x] = 1; return b[0]; }
int closed(int x) { volatile char b[100]; b[x] = leaf(x); return b[1]; }
int tail(int x) { return closed(x + 1); }
int again(int x) { volatile int y = x; return x ? again(x - 1) * again(x / 2) + y : 1; }
int pointer(int (*f)(int)) { return f(1) + f(2); }
int sink(int);
int outside(int x) { return sink(x) + 1; }
"""
TARGETS = [
    "--target=x86_64-linux-gnu -mno-red-zone",
    "--target=x86_64-linux-gnu -mno-red-zone -flto",
    "--target=thumbv7m-none-eabi",
    "--target=thumbv6m-none-eabi -flto=thin",
    "--target=aarch64-linux-gnu",
    "--target=riscv32-unknown-elf",
]


@pytest.fixture
def evaluate(cli, tmp_path, policies):
    def run(source, flags, *words, policy="always", status=0):
        folder = support.write(tmp_path / "src", {"a.c": source})
        common = [folder, f"--cflags={flags}", "--policy", policies[policy], "--no_advice"]
        return cli("evaluate", *common, *words, status=status)

    return run


@pytest.mark.parametrize("flags", TARGETS)
def test_each_entry_point_has_its_depth_and_what_leaves_it_open(flags, evaluate):
    (target,) = json.loads(evaluate(OPEN, flags, "--json", policy="heuristic").out)["targets"]
    entries = {entry["name"]: entry for entry in target["stack"]["entries"]}
    assert {name: entry["open"] for name, entry in entries.items()} == {
        "closed": [],
        "tail": [],
        "again": [stacks.RECURSION],
        "pointer": [stacks.INDIRECT],
        "outside": [stacks.UNKNOWN],
    }
    assert 300 <= entries["closed"]["baseline"] <= entries["tail"]["policy"] < 400
    assert target["stack"]["policy"]["path"][-1] == "leaf"
    assert target["stack"]["growth"] == 0


@pytest.mark.parametrize(
    ("flags", "words", "status"),
    [
        ("-DSIZE=500", [], 0),
        ("-DSIZE=500", ["--max_stack_growth", 200], 1),
        ("-DSIZE=500 --target=thumbv7m-none-eabi", [], 1),
        ("-DSIZE=500 --target=thumbv7m-none-eabi", ["--max_stack_growth", 400], 0),
    ],
)
def test_evaluate_fails_on_too_much_growth(flags, words, status, evaluate):
    done = evaluate(DEEP, flags, *words, status=status)
    assert "Deepest stack" in done.out
    assert ("the stack of task grows by" in done.err) == bool(status)


def test_a_limit_that_cannot_be_checked_does_not_pass(evaluate):
    flags = "-DSIZE=9 --target=wasm32"
    assert "was not checked" in evaluate(DEEP, flags).out
    assert "WebAssembly" in evaluate(DEEP, flags, "--max_stack_growth", 9, status=1).err


def test_tune_keeps_to_the_limit_and_still_saves(cli_json, tmp_path, policies):
    source = DEEP.replace("SIZE", "500") + support.small_source("a", count=1)
    folder = support.write(tmp_path / "src", {"a.c": source})

    def tuned(limit):
        words = ["--policy", policies["always"], "--max_stack_growth", limit, "--compiles", 24]
        (target,) = cli_json("tune", folder, "--out", tmp_path / "t.json", *words)["targets"]
        return target["stack"]["growth"], target["baseline"]["linked"] - target["policy"]["linked"]

    (free_growth, free_saving), (growth, saving) = tuned(1000), tuned(50)
    assert growth <= 50 < free_growth
    assert 0 < saving < free_saving


def test_train_gives_no_policy_that_is_over_the_limit(cli, tmp_path, policies):
    folder = support.write(
        tmp_path / "src", {"a.c": DEEP.replace("SIZE", "500") + "void isr_a() {}"}
    )
    gin = [f"Training.warm_start='{policies['always']}'", "Training.algorithm=None"]
    gin += ["Training.guard=None", "Training.exclude_functions=['isr_*']"]
    words = [word for binding in gin for word in ("--gin_param", binding)]
    done = cli("train", folder, "--out", tmp_path / "run", "--max_stack_growth", 50, *words)
    assert "more than --max_stack_growth" in done.err
    policy = policy_file.load(tmp_path / "run/policy.json")
    assert (policy.network, policy.exclude.functions) == (None, ("isr_*",))


@pytest.mark.parametrize("flags", ["", "--target=thumbv7m-none-eabi", "--target=wasm32"])
def test_a_newly_undefined_symbol_is_a_failure(flags, evaluate):
    source = (
        "extern volatile int g[9]; inline void put(int b) { g[b] = b; } void f(int x) { put(x); }"
    )
    assert (
        "it needs put" in evaluate(source, flags, "--route=channel", policy="never", status=1).err
    )


def test_a_tail_call_of_an_undefined_function_does_not_lead_to_the_next_one(evaluate):
    source = (
        "void use(char *); void first(void) { use(0); } void next(void) { char b[400]; use(b); }"
    )
    said = evaluate(source, "--target=thumbv7m-none-eabi", "--json", policy="heuristic").out
    depths = {e["name"]: e["policy"] for e in json.loads(said)["targets"][0]["stack"]["entries"]}
    assert depths["first"] == 0
    assert depths["next"] >= 400


def test_a_new_call_of_the_c_library_is_none(evaluate):
    source = "void abort(void); static void check(int k) { if (k == 2) abort(); }"
    source += "void f(void) { check(1); } void g(void) { check(3); }"
    evaluate(source, "", "--route=channel", policy="never")


@settings(derandomize=True)
@given(st.lists(st.tuples(st.integers(0, 99), st.sets(st.integers(0, 6))), min_size=7, max_size=7))
def test_no_path_without_a_repeat_is_deeper_than_reported(rows):
    graph = {at: calls.Function([str(at)], size, calls=to) for at, (size, to) in enumerate(rows)}

    @functools.cache
    def explore(at, seen):
        below = [explore(to, seen | {to}) if to not in seen else (0, True) for to in rows[at][1]]
        return rows[at][0] + max((d for d, _ in below), default=0), any(r for _, r in below)

    for at, depth in stacks.deepest(graph).items():
        longest, recurs = explore(at, frozenset({at}))
        assert (stacks.RECURSION in depth.open) == recurs
        assert depth.bytes >= longest if recurs else depth.bytes == longest


def test_a_long_name_is_shortened():
    text = "std::basic_string<char, std::char_traits<char>, std::allocator<char>>"
    assert (
        stack_report.shortened(f"Env::Add<{text}>({text} const&, {text})") == "Env::Add<...>(...)"
    )
    assert stack_report.shortened("f<int>(char)") == "f<int>(char)"
    assert len(stack_report.shortened("x" * 500)) == 60
