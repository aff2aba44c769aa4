"""Options for a whole build: `tune` finds them, and every way into a build applies them."""

import shlex

import pytest

from compiler_opt.policy import model, options, policy_file
from tests import support
from tests.builds import projects

M0 = f"--target=thumbv6m-none-eabi -Oz {projects.SECTIONS}"
# Each file has its own copy of `twin`, and the text of one ends in that of the other.
PACKED = """
    struct __attribute__((packed)) P { char tag; unsigned long long a, b; unsigned c; };
    int put(const char *);
    __attribute__((noinline)) static int twin(int x) { return put("the end") * 33 + x; }
    int NAME_same(struct P *p, struct P *q) { return p->a == q->a && p->b != q->b; }
    void NAME_copy(struct P *p, struct P *q) { p->a = q->b; p->b = q->a; p->c = q->c; }
    int NAME_sum(struct P *p) { p->a += p->b; p->c *= 3; return twin(put("NAME is the end")); }
"""
FILES = {
    **{f"{name}.c": PACKED.replace("NAME", name) for name in "ab"},
    "main.c": "int put(const char *s) { return *(volatile char *)s; }\n"
    "int a_same(), a_copy(), a_sum(), b_same(), b_copy(), b_sum();\n"
    "void *const _start[] = {a_same, a_copy, a_sum, b_same, b_copy, b_sum};\n",
}


def build(folder, cc, ld):
    rules = f"rule cc\n command = {cc} -c $in -o $out\nrule ld\n command = {ld} $in -o $out\n"
    rules += "".join(f"build {name}.o: cc {name}\n" for name in FILES)
    support.write(folder, {**FILES, "build.ninja": f"{rules}build fw: ld a.c.o b.c.o main.c.o\n"})
    support.run("ninja", "-C", folder)
    return support.loaded(folder / "fw")


def saved(path, *chosen, **fields):
    policy = model.Policy(options=options.Options(chosen), **fields)
    policy_file.save(path, policy)
    return path


@pytest.mark.parametrize("lto", ["", "-flto", "-flto=thin"])
def test_a_clean_build_gets_the_options_that_tune_found(lto, tmp_path, cli, cli_json):
    cc, ld, out = f"clang-22 {M0} {lto}", "ld.lld-22 --gc-sections", tmp_path / "p.json"
    stock = build(tmp_path / "stock", cc, ld)
    result = cli_json("tune", tmp_path / "stock", "--out", out, "--compiles", 40)
    assert {"-Wl,-O2", "share-unaligned-64"} <= set(result["options"])
    flag, link = (cli("flags", "--policy", out, *more).out.strip() for more in ([], ["--ld"]))
    assert build(tmp_path / "ours", f"{cc} {flag}", f"{ld} {link}") == result["policy"]["linked"]
    again = cli_json("evaluate", tmp_path / "ours", "--policy", out, "--no_advice")
    assert (again["baseline"]["linked"], again["policy"]) == (stock, result["policy"])


def test_the_links_own_options_stand(tmp_path, cli_json):
    build(tmp_path, f"clang-22 {M0}", "ld.lld-22 --gc-sections -O0 --icf=none")
    result = cli_json("tune", tmp_path, "--out", tmp_path / "p.json", "--compiles", 30)
    assert result["options"]
    assert not options.for_lld(result["options"])


def test_the_launcher_gives_options_only_to_lld(tmp_path):
    policy = saved(tmp_path / "p.json", "-Wl,-O2", "-Wl,--icf=safe")
    cc = shlex.join([*support.COMMAND, "cc", "--policy", str(policy), "--", "clang-22"])
    link = f"{M0} -fuse-ld=lld -nostdlib -Wl,--gc-sections"
    direct = build(tmp_path / "a", f"clang-22 {M0}", f"clang-22 {link} -Wl,-O2,--icf=safe")
    assert build(tmp_path / "b", f"clang-22 {M0}", f"{cc} {link}") == direct
    assert build(tmp_path / "c", f"clang-22 {M0}", f"clang-22 {link}") > direct
    build(tmp_path / "d", "clang-22 -Oz", f"{cc} -fuse-ld=bfd -nostdlib -no-pie")


@pytest.mark.parametrize(
    ("level", "fields", "acts"),
    [
        ("-Oz", {}, True),
        ("-O2", {}, False),
        ("-Oz", {"exclude": model.Exclusions(files=("a.c",))}, False),
        ("-Oz", {"exclude": model.Exclusions(functions=("a_*",))}, False),
    ],
)
def test_options_spare_what_is_left_to_clang(level, fields, acts, each_clang, tmp_path, cli):
    cases = "".join(f"case {n}: put({n} + s); break; " for n in range(5))
    switch = f"void a_pick(int x, char *s) {{ switch (x) {{ {cases} }} put(s); }}"
    switch = switch.replace("put(3 + s)", "twin(3)").replace("put(1 + s)", "*s = 1")
    source = support.write(tmp_path, {"a.c": FILES["a.c"] + switch}) / "a.c"
    command = [each_clang.path, *M0.split(), level, "-S", source, "-o", "-"]
    stock = support.run(*command).stdout
    for word in ("share-unaligned-32", "-min-jump-table-entries=6"):
        policy = saved(tmp_path / "p.json", word, **fields)
        flag = cli("flags", "--policy", policy, "--clang", each_clang.path).out.strip()
        assert (support.run(*command, flag).stdout != stock) == acts, word


def test_shared_accesses_compute_the_same(tmp_path, cli, need):
    need("qemu-system-arm")
    main = """
        int put(const char *s) { return 0; }
        static unsigned char bytes[48];
        void reset(void) {
          struct P *volatile p = (void *)bytes, *volatile q = (void *)(bytes + 22);
          unsigned sum = 0;
          for (int n = 0; n < 48; n++) ((volatile char *)bytes)[n] = n * 37;
          for (int n = 0; n < 3; n++) {
            sum = sum * 3 + a_same(p, q), a_sum(p), a_copy(n ? p : (void *)(bytes + 24), q);
            p->a = q->a;
          }
          static char text[52];
          for (int n = 0; n < 48; n++) text[n] = 'A' + (bytes[n] + sum) % 32;
          __asm volatile("movs r0, #4; mov r1, %0; bkpt 0xab; movs r0, #24; mov r1, %1; bkpt 0xab"
                         :: "r"(text), "r"(0x20026) : "r0", "r1", "memory");
        }
        __attribute__((section(".v"), used)) void *const vectors[] = {(void *)0x20002000, reset};
    """
    script = "ENTRY(reset) SECTIONS { .text 0 : { KEEP(*(.v)) *(.text* .rodata*) }\n"
    script += ".bss 0x20000000 : { *(.bss*) } /DISCARD/ : { *(.ARM.exidx*) } }"
    source = FILES["a.c"].replace("int a_", "__attribute__((noinline)) int a_")
    source = source.replace("void a_", "__attribute__((noinline)) void a_")
    support.write(tmp_path, {"a.c": source + main, "a.ld": script})
    policy = saved(tmp_path / "p.json", "share-unaligned-64", "share-unaligned-32")
    printed, link = [], ["-fno-strict-aliasing", "-fuse-ld=lld", "-nostdlib", "-Ta.ld"]
    for flag in ("-w", cli("flags", "--policy", policy).out.strip()):
        support.run("clang-22", *M0.split(), flag, *link, "a.c", cwd=tmp_path)
        board = "-M microbit -nographic -nic none -semihosting -kernel a.out".split()
        printed.append(support.run("qemu-system-arm", *board, cwd=tmp_path).stderr)
    assert printed[0] == printed[1] and len(printed[0]) == 48
    image = (tmp_path / "a.out").read_bytes()
    for job in ("load64", "store64", "copy64", "differ64", "load32", "store32", "copy32"):
        assert f"__compiler_opt_{job}".encode() in image


def test_llvm_has_every_switch_and_no_function_chooses_it_too(clang):
    switches = [w for w in options.WORDS if w.startswith("-") and not options.for_lld([w])]
    words = [word for switch in switches for word in ("-mllvm", switch)]
    support.run(clang.path, *words, "-xc", "-c", "/dev/null", "-o", "/dev/null")
    per_function = (support.ROOT / "compiler_opt/native/passes/Choices.def").read_text()
    for setting in options.SETTINGS:
        name = setting.words[0][1:].partition("=")[0]
        assert (f'"{name}"' in per_function) == setting.is_for_thin, name


def test_a_policy_cannot_pass_other_options(tmp_path, cli):
    path = saved(tmp_path / "p.json", "-Wl,-O2")
    path.write_text(path.read_text().replace("-Wl,-O2", "-Wl,--icf=all"))
    assert "'-Wl,--icf=all' is no option" in cli("flags", "--policy", path, status=2).err
