"""What `new --sales` makes of shops' exports, on small invented files."""

import csv
import datetime
import io
import random
import subprocess
import sys
from pathlib import Path

import openpyxl
import pytest
from pytest import approx

from fashionsim.cli import main
from fashionsim.core.errors import InputError
from fashionsim.history import limits
from fashionsim.importing.create import create_shop
from fashionsim.importing.request import Request
from tests.importing.shops import Shop

FIRST = datetime.date(2024, 3, 1)
SHOPIFY = (
    "Name,Email,Financial Status,Currency,Subtotal,Shipping,Discount Amount,Created at,Lineitem quantity,"
    "Lineitem name,Lineitem price,Lineitem sku,Billing Name,Cancelled at,Vendor,Lineitem discount\n"
)
ORDERS = SHOPIFY + (
    "#1,ada@example.com,paid,USD,34,0,6,2024-03-01 23:50:00 -0700,2,Mug,10,MUG,Ada Byron,,Kiln,2\n"
    "#1,ada@example.com,,,,,,2024-03-01 23:50:00 -0700,1,Cap - Red,20,,,,Hats,0\n"
    "#1,ada@example.com,,,,,,2024-03-01 23:50:00 -0700,1,Tip,5,,,,,0\n"
    "#2,bo@example.com,refunded,USD,30,0,0,2024-03-02 09:00:00 -0700,1,Mug,10,MUG,Bo Li,2024-03-03,Kiln,0\n"
    "#2,bo@example.com,,,,,,2024-03-02 09:00:00 -0700,1,Cap - Red,20,,,,Hats,0\n"
    "#3,cy@example.com,paid,USD,30,4,4,2024-03-03 09:00:00 -0700,3,Mug,10,MUG,Cy Young,,Kiln,0\n"
)
CATALOG = (
    "Handle,Title,Vendor,Type,Option1 Value,Variant SKU,Variant Inventory Tracker,Variant Inventory Qty,"
    "Variant Inventory Policy,Variant Price,Cost per item,Image Src\n"
    "cap,Cap,Hats,Wear,Blue,,shopify,0,deny,20,9,\ncap,,,,Red,,shopify,7,continue,20,,\ncap,,,,,,,,,,,a.png\n"
    "mug,Mug,Kiln,Home,Default Title,MUG,shopify,12,deny,10,4,\n"
)


def on(day):
    return FIRST + datetime.timedelta(day)


@pytest.fixture
def save(tmp_path):
    def write(content):
        path = tmp_path / f"export{len(list(tmp_path.glob('export*')))}.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def shop(tmp_path, save):
    def make(*sales, products=(), columns=(), **options):
        options["columns"] = list(dict(columns).items())
        folder = tmp_path / f"shop{len(list(tmp_path.glob('shop*')))}"
        return Shop(
            folder, create_shop(folder, Request([*map(save, sales)], [*map(save, products)], **options))
        )

    return make


@pytest.fixture
def refusal(shop, tmp_path):
    def refuse(*sales, **options):
        before = set(tmp_path.glob("shop*"))
        with pytest.raises(InputError) as caught:
            shop(*sales, **options)
        assert set(tmp_path.glob("shop*")) == before
        return str(caught.value)

    return refuse


def test_shopify_orders_lose_their_cancellations_tips_and_discounts(shop):
    made = shop(ORDERS)
    assert made.sales == {"Cap - Red": [1, 0, 0], "MUG": [2, 0, 3]}
    # The order's 6 includes the mugs' own 2, and order 3's 4 was its shipping.
    assert made.scenario.prices[0] == approx([20 * 34 / 38, 9 * 34 / 38], abs=1e-4)
    assert made.scenario.prices[2, 1] == 10
    assert "2 lines cancelled, in 1 order" in made.said and "1 line of tips" in made.said
    assert made.scenario.settings.currency == "USD"
    assert "lead_time" not in made.scenario.settings.model_fields_set and "--lead-time" in made.said


def test_costs_and_counts_join_by_sku_or_by_name_and_variant(shop):
    made = shop(ORDERS, products=[CATALOG, "SKU,Stock\nOTHER,3\n"], lead_time=3)
    price = made.of("price")
    assert made.of("cost") == approx({"MUG": 4, "Cap - Red": price["Cap - Red"] * 4 / price["MUG"]}, abs=0.01)
    assert made.of("cost_assumed") == {"MUG": False, "Cap - Red": True}
    assert "the cost is assumed" in made.scenario.notes[0]
    assert made.of("category") == {"Cap - Red": "Wear", "MUG": "Home"}
    assert made.counts() == [("Cap - Red", 3, 7, None), ("MUG", 3, 12, None)]
    assert "joined 2 of the 2" in made.said and "another shop's" in made.said and "oversold" in made.said
    assert made.scenario.settings.lead_time == 3


def test_a_conflicting_cost_is_assumed_and_an_untracked_or_negative_count_is_none(shop):
    catalog = CATALOG.replace("shopify,7", ",7") + "old,Old mug,,,Default Title,MUG,shopify,12,deny,10,5,\n"
    made = shop(ORDERS, products=[catalog.replace(",12,", ",-2,")], margin=0.25)
    assert made.of("cost")["MUG"] == 5 and made.of("cost_assumed")["MUG"] and "from 4 to 5" in made.said
    assert not made.counts()
    assert all(word in made.said for word in ("several costs", "untracked", "below 0"))


@pytest.mark.parametrize(
    ("inventory", "incoming"),
    [
        ("Handle,Title,Option1 Value,SKU,HS Code,COO,High St,Depot\nmug,Mug,Default Title,MUG,,,5,4\n", []),
        (
            "Token,Item Name,Variation Name,SKU,Current Quantity A,Current Quantity"
            " B\nT,Mug,Regular,MUG,5,4\n",
            [],
        ),
        ("ID,SKU,Name,In stock?,Stock,Regular price\n1,MUG,Mug,1,9,10\n", []),
        (
            "Handle,Title,SKU,Location,Incoming (not editable),Available (not editable),On hand (current)\n"
            "mug,Mug,MUG,A,6,5,8\nmug,Mug,MUG,B,0,4,4\nmug,Mug,MUG,C,not stocked,not stocked,not stocked\n",
            [("MUG", 3, 6, 7)],
        ),
    ],
)
def test_inventory_exports_add_up_their_locations(shop, inventory, incoming):
    assert shop(ORDERS, products=[inventory]).counts() == [*incoming, ("MUG", 3, 9, None)]


OTHER_SYSTEMS = {
    "square": "Date,Time,Category,Item,Qty,Price Point Name,SKU,Gross Sales,Discounts,Net Sales,Event Type\n"
    "2024-03-14,12:00:00,,Mug,-1.0,Regular,,-$9.00,$0.00,-$9.00,Refund\n"
    "2024-03-14,11:00:00,,Mug,3.0,Regular,,$30.00,-$6.00,$24.00,Payment\n"
    "2024-03-13,11:00:00,,Mug (Voided),1.0,Regular,,$0.00,$0.00,$0.00,Payment\n"
    "2024-03-13,10:30:00,,Custom Amount,1.0,,,$3.00,$0.00,$3.00,Payment\n"
    "2024-03-13,10:00:00,,Mug,2.0,,,$20.00,$0.00,$20.00,Payment\n",
    "woocommerce": "Order Number,Order Status,Order Date,First Name (Billing),Cart Discount Amount,SKU,Item"
    " #,Item Name,Quantity (- Refund),Item Cost\n1,Completed,2024-03-13 10:00,Ada,0,,1,Mug,2,10\n"
    "2,Failed,2024-03-13 11:00,Bo,0,,1,Mug,9,10\n3,Processing,2024-03-14 10:00,Cy,6,,1,Mug,3,8\n",
    "etsy": "Sale Date,Item Name,Buyer,Quantity,Price,Discount Amount,Item Total,Order ID,Variations,SKU\n"
    "03/13/24,Mug,Ada,2,10,0,20,1,Personalization:For Ada,\n"
    '03/14/24,Mug,Bo,3,10,6,30,2,"Personalisation:Bo, x",\n',
    "amazon": "amazon-order-id\tpurchase-date\torder-status\tproduct-name\tsku\tquantity\titem-price\t"
    "item-promotion-discount\n1-1\t2024-03-13T10:00:00+00:00\tShipped\tA mug\tMug\t2\t20\t\n"
    "1-2\t2024-03-13T11:00:00+00:00\tCancelled\tA mug\tMug\t0\t\t\n"
    "1-3\t2024-03-14T10:00:00+00:00\tShipped\tA mug\tMug\t3\t30\t6\n",
    "lightspeed": "Date,Receipt Number,Line Type,Customer Name,Quantity,Subtotal,Total,Details,Status,Sku\n"
    "2024-03-13 10:00,1,Sale,Ada,2,20,22,2 X Mug,CLOSED,\n2024-03-13 10:00,1,Sale Line,,2,20,22,Mug,,\n"
    "2024-03-13 10:00,1,Payment,,,,,Cash,,\n2024-03-13 11:00,2,Sale,,5,50,55,5 X Mug,VOIDED,\n"
    "2024-03-13 11:00,2,Sale Line,,5,50,55,Mug,,\n2024-03-14 10:00,3,Sale Line,,3,24,26,Mug,,\n",
    "first lines": "Order ID,Created at,Lineitem name,Lineitem quantity,Lineitem price\n"
    "1,2024-03-13,Shipping,1,4\n1,,Mug,2,10\n2,2024-03-14,Mug,3,8\n",
    "german": "Verkäufe März\n\nDatum;Kunde;Artikel;Menge;Einzelpreis (€);Rabatt %\n"
    "13.03.2024;Ada;Mug;2;10,00;\n13.03.2024;Ada;Versandkosten;1;4,90;\n14.03.2024;Bo;Mug;3;10,00;20\n"
    "Summe;;;6;24,90;\n".encode("cp1252"),
    "decimal commas in quotes": 'Date,Type,Item,Qty,Price\n2024-03-13,Draft,Mug,2,"10,00"\n'
    '2024-03-13,,Tip,1,"1,50"\n2024-03-14,Draft,Mug,3,"8,00"\n',
    "totals": "Sold on,Item,No. of units,Total\n13 Mar 2024,Mug,2,20\n13 Mar 2024,Total,2,20\n"
    "14 Mar 2024,Mug,3,24\n,Grand total,5,44\nPrinted by the till\n",
    "refund events": "Date,Receipt type,Item,Quantity,Price\n2024-03-13,Sale,Mug,2,10\n"
    "2024-03-13,Sale,Mug,7,10\n2024-03-14,Refund,Mug,7,10\n2024-03-14,Sale,Mug,3,8\n",
}


@pytest.mark.parametrize("system", OTHER_SYSTEMS)
def test_other_systems_exports_come_to_the_same_sales(shop, system):
    made = shop(OTHER_SYSTEMS[system])
    assert made.sales == {"Mug": [2, 3]}
    assert made.scenario.prices[:, 0].tolist() == [10, 8]
    assert made.scenario.first_date == on(12)


def test_a_workbook_is_read_from_its_sheet_of_lines(shop):
    book, content = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["Total", 44])
    for title in ("March", "April"):
        sheet = book.create_sheet(title)
        for row in (["Sales"], ["Date", "Product", "Qty"], [on(0), "007", 2], [on(1), "007", 1.5]):
            sheet.append(row)
    book.save(content)
    made = shop(content.getvalue())
    assert made.sales == {"007": [2, 1.5]} and "not 'April'" in made.said


def test_a_return_undoes_its_own_line_and_no_other(shop):
    made = shop(
        "Invoice,Code,Description,Quantity,Date,Price\n"
        "1,A,Pen,5,2024-03-01 09:00,2\n2,B,Kite,80995,2024-03-02 09:15,2\n"
        "C3,B,Kite,-80995,2024-03-02 09:27,2\n"
        "C4,A,Pen,-5,2024-03-03 09:00,2\n5,A,Pen,5,2024-03-03 10:00,2\nC6,A,Pen,-5,2024-03-03 11:00,3\n"
        "C7,A,Pen,-9,2024-03-03 12:00,2\n8,A,found,400,2024-03-03 13:00,0\n"
        "9,A,Free pen,1,2024-03-01 13:00,0\n"
        "10,POST,POSTAGE,1,2024-03-03 13:00,9\n10,C,Shipping box,1,2024-03-03 13:00,9\n"
    )
    assert made.sales == {"A": [1, 0, 5], "B": [0, 0, 0], "C": [0, 0, 1]}
    assert "2 lines of returns" in made.said and "stock corrections" in made.said


def test_overlapping_exports_count_an_order_once_and_heed_its_later_cancellation(shop):
    lines = ORDERS.splitlines(keepends=True)
    earlier = "".join(lines[:6]).replace("Bo Li,2024-03-03", "Bo Li,")
    assert shop(earlier, SHOPIFY + "".join(lines[4:]), earlier).sales == shop(ORDERS).sales


def test_files_without_orders_count_once_unless_they_are_plainly_other_sales(shop):
    def daily(days, units):
        return "date,product,units\n" + "".join(f"{on(day)},a,{units}\n" for day in days)

    assert shop(daily(range(4), 2) + f"{on(4)},a,1\n", daily(range(2, 6), 2)).sales == {"a": [2] * 6}
    assert shop(daily(range(4), 2), daily(range(4), 3)).sales == {"a": [5] * 4}


@pytest.mark.parametrize("seed", range(3))
def test_totals_match_a_plain_replay_however_the_lines_are_split(shop, seed):
    rng = random.Random(seed)
    lines = [(at, rng.choice("abc"), rng.choice([1, 2, 3, -1, -2]), rng.choice([4, 5])) for at in range(400)]
    lines[0], lines[-1] = (0, "z", 1, 1), (399, "z", 1, 1)
    standing = []
    for at, product, units, price in lines:
        if units > 0:
            standing.append((at, product, units, price))
        elif earlier := [line for line in standing if line[1:] == (product, -units, price)]:
            standing.remove(earlier[-1])
    expected = {product: [0] * 20 for product in "abcz"}
    for at, product, units, _ in standing:
        expected[product][at // 20] += units
    rows = [
        f"{at},{on(at // 20)} {at % 20}:00,{product},{units},{price}\n" for at, product, units, price in lines
    ]
    parts = (rows[:250], rows[rng.randrange(250) :][::-1])
    assert shop(*("order,date,sku,qty,price\n" + "".join(part) for part in parts)).sales == expected


def test_wide_tables_have_products_or_dates_across(shop):
    made = shop(
        "datum,Tea,Cake,Total,Promo,Year,Weekday Name,Enum Value,Raining\n"
        "01-12-2014,0,0,0,0,2014,Sunday,0,no\n1/13/2014,2.5,1,3.5,1,2014,Monday,1,yes\n"
        "01-14-2014,-1,,-1,0,2014,Tuesday,2,no\nTotal,1.5,1,2.5,,,,,\n"
    )
    assert made.sales == {"Cake": [0, 1, 0], "Tea": [0, 2.5, 0]}
    assert made.scenario.first_date == datetime.date(2014, 1, 12) and "stand-in price" in made.said
    days = range(1200)
    made = shop(
        f"SKU,Price,{','.join(str(on(day)) for day in days)},Total\n007,3,{'2,' * 1200}2400\n"
        f"B,1,{'0,' * 1199}4,4\nTotal,,{'2,' * 1199}6,2404\n"
    )
    assert made.totals == {"007": 2400, "B": 4} and made.of("price") == {"007": 3, "B": 1}


def test_weekly_totals_are_weeks_and_are_counted_after_the_last(shop):
    made = shop(
        "Week,Tea\n" + "".join(f"{on(7 * week)},5\n" for week in range(6)), products=["Name,Stock\nTea,3\n"]
    )
    assert made.sales == {"Tea": [5] * 6} and made.counts() == [("Tea", 42, 3, None)]


def test_a_file_with_no_header_is_read_once_its_columns_are_numbered(shop, refusal):
    lines = "2024-03-01,09:58:11,1,Bread\n2024-03-01,10:05:34,2,Bread\n2024-03-02,10:05:34,3,Scone\n"
    assert "--column date=1 --column product=4" in refusal(lines)
    assert shop(lines, columns={"date": "1", "product": "4"}).sales == {"Bread": [2, 0], "Scone": [0, 1]}


def test_columns_can_be_named_by_hand(shop, refusal):
    lines = "Kiedy,Co,Ile,Po ile\n2024-03-01,a,2,3\n2024-03-01,b,1,4\n"
    assert "--column product=" in refusal(lines)
    made = shop(lines, columns={"product": "co", "units": "Ile", "price": "4"})
    assert made.sales == {"a": [2], "b": [1]} and made.of("price") == {"a": 3, "b": 4}


def test_the_whole_column_or_a_flag_settles_day_or_month_first(shop, refusal):
    lines = "date,item\n03/04/2024,a\n04/04/2024,a\n"
    assert "--day-first or --month-first" in refusal(lines)
    assert len(shop(lines, date_order="day").sales["a"]) == 2
    assert len(shop(lines + "04/13/2024,a\n").sales["a"]) == 41


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("Item Name,Items Sold,Net Sales\nMug,40,$400\n", "Item Sales"),
        ("Month,Mug,Cap\nJan 2024,4,5\nFeb 2024,4,5\n", "has no dates"),
        ("date,sku,qty\n" + "".join(f"2024-0{month}-01,a,3\n" for month in range(1, 7)), "monthly totals"),
        ("Order,Date,Name,Email,Total\n1,2024-03-01,Ada,ada@example.com,9\n", "no column names the product"),
        ("Date,Customer,Total,Balance\n2024-03-01,Ada,9,2\n", "no column names the product"),
        ("Date,Gross Sales,Net Sales,Other\n2024-03-01,9,8,2\n", "no column names the product"),
        ("Date,Item,Amount\n2024-03-01,Mug,9\n", "could be units or money"),
        ("date,sku,qty\n2024-03-01,a,lots\n2024-02-30,a,1\n2024-03-01,a,$2\n", "row 3, column date"),
        ("date,sku,qty\n2024-03-01,8.50003E+11,1\n", "power of ten"),
        ("date,sku,qty\n", "has no sales"),
        ("date,item,qty\n2024-03-01,Tip,1\n", "no sales that are demand"),
        ("date,sku,qty\n1901-01-01,a,1\n2024-03-01,a,1\n", "more than the limit"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_cause(refusal, content, cause):
    assert cause in refusal(content)


def test_orders_are_not_taken_for_counts(refusal):
    assert "give it to --sales" in refusal(ORDERS, products=[OTHER_SYSTEMS["amazon"]])


def test_the_line_limit_is_kept(refusal, monkeypatch):
    monkeypatch.setattr(limits, "MAX_SALES_ROWS", 5)
    assert "limit of 5" in refusal(ORDERS)


def test_bulk_lines_and_silent_days_are_named(shop):
    days = [day for day in range(70) if on(day).weekday() != 6 and day != 20]
    lines = [f"{on(day)},steady,2\n" for day in days] + [f"{on(day)},new,1\n" for day in days[30:]]
    made = shop("date,sku,qty\n" + "".join(lines) + f"{on(5)},steady,300\n{on(50)},slow,1\n{on(66)},slow,1\n")
    assert f"300 of 'steady' on {on(5)}" in made.said and f"every Sunday, {on(20)}" in made.said
    assert f"{on(5)},steady,300,,\n" in (made.folder / "sales.csv").read_text("utf-8")


def test_no_customer_reaches_the_folder_or_a_message(shop, refusal):
    made = shop(ORDERS)
    shifted = ORDERS.replace("2024-03-03 09:00:00 -0700,3", "Cy Young,cy@example.com")
    written = [path.read_text("utf-8") for path in made.folder.iterdir()]
    messages = [
        refusal(shifted),
        refusal(ORDERS.replace(",3,Mug", ",Cy Young,Mug")),
        refusal("Ada Byron,9\n"),
    ]
    for text in (made.said, *written, *messages):
        assert not any(detail in text for detail in ("example.com", "Byron", "Young", "Bo Li"))


def test_ids_and_names_stay_text_in_every_file(shop):
    ids = [
        "007",
        "1E5",
        "=1+1",
        "@cmd",
        "-3",
        "3-4",
        "MAR1",
        "1.10",
        "123456789012345",
        "TRUE",
        "a;=b",
        'x"y',
    ]
    content = io.StringIO()
    csv.writer(content).writerows([["date", "sku", "item"], *([on(0), each, f"+{each}"] for each in ids)])
    made = shop(content.getvalue())
    assert made.of("name") == {each: f"+{each}" for each in ids}
    for stem in ("sales", "products", "stock"):
        with (made.folder / f"{stem}.csv").open(encoding="utf-8-sig") as file:
            for row in csv.DictReader(file):
                assert row["product"][0] in "'ax" and row.get("name", "'")[0] == "'"


def test_the_command_takes_several_files_after_a_flag_or_the_flag_again(save, tmp_path, capsys):
    first, second = save(ORDERS), save(ORDERS.replace("#", "#9"))
    costs, stock = save("SKU,Cost\nMUG,4\n"), save("SKU,Stock\nMUG,6\n")
    forms = (
        ["--sales", first, second, "--products", costs, stock],
        ["--products", costs, "--sales", first, "--sales", second, "--products", stock],
    )
    for at, form in enumerate(forms):
        assert main(["new", *map(str, form), "--margin", "40%", str(tmp_path / str(at))]) == 0
        made = Shop(tmp_path / str(at), [])
        assert made.totals["MUG"] == 10 and made.of("cost")["MUG"] == 4 and len(made.counts()) == 1
        assert made.of("cost")["Cap - Red"] == approx(0.6 * made.of("price")["Cap - Red"], abs=1e-4)
    for mistake in ([], [str(tmp_path / "0")], ["--margin", "100", "x"], ["--column", "day=1", "x"]):
        assert main(["new", "--sales", str(first), *mistake]) == 2
    assert "fashionsim update" in capsys.readouterr().err


def test_an_interrupted_import_leaves_nothing(save, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    export = save(ORDERS)
    monkeypatch.setattr(Path, "replace", interrupt)
    assert main(["new", "--sales", str(export), str(tmp_path / "deep" / "shop")]) == 130
    assert list(tmp_path.iterdir()) == [export]


def test_the_importer_loads_its_database_only_to_import_and_never_numba():
    code = "import sys, fashionsim.importing.update; assert not {'duckdb', 'numba'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_price_is_todays_where_it_has_moved(shop):
    lines = "".join(
        f"{on(day)},risen,10,{5 if day < 300 else 12}\n{on(day)},steady,1,{10 + day % 2}\n"
        f"{on(day)},just,1,5\n"
        for day in range(360)
    )
    made = shop("date,sku,qty,price\n" + lines, products=["sku,price,cost\nsteady,14,7\njust,9,7\n"])
    assert made.of("price") == {"just": 9, "risen": 12, "steady": 10.5}
    assert "not the usual one, for 2 products ('just', 'risen')" in made.said
    assert made.scenario.prices[0].tolist() == [5, 5, 10]


def test_a_discount_below_cost_is_no_change_of_price(shop):
    made = shop("date,sku,qty,price,discount\n2024-03-01,a,1,10,8\n", products=["sku,price,cost\na,10,4\n"])
    assert made.of("price") == {"a": 2}


def test_a_stand_in_price_is_marked(shop):
    assert "the price is a stand-in" in shop("date,sku\n2024-03-01,a\n").scenario.notes[1]
    assert not any("stand-in" in note for note in shop(ORDERS).scenario.notes)


@pytest.mark.parametrize(
    ("headings", "rows", "prices"),
    [
        ("Discount", ["0"] * 400 + ["0.25"], [100, 75]),
        ("Discount rate", ["0", "0.25"], [100, 75]),
        ("Discount", ["0.5"] * 400 + ["10"], [99.75, 95]),
        ("Discount", ["$0.00", "$0.50"], [100, 99.75]),
        ("Discount amount", ["0", "0.5"], [100, 99.75]),
        ("Discount,Total", ["0,200", "10,180"], [100, 90]),
        ("Discount,Total", ["0,200", "0.5,199.5"], [100, 99.75]),
        ("Discount,Total", ["0,206", "10,195.7"], [100, 95]),
    ],
)
def test_a_discount_is_money_or_a_share_as_the_file_shows(shop, headings, rows, prices):
    lines = "".join(f"{on(day)},a,2,100,{row}\n" for day, row in enumerate(rows))
    assert shop(f"Date,Item,Qty,Price,{headings}\n{lines}").scenario.prices[[0, -1], 0].tolist() == prices


@pytest.mark.parametrize(("heading", "first"), [("Week Ending", -6), ("W/E", -6), ("Week starting", 0)])
def test_a_weeks_sales_are_dated_on_its_first_day(shop, heading, first):
    made = shop(f"{heading},Item,Qty\n" + "".join(f"{on(7 * week)},a,5\n" for week in range(6)))
    assert made.scenario.first_date == on(first) and made.sales == {"a": [5] * 6}


def test_a_status_may_say_who_cancelled(shop):
    statuses = (
        "Cancelled by buyer",
        "Buyer canceled",
        "Payment failed",
        "Not cancelled",
        "Partially cancelled",
    )
    made = shop(
        "Date,Item,Qty,Status\n" + "".join(f"{on(0)},{at},1,{each}\n" for at, each in enumerate(statuses))
    )
    assert made.ids == ("3", "4") and "status from 'Status'" in made.said


def test_an_unread_column_that_could_be_the_quantity_is_named(shop):
    assert "not read ('Liczba sztuk')" in shop("Data;Produkt;Liczba sztuk;Cena\n2024-01-01;Mug;5;5\n").said


def test_a_label_with_an_email_address_is_not_read(shop):
    made = shop(f"Date,Description,Qty\n{on(0)},Paid by Ada ada@example.com,1\n{on(0)},Buns 2@1.50,1\n")
    assert made.ids == ("Buns 2@1.50",) and "email address" in made.said
    assert "Ada" not in made.said + "".join(path.read_text("utf-8") for path in made.folder.iterdir())


def test_a_column_is_a_total_by_its_name_alone_or_by_its_sum(shop):
    made = shop(
        "Date,Tea,Cola,Drinks Total,Colgate Total,Soap,Total Sales,Acme Total\n"
        f"{on(0)},1,2,3,7,1,40.5,11\n{on(1)},4,1,5,2,3,31,10\n"
    )
    assert made.ids == ("Cola", "Colgate Total", "Soap", "Tea")


@pytest.mark.parametrize("stray", ["2042-03-05", "2004-03-05"])
def test_a_lone_date_far_from_the_rest_is_left_out(shop, stray):
    made = shop(f"date,sku\n{on(0)},a\n{stray},a\n" + "".join(f"{on(day)},a\n" for day in range(9)))
    assert f"row 3, column date: 1 line dated {stray}" in made.said and made.sales == {"a": [2] + [1] * 8}
