"""Episodes: one module, compiled once."""

import dataclasses
import os
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from compiler_opt import errors, parallel
from compiler_opt.advisor import base
from compiler_opt.corpus import store
from compiler_opt.toolchain import clang as clang_lib
from compiler_opt.toolchain import elf, objects, process


@dataclasses.dataclass(frozen=True, eq=False)
class Episode:
    """A compile's decisions and the object that they led to."""

    module: store.Module
    trace: base.Trace
    data: bytes
    contents: objects.Contents


@dataclasses.dataclass(frozen=True)
class Compiler:
    """Compiles modules with a clang and an advisor, each within `timeout` seconds."""

    clang: clang_lib.Clang
    advisor: base.Advisor
    timeout: float = process.DEFAULT_TIMEOUT

    def run(self, module: store.Module, request: base.Request | None) -> Episode:
        """Compiles a module as requested; for None, with clang untouched and no trace."""
        with tempfile.TemporaryDirectory(prefix="compiler-opt-") as scratch:
            output = Path(scratch, "module.o")
            command = module.command(self.clang.path, output)
            try:
                if request:
                    trace = self.advisor.compile(command, request, self.timeout)
                else:
                    trace = base.NO_DECISIONS
                    process.run(command, timeout=self.timeout)
                data = output.read_bytes() if output.exists() else b""
                return Episode(module, trace, data, _read_object(data, trace))
            except errors.CommandError as error:
                # The scratch files will be gone, so name a command that needs none.
                again = process.quote(module.command(self.clang.path, Path(os.devnull)))
                raise errors.CommandError(error.reason, again, error.stderr) from None

    def run_all(
        self,
        executor: parallel.Executor,
        modules: Sequence[store.Module],
        request: base.Request | None,
    ) -> Iterator[tuple[store.Module, Episode | errors.CommandError]]:
        """Compiles many modules, the largest first so that no core waits at the end."""
        ordered = sorted(modules, key=lambda module: -module.work)
        results = executor.map(lambda module: self.run(module, request), ordered)
        return zip(ordered, results, strict=True)


def _read_object(data: bytes, trace: base.Trace) -> objects.Contents:
    if not data:
        raise errors.CommandError("clang reported success, but wrote no object")
    try:
        contents = elf.read(data)
    except ValueError as error:
        raise errors.CommandError(f"clang's output is {error}; only ELF is supported") from None
    if trace.sites and not contents.size:
        raise errors.CommandError("clang reported success, but the object is empty")
    return contents
