"""Others' corpora, and input that is of no use."""

import json
import shutil
import sys

import pytest

from compiler_opt.corpus import store
from compiler_opt.support import errors
from compiler_opt.toolchain import llvm
from tests import support

FLAGS = ["-Oz", "-fPIC", "-ffunction-sections", "-fdata-sections"]
EMBED = ["-Xclang", "-fembed-bitcode=all"]
RAW = ["-Oz", "-fPIC", "-emit-llvm", "-Xclang", "-disable-llvm-passes"]


def compile_all(clang, sources, out, *flags):
    out.mkdir()
    support.run(clang.path, *flags, "-c", *sorted(sources.glob("*.c")), cwd=out)
    return sorted(out.iterdir())


@pytest.fixture
def sizes(cli_json, policies):
    def evaluate(*inputs):
        result = cli_json("evaluate", *inputs, "--policy", policies["always"])
        return result["modules"], result["baseline"]["linked"], result["policy"]["linked"]

    return evaluate


def extract_ir(*arguments):
    support.run(sys.executable, "-m", "mlgo.corpus.extract_ir", *arguments)


def test_a_corpus_that_mlgo_utils_extracted(clang, small_sources, small_corpus, tmp_path, sizes):
    compile_all(clang, small_sources, tmp_path / "objects", *FLAGS, *EMBED, "-MD", "-fstack-usage")
    corpus, objcopy = tmp_path / "corpus", clang.home / "llvm-objcopy"
    extract_ir(
        "--input",
        tmp_path / "objects",
        "--input_type=directory",
        "--output_dir",
        corpus,
        "--llvm_objcopy_path",
        objcopy,
    )
    before = support.snapshot(tmp_path)
    assert sizes(corpus) == sizes(small_corpus)
    assert support.snapshot(tmp_path) == before


def test_a_thinlto_corpus_that_mlgo_utils_extracted(clang, small_sources, tmp_path, sizes, cli):
    objects = compile_all(clang, small_sources, tmp_path / "objects", *FLAGS, "-flto=thin")
    support.run(
        clang.lld(),
        "-shared",
        *objects,
        "--save-temps=import",
        "--thinlto-emit-index-files",
        "-o",
        tmp_path / "so",
    )
    corpus = tmp_path / "corpus"
    extract_ir(
        "--thinlto_build=local", "--obj_base_dir", tmp_path / "objects", "--output_dir", corpus
    )
    assert "<UNSPECIFIED>" in cli("evaluate", corpus, status=2).err
    path = corpus / "corpus_description.json"
    path.write_text(
        json.dumps(
            {**json.loads(path.read_text()), "global_command_override": ["-c", "-O2", "-fPIC"]}
        )
    )
    modules, baseline, policy = sizes(corpus)
    assert modules == 4
    assert policy > baseline > 4000


def test_embedded_bitcode_and_plain_bitcode(clang, small_sources, small_corpus, tmp_path, sizes):
    objects = compile_all(clang, small_sources, tmp_path / "objects", *FLAGS, *EMBED)
    objects[0] = objects[0].rename(objects[0].with_name("a-name-of-over-sixteen-letters.o"))
    support.run("ar", "rcs", tmp_path / "libsmall.a", *objects)
    compile_all(clang, small_sources, tmp_path / "bitcode", *RAW)
    expected = sizes(small_corpus)
    assert (
        sizes(*objects) == sizes(tmp_path / "libsmall.a") == sizes(tmp_path / "bitcode") == expected
    )


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("-O0 -emit-llvm", "-O0"),
        ("-Oz -emit-llvm", "already optimised"),
        ("-Oz", "holds no bitcode"),
        ("-Oz -fembed-bitcode=all", "without -Xclang"),
    ],
)
def test_useless_bitcode_is_refused(flags, cause, clang, small_sources, tmp_path, cli):
    files = compile_all(clang, small_sources, tmp_path / "in", *flags.split())
    error = cli("corpus", *files, "--out", tmp_path / "out", status=2).err
    assert str(files[0]) in error
    assert cause in error


def test_bitcode_newer_than_clang_is_refused(clang, small_sources, small_corpus, tmp_path, cli):
    try:
        llvm.find("clang-19")
    except errors.InputError:
        pytest.skip("clang 19 is not installed")
    files = compile_all(clang, small_sources, tmp_path / "in", *RAW)
    for given in (files[0], small_corpus):
        assert "--clang clang-22" in cli("evaluate", given, "--clang", "clang-19", status=2).err


@pytest.mark.parametrize("command", ["train", "tune"])
def test_code_without_decisions_is_refused(command, tmp_path, cli):
    source = support.write(tmp_path, {"a.c": "int f(int x) { return x + 1; }"}) / "a.c"
    words = [command, source, "--out", tmp_path / "out", "--decisions=inlining"]
    assert "no inlining decisions" in cli(*words, status=2).err


@pytest.mark.parametrize(
    ("binding", "cause"),
    [
        ("PPOAgnet.num_epochs=2", "PPOAgnet"),
        ("PPO.batchs=2", "batchs"),
        ("PPO.batches='x'", "Expected `int`"),
        ("PPO.batches", "--gin_param"),
    ],
)
def test_a_bad_gin_binding_is_refused(binding, cause, small_corpus, tmp_path, cli):
    assert (
        cause
        in cli(
            "train", small_corpus, "--out", tmp_path / "run", "--gin_param", binding, status=2
        ).err
    )


@pytest.mark.parametrize(
    "command",
    [
        "corpus {s}",
        "train {s}",
        "tune {s}",
        "sweep {s} --grid PPO.batches=1",
        "export --format tflite",
    ],
)
@pytest.mark.parametrize("out", ["", "notes.txt"])
def test_an_out_that_holds_something_else_is_refused(command, out, small_sources, tmp_path, cli):
    before = support.snapshot(support.write(tmp_path, {"notes.txt": "mine"}))
    assert (
        "--out"
        in cli(*command.format(s=small_sources).split(), "--out", tmp_path / out, status=2).err
    )
    assert support.snapshot(tmp_path) == before


def test_a_corpus_cannot_name_files_outside_itself(tmp_path, cli):
    support.write(tmp_path, {"c/corpus_description.json": '{"modules": ["../secret"]}'})
    assert "outside the corpus" in cli("evaluate", tmp_path / "c", status=2).err


def test_corpus_prints_a_profile_and_evaluate_compares_with_it(tmp_path, cli):
    terms = " + ".join(f"x * {n}.5 / y" for n in range(40))
    text = f"static double f(double x, double y) {{ return {terms}; }}\n"
    text += "double g(double x) { return f(x, 2); }"
    source = support.write(tmp_path, {"a.c": text}) / "a.c"
    assert "% FDiv" in cli("corpus", source, "--out", tmp_path / "corpus").out
    assert "unlike what the policy was trained on" in cli("evaluate", tmp_path / "corpus").err


@pytest.mark.parametrize(
    ("name", "cure"),
    [
        ("CMakeLists.txt", "cmake -G"),
        ("meson.build", "meson setup"),
        ("Makefile", "compiler-opt record -- make"),
    ],
)
def test_sources_in_place_of_their_build_are_told_how_to_name_it(name, cure, tmp_path, cli):
    sources = support.write(tmp_path / "src", {name: "", "a.c": support.small_source("a", 1)})
    assert cure in cli("corpus", sources, "--out", tmp_path / "corpus").out
    assert cure in cli("evaluate", sources / name, status=2).err


@pytest.mark.parametrize("override", [[], ["-c", "-Oz", "-fPIC"], ["-cc1", "-emit-obj", "-Oz"]])
def test_a_corpus_without_commands_is_for_the_target_of_its_bitcode(override, clang, tmp_path, cli):
    source = support.write(tmp_path, {"a.c": support.small_source("a", 1)}) / "a.c"
    support.run(clang.path, *RAW, "--target=aarch64-linux-gnu", "-c", source, cwd=tmp_path)
    described = {"global_command_override": override, "has_thinlto": False, "modules": ["a"]}
    support.write(tmp_path, {"corpus_description.json": json.dumps(described)})
    assert store.load(tmp_path).modules[0].architecture == "aarch64"
    said = cli("evaluate", tmp_path, "--json")
    assert json.loads(said.out)["baseline"]["linked"] > 0
    assert "leaves every call" not in said.err


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"assumed": false', '"assumed": "no"', "$.compiler_opt.targets[0].assumed"),
        ('"built_size": 306', '"built_size": -1', "built_size"),
        ('"directory": "/src', '"directory": "/../src', "link.directory"),
        ('"link-inputs/dca', '"../dca', "link.inputs"),
        ('"link-inputs/dca', '"link-inputs/xyz', "missing"),
        ('"fw/two.c.o.bc"', '"fw/other.c.o.bc"', "not listed"),
        ('"version": 2', '"version": 99, "targets": 1', "Upgrade"),
    ],
)
def test_a_damaged_description_is_refused(old, new, cause, tmp_path, cli):
    corpus = shutil.copytree(support.ROOT / "tests/stored/2/corpus", tmp_path / "corpus")
    path = corpus / store.DESCRIPTION
    path.write_text(path.read_text().replace(old, new))
    error = cli("evaluate", corpus, status=2).err
    assert str(corpus) in error
    assert cause in error
