"""`fashionsim forecast` and its outputs."""

import csv
import json

import pytest
from pytest import approx

import fashionsim
from fashionsim.cli import main
from tests.history.test_folder import daily, on, shop

PRODUCTS = "product,price,cost,style,category,name\n=a,3,1,<b>Tee,Tops,\nb,3,1,<b>tee,Tops,\nc,3,1,,,<i>Hat\n"


@pytest.fixture
def folder(tmp_path):
    sales = daily([2] * 140, "=a") + daily([3] * 140, "b") + daily([1] * 140, "c")
    return shop(tmp_path / "shop", f"date,product,units\n{sales}", PRODUCTS)


def test_json_has_each_week_and_the_accuracy(folder, capsys):
    assert main(["forecast", str(folder), "--weeks", "2", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert result == fashionsim.forecast(folder, 2).to_json()
    assert [(row["product"], row["date"]) for row in result["forecast"][:3]] == [
        ("=a", str(on(140))),
        ("=a", str(on(147))),
        ("b", str(on(140))),
    ]
    assert [row["mean"] for row in result["forecast"][::2]] == approx([14, 21, 7], abs=0.1)
    assert all(row["low"] < row["mean"] < row["high"] for row in result["forecast"])
    assert result["accuracy"]["wape"] < 0.01 and result["accuracy"]["coverage"] == 1


@pytest.mark.parametrize(
    ("by", "labels"), [("style", ["<b>Tee", "c"]), ("category", ["Tops", "No category"])]
)
def test_groups_add_up_their_products(folder, by, labels):
    weeks = list(fashionsim.forecast(folder, 1, by, period="week").weeks())
    assert [week.product for week in weeks] == labels
    assert [week.mean for week in weeks] == approx([35, 7], abs=0.1)


def test_names_stay_text_in_the_files(folder, tmp_path, capsys):
    sheet, page = tmp_path / "weeks.csv", tmp_path / "weeks.html"
    assert main(["forecast", str(folder), "--csv", str(sheet), "--report", str(page)]) == 0
    assert "units in the 13 weeks from 2024-05-20" in capsys.readouterr().out
    rows = list(csv.reader(sheet.read_text("utf-8-sig").splitlines()))
    assert (len(rows), rows[1][0]) == (40, "'=a")
    assert "&lt;i&gt;Hat" in page.read_text("utf-8") and "<i>Hat" not in page.read_text("utf-8")


def test_a_column_that_was_not_read_is_named(folder, capsys):
    (folder / "plans.csv").write_text(f"start,end,discont,name\n{on(140)},{on(146)},30%,Sale\n")
    assert main(["forecast", str(folder)]) == 0
    assert "discont" in capsys.readouterr().out


def test_a_short_history_has_no_accuracy(tmp_path):
    result = fashionsim.forecast(shop(tmp_path, "date,product,units\n" + daily([2] * 10)))
    assert result.accuracy.wape is None and next(result.weeks()).mean == approx(14, abs=0.5)


@pytest.mark.parametrize(
    ("words", "cause"), [(["kirana"], "has no sales history"), (["drugstore", "--weeks", "500"], "104")]
)
def test_mistakes_are_named(words, cause, capsys):
    assert main(["forecast", *words]) == 2
    assert cause in capsys.readouterr().err
