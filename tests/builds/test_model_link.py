"""The link that stands in where the real one is not known."""

import json

import pytest

from compiler_opt.builds import building
from compiler_opt.corpus import store
from compiler_opt.support import parallel
from tests import support

BODY = " ".join(f"port[{n}] = port[{n + 1}] * 33;" for n in range(20))
MAIN = "extern volatile int port[];\nint main() { return 0; }\n"


@pytest.fixture
def baseline(tmp_path, cli_json):
    """Returns the size of a target that a bare compile database makes of some sources."""

    def measure(*texts, flags="-Oz"):
        entries = []
        for number, text in enumerate(texts):
            support.write(tmp_path, {f"{number}.cpp": text})
            command = f"clang++ -fPIC {flags} -c {number}.cpp -o CMakeFiles/t.dir/{number}.o"
            entries.append({"directory": ".", "file": f"{number}.cpp", "command": command})
        (tmp_path / "db.json").write_text(json.dumps(entries))
        result = cli_json("evaluate", tmp_path / "db.json")
        assert result["link"] == "model"
        return result["baseline"]["linked"]

    return measure


@pytest.mark.parametrize("flags", ["", "-flto"])
@pytest.mark.parametrize(
    "root",
    [
        "__attribute__((used)) static void (*const table[])() = {isr};",
        "__attribute__((retain, used)) static void (*const table[])() = {isr};",
        '__attribute__((section(".vectors"), used)) void (*table[])() = {isr};',
        '__attribute__((section(".ramfunc"), used)) void copied() { isr(); }',
    ],
)
def test_a_program_keeps_what_its_source_marks(root, flags, baseline):
    program = f"{MAIN}void isr() {{ {BODY} }}\n"
    assert baseline(program + root, flags=flags) > baseline(program, flags=flags) + 150


def test_a_library_exports_its_explicit_instantiations(baseline):
    template = f"extern volatile int port[];\ntemplate <int N> void big() {{ {BODY} }}\nint x;\n"
    assert baseline(f"{template}template void big<1>();") > baseline(template) + 150


def test_reports_name_the_model_and_warn_of_libraries_under_lto(tmp_path, cli):
    support.write(tmp_path, {f"{name}.c": support.small_source(name, 1) for name in "ab"})
    entries = [
        {"directory": ".", "file": f"{n}.c", "command": f"cc -flto -c {n}.c -o {n}.p/{n}.o"}
        for n in "ab"
    ]
    (tmp_path / "db.json").write_text(json.dumps(entries))
    said = cli("evaluate", tmp_path / "db.json")
    assert "in a model link" in said.out
    assert "may not hold" in said.err


def test_two_architectures_or_configurations_are_never_added_up(tmp_path, cli, cli_json):
    support.write(tmp_path, {"a.c": support.small_source("a", 1)})

    def database(name, *flags):
        entries = [{"directory": ".", "file": "a.c", "command": f"clang {f} -c a.c"} for f in flags]
        (tmp_path / name).write_text(json.dumps(entries))
        return tmp_path / name

    arm = "--target=thumbv7em-none-eabi"
    device, host = database("device.json", arm), database("host.json", "")
    mixed = database("mixed.json", "", *(f"{arm} -DCMAKE_INTDIR={c}" for c in ("Debug", "Release")))
    assert cli_json("evaluate", mixed)["baseline"] == cli_json("evaluate", device)["baseline"]
    assert "cannot be added up" in cli("evaluate", host, device, status=2).err


def test_a_part_of_a_library_keeps_what_only_the_rest_uses(clang, tmp_path):
    hidden = '__attribute__((visibility("hidden"))) void inner()'
    texts = {
        "inner.cpp": f"extern volatile int port[];\nint visible;\n{hidden} {{ {BODY} }}\n",
        "outer.cpp": f"{hidden};\nvoid outer() {{ inner(); }}\n",
    }
    corpus = store.load(support.extract(support.write(tmp_path / "src", texts), tmp_path / "c"))
    builder = building.Builder(corpus, support.compiler(clang), parallel.LocalExecutor())
    inner = [module for module in corpus.modules if "inner" in module.name]
    (linker,) = builder.baseline_of(inner, is_whole=False).values()
    assert list(linker.first.functions) == ["_Z5innerv"]
