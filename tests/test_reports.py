import csv

import pytest

from fashionsim import InputError
from fashionsim.reports.output import check_outputs, page, text_table, write_csv


def read(path, **options):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file, **options))


def test_a_title_stays_text():
    assert "<h1>&lt;b&gt;Tea &amp; co</h1>\n<p>body</p>" in page("<b>Tea & co", "<p>body</p>")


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
