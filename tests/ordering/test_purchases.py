"""Purchase orders: placing, receiving, and `update`. No unit is lost or counted twice."""

import csv
import json
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from fashionsim import InputError, advise
from fashionsim.cli import main
from fashionsim.history import limits
from tests.ordering.test_advice import DAYS, PRODUCTS, TODAY, day, lines, write_shop
from tests.ordering.test_buying import DAYS as LONG_DAYS
from tests.ordering.test_buying import shop as write_long_shop

HEADER = "order,supplier,placed,product,units,due,received\n"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(*words, status=0):
        assert main([*map(str, words)]) == status
        printed = capsys.readouterr()
        return printed.err if status else printed.out

    return run


@pytest.fixture
def shop(run):
    return write_shop(
        Path("shop"), "".join(f"{TODAY},{name},3,\n" for name in ("milk", "tea", "rice")), steady=True
    )


def write(name, text):
    Path(name).write_text(text, encoding="utf-8")
    return name


def held(shop, product="tea"):
    line = lines(advise(shop, "pass"))[product]
    return line.stock, line.on_order


def rows(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_a_placed_order_is_on_order_and_its_deliveries_add_to_that_mornings_count(shop, run):
    placed = json.loads(run("advise", shop, "--policy", "cover:8", "--place", "--json"))
    assert [(each["supplier"], each["order"]) for each in placed["suppliers"]] == [
        ("Dairy", "PO-1"),
        ("Grocer", "PO-2"),
    ]
    assert [*rows("shop/orders.csv")[1].values()][:7] == [
        "PO-2",
        "Grocer",
        str(TODAY),
        "tea",
        "37",
        str(day(DAYS + 2)),
        "0",
    ]
    assert run("advise", shop, "--policy", "cover:8", "--place").startswith("Order nothing today.")
    assert held(shop) == (3, 37)
    assert "65 units still to come" in run("receive", shop, "po-2", write("came.csv", "SKU;Qty\ntea;12\n"))
    assert held(shop) == (15, 25)
    run("receive", shop, "2", "came.csv", "--already-counted")
    assert held(shop) == (15, 13)
    assert "41 units cancelled" in run("receive", shop, "PO-2", "came.csv", "--cancel")
    assert (held(shop), held(shop, "rice")) == ((27, 0), (3, 0))
    run("receive", shop, "PO-1")
    assert held(shop, "milk") == (45, 0)
    with (shop / "stock.csv").open("a") as file:
        file.write(f"{day(DAYS + 1)},milk,40,\n")
    assert held(shop, "milk") == (40, 0)


@pytest.mark.parametrize("policy", ["heuristic", "learned"])
def test_placing_within_a_budget_and_then_the_rest_orders_the_advice_once(run, policy):
    run("new", "apparel", "brand")
    whole = {
        line.product: line.quantity for line in advise("brand", policy).lines if line.style == "Wool coat"
    }
    for budget in (["--budget", 9000], []):
        run("advise", "brand", "--policy", policy, "--place", *budget)
    again = advise("brand", policy)
    coats = Counter()
    for each in again.incoming:
        coats[each.product] += each.units * bool(each.order)
    assert {product: coats[product] for product in whole} == pytest.approx(whole, abs=1)
    assert again.total == 0


def test_an_edited_order_is_placed_as_it_is_and_only_once(shop, run):
    run("advise", shop, "--policy", "cover:8", "--csv", "order.csv")
    edited = [
        row | {"quantity": {"tea": 250, "rice": ""}.get(row["product"], 0)} for row in rows("order.csv")
    ]
    with Path("order.csv").open("w", newline="") as file:
        csv.writer(file, delimiter=";").writerows([edited[0], *(row.values() for row in edited)])
    assert run("advise", "--place", "order.csv", shop).startswith(
        "Ordered 1 product from 1 supplier, for 500.00"
    )
    assert "was placed today as PO-1" in run("advise", shop, "--place", "order.csv", status=2)
    assert [held(shop, name)[1] for name in ("milk", "tea", "rice")] == [0, 250, 0]


@pytest.mark.parametrize("heading", ["Qty Received", "Received quantity", "Shipped"])
def test_a_delivery_note_is_read_by_what_came_and_its_total_is_no_product(shop, run, heading):
    run("advise", shop, "--place", write("order.csv", "sku,quantity\ntea,20\nrice,30\nTotal,50\n"))
    note = f"Item,SKU,Quantity,{heading}\nTea,tea,20,12\nRice,rice,30,\nTotal:,,50,12\n"
    run("receive", shop, "PO-1", write("note.csv", note))
    assert (held(shop), held(shop, "rice")) == ((15, 8), (3, 30))


def test_a_markdown_counts_on_todays_order_before_it_is_placed(run):
    cells = f"100,40,Dress,{day(LONG_DAYS + 49)}"
    shop = write_long_shop(Path("shop"), "price,cost,style,ends", {"S": (1, 200, cells), "M": (2, 14, cells)})
    placed, after = (
        json.loads(run("advise", shop, "--policy", "cover:14", "--place", "--json")) for _ in "12"
    )
    assert placed["markdowns"] == after["markdowns"] and after["markdowns"][0]["stock"] == 228


def test_a_line_left_out_of_the_file_is_listed_and_an_order_keeps_its_supplier(shop, run):
    placed = run("advise", shop, "--policy", "cover:8", "--place", write("a.csv", "sku,qty\ntea,9\n"))
    assert "Left out of your file: 2 products" in placed
    write("shop/products.csv", PRODUCTS.replace("Grocer", "Importer"))
    assert [(order.number, order.supplier) for order in advise(shop).open_orders] == [("PO-1", "Grocer")]


class TestTransfers:
    @pytest.fixture
    def chain(self, run):
        products = {"town": (4, 3, "40,14,Tee,Town"), "mall": (1, 70, "40,14,Tee,Mall")}
        return write_long_shop(Path("shop"), "price,cost,name,location", products)

    def stock(self):
        return [line.stock for line in advise("shop", "pass").lines]

    @pytest.mark.parametrize("policy", ["heuristic", "learned"])
    def test_placing_makes_them_once(self, chain, run, policy):
        advice = advise(chain, policy)
        [(_, _, moved)] = advice.transfers
        for _ in range(2):
            run("advise", chain, "--policy", policy, "--place")
            assert self.stock() == [3 + moved, 70 - moved]
            assert [(row["order"], float(row["units"])) for row in rows("shop/orders.csv")] == [
                ("PO-1", advice.lines[0].quantity),
                ("MOVE-1", moved),
            ]
        assert "is a transfer" in run("receive", chain, "move-1", status=2)

    def test_they_hold_through_next_weeks_sales_until_each_location_is_counted(self, chain, run):
        run("advise", chain, "--policy", "cover:14", "--place", write("order.csv", "sku,qty\ntown,5\n"))
        week = (f"{day(LONG_DAYS + t)},town,4,40\n{day(LONG_DAYS + t)},mall,1,40\n" for t in range(7))
        run("update", chain, "--sales", write("sales.csv", "date,sku,quantity,price\n" + "".join(week)))
        assert self.stock() == [3 + 44 - 28, 70 - 44 - 7]
        for counts, stock in (("town,18", [18, 19]), ("mall,20", [18, 20])):
            counts = write("counts.csv", f"sku,stock\n{counts}\n")
            told = run("update", chain, "--products", counts, "--counted", day(LONG_DAYS + 7))
            assert self.stock() == stock and "--already-counted" not in told

    def test_a_recount_of_that_morning_includes_them(self, chain, run):
        week = (f"{day(LONG_DAYS + t)},town,4,40\n{day(LONG_DAYS + t)},mall,1,40\n" for t in range(7))
        sales = write("sales.csv", "date,sku,quantity,price\n" + "".join(week))
        run("update", chain, "--sales", sales, "--products", write("a.csv", "sku,stock\ntown,3\nmall,70\n"))
        run("advise", chain, "--policy", "cover:14", "--place")
        counts = write("b.csv", "sku,stock\ntown,46\nmall,27\n")
        run("update", chain, "--products", counts, "--counted", day(LONG_DAYS + 7))
        assert self.stock() == [46, 27]

    def export(self, run, week, counts, heading="sku,stock"):
        """A week's sales, and the counts of the morning after."""
        days = range(LONG_DAYS + 7 * week - 7, LONG_DAYS + 7 * week)
        sales = "".join(f"{day(t)},town,4,40\n{day(t)},mall,1,40\n" for t in days)
        sales, counts = write("s.csv", f"date,sku,quantity,price\n{sales}"), f"{heading}\n{counts}\n"
        run(
            "update",
            "shop",
            "--sales",
            sales,
            "--products",
            write("c.csv", counts),
            "--counted",
            day(days.stop),
        )

    def move(self, run, counts="town,3\nmall,70", heading="sku,stock"):
        """The mall sends 44, and 50 more are ordered for the town."""
        self.export(run, 1, counts, heading)
        run("advise", "shop", "--policy", "cover:14", "--place", write("order.csv", "sku,qty\ntown,50\n"))
        assert self.stock() == [47, 26]

    @pytest.mark.parametrize(("counts", "stock"), [("town,46", [46, 26]), ("mall,27", [47, 27])])
    def test_a_recount_of_one_location_leaves_the_other_as_it_was(self, chain, run, counts, stock):
        self.move(run)
        self.export(run, 1, counts)
        assert self.stock() == stock

    def test_a_count_of_an_earlier_day_does_not_include_them(self, chain, run):
        self.export(run, 1, "town,3\nmall,70")
        write("shop/stock.csv", f"date,product,units\n{day(LONG_DAYS)},town,31\n{day(LONG_DAYS)},mall,77\n")
        run("advise", chain, "--policy", "cover:14", "--place")
        counts = write("b.csv", "sku,stock\ntown,11\nmall,72\n")
        run("update", chain, "--products", counts, "--counted", day(LONG_DAYS + 5))
        assert self.stock() == [47, 26]

    @pytest.mark.parametrize("came", [0, 10])
    def test_the_counts_still_show_whether_the_senders_own_delivery_came(self, chain, run, came):
        self.move(run)
        with Path("shop/stock.csv").open("a") as file:
            file.write(f"{day(LONG_DAYS + 7)},mall,10,{day(LONG_DAYS + 9)}\n")
        self.export(run, 2, f"town,19\nmall,{19 + came}")
        assert (held("shop", "town"), held("shop", "mall")) == ((19, 50), (19 + came, 10 - came))

    @pytest.mark.parametrize("listed", [0, 50])
    @pytest.mark.parametrize("days", [7, 8])
    def test_one_that_an_export_lists_as_incoming_is_no_purchase(self, chain, run, days, listed):
        heading = "sku,stock,incoming"
        self.move(run, "town,3,0\nmall,70,0", heading)
        counts = write("b.csv", f"{heading}\ntown,3,{44 + listed}\nmall,26,0\n")
        run("update", chain, "--products", counts, "--counted", day(LONG_DAYS + days))
        assert (held("shop", "town"), held("shop", "mall")) == ((3, 94), (26, 0))
        self.export(run, 2, f"town,19,{listed}\nmall,19,0", heading)
        assert (held("shop", "town"), held("shop", "mall")) == ((19, 50), (19, 0))


def test_mistakes_are_named_and_change_nothing(shop, run):
    write(
        "shop/orders.csv",
        f"{HEADER}A7,Grocer,{day(60)},tea,20,{day(62)},5\nA8,Grocer,{day(60)},tea,5,{day(62)},5\n",
    )
    before = Path("shop/orders.csv").read_bytes()
    for words, cause in (
        (["receive", shop, "A9"], "the open ones are 'A7'"),
        (["receive", shop, "A8"], "has nothing open"),
        (["receive", shop, "A7", write("a.csv", "product,units\ntea,16\n")], "A7 has 15 open"),
        (
            ["receive", shop, "A7", write("b.csv", "product,units\ntea,1\nrice,1\n")],
            "row 3, column product: 'rice' is not on A7",
        ),
        (["advise", shop, "--place", write("c.csv", "product,quantity\ntea,-1\n")], "row 2, column quantity"),
        (
            ["advise", shop, "--place", write("d.csv", "product,quantity\ntee,1\n")],
            "'tee' is not a stocked product",
        ),
        (
            ["advise", shop, "--place", write("e.csv", "supplier,product,quantity\nDairy,tea,1\n")],
            "'Dairy' is not the supplier of 'tea'",
        ),
        (["advise", shop, "--place", "a.csv", "--budget", 9], "leave out --budget"),
        (["advise", shop, "a.csv"], "give --place a.csv"),
        (["advise", shop, "--csv", "shop/orders.csv"], "is an input"),
        (["advise", "apparel", "--place"], "fashionsim new apparel my_shop"),
        (["receive", "apparel", "PO-1"], "is bundled"),
        (["receive", Path(__file__).parents[2] / "data" / "apparel", "PO-1"], "is bundled"),
    ):
        assert cause in run(*words, status=2)
    assert Path("shop/orders.csv").read_bytes() == before


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (f"A,,{day(60)},tee,20,{day(62)},0", "row 2, column product: 'tee' is not in products.csv"),
        (f"A,,{day(60)},tea,20,{day(59)},0", "row 2, column due: is before"),
        (f"A,,{day(60)},tea,20,,0", "row 2, column due: is blank"),
        (f"A,,{day(60)},tea,20,{day(62)},yes", "row 2, column received"),
        (f"A,,{day(60)},tea,20,{day(62)},0\n" * 9, "limit of 8"),
    ],
)
def test_a_wrong_orders_file_gets_its_row_and_cause(shop, row, cause, monkeypatch):
    monkeypatch.setattr(limits, "MAX_STOCK_ROWS", 8)
    write("shop/orders.csv", f"{HEADER}{row}\n")
    with pytest.raises(InputError, match=cause):
        advise(shop)


def test_a_sales_export_that_is_kept_as_orders_csv_is_left_alone(shop, run):
    write("shop/orders.csv", "Name,Created at,Lineitem sku\n#1,2024-01-01,tea\n")
    assert held(shop) == (3, 0)
    assert "is not a list of purchase orders" in run("advise", shop, "--place", status=2)


def test_orders_of_format_1_open_whole(shop):
    shutil.copy(Path(__file__).parents[1] / "stored" / "orders.format1.csv", shop / "orders.csv")
    assert (held(shop), held(shop, "rice")) == ((9, 15), (3, 30))
    assert advise(shop).to_json()["overdue"] == [
        {"order": "PO-2", "product": "tea", "units": 15, "due": "2024-03-06"}
    ]


def test_an_order_that_is_also_written_into_stock_csv_counts_once(shop):
    write("shop/orders.csv", f"{HEADER}A,,{day(60)},tea,20,{day(80)},\n")
    with (shop / "stock.csv").open("a") as file:
        file.write(f"{TODAY},tea,20,{day(80)}\n{TODAY},tea,7,{day(75)}\n")
    assert held(shop) == (3, 27)


def test_names_stay_text_in_the_books(run):
    products = PRODUCTS.replace("tea,Tea", "'=1+1,Tea").replace("Grocer", '"@SUM(1,2)"')
    shop = write_shop(Path("shop"), f"{TODAY},'=1+1,0,\n", products=products, steady=True)
    write("shop/sales.csv", Path("shop/sales.csv").read_text().replace("tea", "'=1+1"))
    run("advise", shop, "--policy", "cover:2", "--csv", "order.csv")
    run("advise", shop, "--place", "order.csv")
    assert [(row["supplier"], row["product"]) for row in rows("shop/orders.csv")] == [("'@SUM(1,2)", "'=1+1")]
    run("receive", shop, "PO-1", "order.csv")
    assert held(shop, "=1+1") == (10, 0)


class TestUpdate:
    """Tea sells 5 a day, and an export comes each week."""

    def export(self, run, week, stock, columns="", cells="", more=()):
        days = range(7 * week - 7 if week else -28, 7 * week)
        sales = write("sales.csv", "date,sku,quantity,price\n" + "".join(f"{day(t)},tea,5,9\n" for t in days))
        counts = write("counts.csv", f"sku,cost,stock{columns}\ntea,2,{stock}{cells}\n")
        return run("update" if week else "new", "shop", "--sales", sales, "--products", counts, *more)

    def due(self):
        return [(each.units, (each.due - day(0)).days) for each in advise("shop", "pass").incoming]

    def test_a_late_order_stays_until_the_counts_show_that_it_came(self, run):
        self.export(run, 0, 200)
        with Path("shop/stock.csv").open("a") as file:
            file.write(f"{day(0)},tea,,250,{day(3)}\n")
        assert "is late" in self.export(run, 1, 165)
        assert (held("shop"), len(advise("shop").overdue)) == ((165, 250), 1)
        self.export(run, 2, 130)
        assert self.due() == [(250, 3)]
        self.export(run, 3, 345)
        assert held("shop") == (345, 0)

    @pytest.mark.parametrize(
        ("columns", "cells"), [(",incoming", ",250"), (",incoming,due", f",250,{day(4)}")]
    )
    def test_a_corrected_due_date_neither_slides_nor_is_reset(self, run, columns, cells):
        self.export(run, 0, 200, columns, cells)
        write("shop/stock.csv", Path("shop/stock.csv").read_text("utf-8").replace(str(day(4)), str(day(40))))
        for week in (1, 2):
            self.export(run, week, 200 - 35 * week, columns, cells)
            assert self.due() == [(250, 40)]

    def test_an_exports_new_due_date_is_taken(self, run):
        self.export(run, 0, 200, ",incoming,due", f",30,{day(9)}")
        run("advise", "shop", "--place", write("order.csv", "sku,quantity\ntea,250\n"))
        self.export(run, 1, 165, ",incoming,due", f",280,{day(20)}")
        assert self.due() == [(30, 20), (250, 20)]

    def test_a_purchase_order_closes_only_when_an_export_that_listed_it_no_longer_does(self, run):
        self.export(run, 0, 200, ",incoming", ",60")
        run("advise", "shop", "--place", write("order.csv", "sku,quantity\ntea,250\n"))
        weeks = [(165, 60, 310), (190, 0, 250), (155, 250, 250), (270, 100, 100), (335, 0, 0)]
        for week, (stock, incoming, on_order) in enumerate(weeks, 1):
            for _ in range(2):
                self.export(run, week, stock, ",incoming", f",{incoming}")
                assert held("shop") == (stock, on_order)
        assert rows("shop/orders.csv")[0]["received"] == "250"

    def test_a_newer_count_alone_never_closes_it(self, run):
        self.export(run, 0, 200)
        run("advise", "shop", "--place", write("order.csv", "sku,quantity\ntea,250\n"))
        assert "--already-counted" in self.export(run, 1, 415)
        assert held("shop") == (415, 250)

    def test_a_receipt_is_not_added_to_a_recount_of_the_same_morning(self, run):
        self.export(run, 0, 200)
        self.export(run, 1, 165)
        run("advise", "shop", "--place", write("order.csv", "sku,quantity\ntea,250\n"))
        run("receive", "shop", "PO-1")
        for stock in (165, 415):
            self.export(run, 1, stock, more=("--counted", day(7)))
            assert held("shop") == (415, 0)


def test_half_a_year_of_buying_loses_no_unit_and_counts_none_twice(run):
    """Each supplier's goods are tracked in another way, and the simulated shop knows the truth.

    The shop's system lists no incoming stock for `plain`, lists it at once for `listed` and `silent`, and a
    week late for `lagging`. Deliveries from `silent` are never recorded with `receive`.
    """
    rng, suppliers = np.random.default_rng(0), ("plain", "listed", "lagging", "silent")
    skus = {f"{supplier}-{size}": supplier for supplier in suppliers for size in "SM"}
    shelf, parcels, sales, seen = dict.fromkeys(skus, 60), [], [], Counter()

    def trade(days):
        for today in days:
            deliver(today)
            for sku in skus:
                sold = int(rng.poisson(3)) if today < 0 else min(int(rng.poisson(3)), shelf[sku])
                shelf[sku] -= sold * (today >= 0)
                sales.append(f"{day(today)},{sku},{sold},20\n")

    def deliver(today, only_recorded=False):
        came = [
            each
            for each in parcels
            if each["day"] <= today and not (only_recorded and "silent" in each["sku"])
        ]
        for number in dict.fromkeys(each["order"] for each in came):
            units = Counter()
            for each in (each for each in came if each["order"] == number):
                parcels.remove(each)
                units[each["sku"]] += each["units"]
                shelf[each["sku"]] += each["units"]
            is_whole = not any(each["order"] == number for each in parcels)
            note = (
                []
                if is_whole
                else [write("note.csv", "sku,quantity\n" + "".join(f"{k},{v}\n" for k, v in units.items()))]
            )
            if "silent" not in next(iter(units)):
                is_cut_short = not is_whole and rng.random() < 0.2
                run("receive", "shop", number, *note, *["--cancel"] * is_cut_short)
                parcels[:] = [each for each in parcels if not (is_cut_short and each["order"] == number)]
                seen["whole" if is_whole else "cut short" if is_cut_short else "partial"] += 1

    def coming(sku, placed_before=10**6):
        return sum(each["units"] for each in parcels if each["sku"] == sku and each["placed"] < placed_before)

    trade(range(-56, 0))
    for today in range(0, 26 * 7, 7):
        plain = [
            f"{sku},8,{supplier},{shelf[sku]}\n" for sku, supplier in skus.items() if supplier == "plain"
        ]
        told = [
            f"{sku},8,{supplier},{shelf[sku]},{coming(sku, today - 7 * (supplier == 'lagging'))}\n"
            for sku, supplier in skus.items()
            if supplier != "plain"
        ]
        files = (
            *(
                "--sales",
                write(
                    "sales.csv", "date,sku,quantity,price\n" + "".join(sales[-14 * 8 * (bool(today) or 4) :])
                ),
            ),
            *("--products", write("plain.csv", "sku,cost,supplier,stock\n" + "".join(plain))),
            *("--products", write("told.csv", "sku,cost,supplier,stock,incoming\n" + "".join(told))),
        )
        run("update", "shop", *files) if today else run("new", "shop", *files, "--lead-time", 10)
        deliver(today, only_recorded=True)
        advice = json.loads(run("advise", "shop", "--place", "--json", "--policy", "cover:24"))
        assert advice["date"] == str(day(today))
        assert {line["product"]: (line["stock"], line["on_order"]) for line in advice["orders"]} == {
            sku: (shelf[sku], coming(sku)) for sku in skus
        }
        seen["overdue"] += len(advice["overdue"])
        for order in advice["suppliers"]:
            due = today + 10 + int(rng.choice([0, 0, 4, 16]))
            for line in (line for line in advice["orders"] if line["supplier"] == order["supplier"]):
                first = int(line["quantity"]) // int(rng.choice([1, 1, 2]))
                parts = (due, first), (due + 9, int(line["quantity"]) - first)
                parcel = {"order": order["order"], "sku": line["product"], "placed": today}
                parcels.extend(parcel | {"day": when, "units": units} for when, units in parts if units)
        trade(range(today, today + 7))
    assert min(seen[kind] for kind in ("whole", "partial", "cut short", "overdue")) >= 3
