"""A build's own links, as a corpus keeps them: with every file that is not one of its modules."""

import contextlib
import dataclasses
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from compiler_opt.binary import image
from compiler_opt.project import artifacts, link_words
from compiler_opt.support import errors, storage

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
    """Refuses an artifact that lacks an input, other than the objects that we compile."""
    missing = [path for path in artifact.inputs if path not in ours and not Path(path).is_file()]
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
            content = storage.read_bytes(Path(path))
            files[path] = corpus / FOLDER / storage.digest(content)
            if not files[path].exists():
                storage.write(files[path], content)
    built_size = None
    with contextlib.suppress(errors.InputError, ValueError):  # It need not have been built.
        built_size = image.read(storage.read_bytes(Path(artifact.file))).sections.total()
    ours = {path: modules[path] for path in artifact.inputs if path in modules}
    return RealLink(artifact, command, ours, files, built_size, departures)


def to_json(link: RealLink, corpus: Path) -> dict[str, Any]:
    """Returns a link as the description of the corpus in the folder `corpus` holds it."""
    stored = {**link.modules, **link.files}
    return {
        "file": link.artifact.file,
        "directory": link.command.directory,
        "arguments": link.command.words,
        "folders": link.command.folders,
        "archives": {path: one._asdict() for path, one in link.artifact.archives.items()},
        "inputs": {path: str(stored[path].relative_to(corpus)) for path in link.artifact.inputs},
        "built_size": link.built_size,
        "departures": link.departures,
    }


def from_json(name: str, value: Mapping[str, Any], corpus: Path) -> RealLink:
    """Reads the link of the artifact `name`. Raises `ValueError`, `KeyError` or `TypeError`."""
    stored = {_in_copy(path): _inside(corpus, place) for path, place in value["inputs"].items()}
    files = {path: place for path, place in stored.items() if place.parent == corpus / FOLDER}
    archives = {
        _in_copy(path): artifacts.Archive(
            str(one["archiver"]), bool(one["is_thin"]), tuple(map(_in_copy, one["members"]))
        )
        for path, one in value["archives"].items()
    }
    program, *words = map(str, value["arguments"])
    file, folders = _in_copy(value["file"]), tuple(map(_in_copy, value["folders"]))
    command = link_words.Command(_in_copy(value["directory"]), (program, *words), folders)
    return RealLink(
        artifacts.Artifact(name, file, command, archives, tuple(stored)),
        command,
        {path: place for path, place in stored.items() if path not in files},
        files,
        None if value["built_size"] is None else int(value["built_size"]),
        tuple(map(str, value["departures"])),
    )


def _in_copy(path: str) -> str:
    if not PurePosixPath(path).is_absolute() or ".." in PurePosixPath(path).parts:
        raise ValueError(f"{path} is no plain absolute path")
    return path


def _inside(corpus: Path, name: str) -> Path:
    if PurePosixPath(name).is_absolute() or ".." in PurePosixPath(name).parts:
        raise ValueError(f"{name} lies outside the corpus")
    if not (corpus / name).is_file():
        raise ValueError(f"{name} is missing")
    return corpus / name
