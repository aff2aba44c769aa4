"""One run of a linker, in a scratch folder. A job is plain data, so a worker can run it too."""

import contextlib
import dataclasses
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from compiler_opt.advisor import advice, plugin_route, wasm_ld
from compiler_opt.binary import frames
from compiler_opt.corpus import store
from compiler_opt.project import artifacts, link_words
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
    """

    command: link_words.Command
    output: str
    files: Mapping[str, bytes | Path]
    archives: Mapping[str, artifacts.Archive]
    is_wasm: bool
    is_lto: bool
    is_in_place: bool = False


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
        traces: The decisions that the link step made.
    """

    data: bytes
    generated: list[bytes]
    link_map: str
    traces: list[advice.Trace]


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
    words = tuple(word for word in job.command.words if not word.endswith(RECORD_FRAMES))
    plain = dataclasses.replace(
        job, command=dataclasses.replace(job.command, words=words), files={**job.files, **hidden}
    )
    return dataclasses.replace(output, data=_link(plain, clang, advisor, request).data)


def _link(
    job: Job, clang: llvm.Clang, advisor: advice.Advisor, request: advice.Request | None
) -> Output:
    with _laid_out(job, clang) as root:
        output, options = root / job.output[1:], []
        link_map, generated = root / "link.map", root / "generated.o"
        options += ["--no-demangle", f"-Map={link_map}"] if job.is_wasm else []
        if job.is_lto:
            options.append("--save-temps" if job.is_wasm else f"-plugin-opt=obj-path={generated}")
        traces: list[advice.Trace] = []
        if request and isinstance(advisor, plugin_route.PluginAdvisor):
            library = advisor.library(request)
            hook = wasm_ld.environment(clang, library) if job.is_wasm else {}
            options += [] if job.is_wasm else [f"--load-pass-plugin={library}"]
            with plugin_route.serving(request) as (env, traces):
                _run(job, clang, root, options, env | hook)
        else:
            _run(job, clang, root, options, {})
        if not output.is_file():
            raise errors.CommandError("the link reported success, but wrote no file")
        made = output.parent.glob("*.lto*.o") if job.is_wasm else root.glob(f"{generated.name}*")
        return Output(
            output.read_bytes(),
            [data for data in map(Path.read_bytes, sorted(made)) if data],
            link_map.read_text(errors="replace") if job.is_wasm else "",
            traces,
        )


def takes_plugins(job: Job, clang: llvm.Clang) -> bool:
    """Returns whether the job's linker can load a pass plugin, as only lld can."""
    if job.is_wasm or job.command.words[0] == LLD:
        return not job.is_wasm or wasm_ld.can_be_hooked(clang)
    with _laid_out(job, clang) as root:
        return "LLD" in _run(job, clang, root, ["--version"], {})


@contextlib.contextmanager
def _laid_out(job: Job, clang: llvm.Clang) -> Iterator[Path]:
    """Yields a scratch folder that holds the job's inputs."""
    with tempfile.TemporaryDirectory(prefix="compiler-opt-") as scratch:
        root = Path(scratch)
        parents = (str(Path(path).parent) for path in (job.output, *job.files, *job.archives))
        for folder in {job.command.directory, *job.command.folders, *parents}:
            (root / folder[1:]).mkdir(parents=True, exist_ok=True)
        for path, content in job.files.items():
            if isinstance(content, Path):
                shutil.copyfile(content, root / path[1:])
            else:
                (root / path[1:]).write_bytes(content)
        for path, archive in reversed(list(job.archives.items())):  # One may hold a later one.
            archiver = shutil.which(clang.home / "llvm-ar") or archive.archiver
            members = [member[1:] for member in archive.members]
            process.run([archiver, "qcs" + "T" * archive.is_thin, path[1:], *members], cwd=root)
        yield root


def _run(
    job: Job, clang: llvm.Clang, root: Path, options: Sequence[str], env: Mapping[str, str]
) -> str:
    program, *words = (word.replace(link_words.ROOT, str(root)) for word in job.command.words)
    program = str(clang.lld() if program == LLD else clang.path if program == CLANG else program)
    directory = Path(job.command.directory) if job.is_in_place else root / job.command.directory[1:]
    command = [program, *words, *link_words.for_linker(program, *options)]
    try:
        return process.run(command, cwd=directory, env=env, timeout=_TIMEOUT).stdout
    except errors.CommandError as error:  # The scratch files will be gone.
        reason, said = (text.replace(str(root), "") for text in (error.reason, error.stderr))
        raise errors.CommandError(reason, stderr=said) from None
