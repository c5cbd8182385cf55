"""Which lines are one product, and what product files and silences say of each."""

import datetime
import shutil
from pathlib import Path

import pytest

from fashionsim.importing.retailer import task_from_spreadsheet
from fashionsim.multichannel.scenario import load_scenario
from tests.importing.shops import refused, run

STORED = Path(__file__).parents[1] / "stored"
SHOPIFY = (
    "Handle,Title,Type,Option1 Name,Option1 Value,Option2 Name,Option2 Value,Variant SKU,Variant Inventory"
    " Qty,Variant Price,Variant Compare At Price,Cost per item,Status\n"
)


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def on(day):
    return str(datetime.date(2024, 1, 1) + datetime.timedelta(day))


def sales(*spells, header="SKU,Item,Qty,Price"):
    """Each spell is some days, and the row that each of them has."""
    rows = sorted(f"{on(day)},{row}\n" for days, row in spells for day in days)
    Path("sales.csv").write_text(f"Date,{header}\n" + "".join(rows))
    return "--sales", "sales.csv"


def products(*texts):
    for at, text in enumerate(texts):
        Path(f"products{at}.csv").write_text(text, "utf-8")
    return [f"--products=products{at}.csv" for at in range(len(texts))]


EARLY, LATE, ALL = range(10), range(10, 20), range(20)


@pytest.mark.parametrize(
    ("spells", "totals"),
    [
        ([(EARLY, ",Blue mug,1,5"), (LATE, "M1,Blue mug,1,5")], {"M1": 20}),
        ([(ALL, "mug,Mug,1,5"), (ALL, "MUG,Mug,2,5"), ([0], "MUG,Mug,1,5")], {"MUG": 61}),
        ([(EARLY, "0042,Mug,1,5"), (LATE, "42.0,Mug,1,5")], {"0042": 20}),
        ([(ALL, "007,Pen,1,2"), (ALL, "7,Sofa,1,900")], {"007": 20, "7": 20}),
        ([(ALL, "M1,Mug,1,5"), (ALL, "M1,Tasse,1,5")], {"M1": 40}),
        ([(ALL, "M1,Mug,1,5"), (LATE, "M1,Sofa,1,900")], {"M1": 20, "Sofa (M1)": 10}),
        ([(ALL, "S,Tee,1,5"), (LATE, "M,Tee,1,5")], {"M": 10, "S": 20}),
        ([([0], "S,Tee,1,5"), ([3], "M,Tee,1,5")], {"M": 1, "S": 1}),
        ([(ALL, "?,Pen,1,2"), (ALL, "TBD,Pen,1,2"), (ALL, "?,Ink,1,2")], {"Ink": 20, "Pen": 40}),
    ],
    ids=["added", "case", "zeros", "both-codes", "translated", "reused", "sizes", "sparse", "placeholders"],
)
def test_lines_are_joined_or_split_by_their_sku_name_and_price(spells, totals):
    assert run("new", "shop", *sales(*spells)).totals == totals


def test_a_column_that_numbers_an_orders_lines_joins_no_products():
    spells = [
        (ALL, ",1,Blue mug,1,5"),
        (ALL, ",1,Blue cap,1,5"),
        (EARLY, ",2,Tee - S,1,9"),
        (LATE, ",2,Tee - M,1,9"),
    ]
    assert len(run("new", "shop", *sales(*spells, header="SKU,Item number,Item,Qty,Price")).ids) == 4


def test_a_product_keeps_its_id_through_new_titles_and_skus():
    header = "SKU,Listing ID,Item,Qty,Price"
    run(
        "new",
        "shop",
        *sales(
            (EARLY, ",9,Fox pin,1,5"),
            (EARLY, "OLD,8,Mug,1,5"),
            (EARLY, "MISC,,Pen,1,1"),
            (EARLY, "MISC,,Sofa,1,900"),
            header=header,
        ),
    )
    later = sales(
        (LATE, ",9,Fox brooch,1,5"), (LATE, "NEW,8,Mug,1,5"), (LATE, "MISC,,Pen,1,1"), header=header
    )
    shop = run("update", "shop", *later, *products("SKU,Stock\nNEW,7\n"))
    assert shop.totals == {"Fox pin": 20, "OLD": 20, "Pen (MISC)": 20, "Sofa (MISC)": 10}
    assert shop.stock() == {"OLD": 7}


def test_a_rare_name_of_a_sku_is_kept_nowhere():
    shop = run("new", "shop", *sales((ALL, "M1,Mug,1,5"), ([19], "M1,Mug for Zelda,1,5")))
    assert "Zelda" not in shop.said + "".join(path.read_text("utf-8") for path in shop.folder.iterdir())


def test_a_kit_of_several_parts_is_remembered():
    listing = (
        "Handle,SKU,Name,SKU of included item,Quantity of included item,Track stock,In stock [A],In stock"
        " [B],Low stock"
        " [A]\nbox,BOX,Box,JAM,2,N,,,\n,,,TEA,1,,,,\njam,JAM,Jam,,,Y,5,6,2\ntea,TEA,Tea,,,Y,1,0,2\n"
    )
    shop = run("new", "shop", *sales((EARLY, "BOX,Box,1,30")), *products(listing))
    assert shop.stock() == {"JAM": 11, "TEA": 1}
    shop = run("update", "shop", *sales((LATE, "BOX,Box,1,30")))
    assert shop.totals == {"JAM": 40, "TEA": 20} and sum(shop.takings.values()) == 600


def test_one_product_file_serves_both_commands():
    listing = products(
        "Artikelnummer;Bezeichnung;Einkaufspreis;Verkaufspreis;Bestand;Lead time (weeks);Daily"
        " sales\nM1;Tasse;4,5;10;30;2;3\n"
    )
    shop = run("new", "shop", *sales((EARLY, "M1,Tasse,1,10")), *listing)
    assert (shop.of("cost"), shop.stock(), shop.cells("lead_time")) == ({"M1": 4.5}, {"M1": 30}, {"M1": "14"})
    task_from_spreadsheet(Path("products0.csv"), Path("task.toml"))
    [product] = load_scenario("task.toml").products
    assert (product.name, product.cost, product.stock, product.lead_mean) == ("Tasse", 4.5, 30, 14)


def test_shopifys_handles_options_and_status_give_styles_sizes_and_ends():
    listing = SHOPIFY + (
        "knit-24,Old knit,Knits,Color,Red,Size,S,OLD-S,0,90,,30,archived\nknit-24,,,,Red,,M,OLD-M,0,90,,30,\n"
        "new-knit,New knit,Knits,Size,S,,,NEW-S,0,95,,31,draft\n"
        "tee,Tee,Tops,Size,S,,,TEE-S,4,20,,8,active\ntee-2,Tee,Tops,Size,S,,,TEE2-S,9,20,,8,active\n"
        "cap,Cap,Hats,Title,Default Title,,,CAP,0,9,,3,active\n"
    )
    coming = f"SKU,Launched,Ends,Like\nNEW-S,{on(60)},{on(200)},knit-24\n"
    export = sales((EARLY, "OLD-S,,1,90"), (range(8), "OLD-M,,1,90"), (ALL, "TEE-S,,1,20"))
    assert "products1.csv, row 2, column Like: 'knit-42'" in refused(
        "new", "shop", *export, *products(listing, coming.replace("-24", "-42"))
    )
    shop = run("new", "shop", *export, *products(listing, coming))
    assert shop.cells("style") == {
        "NEW-S": "New knit",
        "OLD-M": "Old knit",
        "OLD-S": "Old knit",
        "TEE-S": "Tee (tee)",
        "TEE2-S": "Tee (tee-2)",
    }
    assert shop.cells("size")["OLD-M"] == "M" and shop.cells("colour") == {"OLD-M": "Red", "OLD-S": "Red"}
    assert shop.cells("ends") == {"NEW-S": on(200), "OLD-M": on(7), "OLD-S": on(9)}
    assert shop.cells("ends_assumed").keys() == {"OLD-M", "OLD-S"}
    assert shop.cells("launched") == {"NEW-S": on(60)} and shop.cells("like") == {"NEW-S": "Old knit"}
    assert shop.of("price")["NEW-S"] == 95 and shop.stock()["TEE2-S"] == 9

    later = sales((range(20, 27), "TEE-S,,1,20"))
    assert run("update", "shop", *later).cells("ends") == shop.cells("ends")
    shop = run(
        "update",
        "shop",
        *sales((range(27, 30), "OLD-S,,1,90")),
        *products(listing.replace("archived", "active")),
    )
    assert shop.cells("ends") == {"NEW-S": on(200)}


def test_a_sold_out_size_is_marked_and_a_mark_is_withdrawn_only_if_it_is_the_importers():
    listing = products("SKU,Style,Size,Stock\nM,Dress,M,0\nL,Dress,L,9\n")
    shop = run("new", "shop", *sales((range(60), "M,,2,80"), (range(90), "L,,2,80")), *listing)

    def marked():
        return [(row["product"], row["date"]) for row in shop.rows("sales") if row["in_stock"] == "false"]

    assert marked() == [("M", on(day)) for day in range(60, 90)]
    with Path("shop/sales.csv").open("a") as file:
        file.write(f"{on(3)},L,,,,false\n")
    listed = Path("shop/products.csv")
    listed.write_text(
        listed.read_text("utf-8")
        .replace("launched", "ends")
        .replace(",true,,Dress,M", f",true,{on(59)},Dress,M"),
        "utf-8",
    )
    shop = run("update", "shop", *sales((range(90, 97), "L,,2,80")))
    assert marked() == [("L", on(3))] and shop.cells("ends") == {"M": on(59)}


def test_a_long_silent_product_has_ended_until_it_sells_again():
    shop = run("new", "shop", *sales((range(100), "GONE,,1,80"), (range(400), "TEE,,2,40")))
    assert shop.cells("ends") == {"GONE": on(99)} and shop.cells("ends_assumed") == {"GONE": "true"}
    assert not run("update", "shop", *sales((range(400, 407), "GONE,,1,80"))).cells("ends")


@pytest.mark.parametrize(
    ("cut", "listed", "price"),
    [(56, "140,", 140), (56, "56,140", 140), (56, ",", 140), (56, "56,", 56), (126, ",", 126)],
)
def test_a_markdown_is_not_the_regular_price_unless_it_is_for_good(cut, listed, price):
    export = sales((range(100), "D,,1,140"), (range(100, 130), f"D,,5,{cut}"))
    assert run("new", "shop", *export, *products(f"SKU,Price,Compare at price\nD,{listed}\n")).of(
        "price"
    ) == {"D": price}


def test_a_weeks_promotion_leaves_the_price_and_a_new_list_price_changes_it():
    run("new", "shop", *sales((ALL, "a,,1,10")), *products("SKU,Price\na,10\n"))
    assert run("update", "shop", *sales((range(20, 27), "a,,9,7"))).of("price") == {"a": 10}
    assert run("update", "shop", *products("SKU,Price\na,12\n")).of("price") == {"a": 12}


def test_incoming_stock_with_no_date_arrives_evenly_and_the_earliest_comes_first():
    shop = run(
        "new", "shop", *sales((ALL, "a,,1,10")), *products("SKU,Stock,Incoming\na,5,40\n"), "--lead-time", 28
    )
    assert [(units, due) for _, _, units, due in shop.counts() if due] == [
        (10, 24),
        (10, 31),
        (10, 38),
        (10, 45),
    ]
    shop = run("update", "shop", *products("SKU,Stock,Incoming\na,5,2\n"), "--counted", on(20))
    assert [(units, due) for _, _, units, due in shop.counts() if due] == [(2, 45)]


def test_a_count_from_the_future_never_wins():
    shop = run(
        "new",
        "shop",
        *sales((EARLY, "a,,1,10")),
        *products(f"SKU,Stock,Date\na,5,{on(10)}\na,99,{on(300)}\n"),
    )
    assert shop.stock() == {"a": 5} and "more than 31 days after the last sale" in shop.said
    with Path("shop/stock.csv").open("a") as file:
        file.write(f"{on(300)},a,,99,\n")
    assert "stock.csv, row 3: is dated" in refused(
        "update", "shop", *sales((LATE, "a,,1,10")), *products("SKU,Stock\na,3\n")
    )


def test_an_update_leaves_plans_and_forecasts_and_edits_a_quoted_setting():
    run("new", "shop", *sales((EARLY, "a,,1,10")))
    kept = {
        "plans.csv": f"start,end,discount\n{on(30)},{on(33)},30%\n",
        "forecasts.csv": f"date,product,units\n{on(30)},a,4\n",
    }
    for name, text in (
        kept | {"scenario.toml": '"lead_time" = 3  # by van\n[suppliers.A]\nlead_time = 9\n'}
    ).items():
        Path("shop", name).write_text(text)
    run("update", "shop", *sales((LATE, "a,,1,10")), "--lead-time", 5, "--period", "day")
    assert {name: Path("shop", name).read_text() for name in kept} == kept
    assert (
        Path("shop/scenario.toml").read_text().replace("\n\n", "\n")
        == '"lead_time" = 5.0  # by van\nperiod = "day"\n[suppliers.A]\nlead_time = 9\n'
    )


@pytest.mark.parametrize(
    ("flags", "periods"),
    [
        ([], 7),
        (["--lead-time", 60], 30),
        (["--lead-time", 60, "--period", "week"], 4),
        (["--order-every", 10], 10),
    ],
)
def test_a_new_shop_orders_weekly_or_monthly_unless_told(flags, periods):
    assert run("new", "shop", *sales((ALL, "a,,1,10")), *flags).scenario.settings.order_every == periods


def test_a_weekly_export_completes_the_last_week_of_a_daily_folder():
    run("new", "shop", *sales((range(17), "a,,1,10")))
    weeks = sales((range(0, 35, 7), "a,,7,10"))
    assert "--period week" in refused("update", "shop", *weeks)
    shop = run("update", "shop", *weeks, "--period", "week")
    assert sum(float(row["units"]) for row in shop.rows("sales")) == 35
    assert shop.scenario.settings.order_every == 1


@pytest.mark.parametrize(("version", "cost"), [(1, 4), (2, 6)])
def test_a_stored_folder_is_updated_as_it_was_imported(version, cost):
    """Its export had numbered columns and the day first, and the owner then took out the product `cap`."""
    shutil.copytree(STORED / f"imported.format{version}", "shop")
    Path("next.csv").write_text(
        "01/04/2024,7,mug,1,10\n01/04/2024,8,mug,2,10\n02/04/2024,9,tea,1,4\n02/04/2024,9,cap,1,9\n"
    )
    shop = run("update", "shop", "--sales", "next.csv", *products("sku,cost\nmug,6\ntea,3\n"))
    assert shop.sales == {"mug": [1, 1, 3, 0], "tea": [2, 0, 0, 1]} and shop.of("cost") == {
        "mug": cost,
        "tea": 3,
    }
