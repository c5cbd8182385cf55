"""Who won, and the report on a history's test."""

import csv
import json
import re

import numpy as np
import pytest

import fashionsim
from fashionsim.evaluation.compare import Comparison
from fashionsim.evaluation.results import Result
from fashionsim.evaluation.summary import verdict
from tests.history.test_engine import write_shop


def table_of(**profits):
    return Comparison(
        Result.from_episodes(
            "shop", name, range(len(each)), [{"steps": 1, "profit": value} for value in each], 1
        )
        for name, each in profits.items()
    )


@pytest.mark.parametrize(
    ("profits", "sentence"),
    [
        (
            {"a": [100, 100, 100], "b": [110, 111, 109], "c": [0, 0, 0]},
            "b made 10.0 (10.0%) more profit than a, and wins",
        ),
        ({"a": [100, 100], "b": [150, 70]}, "No clear winner: b made 10 (10.0%) more profit than a"),
        (
            {"a": [100, 100, 100], "b": [110, 111, 109], "c": [0, 190, 80]},
            "No clear winner: b made 20 (22.2%) more profit than c",
        ),
        ({"a": [-5], "b": [3]}, "No winner can be named: b made 8.000 more profit than a, but one episode"),
        ({"a": [1, 2], "b": [1, 2]}, "No winner: a and b made the same profit"),
        ({"a": [1, 2]}, "Only one policy played"),
    ],
)
def test_the_verdict_says_who_won_by_how_much_and_how_surely_or_why_not(profits, sentence):
    assert verdict(table_of(**profits)).startswith(sentence)


@pytest.mark.parametrize("task", ["easy", "product_listing_qa", "drugstore"])
def test_every_environments_report_opens_with_it(task, tmp_path):
    table = fashionsim.compare(task, ["pass", "heuristic"], 8)
    table.to_html(tmp_path / "report.html")
    opening = re.search(
        r'</h1>\s*<p class="lead">(.*?)</p>', (tmp_path / "report.html").read_text(encoding="utf-8")
    )
    assert re.match(r"heuristic made .* than pass, and wins \(95% interval", opening[1])


def test_the_default_cover_is_chosen_before_the_test_and_current_plays_where_it_is_given(tmp_path):
    shop = write_shop(tmp_path, days=150, settings="lead_time = 2\nholding_rate = 5\ntest_from = 2024-04-30")
    names = list(fashionsim.compare(shop).results)
    assert [name.partition(":")[0] for name in names] == ["cover", "heuristic", "learned"]
    trained = fashionsim.compare(shop, [f"cover:{days}" for days in range(1, 15)], 64, seed=0, split="train")
    assert abs(int(trained.ranking[0][6:]) - int(names[0][6:])) <= 1

    with (shop / "sales.csv").open("a") as sales:
        sales.writelines(f"2024-05-{date:02},p0,500\n" for date in range(1, 29, 5))
    (shop / "products.csv").write_text(
        "product,price,cost,reorder_point,order_up_to\np0,5,3,4,9\np1,5,3,,\np2,5,3,,\n"
    )
    assert list(fashionsim.compare(shop).results) == ["current", *names]


@pytest.mark.parametrize(
    ("rule", "others", "opening", "pair"),
    [
        (
            "0,1",
            ["cover:6", "cover:7"],
            r"Change your rule: cover:\d made [\d,.]+ ",
            "cover:. was ahead of current",
        ),
        ("30,40", ["pass"], "Keep your rule: current made", "current was ahead of pass"),
    ],
)
def test_a_shops_own_rule_is_what_the_verdict_and_the_charts_are_about(tmp_path, rule, others, opening, pair):
    shop = write_shop(tmp_path / "shop", days=150, settings="lead_time = 2")
    rows = "".join(f"p{at},5,3,{rule},{at == 0}\n" for at in range(3))
    (shop / "products.csv").write_text(f"product,price,cost,reorder_point,order_up_to,cost_assumed\n{rows}")
    table = fashionsim.compare(shop, ["current", *others], trace=True)
    first, second = repr(table).splitlines()[:2]
    assert re.match(opening, first)
    assert second.startswith("The cost is assumed for 1 of 3 products")
    table.to_html(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert re.search(pair, page)
    assert page.index(second) < page.index("Your own rule, from reorder_point")


def test_closing_stock_is_beside_the_verdict_only_where_it_is_much_of_the_result(tmp_path):
    shop = write_shop(tmp_path, days=150, settings="lead_time = 2")
    lean, heavy = (fashionsim.compare(shop, ["pass", policy]) for policy in ("cover:4", "cover:60"))
    assert "unsold" not in repr(lean)
    sim = fashionsim.make_batch(shop, split="test", autoreset=False)
    sim.reset()
    sim.rollout("cover:60")
    value = 3 * sim.sizes.from_tiles(sim.state.stock + sim.state.on_order).sum()
    assert f"cost {value:,.0f} under cover:60" in repr(heavy).splitlines()[1]


def test_the_report_shows_what_was_played(tmp_path):
    shop = write_shop(
        tmp_path / "shop", days=100, settings="lead_time = 2\norder_every = 2\nsalvage_fraction = 0.5"
    )
    table, plain = (fashionsim.compare(shop, ["pass", "cover:6"], trace=trace) for trace in (True, False))
    assert table.to_json()["differences"] == plain.to_json()["differences"]
    result = table.results["cover:6"]
    assert result.step_log["reward"].sum() == pytest.approx(result.metrics["profit"].mean)
    assert 3 * result.step_log["stock"].sum() / 20 == pytest.approx(result.metrics["mean_stock_value"].mean)
    assert result.step_log["orders"][::2].any()
    assert not result.step_log["orders"][1::2].any()
    assert np.all(np.diff([each.metrics["mean_stock_value"].mean for each in table.curve]) >= 0)

    table.to_html(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    for words in (
        "week by week",
        "Where the gain comes from",
        "money tied up",
        "worth 50% of their cost",
        "every 2 days",
    ):
        assert words in page
    data = json.loads(re.search(r'"product-data" type="application/json">(.*?)</script>', page)[1])
    demand = [float(cell or 0) for cell in data["demand"][data["titles"].index("p1")].split(",")]
    assert demand == table.backtest.demand[:, 1].tolist()

    table.products_to_csv(tmp_path / "products.csv")
    with (tmp_path / "products.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["policy"] == "cover:6"]
    assert sum(float(row["profit"]) for row in rows) == pytest.approx(result.metrics["profit"].mean)
