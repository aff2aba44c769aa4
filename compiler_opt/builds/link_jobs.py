"""One run of a linker, in a scratch folder. A job is plain data, so a worker can run it too."""

import contextlib
import dataclasses
import itertools
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from compiler_opt.advisor import advice, plugin_route, wasm_ld
from compiler_opt.binary import frames
from compiler_opt.corpus import store
from compiler_opt.project import libraries, link_effects, link_words, scratch, tasks
from compiler_opt.support import errors
from compiler_opt.toolchain import llvm, process

CLANG, LLD = "{clang}", "{lld}"  # As a job's program, those of the machine that runs it.
RECORD_FRAMES = "-plugin-opt=-stack-size-section"  # For the code that LTO generates.

_TIMEOUT = 3600.0  # An LTO link does a whole program's code generation.


@dataclasses.dataclass(frozen=True)
class Job:
    """A link. Its paths are absolute, and stand for those below the scratch folder.

    Attributes:
        command: What to run.
        output: The file that it makes.
        files: The content of each input, or a file that has it.
        archives: The static libraries to make of those.
        is_wasm: Whether it is for WebAssembly.
        is_lto: Whether it generates code.
        is_in_place: Whether it runs in the real `command.directory`, as a user's own command does.
        tasks: What runs before it, such as `ld -r`.
    """

    command: link_words.Command
    output: str
    files: Mapping[str, bytes | Path]
    archives: Mapping[str, libraries.Archive]
    is_wasm: bool
    is_lto: bool
    is_in_place: bool = False
    tasks: Sequence[link_words.Command] = ()


@dataclasses.dataclass(frozen=True)
class Plan:
    """One run of the linker, but for the objects that we compile.

    Attributes:
        job: It lacks those objects.
        places: Where each module's goes.
    """

    job: Job
    places: Mapping[store.Module, str]


@dataclasses.dataclass(frozen=True)
class Output:
    """What a link made.

    Attributes:
        data: The linked file.
        generated: The objects that LTO made.
        link_map: For WebAssembly, the linker's map.
        traces: The decisions that the link stage made.
        stdout: What the linker printed.
        stderr: Its warnings.
    """

    data: bytes
    generated: list[bytes]
    link_map: str
    traces: list[advice.Trace]
    stdout: str = ""
    stderr: str = ""


def run(
    job: Job, clang: llvm.Clang, advisor: advice.Advisor, request: advice.Request | None
) -> Output:
    """Links, or raises `CommandError`. Only a linker that loads plugins takes a `request`."""
    output = _link(job, clang, advisor, request)
    ours = (data for data in job.files.values() if isinstance(data, bytes))
    if frames.are_in(output.data) or not any(map(frames.are_in, (*output.generated, *ours))):
        return output
    # The script has taken our records of frames. With a pattern such as `.stack*`, it has put
    # them into the image, which is then not the user's. So link again without them.
    hidden = {p: frames.hidden(data) for p, data in job.files.items() if isinstance(data, bytes)}
    *before, last = (
        dataclasses.replace(one, words=tuple(w for w in one.words if not w.endswith(RECORD_FRAMES)))
        for one in (*job.tasks, job.command)
    )
    plain = dataclasses.replace(job, command=last, tasks=before, files={**job.files, **hidden})
    again = _link(plain, clang, advisor, request)
    return dataclasses.replace(again, generated=output.generated, traces=output.traces)


def _link(
    job: Job, clang: llvm.Clang, advisor: advice.Advisor, request: advice.Request | None
) -> Output:
    with tempfile.TemporaryDirectory(prefix="compiler-opt-") as folder:
        root = Path(folder)
        output, link_map, hook = root / job.output[1:], root / "link.map", list[str]()
        env, traces, numbers = dict[str, str](), list[advice.Trace](), itertools.count()

        def link(command: link_words.Command) -> tuple[str, str]:
            """Under LTO, a partial link generates code too."""
            options = ["--no-demangle", f"-Map={link_map}"] if job.is_wasm else []
            if job.is_lto:
                kept = f"-plugin-opt=obj-path={root}/generated.{next(numbers)}.o"
                options.append("--save-temps" if job.is_wasm else kept)
            is_link = command is job.command or tasks.Task(root, command.words, True).links_partly
            return _run(job, command, clang, root, [*options, *hook] * is_link, env)

        with contextlib.ExitStack() as serving:
            if request and isinstance(advisor, plugin_route.PluginAdvisor):
                library = advisor.library(request)
                env, traces = serving.enter_context(plugin_route.serving(request))
                env |= wasm_ld.environment(clang, library) if job.is_wasm else {}
                hook += [] if job.is_wasm else [f"--load-pass-plugin={library}"]
            _lay_out(job, clang, root, link)
            said = link(job.command)
        if not output.is_file():
            raise errors.CommandError("the link reported success, but wrote no file")
        # wasm-ld puts each object of ThinLTO beside its input.
        made = root.rglob("*.lto*.o") if job.is_wasm else root.glob("generated.*")
        return Output(
            output.read_bytes(),
            [data for data in map(Path.read_bytes, sorted(made)) if data],
            link_map.read_text(errors="replace") if job.is_wasm else "",
            traces,
            *said,
        )


def effects_of(job: Job, clang: llvm.Clang) -> link_effects.Effects:
    """Reads a real link's command and scripts."""
    copies = {path: copy for path, copy in job.files.items() if isinstance(copy, Path)}
    return link_effects.of_link(job.command, job.tasks, copies, {CLANG: str(clang.path)})


def takes_plugins(job: Job, clang: llvm.Clang) -> bool:
    """Returns whether the job's linker can load a pass plugin, as only lld can."""
    if job.is_wasm or job.command.words[0] == LLD:
        return not job.is_wasm or wasm_ld.can_be_hooked(clang)
    return "LLD" in banner(job, clang)


def banner(job: Job, clang: llvm.Clang) -> str:
    """Returns what the job's linker says of its version."""
    with tempfile.TemporaryDirectory(prefix="compiler-opt-") as folder:
        root = Path(folder)
        _lay_out(job, clang, root, lambda task: _run(job, task, clang, root, [], {}))
        return _run(job, job.command, clang, root, ["--version"], {})[0]


def with_options(job: Job, *options: str) -> Job:
    """Returns the job with more options for its linker."""
    words = job.command.words
    words = (*words, *link_words.for_linker(words[0], *options))
    return dataclasses.replace(job, command=dataclasses.replace(job.command, words=words))


def _lay_out(
    job: Job, clang: llvm.Clang, root: Path, run_task: Callable[[link_words.Command], object]
) -> None:
    (root / job.output[1:]).parent.mkdir(parents=True, exist_ok=True)
    scratch.lay_out(root, job.files, job.archives, [*job.tasks, job.command], clang, run_task)


def _run(
    job: Job,
    task: link_words.Command,
    clang: llvm.Clang,
    root: Path,
    options: Sequence[str],
    env: Mapping[str, str],
) -> tuple[str, str]:
    """Returns the command's standard output and error, untranslated."""
    program, *words = (word.replace(link_words.ROOT, str(root)) for word in task.words)
    program = str(clang.lld() if program == LLD else clang.path if program == CLANG else program)
    directory = Path(task.directory) if job.is_in_place else root / task.directory[1:]
    command = [program, *words, *link_words.for_linker(program, *options)]
    try:
        done = process.run(command, cwd=directory, env={**env, "LANGUAGE": "C"}, timeout=_TIMEOUT)
        return done.stdout, done.stderr.replace(str(root), "")
    except errors.CommandError as error:  # The scratch files will be gone.
        reason, said = (text.replace(str(root), "") for text in (error.reason, error.stderr))
        raise errors.CommandError(reason, stderr=said) from None
