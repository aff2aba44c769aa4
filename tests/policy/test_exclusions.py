"""An exclusion protects what it names, however that is spelt, or is refused."""

import dataclasses

import pytest

from compiler_opt.builds import exclusions, session
from compiler_opt.corpus import extract, names, refreshing
from compiler_opt.policy import model, policy_file
from compiler_opt.support import errors
from tests import support

SOURCE = "lib/crypto/aes.cpp"
TEXT = """namespace aes {
static int round(int x) { return x + 1; }
int run(int x) { return round(x); }
}"""
FITTING = "aes.cpp ./lib/crypto/aes.cpp crypto/ lib lib//crypto/../crypto/ lib/**/*.cpp"
FITTING += " crypto/**/*.cpp **/aes.cpp lib/** ../lib/*.cpp"


@pytest.mark.parametrize("pattern", [*FITTING.split(), "es.cpp", "crypt/", "crypto/**/x/*.cpp"])
def test_the_plugin_and_the_check_agree_on_a_file(pattern, clang, cli, tmp_path):
    policy = dataclasses.replace(
        support.POLICIES["never"], exclude=model.Exclusions((), (pattern,))
    )
    policy_file.save(tmp_path / "p.json", policy)
    flag = cli("flags", "--policy", tmp_path / "p.json").out.strip()
    folder = support.write(tmp_path, {SOURCE: TEXT})
    code = support.run(clang.path, "-Oz", flag, "-S", SOURCE, "-o-", cwd=folder).stdout
    is_fitting = pattern in FITTING.split()
    assert ("round" not in code) == names.matches_file(pattern, f"{folder}/{SOURCE}") == is_fitting


def test_a_pattern_that_matches_nothing_is_refused(tmp_path, cli):
    source = support.write(tmp_path, {SOURCE: TEXT}) / SOURCE
    with session.start(session.Setup([source])) as builder:
        exclusions.check(builder, model.Exclusions(("aes::round", "_ZN3aes3run*"), ("crypto/",)))
        with pytest.raises(errors.InputError, match="function 'round' matches none"):
            exclusions.check(builder, model.Exclusions(("round",)))
    words = ["tune", source, "--out", tmp_path / "t.json", "--exclude_file", "crypto/*.c"]
    assert "'crypto/*.c' matches no source" in cli(*words, status=2).err
    assert not (tmp_path / "t.json").exists()


def test_a_partly_extracted_corpus_is_checked_too(tmp_path, monkeypatch):
    monkeypatch.setattr(refreshing, "_SMALLEST_SAMPLE", 1)
    folder = support.write(tmp_path / "src", {SOURCE: TEXT, "b.c": "int other(void) { return 1; }"})
    hurried = session.Setup([folder], extraction=extract.Options(seconds=-1))
    with session.start(hurried, tmp_path / "corpus"):
        pass
    with session.start(session.Setup([tmp_path / "corpus"])) as builder:
        assert builder.corpus.unextracted == 1
        exclusions.check(builder, model.Exclusions(("aes::round", "oth*"), ("crypto/", "b.c")))
        for wrong in (model.Exclusions(("des::round",)), model.Exclusions((), ("crypto/*.c",))):
            with pytest.raises(errors.InputError, match="would protect nothing"):
                exclusions.check(builder, wrong)
