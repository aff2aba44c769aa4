import html
import re

import numpy as np
import pytest

from compiler_opt.policy import model, policy_file
from tests import support

HEADINGS = {
    "Linked size by section",
    "Functions that shrank most",
    "Modules that shrank most",
    "Where the time went",
    "To deploy",
    "To reproduce",
}


@pytest.mark.parametrize("command", ["evaluate", "tune", "train"])
def test_a_report_is_whole_and_keeps_names_as_text(
    command, template_sources, small_sources, tmp_path, policies, cli
):
    out, page = tmp_path / "<i>&out", tmp_path / "report.html"
    options = {
        "evaluate": [small_sources],
        "tune": ["--policy", policies["never"], "--out", out, "--compiles", 24],
        "train": ["--out", out, *support.QUICK, *support.NO_EXPORT, *support.iterations(3)],
    }
    said = cli(command, template_sources, *options[command], "--report", page).out
    text = page.read_text()
    assert html.unescape(re.search("<h1>(.*)</h1>", text)[1]) in said
    assert set(re.findall("<h2>(.*)</h2>", text)) >= HEADINGS
    assert ("<svg" in text) == (command != "evaluate")
    assert "What drives inlining" in text or command == "tune"
    assert "Box&lt;" in text
    assert not re.search(r"Box<|<i>|<script|src=|href=", text)


def test_a_report_names_what_drives_the_choice_of_passes(small_corpus, tmp_path, cli):
    names, layer = (
        ("instructions", "choice.skip-machine-cse"),
        (np.float32([[-1], [0]]), np.ones(1)),
    )
    network = model.Network(names, np.zeros(2), np.ones(2), (layer,))
    policy_file.save(tmp_path / "p.json", model.Policy(passes=model.Passes({"x86": network})))
    cli("evaluate", small_corpus, "--policy", tmp_path / "p.json", "--report", tmp_path / "r.html")
    text = (tmp_path / "r.html").read_text()
    assert re.findall("<h2>What drives (.*)</h2>", text) == ["the choice of passes"]
    assert "<td>instructions</td><td>clang's passes</td>" in html.unescape(text)


def test_a_report_overwrites_only_a_page(small_corpus, tmp_path, cli):
    source = support.write(tmp_path, {"a.c": "mine"}) / "a.c"
    cli("evaluate", small_corpus, "--report", source, status=2)
    assert source.read_text() == "mine"


def test_explain_measures_each_difference(tmp_path, policies, cli, cli_json):
    source = support.write(tmp_path, {"a.c": support.small_source("a", 1)}) / "a.c"
    result = cli_json("explain", source, "--policy", policies["always"])
    by_callee = {one["callee"]: one for one in result["differences"]}
    assert by_callee["large0"]["place"].endswith("a.c:6")
    assert (by_callee["large0"]["caller"], by_callee["large0"]["inlined"]) == ("a_c0", True)
    assert by_callee["small0"]["confidence"] == pytest.approx(0.731, abs=0.001)
    assert by_callee["small0"]["saved_by_all"] > 0 > by_callee["large0"]["saved_by_all"]
    saved = result["baseline"]["linked"] - result["policy"]["linked"]
    assert sum(one["saved_by_all"] for one in by_callee.values()) == pytest.approx(saved, abs=4)
    assert "inlines large0" in cli("explain", source, "--policy", policies["always"]).out


def test_fail_below(small_corpus, policies, cli):
    words = ["evaluate", small_corpus, "--policy", policies["heuristic"], "--fail_below"]
    assert "same as" in cli(*words, 0).out
    assert "below --fail_below 0.1" in cli(*words, 0.1, status=1).err
