import dataclasses
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from compiler_opt.inlining import config, features
from compiler_opt.policy import location, model, policy_file, tuning
from compiler_opt.support import errors
from tests import support

SAMPLE = support.ROOT / "examples/inventory"


def saved(folder, policy):
    policy_file.save(folder / "p.json", policy)
    return folder / "p.json"


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    from compiler_opt.export import saved_model

    folder = tmp_path_factory.mktemp("exported")
    saved_model.write(support.POLICIES["random"], folder)
    return folder


def test_the_saved_model_has_llvms_signature(exported):
    import tensorflow as tf
    from tensorflow.python.tools import saved_model_utils

    action = saved_model_utils.get_meta_graph_def(str(exported), "serve").signature_def["action"]
    extra = {"discount": tf.float32, "reward": tf.float32, "step_type": tf.int32}
    assert {n: tf.as_dtype(t.dtype) for n, t in action.inputs.items()} == dict.fromkeys(
        features.names(), tf.int64
    ) | extra
    assert {n: (t.name, t.dtype) for n, t in action.outputs.items()} == {
        "inlining_decision": ("StatefulPartitionedCall:0", tf.int64)
    }
    tensor = {"name": "StatefulPartitionedCall", "port": 0, "type": "int64_t", "shape": [1]}
    assert json.loads((exported / "output_spec.json").read_text()) == [
        {"logging_name": "inlining_decision", "tensor_spec": tensor}
    ]


def test_the_saved_model_opens_in_plain_tensorflow(exported):
    script = f"""if True:
        import sys, tensorflow as tf
        loaded = tf.saved_model.load({str(exported)!r})
        action = loaded.signatures["action"]
        specs = action.structured_input_signature[1]
        answer = action(**{{name: tf.zeros(s.shape, s.dtype) for name, s in specs.items()}})
        print(*answer, "tensorflow_probability" in sys.modules)
    """
    assert support.run(sys.executable, "-c", script).stdout == "inlining_decision False\n"


def test_the_specs_for_llvm_16_equal_the_reference(tmp_path, reference, cli):
    from tf_agents.specs import tensor_spec

    expected = tensor_spec.from_pbtxt_file(str(reference("policy_specs.pbtxt")))
    policy = saved(
        tmp_path, model.Policy(support.random_network(features.names(16)), model.Guard())
    )
    cli("export", policy, "--format", "savedmodel", "--out", tmp_path / "out")
    found = tensor_spec.from_pbtxt_file(str(tmp_path / "out/policy_specs.pbtxt"))
    assert tensor_spec.to_proto(found) == tensor_spec.to_proto(expected)


def test_the_config_module():
    inputs = [
        (spec.name, spec.dtype.name, spec.shape.rank) for spec in config.get_input_signature()
    ]
    assert inputs[:35] == [(name, "int64", 0) for name in features.names(16)]
    assert inputs[35:] == [
        ("inlining_default", "int64", 0),
        ("discount", "float32", 0),
        ("reward", "float32", 0),
        ("step_type", "int32", 0),
    ]
    assert config.get_output_signature() == json.loads(config.get_output_spec())[0]["logging_name"]


def test_the_tflite_folder_has_every_tensor_as_llvm_binds_it(policies, tmp_path, cli):
    import tensorflow as tf

    assert (
        "under-training"
        in cli("export", policies["random"], "--format", "tflite", "--out", tmp_path).out
    )
    assert sorted(p.name for p in tmp_path.glob("[!.]*")) == ["model.tflite", "output_spec.json"]
    interpreter = tf.lite.Interpreter(str(tmp_path / "model.tflite"))

    def tensors(details):
        return {t["name"]: (t["dtype"], t["shape"].tolist()) for t in details}

    types = dict.fromkeys(features.names(), np.int64) | {
        "discount": np.float32,
        "reward": np.float32,
        "step_type": np.int32,
    }
    assert tensors(interpreter.get_input_details()) == {
        f"action_{n}:0": (t, [1]) for n, t in types.items()
    }
    assert tensors(interpreter.get_output_details()) == {
        "StatefulPartitionedCall:0": (np.int64, [1])
    }
    assert b"Flex" not in (tmp_path / "model.tflite").read_bytes()


def test_the_check_notices_a_form_that_disagrees(exported):
    from compiler_opt.export import verify

    policy, values = (
        support.POLICIES["random"],
        np.random.default_rng(0).integers(-40, 40, (60, 38)),
    )
    seen = model.Observations(features.names(), values)
    verify.check(policy, seen, policy.logits(seen) > 0, exported)
    other = model.Policy(support.random_network(features.names(), seed=4))
    with pytest.raises(errors.Error, match="SavedModel and NumPy disagree"):
        verify.check(other, seen, other.logits(seen) > 0, exported)


def test_llvms_own_aot_runner_gives_the_plugins_object(clang, tmp_path, cli, cli_json):
    arguments = cli_json("export", "--format", "aot", "--out", tmp_path)["arguments"]
    package, header, code = (Path(argument.partition("=")[2]) for argument in arguments[:3])
    parts = (
        "xla_compiled_cpu_function",
        "cpu_function_runtime",
        "executable_run_options",
        "custom_call_status",
    )
    runtime = [next((package / "xla_aot_runtime_src").rglob(f"{part}.cc")) for part in parts]
    includes = [f"-I{folder}" for folder in (header.parent, package / "include", clang.headers())]
    sources = [Path(__file__).with_name("aot_advisor.cpp"), *runtime, code]
    flags = ["--driver-mode=g++", "-std=c++17", "-DNDEBUG", "-fno-rtti", "-fPIC", "-shared", "-w"]
    support.run(clang.path, *flags, *includes, *sources, "-o", tmp_path / "aot.so")

    ours = cli("flags", "--policy", location.shipped("llvm")).out.strip()
    command = [clang.path, "-Oz", f"-I{SAMPLE}/include", "-c", SAMPLE / "src/filter.cpp", "-o", "-"]
    objects = [
        subprocess.check_output([*command, flag])
        for flag in (f"-fpass-plugin={tmp_path}/aot.so", ours, "-w")
    ]
    assert objects[0] == objects[1] != objects[2]


@pytest.mark.parametrize(
    ("policy", "cause"),
    [
        (model.Policy(support.random_network(["callee_is_local"])), "callee_is_local"),
        (dataclasses.replace(support.POLICIES["random"], tuning=tuning.Tuning()), "tuned"),
        (model.HEURISTIC, "inlining_default"),
        (
            model.Policy(support.POLICIES["random"].network, model.Guard(max_soft_float_growth=0)),
            "soft_float_growth",
        ),
    ],
)
def test_what_llvm_cannot_run_is_refused(policy, cause, tmp_path, cli):
    assert (
        cause
        in cli(
            "export",
            saved(tmp_path, policy),
            "--format",
            "aot",
            "--out",
            tmp_path / "out",
            status=2,
        ).err
    )
    assert not (tmp_path / "out").exists()


def test_embeddings_go_from_collection_to_export(small_corpus, tmp_path, reference, cli, cli_json):
    vocabulary = f"Architecture.vocabulary='{reference('seedEmbeddingVocab75D.json')}'"
    options = [*support.QUICK, *support.iterations(2), "--gin_param", vocabulary]
    summary = cli_json("train", small_corpus, "--out", tmp_path / "run", *options)
    network = policy_file.load(tmp_path / "run/policy.json").network
    assert len(network.features) == 38 + 2 * 75
    assert np.count_nonzero(network.scale[38:]) > 100
    assert summary["checked_decisions"] > 50
    source = support.write(tmp_path, {"a.c": support.small_source("a")}) / "a.c"
    remarks = support.run(
        "clang-22",
        "-Oz",
        summary["flag"],
        "-Rpass=^inline$",
        "-c",
        source,
        "-o",
        "/dev/null",
    ).stderr
    assert "by compiler-opt's policy" in remarks
