"""What holds for every command."""

import signal
import subprocess

from tests import support


def test_a_cancelled_job_ends_as_an_interrupted_one_does(tmp_path):
    # No real clang hangs on demand.
    clang = support.write(tmp_path, {"clang": f"#!/bin/sh\necho $$ > {tmp_path}/pid\nsleep 60\n"})
    (clang / "clang").chmod(0o755)
    command = [*support.COMMAND, "flags", "--clang", clang / "clang"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as child:
        pid = tmp_path / "pid"
        support.wait_until(lambda: pid.exists() and pid.read_text())
        child.send_signal(signal.SIGTERM)
        assert child.communicate(timeout=20)[1] == "compiler-opt: interrupted.\n"
    assert child.returncode == 130
    assert not support.is_running(int(pid.read_text()))
