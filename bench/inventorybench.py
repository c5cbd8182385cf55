"""InventoryBench: python -m bench.inventorybench FOLDER [--out DIR]. FOLDER holds its `benchmark/`.

A policy is trained on generated series under the benchmark's terms, and never sees an instance. Each instance
is then a shop of one product. The orders are written as a submission, and scored by a plain loop.
"""

import csv
import math
import statistics
from datetime import timedelta
from pathlib import Path
from typing import NamedTuple

import numpy as np

import fashionsim
from bench import generated_shops as generated
from bench import schooling
from bench.public_shops import inventorybench_rows
from fashionsim.core.tasks import DataSplits
from fashionsim.history.scenario import Settings

PAST, PLAYED = 5, 50
MARGINS = (1, 4, 19)  # in holding costs
# A random order takes 1, 2 or 3 periods or is lost, and the official runner shows no lost one in transit.
SUPPLY = {
    "0": (0, {}),
    "4": (4, {}),
    "stochastic": (2, {"lead_spread": 1, "reliability": 0.75, "sees_lost_orders": True}),
}
COLUMNS = [(kind, lead) for kind in ("real", "synthetic") for lead in SUPPLY]
BEST_PUBLISHED = (0.772, 0.308, 0.353, 0.860, 0.558, 0.411, 0.538)
GENERATED_SHOPS, SERIES_A_SHOP = 180, 128


class Instance(NamedTuple):
    path: Path
    """Within `benchmark/`."""
    past: list[float]
    demands: list[float]
    leads: list[float]
    margin: float
    holding: float


def instances(source, kind, lead):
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


def shop(name, sales, margin, holding, lead):
    """Unrelated products that open empty, after five weeks of records."""
    count, (promised, supplier) = sales.shape[1], SUPPLY[lead]
    none, opening = np.zeros(count), generated.FIRST_DATE + timedelta(weeks=PAST)
    terms = {"price": none + margin, "holding_cost": none + holding, "backorder_cost": none + np.nan}
    terms |= {"cost": none, "shortage_cost": none, "minimum": none, "pack": none + 1}
    terms |= {"lead_time": np.full(count, promised), "shelf_life": np.zeros(count, int)}
    settings = Settings(period="week", split="test", test_from=opening, sees_lost_sales=True, **supplier)
    return generated.history(name, sales, np.zeros(count, int), apart(count), terms, settings, [7 * PAST])


def apart(count):
    return generated.Range(*[np.arange(count)] * 4)


def generated_series(seed, count):
    """Priced so that each counts alike, as in the benchmark's mean."""
    luck, weeks = np.random.default_rng(seed), np.arange(float(PAST + PLAYED))
    sales, _ = generated.sales_of(
        luck, weeks, apart(count), generated.between(luck, 30, 600), 0.03, rough=False
    )
    margin = 1000 / np.maximum(sales[PAST:].sum(axis=0), 100)
    holding, lead = margin / MARGINS[seed // 3 % 3], list(SUPPLY)[seed % 3]
    return shop(f"series-{seed}", sales, margin, holding, lead)


def syllabus():
    return [
        DataSplits(generated_series(seed, SERIES_A_SHOP), generated_series(GENERATED_SHOPS + seed, 32), None)
        for seed in range(GENERATED_SHOPS)
    ]


def batch_of(cases, lead):
    shops = [
        shop(str(case.path), np.array(case.past + case.demands)[:, None], case.margin, case.holding, lead)
        for case in cases
    ]
    return fashionsim.make_batch(shops, len(shops), autoreset=False)


def play(sim, cases, lead, policy):
    """Each instance's orders, which the engine must value as `score` does."""
    sim.begin(0)
    act, orders = sim.policy(policy)(sim), []
    for period in range(len(cases[0].demands)):
        action = sim.empty_action()
        act(None, action)
        orders.append(sim.ordered(action)[:, 0])
        sim.step(action)
        if lead == "stochastic":
            impose_leads(sim.state, period, orders[-1], np.array([case.leads[period] for case in cases]))
    orders = np.array(orders).T.astype(int).tolist()
    scored = [profit(case, own) for case, own in zip(cases, orders, strict=True)]
    np.testing.assert_allclose(sim.totals()["profit"], scored)
    return orders


def impose_leads(state, period, units, leads):
    """Replace the luck of the order just placed, which cannot have come yet, by the instance's."""
    row, comes = period % state.orders.shape[1], np.isfinite(leads)
    state.on_order[:, 0] += units * comes - state.orders[:, row, 0]
    state.orders[:, row, 0], state.leads[:, row, 0] = units * comes, np.where(comes, leads, 1)


def profit(case, orders):
    stock, total, due = 0.0, 0.0, {}
    for period, (units, lead, demand) in enumerate(zip(orders, case.leads, case.demands, strict=True)):
        if math.isfinite(lead):
            due[period + lead] = due.get(period + lead, 0) + units
        stock += due.get(period, 0)
        sold = min(stock, demand)
        stock -= sold
        total += case.margin * sold - case.holding * stock
    return total


def score(case, orders):
    return max(0, profit(case, orders) / (case.margin * sum(case.demands)))


def submit(folder, case, orders):
    (folder / case.path).mkdir(parents=True, exist_ok=True)
    with (folder / case.path / "results.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("period", "order_quantity"), *enumerate(orders, 1)])


def scores(columns, policy, folder):
    """Each column's mean, that of the fixed lead times, and that of all."""
    each = {}
    for (kind, lead), (cases, sim) in columns.items():
        played = list(zip(cases, play(sim, cases, lead, policy), strict=True))
        each[kind, lead] = [score(case, orders) for case, orders in played]
        for case, orders in played:
            submit(folder, case, orders)
    fixed = [value for (_, lead), values in each.items() if lead != "stochastic" for value in values]
    every = [value for values in each.values() for value in values]
    return [statistics.mean(values) for values in (*each.values(), every, fixed)]


def main():
    flags = schooling.parser(__doc__, seconds=30)
    flags.add_argument("folder", type=Path)
    flags.add_argument("--out", type=Path, default=Path("build/inventorybench"), help="for the submissions")
    options = flags.parse_args()
    columns = {}
    for kind, lead in COLUMNS:
        cases = instances(options.folder, kind, lead)
        columns[kind, lead] = cases, batch_of(cases, lead)
    runs = list(schooling.trainings(syllabus(), options.seeds, seconds=options.seconds))
    trained = [scores(columns, run.policy, options.out / f"seed-{seed}") for seed, run in enumerate(runs)]
    built_in = [scores(columns, name, options.out / name) for name in ("learned", "heuristic")]
    names = [*(f"{kind}, {lead}" for kind, lead in COLUMNS), "all", "fixed lead times"]
    published = [*(f"{figure:.3f}" for figure in BEST_PUBLISHED), ""]
    rows = [
        (name, best, schooling.spread(own, ".3f"), *(f"{figure:.3f}" for figure in others))
        for name, best, own, *others in zip(
            names, published, zip(*trained, strict=True), *built_in, strict=True
        )
    ]
    schooling.show(("instances", "best published", "trained", "learned", "heuristic"), rows)
    ahead = [
        sum(ours > best for ours, best in zip(own[:6], BEST_PUBLISHED[:6], strict=True)) for own in trained
    ]
    print(f"Columns of the six in which each seed is ahead: {', '.join(map(str, ahead))}.")
    print(f"Each training took {schooling.cpu_seconds(runs)} s of CPU. The orders are in {options.out}.")


if __name__ == "__main__":
    main()
