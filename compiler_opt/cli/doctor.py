"""`compiler-opt doctor`."""

import argparse
import dataclasses

from compiler_opt.advisor import doctor
from compiler_opt.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declares the command's arguments."""
    options.add_clang(parser)
    options.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    """Reports each check. Fails if no policy could be evaluated on this machine."""
    checks = doctor.examine(arguments.clang)
    can = doctor.abilities(checks)
    lines = [f"{'ok' if c.ok else 'MISSING':8}{c.name:12}{c.detail}" for c in checks]
    lines += ["", f"Commands that work here: {', '.join(can) or 'none'}."]
    value = {"checks": [dataclasses.asdict(check) for check in checks], "commands": can}
    options.report(arguments, value, lines)
    return 0 if "evaluate" in can else 1
