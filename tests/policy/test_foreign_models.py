"""Models and logs that compiler-opt did not make."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from compiler_opt.advisor import advice
from compiler_opt.collect import training_log
from compiler_opt.corpus import store
from compiler_opt.inlining import features
from compiler_opt.policy import policy_file
from compiler_opt.support import errors
from tests import support

CLONE = ["--gin_file", "bc.gin", *support.NO_EXPORT, "--gin_param", "Training.guard=None"]


def write_model(folder, name):
    """Writes a SavedModel that inlines when the input `name` is above 0."""
    import tensorflow as tf

    module = tf.Module()
    module.limit = tf.Variable(0, dtype=tf.int64)
    action = tf.function(lambda x: {"inlining_decision": tf.cast(x > module.limit, tf.int64)})
    signature = action.get_concrete_function(tf.TensorSpec([1], tf.int64, name))
    tf.saved_model.save(module, str(folder), {"action": signature})
    return folder


def test_saved_model_and_tflite_run_through_the_channel(
    small_corpus, policies, tmp_path, cli, cli_json
):
    always = write_model(tmp_path / "model", "callee_users")
    cli("export", always, "--format", "tflite", "--out", tmp_path / "lite")
    paths = (always, tmp_path / "lite", tmp_path / "lite/model.tflite", policies["always"])
    sizes = [cli_json("evaluate", small_corpus, "--policy", path)["policy"] for path in paths]
    assert sizes == [sizes[-1]] * 4


def test_a_missing_input_is_named(small_corpus, tmp_path, cli):
    strange = write_model(tmp_path / "model", "calee_users")
    assert "calee_users" in cli("evaluate", small_corpus, "--policy", strange, status=2).err
    assert (
        "calee_users"
        in cli("export", strange, "--format", "aot", "--out", tmp_path / "out", status=2).err
    )


def test_a_model_that_follows_the_heuristic_cannot_be_embedded(tmp_path, cli):
    follower = write_model(tmp_path / "model", "inlining_default")
    assert (
        "never write"
        in cli("export", follower, "--format", "aot", "--out", tmp_path / "out", status=2).err
    )


def test_llvm_12s_policy_runs_and_can_be_cloned(
    each_clang, template_sources, tmp_path, reference, cli_json
):
    path, clang = reference("llvm12-policy"), ["--clang", each_clang.path]
    theirs = cli_json("evaluate", template_sources, "--policy", path, *clang)
    start = [
        "--gin_param",
        f"Training.warm_start='{path}'",
        "--gin_param",
        "Training.held_out_fraction=0",
    ]
    clone = cli_json("train", template_sources, "--out", tmp_path, *CLONE, *start, *clang)
    assert theirs["policy"] != theirs["baseline"]
    assert clone["policy"]["linked"] == pytest.approx(theirs["policy"]["linked"], rel=0.05)


def log_of(names, rows, has_score):
    def spec(name):
        return {"name": name, "type": "int64_t", "port": 0, "shape": [1]}

    header = {"features": list(map(spec, names))} | (
        {"score": spec("delta_size")} if has_score else {}
    )
    parts = [json.dumps(header, separators=(",", ":")).encode(), b'{"context":""}']
    for number, row in enumerate(rows):
        parts += [b'{"observation":%d}' % number, np.array(row, np.int64).tobytes()]
        parts += [b'{"outcome":%d}' % number, np.int64(10).tobytes()] * has_score
    return b"\n".join(parts) + b"\n"


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.tuples(st.sampled_from([10, 0x0A0A0A, -5]), st.integers(0, 1)), min_size=1),
    st.booleans(),
    st.integers(1, 8),
)
def test_a_training_log_is_read_by_length(tmp_path_factory, rows, has_score, cut):
    path, data = (
        tmp_path_factory.getbasetemp() / "log",
        log_of(["cost_estimate", features.DECISION], rows, has_score),
    )
    path.write_bytes(data)
    seen, answers = training_log.read(path)
    assert list(zip(seen.column("cost_estimate"), answers, strict=True)) == rows
    path.write_bytes(data[:-cut])
    with pytest.raises(errors.InputError, match="cut off"):
        training_log.read(path)


def test_a_training_log_is_cloned(clang, small_corpus, tmp_path, cli_json):
    module, request = (
        store.load(small_corpus).modules[0],
        advice.Request(support.POLICIES["always"]),
    )
    trace = support.compiler(clang).run(module, request).trace
    rows = np.column_stack([trace.observations.select(features.names()), trace.inlined])
    (tmp_path / "log").write_bytes(log_of([*features.names(), features.DECISION], rows, False))
    shown = [
        "--gin_param",
        f"Training.demonstrations=['{tmp_path}/log']",
        "--gin_param",
        "Architecture.features='llvm'",
    ]
    cli_json("train", small_corpus, "--out", tmp_path / "run", *CLONE, *shown)
    clone = policy_file.load(tmp_path / "run/policy.json").network
    assert not trace.observations.column(features.DEFAULT_DECISION).all()
    assert (clone.logits(trace.observations) > 0).all()
