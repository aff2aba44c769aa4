"""`compiler-opt record`."""

import argparse
import contextlib
import os
import time
from pathlib import Path

from compiler_opt.builds import regions
from compiler_opt.corpus import real_links, selection
from compiler_opt.project import artifacts, bear, recording
from compiler_opt.support import console, errors
from compiler_opt.toolchain import llvm


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declares the command's arguments."""
    parser.add_argument(
        "command",
        nargs=argparse.REMAINDER,
        metavar="-- COMMAND",
        help=f"what builds from a clean tree; its commands go to ./{bear.OUR_FILE_NAME}",
    )


def run(arguments: argparse.Namespace) -> int:
    """Records a build. One that fails only because an image overflows is no failure of ours."""
    command = arguments.command[1:] if arguments.command[:1] == ["--"] else arguments.command
    if not command:
        raise errors.InputError("No build was given. Try: compiler-opt record -- make")
    path, started = Path.cwd() / bear.OUR_FILE_NAME, time.time()
    status = recording.record(command, path)
    project = artifacts.read(path)
    assert project
    if old := recording.unseen(project, started):
        console.note(
            f"Warning: the build did not make {selection.listing([*map(os.path.relpath, old)])}, "
            "so that code is linked as it is. If it is your own, clean the build and record again."
        )
    links = [one for one in project.artifacts if one.is_linked]
    too_large = [one.name for one in links if status and _overflows(one, started)]
    if status and not too_large:
        raise errors.Error(
            f"The build failed with status {status}. Mend it and record it again; what it has "
            f"compiled so far is kept in {path.name}."
        )
    names = selection.listing([one.name for one in links]) or "nothing"
    print(f"Recorded {len(project.entries)} compiles in {path.name}. The build links {names}.")
    if too_large:
        print(f"{selection.listing(too_large)} does not fit. To search until it does, run:")
        print("  compiler-opt tune . --out size-policy.json --until_fits")
    else:
        print("To measure it, run:\n  compiler-opt evaluate .")
    return 0


def _overflows(artifact: artifacts.Artifact, started: float) -> bool:
    """Runs a link again if it wrote nothing, since only the user saw what it said."""
    file = Path(artifact.file)
    if artifact.link and not (file.exists() and file.stat().st_mtime >= started):
        with contextlib.suppress(errors.InputError):  # Not all of its inputs were built.
            try:
                real_links.link_once(artifact, artifact.link, llvm.find())
            except errors.CommandError as error:
                return regions.is_overflow(error)
    return False
