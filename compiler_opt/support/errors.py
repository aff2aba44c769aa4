"""The errors that the command line reports in a sentence, without a traceback."""

import sys


class Error(Exception):
    """A job failed. The message names the cause and, where there is one, the cure."""

    exit_status = 1


class InputError(Error):
    """A wrong call, or a file that is not what it should be."""

    exit_status = 2


class ToolchainError(Error):
    """A program or library that the job needs is missing or does not work."""


class CommandError(Error):
    """A compile or a link failed, crashed or ran out of time.

    Attributes:
        reason: The cause, in one line.
        command: A shell command that shows the failure again.
        stderr: All that the program wrote to standard error.
    """

    def __init__(self, reason: str, command: str = "", stderr: str = "") -> None:
        super().__init__(reason, command, stderr)
        self.reason = reason
        self.command = command
        self.stderr = stderr

    def __str__(self) -> str:
        return f"{self.reason}\n  to reproduce: {self.command}" if self.command else self.reason


def no_tensorflow() -> ToolchainError:
    """Returns the error for a Python in which nothing can be learned or exported."""
    return ToolchainError(
        "Learning and export need TF-Agents, which runs only on Python 3.10 and 3.11, and is not "
        f"installed in this Python {sys.version_info.major}.{sys.version_info.minor}. In a "
        "checkout of compiler-opt, run: uv tool install --python 3.11 ."
    )
