"""What `tune` expects of a flip, against what a real link shows."""

import numpy as np
import pytest

from compiler_opt.oracle import link_probes
from compiler_opt.policy import model, tuning
from compiler_opt.tune import choosing, forecast
from tests import support

BODY = " + ".join(f"sink(x + {n})" for n in range(8))
HEADER = f"int sink(int);\ninline int once(int x) {{ return {BODY}; }}\n"
HEADER += f"inline int everywhere(int x) {{ return {BODY} + 1; }}\n"


@pytest.mark.parametrize(("callee", "wins"), [("_Z4oncei", True), ("_Z10everywherei", False)])
def test_it_sees_the_calls_of_other_modules(callee, wins, clang, tmp_path):
    files = {
        f"{i}.cpp": f"{HEADER}int f{i}(int x) {{ return everywhere(x) ^ {i}; }}" for i in (1, 2, 3)
    }
    files["1.cpp"] += "\nint g(int x) { return once(x) * x; }"
    corpus = support.extract(support.write(tmp_path / "src", files), tmp_path / "corpus")
    build, flipped = support.probing(clang, corpus)
    decisions = link_probes.Decisions(build)
    flip = decisions.flip(tuning.every_call(callee), True)
    saving = forecast.Forecast(decisions).saving(flip)
    measured = build.sizes.linked - flipped([flip]).sizes.linked
    assert (saving.mean > 0) == (measured > 0) == wins
    assert abs(saving.mean - measured) < saving.deviation


def test_a_ruinous_flip_is_never_probed(clang, tmp_path):
    calls = " + ".join(f"everywhere(x * {n})" for n in range(100))
    source = f"{HEADER}int f(int x) {{ return {calls}; }}\nint g(int x) {{ return once(x) * x; }}"
    sources = support.write(tmp_path / "src", {"a.cpp": source})
    build, _ = support.probing(clang, support.extract(sources, tmp_path / "corpus"))
    decisions = link_probes.Decisions(build)
    flips = choosing.Chooser(np.random.default_rng(0)).propose(
        decisions, model.HEURISTIC, decisions.rows(build.episodes), 1e9, 200
    )
    assert tuning.every_call("_Z4oncei") in flips[0].answers
    assert max(len(flip.decisions) for flip in flips) < 100


@pytest.mark.parametrize(
    ("mean", "worth"), [(100.0, 100.0), (0.0, 3.989), (-100.0, 0.0)], ids=["sure", "even", "lost"]
)
def test_a_try_is_worth_only_its_upside(mean, worth):
    assert forecast.Saving(mean, 10.0).worth == pytest.approx(worth, abs=1e-3)
