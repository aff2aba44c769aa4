import dataclasses
import json
import os
import shutil

import pytest

from compiler_opt.cli import main
from compiler_opt.policy import policy_file
from compiler_opt.support import errors
from compiler_opt.toolchain import llvm
from tests import support

OTHER_CLANGS = [major for major in llvm.SUPPORTED_MAJORS if shutil.which(f"clang-{major}")]


def pytest_configure(config):
    # One cache for all workers and runs, so that each plugin is built once.
    os.environ["COMPILER_OPT_CACHE"] = str(support.ROOT / "build" / "test-cache")
    os.environ["COMPILER_OPT_CLANG"] = "clang-22"
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


@pytest.fixture(scope="session", autouse=True)
def label_store_of_fixtures(tmp_path_factory):
    os.environ["COMPILER_OPT_LABELS"] = str(tmp_path_factory.mktemp("labels"))


@pytest.fixture(autouse=True)
def label_store(tmp_path_factory, monkeypatch):
    """Each test starts with nothing measured."""
    folder = tmp_path_factory.mktemp("labels")
    monkeypatch.setenv("COMPILER_OPT_LABELS", str(folder))
    return folder


@pytest.fixture(scope="session")
def clang():
    return llvm.find("clang-22")


@pytest.fixture(scope="session", params=sorted({19, 22, *OTHER_CLANGS}))
def each_clang(request):
    try:
        found = llvm.find(f"clang-{request.param}")
    except errors.InputError:
        pytest.skip(f"clang {request.param} is not installed")
    return found if found.headers() else pytest.skip(f"clang {found.major} has no headers")


@dataclasses.dataclass
class Outcome:
    status: int
    out: str
    err: str


@pytest.fixture
def cli(capfd):
    """Runs a command in this process, and checks its exit status."""

    def run(*words, status=0):
        capfd.readouterr()
        try:
            code = main.main(list(map(str, words)))
        except SystemExit as stop:
            code = stop.code
        outcome = Outcome(code, *capfd.readouterr())
        assert outcome.status == status, outcome
        assert "Traceback" not in outcome.err
        return outcome

    return run


@pytest.fixture
def cli_json(cli):
    return lambda *words: json.loads(cli(*words, "--json").out)


@pytest.fixture(scope="session")
def small_sources(tmp_path_factory):
    return support.write_small_project(tmp_path_factory.mktemp("small") / "small")


@pytest.fixture(scope="session")
def small_corpus(small_sources):
    return support.extract(small_sources, small_sources.with_name("corpus"))


@pytest.fixture(scope="session")
def template_sources(tmp_path_factory):
    return support.write_template_project(tmp_path_factory.mktemp("templates") / "templates")


@pytest.fixture(scope="session")
def template_corpus(template_sources):
    return support.extract(template_sources, template_sources.with_name("corpus"))


@pytest.fixture(scope="session")
def policies(tmp_path_factory):
    """Policy files by name: always, never, heuristic, and a random network."""
    folder = tmp_path_factory.mktemp("policies")
    for name, policy in support.POLICIES.items():
        policy_file.save(folder / f"{name}.json", policy)
    return {name: folder / f"{name}.json" for name in support.POLICIES}


@pytest.fixture
def need():
    """Skips the test unless a program is installed."""
    return lambda program: shutil.which(program) or pytest.skip(f"{program} is not installed")


@pytest.fixture
def reference():
    """Returns the path of a reference file, or skips the test."""

    def find(name):
        path = support.REFERENCE_DATA / name
        return path if path.exists() else pytest.skip(f"the reference file {name} is absent")

    return find
