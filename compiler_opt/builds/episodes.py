"""Episodes: one module, compiled once."""

import dataclasses
import os
import tempfile
from collections.abc import Mapping
from pathlib import Path

from compiler_opt.advisor import advice
from compiler_opt.binary import objects, readers
from compiler_opt.builds import link_jobs, memory
from compiler_opt.corpus import store
from compiler_opt.policy import model
from compiler_opt.support import errors, storage
from compiler_opt.toolchain import llvm, process


@dataclasses.dataclass(frozen=True, eq=False)
class Episode:
    """A compile's decisions and the object that they led to."""

    module: store.Module
    trace: advice.Trace
    data: bytes
    contents: objects.Contents


@dataclasses.dataclass(frozen=True)
class Compiler:
    """Compiles modules, and runs links.

    Attributes:
        clang: Does the work.
        advisor: Answers its questions.
        timeout: The seconds that a compile may take.
        kept_in: A folder that keeps compiles from one use to the next.
    """

    clang: llvm.Clang
    advisor: advice.Advisor
    timeout: float = process.DEFAULT_TIMEOUT
    kept_in: Path | None = None

    def run(self, module: store.Module, request: advice.Request | None) -> Episode:
        """Compiles a module as requested; for None, with clang untouched and no trace."""
        key = self._key(module, request)
        if self.kept_in and key and (kept := memory.recall(self.kept_in, key)):
            return _episode(module, *kept)
        episode = self.compile(module, request)
        if self.kept_in and key:
            memory.keep(self.kept_in, key, (episode.trace, episode.data))
        return episode

    @property
    def key(self) -> str:
        """A name that changes with all but the module and the request."""
        return f"{memory.compiler_key(self.clang)} {self.advisor.route} {self.advisor.measures}"

    def _key(self, module: store.Module, request: advice.Request | None) -> str | None:
        """Names a compile that is worth keeping. Of a probe, the label store keeps the result."""
        policy = request.policy if request else None
        if not self.kept_in or (policy and request != advice.Request(policy)):
            return None
        answers = memory.policy_key(policy) if isinstance(policy, model.Policy) else ""
        is_ours = answers or not policy
        return storage.digest(self.key, memory.module_key(module), answers) if is_ours else None

    def compile(self, module: store.Module, request: advice.Request | None) -> Episode:
        """As `run`, but always runs clang."""
        with tempfile.TemporaryDirectory(prefix="compiler-opt-") as scratch:
            output = Path(scratch, "module.o")
            command = module.command(self.clang.path, output)
            try:
                if request:
                    trace = self.advisor.compile(command, request, self.timeout)
                else:
                    trace = advice.NO_DECISIONS
                    process.run(command, timeout=self.timeout)
                if request and request.asks:
                    return Episode(module, trace, b"", objects.Contents(0, {}, {}))
                return _episode(module, trace, output.read_bytes() if output.exists() else b"")
            except errors.CommandError as error:
                # The scratch files will be gone, so name a command that needs none.
                again = process.quote(module.command(self.clang.path, Path(os.devnull)))
                raise errors.CommandError(error.reason, again, error.stderr) from None

    def link(self, job: link_jobs.Job, request: advice.Request | None) -> link_jobs.Output:
        """Links. An LTO link follows `request`; for None, the heuristic."""
        return link_jobs.run(job, self.clang, self.advisor, request)


def named(contents: objects.Contents, names: Mapping[str, str], file: str) -> objects.Contents:
    """Returns `contents` with its functions renamed by `names`; other static ones, by `file`."""
    functions = {
        names.get(symbol) or (f"{symbol}@{file}" if function.is_local else symbol): function
        for symbol, function in contents.functions.items()
    }
    return dataclasses.replace(contents, functions=functions)


def _episode(module: store.Module, trace: advice.Trace, data: bytes) -> Episode:
    if not data:
        raise errors.CommandError("clang reported success, but wrote no object")
    try:
        contents = readers.read(data)
    except ValueError as error:
        raise errors.CommandError(f"clang's output is {error}") from None
    if trace.sites and not contents.size and module.lto == "none":
        raise errors.CommandError("clang reported success, but the object is empty")
    return Episode(module, trace, data, named(contents, trace.names, module.name))
