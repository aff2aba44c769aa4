"""From `train` to a clang that has the model inside."""

import dataclasses
import os
import shutil
import subprocess

import pytest

from compiler_opt import api
from compiler_opt.advisor import deploy
from compiler_opt.binary import readers
from compiler_opt.cli import main
from compiler_opt.policy import model, policy_file, roles
from compiler_opt.support import errors
from compiler_opt.toolchain import archives, llvm
from tests import support

RELEASE = ["-mllvm", "-enable-ml-inliner=release"]
SAMPLE = support.ROOT / "examples/inventory"
MAIN = """
int printf(const char *, ...), one_a0(int), one_b1(int), one_c2(int);
int one_sink(int x) { return x % 97; }
int main(void) { printf("%d\\n", one_a0(1) + one_b1(2) + one_c2(3)); }
"""


@dataclasses.dataclass
class Exported:
    clang: list
    plugin: object


@pytest.fixture(scope="module")
def exported(clang, small_corpus, tmp_path_factory):
    """A trained policy's clang, in another place than it was written to, and its plugin."""
    try:
        archives.find(clang)
    except errors.ToolchainError as error:
        pytest.skip(str(error))
    folder = tmp_path_factory.mktemp("embedded")
    params = [*support.QUICK[1::2], "Schedule.iterations=4", "ProbeCredit.group_fraction=1.0"]
    api.train(small_corpus, folder / "run", gin_params=params)
    path = folder / "run/policy.json"
    extras = {
        "exclude": model.Exclusions(("two_*",)),
        "roles": roles.everywhere("heuristic", "full-compile"),
    }
    policy_file.save(path, dataclasses.replace(policy_file.load(path), **extras))
    assert main.main(["export", str(path), "--format", "clang", "--out", str(folder / "out")]) == 0
    moved = (folder / "out").rename(folder / "a new place")
    return Exported(["env", "-i", moved / "bin/clang"], deploy.deploy(clang, path))


def output(*command):
    return subprocess.check_output([*map(str, command), "-o", "-"])


def test_it_makes_a_smaller_program_that_works(exported, small_sources, tmp_path):
    support.write(tmp_path, {"main.c": MAIN})
    sizes, printed = [], []
    for flags in ([], RELEASE):
        files = [small_sources / "one.c", "main.c"]
        support.run(*exported.clang, "-Oz", "-fuse-ld=lld", *flags, *files, cwd=tmp_path)
        sizes.append(sum(readers.section_sizes((tmp_path / "a.out").read_bytes()).values()))
        printed.append(support.run(tmp_path / "a.out").stdout)
    assert sizes[1] < sizes[0]
    assert printed[1] == printed[0] != ""


@pytest.mark.parametrize(
    ("source", "flags", "policy_acts"),
    [
        ("one.c", "-Oz", True),
        ("one.c", "-Oz --target=thumbv7em-none-eabi", None),
        ("one.c", "-Oz -flto=thin", True),
        ("one.c", "-Oz -flto", False),
        ("one.c", "-O2", False),
        ("two.c", "-Oz", False),
        (SAMPLE / "src/parse.cpp", f"-Oz -I{SAMPLE}/include", True),
    ],
)
def test_it_writes_the_plugins_object_with_the_flag_and_clangs_without(
    source, flags, policy_acts, exported, clang, small_sources
):
    words = [*flags.split(), "-c", small_sources / source]
    stock = output(clang.path, *words)
    advised = output(clang.path, *words, deploy.compile_flag(exported.plugin))
    assert output(*exported.clang, *words) == stock
    assert output(*exported.clang, *words, *RELEASE) == advised
    assert policy_acts in (None, advised != stock)


@pytest.mark.parametrize("mode", ["thin", "full"])
def test_llvm_asks_the_model_in_a_thin_link_and_not_in_a_full_one(
    mode, exported, clang, small_sources, tmp_path
):
    code = tmp_path / "one.o"
    support.run(
        clang.path, "-Oz", "-fPIC", f"-flto={mode}", "-c", small_sources / "one.c", "-o", code
    )
    link = ["-Oz", "-shared", "-nostdlib", "-fuse-ld=lld", code]
    stock = output(clang.path, *link)
    advised = output(clang.path, *link, deploy.link_flag(exported.plugin))
    assert advised != stock
    assert output(*exported.clang, *link) == stock
    flagged = output(*exported.clang, *link, f"-Wl,{','.join(RELEASE)}")
    assert flagged == (advised if mode == "thin" else stock)


def test_it_loads_nothing_of_the_systems_llvm_or_of_python(exported):
    for program in ("clang++", "ld.lld"):
        path = exported.clang[-1].with_name(program)
        loaded = support.run("ldd", path.resolve()).stdout
        ours = [line for line in loaded.splitlines() if "LLVM" in line or "clang" in line]
        assert ours
        assert all(str(path.parent) in line for line in ours)
        assert "python" not in loaded
        assert "tensorflow" not in loaded


def test_missing_archives_are_named_with_their_package(clang, tmp_path, cli, monkeypatch):
    # An installation that lacks Polly, as Debian's does until its package is installed.
    prefix = clang.home.parent
    shutil.copytree(clang.home, tmp_path / "bin", copy_function=os.symlink)
    (tmp_path / "include").symlink_to(prefix / "include")
    (tmp_path / "lib").mkdir()
    for library in (prefix / "lib").glob("libLLVM*"):
        (tmp_path / "lib" / library.name).symlink_to(library)
    monkeypatch.setattr(llvm, "find", lambda _: dataclasses.replace(clang, home=tmp_path / "bin"))
    said = cli("export", "--format", "clang", "--out", tmp_path / "out", status=1).err
    assert "libpolly-22-dev" in said
    assert not (tmp_path / "out").exists()
