"""What a shop's folder loads to, and what it is refused or warned for."""

import datetime
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from numpy.testing import assert_array_equal
from pytest import approx

from fashionsim.core.errors import InputError
from fashionsim.forecasting.data import NEVER
from fashionsim.history import limits, loader
from fashionsim.history.checks import scenario_warnings
from fashionsim.history.engine import is_history
from fashionsim.history.loader import load_scenario, scenario_files, scenario_stamp, written_split

STORED = Path(__file__).parents[1] / "stored" / "history.format1"
FIRST = datetime.date(2024, 1, 1)
NAN = float("nan")


def on(day):
    return FIRST + datetime.timedelta(day)


def daily(units, product="a", extra=""):
    return "".join(f"{on(day)},{product},{each}{extra}\n" for day, each in enumerate(units))


def shop(folder, sales=None, products="product,price,cost\na,3,1\n", **others):
    folder.mkdir(exist_ok=True)
    files = {"sales": sales or "date,product,units\n" + daily([1] * 100), "products": products, **others}
    for stem, text in files.items():
        (folder / f"{stem}.{'toml' if stem == 'scenario' else 'csv'}").write_text(text, "utf-8")
    return folder


def refusal(folder, **keywords):
    with pytest.raises(InputError) as caught:
        load_scenario(folder, **keywords)
    return [line.removeprefix(str(folder)).lstrip("/\\") for line in caught.value.problems]


def test_the_stored_folder_loads_to_what_it_says():
    scenario = load_scenario(STORED)
    expected = {
        "ids": ("007", "rye", "tin"),
        "name": ("Café loaf", "Rye loaf", "Loaf tin"),
        "category": ("Bread", "Bread", "Hardware"),
        "location": ("High Street", "High Street", "Warehouse"),
        "supplier": ("Mill", "Mill", ""),
        **dict.fromkeys(("style", "size", "colour"), ("",) * 3),
        "ends": [NEVER] * 3,
        **dict.fromkeys(("ends_assumed", "like_style"), (False,) * 3),
        "price": [2.5, 3, 20],
        "cost": [1, 1.46, 8],
        "lead_time": [2, 1, 10],
        "holding_cost": [0.5 / 365, 1.46 * 0.5 / 365, 0.01],
        "shortage_cost": [0.5, 0, 0],
        "backorder_cost": [NAN, NAN, 0.25],
        "pack": [6, 1, 0.5],
        "minimum": [12, 0, 0],
        "shelf_life": [3, 2, 0],
        "launched": [0, 14, 0],
        "like": [-1, 0, -1],
        "reorder_point": [4, NAN, NAN],
        "order_up_to": [18, NAN, NAN],
        "style_minimum": [0] * 3,
        **dict.fromkeys(("cost_assumed", "price_assumed"), (False,) * 3),
    }
    np.testing.assert_equal(scenario.products._asdict(), expected)
    sales, prices = np.zeros((23, 3)), np.tile([2.5, 3, 20], (23, 1))
    sales[[0, 1, 2, 3, 17, 22], 0] = 4, 6, 1, 4, 5, 7
    sales[[14, 21], 1], sales[[0, 9], 2] = (2, 3), (1, 2.5)
    prices[3, 0], prices[21, 1], prices[0, 2] = 2.25, 2.8, 18
    assert_array_equal(scenario.sales, sales)
    assert_array_equal(scenario.prices, prices)
    assert np.argwhere(~scenario.in_stock).tolist() == [[2, 0]]
    sales[2, 0] = 5
    assert_array_equal(scenario.demand, sales)
    counts = [(14, 0, 9, False, 0), (14, 0, 12, True, 16), (14, 2, 3.5, False, 0)]
    assert list(zip(*scenario.counts, strict=True)) == counts
    assert (scenario.first_date, scenario.test_start, scenario.horizon) == (FIRST, 14, 7)
    assert scenario.starts == range(7, 8)
    assert scenario.settings.model_fields_set == set(type(scenario.settings).model_fields) - {
        "currency",
        "clearance_value",
        "demand",
    }
    assert scenario.settings.suppliers["Mill"].minimum_value == 50
    assert len(scenario.notes) == 4
    arrays = (*scenario.products[8:], *scenario.counts, scenario.sales, scenario.demand, scenario.prices)
    assert not any(array.flags.writeable for array in (*arrays, scenario.in_stock))


def test_weeks_sum_units_weight_prices_and_round_days_up():
    scenario = load_scenario(STORED, period="week", horizon=None)
    assert scenario.sales.tolist() == [[15, 0, 1], [0, 0, 2.5], [5, 2, 0]]
    assert scenario.prices[0].tolist() == [approx(36.5 / 15), 3, 18]
    assert scenario.in_stock[:, 0].tolist() == [False, True, True]
    products = scenario.products
    assert [products.lead_time.tolist(), products.shelf_life.tolist()] == [[1, 1, 2], [1, 1, 0]]
    assert products.launched.tolist() == [0, 2, 0]
    assert products.holding_cost[0] == approx(0.5 * 7 / 365)
    assert any("from 2024-01-22, has only 2" in note for note in scenario.notes)


def test_weekly_totals_keep_their_last_week(tmp_path):
    shop(tmp_path, "date,product,units\n" + "".join(f"{on(7 * week)},a,{week}\n" for week in range(1, 9)))
    assert load_scenario(tmp_path, period="week").sales[:, 0].tolist() == list(range(1, 9))
    assert any('period = "week"' in line for line in scenario_warnings(load_scenario(tmp_path)))


def test_rows_add_up_in_any_order_and_across_blocks(tmp_path):
    random = np.random.default_rng(0)
    day, product, units, price = random.integers([0, 0, 1, 1], [60, 40, 9, 5], (12_000, 4)).T
    rows = "".join(
        f"{on(int(d))},p{p},{u},{x}\n" for d, p, u, x in zip(day, product, units, price, strict=True)
    )
    products = "product,price,cost\n" + "".join(f"p{p},7,1\n" for p in range(40))
    scenario = load_scenario(shop(tmp_path, "date,product,units,price\n" + rows, products))
    sold, takings = np.zeros((2, 60, 40))
    np.add.at(sold, (day, product), units)
    np.add.at(takings, (day, product), units * price)
    assert_array_equal(scenario.sales, sold)
    assert scenario.prices == approx(np.where(sold, takings / np.maximum(sold, 1), 7))
    assert scenario.demand is scenario.sales


@pytest.mark.parametrize("period", ["day", "week"])
def test_an_estimate_uses_the_past_alone_and_is_never_below_what_sold(tmp_path, period):
    random = np.random.default_rng(1)
    rows = [f"{units},{random.random() < 0.9}" for units in random.poisson(4, 140)]
    header = "date,product,units,in_stock\n"
    whole = load_scenario(shop(tmp_path / "one", header + daily(rows)), period=period)
    other = load_scenario(shop(tmp_path / "two", header + daily(rows[:70] + ["90,true"] * 99)), period=period)
    kept = 70 // whole.period_days
    assert_array_equal(whole.demand[:kept], other.demand[:kept])
    assert (whole.demand >= whole.sales).all() and (whole.demand[:kept] > whole.sales[:kept]).any()
    assert_array_equal(whole.demand[whole.in_stock], whole.sales[whole.in_stock])


@pytest.mark.parametrize(
    ("days", "keywords", "test_start", "horizon", "starts"),
    [
        (365, {}, 292, 91, range(28, 202)),
        (365, {"lead_time": 40}, 262, 91, range(28, 172)),
        (34, {}, 17, 13, range(4, 5)),
        (365, {"period": "week"}, 41, 13, range(4, 29)),
        (365, {"split": "test"}, 292, 73, range(292, 293)),
        (100, {"test_from": "2024-02-10", "horizon": 30}, 40, 30, range(10, 11)),
        (100, {"test_from": FIRST, "split": "test"}, 0, 100, range(1)),
        (100, {"test_from": on(31), "period": "week", "split": "test"}, 4, 10, range(4, 5)),
        (12_000, {}, 9_600, 91, range(28, 9_510)),
    ],
)
def test_where_episodes_start(tmp_path, days, keywords, test_start, horizon, starts):
    scenario = load_scenario(shop(tmp_path, "date,product,units\n" + daily([1] * days)), **keywords)
    assert (scenario.test_start, scenario.horizon, scenario.starts) == (test_start, horizon, starts)


def test_keywords_act_on_a_loaded_scenario_as_on_its_folder(tmp_path):
    loaded = load_scenario(shop(tmp_path, scenario="holding_rate = 1"))
    for keywords in ({"split": "test"}, {"lead_time": 14, "holding_rate": 2}, {"test_from": on(50)}):
        again, afresh = load_scenario(loaded, **keywords), load_scenario(tmp_path, **keywords)
        np.testing.assert_equal(again.products, afresh.products)
        assert (again.starts, again.horizon, again.settings) == (
            afresh.starts,
            afresh.horizon,
            afresh.settings,
        )
        assert again.sales is afresh.sales is loaded.sales
    assert "cannot change in a loaded scenario" in refusal(loaded, period="week")[0]


def test_tables_are_parsed_again_only_when_they_change(tmp_path, monkeypatch):
    reads, read_records = [], loader.read_records
    monkeypatch.setattr(loader, "read_records", lambda *args: reads.append(args) or read_records(*args))
    stamp = scenario_stamp(shop(tmp_path))
    for keywords in ({}, {"period": "week"}, {"split": "test"}):
        load_scenario(tmp_path, **keywords)
    assert (len(reads), scenario_stamp(tmp_path)) == (1, stamp)
    shop(tmp_path, products="product,price,cost\na,4,1\n")
    assert scenario_stamp(tmp_path) != stamp
    assert load_scenario(tmp_path).products.price.tolist() == [4]


def test_what_is_known_of_a_folder_without_loading_it(tmp_path):
    assert not is_history(tmp_path) and not is_history(tmp_path / "nowhere")
    (shop(tmp_path) / "sales.csv").rename(tmp_path / "Sales.CSV")
    assert is_history(tmp_path)
    assert {"Sales.CSV", "sales.xlsx", "stock.csv", "scenario.toml"} < {
        p.name for p in scenario_files(tmp_path)
    }
    assert (written_split(tmp_path), written_split(load_scenario(tmp_path))) == (None, None)
    assert (written_split(STORED), written_split(load_scenario(tmp_path, split="test"))) == ("train", "test")
    (tmp_path / "store_state.xlsx").touch()
    assert not is_history(tmp_path)


def test_a_workbook_of_sales_loads_as_its_csv_does(tmp_path):
    shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)
    header, *rows = (line.split(",") for line in (STORED / "sales.csv").read_text().splitlines())
    book = openpyxl.Workbook()
    book.active.append(header)
    for date, product, units, *rest in rows:
        book.active.append([datetime.date.fromisoformat(date), product, float(units), *rest])
    book.save(tmp_path / "sales.xlsx")
    assert "has both sales.csv and sales.xlsx" in refusal(tmp_path)[0]
    (tmp_path / "sales.csv").unlink()
    assert_array_equal(load_scenario(tmp_path).demand, load_scenario(STORED).demand)


def test_a_total_under_the_products_is_no_product(tmp_path):
    for last, ids in (("Total,7,3", ("a", "b")), ("Total,2,1", ("a", "b", "Total"))):
        shop(tmp_path, products=f"product,price,cost\na,3,1\nb,4,2\n{last}\n")
        assert load_scenario(tmp_path).products.ids == ids


def test_every_problem_of_every_file_comes_at_once(tmp_path):
    shop(
        tmp_path,
        "date,product,units,in_stock\n2024-01-01,mugg,1,\nsoon,mug,-2,\n2024-01-02,mugg,,\n"
        "2024-01-03,mug,,false\n2024-01-04,mug,$3,maybe\n",
        "product,price,cost,pack,shelf_life,like\nmug,3,,0,0,\nmug,3,1,,,\npen,3,1,,,pen\ncap,3,1,,,hat\n",
        stock="date,product,units\n,mug,4\n,anything,\n",
        scenario="lead_tim = 3\ntest_from = 5",
    )
    assert sorted(refusal(tmp_path, reliability=2)) == [
        "keyword reliability: must be at most 1, not 2",
        "products.csv, row 2, column cost: is blank, and needs a number",
        "products.csv, row 2, column pack: must be at least 0.001, not 0",
        "products.csv, row 2, column shelf_life: must be above 0: leave it blank for a product that keeps",
        "products.csv, row 3, column product: 'mug' is already on row 2",
        "products.csv, row 4, column like: names the product itself: name another, or leave it blank",
        "products.csv, row 5, column like: 'hat' is neither a product nor a style in products.csv",
        "sales.csv, row 2, column product: 'mugg' is not in products.csv (did you mean 'mug'?)",
        "sales.csv, row 3, column date: 'soon' is not a date: write it as YYYY-MM-DD",
        "sales.csv, row 3, column units: must be at least 0, not -2",
        "sales.csv, row 4, column units: is blank, and needs a number",
        "sales.csv, row 6, column in_stock: 'maybe' is neither true nor false",
        "sales.csv, row 6, column units: '$3' is shown as money, and this column counts",
        "scenario.toml, key lead_tim: is unknown (did you mean 'lead_time'?)",
        "scenario.toml, key test_from: should be a date such as 2024-10-01, not '5'",
        "stock.csv, row 2, column date: is blank",
    ]


@pytest.mark.parametrize(
    ("files", "keywords", "cause"),
    [
        ({"sales": "date,product,units\n"}, {}, "has no sales"),
        ({"products": "product,price,cost,stocked\na,,,no\n"}, {}, "has no stocked products"),
        ({"sales": "date,product,units\n1920-01-01,a,1\n2024-01-01,a,1\n"}, {}, "on row 2 to '2024-01-01'"),
        ({"sales": "date,product,units\n" + daily([1e9]) * 2}, {}, "add up to more than the limit"),
        ({"sales": "date,product,units\n" + daily([1, 1])}, {"period": "week"}, "less than one week"),
        ({"sales": "date,product,units\n" + daily(["x"] * 20_000)}, {}, "more problems"),
        ({"scenario": "format_version = 2"}, {}, "upgrade fashionsim"),
        ({}, {"test_from": FIRST}, "nothing to train on"),
        ({}, {"test_from": on(100)}, "must be within the history"),
        ({}, {"horizon": 81}, "only 80 come before"),
    ],
)
def test_refusals_name_the_cause(tmp_path, files, keywords, cause):
    assert cause in refusal(shop(tmp_path, **files), **keywords)[-1]


@pytest.mark.parametrize(
    ("limit", "sales"),
    [
        ("MAX_SALES_BYTES", daily([1] * 60)),
        ("MAX_SALES_ROWS", daily([1] * 60)),
        ("MAX_PRODUCT_PERIODS", daily([1] * 60)),
        ("MAX_PRODUCT_PERIODS", f"{on(0)},a,1\n{on(60)},a,1\n"),
    ],
)
def test_a_history_past_a_limit_is_refused(tmp_path, monkeypatch, limit, sales):
    monkeypatch.setattr(limits, limit, 50)
    assert "limit of" in refusal(shop(tmp_path, "date,product,units\n" + sales))[0]


def test_warnings_name_what_is_probably_not_meant(tmp_path):
    sales = daily([3] * 20 + [0] * 10 + [3] * 20) + daily([2] * 50, "b") + f"{on(99)},b,1\n"
    products = "product,price,cost,supplier,shade\na,3,1,Mill,\nb,1,2,,\nc,2,1,,\n"
    shop(tmp_path, "date,product,units\n" + sales, products, scenario="lead_time = 60\n[suppliers.Mil]")
    expected = (
        "columns that are not used: 'shade'",
        "the test is 50 days long, and needs 153",
        "price is below cost, for 'b'",
        "no sale in the whole history, for 'c'",
        "supplier 'Mil' (did you mean 'Mill'?)",
        "the whole shop sold nothing from 2024-02-20 to 2024-04-08",
        "'a' sold nothing from 2024-01-21 to 2024-01-30, too long for chance",
    )
    for part, line in zip(expected, scenario_warnings(load_scenario(tmp_path)), strict=True):
        assert part in line


def test_slow_sellers_are_not_taken_for_stock_outs(tmp_path):
    units = np.random.default_rng(2).poisson(np.geomspace(0.05, 8, 60), (200, 60))
    sales = "".join(daily(column, f"p{place}") for place, column in enumerate(units.T))
    products = "product,price,cost\n" + "".join(f"p{place},2,1\n" for place in range(60))
    assert scenario_warnings(load_scenario(shop(tmp_path, "date,product,units\n" + sales, products))) == []


def test_reading_a_folder_needs_no_compiler():
    code = (
        "import sys, fashionsim.history.loader, fashionsim.history.checks; sys.exit('numba' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_counts_that_are_unused_or_partial_are_warned_of(tmp_path):
    counts = [(3, "a"), (14, "a"), (72, "a"), (72, "b")]
    shop(
        tmp_path,
        "date,product,units\n" + daily([1] * 140) + daily([1] * 140, "b"),
        "product,price,cost\na,3,1\nb,3,1\n",
        stock="date,product,units\n" + "".join(f"{on(day)},{product},5\n" for day, product in counts),
    )
    warnings = scenario_warnings(load_scenario(tmp_path, period="week", test_from=on(72)))
    expected = (
        f"'{on(72)}' are in the middle",
        f"'{on(3)}' are not used",
        f"{on(14)} has no count of 1 product ('b')",
    )
    for part, line in zip(expected, [line for line in warnings if "stock.csv" in line], strict=True):
        assert part in line


def test_a_hint_names_a_misspelt_column_and_no_other(tmp_path):
    price, cost = refusal(shop(tmp_path, products="product,Prcie,COO\na,3,FR\n"))
    assert price.endswith("(is it 'Prcie'?)") and cost.endswith("cost is missing")
