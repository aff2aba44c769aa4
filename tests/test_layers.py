import ast
import sys

import pytest

from tests import support

PACKAGE = support.ROOT / "compiler_opt"
LAYERS = """
    support __init__ inlining passes toolchain binary project corpus policy native advisor builds
    labels oracle analysis report evaluate tune collect learn export train sweep api cli __main__
""".split()


def imports():
    """Yields the layer of each importing file, and the layer that it imports."""
    for path in PACKAGE.rglob("*.py"):
        own = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                for parts in ((prefix + alias.name).split(".") for alias in node.names):
                    if parts[0] == "compiler_opt":
                        yield own, parts[1]


def test_every_package_has_its_place_in_the_list():
    found = {path.relative_to(PACKAGE).parts[0] for path in PACKAGE.rglob("*.py")}
    assert {name.removesuffix(".py") for name in found} == set(LAYERS)


def test_imports_point_up_the_list():
    assert not {(own, used) for own, used in imports() if LAYERS.index(used) > LAYERS.index(own)}


def test_neither_front_imports_the_other():
    assert not {("api", "cli"), ("cli", "api")} & set(imports())


def test_nothing_above_learn_loads_tensorflow():
    light = [*LAYERS[: LAYERS.index("learn")], "api", "cli"]
    paths = [path.relative_to(support.ROOT).with_suffix("") for path in PACKAGE.rglob("*.py")]
    names = [".".join(path.parts) for path in paths if path.parts[1] in light]
    script = f"import sys, {', '.join(names)}; print('tensorflow' in sys.modules)"
    assert support.run(sys.executable, "-c", script).stdout == "False\n"


@pytest.mark.parametrize(
    "command",
    ["--help", "train --help", "evaluate {c}", "tune {c} --out {t}/t.json --minutes 0.02"],
)
def test_commands_that_do_not_learn_run_without_tensorflow(command, small_corpus, tmp_path):
    words = command.format(c=small_corpus, t=tmp_path).split()
    imports = support.run(sys.executable, "-X", "importtime", "-m", "compiler_opt", *words).stderr
    assert "compiler_opt.cli" in imports
    assert "tensorflow" not in imports
