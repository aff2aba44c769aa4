"""The host's end of LLVM's interactive channel: two FIFOs to one running compiler."""

import contextlib
import json
import os
import select
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO

import numpy as np

from compiler_opt.policy import model
from compiler_opt.support import errors
from compiler_opt.toolchain import process

_POLL_SECONDS = 0.02
_MAX_LINE_BYTES = 1 << 20


class Channel:
    """Reads a compiler's questions and writes our answers. Every wait has a deadline."""

    def __init__(
        self, child: subprocess.Popen[bytes], questions: int, answers: int, timeout: float
    ) -> None:
        self._child = child
        self._questions = questions
        self._answers = answers
        self._timeout = timeout
        self._deadline = time.monotonic() + timeout
        self._poller = select.poll()
        self._poller.register(questions, select.POLLIN)
        self._buffer = bytearray()
        self._names: tuple[str, ...] = ()

    def next(self) -> model.Observations | None:
        """Returns the features of the next decision, or None once the compiler has ended."""
        while (line := self._line()) is not None:
            try:
                message = json.loads(line)
                if "features" in message:  # Sent anew by each advisor that clang creates.
                    self._names = _scalar_names(message["features"])
                if "observation" not in message:
                    continue
            except (ValueError, KeyError, TypeError):
                raise errors.CommandError("clang sent a message that is not understood") from None
            size = 8 * len(self._names)  # Read by length: the bytes may hold newlines.
            while len(self._buffer) <= size:
                if not self._fill():
                    raise errors.CommandError("clang closed the channel in the middle of a tensor")
            values = np.frombuffer(bytes(self._buffer[:size]), np.int64)
            del self._buffer[: size + 1]
            return model.Observations(self._names, values[np.newaxis])
        return None

    def answer(self, inline: bool) -> None:
        """Answers the last question."""
        try:
            os.write(self._answers, np.int64(inline).tobytes())
        except BlockingIOError:
            raise errors.CommandError("clang does not read our answers") from None

    def _line(self) -> bytes | None:
        while (end := self._buffer.find(b"\n")) < 0:
            if len(self._buffer) > _MAX_LINE_BYTES:
                raise errors.CommandError("clang sent a message that is not understood")
            if not self._fill():
                if self._buffer:
                    raise errors.CommandError("clang closed the channel in the middle of a line")
                return None
        line = bytes(self._buffer[:end])
        del self._buffer[: end + 1]
        return line

    def _fill(self) -> bool:
        """Waits for more bytes. Returns False if the compiler has ended and none are left."""
        while time.monotonic() < self._deadline:
            has_ended = self._child.poll() is not None
            if self._poller.poll(0 if has_ended else 1000 * _POLL_SECONDS):
                self._buffer += os.read(self._questions, 1 << 16)
                return True
            if has_ended:
                return False
        raise errors.CommandError(f"clang did not finish in {self._timeout:.0f} s")

    @property
    def status(self) -> int:
        """The compiler's exit status, once `next` has returned None."""
        return self._child.returncode


def _scalar_names(specs: list[dict[str, object]]) -> tuple[str, ...]:
    if any(spec["type"] != "int64_t" or spec["shape"] != [1] for spec in specs):
        raise ValueError("a feature is not one int64")
    return tuple(str(spec["name"]) for spec in specs)


@contextlib.contextmanager
def connect(
    command: Sequence[str], timeout: float, output: IO[bytes], include_default: bool = False
) -> Iterator[Channel]:
    """Starts clang with a channel, and kills it on leaving if it still runs.

    Args:
        command: A clang command.
        timeout: Seconds that the whole compile may take.
        output: Gets clang's standard output and error.
        include_default: Whether to ask for the heuristic's answer as a feature.
    """
    with contextlib.ExitStack() as stack:
        base = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="compiler-opt-")), "ml")
        ends = []
        for suffix in (".out", ".in"):
            os.mkfifo(base.with_suffix(suffix))
            # Open for both directions, this neither blocks if clang never opens its end nor lets
            # clang see an end of file, on which it would spin for ever.
            ends.append(os.open(base.with_suffix(suffix), os.O_RDWR | os.O_NONBLOCK))
            stack.callback(os.close, ends[-1])
        options = ["-enable-ml-inliner=release", f"-inliner-interactive-channel-base={base}"]
        options += ["-inliner-interactive-include-default"] if include_default else []
        full = [*command, *(word for option in options for word in ("-mllvm", option))]
        child = stack.enter_context(
            process.start(full, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
        )
        yield Channel(child, ends[0], ends[1], timeout)
