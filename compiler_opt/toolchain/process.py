"""Child processes that have a deadline and do not outlive us."""

import contextlib
import functools
import os
import shlex
import shutil
import signal
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO

from compiler_opt.support import errors, parallel

DEFAULT_TIMEOUT = 600.0

Command = Sequence[str | Path]


@functools.cache
def _tether() -> list[str]:
    """Returns a prefix that has the kernel kill a child when we die, even by `kill -9`.

    Asking for that from Python needs `preexec_fn`, which is unsafe beside threads.
    """
    prefix = [shutil.which("setpriv") or "setpriv", "--pdeathsig", "KILL"]
    try:
        subprocess.run([*prefix, "true"], check=True, capture_output=True, timeout=30)
    except (OSError, subprocess.SubprocessError):
        return []
    return prefix


def quote(command: Command, cwd: Path | None = None) -> str:
    """Returns `command` as a user would type it."""
    line = shlex.join(map(str, command))
    return f"cd {shlex.quote(str(cwd))} && {line}" if cwd else line


@contextlib.contextmanager
def start(
    command: Command,
    *,
    stdout: int | IO[bytes] | None,
    stderr: int | IO[bytes] | None,
    stdin: int | None = subprocess.DEVNULL,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
) -> Iterator[subprocess.Popen[bytes]]:
    """Starts `command`, with `env` added; on leaving, kills and reaps what is left of it."""
    try:
        child = subprocess.Popen(
            [*_tether(), *map(str, command)],
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
            cwd=cwd,
            env={**os.environ, **env} if env else None,
            start_new_session=True,  # Ctrl-C is for us to handle; it is not a failed compile.
        )
    except (OSError, ValueError) as error:
        raise errors.CommandError(f"cannot run {command[0]}: {error}") from None

    def kill() -> None:
        if child.returncode is None:
            with contextlib.suppress(ProcessLookupError):  # Its own thread has just reaped it.
                os.killpg(child.pid, signal.SIGKILL)

    with child:
        try:
            with parallel.stoppable(kill):
                yield child
        finally:
            kill()


def failure(
    command: Command, status: int, stderr: bytes, cwd: Path | None = None
) -> errors.CommandError:
    """Describes a command that ended with a nonzero `status`."""
    text = stderr.decode(errors="replace")
    lines = text.strip().splitlines()
    name = Path(command[0]).name
    if status < 0:
        reason = f"{name} crashed ({signal.strsignal(-status)})"
    else:
        fallback = lines[-1] if lines else f"{name} exited with status {status}"
        reason = next((line for line in lines if "error: " in line.lower()), fallback)
    return errors.CommandError(reason, quote(command, cwd), text)


def timed_out(command: Command, timeout: float, cwd: Path | None = None) -> errors.CommandError:
    """Describes a command that was killed at its deadline."""
    reason = f"{Path(command[0]).name} did not finish in {timeout:.0f} s"
    return errors.CommandError(reason, quote(command, cwd))


def run(
    command: Command,
    *,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    timeout: float = DEFAULT_TIMEOUT,
) -> subprocess.CompletedProcess[str]:
    """Runs `command` to a successful end, or raises `CommandError`."""
    with start(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, cwd=cwd, env=env) as child:
        try:
            stdout, stderr = child.communicate(timeout=timeout)
        except subprocess.TimeoutExpired:
            raise timed_out(command, timeout, cwd) from None
    if child.returncode:
        raise failure(command, child.returncode, stderr, cwd)
    return subprocess.CompletedProcess(command, 0, os.fsdecode(stdout), os.fsdecode(stderr))
