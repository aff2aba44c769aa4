"""The features that only the plugin supplies, on code whose answers are known."""

import dataclasses

import pytest

from compiler_opt.advisor import advice
from compiler_opt.corpus import store
from compiler_opt.policy import model, tuning
from tests import support

SOURCE = """
int sink(int);
inline int deep(int x) { return sink(x) + sink(x + 1) + sink(x + 2); }
inline int wrapper(int x) { return deep(x + 1); }
int through_wrapper(int x) { return wrapper(x); }

inline int twice(int x) { return sink(x) * sink(-x); }
int both(int x) { return twice(x) + twice(x + 1); }

namespace far { struct Part { int other(); int test(int x); }; }
inline int far::Part::test(int x) {
  if (other()) { if (sink(x + 100000)) return 3; sink(1); return 4; }
  return sink(2);
}
int part(far::Part p, int x) { return p.test(x) + x; }

namespace lib { struct Item { int value; int own(); }; }
int lib::Item::own() { return sink(value); }
namespace std {
template <class T> struct box { T held; int peek() { return sink(sizeof held); } };
}
int boxes(std::box<lib::Item> a, std::box<const lib::Item *> b, std::box<int> c) {
  return a.peek() + b.peek() + c.peek();
}
"""


@pytest.fixture(scope="module")
def seen(each_clang, tmp_path_factory):
    folder = support.write(tmp_path_factory.mktemp("features"), {"a.cpp": SOURCE})
    corpus = support.extract(folder / "a.cpp", folder / "corpus", clang=each_clang)
    request = advice.Request(support.POLICIES["never"], {tuning.every_call("_Z7wrapperi"): True})
    trace = support.compiler(each_clang).run(store.load(corpus).modules[0], request).trace

    def rows(callee, *names):
        found = zip(trace.sites, trace.observations.select(names).tolist(), strict=True)
        return [tuple(row) for site, row in found if callee in site.callee]

    return rows


def test_a_call_in_a_dead_wrapper_is_not_live(seen):
    in_wrapper, asked_again = seen("deep", "calls_refused", "live_calls", "kept_calls")
    assert (in_wrapper, asked_again) == ((0, 1, 0), (1, 1, 0))
    assert len(set(seen("deep", "growth_everywhere"))) == 1


def test_a_kept_call_keeps_the_body(seen):
    assert seen("twice", "live_calls", "kept_calls") == [(2, 0), (2, 1)]
    first, second = seen("twice", "growth_here", "growth_everywhere", "callee_native_size")
    assert first[1] == 2 * first[0] - first[2] - 36
    assert second[1] == second[0] > 0


def test_what_a_name_tells_of_sharing(seen):
    names = ("instantiations", "signature_types", "own_signature_types", "value_types")
    assert seen("peek", *(f"callee_{name}" for name in names)) == [
        (3, 1, 1, 1),
        (3, 1, 1, 0),
        (3, 0, 0, 0),
    ]
    assert set(seen("peek", "module_definitions", "module_functions")) == {(5, 12)}


def test_whether_the_body_dies(seen):
    assert seen("twice", "body_can_die", "body_dies") == [(1, 0), (0, 0)]
    assert set(seen("deep", "body_can_die", "body_dies")) == {(1, 1)}


def test_a_class_that_is_defined_elsewhere(seen):
    names = ("callee_scope_declarations", "callee_foreign_signature_types", "foreign_functions")
    assert seen("4test", *names, "own_functions") == [(1, 1, 1, 5)]
    assert set(seen("peek", *names)) == {(0, 0, 1)}


def test_the_edges_of_a_body(seen):
    names = ("saved_values", "returns_constants", "callee_wide_constants", "shared_arguments")
    assert seen("4test", *names) == [(1, 2, 1, 1)]
    assert seen("wrapperi", "ends_in_call", "saved_values") == [(1, 0)]


@pytest.mark.parametrize(
    ("flags", "is_set"),
    [
        ("--target=x86_64-linux-gnu", {"for_x86", "has_unwind_tables"}),
        ("--target=thumbv7m-none-eabi -flto=thin", {"for_arm", "in_thin_compile"}),
        ("--target=riscv32-unknown-elf -flto", {"for_riscv", "in_full_compile"}),
        ("--target=wasm32 -fno-pic", {"for_wasm"}),
    ],
)
def test_the_build_is_described(flags, is_set, clang, small_sources, tmp_path):
    corpus = support.extract(small_sources / "one.c", tmp_path / "corpus", *flags.split())
    request = advice.Request(model.HEURISTIC)
    seen = support.compiler(clang).run(store.load(corpus).modules[0], request).trace.observations
    names = [name for name in seen.names if name.startswith(("for_", "in_", "has_unwind"))]
    assert {name for name in names if seen.column(name).all()} == is_set


def test_float_arithmetic_without_hardware_is_guessed_larger(each_clang, tmp_path):
    source = "static float f(float a, float b) { return a * b + (a < b ? a : a / b); }\n"
    support.write(tmp_path, {"a.c": source + "float g(float a) { return f(a, a); }"})
    found = []
    for name, flags in (("soft", "-march=rv32imac"), ("hard", "-march=rv32imafc")):
        target = ("--target=riscv32-unknown-elf", "-fno-pic", flags)
        corpus = support.extract(tmp_path / "a.c", tmp_path / name, *target, clang=each_clang)
        request = advice.Request(support.POLICIES["never"])
        trace = support.compiler(each_clang).run(store.load(corpus).modules[0], request).trace
        found += trace.observations.column("callee_native_size").tolist()
    assert found[0] - found[1] == 4 * 8


@pytest.mark.parametrize(("march", "copied"), [("rv32imac", False), ("rv32imafc", True)])
def test_the_guard_keeps_software_arithmetic_in_one_place(march, copied, each_clang, tmp_path):
    source = "static float dot(float *a, float *b) { return a[0] * b[0] + a[1] * b[1]; }\n"
    source += "static float once(float a) { return a * a; }\n"
    source += "float f(float *a) { return once(dot(a, a + 2) + dot(a, a + 4) + dot(a, a + 6)); }"
    support.write(tmp_path, {"a.c": source})
    target = ("--target=riscv32-unknown-elf", "-fno-pic", f"-march={march}")
    corpus = support.extract(tmp_path / "a.c", tmp_path / "corpus", *target, clang=each_clang)
    guard = model.Guard(max_soft_float_growth=0)
    policy = dataclasses.replace(support.POLICIES["always"], guard=guard)
    module = store.load(corpus).modules[0]
    trace = support.compiler(each_clang).run(module, advice.Request(policy)).trace
    answers = {(s.callee, bool(i)) for s, i in zip(trace.sites, trace.inlined, strict=True)}
    assert answers == {("dot@a.c", copied), ("once@a.c", True)}
    assert (policy.logits(trace.observations) > 0).tolist() == trace.inlined.tolist()
    assert policy.feature_set == "extended"
