"""Following a wrapper, such as a script that adds flags, to the compiler that it runs."""

import dataclasses
import functools
import os
import re
import shlex
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from compiler_opt.project import arguments, database, tasks
from compiler_opt.support import errors, parallel
from compiler_opt.toolchain import process

_MARK, _REFUSED = "-DCOMPILER_OPT_ASKS", "--compiler-opt-asks"
# Clang prints each argument that one of these edits changes. The second undoes the first, and the
# third has clang give its own name in an error. What else the wrapper asks of clang still works.
_EDITS = {"CCC_OVERRIDE_OPTIONS": f"s/^/:/ s/^:// s/^{_MARK}$/{_REFUSED}/", "LC_ALL": "C"}
_ARGUMENT = re.compile(r"^### Replacing '(.*)' with ':\1'$", re.MULTILINE)
_INTERPRETER = re.compile(r"(ba|da)?sh|python[\d.]*|perl")


def followed(found: Sequence[tasks.Task]) -> list[tasks.Task]:
    """Returns the tasks with each wrapped compile or link as the compiler itself gets it."""
    hidden = [task for task in found if _may_be_wrapped(task)]
    known = {_program(task) for task in hidden if _looks_like_a_compile(task)}
    asked = [
        task
        for task in hidden
        if task.is_driver or (_program(task) in known and task.output) or _looks_like_a_link(task)
        if task.output or task.sources
    ]
    answers = dict(zip(asked, parallel.LocalExecutor().map(_ask, asked), strict=True))
    return [real if isinstance(real := answers.get(task), tasks.Task) else task for task in found]


def of_entries(entries: Sequence[database.Entry]) -> list[database.Entry]:
    """Does the same for the entries of a compile database."""
    given = [tasks.Task.of(entry.directory, entry.arguments) for entry in entries]
    return [
        real.noted_in(
            entry if real.words == task.words else dataclasses.replace(entry, arguments=real.words)
        )
        for entry, task, real in zip(entries, given, followed(given), strict=True)
    ]


def _program(task: tasks.Task) -> tuple[str, ...]:
    return task.words[: 2 if _INTERPRETER.fullmatch(Path(task.words[0]).name) else 1]


def _looks_like_a_compile(task: tasks.Task) -> bool:
    return "-c" in task.words and task.output.endswith(tasks.OBJECT_SUFFIXES)


def _looks_like_a_link(task: tasks.Task) -> bool:
    takes_code = task.sources or any(word.endswith(tasks.OBJECT_SUFFIXES) for word in task.words)
    return bool(takes_code and task.output) and tasks.is_named_like_a_binary(task.output)


def _may_be_wrapped(task: tasks.Task) -> bool:
    if task.is_linker or task.is_archiver or task.edits:
        return False
    name = task.words[0]
    return _is_unknown(str(task.directory / name) if "/" in name else name, task.is_driver)


@functools.cache
def _is_unknown(program: str, has_a_drivers_name: bool) -> bool:
    """Returns whether a program is installed, and is not plainly a compiler itself."""
    if not (found := shutil.which(program)):
        return False
    real = Path(found).resolve()
    if has_a_drivers_name and (tasks.is_driver(real.name) or real.name in arguments.LAUNCHERS):
        with real.open("rb") as file:
            return file.read(2) == b"#!"
    return True


@functools.lru_cache(maxsize=1 << 16)
def _ask(task: tasks.Task) -> tasks.Task | None:
    """Runs the command with `-###`, so that the compiler only says what it would do."""
    with tempfile.TemporaryDirectory(prefix="compiler-opt-") as scratch:
        # The wrapper may write beside its output.
        output = str(Path(scratch, Path(task.output).name))
        command = [*task.with_output(output).words, "-###", _MARK]
        try:
            said = process.run(command, cwd=task.directory, env=_EDITS, timeout=60).stderr
        except errors.CommandError as error:
            said = error.stderr
    words = _of_clang(said) or _of_gcc(said, task)
    if not words:
        return None
    ours = (word.replace(output, task.output) for word in words if word not in ("-###", _MARK))
    wrapper = _program(task)[-1]
    return dataclasses.replace(task, words=tuple(ours), acts_as_driver=True, wrapper=wrapper)


def _of_clang(said: str) -> list[str]:
    run = next(
        (part for part in said.split("### CCC_OVERRIDE") if _MARK in _ARGUMENT.findall(part)), ""
    )
    name = re.search(rf"^([^\s:]+): .*unknown argument.*{_REFUSED}", run, re.MULTILINE)
    place = re.search(r"^Target: (.+)\n.*\nInstalledDir: (.+)", run, re.MULTILINE)
    if not name or not place:
        return []
    # Clang takes its language and its target from the name by which it is run.
    program = [str(Path(place[2], "clang++" if "++" in name[1] else "clang"))]
    program += [f"--target={place[1]}"] * ("-clang" in name[1])
    return [*program, *_ARGUMENT.findall(run)] if os.access(program[0], os.X_OK) else []


def _of_gcc(said: str, task: tasks.Task) -> list[str]:
    """GCC lists its own options, but not those for the linker. So the wrapper still links."""
    program = re.search(r"^COLLECT_GCC=(.+)", said, re.MULTILINE)
    options = re.search(r"^COLLECT_GCC_OPTIONS=(.+)", said, re.MULTILINE)
    if not program or not options:
        return []
    if "-c" not in task.words or not task.sources:
        return list(task.words) if len(_program(task)) == 1 else []
    passed_on = [word for word in task.words if word.startswith(("-Wa,", "-Wp,"))]
    listed = shlex.join(shlex.split(options[1])).replace(f"-D {_MARK[2:]}", "")
    return [program[1], *shlex.split(listed), *passed_on, *task.sources]
