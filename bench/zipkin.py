"""The eight lost-sales cases of Zipkin (2008), whose least possible costs are known.

python -m bench.zipkin [--docs]   # each policy's cost against the optimum
python -m bench.zipkin --build    # rewrite data/zipkin
"""

import datetime
import itertools
from pathlib import Path

import numpy as np

import fashionsim
from bench.public_shops import write_folder
from bench.results import argument_parser, publish
from bench.training import SEEDS, trainings

OPTIMA = {(4, 1): 4.04, (4, 2): 4.40, (4, 3): 4.60, (4, 4): 4.73}
OPTIMA |= {(9, 1): 5.44, (9, 2): 6.09, (9, 3): 6.53, (9, 4): 6.84}
"""The least cost of a day, by the penalty for a lost sale and the lead time."""
MEAN, FIRST_DATE, PAST_DAYS, TEST_DAYS = 5, datetime.date(2001, 1, 1), 500, 500
WARM_UP, EPISODES, SEARCH_EPISODES, GENERATIONS = 50, 400, 40, 150
RULES = {
    "base stock": [f"basestock:{level}" for level in range(10, 31)],
    "capped": [f"capped:{level}:{cap}" for level, cap in itertools.product(range(11, 34), range(4, 8))],
}


def build(folder):
    """The history is the mean demand, around which each episode draws its own."""
    terms = {"price": 0, "cost": 0, "holding_cost": 1}
    products = [
        {"product": f"p{penalty}-L{lead}", **terms, "shortage_cost": penalty, "lead_time": lead}
        for penalty, lead in OPTIMA
    ]
    dates = [FIRST_DATE + datetime.timedelta(day) for day in range(PAST_DAYS + TEST_DAYS)]
    sales = [{"date": date, "product": row["product"], "units": MEAN} for date in dates for row in products]
    settings = {
        "description": "Zipkin's eight lost-sales problems, with Poisson demand and known optimal costs.",
        "demand": "poisson",
        "sees_lost_sales": True,
        "horizon": 200,
        "test_from": dates[PAST_DAYS],
    }
    write_folder(folder, settings, products=products, sales=sales)


def batch(episodes, seed=0):
    return fashionsim.make_batch("zipkin", episodes, seed, split="test", autoreset=False)


def daily_costs(sim, policy):
    """Each case's mean cost of a day, once the opening stock has sold."""
    sim.reset(seed=sim.num_envs)
    sim.rollout(policy, WARM_UP)
    opening = sim.product_totals()["profit"]
    sim.rollout(policy)
    return (opening - sim.product_totals()["profit"]).mean(axis=0) / (TEST_DAYS - WARM_UP)


def best_costs(sim, policies):
    """Each case's cost under the policy that did best for it on other episodes."""
    search = batch(SEARCH_EPISODES)
    best = np.argmin([daily_costs(search, policy) for policy in policies], axis=0)
    return [daily_costs(sim, policies[chosen])[case] for case, chosen in enumerate(best)]


def table(seeds, generations):
    sim, runs = batch(EPISODES), trainings("zipkin", seeds, generations=generations)
    costs = {name: best_costs(sim, policies) for name, policies in RULES.items()}
    costs |= {f"`{name}`": daily_costs(sim, name) for name in ("heuristic", "learned")}
    costs["trained"] = np.median([daily_costs(sim, run.policy) for run in runs], axis=0)
    return [
        {"penalty": penalty, "lead time": lead, "optimum": optimum}
        | {name: f"{each[case] / optimum - 1:.1%}" for name, each in costs.items()}
        for case, ((penalty, lead), optimum) in enumerate(OPTIMA.items())
    ]


def main():
    parser = argument_parser(__doc__)
    parser.add_argument("--build", action="store_true", help="rewrite data/zipkin instead")
    parser.add_argument("--seeds", type=int, default=SEEDS, help="how many trainings (default %(default)s)")
    parser.add_argument("--generations", type=int, default=GENERATIONS, help="(default %(default)s)")
    options = parser.parse_args()
    if options.build:
        build(Path(__file__).parents[1] / "data" / "zipkin")
    else:
        publish("zipkin", table(options.seeds, options.generations), options.docs)


if __name__ == "__main__":
    main()
