"""`update` adds what is newer, and keeps what the user has changed."""

import csv
import datetime
from pathlib import Path

import openpyxl
import pytest

from fashionsim.cli import main
from fashionsim.history.loader import load_scenario

FIRST = datetime.date(2024, 3, 1)
LINES = [
    (order, FIRST + datetime.timedelta(order // 4), sku, 1 + order % 3, 2.5)
    for order in range(40)
    for sku in ("007", "1E5", "=new")[: 2 + (order >= 30)]
]
SHOP = Path("shop")


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def export(start, stop, numbered=True):
    rows = [("order", "date", "sku", "qty", "price"), *(line for line in LINES if start <= line[0] < stop)]
    path = Path(f"orders{start}-{stop}.csv")
    path.write_text("".join(",".join(map(str, row[not numbered :])) + "\n" for row in rows))
    return str(path)


def products(text):
    Path("catalog.csv").write_text(text)
    return "--products", "catalog.csv"


def run(*words):
    assert main([*map(str, words)]) == 0
    return load_scenario(SHOP, split="test")


def by_id(shop, values):
    return dict(zip(shop.products.ids, values.T.tolist(), strict=True))


def counts(shop):
    day, product, units, on_order, _ = (column.tolist() for column in shop.counts)
    return sorted(zip((shop.products.ids[at] for at in product), day, units, on_order, strict=True))


def edit(name, old, new):
    text = (SHOP / name).read_text("utf-8")
    assert old in text
    (SHOP / name).write_text(text.replace(old, new, 1), "utf-8")


def contents():
    return {path: path.read_bytes() for path in SHOP.rglob("*")}


def whole():
    """Each product's units by day, over all the lines."""
    units = {sku: [0] * 10 for _, _, sku, *_ in LINES}
    for order, _, sku, quantity, _ in LINES:
        units[sku][order // 4] += quantity
    return units


@pytest.mark.parametrize(("start", "numbered"), [(0, True), (22, True), (21, True), (0, False), (20, False)])
def test_a_day_cut_short_is_finished_once(start, numbered):
    run("new", "--sales", export(0, 22, numbered), SHOP)
    run("update", SHOP, "--sales", export(start, 23, numbered))
    shop = run("update", SHOP, "--sales", export(start, 40, numbered))
    assert by_id(shop, shop.sales) == whole()
    before = contents()
    run("update", SHOP, "--sales", export(start, 40, numbered))
    assert contents() == before


def test_every_edit_is_kept():
    run("new", "--sales", export(0, 24), SHOP)
    edit("sales.csv", "2024-03-01,'007,7,2.5,", "2024-03-01,'007,7,2.5,true")
    edit("sales.csv", "2024-03-06,'007,9", "2024-03-06,'007,1")
    edit("products.csv", "launched\n", "launched,pack,my notes\n")
    edit("products.csv", "'007,,,,2.5,1.25,true,", "'007,Bond,,,2.5,0.9,true,,6,keep")
    edit("stock.csv", "'007,,,", "'007,,11,")
    edit("scenario.toml", "order_every = 7", "order_every = 2")
    catalog = products("sku,cost,stock\n007,2,5\n1E5,1.5,8\n")
    shop = run("update", SHOP, "--sales", export(0, 40), *catalog, "--lead-time", 2)
    expected = whole()
    expected["007"][0], expected["007"][5] = 0, 1
    assert by_id(shop, shop.sales) == expected
    assert by_id(shop, shop.products.cost) == {"007": 0.9, "1E5": 1.5, "=new": 1.2}
    assert shop.products.cost_assumed.tolist() == [True, False, True]
    assert shop.products.launched.tolist() == [0, 0, 0] and shop.products.pack[0] == 6
    assert counts(shop) == [("007", 6, 11, False), ("007", 10, 5, False), ("1E5", 10, 8, False)]
    assert (shop.settings.order_every, shop.settings.lead_time) == (2, 2)
    assert ",6,keep\n" in (SHOP / "products.csv").read_text("utf-8")
    assert "# periods between" in (SHOP / "scenario.toml").read_text("utf-8")


def test_a_product_that_was_taken_out_stays_out():
    run("new", "--sales", export(0, 24), SHOP)
    for name in ("sales.csv", "products.csv", "stock.csv"):
        lines = (SHOP / name).read_text("utf-8").splitlines(keepends=True)
        (SHOP / name).write_text("".join(line for line in lines if "1E5" not in line), "utf-8")
    assert run("update", SHOP, "--sales", export(0, 40)).products.ids == ("007", "=new")


def test_a_later_export_of_the_same_morning_replaces_its_own_counts_only():
    run("new", "--sales", export(0, 24), *products("sku,stock,incoming\n007,5,4\n1E5,8,0\n"), SHOP)
    edit("stock.csv", "'1E5,,8,", "'1E5,,7,")
    shop = run("update", SHOP, *products("sku,stock,incoming\n007,9,0\n1E5,3,0\n"), "--counted", "2024-03-07")
    assert counts(shop) == [("007", 6, 9, False), ("1E5", 6, 7, False)]


def test_the_blank_count_sheet_moves_to_the_new_morning():
    run("new", "--sales", export(0, 24), SHOP)
    run("update", SHOP, "--sales", export(24, 40))
    with (SHOP / "stock.csv").open(encoding="utf-8-sig") as file:
        assert [(row["date"], row["units"]) for row in csv.DictReader(file)] == [("2024-03-11", "")] * 3


@pytest.mark.parametrize("saved", ["3/7/2024", "07.03.24"])
def test_a_count_sheet_keeps_its_date_however_a_spreadsheet_writes_it(saved):
    run("new", "--sales", export(0, 24), SHOP)
    edit("stock.csv", "2024-03-07,'007,,,", f"{saved},'007,,11,")
    edit("stock.csv", "'1E5,,,\n", "'1E5,,,\nTotal,,,11,\n")
    assert counts(load_scenario(SHOP)) == [("007", 6, 11, False)]
    assert counts(run("update", SHOP, "--sales", export(24, 40))) == [("007", 6, 11, False)]


@pytest.mark.parametrize("form", ["semicolons", "workbook"])
def test_files_saved_by_a_spreadsheet_keep_their_form(form):
    run("new", "--sales", export(0, 24), SHOP)
    (SHOP / "imported.json").unlink()
    for path in SHOP.glob("*.csv"):
        rows = list(csv.reader(path.read_text("utf-8-sig").splitlines()))
        if form == "semicolons":
            path.write_bytes(
                "".join(";".join(row[::-1]).replace(".", ",") + "\r\n" for row in rows).encode("utf-16")
            )
        else:
            book = openpyxl.Workbook()
            for row in rows:
                book.active.append(row)
            book.save(path.with_suffix(".xlsx"))
            path.unlink()
    shop = run("update", SHOP, "--sales", export(0, 40), *products("sku,cost,stock\n=new,1.125,4\n"))
    assert by_id(shop, shop.sales) == whole() and (shop.prices == 2.5).all()
    assert shop.products.cost[-1] == 1.125 and counts(shop) == [("=new", 10, 4, False)]


def test_how_an_export_was_read_is_remembered():
    Path("first.csv").write_text("30/03/2024,Bun\n31/03/2024,Bun\n")
    Path("next.csv").write_text("01/04/2024,Bun\n02/04/2024,Bun\n")
    run("new", "--sales", "first.csv", "--column", "date=1", "--column", "product=2", SHOP)
    assert run("update", SHOP, "--sales", "next.csv").sales.tolist() == [[1]] * 4


def test_a_failed_or_interrupted_update_changes_nothing(monkeypatch):
    run("new", "--sales", export(0, 24), SHOP)
    before, newer = contents(), ["update", str(SHOP), "--sales", export(0, 40), "--lead-time", "3"]
    assert main([*newer, *products("sku,cost\n007,dear\n")]) == 2
    assert contents() == before
    replace = Path.replace

    def interrupt(path, target):
        if path.name == "stock.csv":
            raise KeyboardInterrupt
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", interrupt)
    assert main(newer) == 130
    assert contents() == before


def test_a_weekly_shops_count_is_of_the_morning_after_its_last_sale():
    shop = run("new", "--sales", export(0, 36), *products("sku,stock\n007,100\n"), "--period", "week", SHOP)
    assert counts(shop) == [("007", 9, 100, False)]


def test_an_order_that_is_not_yet_due_is_listed_again_with_a_new_count(capsys):
    run("new", "--sales", export(0, 24), *products("sku,stock\n007,5\n"), SHOP)
    with (SHOP / "stock.csv").open("a") as file:
        file.write("2024-03-07,'007,,200,2024-03-12\n2024-03-07,'007,,30,2024-03-08\n")
    for _ in range(2):
        shop = run("update", SHOP, "--sales", export(24, 40), *products("sku,stock\n007,9\n"))
        assert counts(shop)[3:] == [("007", 10, 9, False), ("007", 10, 200, True)]
    assert capsys.readouterr().out.count("still open") == 1


def test_a_missing_export_fills_its_gap_and_the_days_that_the_folder_has_lost(capsys):
    run("new", "--sales", export(0, 12), SHOP)
    run("update", SHOP, "--sales", export(24, 40))
    shop, expected = run("update", SHOP, "--sales", export(8, 28)), whole()
    assert by_id(shop, shop.sales) == expected
    lines = (SHOP / "sales.csv").read_text("utf-8").splitlines(keepends=True)
    kept = (line for line in lines if not any(day in line for day in ("03-01", "03-05", "03-10")))
    (SHOP / "sales.csv").write_text("".join(kept), "utf-8")
    shop = run("update", SHOP, "--sales", export(0, 40))
    assert (
        by_id(shop, shop.sales) == expected
        and "2 days of sales that the folder lacked" in capsys.readouterr().out
    )


def test_days_within_weekly_totals_are_no_gaps():
    Path("weeks.csv").write_text(
        "date,sku,qty\n" + "".join(f"2024-03-{day:02},007,5\n" for day in (1, 8, 15, 22))
    )
    run("new", "--sales", "weeks.csv", SHOP)
    assert run("update", SHOP, "--sales", export(0, 40)).sales.tolist() == [[5]] * 4


def test_a_lone_date_far_beyond_the_folder_is_left_out(capsys):
    run("new", "--sales", export(0, 24), SHOP)
    Path("next.csv").write_text("date,sku\n2042-03-07,007\n")
    assert len(run("update", SHOP, "--sales", "next.csv").sales) == 6
    assert "next.csv, row 2" in capsys.readouterr().out


def test_a_real_price_replaces_a_stand_in_and_its_mark():
    Path("plain.csv").write_text("date,sku\n2024-03-01,a\n")
    assert "stand-in" in run("new", "--sales", "plain.csv", *products("sku,cost\na,2\n"), SHOP).notes[0]
    shop = run("update", SHOP, *products("sku,price\na,7\n"))
    assert shop.products.price.tolist() == [7] and not shop.notes


def test_a_price_that_no_longer_covers_the_cost_gives_way_to_the_listed_one():
    run("new", "--sales", export(0, 24), *products("sku,cost\n007,3\n"), SHOP)
    assert run("update", SHOP, *products("sku,price\n007,6\n1E5,6\n")).products.price.tolist() == [6, 2.5]
