"""A real Dask scheduler and workers, on loopback."""

import collections
import contextlib
import json
import os
import re
import shutil
import subprocess
import sys
import time
import types

import numpy as np
import pytest

from compiler_opt.builds import worker
from tests import support
from tests.builds import projects

distributed = pytest.importorskip("distributed")
DASK = [sys.executable, "-m", "dask"]


@contextlib.contextmanager
def cluster(folder, worker_envs, *options):
    """Yields a scheduler's address, a client, and workers that cannot import TensorFlow."""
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

        def add_worker(env=(), port=0):
            words = ["worker", address, "--nthreads=1", "--no-nanny", f"--worker-port={port}"]
            return start([*words, "--local-directory", folder], dict(env))

        workers = list(map(add_worker, worker_envs))
        client = stack.enter_context(distributed.Client(address, set_as_default=False))
        client.wait_for_workers(len(workers), timeout=120)
        yield types.SimpleNamespace(address=address, workers=workers, add=add_worker, client=client)


def tasks_by_worker(stream):
    """Counts the finished compiles and links."""
    ours = [t for t in stream if t["status"] == "OK" and re.match("compile|link", t["key"])]
    return collections.Counter((t["worker"], t["key"].partition("-")[0]) for t in ours)


def test_the_same_policy_as_a_local_run_though_workers_restart_and_join(
    label_store, template_corpus, small_corpus, tmp_path, cli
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
    shutil.rmtree(label_store)  # Or nothing would be left for the workers to do.
    with cluster(tmp_path, [{}]) as dask:
        (first,), address = dask.client.nthreads(), dask.address
        dask.client.get_task_stream()  # Starts the record.
        command = [*support.COMMAND, *words, "--out", tmp_path / "remote", "--scheduler", address]
        with subprocess.Popen(
            command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
        ) as run:
            support.wait_until((tmp_path / "remote/labels/000000.parquet").exists)
            dask.workers[0].kill()  # It has the only copy of every module.
            dask.workers[0].wait()
            restarted = time.time()
            dask.add(port=first.rpartition(":")[2])
            dask.add()
            err = run.communicate(timeout=200)[1]
        assert len(tasks_by_worker(dask.client.get_task_stream(start=restarted))) == 2
    assert run.returncode == 0, err
    assert "Lost the worker" in err
    assert "Setting aside" not in err
    local, remote = (
        np.load(tmp_path / name / "checkpoint.npz")["actor/kernel_0"]
        for name in ("local", "remote")
    )
    np.testing.assert_array_equal(local, remote)


def test_a_worker_with_another_clang_is_refused(
    small_corpus, tmp_path, policies, cli, cli_json, need
):
    need("clang-19")
    words = ["evaluate", small_corpus, "--policy", policies["always"]]
    with cluster(tmp_path, [{}, {"COMPILER_OPT_CLANG": "clang-19"}]) as dask:
        address = dask.address
        outcome = cli(*words, "--scheduler", address, "--json")
        assert "clang version 19" in outcome.err
        assert json.loads(outcome.out) == cli_json(*words)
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
        dask.workers[0].kill()
        support.wait_until(lambda: len(dask.client.nthreads()) == 1)
        assert "no worker that can serve" in cli(*words, "--scheduler", address, status=1).err


def test_lto_links_run_on_the_workers_and_each_file_travels_once(
    tmp_path, policies, cli_json, monkeypatch, need
):
    need("cmake")
    source, cflags = support.write(tmp_path / "src", projects.FIRMWARE), f"-Oz -flto {projects.ARM}"
    out = projects.build(
        "Ninja", source, tmp_path / "out", cflags, "-fuse-ld=lld", *projects.BARE_METAL
    )
    words, sent = ["evaluate", out, "--policy", policies["never"], "--no_advice"], []
    scatter = distributed.Client.scatter

    def counted(client, data, *rest, **named):
        sent.append(data)
        return scatter(client, data, *rest, **named)

    monkeypatch.setattr(distributed.Client, "scatter", counted)
    with cluster(tmp_path, [{}]) as dask:
        dask.client.get_task_stream()
        assert cli_json(*words, "--scheduler", dask.address) == cli_json(*words)
        assert sorted(tasks_by_worker(dask.client.get_task_stream()).values()) == [2, 8]
    assert len(sent) == len(set(sent)) == 7  # Four modules, the assembly and two scripts.


def test_tls(small_corpus, tmp_path, policies, cli):
    import dask

    security = distributed.Security.temporary()
    support.write(tmp_path, {"cert.pem": security.tls_ca_file, "key.pem": security.tls_client_key})
    cert, key = str(tmp_path / "cert.pem"), str(tmp_path / "key.pem")
    options = ["--protocol", "tls", "--tls-ca-file", cert, "--tls-cert", cert, "--tls-key", key]
    settings = {"ca-file": cert, "client.cert": cert, "client.key": key}
    settings = {f"distributed.comm.tls.{name}": value for name, value in settings.items()}
    with dask.config.set(settings), cluster(tmp_path, [{}], *options) as running:
        address = running.address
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
