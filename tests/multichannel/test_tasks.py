"""Task files, and the tasks made from spreadsheets."""

import pickle

import numpy as np
import openpyxl
import pytest

import fashionsim
from fashionsim import InputError
from fashionsim.importing.retailer import task_from_spreadsheet
from fashionsim.multichannel.scenario import load_scenario
from tests.multichannel.shops import TASKS

SMALLEST = """horizon = 5
cash = 100
[[products]]
name = "tea"
stock = 4
max_inventory = 9
cost = 1
price_budget = 2
demand_budget = 1
"""
HEADER = "name,cost,price,stock,daily sales,lead time\n"


def write(folder, text, name="shop.toml"):
    (folder / name).write_text(text, encoding="utf-8")
    return folder / name


def totals(task, policy="heuristic", envs=8):
    sim = fashionsim.make_batch(task, envs, seed=0)
    sim.reset()
    return sim.rollout(policy)


@pytest.mark.parametrize("task", [*TASKS, fashionsim.vary("hard", 1)])
def test_a_copied_task_plays_as_the_original(tmp_path, task):
    fashionsim.copy_task(task, tmp_path / "mine.toml")
    assert fashionsim.check(tmp_path / "mine.toml") == []
    assert fashionsim.describe(tmp_path / "mine.toml").name == "mine"
    assert (totals(tmp_path / "mine.toml")["return"] == totals(task)["return"]).all()


def test_the_smallest_file_gets_the_defaults(tmp_path):
    obs = fashionsim.make(write(tmp_path, SMALLEST)).reset()
    assert (obs.price_bounds, obs.lead_times, obs.cash_floor) == ({"tea": (2, 2)}, {"tea": 1}, -100)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("horizon = 5", "horizn = 5", "horizn: is unknown .did you mean 'horizon'"),
        ("horizon = 5", "horizon = true", "horizon: cannot be true or false"),
        ("cash = 100", "cash = nan", "cash: must be a.* number"),
        ("cash = 100", "cash = 100\ncash_floor = nan", "cash_floor"),
        ("cash = 100", "cash = 100\ncash_floor = 200", "below cash_floor"),
        ("cash = 100", "cash = 100\nformat_version = 2", "upgrade"),
        ("cash = 100", "cash = 100\ndisruption_rate = 0.1\ndisruption_kinds = []", "disruption_kinds"),
        ("cost = 1", "cost = 1\npromotion_scale = 0", "promotion_scale"),
        ("cost = 1", "cost = -1", r"products\[1\].cost"),
        ("cost = 1", "cost = 1\nbundle = true", "top of the file"),
        ("stock = 4", "stock = 10", "above max_inventory"),
        ("cost = 1", "cost = 1\nmin_price = 3", "below min_price"),
        ("price_budget = 2", "price_budget = 0\nmax_price = 5", "opening price of 0"),
        ("[[products]]", SMALLEST[SMALLEST.index("[[") :] + "[[products]]", "more than one product"),
    ],
)
def test_a_mistake_names_its_file_and_cause(tmp_path, old, new, cause):
    with pytest.raises(InputError, match=f"shop.toml.*{cause}"):
        fashionsim.check(write(tmp_path, SMALLEST.replace(old, new)))


def test_doubtful_figures_get_warnings(tmp_path):
    warnings = fashionsim.check(write(tmp_path, SMALLEST.replace("cost = 1", "cost = 3\nlead_mean = 9")))
    assert warnings == ["'tea' costs 3 and sells for 2", "'tea' has a lead time that runs past the horizon"]


def test_keywords_override_the_file_and_are_checked():
    assert fashionsim.make_batch("easy", horizon=3, bundle=True).params.horizon.tolist() == [3]
    with pytest.raises(InputError, match="keyword reward"):
        fashionsim.make("easy", reward="forecast")


def test_varied_tasks_differ_by_seed_and_share_a_batch():
    shops = [fashionsim.vary("expert", seed) for seed in range(6)]
    assert pickle.loads(pickle.dumps(shops[2])) == fashionsim.vary("expert", 2)
    for key in ("cost", "demand_budget", "lead_mean", "stock"):
        assert len({getattr(shop.products[0], key) for shop in shops}) > 1
    sim = fashionsim.make_batch(shops, 12, reward="profit")
    sim.reset()
    assert sim.observe(8).unit_costs["Product_A"] == shops[2].products[0].cost == sim.params.unit_cost[2, 0]
    with pytest.raises(InputError, match="equally many products"):
        fashionsim.make_batch(["easy", "hard"], 2)


def convert(folder, text):
    assumed = task_from_spreadsheet(write(folder, text, "products.csv"), folder / "shop.toml")
    return load_scenario(folder / "shop.toml"), "\n".join(assumed)


def test_a_spreadsheet_keeps_its_figures_and_names(tmp_path):
    task, assumed = convert(tmp_path, HEADER + '007,2.5,4,10,3,2\n"Chai ""₹""\n[x]",1,"1,200",0,0.1,40\n')
    assert [
        (p.name, p.cost, p.price_budget, p.stock, p.demand_budget, p.lead_mean) for p in task.products
    ] == [
        ("007", 2.5, 4, 10, 3, 2),
        ('Chai "₹"\n[x]', 1, 1200, 0, 0.1, 40),
    ]
    assert task.bundle and task.horizon == 160 and "horizon: 160 days" in assumed


def test_a_workbook_gives_the_same_task_as_its_csv(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(
        ["Product", "Unit cost", "Selling price", "On hand", "Sales per day", "Lead time (days)"]
    )
    book.active.append(["tea", 2.5, 4, 10, 3, 2])
    book.save(tmp_path / "products.xlsx")
    task_from_spreadsheet(tmp_path / "products.xlsx", tmp_path / "book" / "shop.toml")
    assert (
        load_scenario(tmp_path / "book" / "shop.toml") == convert(tmp_path, HEADER + "tea,2.5,4,10,3,2\n")[0]
    )


def test_every_gap_that_is_filled_is_reported(tmp_path):
    task, assumed = convert(tmp_path, HEADER + "a,1,2,,1,3\nb,1,2,-4,1,\nc,1,2,2.5,1,3\nTotal,,,9,3,\n")
    assert [(product.stock, task.lead_of(product)[0]) for product in task.products] == [
        (0, 3),
        (0, 3),
        (2, 3),
    ]
    for words in ("none is given, for 'a'", "negative, for 'b'", "3 days", "whole units, for 'c'", "row 5"):
        assert words in assumed


def test_a_column_that_is_not_recognised_is_reported(tmp_path):
    task, assumed = convert(
        tmp_path, "name,cost,price,daily sales,Opening stock,Wait\nred\xa0tea,1,2,1,8,3\n"
    )
    assert (task.products[0].name, task.products[0].stock) == ("red tea", 8)
    assert "no column is headed 'lead time'" in assumed and "headed 'stock'" not in assumed


def test_a_wrong_spreadsheet_lists_every_problem_and_writes_nothing(tmp_path):
    with pytest.raises(InputError) as caught:
        convert(tmp_path, HEADER + "a,free,2,1,1,1\na,1,2,1,-1,1\n")
    places = [problem.split("products.csv, ")[1].split(":")[0] for problem in caught.value.problems]
    assert places == ["row 2, column cost", "row 3, column name", "row 3, column daily sales"]
    assert not (tmp_path / "shop.toml").exists()


def test_an_existing_task_is_never_overwritten(tmp_path):
    mine = write(tmp_path, SMALLEST)
    with pytest.raises(InputError, match="already exists"):
        convert(tmp_path, HEADER + "a,1,2,1,1,1\n")
    assert mine.read_text() == SMALLEST


def test_the_heuristic_runs_a_thousand_products_from_slow_to_thousands_a_day(tmp_path):
    rng = np.random.default_rng(0)
    cost, sales, lead = rng.uniform(1, 500, 1000), 10 ** rng.uniform(-1, 3.7, 1000), rng.integers(0, 15, 1000)
    price, stock = cost * rng.uniform(1.1, 2, 1000), np.ceil(sales * (lead + 2))
    rows = zip(range(1000), cost, price, stock, sales, lead, strict=True)
    task, _ = convert(tmp_path, HEADER + "".join(",".join(map(str, row)) + "\n" for row in rows))
    played = totals(task, envs=2)
    every_sale = task.horizon * sales @ (price - cost)
    assert played["profit"].min() > 0.96 * every_sale
    assert played["fill_rate"].min() > 0.98 and not played["invalid_actions"].any()
