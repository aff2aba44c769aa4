"""The plugin route: clang evaluates the policy itself, and writes down what it decided."""

import contextlib
import dataclasses
import functools
import json
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from compiler_opt.advisor import Route, advice, deploy
from compiler_opt.inlining import features
from compiler_opt.native import plugins, sources
from compiler_opt.passes import choices
from compiler_opt.policy import location, model, policy_file, tuning
from compiler_opt.support import errors
from compiler_opt.toolchain import llvm, process

_KEY_COLUMNS = 5  # Caller, callee, place, occurrence and answer; see Trace.h.


@dataclasses.dataclass(frozen=True)
class PluginAdvisor:
    """An `Advisor` that loads a plugin into `clang`, which `measures` or does not."""

    route: ClassVar[Route] = "plugin"
    feature_set: ClassVar[features.FeatureSet] = "extended"
    clang: llvm.Clang
    measures: bool = False
    _built: dict[sources.Plugin, Path] = dataclasses.field(default_factory=dict, compare=False)

    def library(self, request: advice.Request) -> Path:
        """Returns the plugin that can serve a request."""
        name = sources.inliner(self.measures or request.asks)
        if name not in self._built:
            self._built[name] = plugins.plugin(self.clang, name)
        return self._built[name]

    def compile(
        self, command: Sequence[str], request: advice.Request, timeout: float
    ) -> advice.Trace:
        """See `Advisor.compile`."""
        flag = deploy.compile_flag(self.library(request))
        with serving(request) as (env, traces):
            process.run([*command, flag], env=env, timeout=timeout)
        return traces[0] if traces else advice.NO_DECISIONS  # At -O0 the inliner never runs.


@contextlib.contextmanager
def serving(request: advice.Request) -> Iterator[tuple[dict[str, str], list[advice.Trace]]]:
    """Yields the environment in which the plugin follows `request`, and a list for its traces.

    The list is filled on leaving, with a trace for each module that the inliner saw.
    """
    if not isinstance(request.policy, model.Policy):
        raise errors.InputError(
            "The plugin runs only compiler-opt's own policies. Use --route channel."
        )
    with tempfile.TemporaryDirectory(prefix="compiler-opt-") as scratch:
        request_path = Path(scratch, "request.json")
        vocabulary = Path(scratch, location.VOCABULARY_FILE)
        if request.policy.vocabulary:
            vocabulary.write_text(request.policy.vocabulary)
        rest = {
            "overrides": _records(request.overrides),
            "questions": [
                {"overrides": _records(answers), "functions": functions}
                for answers, functions in request.questions
            ],
            "in_binary": request.in_binary,
            "pass_questions": {
                name: {
                    "start": choices.named(start),
                    "tweaks": [
                        {"flips": choices.named(some), "fate": fate} for some, fate in tweaks
                    ],
                }
                for name, (start, tweaks) in request.pass_questions.items()
            },
            "seed": request.seed,
            "traces": scratch,
            "vocabulary": str(vocabulary) if request.policy.vocabulary else "",
        }
        request_path.write_text(f'{{"policy": {_text(request.policy)}, {json.dumps(rest)[1:]}')
        traces: list[advice.Trace] = []
        yield {"COMPILER_OPT_REQUEST": str(request_path)}, traces
        keys = list(request.policy.tuning.overrides) if request.policy.tuning else []
        try:
            paths = sorted(Path(scratch).glob("trace.*"), key=lambda path: int(path.suffix[1:]))
            found = (json.loads(path.read_bytes()) for path in Path(scratch).glob("passes.*"))
            plans = {one["module"]: one for one in found}
            traces += [_parse(path.read_bytes(), keys, plans) for path in paths]
        except (ValueError, IndexError):
            raise errors.CommandError("the plugin's trace is cut off") from None


def _records(answers: Mapping[tuning.Site, bool]) -> list[dict[str, object]]:
    return [{**key._asdict(), "inline": inline} for key, inline in answers.items()]


@functools.lru_cache(maxsize=4)
def _text(policy: model.Policy) -> str:
    return json.dumps(policy_file.to_json(dataclasses.replace(policy, vocabulary="")))


def _parse(data: bytes, overrides: Sequence[tuning.Site], plans: dict[str, Any]) -> advice.Trace:
    line, _, body = data.partition(b"\n")
    header = json.loads(line)
    names, text, at_link = tuple(header["features"]), header["strings"], header["at_link"]
    rows = np.frombuffer(body, np.int64).reshape(-1, _KEY_COLUMNS + len(names))
    keys = rows[:, :4].tolist()
    return advice.Trace(
        sites=[tuning.Site(text[a], text[b], count, at_link) for a, b, _, count in keys],
        observations=model.Observations(names, rows[:, _KEY_COLUMNS:]),
        inlined=rows[:, 4] != 0,
        places=[text[key[2]] for key in keys],
        module=header["module"],
        source=header["source"],
        names={text[symbol]: text[name] for symbol, name, _ in header["functions"]},
        bodies={text[name]: body for _, name, body in header["functions"]},
        applied=[overrides[index] for index in header["applied"]],
        overruling=[overrides[index] for index in header["overruling"]],
        measured=[{n: advice.Rebuilt(*row) for n, row in one.items()} for one in header["sizes"]],
        plans=_plans(plans.pop(header["module"], None), at_link),
    )


def _plans(found: Any, at_link: bool) -> advice.Plans | None:
    """Converts what Chooser.cpp writes."""
    if not found or not found["functions"]:
        return None
    names, bodies, offered, chosen, values, sizes = zip(*found["functions"], strict=True)
    return advice.Plans(
        list(map(tuning.Body, names, bodies)),
        list(offered),
        list(chosen),
        model.Observations(tuple(found["features"]), np.array(values, np.int64)),
        at_link,
        {name: some for name, some in zip(names, sizes, strict=True) if some},
    )
