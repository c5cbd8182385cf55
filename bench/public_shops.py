"""Two public inventory benchmarks, each played from a copy that you have downloaded.

    python -m bench.public_shops vn2 FOLDER
    python -m bench.public_shops inventorybench FOLDER

VN2's folder holds sales.csv, in_stock.csv, master.csv and initial_state.csv. The task and each seed's policy
are left in build/vn2, so `fashionsim train` and `run` can reproduce a result.

InventoryBench's folder holds its `benchmark/`. A policy is trained on generated series with the benchmark's
margins, and never sees an instance or its odds of a late or lost order. Each instance is then a shop of one
product. The orders are written to build/inventorybench as submissions, and scored by a plain loop.
"""

import csv
import math
import statistics
from datetime import date, timedelta
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tomlkit

import fashionsim
from bench import generated_shops
from bench.results import argument_parser, median_and_range, publish
from bench.training import SEEDS, cpu_seconds, trainings
from fashionsim.core.tasks import DataSplits
from fashionsim.history.scenario import Settings
from fashionsim.kernels.history.rules import NEVER

GENERATIONS = {"vn2": 1_000, "inventorybench": 150}

VN2_WEEKS_PLAYED = 8
VN2_UNSCORED_WEEKS = 2
"""No order can change the first two weeks, so the score leaves them out."""
VN2_PUBLISHED = {"The organisers' rule": 4_334, "The winner": 3_763, "The winner's later entry": 3_582}

INVENTORYBENCH_FIRST = date(2019, 1, 7)
"""The first date of the real series. The synthetic ones have no dates, and take the same."""
PAST, PLAYED = 5, 50  # weeks
MARGINS = (1, 4, 19)  # in holding costs
PROMISED = {"0": 0, "4": 4, "stochastic": 2}
"""The lead time that an agent is told. Its other knowledge of the supplier must come from the deliveries."""
LATEST = 4
"""The most periods' delay for which a batch has room."""
PROMISE_ORDERS = 2
"""The supplier's promise counts as so many orders that came on time."""
COLUMNS = [(kind, lead) for kind in ("real", "synthetic") for lead in PROMISED]
BEST_PUBLISHED = (0.772, 0.308, 0.353, 0.860, 0.558, 0.411, 0.538)
GENERATED_SHOPS, SERIES_A_SHOP = 90, 128


def read(path):
    with Path(path).open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def write_folder(folder, settings, **tables):
    """Write a history folder. Each keyword is a file's list of rows, and a missing cell is left blank."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "scenario.toml").write_text(tomlkit.dumps(settings), encoding="utf-8")
    for name, rows in tables.items():
        with (folder / f"{name}.csv").open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, dict.fromkeys(column for row in rows for column in row))
            writer.writeheader()
            writer.writerows(rows)
    return folder


def last_day(week, product):
    """A row that completes the last week, which would be left out as partial without it."""
    return {"date": week + timedelta(6), "product": product, "units": 0}


def vn2(source, folder):
    """Write VN2 as a history folder. Its profit is minus the cost, and its test is the eight weeks played."""

    def table(name):
        return {f"{row.pop('Store')}-{row.pop('Product')}": row for row in read(Path(source, f"{name}.csv"))}

    sold, in_stock = table("sales"), table("in_stock")
    first = next(iter(sold))
    weeks = [date.fromisoformat(week) for week in sold[first]]
    opening = weeks[-VN2_WEEKS_PLAYED]
    terms = {"price": 0, "cost": 0, "holding_cost": 0.2, "shortage_cost": 1}
    products = []
    for product, row in table("master").items():
        store, item = product.split("-")
        place = {"name": item, "location": store, "category": row["ProductGroup"]}
        products.append({"product": product, **place, **terms})
    sales = [
        {"date": week, "product": product, "units": units, "in_stock": in_stock[product][week].lower()}
        for product, row in sold.items()
        for week, units in row.items()
    ]
    dues = {"End Inventory": "", "In Transit W+1": opening, "In Transit W+2": opening + timedelta(7)}
    stock = [
        {"date": opening, "product": product, "units": row[column], "due": due}
        for product, row in table("initial_state").items()
        for column, due in dues.items()
    ]
    settings = {"period": "week", "test_from": opening, "lead_time": 14, "sees_lost_sales": True}
    sales.append(last_day(weeks[-1], first))
    return write_folder(folder, settings, products=products, sales=sales, stock=stock)


def vn2_costs(task, policy):
    """A policy's cost in the unscored weeks, and in the scored ones."""
    sim = fashionsim.make_batch(task, split="test", autoreset=False)
    sim.begin(0)
    unscored = -float(sim.rollout(policy, VN2_UNSCORED_WEEKS)["profit"][0])
    return unscored, -float(sim.rollout(policy)["profit"][0]) - unscored


def vn2_table(options, out):
    task = vn2(options.folder, out / "task")
    runs = trainings(task, options.seeds, generations=options.generations)
    for seed, run in enumerate(runs):
        run.policy.save(out / f"seed-{seed}.json")
    print(f"Each training took {cpu_seconds(runs)} s of CPU.")
    print(
        f"To reproduce seed 0, take {vn2_costs(task, 'pass')[0]:,.1f} for the unscored weeks from this loss:"
    )
    print(f"  fashionsim train {task} --generations {options.generations} --out vn2.json")
    print(f"  fashionsim run {task} --policy vn2.json")
    built_in = {f"`{name}`": round(vn2_costs(task, name)[1]) for name in ("heuristic", "learned")}
    trained = median_and_range([vn2_costs(task, run.policy)[1] for run in runs])
    return [
        {"policy": name, "cost": cost}
        for name, cost in (VN2_PUBLISHED | built_in | {"Trained": trained}).items()
    ]


def inventorybench_rows(test):
    """The rows of an instance's train.csv and test.csv, without the product's name that ends each heading."""
    return [
        [{heading.rpartition("_")[0]: cell for heading, cell in row.items()} for row in read(file)]
        for file in (test.with_name("train.csv"), test)
    ]


def inventorybench(source, kind, lead, folder):
    """The "real" or "synthetic" instances at a lead time of 0 or 4, from the folder that holds `benchmark/`.

    Each is a product, named by its path. They are meant to be played alone, so a fair policy uses no signal
    of the category or the shop. The third set is left out: its orders each take a lead time that is written
    in the instance, and a folder cannot say that.
    """
    root = Path(source, "benchmark", f"{kind}_trajectory", f"lead_time_{lead}")
    products, sales = [], []
    for path in sorted(root.rglob("test.csv")):
        product = path.parent.relative_to(root).as_posix()
        past, played = inventorybench_rows(path)
        terms = {"price": played[0]["profit"], "cost": 0, "holding_cost": played[0]["holding_cost"]}
        products.append({"product": product, **terms})
        weeks = [INVENTORYBENCH_FIRST + timedelta(weeks=week) for week in range(len(past + played))]
        for week, row in zip(weeks, past + played, strict=True):
            sales.append({"date": week, "product": product, "units": row["demand"]})
    if not products:
        raise FileNotFoundError(f"{root} holds no test.csv")
    opening = weeks[len(past)]
    settings = {"period": "week", "test_from": opening, "lead_time": 7 * lead, "sees_lost_sales": True}
    stock = [{"date": opening, "product": row["product"], "units": 0} for row in products]
    sales.append(last_day(weeks[-1], product))
    return write_folder(folder, settings, products=products, sales=sales, stock=stock)


def inventorybench_orders(submission, kind, lead, products):
    """A submission's orders as (periods, products)."""
    root = Path(submission, f"{kind}_trajectory", f"lead_time_{lead}")
    orders = [
        [float(row["order_quantity"]) for row in read(root / name / "results.csv")] for name in products
    ]
    return list(zip(*orders, strict=True))


def inventorybench_score(profits, margins, demands):
    """The benchmark's mean score, from each product's profit, margin and total demand."""
    shares = [max(0, p / (m * d)) for p, m, d in zip(profits, margins, demands, strict=True)]
    return sum(shares) / len(shares)


class Instance(NamedTuple):
    path: Path
    """The instance's folder, within `benchmark/`."""
    past: list[float]
    demands: list[float]
    leads: list[float]
    margin: float
    holding: float


def read_instances(source, kind, lead):
    root = Path(source, "benchmark")
    found = []
    for path in sorted((root / f"{kind}_trajectory" / f"lead_time_{lead}").rglob("test.csv")):
        past, played = inventorybench_rows(path)
        demands, leads = ([float(row[name]) for row in played] for name in ("demand", "lead_time"))
        [terms] = {(float(row["profit"]), float(row["holding_cost"])) for row in played}
        known = [float(row["demand"]) for row in past]
        found.append(Instance(path.parent.relative_to(root), known, demands, leads, *terms))
    if not found:
        raise SystemExit(f"{root} holds no {kind} instances with lead time {lead}")
    return found


def instance_shop(name, sales, margin, holding, promised, supplier):
    """A history of unrelated products that open with no stock, after five weeks of records."""
    count = sales.shape[1]
    none, opening = np.zeros(count), generated_shops.FIRST_DATE + timedelta(weeks=PAST)
    terms = {"price": none + margin, "holding_cost": none + holding, "backorder_cost": none + np.nan}
    terms |= {"cost": none, "shortage_cost": none, "minimum": none, "pack": none + 1}
    terms |= {"lead_time": np.full(count, promised), "shelf_life": np.zeros(count, int)}
    settings = Settings(period="week", split="test", test_from=opening, sees_lost_sales=True, **supplier)
    return generated_shops.history_scenario(
        name, sales, np.zeros(count, int), unrelated_groups(count), terms, settings, [7 * PAST]
    )


def unrelated_groups(count):
    return generated_shops.Groups(*[np.arange(count)] * 4)


def generated_series(seed, count):
    """Invented series, priced so that each counts alike, as in the benchmark's mean."""
    rng, weeks = np.random.default_rng(seed), np.arange(float(PAST + PLAYED))
    sales, _ = generated_shops.draw_sales(
        rng, weeks, unrelated_groups(count), generated_shops.log_uniform(rng, 30, 600), 0.03, irregular=False
    )
    margin = 1000 / np.maximum(sales[PAST:].sum(axis=0), 100)
    # The third supplier's odds are drawn from a wide range, since a policy is not told the benchmark's.
    erratic = {"lead_spread": int(rng.integers(3)), "reliability": rng.uniform(0.5, 1)}
    holding, lead = margin / MARGINS[seed // 3 % 3], list(PROMISED)[seed % 3]
    supplier = erratic if lead == "stochastic" else {}
    return instance_shop(f"series-{seed}", sales, margin, holding, PROMISED[lead], supplier)


def generated_splits():
    return [
        DataSplits(generated_series(seed, SERIES_A_SHOP), generated_series(GENERATED_SHOPS + seed, 32), None)
        for seed in range(GENERATED_SHOPS)
    ]


def batch_of(instances, lead):
    shops = [
        instance_shop(
            str(instance.path),
            np.array(instance.past + instance.demands)[:, None],
            instance.margin,
            instance.holding,
            PROMISED[lead],
            {"lead_spread": LATEST} if lead == "stochastic" else {},
        )
        for instance in instances
    ]
    return fashionsim.make_batch(shops, len(shops), autoreset=False)


def play(sim, instances, lead, policy):
    """Each instance's orders under a policy. The engine must value them as `instance_profit` does.

    A lost order is never announced. The policy takes it to be in transit until it is later than any delivery
    has been, and at least one period late. Its odds are those of `supplier_estimate`, which leaves the
    promise as it is while every order keeps it.
    """
    sim.begin(0)
    leads = np.array([instance.leads for instance in instances]).T
    act, orders = sim.policy(policy)(sim), np.zeros(leads.shape)
    for period in range(len(leads)):
        reliability, spread = supplier_estimate(orders[:period], leads[:period], PROMISED[lead])
        overwrite_settings(sim, reliability=reliability, lead_spread=spread)
        action = sim.empty_action()
        act(None, action)
        orders[period] = sim.ordered(action)[:, 0]
        overwrite_settings(sim, lead_spread=np.maximum(spread, 1))
        sim.step(action)
        if lead == "stochastic":  # the order just placed cannot have come, so its lead time can still be set
            row = period % sim.state.leads.shape[1]
            sim.state.leads[:, row, 0] = np.where(np.isfinite(leads[period]), leads[period], NEVER)
    orders = orders.T.astype(int).tolist()
    scored = [instance_profit(instance, own) for instance, own in zip(instances, orders, strict=True)]
    np.testing.assert_allclose(sim.totals()["profit"], scored)
    return orders


def overwrite_settings(sim, **columns):
    """Change each instance's settings within an episode, which the engine otherwise never allows."""
    settings = sim.kernel_params.settings
    settings.setflags(write=True)
    for name, values in columns.items():
        settings[name] = values
    settings.setflags(write=False)


def supplier_estimate(orders, leads, promised):
    """The share of orders that come, and the most that one has been off, from the deliveries so far.

    Both tables are (periods so far, instances). A lead time is read only once its order has come.
    """
    ages, placed = np.arange(len(orders), 0, -1)[:, None], orders > 0
    came = placed & (leads < ages)
    spread = np.abs(leads - promised).max(axis=0, where=came, initial=0)
    overdue = placed & ~came & (ages > promised + spread)
    kept = came.sum(axis=0) + PROMISE_ORDERS
    return kept / (kept + overdue.sum(axis=0)), spread


def instance_profit(instance, orders):
    """The benchmark's rules as a plain loop, which shares no code with the engine."""
    stock, total, due = 0.0, 0.0, {}
    for period, (units, lead, demand) in enumerate(
        zip(orders, instance.leads, instance.demands, strict=True)
    ):
        if math.isfinite(lead):
            due[period + lead] = due.get(period + lead, 0) + units
        stock += due.get(period, 0)
        sold = min(stock, demand)
        stock -= sold
        total += instance.margin * sold - instance.holding * stock
    return total


def instance_score(instance, orders):
    return max(0, instance_profit(instance, orders) / (instance.margin * sum(instance.demands)))


def submit(folder, instance, orders):
    """Write an instance's orders where the benchmark's eval/evaluate_results.py reads them."""
    own = folder / "results" / instance.path
    own.mkdir(parents=True, exist_ok=True)
    with (own / "results.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("period", "order_quantity"), *enumerate(orders, 1)])


def column_scores(columns, policy, folder):
    """The mean score of each column, of all instances, and of those with a fixed lead time."""
    each = {}
    for (kind, lead), (instances, sim) in columns.items():
        played = list(zip(instances, play(sim, instances, lead, policy), strict=True))
        each[kind, lead] = [instance_score(instance, orders) for instance, orders in played]
        for instance, orders in played:
            submit(folder, instance, orders)
    fixed = [value for (_, lead), values in each.items() if lead != "stochastic" for value in values]
    every = [value for values in each.values() for value in values]
    return [statistics.mean(values) for values in (*each.values(), every, fixed)]


def inventorybench_table(options, out):
    columns = {}
    for kind, lead in COLUMNS:
        instances = read_instances(options.folder, kind, lead)
        columns[kind, lead] = instances, batch_of(instances, lead)
    runs = trainings(generated_splits(), options.seeds, generations=options.generations)
    trained = [column_scores(columns, run.policy, out / f"seed-{seed}") for seed, run in enumerate(runs)]
    built_in = {name: column_scores(columns, name, out / name) for name in ("learned", "heuristic")}
    print(f"Each training took {cpu_seconds(runs)} s of CPU. The orders are in {out}.")
    names = [*(f"{kind}, {lead}" for kind, lead in COLUMNS), "all", "fixed lead times"]
    counts = [len(columns[column][0]) * (column[1] != "stochastic") for column in COLUMNS]
    fixed = np.average(BEST_PUBLISHED[:-1], weights=counts)
    published = [f"{figure:.3f}" for figure in (*BEST_PUBLISHED, fixed)]
    return [
        {
            "instances, lead time": name,
            "best published": published[index],
            "trained": median_and_range([scores[index] for scores in trained], ".3f"),
            **{f"`{policy}`": f"{scores[index]:.3f}" for policy, scores in built_in.items()},
        }
        for index, name in enumerate(names)
    ]


def main():
    tables = {"vn2": vn2_table, "inventorybench": inventorybench_table}
    parser = argument_parser(__doc__)
    parser.add_argument("benchmark", choices=tables)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=SEEDS, help="how many trainings (default %(default)s)")
    parser.add_argument("--generations", type=int, help=f"of each training (default: {GENERATIONS})")
    parser.add_argument("--out", type=Path, help="the folder to write to (default build/BENCHMARK)")
    options = parser.parse_args()
    options.generations = options.generations or GENERATIONS[options.benchmark]
    rows = tables[options.benchmark](options, options.out or Path("build", options.benchmark))
    publish(options.benchmark, rows, options.docs)


if __name__ == "__main__":
    main()
