"""A clang that has policies inside."""

import dataclasses
import os
import re
import shutil
import subprocess

import pytest

from compiler_opt.advisor import deploy
from compiler_opt.binary import readers
from compiler_opt.cli import main
from compiler_opt.passes import choices
from compiler_opt.policy import location, model, options, policy_file, tuning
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
VARIED = """
int step(int);
struct __attribute__((packed)) Header { char kind; long from, to; };
long span(const struct Header *h) { return h->to - h->from; }
int walk(const int *p, int n) {
  int sum = 0;
  for (int i = 0; i < n; ++i)
    switch (p[i]) {
    case 0: sum += step(i); break;
    case 1: sum ^= n; break;
    case 2: sum *= step(sum); break;
    case 3: sum -= 7; break;
    case 4: return step(n);
    }
  return sum;
}
"""
OPTIONS = options.Options(("-Wl,-O2", "share-unaligned-64", "-tail-merge-size=1"))
ARM = "--target=thumbv7em-none-eabi"
AT_LINK = f"-Wl,{','.join(RELEASE)}"


@dataclasses.dataclass
class Exported:
    clang: list
    plugin: object
    arm_plugin: object
    aarch64_plugin: object
    riscv64_plugin: object


def export(folder, *words):
    assert main.main(["export", *map(str, words), "--format", "clang", "--out", str(folder)]) == 0
    return folder


@pytest.fixture(scope="module")
def exported(clang, tmp_path_factory):
    """A clang in another place than it was written to, and the plugins of its four policies.

    One is the shipped policy, tuned and with an exclusion. The one for Arm always inlines, and
    makes every choice of passes that a network may. The one for AArch64 only makes those choices,
    and the one for RISC-V only has options.
    """
    try:
        archives.find(clang)
    except errors.ToolchainError as error:
        pytest.skip(str(error))
    folder = tmp_path_factory.mktemp("embedded")
    paths = [folder / f"{name}.json" for name in ("tuned", "arm", "aarch64", "riscv")]
    path, arm, aarch64, riscv = paths
    passes = model.Passes({"default": model.always(choices.GUESSED)})
    shipped = policy_file.load(location.shipped("extended"))
    calls = [(f"one_{kind}{i}", f"small{i}@one.c") for kind in "ab" for i in range(4)]
    forced = {tuning.Site(*call, -1): tuning.Override(True) for call in calls}
    tuned = tuning.Tuning({"one.c": tuning.File()}, forced)
    extras = {"tuning": tuned, "exclude": model.Exclusions(("two_*",))}
    policy_file.save(path, dataclasses.replace(shipped, **extras))
    policy_file.save(arm, dataclasses.replace(support.POLICIES["always"], passes=passes))
    policy_file.save(aarch64, model.Policy(passes=passes).only(["passes"]))
    policy_file.save(riscv, model.Policy(options=OPTIONS))
    others = [f"--policy_for={one.stem}={one}" for one in paths[1:]]
    moved = export(folder / "out", path, *others).rename(folder / "new place")
    plugins = (deploy.deploy(clang, one) for one in paths)
    return Exported(["env", "-i", moved / "bin/clang"], *plugins)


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
        ("one.c", f"-Oz {ARM}", True),
        ("one.c", "-Oz -flto=thin", True),
        ("one.c", "-Oz -flto", True),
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
    plugin = exported.arm_plugin if ARM in flags else exported.plugin
    advised = output(clang.path, *words, deploy.compile_flag(plugin))
    assert output(*exported.clang, *words) == stock
    assert output(*exported.clang, *words, *RELEASE) == advised
    assert policy_acts == (advised != stock)


@pytest.mark.parametrize("mode", ["thin", "full"])
def test_it_acts_at_the_link_as_the_plugin_does(mode, exported, clang, small_sources, tmp_path):
    code, common = tmp_path / "one.o", ["-Oz", "-fPIC", ARM]
    support.run(clang.path, *common, f"-flto={mode}", "-c", small_sources / "one.c", "-o", code)
    link = [exported.clang[-1].with_name("ld.lld"), "-shared", code]
    stock = output(clang.lld(), *link[1:])
    advised = output(clang.lld(), *link[1:], f"--load-pass-plugin={exported.arm_plugin}")
    assert output(*link) == stock != advised
    assert output(*link, *RELEASE) == advised


@pytest.mark.parametrize("lto", ["-fno-lto", "-flto=thin", "-flto"])
@pytest.mark.parametrize("arch", ["aarch64", "riscv64"], ids=["passes", "options"])
def test_it_generates_code_as_the_plugin_does(lto, arch, exported, clang, tmp_path):
    source = support.write(tmp_path, {"a.c": VARIED}) / "a.c"
    words = f"--target={arch}-linux-gnu -fPIC -Oz {lto} -fuse-ld=lld -shared -nostdlib".split()
    plugin = getattr(exported, f"{arch}_plugin")
    flags = [deploy.compile_flag(plugin), f"-Wl,--load-pass-plugin={plugin}"]
    advised = output(clang.path, *words, source, *flags)
    assert advised != output(clang.path, *words, source)
    assert advised == output(*exported.clang, *words, source, *RELEASE, AT_LINK)


@pytest.mark.parametrize("flags", ["-fuse-ld=lld", f"-fuse-ld=lld {ARM}", "--target=wasm32"])
def test_it_links_with_its_own_lld(flags, exported):
    said = support.run(*exported.clang, *flags.split(), "-###", "-xc", os.devnull).stderr
    assert said.splitlines()[-1].startswith(f' "{exported.clang[-1].parent}/')


def test_export_prints_a_policys_options_for_lld(exported, tmp_path, cli):
    policy_file.save(tmp_path / "p.json", model.Policy(options=OPTIONS))
    words = ["--policy_for", f"riscv={tmp_path}/p.json", "--format", "clang"]
    said = cli("export", *words, "--out", tmp_path / "out").out
    assert said.endswith("any link by lld for riscv:\n  -Wl,-O2\n")


def test_it_applies_overrides(exported, small_sources):
    words = ["-Oz", *RELEASE, "-Rpass=inline", "-c", small_sources / "one.c", "-o", os.devnull]
    said = support.run(*exported.clang, *words).stderr
    assert "'small3' inlined into 'one_a3' by compiler-opt's tuning" in said


def test_a_plugin_goes_before_the_policy_inside(exported, clang, small_sources):
    words = ["-Oz", "-c", small_sources / "one.c"]
    advised = output(clang.path, *words, deploy.compile_flag(exported.arm_plugin))
    inside = output(*exported.clang, *words, *RELEASE)
    both = output(*exported.clang, *words, *RELEASE, deploy.compile_flag(exported.arm_plugin))
    assert both == advised != inside


@pytest.fixture(scope="module")
def of_a_saved_model(exported, tmp_path_factory):
    """The clang of a SavedModel that is not known for ours, and the policy that it came from."""
    from compiler_opt.export import saved_model

    folder = tmp_path_factory.mktemp("foreign")
    policy = model.Policy(support.POLICIES["random"].network.leaning(3))
    saved_model.write(policy, folder / "model")
    path = (folder / "model" / location.FILE_NAME).rename(folder / "policy.json")
    return export(folder / "out", folder / "model") / "bin/clang", path


def test_llvms_own_runner_asks_a_saved_model(of_a_saved_model, clang, small_sources):
    program, policy = of_a_saved_model
    words = ["-Oz", "-c", small_sources / "one.c"]
    advised = output(clang.path, *words, deploy.compile_flag(deploy.deploy(clang, policy)))
    assert output(program, *words, *RELEASE) == advised != output(clang.path, *words)


def test_no_cache_can_take_one_export_for_another(
    exported, of_a_saved_model, clang, small_sources, tmp_path
):
    programs, code = (exported.clang[-1], of_a_saved_model[0]), tmp_path / "one.o"
    versions = [support.run(program, "--version").stdout for program in programs]
    names = [re.search(r"^compiler-opt policy: \w+$", text, re.MULTILINE)[0] for text in versions]
    assert names[0] != names[1]
    for program, name, version in zip(programs, names, versions, strict=True):
        assert name.encode() in program.read_bytes()
        assert name.encode() in program.with_name("lld").read_bytes()
        assert version.startswith(clang.banner + "\n")

    support.run(clang.path, "-Oz", "-fPIC", "-flto=thin", "-c", small_sources / "one.c", "-o", code)
    link = ["-Oz", "-shared", "-nostdlib", "-fuse-ld=lld", code, AT_LINK]
    cached = [output(one, *link, f"-Wl,--thinlto-cache-dir={tmp_path}/c") for one in programs]
    assert cached[0] != cached[1] == output(programs[1], *link)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--format clang --policy_for thumb={p}", "PROCESSOR=POLICY"),
        ("--format clang --policy_for arm={p} --policy_for arm={p}", "twice"),
        ("--format clang --policy_for arm=absent.json", "absent.json"),
        ("--format aot --policy_for arm={p}", "one model for each"),
    ],
)
def test_a_wrong_policy_for_a_processor_is_refused(words, cause, policies, tmp_path, cli):
    words = words.format(p=policies["always"]).split()
    assert cause in cli("export", *words, "--out", tmp_path / "out", status=2).err
    assert not (tmp_path / "out").exists()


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
