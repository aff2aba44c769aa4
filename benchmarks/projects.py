"""How each of the benchmark's projects becomes a corpus."""

import json
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from benchmarks import debian
from benchmarks.project_list import PROJECTS
from benchmarks.project_list import Project as Project
from compiler_opt.corpus import extract, store
from compiler_opt.project import database
from compiler_opt.support import parallel, storage
from compiler_opt.toolchain import llvm, process

_MOST_TRAINING_FILES = {"C": 25, "C++": 14}

BY_NAME = {project.name: project for project in PROJECTS}


def with_role(*roles: str) -> list[Project]:
    """Returns the projects that have one of `roles`."""
    return [project for project in PROJECTS if project.role in roles]


def compilers(clang: llvm.Clang) -> dict[str, str]:
    """Returns the environment that makes a build use `clang`."""
    return {"CC": str(clang.path), "CXX": str(clang.home / "clang++")}


def configure(project: Project, work: Path, clang: llvm.Clang) -> Path:
    """Fetches and configures `project` once, and returns the compile database of its library."""
    result = work / "databases" / project.name / database.FILE_NAME
    if not result.exists():
        source = debian.fetch(project.name, work)
        build = work / "builds" / project.name
        build.mkdir(parents=True, exist_ok=True)
        make = _listed_commands if project.cmake is None else _cmake_commands
        most = project.most_files or _MOST_TRAINING_FILES[project.language]
        most = most if project.role == "training" else sys.maxsize
        storage.write_json(result, make(project, source, build, clang)[:most])
    return result


def _cmake_commands(
    project: Project, source: Path, build: Path, clang: llvm.Clang
) -> list[dict[str, object]]:
    options = "CMAKE_BUILD_TYPE=MinSizeRel CMAKE_EXPORT_COMPILE_COMMANDS=ON BUILD_SHARED_LIBS=ON "
    options += f"BUILD_TESTING=OFF CMAKE_POSITION_INDEPENDENT_CODE=ON {project.cmake}"
    defines = [f"-D{option}" for option in options.split()]
    process.run(["cmake", "-GNinja", "-S", source, "-B", build, *defines], env=compilers(clang))
    kept = []
    for entry in json.loads((build / database.FILE_NAME).read_text()):
        target = re.search(r"CMakeFiles/([^/]+)\.dir/", entry["command"])
        if target and re.fullmatch(project.targets, target[1]):
            if project.one_library:
                entry["command"] = entry["command"].replace(target[0], "")
                entry.pop("output", None)
            kept.append(entry)
    return kept


def _listed_commands(
    project: Project, source: Path, build: Path, clang: llvm.Clang
) -> list[dict[str, object]]:
    if project.configure:
        process.run([source / "configure"], cwd=build, env=compilers(clang))
    if project.make:
        process.run(["make", "-C", source, *project.make.format(build).split()])
    flags = [flag.format(source) for flag in project.flags.split()]
    return [
        {
            "directory": str(build),
            "file": str(file),
            "arguments": ["clang", "-Oz", "-fPIC", *flags, "-c", str(file)],
        }
        for file in sorted(source.rglob("*"))
        if re.fullmatch(project.sources, str(file.relative_to(source)))
    ]


def corpus_folder(
    project: Project,
    work: Path,
    clang: llvm.Clang,
    variant: str = "",
    cflags: Sequence[str] = (),
    level: str = "Oz",
) -> Path:
    """Returns the folder of the project's corpus, or of a variant of it, extracting it once."""
    folder = work / f"corpora-{clang.major}-{variant}".rstrip("-") / project.name
    if not (folder / store.DESCRIPTION).exists():
        inputs, options = [configure(project, work, clang)], extract.Options(level, tuple(cflags))
        result = extract.extract(inputs, folder, clang, parallel.LocalExecutor(), options)
        for skipped in result.skipped:
            print(f"{project.name}: skipped {skipped.file}: {skipped.reason}")
    return folder
