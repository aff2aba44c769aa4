import csv
import io
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from compiler_opt.analysis import (
    call_graph,
    facts,
    frequencies,
    opcodes,
    size_estimation,
    thresholds,
)
from compiler_opt.analysis.call_graph import Treatment
from tests import support


def function(name, size, calls="", marks=""):
    """A single block of `size` instructions. One that is named K... is a kernel."""
    kind = "spir_kernel" if name[0] == "K" else "internal"
    lines = [f"  call void @{callee}()" for callee in calls.split()]
    lines += ["  fence seq_cst"] * (size - len(lines) - 1)
    return f"define {kind} void @{name}() {marks} {{\n" + "\n".join(lines) + "\n  ret void\n}\n"


class Named(size_estimation.Estimate):
    """An estimate whose functions are looked up by name."""

    def node(self, name):
        return next(node for node in self.nodes if node.name == name)

    def expanded_size(self, name):
        return self.expanded_sizes[self.node(name)]

    def unit_size(self, name):
        return sum(node.size for node in call_graph.unit(self.node(name)))

    def state(self, name):
        return self.node(name).state


@pytest.fixture(scope="module")
def estimate(clang, tmp_path_factory):
    folder = tmp_path_factory.mktemp("ir")

    def run(*texts, language="ir", **options):
        (folder / "module").write_text("".join(texts))
        chosen = thresholds.Estimator(**options)
        return Named(facts.Input(clang, folder / "module", language).read(chosen).functions, chosen)

    return run


def trimmed(result):
    return {node.name for node in result.in_state(Treatment.TRIMMED)}


def first_example(a="", b="", b_calls=""):
    return function("K", 10, "A A B"), function("A", 20, "B B B", a), function("B", 5, b_calls, b)


def test_the_first_worked_example(estimate):
    result = estimate(*first_example())
    assert [result.expanded_size(name) for name in "BAK"] == [5, 35, 85]
    assert (result.unit_size("K"), result.max_expanded_size, result.has_recursion) == (
        35,
        85,
        False,
    )
    assert estimate(*first_example(a="noinline")).expanded_size("K") == 50
    assert estimate(*first_example(b="noinline")).expanded_size("K") == 55
    assert estimate(*first_example(), selective_trimming=["B"]).expanded_size("K") == 55
    assert not estimate(*first_example(), subroutine_threshold=100).needs_subroutines
    assert estimate(*first_example(), subroutine_threshold=100, level="kernel").needs_subroutines
    recursive = estimate(*first_example(b_calls="B"))
    assert (recursive.has_recursion, recursive.needs_subroutines, recursive.expanded_size("K")) == (
        True,
        True,
        55,
    )


SECOND = (
    function("K", 100, "A A B B B B C C"),
    function("A", 400),
    function("B", 250),
    function("C", 50),
)
LIMITS = {"subroutine_threshold": 1000, "kernel_total_size_threshold": 1500}


@pytest.mark.parametrize(
    ("options", "names", "size"),
    [
        ({}, "AB", 850),
        ({"size_contribution": True}, "B", 1250),
        ({"leaf_collapsing": True}, "A", 1600),
        ({"profile_guided_trimming": True}, "A", 1600),
        (
            {"greedy_trimming": True, "size_contribution": True, "profile_guided_trimming": True},
            "AB",
            850,
        ),
        ({"profile_guided_trimming": True, "use_frequency": False}, "A", 1600),
        ({"kernel_total_size_threshold": 1601}, "A", 1600),
        ({"kernel_total_size_threshold": 1600}, "AB", 850),
        ({"level": "kernel"}, "", 2000),
        ({"control_kernel_total_size": False}, "", 2000),
        ({"subroutine_threshold": 2000}, "", 2000),
    ],
    ids=str,
)
def test_the_second_worked_example(options, names, size, estimate):
    result = estimate(*SECOND, **LIMITS | options)
    assert (result.max_size_before_trimming, trimmed(result), result.expanded_size("K")) == (
        2000,
        set(names),
        size,
    )
    assert {n.name for n in result.in_state(Treatment.FORCED)} == set(
        "BC" if "leaf_collapsing" in options else ""
    )
    if "profile_guided_trimming" in options:
        assert {node.name: node.frequency for node in result.nodes} == {
            "K": 10,
            "A": 20,
            "B": 40,
            "C": 20,
        }


def test_the_third_worked_example(estimate):
    chain = function("K", 1000, "A"), function("A", 2000, "B"), function("B", 1500)
    result = estimate(*chain, partition_units=True, subroutine_threshold=1000)
    assert [result.state(name) for name in "KAB"] == [
        Treatment.KERNEL,
        Treatment.STACK_CALL,
        Treatment.BEST_EFFORT,
    ]
    assert (result.unit_size("K"), result.unit_size("A"), result.expanded_size("K")) == (
        1000,
        3500,
        4500,
    )
    assert all(result.node(name).is_called_once for name in "KAB")
    nothing_is_cold = estimate(
        *chain, partition_units=True, profile_guided_partitioning=True, subroutine_threshold=1000
    )
    assert not nothing_is_cold.in_state(Treatment.STACK_CALL)


@pytest.mark.parametrize(
    ("metric", "parameter", "cutoff"),
    [
        ("percentile", 80, 1000),
        ("percentile", 40, 10),
        ("mean", 100, 27.775),
        ("normal", 10, 10),
        ("normal", 80, 1),
    ],
)
def test_the_cold_cutoff(metric, parameter, cutoff):
    options = thresholds.Estimator(cold_metric=metric, cold_parameter=parameter)
    assert frequencies.cutoff([0, 1000, 1, 100, 10], options) == pytest.approx(cutoff)


def test_units_are_trimmed_one_by_one(estimate):
    module = (
        function("K", 10, "S A A"),
        function("S", 10, "A A B B", '"igc-force-stackcall"'),
        function("A", 300),
        function("B", 250),
    )
    options = {
        "subroutine_threshold": 1,
        "control_kernel_total_size": False,
        "control_unit_size": True,
        "expanded_unit_size_threshold": 900,
    }
    assert trimmed(estimate(*module, **options)) == {"A"}
    assert trimmed(estimate(*module, **options, force_inline_external_functions=True)) == {"B"}


def test_called_once_and_declarations(estimate):
    result = estimate(
        "declare void @D()\n",
        function("K1", 5, "A B D"),
        function("K2", 5, "A C"),
        function("A", 2),
        function("B", 3, "C"),
        function("C", 2),
    )
    assert [result.node(name).is_called_once for name in "ABC"] == [True, True, False]
    assert "D" not in {node.name for node in result.nodes}


def test_an_invoke_is_a_call_and_an_argument_is_not(estimate):
    source = "struct G { ~G(); }; void use(void (*)()); static void a() { use(0); }\n"
    source += "static void b() { use(0); } void f() { G g; a(); use(b); }"
    result = estimate(source, language="c++")
    assert (result.state("_ZL1av"), result.state("_ZL1bv")) == (
        Treatment.BEST_EFFORT,
        Treatment.ADDRESS_TAKEN,
    )


def test_exported_functions_are_roots_and_stay_inlinable(estimate):
    result = estimate(
        "int s(int); int a(int x) { return s(x); } int b(int x) { return a(x) + a(2); }",
        language="c",
    )
    assert [(node.name, node.is_root, node.is_inlined) for node in result.nodes] == [
        ("a", True, True),
        ("b", True, False),
    ]


@pytest.mark.parametrize(
    ("loops", "factor"),
    [
        ("for (int i = 0; i < 3; i++)", 4),  # LLVM counts the runs of a loop's header.
        ("for (int i = 0; i < 1000; i++)", 16),
        ("for (int i = 0; i < n; i++)", 5),
        ("for (int i = 0; i < n; i++) for (int j = 0; j < 3; j++)", 20),
        ("for (int i = 0; i < n; i++) while (more())", 1),
    ],
)
def test_the_callers_loops_multiply_its_calls(loops, factor, estimate):
    source = f"int more(void); static void g(void) {{ more(); }} void f(int n) {{ {loops} g(); }}"
    g, f = estimate(source, language="c", loop_counts=True).nodes
    assert f.callees[g] == factor
    assert f.size > estimate(source, language="c").nodes[1].size


def test_work_item_queries_force_inlining(estimate):
    source = """
        __attribute__((noinline)) int id(void) { int i = get_global_id(0); return abs(i); }
        __attribute__((noinline)) int outer(void) { return id(); }
        __attribute__((noinline)) int plain(int x) { return x + 1; }
        kernel void k(global int *a) { a[outer()] = plain(a[0]); }
    """
    assert trimmed(estimate(source, language="cl")) == {"plain"}
    assert trimmed(estimate(source, language="cl", inline_implicit_arguments=False)) == {
        "plain",
        "id",
        "outer",
    }
    stack = (
        "declare void @get_local_id()\n",
        function("K", 2, "S"),
        function("S", 2, "get_local_id", '"igc-force-stackcall"'),
    )
    assert estimate(*stack).state("S") == Treatment.STACK_CALL
    assert (
        estimate(*stack, inline_stack_calls_with_implicit_arguments=True).state("S")
        == Treatment.FORCED
    )


def test_an_opencl_kernel_is_a_kernel(each_clang, tmp_path, cli_json):
    source = (
        support.write(tmp_path, {"a.cl": "kernel void k(global int *a) { a[0] = 1; }"}) / "a.cl"
    )
    states = {
        f["name"]: f["state"]
        for f in cli_json("estimate-size", source, "--clang", each_clang.path)["functions"]
    }
    assert states["k"] == "kernel"


GRAPHS = st.lists(
    st.tuples(st.integers(1, 9), st.lists(st.integers(0, 20), max_size=3), st.booleans()),
    min_size=2,
    max_size=7,
)


def module_of(graph):
    """Function i calls only later ones; each but the kernel is inlined always or never."""
    names = ["K", *(f"f{i}" for i in range(1, len(graph)))]
    return [
        function(
            names[i],
            size + len(calls),
            " ".join(names[i + 1 :][c % len(names[i + 1 :])] for c in calls if names[i + 1 :]),
            "noinline" if is_kept or not i else "alwaysinline",
        )
        for i, (size, calls, is_kept) in enumerate(graph)
    ]


@settings(derandomize=True, deadline=None, max_examples=25)
@given(GRAPHS)
def test_expanded_size_is_what_inlining_really_gives(clang, estimate, graph):
    # Inlining a single block removes the call and the return, which the estimate keeps counting.
    # So each function leaves a mark, by which its copies are counted.
    marked = [
        re.sub(r"(@(\w+)\(\) \w+ \{\n)", r'\1  fence syncscope("\2") acquire\n', text)
        for text in module_of(graph)
    ]
    passes = [clang.home / "opt", "-S", "-passes=always-inline,globaldce"]
    inlined = support.run(*passes, input="".join(marked)).stdout
    removed_calls = sum(
        inlined.count(f'"f{i}"') for i, (_, _, is_kept) in enumerate(graph) if i and not is_kept
    )
    assert (
        estimate(*marked).expanded_size("K")
        == opcodes.count(inlined)[opcodes.TOTAL] + 2 * removed_calls
    )


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    st.lists(
        st.tuples(st.integers(1, 30), st.lists(st.integers(0, 7), max_size=4)),
        min_size=8,
        max_size=8,
    ),
    st.integers(1, 300),
    st.booleans(),
)
def test_trimming_any_graph_ends_below_the_target_or_out_of_candidates(
    graph, target, by_contribution
):
    from compiler_opt.analysis import call_graph

    functions = [
        facts.Function(f"f{i}", frozenset(), [], [facts.Block(size, 1, -1, calls)])
        for i, (size, calls) in enumerate(graph)
    ]
    options = {"tiny_size": 5, "size_contribution": by_contribution, "skip_one_copy_size": 0}
    result = size_estimation.Estimate(
        functions,
        thresholds.Estimator(subroutine_threshold=0, kernel_total_size_threshold=target, **options),
    )
    chunks = call_graph.chunks(result.nodes)
    for root in (node for node in result.nodes if node.is_root):
        reached = call_graph.reach([root])
        assert result.expanded_sizes[root] == sum(
            chunks[node] for node in reached if not node.is_inlined
        )
        assert result.expanded_sizes[root] <= target or not any(
            n.is_inlined and n.size >= 5 for n in reached
        )


def test_the_command_and_apply(tmp_path, cli, cli_json):
    source = support.write(tmp_path, {"a.ll": "".join(SECOND).replace("@C", '@"=C"')}) / "a.ll"
    words = [
        "estimate-size",
        source,
        *(w for k, v in LIMITS.items() for w in ("--gin_param", f"Estimator.{k}={v}")),
    ]
    assert "A: trimmed (the heaviest while K was over 1,500)" in cli(*words).out
    assert [row["name"] for row in csv.DictReader(io.StringIO(cli(*words, "--csv").out))] == [
        "K",
        "A",
        "B",
        "'=C",
    ]
    for name in ("out.ll", "out.bc"):
        cli(*words, "--apply", tmp_path / name)
        marked = cli_json("estimate-size", tmp_path / name)
        assert marked["max_expanded_size"] == 850
        assert {f["name"] for f in marked["functions"] if f["reason"] == "marked noinline"} == {
            "A",
            "B",
        }
    cli(*words, "--apply", source, status=2)


def test_inline_everything_then_trim_is_a_policy(small_corpus, policies, cli_json):
    def linked(*options):
        return cli_json("evaluate", small_corpus, "--policy", *options)["policy"]["linked"]

    assert linked("trim") < linked(policies["heuristic"])
    assert linked("trim", "--gin_param", "Estimator.kernel_total_size_threshold=9999") == linked(
        policies["always"]
    )
