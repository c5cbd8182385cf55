"""`advise`: from counts to purchase orders."""

import csv
import datetime
import itertools
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fashionsim
from fashionsim import InputError, advise
from fashionsim.cli import main
from fashionsim.ordering.budget import WantedOrder, _return_of, afford
from tests.training.small import any_policy

FIRST, DAYS = datetime.date(2024, 1, 1), 70
PRODUCTS = """product,name,price,cost,supplier,pack,minimum,shelf_life
milk,Milk,2,1,Dairy,6,,5
tea,Tea,10,2,Grocer,,,
rice,Rice,5,4.5,Grocer,10,30,
"""


def day(number):
    return FIRST + datetime.timedelta(number)


TODAY = day(DAYS)
COUNTS = f"{TODAY},milk,3,\n{TODAY},tea,2,\n{TODAY},tea,4,{day(DAYS + 1)}\n{TODAY},rice,11,\n"


def write_shop(folder, counts=COUNTS, days=DAYS, settings="", products=PRODUCTS, steady=False, more=""):
    sold = np.full((200, 3), 5) if steady else np.random.default_rng(0).poisson(5, (200, 3))
    names = ("milk", "tea", "rice")
    sales = "".join(f"{day(t)},{names[at]},{units},\n" for (t, at), units in np.ndenumerate(sold[:days]))
    folder.mkdir(exist_ok=True)
    (folder / "sales.csv").write_text(f"date,product,units,one_off\n{sales}{more}")
    (folder / "products.csv").write_text(products, encoding="utf-8")
    (folder / "stock.csv").write_text(f"date,product,units,due\n{counts}")
    (folder / "scenario.toml").write_text(
        f"lead_time = 2\n{settings}\n[suppliers.Dairy]\nminimum_value = 100\n"
    )
    return folder


def lines(advice):
    return {line.product: line for line in advice.lines}


@pytest.mark.parametrize("policy", ["heuristic", "learned", "cover:9", "minmax:3:12"])
@pytest.mark.parametrize("settings", ["", "order_every = 3", "period = 'week'"])
def test_it_is_what_the_policy_orders_in_an_episode_in_that_state(tmp_path, policy, settings):
    advice = advise(write_shop(tmp_path / "now", settings=settings), policy)
    later = write_shop(tmp_path / "later", days=140, settings=f"{settings}\ntest_from = {TODAY}")
    sim = fashionsim.make_batch(later, split="test")
    sim.reset()
    sim.rollout(policy, steps=1)
    placed = sim.sizes.from_tiles(sim.state.orders)[0, 0]
    assert placed.any()
    assert (advice.date, [line.quantity for line in advice.lines]) == (TODAY, placed.tolist())


@pytest.mark.parametrize("days", range(DAYS, DAYS + 7))
def test_a_network_orders_on_any_day_of_the_order_cycle(tmp_path, days):
    counts = "".join(f"{day(days)},{name},0,\n" for name in ("milk", "tea", "rice"))
    shop = write_shop(tmp_path, counts, days, f"order_every = 7\ntest_from = {day(50)}")
    for policy in ("learned", any_policy(shop)):
        assert all(line.quantity for line in advise(shop, policy).lines)


def test_a_worked_order_reads_as_purchase_orders(tmp_path):
    advice = advise(write_shop(tmp_path, steady=True), "cover:4")
    milk, tea, rice = advice.lines
    assert [(line.quantity, line.cost) for line in advice.lines] == [(18, 18), (14, 28), (30, 135)]
    assert [(order.supplier, order.total, order.shortfall) for order in advice.purchase_orders] == [
        ("Dairy", 18, 82),
        ("Grocer", 163, 0),
    ]
    assert milk.forecast == pytest.approx(5, abs=0.02)
    assert (tea.stock, tea.on_order, tea.runs_out, rice.runs_out) == (2, 4, TODAY, day(DAYS + 2))
    assert (milk.reason, rice.reason) == (
        "lands 13 Mar; 5 expected by 14 Mar; 0 left when it lands; 13 to spare; in packs of 6",
        "lands 13 Mar; 5 expected by 14 Mar; 1 left when it lands; raised to the minimum of 30;"
        " in packs of 10",
    )


def test_an_empty_shop_is_told_to_restock(tmp_path):
    advice = advise(
        write_shop(tmp_path, counts="".join(f"{TODAY},{name},0,\n" for name in ("milk", "tea", "rice")))
    )
    assert all(line.quantity > 0 and "0 left when it lands" in line.reason for line in advice.lines)


class TestCounts:
    def test_an_earlier_count_loses_the_sales_of_its_own_day_and_later_one_offs_too(self, tmp_path):
        counts = f"{day(50)},tea,999,\n{day(67)},tea,40,\n{day(60)},milk,7,\n"
        bulk = f"{day(66)},tea,100,true\n{day(67)},tea,8,true\n"
        advice = advise(write_shop(tmp_path, counts, steady=True, more=bulk))
        assert [line.stock for line in advice.lines] == [0, 40 - 3 * 5 - 8, None]
        assert "2 products" in advice.notes[0]
        assert "Count again: 1 product ('milk')" in advice.notes[1]

    def test_in_a_weekly_shop_it_loses_just_those_days(self, tmp_path):
        advice = advise(
            write_shop(tmp_path, f"{day(68)},tea,40,\n", days=73, settings="period = 'week'", steady=True)
        )
        assert (advice.date, lines(advice)["tea"].stock) == (day(73), 40 - 5 * 5)

    def test_each_order_counts_once_and_those_that_were_due_have_come(self, tmp_path):
        counts = (
            f"{day(65)},tea,30,\n{day(65)},tea,1,{day(66)}\n{day(65)},tea,20,{day(69)}\n{day(65)},tea,50,{day(75)}\n"
            f"{day(68)},tea,20,{day(69)}\n{day(68)},tea,50,{day(77)}\n"
        )
        tea = lines(advise(write_shop(tmp_path, counts, steady=True)))["tea"]
        assert (tea.stock, tea.on_order) == (30 + 1 + 20 - 25, 50)

    def test_an_order_that_the_newest_count_leaves_out_is_named(self, tmp_path):
        advice = advise(write_shop(tmp_path, f"{day(60)},tea,50,{day(80)}\n{TODAY},tea,1,\n"))
        assert lines(advice)["tea"].on_order == 0
        assert "List it again" in advice.notes[0]

    def test_what_is_not_counted_is_listed_and_never_ordered(self, tmp_path, capsys):
        shop = write_shop(tmp_path, f"{TODAY},milk,0,\n{TODAY},tea,,\n{TODAY},rice,9,{TODAY}\n")
        assert main(["advise", str(shop), "--json"]) == 0
        printed = json.loads(capsys.readouterr().out)
        assert (printed["date"], printed["policy"]) == (str(TODAY), "learned")
        assert [(each["quantity"] is None, each["cost"] > 0) for each in printed["orders"]] == [
            (False, True),
            (True, False),
            (True, False),
        ]
        main(["advise", str(shop)])
        assert "Not counted: " in capsys.readouterr().out

    def test_with_no_count_at_all_it_asks_for_the_sheet(self, tmp_path, capsys):
        assert main(["advise", str(write_shop(tmp_path, f"{TODAY},milk,,\n"))]) == 0
        opening = capsys.readouterr().out.splitlines()[0]
        assert opening.startswith("Count the stock first")
        assert str(tmp_path / "stock.csv") in opening


class TestBudget:
    def test_the_thinnest_margin_goes_first_and_whole_packs_stay(self, tmp_path):
        shop = write_shop(tmp_path, steady=True, products=PRODUCTS.replace("Dairy", "Farm"))
        whole, tight = (advise(shop, "cover:4", budget) for budget in (181, 100))
        assert [line.quantity for line in whole.lines] == [18, 14, 30]
        assert [line.quantity for line in tight.lines] == [18, 14, 0]
        assert [line.reason.split(";")[0] for line in tight.with_status("cut")] == ["cut for the budget"]
        assert advise(shop, "cover:4", 0).total == 0

    @given(st.integers(0, 10**6), st.floats(0, 1.1))
    def test_it_keeps_what_taking_the_best_pack_that_fits_one_by_one_would(self, seed, share):
        rng = np.random.default_rng(seed)
        least = rng.integers(1, 4, 6).astype(float)
        packs = (least + rng.integers(0, 9, 6)) * (rng.random(6) < 0.8)
        order = WantedOrder(
            packs, least, rng.choice([1.0, 6.0], 6), *rng.uniform(0.5, 9, (3, 6)), *rng.uniform(0, 6, (2, 6))
        )
        bill = order.pack * order.cost
        budget, kept = share * (packs @ bill), np.zeros(6)
        for _ in itertools.count():
            more = np.where(kept > 0, 1, least)
            fits = (kept < packs) & (kept @ bill + more * bill <= budget)
            if not fits.any():
                break
            best = np.where(fits, _return_of(order, kept + more), -1).argmax()
            kept[best] += more[best]
        assert afford(order, budget).tolist() == kept.tolist()

    def test_a_billion_packs_and_products_that_earn_alike_take_no_time(self):
        same = np.ones(3)
        kept = afford(WantedOrder(1e9 * same, same, same, same, same, 1e12 * same, same, 0 * same), 1.5e9)
        assert kept.sum() == 1.5e9

    @pytest.mark.parametrize("budget", ["-1", "nan", "inf"])
    def test_it_is_a_sum_of_money(self, tmp_path, budget, capsys):
        assert main(["advise", str(write_shop(tmp_path)), "--budget", budget]) == 2
        assert "sum of money" in capsys.readouterr().err


def test_a_users_policy_advises_and_is_blamed_for_its_mistakes(tmp_path):
    def seven_of_each(sim):
        return lambda obs, action: action.order_quantity.fill(7)

    shop = write_shop(tmp_path)
    assert [line.quantity for line in advise(shop, seven_of_each).lines] == [12, 7, 30]
    with pytest.raises(InputError, match=r"test_advice\.py, line \d+: ZeroDivisionError"):
        advise(shop, lambda sim: 1 / 0)


def test_what_cannot_be_advised_or_written_is_refused(tmp_path, capsys):
    shop = write_shop(tmp_path)
    for words, cause in (
        (["advise", "kirana"], "no sales history"),
        (["advise", str(shop), "--csv", str(shop / "stock.csv")], "is an input"),
        (["compare", "kirana", "--products-csv", str(tmp_path / "p.csv")], "figures by product"),
        (
            ["compare", str(shop), "--split", "train", "--products-csv", str(tmp_path / "p.csv")],
            "figures by product",
        ),
    ):
        assert main(words) == 2
        assert cause in capsys.readouterr().err


def test_names_that_look_like_formulas_or_markup_stay_text(tmp_path):
    markup = "</script><img src=x onerror=alert(1)>"
    products = PRODUCTS.replace("Milk", "=1+1").replace("Tea", markup).replace("Grocer", "@<b>SUM")
    shop = str(write_shop(tmp_path / "shop", products=products))
    order, figures, order_page, report = (
        str(tmp_path / name) for name in ("o.csv", "f.csv", "o.html", "r.html")
    )
    assert main(["advise", shop, "--csv", order, "--report", order_page]) == 0
    assert main(["compare", shop, "--products-csv", figures, "--report", report]) == 0
    for sheet in (order, figures):
        with (tmp_path / sheet).open(encoding="utf-8-sig", newline="") as file:
            rows = list(csv.DictReader(file))
        assert {"'=1+1", markup} <= {row["name"] for row in rows}
        assert "'@<b>SUM" in {row["supplier"] for row in rows}
    for page in (order_page, report):
        text = (tmp_path / page).read_text(encoding="utf-8")
        assert "onerror=alert(1)" in text
        assert "<img src=x" not in text
        assert "<b>SUM" not in text


def test_a_sold_out_product_that_is_not_ordered_is_named_with_the_reason(tmp_path, capsys):
    shop = write_shop(tmp_path / "shop", f"{TODAY},tea,0,\n", products=PRODUCTS.replace("10,2,", "10,12,"))
    main(["advise", str(shop), "--report", str(tmp_path / "order.html")])
    for text in (capsys.readouterr().out, (tmp_path / "order.html").read_text(encoding="utf-8")):
        assert "Order nothing today." in text
        assert "it sells at 10.00 and costs 12.00" in text
