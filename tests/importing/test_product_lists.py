"""Product lists as shops keep and export them."""

import lzma
from pathlib import Path

import openpyxl
import pytest
from pytest import approx

from fashionsim import InputError
from fashionsim.importing.retailer import task_from_spreadsheet
from fashionsim.multichannel.scenario import load_scenario

LISTS = Path(__file__).with_name("product_lists")
TABLES = Path(__file__).parents[1] / "cases" / "tables"
REAL = Path(__file__).parents[3] / "shared" / "data"
PLAIN = "Name,Cost,Price,Stock,Daily sales\n"
MUG = ("Mug", 4, 10, 30, 2)


@pytest.fixture
def convert(tmp_path):
    """From a file or its text to each product's name, cost, price, stock and sales; the notes; the task."""

    def run(source):
        if isinstance(source, str):
            (tmp_path / "list.csv").write_text(source, encoding="utf-8")
            source = tmp_path / "list.csv"
        notes = "\n".join(task_from_spreadsheet(source, tmp_path / "shop.toml"))
        task = load_scenario(tmp_path / "shop.toml")
        return (
            [(p.name, p.cost, p.price_budget, p.stock, p.demand_budget) for p in task.products],
            notes,
            task,
        )

    return run


@pytest.mark.parametrize(
    ("case", "products", "said"),
    [
        ("subtotal", [MUG, ("Cap", 12, 10, 3, 1)], "'Cap' sells below cost"),
        (
            "parent_rows",
            [("Tee - S", 8, 20, 5, 1), ("Tee - M", 8, 20, 7, 2)],
            "'Regular price', not 'Sale price'",
        ),
        ("two_prices", [("Mug", 4, 12, 30, 2)], "price: from 'Regular price', not 'Sale price'"),
        ("sizes", [("Tee - S", 8, 20, 5, 1), ("Tee - M", 8, 20, 5, 2)], "told apart by 'Size'"),
        ("stock_flag", [("Mug", 4, 10, 250, 2)], "unused columns: 'In stock?'"),
        ("shopify_headings", [MUG], "stock: from 'Variant Inventory Qty'"),
        ("square_headings", [MUG], "stock: from 'Current Quantity Main Street'"),
    ],
)
def test_a_list_gives_its_products_and_says_how(convert, case, products, said):
    found, notes, _ = convert(LISTS / f"{case}.csv")
    assert found == products and said in notes


def test_each_extra_column_is_used_or_named(convert):
    _, notes, task = convert(LISTS / "extra_columns.csv")
    assert 1.5 * task.products[0].elasticity == approx(2.5, rel=1e-5)
    assert "unused columns: 'Case pack', 'Shelf life days', 'On order', 'Reorder point'" in notes


@pytest.mark.parametrize(
    ("source", "days"),
    [
        (LISTS / "lead_weeks.csv", 42),
        *(
            (f"Name,Cost,Price,Daily sales,{heading}\nMug,4,10,2,{cell}\n", days)
            for heading, cell, days in [
                ("Supplier lead time in months", 2, 60),
                ("lead_time_wks", 1.5, 10.5),
                ("Lead time (business days)", 10, 14),
                ("Lead time [hours]", 48, 2),
                ("Lead time", "6 weeks", 42),
                ("Lead time (weeks)", "10 days", 10),
                ("Lead time variance", 3, 7),
            ]
        ),
    ],
)
def test_a_lead_time_becomes_days(convert, source, days):
    task = convert(source)[2]
    assert task.lead_of(task.products[0])[0] == approx(days)


@pytest.mark.parametrize(
    ("headings", "cells"),
    [
        ("Stock,Weekly sales", "30,14"),
        ("Stock,Units sold (last 30 days)", "30,60"),
        ("Stock,Avg. sales/month", "30,60"),
        ("Stock,Average daily sales (last 90 days)", "30,2"),
        ("Stock,Daily sales,Units sold per week", "30,$20,14"),
        ("Stock,Daily sales (USD),Daily sales (units)", "30,20,2"),
        ("Stock,Days of sales,Sales today,Sales per day", "30,15,9,2"),
        ("In stock,Qty,Daily sales", "1,30,2"),
        ("Stock,Available,Daily sales", "yes,30,2"),
        ("Stock value,Stock ($),Min stock,On hand,Daily sales", "120,120,5,30,2"),
        ("Current Quantity High St,New Quantity High St,Current Quantity Mall,Daily sales", "10,99,20,2"),
    ],
)
def test_stock_and_sales_are_found_among_lookalikes(convert, headings, cells):
    assert convert(f"Name,Cost,Price,{headings}\nMug,4,10,{cells}\n")[0] == [MUG]


@pytest.mark.parametrize(
    ("headings", "cells", "said"),
    [
        ("MRP,Sale price", "12,10", "from 'Sale price', not 'MRP'"),
        ("Regular price,Sale price", ",10", "from 'Sale price'"),
        ("Compare at price,Price / Canada,Price (USD)", "12,14,10", "from 'Price (USD)'"),
    ],
)
def test_the_price_that_is_taken_is_named(convert, headings, cells, said):
    products, notes, _ = convert(f"Name,Cost,{headings},Stock,Daily sales\nMug,4,{cells},30,2\n")
    assert products == [MUG] and said in notes


@pytest.mark.parametrize(
    "rows",
    [
        "Mug,4,10,30,2\nMugs Total,4,10,30,2\nCap,5,9,3,1\nCaps Total,5,9,3,1\nGrand Total,9,19,33,3",
        "Total kitchen,9,19,33,3\nMug,4,10,30,2\nCap,5,9,3,1",
        "Mug,4,10,30,2\nCap,5,9,3,1\n,9,19,33,3",
        "Kitchen,,,,\nMug,4,10,30,2\nTotal for kitchen,,,30,\nCap,5,9,3,1\nTOTAL:,,,33,3\nPrinted 3 May",
    ],
)
def test_totals_and_headings_are_not_products(convert, rows):
    products, notes, _ = convert(PLAIN + rows)
    assert products == [MUG, ("Cap", 5, 9, 3, 1)] and "a total, not a product: row" in notes


def test_a_product_may_be_called_total(convert):
    products, notes, _ = convert(PLAIN + "Mug,4,10,30,2\nColgate Total,1,3,30,2\nTotal 0% yoghurt,1,2,9,4\n")
    assert len(products) == 3 and "a product, since its figures add up no other rows: row 3" in notes


@pytest.mark.parametrize(
    "text",
    [
        "Handle,Title,Option1 Name,Option1 Value,Cost per item,Variant Price,Daily sales,Image Src\n"
        "tee,Tee,Size,S,8,20,1,a.jpg\ntee,,,M,8,20,1,\ntee,,,,,,,b.jpg\n",
        "Name,Size,Cost,Price,Daily sales\nTee,S,8,20,1\n,M,8,20,1\n",
        "Handle,Title,Cost,Price,Daily sales\nS,Tee,8,20,1\nM,Tee,8,20,1\n",
        "Name,SKU,Cost,Price,Daily sales\nTee,S,8,20,1\nTee,M,8,20,1\n",
        "ID,Name,Parent,Cost,Price,Daily sales\n1,Tee,,8,20,2\n2,Tee - S,id:1,,20,1\n3,Tee - M,id:1,,20,1\n",
    ],
)
def test_each_variation_is_one_product(convert, text):
    assert convert(text)[0] == [("Tee - S", 8, 20, 0, 1), ("Tee - M", 8, 20, 0, 1)]


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (LISTS / "money_as_units.csv", r"row 2, column Daily sales: '\$20.00' is money"),
        (PLAIN + "Mug,4,10,£120,2", "column Stock: '£120' is money"),
        (PLAIN + "Mug,4,10,30,20%", "column Daily sales: '20%' is a percentage"),
        (PLAIN + "Mug,$4,€10,30,2", "use one currency"),
        (PLAIN + "Mug,4,10,30,2\nMug,4,10,9,2", "'Mug' is also in row 2"),
        (PLAIN + "Total,4,10,30,2", "has no products"),
        ("Name,Cost,Price,Daily sales ($)\nMug,4,10,20", r"'Daily sales \(\$\)' is money"),
        ("Name,Cost,Price,Units sold\nMug,4,10,20", "put the period in the heading 'Units sold'"),
        ("Name,Cost,Prcie,Daily sales\nMug,4,10,2", r"price is missing \(is it 'Prcie'\?\)"),
        ("Name,Cost,Price,price,Daily sales\nMug,4,10,9,2", "'Price' is there twice"),
        (TABLES / "stray_quote.csv", "row 3: a quote"),
        (TABLES / "thousands.csv", "row 3, column Price: 1,200 has no quotes"),
        ("Category: All\n\nWeek,tea: (France)\n2024-01-07,5\n2024-01-14,7", "no header row was found"),
        (TABLES / "trends_yearly.csv", "no header row was found"),
    ],
)
def test_a_refusal_names_its_cause(convert, source, cause):
    with pytest.raises(InputError, match=cause):
        convert(source)


def test_a_workbook_that_shows_sales_as_money_is_refused(convert, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(PLAIN.strip().split(","))
    book.active.append(MUG)
    book.active["E2"].number_format = '"$"#,##0.00'
    book.save(tmp_path / "list.xlsx")
    with pytest.raises(InputError, match="is money"):
        convert(tmp_path / "list.xlsx")


@pytest.mark.parametrize(
    ("case", "names"),
    [
        ("windows_1251", ["Кружка", "Чайник белый", "Сахар"]),  # noqa: RUF001
        ("shift_jis", ["マグカップ", "緑茶", "お菓子セット"]),
    ],
)
def test_names_keep_their_script(convert, case, names):
    assert [product[0] for product in convert(TABLES / f"{case}.csv")[0]] == names


@pytest.mark.parametrize("other", ["COO", "Coat", "Cost per case", "Total cost", "Shipping cost", "Count"])
def test_no_hint_points_at_a_column_of_another_meaning(convert, other):
    with pytest.raises(InputError, match="cost is missing") as caught:
        convert(f"Name,{other},Rental price,Sales tax\nMug,4,10,2\n")
    assert len(caught.value.problems) == 3 and "'" not in str(caught.value).replace("product's", "")


@pytest.mark.parametrize(
    "text",
    [
        "Name,Created at,Lineitem quantity,Lineitem name\n#1,2024-03-01 10:00:00 -0700,1,Mug\n",
        "Date,Item,Qty,Cost,Price\n03/04/2024,Mug,1,4,10\n",
        "Date,Name,Cost,Price,Daily sales\n2024-03-01,Mug,4,10,2\n2024-03-02,Mug,4,10,3\n",
        "Product,2024-03-01,2024-03-02,2024-03-03\nMug,1,0,2\n",
        "2024-03-01,09:58,1,Bread\n" * 21_000,
    ],
    ids=["orders", "lines", "days", "wide", "long and headless"],
)
def test_a_sales_export_is_sent_to_the_command_for_it(convert, text):
    with pytest.raises(InputError, match=r"looks like sales by date.*fashionsim new --sales"):
        convert(text)


def test_a_list_may_have_dates_of_its_own(convert):
    assert convert("Date," + PLAIN + "2024-03-01,Mug,4,10,30,2\n2024-03-01,Cap,5,9,3,1\n")[0][0] == MUG


@pytest.mark.skipif(not REAL.is_dir(), reason="needs the real exports")
def test_real_exports_are_told_what_they_lack(convert, tmp_path):
    for file in [*REAL.glob("sales/*.xz"), *REAL.glob("shopify/*.csv")]:
        content = file.read_bytes()
        (tmp_path / "real.csv").write_bytes(lzma.decompress(content) if file.suffix == ".xz" else content)
        with pytest.raises(InputError, match="fashionsim new --sales") as caught:
            convert(tmp_path / "real.csv")
        is_sales = file.name.startswith(("bakery", "pharmacy", "shopify_orders", "square_items"))
        assert ("looks like sales" in str(caught.value)) == is_sales, file.name
        assert "is it" not in str(caught.value)
