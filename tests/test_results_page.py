"""The mechanism by which benchmarks write their tables into docs/results.md."""

import re

import pytest

from bench.results import PAGE, publish

ROWS = [{"task": "a\\1", "rate": 1_234_567.0}, {"task": "b", "rate": 0.456, "envs": 4_096}]


def test_only_the_named_table_is_replaced(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("Before <!--one-->old<!--end--> between <!--one_more-->kept<!--end-->")
    publish("one", ROWS, page=page)
    assert "old" in page.read_text()
    for _ in range(2):
        publish("one", ROWS, write=True, page=page)
    table = "|task |rate |envs|\n|---|--:|--:|\n|a\\1 |1,230,000 ||\n|b |0.46 |4,096|"
    assert (
        page.read_text()
        == f"Before <!--one-->\n\n{table}\n\n<!--end--> between <!--one_more-->kept<!--end-->"
    )


def test_a_table_without_a_marker_is_an_error(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("<!--other--><!--end-->")
    with pytest.raises(ValueError, match="needs one <!--one--> marker, and has 0"):
        publish("one", ROWS, write=True, page=page)


def test_every_table_of_the_page_is_filled_and_stands_once():
    tables = re.findall(r"<!--([\w-]+)-->(.*?)<!--end-->", PAGE.read_text(encoding="utf-8"), re.DOTALL)
    assert len(tables) == len(dict(tables)) > 0
    assert all(len(table.strip().splitlines()) > 2 for _, table in tables)
