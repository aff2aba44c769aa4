"""Running each product. A self-test raises an error unless the product gives the right answers."""

import dataclasses
import itertools
import json
import random
import re
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from benchmarks.products import systems
from compiler_opt.support import errors
from compiler_opt.toolchain import process

_INPUTS = systems.HERE / "inputs"


@dataclasses.dataclass
class Trial:
    """One run of a self-test.

    Attributes:
        artifact: The built file.
        folder: The build folder.
        sources: The folder of Debian's unpacked source packages.
        scratch: An empty folder to run in.
        count: Whether to count a host program's instructions, which is slow.
        instructions: How many the product ran, where they were counted.
        stack: The most bytes of stack that it used, which only firmware measures.
    """

    artifact: Path
    folder: Path
    sources: Path
    scratch: Path
    count: bool = False
    instructions: int = 0
    stack: int = 0

    def run(self, *command: str | Path, status: int = 0, seconds: float = 300) -> str:
        """Returns what a command prints, if it ends with `status`."""
        with process.start(
            command,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            cwd=self.scratch,
            env={"LD_LIBRARY_PATH": str(self.artifact.parent)},
        ) as child:
            try:
                printed = child.communicate(timeout=seconds)[0].decode(errors="replace")
            except subprocess.TimeoutExpired:
                raise process.timed_out(command, seconds) from None
        self.expect(child.returncode == status, f"status {child.returncode}: {printed[-500:]}")
        return printed

    def run_native(self, *command: str | Path, status: int = 0) -> str:
        """Like `run`, for a program of this machine, whose instructions Valgrind can count."""
        if not self.count:
            return self.run(*command, status=status)
        options = ["--cache-sim=no", "--cachegrind-out-file=counts", "--log-file=valgrind.log"]
        printed = self.run("valgrind", "--tool=cachegrind", *options, *command, status=status)
        self.instructions += int((self.scratch / "counts").read_text().rpartition("summary:")[2])
        return printed

    def expect(self, holds: object, otherwise: str) -> None:
        """Fails the self-test unless `holds`."""
        if not holds:
            raise errors.Error(f"{self.artifact} fails its self-test: {otherwise}")


SelfTest = Callable[[Trial], None]


def firmware(*machine: str) -> SelfTest:
    """Returns the test of an image that checks itself, given the QEMU command for its board."""

    def boot(trial: Trial) -> None:
        options = "-display none -serial none -monitor none -nic none -icount shift=0 -semihosting"
        printed = trial.run(*machine, *options.split(), "-kernel", trial.artifact, seconds=20)
        found = re.findall(r"passed: (\d+) instructions, (\d+) bytes of stack", printed)
        trial.expect(found, printed)
        trial.instructions, trial.stack = map(int, found[0])

    return boot


def micropython(trial: Trial) -> None:
    """Types a script into the board's serial port. It must print what Python itself prints."""
    script = _INPUTS / "script.txt"
    options = "-M netduinoplus2 -display none -monitor none -nic none -serial stdio -kernel"
    command: list[str | Path] = [
        "timeout",
        "20",
        "qemu-system-arm",
        *options.split(),
        trial.artifact,
    ]
    with process.start(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=None
    ) as board:
        keys, screen = board.stdin, board.stdout
        assert keys and screen

        def answer(typed: bytes, prompt: bytes) -> str:
            keys.write(typed)
            keys.flush()
            printed = b""
            while not printed.endswith(prompt):
                trial.expect(more := screen.read(1), f"it stopped after {printed[-500:]!r}")
                printed += more
            return printed.removesuffix(prompt).decode().replace("\r", "")

        answer(b"", b">>> ")
        printed = answer(b"\x05" + script.read_bytes() + b"\x04", b">>> ")  # Its paste mode.
    trial.expect(printed.endswith(trial.run(sys.executable, script)), printed)


def none(trial: Trial) -> None:
    """For an image that nothing here can run."""


def _solve(trial: Trial, clauses: Sequence[Sequence[int]], status: int) -> set[int]:
    variables = max(abs(literal) for clause in clauses for literal in clause)
    lines = [f"p cnf {variables} {len(clauses)}", *(f"{' '.join(map(str, c))} 0" for c in clauses)]
    (trial.scratch / "problem").write_text("\n".join(lines))
    trial.run_native(trial.artifact, "problem", "answer", status=status)
    return set(map(int, (trial.scratch / "answer").read_text().split()[1:]))


def minisat(trial: Trial) -> None:
    """Solves a random problem that has a solution, and proves that 8 pigeons overfill 7 holes."""
    dice = random.Random(0)
    hidden = {dice.choice((-n, n)) for n in range(1, 151)}
    drawn = ([dice.choice((-n, n)) for n in dice.sample(range(1, 151), 3)] for _ in range(750))
    clauses = [clause for clause in drawn if hidden.intersection(clause)]
    answer = _solve(trial, clauses, status=10)
    trial.expect(all(answer.intersection(clause) for clause in clauses), "a clause is false")

    pigeons = [range(first, first + 7) for first in range(1, 57, 7)]
    holes = zip(*pigeons, strict=True)
    alone = [(-a, -b) for hole in holes for a, b in itertools.combinations(hole, 2)]
    _solve(trial, [*pigeons, *alone], status=20)


def sqlite(trial: Trial) -> None:
    """Fills, queries and checks a database file."""
    printed = trial.run_native(trial.artifact, "parts.db", f".read '{_INPUTS / 'queries.sql'}'")
    trial.expect(printed.split() == ["ok"] * 8, printed)


def jsonfmt(trial: Trial) -> None:
    """Formats a document, which Python must read back the same, and refuses a broken one."""
    node = ("node", "--no-warnings", systems.HERE / "jsonfmt/run.mjs", trial.artifact)
    value = {
        f"k{n}": [n, -n / 8, 2**40 + n, 'é"\n😀', None, {"odd": n % 2 == 1}] for n in range(99)
    }
    printed = trial.run(*node, f"/* A comment. */ {json.dumps(value)}")
    trial.expect(json.loads(printed) == value, printed[:500])
    printed = trial.run(*node, "[1,\n 2 3]", status=1)
    trial.expect("Line 2, Column 4" in printed, printed)


def expat(trial: Trial) -> None:
    """Has xmlwf put a UTF-16 document in canonical form, and refuse a broken one."""
    xmlwf = trial.folder / "xmlwf/xmlwf"
    doctype = '<!DOCTYPE l [<!ENTITY e "&#233;"><!ATTLIST i unit CDATA "mm">]>'
    items = "".join(f"<i n='{n}'>&e;<![CDATA[<]]><!-- no --></i>" for n in range(999))
    wanted = "".join(f'<i n="{n}" unit="mm">é&lt;</i>' for n in range(999))
    (trial.scratch / "out").mkdir()
    (trial.scratch / "good.xml").write_text(f"{doctype}<l>{items}</l>", "utf-16")
    trial.run_native(xmlwf, "-d", "out", "good.xml")
    found = (trial.scratch / "out/good.xml").read_text("utf-8")
    trial.expect(found == f"<l>{wanted}</l>", found[:500])
    (trial.scratch / "bad.xml").write_text("<a><b></a>")
    printed = trial.run_native(xmlwf, "bad.xml", status=2)
    trial.expect("1:8: mismatched tag" in printed, printed)


def mujs(trial: Trial) -> None:
    """Has the shell run a script that checks its own results."""
    printed = trial.run_native(trial.artifact.with_name("mujs"), _INPUTS / "script.js")
    trial.expect(printed == "ok\n", printed)


def libpng(trial: Trial) -> None:
    """Has pngtest read an image and write it again, byte for byte."""
    image = trial.sources / "libpng1.6/pngtest.png"
    printed = trial.run_native(trial.artifact.with_name("pngtest"), "--strict", image)
    trial.expect("libpng passes test" in printed, printed)
