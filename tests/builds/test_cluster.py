"""A real Dask scheduler and workers, on loopback."""

import contextlib
import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

from compiler_opt.builds import worker
from tests import support

distributed = pytest.importorskip("distributed")
DASK = [sys.executable, "-m", "dask"]


@contextlib.contextmanager
def cluster(folder, worker_envs, *options):
    """Yields the scheduler's address and the workers. Those cannot import TensorFlow."""
    support.write(folder, {"blocked/tensorflow.py": "raise ImportError('not on a worker')"})
    common = [
        "--host",
        "127.0.0.1",
        "--no-dashboard",
        "--dashboard-address",
        "127.0.0.1:0",
        *options,
    ]
    with contextlib.ExitStack() as stack:

        def start(words, env):
            env = {**os.environ, "PYTHONPATH": str(folder / "blocked"), **env}
            child = stack.enter_context(
                subprocess.Popen([*DASK, *words, *common], env=env, stderr=subprocess.DEVNULL)
            )
            stack.callback(child.kill)
            return child

        file = folder / "scheduler.json"
        start(["scheduler", "--port", "0", "--scheduler-file", file], {})
        support.wait_until(lambda: file.exists() and file.read_text().endswith("}"))
        address = json.loads(file.read_text())["address"]
        workers = [
            start(
                [
                    "worker",
                    address,
                    "--nthreads=1",
                    "--no-nanny",
                    "--local-directory",
                    folder / f"w{i}",
                ],
                env,
            )
            for i, env in enumerate(worker_envs)
        ]
        with distributed.Client(address, set_as_default=False) as client:
            client.wait_for_workers(len(workers), timeout=120)
        yield address, workers


def test_the_same_policy_as_a_local_run_though_a_worker_is_killed(
    template_corpus, small_corpus, tmp_path, cli
):
    words = [
        "train",
        template_corpus,
        small_corpus,
        *support.QUICK,
        *support.NO_EXPORT,
        *support.iterations(3),
    ]
    cli(*words, "--out", tmp_path / "local")
    with cluster(tmp_path, [{}, {}]) as (address, workers):
        command = [*support.COMMAND, *words, "--out", tmp_path / "remote", "--scheduler", address]
        with subprocess.Popen(
            command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
        ) as run:
            support.wait_until((tmp_path / "remote/steps/000000.npz").exists)
            workers[0].kill()
            received = {path: path.stat().st_mtime_ns for path in (tmp_path / "w1").rglob("*.bc")}
            err = run.communicate(timeout=200)[1]
        assert received
        assert received == {path: path.stat().st_mtime_ns for path in received}  # Sent only once.
    assert run.returncode == 0, err
    assert "Lost the worker" in err
    local, remote = (
        np.load(tmp_path / name / "checkpoint.npz")["learner_0"] for name in ("local", "remote")
    )
    np.testing.assert_array_equal(local, remote)


def test_a_worker_with_another_clang_is_refused(
    small_corpus, tmp_path, policies, cli, cli_json, need
):
    need("clang-19")
    words = ["evaluate", small_corpus, "--policy", policies["always"]]
    with cluster(tmp_path, [{}, {"COMPILER_OPT_CLANG": "clang-19"}]) as (address, workers):
        outcome = cli(*words, "--scheduler", address, "--json")
        assert "clang version 19" in outcome.err
        assert json.loads(outcome.out) == cli_json(*words)
        assert not list((tmp_path / "w1").rglob("*.bc"))
        tuned = cli_json(
            "tune",
            small_corpus,
            "--out",
            tmp_path / "t.json",
            "--minutes",
            0.15,
            "--scheduler",
            address,
        )
        assert tuned["policy"]["linked"] < tuned["baseline"]["linked"]
        workers[0].kill()
        assert "no worker that can serve" in cli(*words, "--scheduler", address, status=1).err


def test_tls(small_corpus, tmp_path, policies, cli):
    import dask

    security = distributed.Security.temporary()
    support.write(tmp_path, {"cert.pem": security.tls_ca_file, "key.pem": security.tls_client_key})
    cert, key = str(tmp_path / "cert.pem"), str(tmp_path / "key.pem")
    options = ["--protocol", "tls", "--tls-ca-file", cert, "--tls-cert", cert, "--tls-key", key]
    settings = {"ca-file": cert, "client.cert": cert, "client.key": key}
    settings = {f"distributed.comm.tls.{name}": value for name, value in settings.items()}
    with dask.config.set(settings), cluster(tmp_path, [{}], *options) as (address, _):
        assert address.startswith("tls://")
        assert (
            "LARGER"
            in cli(
                "evaluate", small_corpus, "--policy", policies["always"], "--scheduler", address
            ).out
        )
    assert (
        "distributed.comm.tls"
        in cli("evaluate", small_corpus, "--scheduler", address, status=2).err
    )


@pytest.mark.parametrize("file", ["builds/linking.py", "binary/elf.py", "native/common/Compat.h"])
def test_a_change_anywhere_tells_a_worker_from_the_client(file, tmp_path):
    script = "from compiler_opt.builds import worker; print(worker.package_digest())"
    copy = shutil.copytree(support.ROOT / "compiler_opt", tmp_path / "compiler_opt")
    digests = [support.run(sys.executable, "-c", script, cwd=tmp_path).stdout]
    (copy / file).write_text((copy / file).read_text() + "\n")
    digests.append(support.run(sys.executable, "-c", script, cwd=tmp_path).stdout)
    assert worker.package_digest() + "\n" == digests[0] != digests[1]
