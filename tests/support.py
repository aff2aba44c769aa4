"""Small projects and helpers that the tests share."""

import dataclasses
import math
import os
import re
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

import compiler_opt.corpus.extract
from compiler_opt.advisor import advice, routes
from compiler_opt.builds import building, episodes, linking
from compiler_opt.collect import rewards
from compiler_opt.corpus import store
from compiler_opt.inlining import features
from compiler_opt.oracle import flipping, pricing, sharing
from compiler_opt.policy import model, tuning
from compiler_opt.support import parallel
from compiler_opt.toolchain import llvm

ROOT = Path(__file__).parent.parent
REFERENCE_DATA = Path(os.environ.get("COMPILER_OPT_REFERENCE_DATA", ROOT.parent / "shared/data"))
# What is learned must not rest on a lucky seed. Set this to try another.
SEED = int(os.environ.get("COMPILER_OPT_TEST_SEED", 0))
COMMAND = [sys.executable, "-m", "compiler_opt"]
QUICK = [
    *("--gin_param", "Training.warm_start='heuristic'"),
    *("--gin_param", "Cloning.steps=200"),
    *("--gin_param", "PPO.batches=100"),
    *("--gin_param", "PPO.averaging=20"),
]
# In `small_source`, inlining pays only for all calls at once, and a single flip says the opposite.
GROUPS_ONLY = ["--gin_param", "ProbeCredit.group_fraction=1.0"]
# Only the plugin can run such a policy, which spares a test the export.
NO_EXPORT = ["--gin_param", "Architecture.features='extended'"]


def params(*bindings):
    return [word for binding in bindings for word in ("--gin_param", binding)]


def iterations(count):
    return params(f"Schedule.iterations={count}")


def draw(builder, policy, by, modules=None, seed=0):
    """Compiles an iteration's modules, ready for a reward to measure them."""
    greedy, ledger = builder.compile(modules or builder.corpus.modules, policy), sharing.Ledger()
    for episode in greedy:
        ledger.record(episode)
    random = np.random.default_rng(seed)
    return rewards.Draw(pricing.Oracle(builder), by, policy, greedy, ledger, random, math.inf)


def random_network(names, seed=0, hidden=8):
    random = np.random.default_rng(seed)
    shapes = [(len(names), hidden), (hidden, 1)]
    layers = tuple((random.normal(size=s).astype("f4"), np.zeros(s[1], "f4")) for s in shapes)
    ones = np.ones(len(names), "f4")
    return model.Network(tuple(names), ones, ones / 2, layers)


POLICIES = {
    "always": model.constant(True),
    "never": model.constant(False),
    "heuristic": model.HEURISTIC,
    "random": model.Policy(
        random_network(features.names(), seed=1), model.Guard(max_callee_cost=100)
    ),
}


def with_plain_link(policy, source):
    """Returns a policy that knows that the link redirects no function of a C source."""
    facts = model.LinkFacts(not_redirected=tuning.checksums(re.findall(r"\w+", source)))
    return dataclasses.replace(policy, link=facts)


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def small_source(prefix, count=4):
    """C with a known better answer: inline each `small`, and no `large`."""
    lines = ["int sink(int);"]
    for i in range(count):
        calls = " + ".join(f"sink(x + {7 * i + n})" for n in range(12))
        lines += [
            f"static int small{i}(int x) {{ return sink(x * {i + 3}) + sink({i}); }}",
            f"static int large{i}(int x) {{ return {calls}; }}",
            f"int {prefix}_a{i}(int x) {{ return small{i}(x); }}",
            f"int {prefix}_b{i}(int x) {{ return small{i}(x + 1) + 2; }}",
            f"int {prefix}_c{i}(int x) {{ return large{i}(x) + large{i}(x * x) + large{i}(-x); }}",
        ]
    return "\n".join(lines).replace("sink", f"{prefix}_sink") + "\n"


def write_small_project(folder):
    return write(
        folder, {f"{name}.c": small_source(name) for name in ("one", "two", "three", "four")}
    )


_TEMPLATES = """
int sink(int);
struct Guard { ~Guard(); };
template <int N> struct Box {
  int value;
  int get(int x) const { return sink(value * N + x) + sink(N); }
  bool operator<(const Box &other) const { return get(1) < other.get(2); }
};
template <class T> inline const T &least(const T &a, const T &b) { return b < a ? b : a; }
inline int shared(int x) { return sink(x * 3) + sink(1); }
"""


def write_template_project(folder):
    """C++ whose modules share inline functions. No one module can gain by inlining `shared`."""
    files = {"box.h": _TEMPLATES}
    for number, name in enumerate(("left", "right"), 2):
        files[f"{name}.cpp"] = (
            '#include "box.h"\n'
            f"static int helper(int x) {{ Guard guard; return sink(x ^ {number}) + sink(x); }}\n"
            f"int {name}_shared(int x) {{ return shared(x) + {number}; }}\n"
            f"int {name}_box(Box<2> a, Box<2> b) {{ return least(a, b).get({number}); }}\n"
            f"int {name}_own(Box<{number + 5}> a) "
            f"{{ return helper(a.get(1)) + helper(a.value); }}\n"
        )
    return write(folder, files)


def extract(sources, out, *cflags, clang=None):
    options = compiler_opt.corpus.extract.Options(cflags=cflags)
    executor = parallel.LocalExecutor()
    compiler_opt.corpus.extract.extract([sources], out, clang or llvm.find(), executor, options)
    return out


def compiler(clang, route="plugin"):
    return episodes.Compiler(clang, routes.open_route(clang, route))


def probing(clang, corpus):
    """Returns a corpus as the heuristic builds it, and a function that builds it with flips."""
    builder = building.Builder(store.load(corpus), compiler(clang), parallel.LocalExecutor())
    (linker,) = builder.link(
        builder.compile(builder.corpus.modules, model.HEURISTIC), model.HEURISTIC
    )

    def flipped(flips):
        asked = advice.Request(model.HEURISTIC, flipping.overrides(flips))
        change = linking.Change(linker, linker.first, list(linker.first.episodes), asked)
        return builder.rebuild([change])[0]

    return linker.first, flipped


def run(*command, **options):
    done = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, timeout=300, **options
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def loaded(path):
    """Returns `text + data` of a linked file, as llvm-size has it."""
    text, data = run(llvm.find().home / "llvm-size", path).stdout.splitlines()[1].split()[:2]
    return int(text) + int(data)
