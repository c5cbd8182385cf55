import csv

import pytest
from selectolax.lexbor import LexborHTMLParser

from fashionsim import InputError
from fashionsim.reports import pages
from fashionsim.reports.output import check_outputs, text_table, write_csv


def read(path, **options):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file, **options))


def test_every_value_of_a_page_stays_text():
    name = '"><b>Tea & co'
    template = pages._ENVIRONMENT.from_string(
        '{% extends "base.html" %}{% import "macros.html" as parts %}'
        "{% block title %}{{ name }}{% endblock %}{% block content %}"
        "{% call parts.section(name, name) %}{{ parts.opening(name, [name], [name]) }}"
        '{{ parts.table((["product", name], [[name, name]]), [1]) }}{{ parts.bullets([name]) }}'
        "{% endcall %}{% endblock %}"
    )
    page = LexborHTMLParser(template.render(name=name))
    assert page.css("b") == []
    assert [each.text() for each in page.css("title, h1, h2, p, td, li")] == [name] * 10
    assert page.css_first("td.num").attributes["data-name"] == name


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1+2", "@SUM(A1)", "  =1", "\t1", "\r1", "\n=1", "\uff1d1"])
def test_text_never_becomes_a_formula(text, tmp_path):
    write_csv(tmp_path / "out.csv", [text], [[text]])
    assert read(tmp_path / "out.csv") == [[f"'{text}"]] * 2


def test_numbers_and_ordinary_text_are_kept_and_marked_as_utf8(tmp_path):
    row = ['चाय, "masala"\nlarge', -1.5, 7]
    write_csv(tmp_path / "out.csv", ["name", "profit", "units"], iter([row]))
    assert (tmp_path / "out.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    assert read(tmp_path / "out.csv", quoting=csv.QUOTE_NONNUMERIC)[1] == row


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "out.csv"
    path.write_text("old")
    with pytest.raises(ZeroDivisionError):
        write_csv(path, ["x"], ([1 / n] for n in (1, 0)))
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])


def test_every_unusable_output_is_named_at_once(tmp_path):
    source, good = tmp_path / "in.csv", tmp_path / "out.csv"
    check_outputs(good, None, inputs=[source])
    with pytest.raises(InputError) as caught:
        check_outputs(source, good, good, tmp_path, tmp_path / "no" / "x.csv", inputs=[source])
    causes = ("is an input", "two outputs", "is a folder", "there is no folder")
    assert all(cause in line for cause, line in zip(causes, caught.value.problems, strict=True))
    assert not good.exists()


def test_a_text_table_lines_up():
    assert text_table(["a", "n"], [["xyz", "10"]], "<>").splitlines() == ["a     n", "---  --", "xyz  10"]


def test_a_text_tables_columns_line_up_under_wide_letters():
    assert text_table(("name", "n"), [("シャツ", "1"), ("tee", "2")]).splitlines()[2:] == [
        "シャツ  1",
        "tee     2",
    ]
