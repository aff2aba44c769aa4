"""The package works away from the checkout."""

import json
import os
import shutil
import sys

import pytest

from tests import support


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_package_trains(source, small_sources, tmp_path, need):
    clone, uv = tmp_path / "clone", [sys.executable, "-m", "uv"]
    files = support.run("git", "ls-files", "-co", "--exclude-standard", cwd=support.ROOT).stdout
    for name in filter(os.path.exists, (support.ROOT / line for line in files.splitlines())):
        (clone / name.relative_to(support.ROOT)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(name, clone / name.relative_to(support.ROOT))
    if source == "wheel":
        support.run(*uv, "build", "--wheel", "--python", sys.executable, "-o", tmp_path, clone)
        (requirement,) = tmp_path.glob("*.whl")
    else:
        git = [
            need("git"),
            "-C",
            clone,
            "-c",
            "user.name=test",
            "-c",
            "user.email=test@example.com",
        ]
        for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "Test"]):
            support.run(*git, *words)
        requirement = f"git+file://{clone}"
    site = tmp_path / "site"
    support.run(
        *uv,
        "pip",
        "install",
        "--python",
        sys.executable,
        "--no-deps",
        "--target",
        site,
        requirement,
    )
    shutil.rmtree(clone)

    options = {"cwd": tmp_path, "env": {**os.environ, "PYTHONPATH": str(site)}}
    where = support.run(
        sys.executable,
        "-c",
        "from compiler_opt.support.gin_config import FOLDER; print(FOLDER)",
        **options,
    )
    assert where.stdout.startswith(str(site))
    assert support.run(site / "bin/compiler-opt", "flags", **options).stdout.startswith(
        "-fpass-plugin="
    )
    version = support.run(site / "bin/compiler-opt", "--version", **options).stdout.split()[1]
    assert (site / f"compiler_opt-{version}.dist-info").is_dir()

    # CMake finds the package by the PATH alone.
    lists = "cmake_minimum_required(VERSION 3.19)\nproject(p NONE)\n"
    lists += "find_package(CompilerOpt REQUIRED)\n"
    support.write(tmp_path, {"p/CMakeLists.txt": lists})
    path = f"{site / 'bin'}:{os.environ['PATH']}"
    support.run(need("cmake"), "-S", "p", "-B", "b", cwd=tmp_path, env={"PATH": path})
    assert f"CompilerOpt_DIR:PATH={site}" in (tmp_path / "b/CMakeCache.txt").read_text()
    if source == "git":  # It is built into the same wheel.
        return

    words = [
        "train",
        small_sources,
        "--out",
        "run",
        "--gin_file",
        "ppo.gin",
        *support.QUICK,
        *support.GROUPS_ONLY,
        *support.iterations(3),
    ]
    summary = json.loads(
        support.run(
            site / "bin/compiler-opt", *words, "--report", "r.html", "--json", **options
        ).stdout
    )
    assert summary["beats_heuristic"]
    assert (tmp_path / "run/saved_policy/model.tflite").exists()
