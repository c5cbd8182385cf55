"""Small exports of the kinds that are easily misread, each with its right answer."""

import json
from pathlib import Path

import pytest
from pytest import approx

from tests.importing.shops import command, hint, refused, run

CASES = Path(__file__).parents[1] / "cases"


def files(case, prefix=""):
    found = sorted((CASES / case).glob(f"{prefix}[sp]*"))
    return [word for path in found for word in (f"--{path.stem.removeprefix(prefix)}", path)]


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "shop"


@pytest.mark.parametrize(
    ("case", "units", "prices", "said"),
    [
        (
            "retitled_listing",
            {"Fox pin, enamel, gift for her": 120},
            [5],
            "are joined: 'Fox pin, enamel' with",
        ),
        ("shared_sku", {"Pen (MISC)": 300, "Sofa (MISC)": 60}, [1, 900], "split off for 2 products"),
        ("renamed_sku", {"MUG-NEW": 1200}, [10], "'MUG-OLD' with 'MUG-NEW'"),
        (
            "placeholders",
            {"Old map": 3, "Used novel": 3},
            [10, 10],
            "60.00 are imported, the same as in the file, under 'Item subtotal'",
        ),
        ("tax_included", {"C1": 10}, [100], "-200.00   less the tax in the prices"),
        ("amazon", {"M1": 120}, [10], "60 lines of a channel that has no prices"),
        ("discount_without_order", {"Fox pin": 6}, [5], "takings of 30.00"),
        ("order_discount_repeated", {"LIME": 30, "MINT": 30, "RICE": 6}, [0.9, 0.9, 81], "takings of 540.00"),
        ("line_total_as_price", {"Soup": 12}, [6], "the same as in the file, under 'Net Price'"),
        ("cost_in_sales", {"10001": 12}, [4], "line cost from 'Cost of goods'"),
        ("refunded", {"D1": 30}, [100], "20 lines wholly refunded"),
        ("stock_ledger", {"A": 24}, [10], "24 units and takings of 240.00 are imported"),
        ("boxes_and_units", {"SOAP": 14 * 120}, [1], "base units from 'Stock Qty'"),
        ("kit", {"JAM": 10 * 120}, [9.5], "a kit's sales count as those of its parts"),
        ("forecasting_layout", {"JAM": 9900, "TEA": 5500}, [2.5, 2.5], "units from 'y'"),
        ("table_prefix", {"Bun": 30, "Scone": 20}, [1, 1], "a stand-in price"),
        ("blank_date", {"CUP": 29}, [1], "1 row that cannot be read: row 5, column Date: is blank"),
        ("row_per_cell", {"CUP": 12}, [1], "6 lines"),
    ],
)
def test_a_case_loads_with_no_flag(folder, case, units, prices, said):
    shop = run("new", folder, *files(f"import/{case}"))
    assert shop.totals == units and list(shop.of("price").values()) == approx(prices)
    assert said in shop.said
    if case == "cost_in_sales":
        assert shop.of("cost") == {"10001": 3.5} and not shop.cells("cost_assumed")
    elif case == "renamed_sku":
        assert shop.stock() == {"MUG-NEW": 100}
    elif case == "kit":
        assert shop.cells("stocked") == {"HAMPER": "false"} and shop.takings == approx({"JAM": 95 * 120})


@pytest.mark.parametrize(
    ("case", "stock"),
    [("location_named_warehouse", {"C1": 205}), ("foreign_products", {"10001": 7, "10002": 1})],
)
def test_stock_is_added_up_over_locations_and_nothing_else(folder, case, stock):
    assert run("new", folder, *files(f"import/{case}")).stock() == stock


def test_goods_that_sell_by_weight_are_ordered_in_small_packs(folder):
    shop = run("new", folder, *files("import/by_weight"))
    assert shop.cells("pack") == {"SAFFRON": "0.01"}
    _, said = command("advise", folder, "--policy", "cover:21", "--json")
    assert (
        0.1
        < {line["product"]: line["quantity"] for line in json.loads(said[said.index("{") :])["orders"]}[
            "SAFFRON"
        ]
        < 0.6
    )


@pytest.mark.parametrize(("case", "units"), [("refunded", {"D1": 50}), ("amazon", {"M1": 300})])
def test_the_flag_that_a_note_offers_keeps_those_lines(folder, case, units):
    flag = hint(run("new", folder, *files(f"import/{case}")).said, "--keep")
    assert run("new", folder.with_name("other"), *files(f"import/{case}"), *flag).totals == units


@pytest.mark.parametrize(
    "columns",
    [
        [],
        [
            "date=Waktu Pesanan Dibuat",
            "product=Nomor Referensi SKU",
            "units=Jumlah",
            "price=Harga Setelah Diskon",
        ],
    ],
)
def test_a_foreign_status_and_number_format_are_asked_about_together(folder, columns):
    words = [*files("import/foreign_status"), *(f"--column={each}" for each in columns)]
    said = refused("new", folder, *words)
    assert "'46.000' could be 46000 or 46: add --decimal-comma for the first" in said
    shop = run("new", folder, *words, *hint(said, "--column status"), "--decimal-comma")
    assert shop.totals == {"WAJAN": 6} and shop.of("price") == {"WAJAN": 46_000}


def updated(folder, case):
    run("new", folder, *files(f"update/{case}"))
    return run("update", folder, *files(f"update/{case}", "later_"))


def test_new_costs_and_prices_replace_the_imported_ones(folder):
    shop = updated(folder, "new_costs")
    assert shop.of("cost") == {"A": 9, "B": 3} and shop.of("price") == {"A": 20, "B": 2.5}


def test_new_costs_and_prices_leave_the_users_own(folder):
    run("new", folder, *files("update/new_costs"))
    listing = folder / "products.csv"
    listing.write_text(
        listing.read_text("utf-8").replace(",10,4,", ",10,4.5,").replace(",4,2,", ",5,2,"), "utf-8"
    )
    shop = run("update", folder, *files("update/new_costs", "later_"))
    assert shop.of("cost") == {"A": 4.5, "B": 3} and shop.of("price") == {"A": 20, "B": 5}
    assert "other cost for 1 product ('A')" in shop.said


def test_a_mistyped_date_is_left_out_and_named(folder):
    shop = updated(folder, "mistyped_date")
    assert shop.totals == {"A": 5 * 67, "B": 3 * 67} and len(shop.sales["A"]) == 67
    assert "row 16, column Date: 1 line dated 2024-11-03" in shop.said
    again = run("update", folder, *files("update/mistyped_date", "later_"), *hint(shop.said, "--keep"))
    assert again.totals["A"] == 5 * 67 + 1


def test_counts_without_sales_need_a_date(folder):
    run("new", folder, *files("update/counts_first"))
    counts, sales = (files("update/counts_first", "later_")[at : at + 2] for at in (0, 2))
    assert "--counted" in refused("update", folder, *counts)
    run("update", folder, *counts, "--counted", "2024-03-15")
    shop = run("update", folder, *sales)
    assert shop.counts()[1::2] == [("A", 74, 30, None), ("B", 74, 18, None)] and len(shop.sales["A"]) == 74


def test_a_sku_that_lost_its_zeros_is_the_same_product(folder):
    shop = updated(folder, "lost_zeros")
    assert shop.totals == {"00123": 5 * 67} and "'123' with '00123'" in shop.said


def test_sales_in_another_currency_are_refused(folder):
    run("new", folder, *files("update/other_currency"))
    assert "is in JPY, and the folder is in USD" in refused(
        "update", folder, *files("update/other_currency", "later_")
    )


def test_days_within_weekly_totals_count_once(folder):
    assert updated(folder, "weekly_then_daily").totals == {"A": 770}
    both = [*files("update/weekly_then_daily"), *files("update/weekly_then_daily", "later_")]
    assert run("new", folder.with_name("at once"), *both).totals == {"A": 770}
