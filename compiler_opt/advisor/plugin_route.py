"""The plugin route: clang evaluates the policy itself, and writes down what it decided."""

import dataclasses
import json
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

import numpy as np

from compiler_opt import errors
from compiler_opt.advisor import base
from compiler_opt.policy import file as policy_file
from compiler_opt.policy import model
from compiler_opt.toolchain import process

_KEY_COLUMNS = 4  # Caller, callee, occurrence and answer; see plugin/Trace.h.


@dataclasses.dataclass(frozen=True)
class PluginAdvisor:
    """An `Advisor` that loads the plugin at `library`."""

    feature_set: ClassVar[str] = "extended"
    library: Path

    def compile(self, command: Sequence[str], request: base.Request, timeout: float) -> base.Trace:
        """See `Advisor.compile`."""
        if not isinstance(request.policy, model.Policy):
            raise errors.InputError(
                "The plugin runs only compiler-opt's own policies. Use --route channel."
            )
        with tempfile.TemporaryDirectory(prefix="compiler-opt-") as scratch:
            request_path, trace_path = Path(scratch, "request.json"), Path(scratch, "trace")
            overrides = [{**site._asdict(), "inline": v} for site, v in request.overrides.items()]
            message = {
                "policy": policy_file.to_json(request.policy),
                "overrides": overrides,
                "seed": request.seed,
                "trace": str(trace_path),
            }
            request_path.write_text(json.dumps(message))
            process.run(
                [*command, f"-fpass-plugin={self.library}"],
                env={"COMPILER_OPT_REQUEST": str(request_path)},
                timeout=timeout,
            )
            if not trace_path.exists():
                return base.NO_DECISIONS  # The inliner never ran, as at -O0.
            try:
                return _parse(trace_path.read_bytes())
            except (ValueError, IndexError):
                raise errors.CommandError("the plugin's trace is cut off") from None


def _parse(data: bytes) -> base.Trace:
    line, _, body = data.partition(b"\n")
    header = json.loads(line)
    names, functions = tuple(header["features"]), header["functions"]
    rows = np.frombuffer(body, np.int64).reshape(-1, _KEY_COLUMNS + len(names))
    sites = [base.Site(functions[a], functions[b], n) for a, b, n in rows[:, :3].tolist()]
    return base.Trace(sites, model.Observations(names, rows[:, _KEY_COLUMNS:]), rows[:, 3] != 0)
