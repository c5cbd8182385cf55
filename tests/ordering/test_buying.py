"""What a buyer reads in an advice: reasons, minimums, transfers, dead stock and markdowns."""

import re
from pathlib import Path

import numpy as np
import pytest

from bench import apparel
from fashionsim import advise
from fashionsim.ordering.report import advice_text, write_order_page
from tests.ordering.test_advice import day, lines

DAYS = 140


def shop(folder, columns, products, settings="lead_time = 7\norder_every = 7", due=""):
    """`products` gives each one's daily sales, its stock and its cells under `columns`."""
    folder.mkdir(exist_ok=True)
    sales = (
        f"{day(t)},{name},{int((t + 1) * rate) - int(t * rate)}\n"
        for t in range(DAYS)
        for name, (rate, _, _) in products.items()
    )
    counts = "".join(f"{day(DAYS)},{name},{stock},\n" for name, (_, stock, _) in products.items())
    rows = "".join(f"{name},{cells}\n" for name, (_, _, cells) in products.items())
    (folder / "sales.csv").write_text("date,product,units\n" + "".join(sales))
    (folder / "stock.csv").write_text(f"date,product,units,due\n{counts}{due}")
    (folder / "products.csv").write_text(f"product,{columns}\n{rows}", encoding="utf-8")
    (folder / "scenario.toml").write_text(settings)
    return folder


def quantities(advice):
    return [line.quantity for line in advice.lines]


def test_a_reason_has_the_figures_that_add_up_to_the_order(tmp_path):
    due = f"{day(DAYS)},tee,30,{day(DAYS + 5)}\n{day(DAYS)},tee,6,{day(DAYS + 10)}\n"
    [tee] = advise(shop(tmp_path, "price,cost", {"tee": (4, 8, "40,14")}, due=due), "cover:15").lines
    # The shelf is empty from the third day, and 30 come on the sixth.
    assert (tee.quantity, tee.runs_out) == (16, day(DAYS + 2))
    assert (
        tee.reason
        == "lands 27 May; 28 expected by 3 Jun; 22 left when it lands; 6 more due after that; 16 to spare"
    )


def test_what_runs_out_before_the_next_order_could_land_is_low_and_the_rule_is_named(tmp_path):
    products = {
        "best": (4, 40, "40,14,20,90"),
        "unruled": (4, 40, "40,14,,"),
        "ample": (4, 60, "40,14,20,90"),
    }
    advice = advise(shop(tmp_path, "price,cost,reorder_point,order_up_to", products), "current")
    low = "runs out 30 May; 16 short by 3 Jun, when the next order could land; your rule"
    assert [line.reason for line in advice.lines] == [
        f"{low} waits for the reorder point of 20",
        f"{low} has no reorder_point and order_up_to for it",
        "enough in stock: 60, for 56 expected by 3 Jun",
    ]


class TestMinimums:
    def test_a_style_is_raised_to_its_minimum_along_its_size_curve(self, tmp_path):
        products = {
            size: (rate, 7 * rate, f"40,14,Tee,{size},120")
            for size, rate in zip("SML", (1, 3, 2), strict=True)
        }
        advice = advise(shop(tmp_path, "price,cost,style,size,style_minimum", products), "cover:14")
        assert quantities(advice) == [20, 60, 40]
        assert "raised to the style's minimum of 120" in advice.lines[0].reason

    @pytest.mark.parametrize("column", ["minimum", "style_minimum"])
    def test_one_that_would_take_over_a_year_to_sell_is_held(self, tmp_path, column):
        products = {"slow": (1, 0, "40,14,400"), "quick": (2, 0, "40,14,400")}
        advice = advise(shop(tmp_path, f"price,cost,{column}", products), "cover:14")
        assert [(line.quantity, line.held) for line in advice.lines] == [(0, 400), (400, 0)]
        assert re.search(
            r"minimum is 400, and (at most )?36\d (more )?would sell in a year", advice.lines[0].reason
        )
        assert "Held for you to decide" in advice_text(advice)

    def test_under_any_budget_an_order_meets_every_minimum_or_is_dropped(self, tmp_path):
        products = {
            f"{supplier}{at}": (
                1 + at,
                7 + 7 * at,
                f"{20 + 9 * at},10,{supplier},{supplier}{at // 2},{30 * (at < 2)},{1 + at}",
            )
            for supplier in "abc"
            for at in range(3)
        }
        least = {"a": 500, "b": 900, "c": 0}
        settings = "lead_time = 7\norder_every = 7\n" + "".join(
            f"[suppliers.{k}]\nminimum_value = {v}\n" for k, v in least.items()
        )
        folder, suppliers = (
            shop(tmp_path, "price,cost,supplier,style,style_minimum,pack", products, settings),
            set(),
        )
        assert advise(folder, "cover:14").purchase_orders[1].shortfall
        for budget in range(0, 2400, 150):
            advice = advise(folder, "cover:14", budget)
            units = np.reshape(quantities(advice), (3, 3))
            assert advice.total <= budget
            assert all(order.total >= least[order.supplier] for order in advice.purchase_orders)
            assert all(total == 0 or total >= 30 for total in units[:, :2].sum(axis=1))
            assert not (units % [1, 2, 3]).any()
            suppliers.add("".join(order.supplier for order in advice.purchase_orders))
        assert {"", "abc"} < suppliers
        assert 900 <= advice.purchase_orders[1].total < 930
        assert (
            "the supplier's minimum of 900.00 is beyond the budget"
            in lines(advise(folder, "cover:14", 800))["b2"].reason
        )


class TestBudgetWithMinimums:
    COLUMNS = "price,cost,supplier,style,style_minimum"

    def test_a_suppliers_minimum_that_cannot_sell_is_held_and_takes_none_of_the_budget(self, tmp_path):
        products = {"coat": (1, 7, "300,100,Atelier,,"), "shirt": (2, 14, "40,30,Mill,Shirt,50")}
        settings = "lead_time = 7\norder_every = 7\n[suppliers.Atelier]\nminimum_value = 50000"
        coat, shirt = advise(shop(tmp_path, self.COLUMNS, products, settings), "cover:14", 1550).lines
        assert (coat.status, coat.held, coat.cut, shirt.quantity) == ("held", 500, 0, 50)
        assert re.search(r"minimum is 50,000.00, and at most 36,\d00 more at cost would sell", coat.reason)

    def test_what_is_called_beyond_the_budget_does_not_fit_in_the_rest_of_it(self, tmp_path):
        products = {
            "coat": (1, 7, "300,100,Atelier,,"),
            "shirt": (2, 14, "40,30,Mill,Shirt,50"),
            **{size: (rate, 0, "90,10,Mill,Tee,70") for size, rate in zip("SML", (1, 3, 1), strict=True)},
        }
        settings = "lead_time = 7\norder_every = 7\n[suppliers.Atelier]\nminimum_value = 5000"
        folder = shop(tmp_path, self.COLUMNS, products, settings)
        tees = quantities(advise(folder, "cover:14"))[2:]
        for budget, shirts in ((2150, 0), (2250, 50), (2700, 50)):
            advice = advise(folder, "cover:14", budget)
            assert quantities(advice) == [0, shirts, *tees]
            assert ("beyond the budget" in advice.lines[1].reason) == (not shirts)

    def test_a_thin_margins_minimum_is_not_met_at_the_expense_of_a_best_seller(self, tmp_path):
        products = {"tee": (10, 70, "90,10,Mill,,"), "shirt": (4, 28, "40,30,Mill,Shirt,40")}
        folder = shop(tmp_path, self.COLUMNS, products)
        assert quantities(advise(folder, "cover:14", 1400)) == [70, 0]
        assert quantities(advise(folder, "cover:14", 1900)) == [70, 40]

    def test_stock_in_hand_is_taken_off_what_a_held_style_would_sell(self, tmp_path):
        products = {"S": (1, 0, "40,14,Mill,Tee,500"), "M": (1, 300, "40,14,Mill,Tee,500")}
        reason = advise(shop(tmp_path, self.COLUMNS, products), "cover:14").lines[0].reason
        assert re.search(r"minimum is 500, and at most 4[34]\d more would sell", reason)


def test_spare_stock_is_moved_before_any_is_bought(tmp_path):
    products = {
        "tee-a": (2, 14, "40,14,Tee,Town"),
        "tee-b": (1, 200, "40,14,Tee,Mall"),
        "cap-a": (2, 14, "40,14,Cap,Town"),
        "cap-b": (1, 30, "40,14,Cap,Mall"),
        "bag-b": (1, 200, "40,14,Bag,Mall"),
    }
    advice = advise(shop(tmp_path, "price,cost,name,location", products), "cover:14")
    assert advice.transfers == [("tee-b", "tee-a", 14), ("cap-b", "cap-a", 4)]
    assert quantities(advice) == [0, 0, 10, 0, 0]
    assert "move 14 from Mall" in advice.lines[0].reason and "send 14 to Town" in advice.lines[1].reason


@pytest.mark.parametrize("policy", ["heuristic", "learned", "cover:60"])
def test_nothing_is_bought_for_a_sender_nor_while_there_is_more_to_move(tmp_path, policy):
    products = {
        "tee-a": (2, 3, "40,14,Tee,Town"),
        "tee-b": (1, 900, "40,14,Tee,Mall"),
        "cap-a": (4, 3, "40,14,Cap,Town"),
        "cap-b": (1, 70, "40,14,Cap,Mall"),
    }
    advice = advise(shop(tmp_path, "price,cost,name,location", products), policy)
    assert [line.moved > 0 for line in advice.lines] == [True, False, True, False]
    assert [line.quantity > 0 for line in advice.lines] == [False, False, True, False]


def test_an_ending_style_is_moved_to_where_it_has_sold_out(tmp_path):
    cells = f"40,14,Dress,{day(DAYS + 4)}"
    products = {"town": (3, 0, f"{cells},Town"), "mall": (1, 60, f"{cells},Mall")}
    advice = advise(shop(tmp_path, "price,cost,name,ends,location", products), "heuristic")
    assert (advice.transfers, advice.total) == ([("mall", "town", 15)], 0)
    assert advice.markdowns[0].leftover == pytest.approx(40, abs=1)


def test_an_ending_product_has_a_markdown_or_is_dead_and_a_new_one_is_neither(tmp_path):
    ends = day(DAYS + 49)
    products = {
        "black": (1, 900, f"100,40,Dress,Black,,{ends}"),
        "red": (1, 200, f"60,40,Dress,Red,,{ends}"),
        "ivory": (1, 30, "100,40,Dress,Ivory,,"),
        "unsold": (0, 30, f"100,40,Cape,,,{ends}"),
        "new": (0, 30, f"100,40,Scarf,,{day(DAYS - 3)},"),
    }
    advice = advise(shop(tmp_path, "price,cost,style,colour,launched,ends", products), "heuristic")
    assert [each.product for each in advice.dead_stock] == ["unsold"]
    assert [(each.products, each.options[0].price) for each in advice.markdowns] == [
        (["black"], 100),
        (["red"], 60),
    ]
    assert "Dress, Black: Take" in advice_text(advice)
    write_order_page(advice, tmp_path / "order.html")
    assert f'data-name="off">{advice.markdowns[0].discount:.0%}<' in (tmp_path / "order.html").read_text(
        "utf-8"
    )


def test_a_supplier_is_told_each_lines_date_where_they_differ(tmp_path):
    products = {"tee": (1, 0, "40,14,Mill,7"), "coat": (1, 0, "40,14,Mill,28")}
    write_order_page(
        advise(shop(tmp_path, "price,cost,supplier,lead_time", products), "cover:9"), tmp_path / "o.html"
    )
    page = (tmp_path / "o.html").read_text("utf-8")
    assert f"coat at 14.00 = 126.00, by {day(DAYS + 28)}" in page
    assert f"tee at 14.00 = 126.00, by {day(DAYS + 7)}" in page


def test_dead_stock_has_ended_or_lasts_over_a_year(tmp_path):
    products = {
        "old": (0, 30, f"40,10,,{day(50)}"),
        "slow": (1, 728, "40,10,,"),
        "fine": (1, 300, "40,10,,"),
        "coming": (0, 90, f"40,10,{day(DAYS + 9)},"),
    }
    advice = advise(shop(tmp_path, "price,cost,launched,ends", products), "heuristic")
    found = [[*each.values()][:5] for each in advice.to_json()["dead_stock"]]
    assert found == [
        ["slow", 728, 7280, str(day(DAYS - 1)), pytest.approx(104, abs=1)],
        ["old", 30, 300, None, None],
    ]
    assert not any("enough in stock" in line.reason for line in advice.lines[:2])


def test_a_markdown_is_the_one_that_earns_most_by_the_styles_end(tmp_path):
    ends = day(DAYS + 49)
    products = {
        "S": (1, 200, f"100,40,Dress,S,{ends}"),
        "M": (2, 170, f"100,40,Dress,M,{ends}"),
        "clears": (2, 90, f"100,40,Skirt,M,{ends}"),
    }
    advice = advise(shop(tmp_path, "price,cost,style,size,ends", products), "heuristic")
    [markdown], sizes = (
        advice.to_json()["markdowns"],
        [(line.forecast, line.stock) for line in advice.lines[:2]],
    )

    def money(off):
        sold = sum(min(stock, 50 * rate * (1 - off) ** -markdown["elasticity"]) for rate, stock in sizes)
        return sold * 100 * (1 - off) + (370 - sold) * 40 * 0.3

    best = max(np.arange(0, 0.75, 0.05), key=money)
    assert (markdown["style"], markdown["price_response"]) == ("Dress", "assumed")
    assert best > 0
    assert (markdown["leftover"], markdown["discount"]) == pytest.approx((220, best), abs=0.01, rel=0.01)
    assert markdown["gain"] == pytest.approx(money(best) - money(0), rel=0.01)
    assert {each["discount"]: each["revenue"] for each in markdown["options"]} == pytest.approx(
        {off: money(off) for off in (0, 0.2, 0.3, 0.5)}, rel=0.01
    )


def test_apparel_is_what_its_script_makes_and_shows_a_buyers_week(tmp_path):
    apparel.main(tmp_path)
    assert all(
        path.read_bytes() == (apparel.FOLDER / path.name).read_bytes() for path in Path(tmp_path).iterdir()
    )
    advice = advise("apparel")
    styles = {
        status: {line.style for line in advice.with_status(status)}
        for status in ("order", "held", "finished")
    }
    assert {"Wool coat", "Merino crew"} <= styles["order"]
    assert styles["held"] == {"Silk waistcoat"} and "Wrap dress" in styles["finished"]
    assert [(each.style, each.price_response) for each in advice.markdowns] == [("Linen dress", "measured")]
    assert not any(each.product.startswith("LINEN") for each in advice.dead_stock)
    assert ["XS", "S", "M", "L", "XL", "all"] in [line.split() for line in advice_text(advice).splitlines()]
