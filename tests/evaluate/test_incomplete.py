"""No gate passes, and no figure stands for the whole, if a source did not compile."""

import json

import pytest

from compiler_opt.corpus import store
from tests import support

GOOD = "int get(int); int main(int n, char **v) { return get(n); }"


@pytest.fixture
def project(tmp_path):
    """Returns a function that writes a database of main.c and one more entry."""

    def write(file, command):
        files = {"main.c": GOOD, "broken.c": '#include "generated.h"', "start.S": ""}
        own = "clang-22 -Oz -c main.c -o CMakeFiles/app.dir/main.o"
        entries = [
            {"directory": str(tmp_path), "file": name, "command": words}
            for name, words in (("main.c", own), (file, command or own))
        ]
        support.write(tmp_path, {**files, "db.json": json.dumps(entries)})
        return tmp_path / "db.json"

    return write


@pytest.mark.parametrize(
    ("file", "flags", "gate"),
    [
        ("broken.c", "", "--budget=1M"),
        ("broken.c", "@gone.rsp", "--fail_below=-50"),
        ("gone.c", "", "--max_stale=50"),
        ("gone.c", "", "--max_stack_growth=99"),
    ],
)
def test_every_gate_fails(file, flags, gate, project, cli, tmp_path):
    database, summary = project(file, f"clang-22 -Oz {flags} -c {file}"), tmp_path / "s.md"
    done = cli("evaluate", database, "--no_advice", gate, "--markdown", summary, status=1)
    assert f"{file} did not compile" in done.err
    assert "There is no figure for the whole build" in done.out
    assert "failed" in summary.read_text()
    assert "| Artifact" not in summary.read_text()


def test_a_stored_corpus_remembers(project, cli, tmp_path):
    cli("corpus", project("broken.c", "clang-22 -Oz -c broken.c"), "--out", tmp_path / "c")
    done = cli("evaluate", tmp_path / "c", "--no_advice", "--budget=1M", "--json", status=1)
    assert json.loads(done.out)["failed"] == [str(tmp_path / "broken.c")]


@pytest.mark.parametrize(
    ("file", "command"),
    [
        ("main.c", ""),
        ("main.c", "clang-22 -E main.c"),
        ("start.S", "clang-22 -c start.S"),
        ("gone.c", "clang-22 -c gone.c -o CMakeFiles/other.dir/gone.o"),
        ("broken.c", "clang-22 -c broken.c -o CMakeFiles/other.dir/broken.o"),
    ],
)
def test_what_the_artifact_does_not_need_is_no_obstacle(file, command, project, cli_json):
    words = ["--no_advice", "--budget=1M", "--artifact=app"]
    assert cli_json("evaluate", project(file, command), *words)["failed"] == []


def test_version_2_also_listed_what_was_no_loss(project, cli, tmp_path):
    cli("corpus", project("main.c", ""), "--out", tmp_path / "c")
    path = tmp_path / "c" / store.DESCRIPTION
    description = json.loads(path.read_text())
    description["compiler_opt"] |= {"version": 2, "skipped": ["/p/main.c", "/p/a.S", "/p/b.c"]}
    path.write_text(json.dumps(description))
    assert store.load(path.parent).skipped == ("/p/b.c",)
