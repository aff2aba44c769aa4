"""Every relative link and anchor in the manual leads somewhere."""

import re

import pytest

from tests import support

PAGES = sorted([*support.ROOT.glob("*.md"), *(support.ROOT / "docs").glob("*.md")])


def prose(page):
    return re.sub(r"^ *```.*?^ *```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(page):
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose(page)):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            yield link


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    assert not list(broken_links(page))


def test_a_broken_link_is_noticed(tmp_path):
    text = "# The `cc` way\n[a](#the-cc-way) [b](a.md#gone) [c](gone.md) [d](https://llvm.org)"
    page = support.write(tmp_path, {"a.md": text}) / "a.md"
    assert list(broken_links(page)) == ["a.md#gone", "gone.md"]
