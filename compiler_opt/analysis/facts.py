"""Asking LLVM for a module's functions, calls, block frequencies and trip counts."""

import dataclasses
import json
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from compiler_opt.advisor import deploy
from compiler_opt.analysis import module_features, thresholds
from compiler_opt.corpus import bitcode
from compiler_opt.native import plugins
from compiler_opt.support import errors, storage
from compiler_opt.toolchain import llvm, process

SYMBOLIC = -1


class Loop(NamedTuple):
    """A loop: the position of its parent or -1, and its trip count, `SYMBOLIC` or 0 if unknown."""

    parent: int
    trips: int


class Block(NamedTuple):
    """A basic block.

    Attributes:
        size: Its instructions, without debug ones.
        frequency: How often it runs for each call of its function.
        loop: The position of its innermost loop, or -1.
        callees: The position in the module of the target of each direct call.
    """

    size: int
    frequency: float
    loop: int
    callees: list[int]


class Function(NamedTuple):
    """A function; a declaration has no blocks.

    Attributes:
        name: Its symbol.
        marks: Of kernel, local, exported, escapes, noinline, alwaysinline, inlinehint, cold and
            stackcall, those that hold.
        loops: Outer ones first.
        blocks: Its body.
    """

    name: str
    marks: frozenset[str]
    loops: list[Loop]
    blocks: list[Block]


class Module(NamedTuple):
    """The name of a module's source, and its functions."""

    source: str
    functions: list[Function]


@dataclasses.dataclass(frozen=True)
class Input:
    """A module, and how to read it.

    Attributes:
        clang: The clang to use.
        path: Source or IR.
        language: As for clang's `-x`.
        flags: For a source.
        is_raw: Whether it is a front end's output, whose locals are first moved into registers.
    """

    clang: llvm.Clang
    path: Path
    language: str
    flags: tuple[str, ...] = ()
    is_raw: bool = False

    def read(self, settings: thresholds.Estimator) -> Module:
        """Returns the facts; loops and block frequencies, which take time, only if they count."""
        wanted = {"loops": settings.loop_counts, "frequencies": settings.needs_frequencies}
        source, *rows = map(json.loads, self._ask(wanted).splitlines())
        functions = [
            Function(name, frozenset(marks), [Loop(*x) for x in nest], [Block(*x) for x in blocks])
            for name, marks, nest, blocks in rows
        ]
        return Module(source, functions)

    def write_marked(self, output: Path, noinline: Iterable[int], forced: Iterable[int]) -> None:
        """Writes the module, as text if `output` ends in .ll, with those functions marked."""
        marks = {"noinline": list(noinline), "alwaysinline": list(forced)}
        storage.write(output, self._ask({**marks, "as_text": output.suffix == ".ll"}))

    def _ask(self, request: Mapping[str, object]) -> bytes:
        plugin = plugins.plugin(self.clang, "facts")
        with tempfile.TemporaryDirectory(prefix="compiler-opt-") as scratch:
            module, question, answer = (Path(scratch, name) for name in ("in.bc", "ask", "answer"))
            if self.language == "ir":
                module = self.path.absolute()
            else:  # At -O0 every function would be `noinline`; at any level, nothing may run yet.
                flags = ["-Oz", *self.flags, "-Xclang", "-disable-llvm-passes"]
                clang = str(self.clang.path)
                module.write_bytes(
                    module_features.bitcode(self.path, self.language, flags=flags, clang=clang)
                )
            promote = self.is_raw or self.language != "ir"
            question.write_text(json.dumps({**request, "output": str(answer), "promote": promote}))
            command = bitcode.converter(self.clang.path, module, deploy.compile_flag(plugin))
            try:
                process.run(
                    [*command, "-c", "-o", Path(scratch, "out.bc")],
                    env={"COMPILER_OPT_REQUEST": str(question)},
                )
            except errors.CommandError as error:
                raise module_features.OptError(
                    f"{self.path}: LLVM cannot read it: {error.reason}"
                ) from None
            return answer.read_bytes()
