"""Compilers that misbehave, and runs that are cut short."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from compiler_opt.advisor import advice
from compiler_opt.builds import episodes
from compiler_opt.corpus import store
from compiler_opt.support import errors
from compiler_opt.toolchain import llvm
from tests import support

FAST = [*support.QUICK, *support.NO_EXPORT]
FAULTS = {
    "crashes": ("kill -SEGV $$", "crashed"),
    "hangs": ("exec sleep 600", "did not finish"),
    "writes an empty object": (': > "$output"; exit 0', "no object"),
    "closes the channel mid-tensor": (
        """printf '{"features":[{"name":"a","type":"int64_t","shape":[1]}]}\\n"""
        """{"observation":0}\\nabc' > "$channel.out"; exit 0""",
        "middle of a tensor",
    ),
}


def faulty_clang(folder, clang, fault, pattern="*one.c.o.bc*"):
    """Returns a clang that is the real one, but for advised compiles of some modules."""
    script = f"""#!/bin/bash
for word; do
  [ "$previous" = -o ] && output=$word
  [[ $word = -inliner-interactive-channel-base=* ]] && channel=${{word#*=}}
  previous=$word
done
if [[ "$*" = {pattern} && "$*" =~ pass-plugin|ml-inliner ]]; then
  echo $$ >> {folder}/pids
  {fault}
fi
exec {clang.path} "$@"
"""
    path = support.write(folder, {"bin/clang": script}) / "bin/clang"
    path.chmod(0o755)
    return path


def survivors(folder):
    return list(filter(support.is_running, (folder / "pids").read_text().split()))


@pytest.mark.parametrize(
    ("name", "route"),
    [(n, r) for n in FAULTS for r in ("plugin", "channel") if (r, n[:6]) != ("plugin", "closes")],
)
def test_a_fault_ends_in_an_error_with_no_process_left(name, route, clang, small_corpus, tmp_path):
    fault, reason = FAULTS[name]
    faulty = llvm.find(str(faulty_clang(tmp_path, clang, fault, "*")))
    compiler = episodes.Compiler(faulty, support.compiler(clang, route).advisor, timeout=2)
    with pytest.raises(errors.CommandError, match=reason):
        compiler.run(store.load(small_corpus).modules[0], advice.Request(support.POLICIES["never"]))
    assert not Path("/proc", (tmp_path / "pids").read_text().strip()).exists()


def test_a_failure_is_set_aside_and_is_no_saving(clang, small_corpus, tmp_path, policies, cli_json):
    faulty = faulty_clang(tmp_path, clang, FAULTS["writes an empty object"][0])
    result = cli_json(
        "evaluate",
        small_corpus,
        "--policy",
        policies["heuristic"],
        "--clang",
        faulty,
        "--route",
        "channel",
    )
    assert result["policy"] == result["baseline"]
    (fault,) = result["set_aside"]
    assert result["failed"] == [fault["module"]] == ["one.c.o"]
    support.run("sh", "-c", fault["command"])


def test_training_goes_on_without_a_module_that_hangs(clang, small_corpus, tmp_path, cli_json):
    options = ["--clang", faulty_clang(tmp_path, clang, FAULTS["hangs"][0]), "--route", "channel"]
    options += [*support.QUICK, *support.iterations(2), "--gin_param", "Schedule.compile_timeout=5"]
    summary = cli_json("train", small_corpus, "--out", tmp_path / "run", *options)
    assert summary["iterations"] == 2
    assert [fault["module"] for fault in summary["set_aside"]] == ["one.c.o"]
    assert not survivors(tmp_path)


def test_too_many_failures_stop_the_job(clang, small_corpus, tmp_path, cli):
    faulty = faulty_clang(tmp_path, clang, FAULTS["crashes"][0], "*.c.o.bc*")
    error = cli("evaluate", small_corpus, "--clang", faulty, "--route", "channel", status=1).err
    assert "2 of 4 modules failed" in error
    assert "crashed" in error


def test_no_compiler_outlives_a_kill(clang, small_corpus, tmp_path):
    faulty = faulty_clang(tmp_path, clang, FAULTS["hangs"][0])
    with subprocess.Popen(
        [*support.COMMAND, "evaluate", small_corpus, "--clang", faulty, "--route", "channel"]
    ) as child:
        support.wait_until(lambda: (tmp_path / "pids").exists() and survivors(tmp_path))
        child.kill()
    support.wait_until(lambda: not survivors(tmp_path), seconds=10)


def test_a_killed_run_resumes_is_locked_and_exports_on_ctrl_c(small_corpus, tmp_path, cli):
    words = ["train", str(small_corpus), "--out", str(tmp_path), *support.QUICK, "--json"]
    words += support.GROUPS_ONLY
    with subprocess.Popen([*support.COMMAND, *words]) as child:
        support.wait_until((tmp_path / "labels/000002.parquet").exists)
        assert "another compiler-opt is writing" in cli(*words, status=2).err
        child.kill()
    done = len(list((tmp_path / "labels").glob("0*.parquet")))
    with subprocess.Popen(
        [*support.COMMAND, *words], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as child:
        support.wait_until((tmp_path / f"labels/{done + 1:06}.parquet").exists)
        child.send_signal(signal.SIGINT)
        out, err = child.communicate(timeout=120)
    assert child.returncode == 0, err
    assert "Resuming after iteration" in err
    assert json.loads(out)["interrupted"]
    assert json.loads(out)["beats_heuristic"]
    assert (tmp_path / "saved_policy/saved_model.pb").exists()


def test_a_full_disk_corrupts_nothing(small_corpus, tmp_path, cli, cli_json):
    words = ["train", str(small_corpus), "--out", str(tmp_path), *FAST]
    cli(*words, *support.iterations(1))
    checkpoint = (tmp_path / "checkpoint.npz").read_bytes()
    # A limit on file size fails a write part of the way through, as a full disk does.
    script = (
        "import resource, sys; from compiler_opt.cli import main; "
        f"resource.setrlimit(resource.RLIMIT_FSIZE, ({len(checkpoint) * 3 // 4},) * 2); "
        "sys.exit(main.main())"
    )
    env = {**os.environ, "PYTHONDONTWRITEBYTECODE": "1"}
    full = subprocess.run(
        [sys.executable, "-c", script, *words, *support.iterations(2)],
        capture_output=True,
        text=True,
        env=env,
    )
    assert full.returncode == 1
    assert "free space" in full.stderr
    assert "Traceback" not in full.stderr
    assert (tmp_path / "checkpoint.npz").read_bytes() == checkpoint
    assert cli_json(*words, *support.iterations(2))["iterations"] == 2


def test_one_huge_module_is_left_out_of_the_iterations(small_sources, tmp_path, cli):
    sources = support.write(tmp_path / "src", {"huge.c": support.small_source("huge", 150)})
    limit = ["--gin_param", "Schedule.max_module_megabytes=0.08", "--gin_file", "bc.gin"]
    outcome = cli("train", sources, small_sources, "--out", tmp_path / "run", *FAST, *limit)
    assert "Leaving out 1 modules" in outcome.err
    assert ["All", "5"] in [line.split()[:2] for line in outcome.out.splitlines()]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("command", ["evaluate", "explain", "tune --out {}/tuned.json"])
def test_an_interrupt_ends_the_running_compiles_and_leaves_no_scratch(
    command, stop, clang, small_corpus, tmp_path
):
    faulty, scratch = faulty_clang(tmp_path, clang, FAULTS["hangs"][0]), tmp_path / "scratch"
    scratch.mkdir()
    words = [*command.format(tmp_path).split(), small_corpus, "--clang", faulty]
    with subprocess.Popen(
        [*support.COMMAND, *words], env={**os.environ, "TMPDIR": str(scratch)}
    ) as child:
        support.wait_until(lambda: (tmp_path / "pids").exists() and survivors(tmp_path))
        child.send_signal(stop)
        assert child.wait(60)  # The compile would hang for ten minutes.
    assert not survivors(tmp_path)
    assert not list(scratch.iterdir())
