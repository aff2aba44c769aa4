import dataclasses
import json
import sys
from pathlib import Path

import numpy as np
import pytest

from compiler_opt.inlining import config, features
from compiler_opt.policy import model, options, policy_file, roles, tuning
from compiler_opt.support import errors
from tests import support

PASSES = model.Passes({"default": model.always(1)})


def saved(folder, policy):
    policy_file.save(folder / "p.json", policy)
    return folder / "p.json"


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    from compiler_opt.export import saved_model

    folder = tmp_path_factory.mktemp("exported")
    policy = dataclasses.replace(support.POLICIES["random"], origin=model.Origin(train_step=1234))
    saved_model.write(policy, folder)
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


def test_the_saved_model_gives_a_batchs_logits_and_its_train_step(exported):
    import tensorflow as tf

    from compiler_opt.export import rules

    loaded, policy = tf.saved_model.load(str(exported)), support.POLICIES["random"]
    values = np.random.default_rng(support.SEED).integers(-40, 40, (500, 38))
    seen = model.Observations(features.names(), values)
    given = {name: tf.constant(seen.column(name)) for name in seen.names}
    keep, inline = loaded.signatures["logits"](**given)["logits"].numpy().T
    odds, answers = policy.network.logits(seen), rules.answers(policy, seen)
    expected = np.where(answers == (odds > 0), odds, np.where(answers, 100, -100))
    assert inline - keep == pytest.approx(expected, abs=1e-4)
    assert 0 < np.count_nonzero(expected == odds) < len(odds)
    assert loaded.get_train_step() == 1234


def specs_of_llvm_16():
    """Returns what `policy_specs.pbtxt` must say, as TF-Agents' specs."""
    import tensorflow as tf
    from tf_agents.specs import BoundedTensorSpec
    from tf_agents.trajectories import Trajectory

    step_type = tf.TensorSpec((), tf.int32, "step_type")
    collected = Trajectory(
        step_type,
        {name: tf.TensorSpec((), tf.int64, name) for name in features.names(16)},
        BoundedTensorSpec((), tf.int64, 0, 1, "inlining_decision"),
        (),
        step_type,
        tf.TensorSpec((), tf.float32, "reward"),
        BoundedTensorSpec((), tf.float32, 0.0, 1.0, "discount"),
    )
    return {"collect_data_spec": collected, "policy_state_spec": ()}


def is_as_llvm_16_wants(path):
    from tf_agents.specs import tensor_spec

    found = tensor_spec.from_pbtxt_file(str(path))
    return tensor_spec.to_proto(found) == tensor_spec.to_proto(specs_of_llvm_16())


def test_the_specs_for_llvm_16(tmp_path, cli):
    policy = saved(
        tmp_path, model.Policy(support.random_network(features.names(16)), model.Guard())
    )
    cli("export", policy, "--format", "savedmodel", "--out", tmp_path / "out")
    assert is_as_llvm_16_wants(tmp_path / "out/policy_specs.pbtxt")


def test_those_specs_are_the_references(reference):
    assert is_as_llvm_16_wants(reference("policy_specs.pbtxt"))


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


def test_an_aot_export_names_its_files_and_what_it_cannot_carry(tmp_path, cli):
    """test_embedded.py runs such a model behind LLVM's own runner."""
    words = ["--format", "aot", "--target_triple", "aarch64-linux-gnu", "--out", tmp_path, "--json"]
    done = cli("export", *words)
    options = dict(word.split("=") for word in json.loads(done.out)["arguments"])
    assert options["-DLLVM_RAEVICT_MODEL_PATH"] == "none"
    assert Path(options["-DTENSORFLOW_AOT_PATH"], "xla_aot_runtime_src").is_dir()
    header = Path(options["-DLLVM_OVERRIDE_MODEL_HEADER_INLINERSIZEMODEL"]).read_text()
    assert "class InlinerSizeModel" in header
    code = Path(options["-DLLVM_OVERRIDE_MODEL_OBJECT_INLINERSIZEMODEL"]).read_bytes()
    assert code[18] == 183  # EM_AARCH64
    for lost in ("roles", "steps: x86 (no-lto", "safety rules", "-finline-max-stacksize"):
        assert lost in done.err


def test_an_export_names_the_roles_that_it_cannot_carry(tmp_path, cli):
    policy = dataclasses.replace(
        support.POLICIES["random"], roles=roles.everywhere("heuristic", "full-compile")
    )
    policy_file.save(tmp_path / "p.json", policy)
    done = cli("export", tmp_path / "p.json", "--format", "savedmodel", "--out", tmp_path / "out")
    assert "steps: all (no-lto, thin-compile, thin-link)." in done.err


def test_a_model_leaves_out_passes_and_options_and_says_so(tmp_path, cli):
    extras = {"passes": PASSES, "options": options.Options(("-Wl,-O2",))}
    policy = saved(tmp_path, dataclasses.replace(support.POLICIES["random"], **extras))
    done = cli("export", policy, "--format", "tosa", "--out", tmp_path / "out")
    assert "cannot carry the policy's choice of passes" in done.err
    assert "cannot carry the policy's options" in done.err


def test_export_takes_the_shipped_policy_of_a_processor(tmp_path, cli):
    words = ["--processor", "aarch64", "--format", "savedmodel", "--out", tmp_path]
    said = cli("export", *words).err
    assert "aarch64 (no-lto" in said
    assert "x86" not in said


@pytest.mark.parametrize(
    ("policy", "cause"),
    [
        (model.Policy(support.random_network(["callee_is_local"])), "callee_is_local"),
        (dataclasses.replace(support.POLICIES["random"], tuning=tuning.Tuning()), "tuned"),
        (model.Policy(passes=PASSES).only(["passes"]), "chooses passes"),
        (model.HEURISTIC, "inlining_default"),
        (
            dataclasses.replace(support.POLICIES["random"], exclude=model.Exclusions(("isr_*",))),
            "--format clang",
        ),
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
    flags = ["-Oz", summary["flag"], "-Rpass=^inline$", "-Rpass-missed=^inline$"]
    remarks = support.run("clang-22", *flags, "-c", source, "-o", "/dev/null").stderr
    assert "by compiler-opt's policy" in remarks
