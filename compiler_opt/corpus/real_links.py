"""A build's own links, as a corpus keeps them: with every file that is not one of its modules."""

import contextlib
import dataclasses
import tempfile
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from compiler_opt.binary import image
from compiler_opt.corpus import description
from compiler_opt.project import artifacts, libraries, link_words, scratch
from compiler_opt.support import errors, storage
from compiler_opt.toolchain import llvm, process

FOLDER = "link-inputs"


@dataclasses.dataclass(frozen=True)
class RealLink:
    """All that it takes to link an artifact again. Its inputs go by their paths in the build.

    Attributes:
        artifact: What the build says of it.
        command: Its link.
        modules: For each object that we compile, the module's bitcode.
        files: For each other input, the corpus's copy.
        built_size: The linked size of the file that the build had made, if it had.
        departures: Why a baseline may differ from that file.
    """

    artifact: artifacts.Artifact
    command: link_words.Command
    modules: Mapping[str, Path]
    files: Mapping[str, Path]
    built_size: int | None
    departures: Sequence[str]


def check_built(artifact: artifacts.Artifact, ours: Collection[str], how_to_build: str) -> None:
    """Refuses an artifact that lacks an input, other than those that we make."""
    absent = (path for path in artifact.inputs if not Path(path).is_file())
    missing = [path for path in absent if path not in ours and path not in artifact.contents]
    if missing:
        more = f", nor have {len(missing) - 1} more of its inputs" if missing[1:] else ""
        raise errors.InputError(
            f"{missing[0]}: {artifact.name} is linked with this file, which has not been built"
            f"{more}. Run `{how_to_build}` first, or choose other binaries with --artifact."
        )


def capture(
    artifact: artifacts.Artifact,
    command: link_words.Command,
    modules: Mapping[str, Path],
    departures: Sequence[str],
    corpus: Path,
) -> RealLink:
    """Copies into the folder `corpus` each input that is not among the objects in `modules`."""
    files = {}
    for path in artifact.inputs:
        if path not in modules:
            content = _content(artifact, path)
            files[path] = corpus / FOLDER / storage.digest(content)
            if not files[path].exists():
                storage.write(files[path], content)
    built_size = None
    with contextlib.suppress(errors.InputError, ValueError):  # It need not have been built.
        built_size = image.read(storage.read_bytes(Path(artifact.file))).sections.total()
    ours = {path: modules[path] for path in artifact.inputs if path in modules}
    return RealLink(artifact, command, ours, files, built_size, departures)


def _content(artifact: artifacts.Artifact, path: str) -> bytes:
    return artifact.contents[path] if path in artifact.contents else storage.read_bytes(Path(path))


def link_once(artifact: artifacts.Artifact, link: link_words.Command, clang: llvm.Clang) -> bytes:
    """Returns the file that the build would make, given the `contents` of what it has not made."""
    files = {path: _content(artifact, path) for path in artifact.inputs}
    with tempfile.TemporaryDirectory(prefix="compiler-opt-") as root:

        def run(command: link_words.Command) -> None:
            words = [word.replace(link_words.ROOT, root) for word in command.words]
            process.run(words, cwd=Path(root + command.directory), env={"LANGUAGE": "C"})

        scratch.lay_out(Path(root), files, artifact.archives, [*artifact.tasks, link], clang, run)
        run(link)
        return Path(root + artifact.file).read_bytes()


def describe(link: RealLink, corpus: Path) -> description.Link:
    """Returns a link as the description of the corpus in the folder `corpus` holds it."""
    artifact, stored = link.artifact, {**link.modules, **link.files}
    return description.Link(
        *dataclasses.astuple(link.command),
        file=artifact.file,
        archives={path: description.Archive(*one) for path, one in artifact.archives.items()},
        inputs={path: str(stored[path].relative_to(corpus)) for path in artifact.inputs},
        steps=tuple(description.Command(*dataclasses.astuple(task)) for task in artifact.tasks),
        built_size=link.built_size,
        departures=tuple(link.departures),
    )


def from_description(name: str, link: description.Link, corpus: Path) -> RealLink:
    """Returns the link of the artifact `name`."""
    stored = {path: corpus / place for path, place in link.inputs.items()}
    files = {path: place for path, place in stored.items() if place.parent == corpus / FOLDER}
    archives = {
        path: libraries.Archive(one.archiver, one.is_thin, one.members)
        for path, one in link.archives.items()
    }
    *tasks, command = (
        link_words.Command(one.directory, one.arguments, one.folders, one.reads)
        for one in (*link.steps, link)
    )
    return RealLink(
        artifacts.Artifact(name, link.file, command, archives, tuple(stored), tuple(tasks)),
        command,
        {path: place for path, place in stored.items() if path not in files},
        files,
        link.built_size,
        link.departures,
    )
