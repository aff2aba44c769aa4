import csv
import hashlib
import io

import pytest

from compiler_opt import api
from tests import support

FIRST = """define i32 @f(i32 %x) {
  %p = alloca i32
  store i32 %x, ptr %p
  %v = load i32, ptr %p
  %r = add i32 %v, 1
  ret i32 %r
}
"""
SECOND = """declare void @h()
define i32 @f(i32 %x, ptr %p) {
  %s = lshr i32 %x, 1
  call void @h()
  tail call void %p()
  ret i32 %s
}
define i32 @g() {
  %a = call i32 @g()
  %"an = odd name" = call i32 @f(i32 %a, ptr null)
  %r = add i32 %a, 1
  ret i32 %r
}
"""
KERNEL = (
    "kernel void twice(global float *a) { int i = get_global_id(0); a[i] = a[i] * 3 + a[i + 1]; }"
)


def nonzero(row):
    return {name.removeprefix("ratio_"): value for name, value in row.features.items() if value}


def test_the_first_worked_example():
    opcodes = {f"{name}_insts": 0.2 for name in ("Alloca", "Store", "Load", "Add", "Ret")}
    rest = {
        "instruction_count": 5,
        "basic_blocks": 0.2,
        "memory_instructions": 0.6,
        "non_external_functions": 0.2,
    }
    assert nonzero(api.kernel(source=FIRST, language="ir")) == opcodes | rest


def test_the_second_worked_example():
    assert nonzero(api.kernel(source=SECOND, language="ir")) == {
        "instruction_count": 8,
        "Call_insts": 0.5,
        "Ret_insts": 0.25,
        "Add_insts": 0.125,
        "basic_blocks": 0.25,
        "memory_instructions": 0.5,
        "non_external_functions": 0.25,
    }
    counts = api.instcounts(api.bitcode(SECOND, "ir"))
    assert api.instcounts2ratios(counts)["ratio LShr insts"] == 0.125
    assert counts["instructions (of all types)"] == 8


def test_the_kernel_row():
    row = api.kernel(1, 2, 3, 4, 256, KERNEL)
    values = list(row.features.values())
    assert (len(values), values[:5]) == (42, [1, 2, 3, 4, 256])
    assert row.id == hashlib.sha1(".".join(map(str, values)).encode()).hexdigest()
    assert row.features["ratio_non_external_functions"] == 1 / row.features["instruction_count"]
    assert row.target == "nvptx64-nvidia-nvcl"
    assert row.features["ratio_Alloca_insts"] == 0 < row.features["ratio_Load_insts"]  # Optimised.
    assert (
        row.id
        == api.kernel(1, 2, 3, 4, 256, api.bitcode(KERNEL)).id
        != api.kernel(source=KERNEL).id
    )


def test_without_definitions_all_is_zero():
    assert api.instcounts(b"") == {}
    assert not nonzero(api.kernel(source="void f(void);", language="c"))


def test_counts_agree_with_llvms_own_on_real_code(clang, tmp_path):
    from compiler_opt.analysis import facts, thresholds

    source = support.ROOT / "examples/inventory/src/parse.cpp"
    module = api.bitcode(
        source, "c++", flags=["-g", "-O1", f"-I{source.parent.with_name('include')}"]
    )
    (tmp_path / "a.bc").write_bytes(module)
    functions = facts.Input(clang, tmp_path / "a.bc", "ir").read(thresholds.Estimator()).functions
    counts, blocks = api.instcounts(module), [block for f in functions for block in f.blocks]
    assert counts["instructions (of all types)"] == sum(block.size for block in blocks)
    assert counts["basic blocks"] == len(blocks)
    assert counts["Invoke insts"] > counts["LandingPad insts"] / 2 > 0
    assert all(key[0].isupper() for key in counts if key.endswith(" insts"))


def test_bitcode_of_an_old_llvm(tmp_path, cli_json, need):
    source = support.write(tmp_path, {"a.c": "int f(int *p) { return p[1] + 2; }"}) / "a.c"
    support.run(need("clang-13"), "-O1", "-g", "-emit-llvm", "-c", source, "-o", tmp_path / "a.bc")
    (record,) = cli_json("features", tmp_path / "a.bc")
    assert record["instcounts"]["instructions (of all types)"] == 4
    assert cli_json("estimate-size", tmp_path / "a.bc")["max_expanded_size"] == 4


def test_the_three_errors():
    with pytest.raises(api.ProgramNotFoundError):
        api.bitcode(KERNEL, clang="no-such-clang")
    for source, language in ((KERNEL + "}", "cl"), (KERNEL, "no-such-language")):
        with pytest.raises(api.ClangError, match="error:"):
            api.bitcode(source, language)
    with pytest.raises(api.OptError):
        api.instcounts(api.bitcode(KERNEL)[:100])


def test_the_command(tmp_path, cli, cli_json, monkeypatch):
    monkeypatch.chdir(
        support.write(tmp_path, {"=1+1.cl": KERNEL, "a.cpp": "int f() { return 1; }"})
    )
    words = ["features", "=1+1.cl", "a.cpp", "--north", 2]
    rows, records = list(csv.DictReader(io.StringIO(cli(*words, "--csv").out))), cli_json(*words)
    assert [row["file"] for row in rows] == ["'=1+1.cl", "a.cpp"]
    assert [row["id"] for row in rows] == [record["id"] for record in records]
    assert records[0]["id"] == api.kernel(2, source=KERNEL).id
    assert "ratio_FMul_insts" in cli(*words).out


@pytest.mark.parametrize("command", ["features", "estimate-size"])
@pytest.mark.parametrize("name", ["a.c", "a.cl", "a.ll", "a.bc"])
def test_bad_input_gets_clangs_reason(command, name, tmp_path, cli):
    error = cli(command, support.write(tmp_path, {name: "not { code"}) / name, status=2).err
    assert name in error
    assert "error:" in error
