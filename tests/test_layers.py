import ast
import sys

import pytest

from tests import support

PACKAGE = support.ROOT / "compiler_opt"
LAYERS = """
    support inlining toolchain binary project corpus policy native advisor builds probes analysis
    report evaluate tune rewards learn export train sweep cli api __main__
""".split()


def layer(name):
    return LAYERS.index(name) if name in LAYERS else -1  # The rest are helpers for all.


def test_imports_point_up_the_list():
    wrong = []
    for path in PACKAGE.rglob("*.py"):
        own = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                for parts in ((prefix + alias.name).split(".") for alias in node.names):
                    if parts[0] == "compiler_opt" and layer(parts[1]) > layer(own):
                        wrong.append((path.name, parts))
    assert not wrong


def test_nothing_above_learn_loads_tensorflow():
    paths = [path.relative_to(support.ROOT).with_suffix("") for path in PACKAGE.rglob("*.py")]
    names = [
        ".".join(p.parts)
        for p in paths
        if p.parts[1] not in ("learn", "export", "train", "sweep", "__main__")
    ]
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
