"""The manual's figures are those that the benchmarks stored."""

import pytest

from benchmarks import parts, publishing


@pytest.mark.parametrize("page", publishing.PAGES, ids=lambda page: page.name)
def test_a_page_holds_the_stored_tables(page):
    assert publishing.BLOCK.search(page.read_text())
    assert publishing.filled(page.read_text()) == page.read_text()


def test_each_part_of_the_benchmark_feeds_the_results_once():
    blocks = publishing.BLOCK.findall(publishing.PAGES[1].read_text())
    assert sorted(blocks) == sorted(parts.FIGURES)
