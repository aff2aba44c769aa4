"""The engine's answers, compound moves and pins, against real builds."""

import numpy as np
import pytest

from compiler_opt.advisor import advice
from compiler_opt.builds import building, linking
from compiler_opt.corpus import store
from compiler_opt.oracle import flipping, link_probes, means, pricing, situations
from compiler_opt.policy import model, tuning
from compiler_opt.support import parallel
from compiler_opt.tune import moves, pinning
from tests import support

NEVER = support.POLICIES["never"]
# The object on the stack goes only once its maker and its user are both inlined.
TOGETHER = """
int sink(int);
struct Box { int mode, a, b, c, d; };
void make(struct Box *box, int x) { *box = (struct Box){0, x, x + 1, x * 3, x ^ 5}; sink(1); }
int use(struct Box *box) {
  sink(7);
  return box->mode ? sink(box->b) * sink(box->c) * sink(box->d) * sink(9) : box->a;
}
int both(int x) { struct Box box; make(&box, x); return use(&box); }
"""


class Project:
    def __init__(self, clang, corpus, policy):
        self.policy = policy
        compiler, executor = support.compiler(clang), parallel.LocalExecutor()
        self.builder = building.Builder(store.load(corpus), compiler, executor)
        (self.linker,) = self.builder.link(
            self.builder.compile(self.builder.corpus.modules, policy), policy
        )
        self.build = self.linker.first
        self.found = link_probes.Decisions(self.build)

    def simple(self):
        rows = range(len(self.found.sites))
        return list(moves.simple(self.found, self.policy, rows, lambda _: None, False))

    def measured(self, flips):
        here = situations.InBuild(self.linker, self.build, self.policy)
        answers = pricing.Oracle(self.builder).ask({here: flips}, ["engine"], means.Allowance(1e9))
        return {flip: growth.bytes for (flip,), growth in answers.effects.items()}

    def built(self, overrides):
        request = advice.Request(self.policy, overrides)
        change = linking.Change(self.linker, self.build, list(self.build.episodes), request)
        return self.builder.rebuild([change])[0]

    def linked(self, flip):
        return self.built(flipping.overrides([flip])).sizes.linked - self.build.sizes.linked


@pytest.mark.parametrize("start", ["never", "always"])
@pytest.mark.parametrize("lto", ["-fno-lto", "-flto"])
def test_the_engine_foretells_the_link(each_clang, lto, start, tmp_path):
    # LLVM stops asking once a module has doubled, so this one holds some more code.
    ballast = f"void ballast(void) {{ {'a_sink(1); ' * 200}}}\n"
    sources = support.write(tmp_path / "src", {"a.c": support.small_source("a", 1) + ballast})
    corpus = support.extract(sources, tmp_path / "corpus", lto, clang=each_clang)
    project = Project(each_clang, corpus, support.POLICIES[start])
    flips = [move.flip for move in project.simple() if not any(k.caller for k in move.flip.answers)]
    measured = project.measured(flips)
    assert len(measured) == 2
    for flip, growth in measured.items():
        # Under LTO the engine inlines in the link step what the flip inlines in the compile.
        assert growth == pytest.approx(project.linked(flip), abs=8, rel=0.3 * (lto == "-flto"))


def test_the_engine_counts_a_shared_body_once(clang, template_corpus):
    project = Project(clang, template_corpus, NEVER)
    flip = project.found.flip(tuning.every_call("_Z6sharedi"), True)
    linked = project.linked(flip)
    assert linked < -8
    assert project.measured([flip])[flip] == pytest.approx(linked, abs=8)


def test_a_compound_move_is_measured_as_a_whole(clang, tmp_path):
    corpus = support.extract(support.write(tmp_path / "src", {"a.c": TOGETHER}), tmp_path / "c")
    project = Project(clang, corpus, support.with_plain_link(NEVER, TOGETHER))
    simple = project.simple()
    pairs = [move.flip for move in moves.compound(simple, np.random.default_rng(0))]
    (pair,) = pairs
    assert {key.callee for key in pair.answers} == {"make", "use"}
    measured = project.measured([pair, *(move.flip for move in simple)])
    assert measured[pair] == pytest.approx(project.linked(pair), abs=8)
    assert measured[pair] < sum(measured[move.flip] for move in simple) - 16


def test_pins_alone_change_nothing(clang, template_corpus):
    project = Project(clang, template_corpus, model.HEURISTIC)
    flips = [move.flip for move in project.simple()[:2]]
    pins = pinning.pins(project.build.traces, tuning.Tuning({}), flips)
    assert pins
    assert project.built(pins).sizes == project.build.sizes
