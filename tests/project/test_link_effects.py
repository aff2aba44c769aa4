"""Reading what a link redirects and places, from its options and scripts."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from compiler_opt.project import link_effects, linker_scripts
from tests import support

FILES = {
    "words.rsp": "-Wl,@inner.rsp",
    "inner.rsp": "--wrap\nf",
    "my.cfg": "-Wl,--wrap=f",
    "set.ld": '/* g = 1; */ "f"=0x100; # h = 2;\n',
    "lib/rom.ld": "SECTIONS { .text : { f = 0x100; . = ALIGN(4); } }",
    "outer.ld": "MEMORY { ROM : ORIGIN = 0, LENGTH = 1K } SEARCH_DIR(lib) INCLUDE rom.ld",
    "group.txt": "GROUP(set.ld) PROVIDE(g = 0x200);",
    "loop.ld": "INCLUDE loop.ld\nHIDDEN(f = 1);",
}


@pytest.mark.parametrize(
    "command",
    [
        "clang-22 -Wl,--wrap=f",
        "clang-22 -Wl,-O1,-wrap,f",
        "clang-22 -Xlinker --wrap -Xlinker f",
        "clang-22 --for-linker=--wrap=f",
        "clang-22 @words.rsp",
        "clang-22 --config=./my.cfg",
        "clang-22 -Wl,--defsym=f=0x100",
        "clang-22 -Wl,-defsym,f=0x100",
        "clang-22 -T set.ld",
        "clang-22 -Wl,--script=outer.ld",
        "clang-22 -Llib -Wl,-Trom.ld",
        "clang-22 -L lib -l:rom.ld",
        "clang-22 group.txt",
        "ld.lld -dT loop.ld -Ttext 0x100 -Map set.ld",
        "ld --wra f",
    ],
)
def test_every_spelling_of_a_redirection(command, tmp_path):
    effects = link_effects.Effects([*command.split(), "a.o"], support.write(tmp_path, FILES))
    assert (effects.redirected, effects.is_open) == ({"f"}, False)


@pytest.mark.parametrize("words", ["-r", "-z muldefs", "-T absent.ld"])
def test_a_link_that_settles_no_call(words, tmp_path):
    assert link_effects.Effects(["ld.lld", *words.split()], tmp_path).is_open


TEXT = ".text : { *(.text .text.*) } > FLASH"


@pytest.mark.parametrize(
    ("sections", "files", "patterns"),
    [
        (TEXT, "", []),
        (f".boot : {{ *drv.o(.text*) *(.text.boot) }} >FLASH {TEXT}", "", []),
        (
            f".ram : ALIGN(4) {{ _s = .; KEEP(*/drv.o(SORT(.text*))) }} >RAM AT>FLASH {TEXT}",
            "drv",
            [],
        ),
        (f".ram : {{ src/drv.o }} > RAM {TEXT}", "drv", []),
        (f".ram : {{ *libhal.a:(.text.*) }} > RAM {TEXT}", "hal", []),
        (f".ram : {{ *(.text.isr_* .ramfunc*) *(.data*) }} > RAM {TEXT}", "", [".text.isr_*"]),
        (f"{TEXT} .late : {{ *drv.o(.text*) }} > RAM", "", []),
        (
            ".text : { *(EXCLUDE_FILE(*drv.o) .text*) } > FLASH .data : { *(.text*) } > RAM",
            "drv",
            [],
        ),
        (".text : { EXCLUDE_FILE(*hal.a:*) *(.text*) } .data 0x2000 : { *(.text*) }", "hal", []),
        (
            f"OVERLAY 0x2000 : {{ .a {{ *drv.o(.text*) }} .b {{ *hal.o(.text*) }} }} {TEXT}",
            "drv hal",
            [],
        ),
    ],
)
def test_where_a_script_puts_code(sections, files, patterns, tmp_path):
    (tmp_path / "fw.ld").write_text(f"SECTIONS {{ {sections} }}")
    effects = link_effects.Effects(["ld.lld", "-Tfw.ld"], tmp_path)
    archives = {"app": "", "drv": "", "hal": "lib/libhal.a"}
    placed = [
        name for name, archive in archives.items() if effects.places(f"src/{name}.o", archive)
    ]
    assert (placed, effects.script.placed_sections()) == (files.split(), patterns)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(
    st.lists(
        st.sampled_from(
            'SECTIONS { } ( ) = ; > * .text* [ " /* KEEP EXCLUDE_FILE INCLUDE SEARCH_DIR'.split()
        )
    )
)
def test_no_text_hides_an_earlier_assignment_or_fails(tokens):
    text = " ".join(tokens)
    script = linker_scripts.Script(lambda _: "", lambda _: None)
    script.add(f"f = g; {text}")
    script.add(f"SECTIONS {{ .a : {{ {text}")
    script.places_file(["a.o"]), script.placed_sections()
    assert {"f", "g"} <= script.assigned
