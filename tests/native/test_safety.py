"""The rules that bind every policy. Each has a control, which shows that the policy does act."""

import dataclasses
import re

import pytest

from compiler_opt.advisor import advice, deploy, routes
from compiler_opt.binary import elf, frames
from compiler_opt.policy import location, model, policy_file, tuning
from tests import support

ALWAYS, NEVER = model.constant(True), model.constant(False)
ARM = "--target=thumbv7m-none-eabi"

# Clang inlines `put` and `low`, and not `large`.
HELPERS = """
extern volatile int g[64];
int sink(int);
static inline int low(int b) { return b >> 8; }
static inline void put(volatile int *p, int b) { p[0] = b; p[1] = low(b); }
static int large(int x) { return sink(x) + sink(x + 1) + sink(x + 2) + sink(x + 3) + sink(4); }
#define BODY { put(g + x, x); put(g, sink(x)); return large(x) + large(-x) + large(x * x); }
"""


@pytest.fixture
def build(clang, tmp_path):
    """Returns a function that runs clang on a source, with a policy or none, for its output."""

    def run(source, policy, *flags, name="a.c", out="a.out", clang=clang):
        words = [support.write(tmp_path, {name: source}) / name, "-c"] if source else []
        if policy:
            policy_file.save(
                tmp_path / "policy.json", support.with_plain_link(policy, source or "")
            )
            library = deploy.deploy(clang, tmp_path / "policy.json")
            words += [deploy.compile_flag(library) if source else deploy.link_flag(library)]
        done = support.run(clang.path, "-Oz", *words, *flags, "-o", out, cwd=tmp_path)
        run.remarks = done.stderr
        return (tmp_path / out).read_bytes()

    return run


def changes(build, source, *flags, policies=(ALWAYS, NEVER), **options):
    stock = build(source, None, *flags, **options)
    return any(build(source, policy, *flags, **options) != stock for policy in policies)


def chain(inner, prelude=""):
    """Returns a source in which a constant passes through two helpers on its way to `inner`."""
    return f"""
        extern volatile int g[64];
        {prelude}
        static inline int twice(int k) {{ return 2 * k; }}
        static inline void inner(int k, char *p) {{ {inner} }}
        static inline void outer(int k, char *p) {{ inner(twice(k), p); }}
        void use(char *);
        void f(void) {{ char b[8]; outer(1, b); use(b); }}
        void h(void) {{ char b[12]; outer(2, b); use(b); }}
    """


@pytest.mark.parametrize(
    "source",
    [
        chain('__asm__ volatile("svc %0" :: "i"(k));'),
        chain("g[0] = __builtin_constant_p(k);"),
        chain("g[0] = k + __builtin_object_size(p, 0);"),
        chain("if (k == 3) bad(k); g[0] = k;", 'void bad(int) __attribute__((error("no")));'),
        chain("if (k == 2) g[0] = 1; else if (k == 4) g[1] = 2; else bad();", "void bad(void);"),
        chain("if (k & 1) absent(k, p); g[0] = k;", "void absent(int, char *);"),
        chain(
            "if (k & 1) start(k, p); g[0] = k;",
            "void absent(int, char *);"
            "static __attribute__((noinline)) void start(int k, char *p) { absent(k, p); }",
        ),
    ],
    ids=["asm", "constant_p", "object_size", "error", "assertion", "absent", "absent below"],
)
def test_constants_reach_the_code_that_needs_them(source, build, each_clang):
    assert b"inner" not in build(source, None, ARM, clang=each_clang)
    assert not changes(build, source, ARM, clang=each_clang)


def test_a_chain_that_needs_no_constant_is_the_policys(build):
    assert changes(build, chain("g[0] = k;"), ARM)


@pytest.mark.parametrize(
    "mark", ['section(".ramfunc")', 'section(".text.fast")', "interrupt", "hot", "used"]
)
def test_a_marked_function_and_its_helpers_are_clangs(mark, build):
    source = HELPERS + "void other(int x) { put(g, x); }"
    source += f"__attribute__(({mark})) void f(void) {{ put(g + g[9], g[8]); }}"
    assert changes(build, source, ARM) == (mark == "used")


@pytest.mark.parametrize(
    "callee",
    [
        '__attribute__((section(".ramfunc"))) int work(int x) { return large(x) + large(-x); }',
        'static int work(int x) { __asm__ volatile("my_label: nop"); return sink(x) * sink(-x); }',
        'int early __attribute__((section(".init.data")));'
        "static int work(int x) { return sink(early) * sink(-x) * sink(x); }",
        "static int work(int x) { return sink((int)__builtin_return_address(0)) * sink(-x); }",
    ],
    ids=["code", "label", "data", "return address"],
)
def test_what_has_its_own_place_is_not_copied(callee, build):
    source = HELPERS + callee + "int f(int x) { return work(x) + work(x + 1) + work(x * 7); }"
    assert not changes(build, source, ARM, policies=[ALWAYS])


@pytest.mark.parametrize("lto", [[], ["-flto=thin"], ["-flto"]])
def test_a_c99_inline_function_needs_no_definition(lto, build):
    source = """
        volatile int g[64];
        inline int low(int b) { return b >> 8; }
        inline void put(volatile int *p, int b) { p[0] = b; p[1] = low(b); }
        int main(int n, char **words) { put(g + n, n); put(g, n + 1); }
    """
    build(source, NEVER, *lto, out="a.o")
    assert build("", NEVER, "a.o", "-fuse-ld=lld", *lto).startswith(elf.MAGIC)


@pytest.mark.parametrize("level", ["-O1", "-O2", "-O3"])
def test_code_built_for_speed_is_clangs(level, build):
    source = HELPERS + "int f(int x) BODY __attribute__((cold)) int c(int x) BODY"
    assert not changes(build, source, level)
    assert not changes(build, source, level, "-flto=thin")
    for_speed = dataclasses.replace(NEVER, origin=model.Origin(level="speed"))
    assert changes(build, source, level, policies=[for_speed])
    assert not changes(build, source, "-Oz", policies=[for_speed])


@pytest.mark.parametrize("level", ["-O2", "-Os"])
def test_the_channel_leaves_code_built_for_speed_alone(level, build, clang, tmp_path):
    stock = build(HELPERS + "int f(int x) BODY", None, level)
    command = [str(clang.path), level, "-c", str(tmp_path / "a.c"), "-o", str(tmp_path / "b.o")]
    routes.open_route(clang, "channel").compile(command, advice.Request(NEVER), 60)
    assert ((tmp_path / "b.o").read_bytes() == stock) == (level == "-O2")


def code_of(image, name):
    """Returns the size of a function in a linked file."""
    return next(symbol.size for symbol in elf.File(image).symbols() if symbol.name == name)


@pytest.mark.parametrize("lto", ["-flto=thin", "-flto"])
@pytest.mark.parametrize("how", ["level", "file", "function"])
def test_the_link_step_tells_code_apart(lto, how, build, each_clang):
    exclude = {
        "level": model.Exclusions(),
        "file": model.Exclusions(files=("crypto/*.c",)),
        "function": model.Exclusions(functions=("ke?t",)),
    }[how]
    level = "-O2" if how == "level" else "-Oz"
    recursive = "static int odd(int); static int even(int x) { return x ? odd(sink(x)) : 1; }"
    recursive += "static int odd(int x) { return x ? even(sink(x)) + 1 : 0; }"
    kept = HELPERS + recursive + "int kept(int x) { if (x > 9) return even(x); BODY }"

    def sizes(policy):
        build(kept, policy, lto, level, "-fPIC", name="crypto/k.c", out="k.o", clang=each_clang)
        build(HELPERS + "int free(int x) BODY", policy, lto, "-fPIC", out="f.o", clang=each_clang)
        words = ["k.o", "f.o", lto, "-shared", "-nostdlib", "-fuse-ld=lld"]
        image = build("", policy, *words, clang=each_clang)
        return code_of(image, "kept"), code_of(image, "free")

    stock, ours = sizes(None), sizes(dataclasses.replace(ALWAYS, exclude=exclude))
    assert ours[0] == stock[0]
    assert ours[1] > stock[1]


@pytest.mark.parametrize(("pattern", "is_kept"), [("aes::*", 1), ("_ZN3aes*", 1), ("aes", 0)])
def test_a_pattern_matches_a_symbol_or_a_qualified_name(pattern, is_kept, build):
    policy = dataclasses.replace(ALWAYS, exclude=model.Exclusions((pattern,)))
    source = HELPERS + "namespace aes { int round(int x) BODY }"
    assert changes(build, source, policies=[policy], name="a.cpp") != is_kept


def test_a_call_that_a_profile_shows_to_be_hot_is_clangs(build, tmp_path):
    source = """int sink(int);
        int work(int x) { return sink(x) + 1; }
        int f(int x) {
          if (sink(x) > 0)
            return work(x) * 3;
          return work(-x) * 5;
        }
    """
    support.write(tmp_path, {"a.prof": "f:200001:100000\n 1: 100000\n 2: 100000\n 3: 1\n"})
    build(source, NEVER, "-g", "-fprofile-sample-use=a.prof", "-Rpass=inl", "-Rpass-missed=inl")
    assert "compiler-opt's rule for hot code" in build.remarks
    build(source, NEVER, "-g", "-Rpass-missed=inline")
    assert build.remarks.count("compiler-opt's policy") == 2


def frame_sizes(build, source, policy, *flags):
    build(
        source,
        policy,
        *flags,
        "-fstack-size-section",
        "-fPIC",
        "-fno-semantic-interposition",
        out="a.o",
    )
    target = [flag for flag in flags if flag.startswith(("--target", "-flto"))]
    link = ["-Wl,-shared", "-shared", "-nostdlib", "-fuse-ld=lld", "-Wl,-mllvm,-stack-size-section"]
    return frames.by_name(build("", None, "a.o", *target, *link))


BUFFER = """
void use(char *);
static void complain(void) { char line[SIZE]; use(line); use(line + 1); use(line + 2); }
void other(void) { complain(); }
"""


@pytest.mark.parametrize(
    "source",
    [
        "int item(int x) { if (x) return item(x - 1) * item(x / 2); complain(); return 3; }",
        "int list(int); int item(int x) { complain(); return x ? list(x - 1) * 3 : 1; }"
        "__attribute__((noinline)) int list(int x) { return item(x) + item(x / 2); }",
        # Clang itself inlines `wrap`, whose frame it expects to be small.
        "static void wrap(void) { complain(); use(0); }"
        "int item(int x) { wrap(); return x ? item(x - 1) * item(x / 2) : 1; }",
    ],
    ids=["direct", "mutual", "through a helper"],
)
def test_no_large_frame_moves_into_recursion(source, build):
    for lto in ("-fno-lto", "-flto=thin"):
        found = frame_sizes(build, BUFFER + source, ALWAYS, "-DSIZE=800", lto)
        assert found["item"] < 100 < found["other"]


@pytest.mark.parametrize(
    ("size", "target", "grows"), [(200, [], True), (300, [], False), (200, [ARM], False)]
)
def test_the_guard_on_frames_binds_overrides_too(size, target, grows, build):
    guard = policy_file.load(location.shipped("llvm")).guard
    overrides = {tuning.every_call("complain@a.c"): tuning.Override(True)}
    policy = model.Policy(guard=guard, tuning=tuning.Tuning({}, overrides))
    source = BUFFER + "void top(void) { complain(); use(0); }"
    assert (frame_sizes(build, source, policy, f"-DSIZE={size}", *target)["top"] > 99) == grows


@pytest.mark.parametrize("limit", [1024, 4096])
def test_the_builds_own_frame_limit_holds(limit, build):
    source = BUFFER + "void top(void) { char own[600]; use(own); complain(); use(own); }"
    flags = ["-DSIZE=900", "-Werror", f"-Wframe-larger-than={limit}"]
    assert (frame_sizes(build, source, ALWAYS, *flags)["top"] > 1024) == (limit == 4096)


def test_a_caller_with_thousands_of_calls_is_handed_to_clang(build):
    calls = "".join(f"put(g + x, sink({number}));" for number in range(1200))
    build(HELPERS + f"void f(int x) {{ {calls} }}", ALWAYS, "-Rpass=inline", "-emit-llvm")
    deciders = re.findall(r"'put' inlined into 'f' (by compiler-opt|with)", build.remarks)
    assert len(deciders) == 1200
    assert 0 < deciders.count("by compiler-opt") < 600


def test_remarks_are_in_words(build):
    forced = "static inline __attribute__((always_inline)) int one(int x) { return sink(x); }"
    source = HELPERS + forced + "int f(int x) { one(x); BODY }"
    for policy in (ALWAYS, NEVER):
        build(source, policy, "-Rpass=inline", "-Rpass-missed=inline")
        assert "compiler-opt's policy" in build.remarks
        assert "inline-ml" not in build.remarks


def test_calls_that_a_rule_answers_are_not_in_the_trace(clang, tmp_path):
    source = HELPERS + '__attribute__((section(".ram"))) void f(int x) { put(g, x); put(g, 1); }'
    path = support.write(tmp_path, {"a.c": source + "int h(int x) BODY"}) / "a.c"
    command = [str(clang.path), "-Oz", "-c", str(path), "-o", f"{path}.o"]
    request = advice.Request(NEVER, {tuning.every_call("put@a.c"): False})
    trace = routes.open_route(clang, "plugin").compile(command, request, 60)
    assert {site.callee for site in trace.sites} == {"large@a.c"}
    assert "put" not in elf.read(path.with_suffix(".c.o").read_bytes()).functions


@pytest.mark.parametrize("name", ["heuristic", "shipped", "always"])
def test_a_traced_build_is_the_deployed_one(name, build, clang, tmp_path):
    # The link step inlines `complain`, if the compile step has not forbidden that.
    source = """void use(char *);
        void complain(void) { char line[800]; use(line); use(line + 1); use(line + 2); }
        int item(int x) { if (x) return item(x - 1) * item(x / 2); complain(); return 3; }
        __attribute__((visibility("default"))) int top(int x) { return item(x) + 1; }
    """
    policy = support.POLICIES.get(name) or policy_file.load(location.shipped("extended"))
    flags = ["-flto", "-fPIC", "-fvisibility=hidden"]
    build(source, policy, *flags, out="deployed.o")
    command = [str(clang.path), "-Oz", *flags, "-c", str(tmp_path / "a.c")]
    command += ["-o", str(tmp_path / "traced.o")]
    routes.open_route(clang, "plugin").compile(command, advice.Request(policy), 60)
    link = ["-flto", "-shared", "-nostdlib", "-fuse-ld=lld"]
    assert build("", None, "traced.o", *link) == build("", None, "deployed.o", *link)


def test_errno_is_no_assertion_for_the_linker(build):
    source = "int *error(void); static void fail(int k) { if (k == 2) *error() = 1; }"
    assert changes(build, source + "void f(int x) { fail(x); fail(x + 1); fail(x * x); }")
