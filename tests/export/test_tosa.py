"""The TOSA model, lowered to C++ and compiled, against the SavedModel."""

import ctypes
import dataclasses
import re

import numpy as np
import pytest

from compiler_opt.export import rules
from compiler_opt.inlining import features
from compiler_opt.policy import location, model, policy_file
from tests import support

# The passes of LLVM's own build, as far as MLIR 22 has them. `returning_a_number` stands in for the
# one that unwraps the result. Those that make a class of the function are left out.
PASSES = """
    func.func(tosa-to-linalg-named,tosa-to-linalg,tosa-to-arith,tosa-to-tensor)
    symbol-privatize
    one-shot-bufferize{bufferize-function-boundaries=true \
        function-boundary-type-conversion=identity-layout-map buffer-alignment=0}
    buffer-results-to-out-params{hoist-static-allocs=true}
    func.func(promote-buffers-to-stack)
    buffer-deallocation-pipeline
    func.func(convert-linalg-to-loops)
    expand-strided-metadata
    canonicalize
    convert-to-emitc
    math-expand-ops{ops=rsqrt}
    arith-expand
    convert-math-to-emitc
    convert-arith-to-emitc
""".strip().splitlines()


def returning_a_number(text):
    extract = r"%o = arith.constant 0 : index %n = tensor.extract \1[%o, %o, %o] : \2"
    text = text.replace("-> (tensor<1x1x1xi64> {", "-> (i64 {")
    return re.sub(r"return (%\d+) : (\S+)", f"{extract} return %n : i64", text)


@pytest.fixture
def compiled(need, tmp_path, cli):
    """Returns a function that exports a policy, and gives the compiled model's answers."""
    lower, translate = need("mlir-opt-22"), need("mlir-translate-22")

    def answers(path, seen):
        source, library = tmp_path / "out/model.mlir", tmp_path / "model.so"
        said = cli("export", path, "--format", "tosa", "--out", source.parent).out
        assert f"-DLLVM_MLGO_MODELS=compiler-opt,{source},inliner" in said
        pipeline = f"--pass-pipeline=builtin.module({','.join(map(str.strip, PASSES))})"
        lowered = support.run(lower, pipeline, input=returning_a_number(source.read_text())).stdout
        code = support.run(translate, "-mlir-to-cpp", input=lowered).stdout
        code = code.replace("static int64_t action(", "int64_t action(")
        code = f'#include <stddef.h>\n#include <stdint.h>\nextern "C" {{ {code} }}'
        support.run("clang-22", "-xc++", "-", "-shared", "-fPIC", "-o", library, input=code)
        action = ctypes.CDLL(str(library)).action
        *names, output = re.findall(r'index_path = \["(\w+)"\]', source.read_text())
        assert output == features.DECISION
        rows = zip(*(tensor(seen, name) for name in names), strict=True)
        given = [action(*(ctypes.c_void_p(part.ctypes.data) for part in row)) for row in rows]
        assert set(given) == {0, 1}
        return np.array(given, bool)

    return answers


def tensor(seen, name):
    """Returns a row for each decision, with what LLVM would write for an input."""
    values = seen.select([part for part in seen.names if part.partition(".")[0] == name])
    if name in features.EMBEDDINGS:  # Off the grid, so that the model must round.
        values = ((values + 0.3) / features.EMBEDDING_SCALE).astype("f4")
    return np.ascontiguousarray(values)


def drawn(names, count=2000):
    """Returns calls of which many are the network's to decide, with features of all sizes."""
    random = np.random.default_rng(support.SEED)
    sizes = np.expm1(random.exponential(1.5, (count, len(names))).clip(max=12))
    values = (sizes * random.choice([1, 1, 1, -1], sizes.shape)).astype(np.int64)
    values[:, names.index("cost_estimate")] = random.choice([-15000, *range(0, 60), 600], count)
    values[:, names.index("is_caller_avail_external")] = random.random(count) < 0.1
    return model.Observations(names, values)


def test_it_decides_as_the_saved_model(compiled, tmp_path, cli):
    import tensorflow as tf

    path, seen = location.shipped("llvm"), drawn(features.names())
    cli("export", path, "--format", "savedmodel", "--out", tmp_path / "saved")
    loaded = tf.saved_model.load(str(tmp_path / "saved"))
    given = {name: tf.constant(seen.column(name)) for name in seen.names}
    odds = loaded.signatures["logits"](**given)["logits"].numpy()[:, 1]
    is_open = np.abs(odds) < 100
    assert min(np.count_nonzero(is_open & side) for side in (odds > 0, odds < 0)) > 50
    assert ((compiled(path, seen) == (odds > 0)) | (np.abs(odds) < 1e-4)).all()


def test_it_reads_embeddings_and_extreme_values(compiled, tmp_path):
    names = (*features.names(), *(f"{name}.{i}" for name in features.EMBEDDINGS for i in range(5)))
    seen = drawn(names)
    seen.values[::3, 0], seen.values[::5, 1] = 2**62, -(2**31)
    network = support.random_network(names, support.SEED)
    network = dataclasses.replace(network, scale=network.scale / 4)  # 2**31 is not clipped.
    policy = model.Policy(network.leaning(-np.median(network.logits(seen))), model.Guard())
    policy_file.save(tmp_path / "policy.json", policy)
    agrees = compiled(tmp_path / "policy.json", seen) == rules.answers(policy, seen)
    assert (agrees | (np.abs(policy.logits(seen)) < 1e-4)).all()
