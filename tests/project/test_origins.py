"""However objects travel from their compiles to the link, both sizes are those of real builds."""

import os
import shutil
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from compiler_opt.builds import session
from compiler_opt.policy import model
from compiler_opt.project import artifacts, libraries, tasks
from tests import support

# Each takes NAME.o, which has been compiled, to an input of the link.
ROUTES = {
    "partial": ("ld -r partial.o -o part.o && objcopy -R .comment part.o", "part.o"),
    "edited": ("objcopy --redefine-sym edited_c0=other edited.o new.o", "new.o"),
    "detour": ("objcopy -R .eh_frame detour.o tmp && mv tmp detour.o", "detour.o"),
    "copied": ("mkdir -p d && cp copied.o d && mv d/copied.o d/moved.o", "d/moved.o"),
    "deleted": ("ar rcs d.a spare.o && ar d d.a spare.o && ar rs d.a deleted.o", "d.a"),
    "replaced": (
        "mkdir x && cp spare.o x/replaced.o && ar r r.a x/*.o && ar r r.a replaced.o",
        "r.a",
    ),
    "unpacked": (
        "ar qc u.a unpacked.o && mkdir t && (cd t && ar x ../u.a && mv *.o lt1-u.o)"
        " && ar qc libu.a t/* && rm -r t",
        "-L. -lu",
    ),
    "merged": (
        "ar qc m.a merged.o && "
        "printf 'create all.a\\naddlib m.a\\naddlib vendor.a\\nsave\\n' | ar -M",
        "all.a",
    ),
    "stripped": ("ar qc s.a stripped.o && strip -g -R .comment s.a", "s.a"),
    "thin": ("ar qcT d/t.a thin.o && ranlib d/t.a", "d/t.a"),
    "scripted": ('echo "INPUT(\\"$PWD/scripted.o\\")" > input.ld', "input.ld"),
}


def test_every_route_from_a_compile_to_the_link(tmp_path, policies, cli, cli_json, need):
    calls = " + ".join(f"{name}_a0(n)" for name in ROUTES)
    files = {
        f"{name}.c": support.small_source(name, 1).replace(f"{name}_sink", "sink")
        for name in ROUTES
    }
    files["spare.c"] = "const int spare[500] = {1}; int deleted_a0, replaced_a0;"
    files["main.c"] = f"int {'(int), '.join(f'{n}_a0' for n in ROUTES)}(int), sink(int);\n"
    files["main.c"] += f"int main(int n, char **v) {{ return {calls}; }}"
    lines = [
        "clang-22 -Oz $POLICY -c *.c",
        *(line for line, _ in ROUTES.values()),
        f"clang-22 -fuse-ld=lld main.o {' '.join(word for _, word in ROUTES.values())} -o app.tmp",
        "mv app.tmp app",
    ]
    stock = support.write(tmp_path / "stock", {**files, "build.sh": "\n".join(lines)})
    vendor = "echo 'int sink(int x) { return x; }' | clang-22 -xc -c - -o v.o && ar qc vendor.a v.o"
    support.run("sh", "-c", f"{vendor} && rm v.o", cwd=stock)
    ours = shutil.copytree(stock, tmp_path / "ours")
    support.run(need("bear"), "intercept", "--", "sh", "-e", "build.sh", cwd=stock)
    flag = cli("flags", "--policy", policies["always"]).out.strip()
    support.run("sh", "-e", "build.sh", cwd=ours, env={**os.environ, "POLICY": flag})
    real, before = (
        [support.loaded(folder / "app") for folder in (stock, ours)],
        support.snapshot(stock),
    )

    assert cli_json("corpus", stock, "--out", tmp_path / "corpus")["modules"] == len(ROUTES) + 1
    assert support.snapshot(stock) == before
    shutil.rmtree(stock)
    result = cli_json(
        "evaluate", tmp_path / "corpus", "--policy", policies["always"], "--no_advice"
    )
    assert [result["baseline"]["linked"], result["policy"]["linked"]] == real
    assert real[0] != real[1]


NAMES = st.lists(
    st.sampled_from(["a.o", "b.o", "x/a.o", "x/c.o"]), min_size=1, max_size=3, unique=True
)


@settings(derandomize=True, deadline=None, max_examples=12)
@given(NAMES, st.lists(st.tuples(st.sampled_from("rd"), NAMES), max_size=3))
def test_a_library_is_planned_as_the_archiver_makes_it(clang, tmp_path_factory, first, later):
    folder = tmp_path_factory.mktemp("library")
    support.write(folder, {name: name for name in ["a.o", "b.o", "x/a.o", "x/c.o"]})
    # Archivers differ over two files of one name in one edit.
    runs = [
        ("qc", first),
        *((how, list({Path(n).name: n for n in ns}.values())) for how, ns in later),
    ]
    history = [tasks.Task(folder, ("ar", letters, "l.a", *names)) for letters, names in runs]
    for task in history:
        support.run(clang.home / "llvm-ar", *task.words[1:], cwd=folder)
    real = [f"{folder}/{content.decode()}" for _, content in libraries.read(folder / "l.a")]
    assert libraries.planned(history).members == tuple(dict.fromkeys(real))


def ninja(folder, files, *edges):
    """Writes a build whose edges are `output: inputs = command`."""
    text = "rule run\n  command = $line\n"
    for edge in edges:
        ends, line = edge.split(" = ")
        text += f"build {ends.replace(':', ': run', 1)}\n  line = {line}\n"
    return support.write(folder, {**files, "build.ninja": text})


FILES = {
    "a.c": support.small_source("a", 1),
    "main.c": "int a_a0(int); int a_sink(int x) { return x; }\nint main(void) { return a_a0(1); }",
}
COMPILES = [f"{n}.o: {n}.c = clang-22 -Oz -fPIC -c {n}.c -o {n}.o" for n in ("a", "main")]


def test_a_library_that_is_not_built_yet_is_built_for_the_link(tmp_path, cli_json, need):
    link = "clang-22 -fuse-ld=lld"
    build = ninja(
        tmp_path / "build",
        {**FILES, "b.c": "int b;"},
        *COMPILES,
        f"libb.so: b.c = {link} -Oz -fPIC -shared b.c -o libb.so",
        f"liba.so: a.o libb.so = {link} -shared a.o libb.so -o liba.so",
        f"app: main.o liba.so = {link} main.o -L. -la -o app",
    )
    every = cli_json("evaluate", build, "--no_advice")
    one = cli_json("evaluate", build, "--no_advice", "--artifact", "app")
    assert not (build / "liba.so").exists()
    support.run(need("ninja"), "-j1", cwd=build)
    real = [support.loaded(build / name) for name in ("app", "liba.so", "libb.so")]
    assert (one["modules"], one["baseline"]["linked"]) == (1, real[0])
    assert (every["modules"], every["baseline"]["linked"]) == (3, sum(real))


def test_a_partial_link_under_lto_gets_the_policy(tmp_path, policies, cli, cli_json, need):
    def build(name, compiling="", linking=""):
        folder = ninja(
            tmp_path / name,
            FILES,
            *(edge.replace("-Oz", f"-Oz -flto {compiling}") for edge in COMPILES),
            f"all.o: a.o main.o = clang-22 -fuse-ld=lld -flto {linking} -r a.o main.o -o all.o",
            "app: all.o = clang-22 -fuse-ld=lld all.o -o app",
        )
        support.run(need("ninja"), "-j1", cwd=folder)
        return folder

    flags = [
        cli("flags", "--policy", policies["always"], *more).out.strip() for more in ([], ["--link"])
    ]
    stock, ours = build("stock"), build("ours", *flags)
    result = cli_json("evaluate", stock, "--policy", policies["always"], "--no_advice")
    assert result["baseline"]["linked"] == support.loaded(stock / "app")
    assert 0 < result["baseline"]["objects"] <= support.loaded(stock / "all.o")
    assert (
        result["policy"]["linked"] == support.loaded(ours / "app") != support.loaded(stock / "app")
    )


@pytest.mark.parametrize(
    ("edges", "cause"),
    [
        (["app: a.o main.o = sh link.sh app a.o main.o"], "it is linked by sh"),
        (
            ["all.o: a.o = sh merge.sh", "app: all.o main.o = clang-22 all.o main.o -o app"],
            "puts the code of a.c into",
        ),
    ],
)
def test_a_link_that_cannot_be_run_again_is_refused(edges, cause, tmp_path, cli, cli_json, need):
    scripts = {"link.sh": 'out=$1; shift; clang-22 "$@" -o $out', "merge.sh": "ld -r a.o -o all.o"}
    build = ninja(tmp_path / "build", FILES | scripts, *COMPILES, *edges)
    support.run(need("ninja"), "-j1", cwd=build)
    error = cli("evaluate", build, status=2).err
    assert cause in error
    assert "--link_command" in error
    given = cli_json("evaluate", build, "--link_command", "clang-22 {objects} -o {output}")
    assert (given["modules"], given["baseline"]["linked"]) == (2, support.loaded(build / "app"))


@pytest.mark.parametrize("damage", ["int broken(", None])
def test_a_source_that_gives_no_module_is_not_linked_from_an_old_object(
    damage, tmp_path, cli, need
):
    build = ninja(tmp_path, FILES, *COMPILES, "app: a.o main.o = clang-22 a.o main.o -o app")
    support.run(need("ninja"), "-j1", cwd=build)
    (build / "a.c").write_text(damage) if damage else (build / "a.c").unlink()
    assert f"{build}/a.c: " in cli("evaluate", build, status=2).err


def test_a_link_of_nothing_but_an_unbuilt_library_is_not_left_to_the_model(tmp_path, cli):
    edges = ["all.a: a.o main.o = sh merge.sh", "app: all.a = clang-22 all.a -o app"]
    build = ninja(tmp_path, FILES, *COMPILES, *edges)
    assert (
        f"all.a has not been built; run `ninja -C {build}`" in cli("evaluate", build, status=2).err
    )


def test_a_flag_that_bitcode_loses_is_refused_only_where_it_matters(tmp_path, cli):
    flags = "--target=thumbv7m-none-eabi -mthread-model single -Oz -nostdlib -fuse-ld=lld"
    edge = f"fw.elf: a.c = clang-22 {flags} a.c -o fw.elf"
    words = ["corpus", tmp_path / "build", "--out", tmp_path / "corpus"]
    ninja(tmp_path / "build", {"a.c": "int n; void _start(void) { n++; }"}, edge)
    cli(*words)
    ninja(tmp_path / "build", {"a.c": "_Atomic int n; void _start(void) { n++; }"}, edge)
    assert "--cflags='-mthread-model posix'" in cli(*words, status=2).err
    cli(*words, "--cflags=-mthread-model posix")


def test_the_objects_of_a_thinlto_link_for_webassembly_are_found(tmp_path, cli_json, clang):
    cc = "clang-22 --target=wasm32 -Oz -flto=thin"
    link = f"{cc} -nostdlib -Wl,--no-entry,--export-all o/main.o l/a.a -o app.wasm"
    edges = [f"o/{n}.o: {n}.c = {cc} -c {n}.c -o o/{n}.o" for n in ("a", "main")]
    edges += [
        f"l/a.a: o/a.o = {clang.home}/llvm-ar qc l/a.a o/a.o",
        f"app.wasm: o/main.o l/a.a = {link} -Wl,--save-temps",
    ]
    build = ninja(tmp_path, FILES, *edges)
    support.run("ninja", "-j1", cwd=build)
    made = list(build.rglob("app.wasm.lto*.o"))
    rows = map(str.split, support.run(clang.home / "llvm-size", "-A", *made).stdout.splitlines())
    real = sum(int(row[1]) for row in rows if row[:1] in (["CODE"], ["DATA"]))
    assert len(made) == 2
    assert cli_json("evaluate", build, "--no_advice")["baseline"]["objects"] == pytest.approx(
        real, abs=4
    )


@pytest.mark.parametrize("option", ["--just-symbols=boot.elf", "-R boot.elf", "-Rboot.elf"])
def test_an_image_whose_symbols_a_link_takes_is_an_input_and_ships(option, tmp_path):
    edges = [
        "boot.elf: a.o = ld a.o -o boot.elf",
        f"app: main.o boot.elf = ld main.o {option} -R /opt -o app",
    ]
    boot, app = artifacts.read(ninja(tmp_path, FILES, *COMPILES, *edges)).artifacts
    assert (app.inputs, boot.role) == ((f"{tmp_path}/main.o", boot.file), "")
    assert "/opt" in app.link.words


@pytest.mark.parametrize(
    ("task", "vouches", "placed"),
    [
        ("ld.lld -r a.o -o ram.o", True, ("a.c",)),
        ("objcopy --rename-section .text=.ramtext a.o b.o", True, ("a.c",)),
        ("objcopy --weaken a.o b.o", False, ()),
        ("ld.lld -r --wrap=a_b0 a.o -o b.o", True, ()),
    ],
)
def test_a_policy_knows_what_the_tasks_before_a_link_do(task, vouches, placed, tmp_path, clang):
    script = """
        MEMORY { rom : ORIGIN = 0, LENGTH = 8K  ram : ORIGIN = 0x10000, LENGTH = 8K }
        SECTIONS { .fast : { *ram.o(.text*) *(.ramtext) } > ram  .text : { *(.text*) } > rom }
    """
    made, lld = task.split()[-1], str(clang.lld())
    edges = [
        f"{made}: a.o = {task}",
        f"app: {made} = ld.lld -T app.ld -e main main.o {made} -o app",
    ]
    edges = [edge.replace("ld.lld", lld) for edge in edges]
    build = ninja(tmp_path, {**FILES, "app.ld": script}, *COMPILES, *edges)
    with session.start(session.Setup([build])) as builder:
        facts = builder.for_link(model.HEURISTIC).link
    assert (bool(facts.not_redirected), facts.placed_files) == (vouches, placed)
    assert facts.redirected == ("a_b0",) * ("--wrap" in task)
