"""What the importer cannot settle it asks about, and the flag that it names gives the right import."""

import datetime
import re
import shutil
from pathlib import Path

import pytest
from pytest import approx

from fashionsim.importing.headings import ROLES
from tests.importing.shops import command, hint, refused, run


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def sales(header, *rows, days=3, first=0, encoding="utf-8"):
    """The flag for a file that has those rows on each day."""
    dates = (datetime.date(2024, 3, 1) + datetime.timedelta(first + day) for day in range(days))
    Path("sales.csv").write_text(
        f"Date,{header}\n" + "".join(f"{date},{row}\n" for date in dates for row in rows), encoding
    )
    return "--sales", "sales.csv"


def products(text):
    Path("products.csv").write_text(text)
    return "--products", "products.csv"


@pytest.mark.parametrize(
    ("header", "rows", "flag", "units", "price"),
    [
        ("Item,Qty,Price,Total", ["a,2,10,70"], "--column price", 6, 10),
        ("Item,Qty,Price,Total", ["a,2,10,70"], "--column net", 6, 35),
        ("Item,Qty,Price,Status", ["a,2,10,Paid", "a,5,10,Hylätty"], "--skip", 6, 10),
        ("Item,Qty,Price,Status", ["a,2,10,Paid", "a,5,10,Maksettu"], "--column ignore", 21, 10),
        ("Item,Qty,Price,Tila", ["a,2,10,OK", "a,5,10,Storniert"], "--column status", 6, 10),
        ("Item,Qty,Price,Move", ["a,2,10,Sale", "a,50,10,Transfer in"], "--column type", 6, 10),
        ("Item,Qty,Price,交易狀態", ["a,2,10,完成", "a,5,10,已取消訂單"], "--column status", 6, 10),
        ("Item,Qty,Price,Būsena", ["a,2,10,Įvykdytas", "a,5,10,Atšauktas"], "--column status", 6, 10),
        ("Item,Qty,Price,Durum", ["a,2,10,Teslim Edildi", "a,5,10,İptal Edildi"], "--column status", 6, 10),
        ("Item,Qty,Price,Kind", ["a,2,10,Sale", "a,5,10,Return"], "--column type", 6, 10),
        ("Item,Qty,Price", ["a,2,46.000"], "--decimal-point", 6, 46),
        ("Item,Amount", ["a,2"], "--column units", 6, 1),
        ("Item,Amount", ["a,2"], "--column amount", 3, 2),
        ("Item,Qty A,Qty B,Price", ["a,2,7,10"], "--column units", 6, 10),
    ],
)
def test_a_refusals_flag_gives_the_right_import_and_is_remembered(header, rows, flag, units, price):
    words = hint(refused("new", "shop", *sales(header, *rows)), flag)
    shop = run("new", "shop", *sales(header, *rows), *words[: 1 + ("decimal" not in flag)])
    assert shop.totals == {"a": units} and shop.of("price") == {"a": price}
    assert run("update", "shop", *sales(header, *rows, first=3)).takings == {"a": 2 * units * price}


@pytest.mark.parametrize(
    ("header", "flags"),
    [
        ("Item,Qty,Price,მდგომარეობა", []),
        ("Eitem,Nifer,Pris,Cyflwr", ["--column", "product=Eitem", "--column", "units=Nifer"]),
    ],
)
def test_a_status_in_an_unknown_language_is_asked_about_without_showing_its_cells(header, flags):
    export = (*sales(header, "a,1,10,Cwblhawyd", "a,1,10,Cwblhawyd", "a,5,10,Canslwyd"), *flags)
    said = refused("new", "shop", *export)
    assert "Canslwyd" not in said
    export += (*hint(said, "--column status"),)
    assert "--skip" in refused("new", "shop", *export)
    assert run("new", "shop", *export, "--skip", "Canslwyd").totals == {"a": 6}


@pytest.mark.parametrize("heading", ["Método de pago", "Familia de artículos"])
def test_a_way_to_pay_or_a_group_of_products_is_no_status(heading):
    last = "a,1,Tarjeta" if "pago" in heading else "b,1,Bebidas"
    shop = run("new", "shop", *sales(f"Item,Qty,{heading}", "a,1,Efectivo", "a,1,Efectivo", last))
    assert sum(shop.totals.values()) == 9


def test_several_units_of_measure_need_their_sizes():
    export = sales("Item,Qty,Unit,Price", "soap,2,pcs,1", "soap,1,Boxes,12", "tea,3,Box,5")
    assert "--unit Boxes=N" in refused("new", "shop", *export)
    shop = run("new", "shop", *export, "--unit", "Boxes=12")
    assert shop.totals == {"soap": 42, "tea": 9} and shop.of("price") == {"soap": 1, "tea": 5}
    assert (
        run("update", "shop", *sales("Item,Qty,Unit,Price", "soap,1,Box,12", first=3)).totals["soap"]
        == 42 + 36
    )


@pytest.mark.parametrize(
    ("header", "rows", "flag", "price"),
    [
        ("Item,Qty,Price,VAT", ["a,2,12,4"], "--tax-included", 10),
        ("Order,Item,Qty,Price,Discount", ["1,a,1,30,4", "1,b,1,10,"], "--column order_discount", 27),
    ],
)
def test_an_assumptions_flag_gives_the_right_import(header, rows, flag, price):
    words = hint(run("new", "first", *sales(header, *rows)).said, flag)[: 1 + ("tax" not in flag)]
    assert run("new", "shop", *sales(header, *rows), *words).of("price")["a"] == approx(price)


@pytest.mark.parametrize(
    ("header", "rows", "price"),
    [
        ("Item,Qty,Price,Currency", ["a,2,46.000,IDR"], 46_000),
        ("Item,Qty,Price", ["a,2,Rp46.000"], 46_000),
        ("Item,Qty,Price", ["a,2,\uff11\uff12\uff0e\uff15"], 12.5),
        ("Item,Qty,Price,Total", ["a,30,46.000,1.380.000"], 46_000),
        ("Item,Qty,Price,Total", ["a,4,500,2.000"], 500),
        ("Item,Qty,Price,Currency", ["a,2,1.250,KWD"], 1.25),
        ("Item,Qty,Price", ["a,2,1.250", "b,1,0.800"], 1.25),
    ],
)
def test_the_currency_or_other_figures_settle_the_decimal_mark(header, rows, price):
    assert run("new", "shop", *sales(header, *rows)).of("price")["a"] == price


@pytest.mark.parametrize(
    ("header", "rows"),
    [
        ("Item,Type,Qty", ["a,Sale,-2", "a,Purchase,40", "a,Stock adjustment,-1"]),
        ("Item,Event type,Qty", ["a,purchase,2"]),
        ("Item,Status,Qty", ["a,已取消,5", "a,Đã hủy,5", "a,Отменён,5", "a,Refund cancelled,2"]),
        ("Item,Payment type,Qty", ["a,Transfer,1", "a,Cash,1"]),
        ("Item,Qty,Returned quantity", ["a,3,1", "a,4,4"]),
        ("Item,Status,Qty", ["a,Completed,2", "a,Completed,3", "a,Refunded,-3"]),
    ],
)
def test_only_the_rows_that_are_sales_count(header, rows):
    assert run("new", "shop", *sales(header, *rows)).totals == {"a": 6}


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("Item,Qty,Unit price,Subtotal,Taxes,Total", "a,2,12,20,4,24"),
        ("Item,Qty,Gross amount,VAT,Net amount", "a,2,24,4,20"),
        ("Item,Qty,Price (incl. VAT),VAT", "a,2,12,4"),
        ("Item,Qty,Product sales,Selling fees,Total", "a,2,20,-3,17"),
    ],
)
def test_takings_are_without_tax_and_before_a_marketplaces_fees(header, row):
    assert run("new", "shop", *sales(header, row)).of("price") == {"a": 10}


def test_an_export_with_a_row_for_each_order_is_sent_back_for_its_lines():
    export = sales("Receipt number,Net sales,Description", '1,9,"2 x Tea, 1 x Bun"')
    assert "Receipts by item" in refused("new", "shop", *export)


def test_a_code_page_is_named_with_a_sample_and_remembered():
    export = ("Item,Qty", "Żółty ręcznik,1")
    said = run("new", "first", *sales(*export, encoding="cp1250")).said
    assert re.search(r"the encoding is \S+, as in '.*cznik'", said)
    run("new", "shop", *sales(*export, encoding="cp1250"), *hint(said, "--encoding"))
    run("update", "shop", *sales(*export, first=3, encoding="cp1250"))
    assert run("update", "shop", *sales(*export, first=6)).totals == {"Żółty ręcznik": 9}


def test_stock_is_added_up_over_the_columns_that_flags_name():
    files = (*sales("SKU,Qty", "a,1"), *products("SKU,Laden,Lager,Minimo\na,5,20,3\n"))
    first = run("new", "first", *files)
    assert not first.stock() and "--column stock=HEADING" in first.said
    assert run("new", "shop", *files, "--column", "stock=Laden", "--column", "stock=Lager").stock() == {
        "a": 25
    }


def test_a_launch_that_a_spreadsheet_made_a_number_is_not_passed_over():
    assert "day number" in refused("new", "shop", *sales("SKU", "a"), *products("SKU,Launched\na,45306\n"))


def test_a_column_that_names_other_products_is_asked_about():
    files = (*sales("SKU,Qty,Price", "set,1,9"), *products("SKU,Bundle of,Each\nset,cup,4\ncup,,\n"))
    words = hint(refused("new", "shop", *files), "--column part")
    assert run("new", "shop", *files, *words, "--column", "part_units=Each").totals == {"cup": 12}


def test_the_help_and_a_wrong_role_list_every_role():
    for said in (
        command("update", "--help")[1],
        refused("new", "shop", *sales("SKU", "a"), "--column", "x=1"),
    ):
        assert set(ROLES) <= set(re.findall(r"\w+", said))


def test_bad_rows_are_left_out_up_to_a_twentieth():
    export = sales("Item,Qty,Price", "a,1,5", days=38)
    with Path("sales.csv").open("a") as file:
        file.write("2024-03-02,a,two,5\n2024-03-03,a,1,free\n")
    shop = run("new", "shop", *export)
    assert shop.totals == {"a": 38} and "2 rows that cannot be read: row 40, column Qty" in shop.said
    with Path("sales.csv").open("a") as file:
        file.write("2024-03-32,a,1,5\n")
    assert "row 42, column Date" in refused("new", "other", *export)


def test_a_file_that_is_cut_anywhere_in_a_row_is_never_misread():
    export = sales("SKU,Name,Qty,Price", "MUG-10,Blue mug,12,14.5", days=30)
    whole = Path("sales.csv").read_text()
    for lost in (1, 2, 4, 5, 6, 7, 12, 20, 26):
        Path("sales.csv").write_text(whole[:-lost])
        if lost == 1:
            assert run("new", "whole", *export).takings == {"MUG-10": 30 * 12 * 14.5}
        elif lost == 26:
            shop = run("new", "shop", *export)
            assert shop.totals == {"MUG-10": 29 * 12} and "looks cut short" in shop.said
        else:
            assert "row 31 has no line break at its end, and looks cut short" in refused(
                "new", "shop", *export
            )


@pytest.mark.parametrize(
    ("heading", "usual", "last", "is_cut"),
    [
        ("Price", "12.50", "1", True),
        ("Price", "12.50", "14.5", True),
        ("Price", "12.50", "1,014.75", False),
        ("Price", "12.99", "15", False),
        ("Status", "Cancelled", "Canc", True),
    ],
)
def test_a_new_products_last_cell_is_cut_if_it_lacks_the_form_of_its_column(heading, usual, last, is_cut):
    export = sales(f"SKU,Qty,{heading}", f"a,1,{usual}", days=30)
    with Path("sales.csv").open("a") as file:
        file.write(f'2024-03-30,b,2,"{last}"')
    said = refused("new", "shop", *export) if is_cut else run("new", "shop", *export).said
    assert ("looks cut short" in said) == is_cut


def test_a_footer_with_no_line_break_is_not_a_cut_row():
    export = sales("Qty,Price,SKU", "1,10,a")
    with Path("sales.csv").open("a") as file:
        file.write("\n3,record(s) downloaded\nSeller ID : mugs")
    assert "cut short" not in run("new", "shop", *export).said


def test_flags_are_remembered_when_an_export_gains_a_column():
    flags = ("--column", "price=Each", "--tax-included", "--skip", "Staff")
    run("new", "shop", *sales("Item,Qty,Each,VAT,Channel", "a,2,12,4,Shop", "a,9,12,18,Staff"), *flags)
    later = sales("Till,Item,Qty,Each,VAT,Channel", "x,a,2,6,2,Shop", "x,a,9,6,9,Staff", first=3)
    assert run("update", "shop", *later).takings == approx({"a": 60 + 30})


def test_a_product_files_flags_do_not_pass_to_sales_with_the_same_headings():
    counts = products("SKU,Name,Qty,Price\na,Mug,7,10\n")
    shop = run("new", "shop", *sales("SKU,Name,Qty,Price", "a,Mug,2,10"), *counts, "--column", "stock=Qty")
    assert shop.totals == {"a": 6} and shop.stock() == {"a": 7}


def test_an_unclear_count_names_the_flag_that_settles_it():
    files = (*sales("SKU,Qty", "a,1"), *products("SKU;Stock\na;1.200\n"))
    assert "--decimal-comma" in refused("new", "shop", *files)
    assert run("new", "shop", *files, "--decimal-comma").stock() == {"a": 1200}


def test_a_wrong_cell_of_a_wide_table_costs_no_other_product_its_day():
    export = sales("Tea,Bun", "1,2", days=30)
    with Path("sales.csv").open("a") as file:
        file.write("2024-03-31,#REF!,2\n")
    shop = run("new", "shop", *export)
    assert shop.totals == {"Bun": 62, "Tea": 30} and "row 32, column Tea" in shop.said


def test_another_kind_of_export_does_not_repeat_the_last_day_under_other_order_numbers():
    run("new", "shop", *sales("Order,SKU,Qty", "7,a,2"))
    assert run("update", "shop", *sales("Receipt,Code,Units", "R-1,a,2", first=2)).totals == {"a": 10}


def test_another_kind_of_export_that_names_no_known_product_is_asked_about():
    run("new", "shop", *sales("SKU,Qty", "a,1", "b,1", "c,1"))
    later = sales("Barcode,Ours,Units", "51,a,1", "52,b,1", "53,c,1", first=3)
    said = refused("update", "shop", *later)
    assert "--column product=HEADING" in said
    shutil.copytree("shop", "other")
    assert run("update", "shop", *later, "--column", "product=Ours").totals == dict.fromkeys("abc", 6)
    assert len(run("update", "other", *later, *hint(said, "--column sku")).ids) == 6


def test_a_folders_product_with_html_in_its_name_stays_one():
    Path("shop").mkdir()
    Path("shop/products.csv").write_text("product,price,cost\nA &amp; B,10,5\n")
    Path("shop/sales.csv").write_text("date,product,units\n2024-02-28,A &amp; B,1\n2024-02-29,A &amp; B,1\n")
    assert run("update", "shop", *sales("Item,Qty,Price", "A &amp; B,1,10")).totals == {"A &amp; B": 5}


def test_lines_in_another_currency_keep_only_their_units():
    shop = run("new", "shop", *sales("Item,Qty,Price,Currency", "a,1,10,GBP", "a,1,10,GBP", "a,1,120,SEK"))
    assert shop.totals == {"a": 9} and shop.of("price") == {"a": 10} and "lines in 'SEK'" in shop.said


def test_variants_that_share_a_sku_are_named_with_the_flag_that_parts_them():
    Path("sales.csv").write_text(
        "Sale Date,Item Name,Buyer,Quantity,Price,Variations,SKU\n"
        + "".join(f"03/0{day}/25,Print,b,1,20,S,PR\n03/0{day}/25,Print,b,2,30,L,PR\n" for day in (4, 5))
    )
    shop = run("new", "shop", "--sales", "sales.csv")
    assert shop.totals == {"PR": 6} and "to 2025-03-05" in shop.said
    assert hint(shop.said.partition("share a SKU")[2], "--column") == ["--column", "product=HEADING"]
    parted = run("new", "parted", "--sales", "sales.csv", "--column", "product=Item Name")
    assert parted.totals == {"Print - L": 4, "Print - S": 2}


def test_a_listings_term_ends_no_product_and_its_list_of_skus_is_none():
    listings = products(
        'Title,SKU,Quantity,Start date,End date\nMug,a,7,2024-02-05,2024-03-05\nSoap,"b,c",3,,\n'
    )
    shop = run("new", "shop", *sales("SKU,Qty,Price", "a,1,10", "b,1,5"), *listings)
    assert shop.ids == ("a", "b") and shop.stock() == {"a": 7} and not shop.cells("ends")
    assert "several SKUs ('b,c')" in shop.said
