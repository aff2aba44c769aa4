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

from compiler_opt.project import arguments, database, steps
from compiler_opt.support import errors, parallel
from compiler_opt.toolchain import process

_MARK, _REFUSED = "-DCOMPILER_OPT_ASKS", "--compiler-opt-asks"
# Clang prints each argument that one of these edits changes. The second undoes the first, and the
# third has clang give its own name in an error. What else the wrapper asks of clang still works.
_EDITS = {"CCC_OVERRIDE_OPTIONS": f"s/^/:/ s/^:// s/^{_MARK}$/{_REFUSED}/", "LC_ALL": "C"}
_ARGUMENT = re.compile(r"^### Replacing '(.*)' with ':\1'$", re.MULTILINE)
_INTERPRETER = re.compile(r"(ba|da)?sh|python[\d.]*|perl")


def followed(found: Sequence[steps.Step]) -> list[steps.Step]:
    """Returns the steps with each wrapped compile or link as the compiler itself gets it."""
    hidden = [step for step in found if _may_be_wrapped(step)]
    known = {_program(step) for step in hidden if _looks_like_a_compile(step)}
    asked = [
        step
        for step in hidden
        if step.is_driver or (_program(step) in known and step.output) or _looks_like_a_link(step)
        if step.output or step.sources
    ]
    answers = dict(zip(asked, parallel.LocalExecutor().map(_ask, asked), strict=True))
    return [real if isinstance(real := answers.get(step), steps.Step) else step for step in found]


def of_entries(entries: Sequence[database.Entry]) -> list[database.Entry]:
    """Does the same for the entries of a compile database."""
    given = [steps.Step.of(entry.directory, entry.arguments) for entry in entries]
    return [
        real.noted_in(
            entry if real.words == step.words else dataclasses.replace(entry, arguments=real.words)
        )
        for entry, step, real in zip(entries, given, followed(given), strict=True)
    ]


def _program(step: steps.Step) -> tuple[str, ...]:
    return step.words[: 2 if _INTERPRETER.fullmatch(Path(step.words[0]).name) else 1]


def _looks_like_a_compile(step: steps.Step) -> bool:
    return "-c" in step.words and step.output.endswith(steps.OBJECT_SUFFIXES)


def _looks_like_a_link(step: steps.Step) -> bool:
    takes_code = step.sources or any(word.endswith(steps.OBJECT_SUFFIXES) for word in step.words)
    return bool(takes_code and step.output) and steps.is_named_like_a_binary(step.output)


def _may_be_wrapped(step: steps.Step) -> bool:
    if step.is_linker or step.is_archiver or step.edits:
        return False
    name = step.words[0]
    return _is_unknown(str(step.directory / name) if "/" in name else name, step.is_driver)


@functools.cache
def _is_unknown(program: str, has_a_drivers_name: bool) -> bool:
    """Returns whether a program is installed, and is not plainly a compiler itself."""
    if not (found := shutil.which(program)):
        return False
    real = Path(found).resolve()
    if has_a_drivers_name and (steps.is_driver(real.name) or real.name in arguments.LAUNCHERS):
        with real.open("rb") as file:
            return file.read(2) == b"#!"
    return True


@functools.lru_cache(maxsize=1 << 16)
def _ask(step: steps.Step) -> steps.Step | None:
    """Runs the command with `-###`, so that the compiler only says what it would do."""
    with tempfile.TemporaryDirectory(prefix="compiler-opt-") as scratch:
        # The wrapper may write beside its output.
        output = str(Path(scratch, Path(step.output).name))
        command = [*step.with_output(output).words, "-###", _MARK]
        try:
            said = process.run(command, cwd=step.directory, env=_EDITS, timeout=60).stderr
        except errors.CommandError as error:
            said = error.stderr
    words = _of_clang(said) or _of_gcc(said, step)
    if not words:
        return None
    ours = (word.replace(output, step.output) for word in words if word not in ("-###", _MARK))
    wrapper = _program(step)[-1]
    return dataclasses.replace(step, words=tuple(ours), acts_as_driver=True, wrapper=wrapper)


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


def _of_gcc(said: str, step: steps.Step) -> list[str]:
    """GCC lists its own options, but not those for the linker. So the wrapper still links."""
    program = re.search(r"^COLLECT_GCC=(.+)", said, re.MULTILINE)
    options = re.search(r"^COLLECT_GCC_OPTIONS=(.+)", said, re.MULTILINE)
    if not program or not options:
        return []
    if "-c" not in step.words or not step.sources:
        return list(step.words) if len(_program(step)) == 1 else []
    passed_on = [word for word in step.words if word.startswith(("-Wa,", "-Wp,"))]
    listed = shlex.join(shlex.split(options[1])).replace(f"-D {_MARK[2:]}", "")
    return [program[1], *shlex.split(listed), *passed_on, *step.sources]
