"""The links that users really run: their build's own, or the one that they give."""

import dataclasses
import shutil
from collections.abc import Sequence
from pathlib import Path

from compiler_opt.builds import link_jobs
from compiler_opt.corpus import real_links, store
from compiler_opt.project import link_words, tasks
from compiler_opt.support import errors
from compiler_opt.toolchain import llvm

OBJECTS, OUTPUT = "{objects}", "{output}"


def of_build(
    link: real_links.RealLink, modules: Sequence[store.Module], clang: llvm.Clang
) -> link_jobs.Plan:
    """Returns the build's own link of `modules`, which are those of `link`."""
    is_lto = _is_lto(modules, link.command.words)

    def runnable(command: link_words.Command) -> link_words.Command:
        program, *words = command.words
        # Only the clang that wrote the bitcode is sure to have a linker that reads it.
        is_ours = Path(shutil.which(program) or "/").resolve().parent == clang.home
        if tasks.is_clang(program) and (is_ours or is_lto or not shutil.which(program)):
            mode = ["--driver-mode=g++"] * ("++" in Path(program).name)
            target = [f"--target={modules[0].triple}"] * (Path(program).name.count("-") > 1)
            program, words = link_jobs.CLANG, [*mode, *target, *words]
        elif not shutil.which(program):
            raise errors.ToolchainError(
                f"{link.artifact.name} is made with {program}, which is not installed here. "
                "Install it, or give --link_command."
            )
        is_link = command is link.command or tasks.Task(Path(), command.words, True).links_partly
        return dataclasses.replace(
            command, words=_words([program, *words], modules, is_lto and is_link)
        )

    artifact, is_wasm = link.artifact, _is_wasm(modules)
    job = link_jobs.Job(
        runnable(link.command),
        artifact.file,
        link.files,
        artifact.archives,
        is_wasm,
        is_lto,
        tasks=tuple(map(runnable, artifact.tasks)),
    )
    return link_jobs.Plan(job, dict(zip(modules, link.modules, strict=True)))


def check_given(command: Sequence[str]) -> None:
    """Refuses a user's link command that has no place for the objects or the output."""
    if command and not (OBJECTS in command and OUTPUT in "".join(command)):
        raise errors.InputError(
            f"--link_command needs {OBJECTS} as a word of its own, and {OUTPUT}, as in "
            f"'clang++ {OBJECTS} -Wl,--gc-sections -o {OUTPUT}'."
        )


def given(command: Sequence[str], modules: Sequence[store.Module]) -> link_jobs.Plan:
    """Returns a user's link, in which `OBJECTS` and `OUTPUT` stand for scratch files."""
    places = {m: f"/objects/{n}/{Path(m.name).name}" for n, m in enumerate(modules)}
    words: list[str] = []
    for word in command:
        objects = [link_words.ROOT + place for place in places.values()]
        words += objects if word == OBJECTS else [word.replace(OUTPUT, f"{link_words.ROOT}/out")]
    is_lto, here = _is_lto(modules, words), Path.cwd()
    ready = link_words.Command(
        str(here), _words(link_words.cleaned(words, here), modules, is_lto), ()
    )
    return link_jobs.Plan(
        link_jobs.Job(ready, "/out", {}, {}, _is_wasm(modules), is_lto, True), places
    )


def _is_wasm(modules: Sequence[store.Module]) -> bool:
    return modules[0].triple.startswith("wasm")


def _is_lto(modules: Sequence[store.Module], words: Sequence[str]) -> bool:
    is_fat = "-ffat-lto-objects" in words and any("-ffat-lto-objects" in m.flags for m in modules)
    return is_fat or any(module.lto != "none" for module in modules)


def _words(words: Sequence[str], modules: Sequence[store.Module], is_lto: bool) -> tuple[str, ...]:
    """Has an LTO link record stack frames, if the compiles were asked to."""
    if is_lto and store.STACK_SIZES in modules[0].flags and not _is_wasm(modules):
        return (*words, *link_words.for_linker(words[0], link_jobs.RECORD_FRAMES))
    return tuple(words)
