"""A link command, rewritten, reads the same files and writes none of the user's."""

import shlex
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from compiler_opt.project import arguments, link_words, tasks
from tests import support


@pytest.fixture
def relocate(tmp_path):
    files = ["a.o", "sdk/libhal.a", "sdk/crt.o", "sdk/ld", "exports", "old.map", "main/x"]
    support.write(tmp_path, {**dict.fromkeys(files, ""), "b.ld": "INPUT(crt.o -lhal)"})

    def run(line):
        words = shlex.split(f"cc a.o -o app {line}".replace("$T", str(tmp_path)))
        command = link_words.relocate(tasks.Task(tmp_path, tuple(words)), ())
        shown = " ".join(command.words[4:]).replace(str(tmp_path), "$T")
        return shown, {str(Path(path).relative_to(tmp_path)) for path in command.reads} - {"a.o"}

    return run


@pytest.mark.parametrize(
    ("line", "rewritten", "inputs"),
    [
        ("-Wl,-Map,$T/old.map", "-Wl,-Map -Wl,{root}$T/old.map", ""),
        ("-Xlinker --unknown-report=$T/new", "-Wl,--unknown-report={root}$T/new", ""),
        ("-Wl,-Map=" + "../" * 40 + "x.map", "-Wl,-Map={root}/x.map", ""),
        ("-Wl,-rpath,$T/sdk -Wl,-soname=exports", "-Wl,-rpath -Wl,$T/sdk -Wl,-soname=exports", ""),
        ("-e main -Wl,-Ttext=0x100", "-e main -Wl,-Ttext=0x100", ""),
        ("--ld-path=sdk/ld --sysroot sdk", "--ld-path=$T/sdk/ld --sysroot $T/sdk", ""),
        ("-Wl,--version-script=exports", "-Wl,--version-script=exports", "exports"),
        ("-L$T/sdk -l hal -lm", "-L{root}$T/sdk -l hal -lm -L$T/sdk", "sdk/libhal.a"),
        ("-Lsdk -T b.ld", "-Lsdk -T b.ld -L$T/sdk", "b.ld sdk/crt.o sdk/libhal.a"),
        ("-s -Wl,--thinlto-cache-dir=$T/cache,--strip-all", "", ""),
        ("not-built.o /usr/lib/libz.so", "not-built.o /usr/lib/libz.so", "not-built.o"),
    ],
)
def test_each_kind_of_argument(line, rewritten, inputs, relocate):
    assert relocate(line) == (rewritten, set(inputs.split()))


@settings(derandomize=True, deadline=None)
@given(st.lists(st.lists(st.text("ab $'\"/-=&", min_size=1), min_size=1), min_size=1, max_size=3))
def test_a_shell_line_gives_back_its_commands(commands):
    commands = [["cc", *(f"-D{word}" for word in words)] for words in commands]
    line = " && ".join(["cd sub", *map(shlex.join, commands)])
    found = list(tasks.from_shell(Path("/build"), line))
    assert found == [tasks.Task(Path("/build/sub"), tuple(words)) for words in commands]


WORDS = ["-Wl,", "-Xlinker", "-T", "-L", "-l", "-o", "=", ":", "..", "/", "@", "-x", "a.o", ""]


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.lists(st.sampled_from(WORDS), max_size=3).map("".join)))
def test_any_link_is_rewritten_or_refused(tmp_path_factory, words):
    task = tasks.Task(tmp_path_factory.getbasetemp(), ("cc", *words))
    try:
        command = link_words.relocate(task, ())
    except arguments.Unusable as refusal:
        assert "response file" in str(refusal)
    else:
        assert all(
            Path(path).is_absolute() and ".." not in Path(path).parts for path in command.reads
        )
        assert all(Path(path).is_absolute() for path in command.folders)
