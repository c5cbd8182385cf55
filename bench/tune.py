"""Search for the settings of the built-in rules.

python -m bench.tune store [TASK]
python -m bench.tune history [FOLDER ...]
"""

import functools
import sys

import numpy as np

import fashionsim
from bench.training import rollout_profit
from fashionsim.history.policies import ProductPolicy
from fashionsim.kernels.history.policies import TUNING, newsvendor
from fashionsim.kernels.store.policies import follow_posts, follow_sales
from fashionsim.store.policies import POSTS_TUNING, SALES_TUNING, boutique_policy

STORE_EPISODES, HISTORY_EPISODES = 400, 48
# For each setting: the first step of the search, its least value and its greatest.
STORE_SEARCH = {
    "safety_days": (4.0, -10.0, 60.0),
    "closing_days": (4.0, -20.0, 30.0),
    "recency": (0.2, 0.05, 1.0),
    "reversion": (0.2, 0.0, 1.0),
    "usual_attention": (0.4, 0.1, 4.0),
    "rush_days": (2.0, -12.0, 30.0),
}
HISTORY_SEARCH = {
    "caution": (0.5, 0.0, 20.0),
    "fresh": (0.1, 0.0, 1.0),
    "packing": (0.25, 0.0, 4.0),
}
# The bundled shops are also played on other terms, so that the settings do not overfit theirs.
HISTORIES = (
    ("supermarket", {}),
    ("supermarket", {"order_every": 2, "lead_spread": 1, "reliability": 0.9}),
    ("drugstore", {}),
    ("drugstore", {"holding_rate": 2.0}),
    ("drugstore", {"period": "week", "order_every": 1, "holding_rate": 1.0, "salvage_fraction": 0.5}),
)
COVERS = [f"cover:{days}" for days in (*range(1, 15), *range(16, 42, 2), *range(42, 183, 7))]


def coordinate_search(objective, tuning, ranges):
    """Maximise `objective` one setting at a time, with steps that halve. Returns the settings and score."""
    best = objective(tuning)
    for scale in (1, 1, 0.5, 0.25):
        for name, (step, low, high) in ranges.items():
            for direction in (scale, -scale):
                while True:
                    value = round(min(max(getattr(tuning, name) + direction * step, low), high), 2)
                    candidate = tuning._replace(**{name: value})
                    if candidate == tuning or (score := objective(candidate)) <= best:
                        break
                    tuning, best = candidate, score
    return tuning, best


def store_profit(sim, decide, tuning):
    return rollout_profit(sim, boutique_policy(decide, tuning))


def tune_store(task="fashion-v0"):
    """Tune `heuristic` and `trend` with the same budget and margin, on seeds that `compare` does not use."""
    sim = fashionsim.make_batch(task, STORE_EPISODES)
    found = []
    for decide, start in ((follow_sales, SALES_TUNING), (follow_posts, POSTS_TUNING)):
        tuning, best = coordinate_search(functools.partial(store_profit, sim, decide), start, STORE_SEARCH)
        found.append(tuning)
        print(f"{decide.__name__}: {best:,.0f} with {tuning}")
    for share in (0.7, 0.78, 0.8, 0.82, 0.84, 0.86, 0.9):
        sales, posts = (tuning._replace(margin_share=share) for tuning in found)
        print(
            f"margin {share}: {store_profit(sim, follow_sales, sales):,.0f}",
            f"and {store_profit(sim, follow_posts, posts):,.0f}",
        )


def training_batch(task, terms):
    products = len(fashionsim.make_batch(task, **terms).products)
    return fashionsim.make_batch(
        task, max(6, min(HISTORY_EPISODES, 10_000 // products)), split="train", **terms
    )


def best_cover(sim):
    return max((rollout_profit(sim, policy), policy) for policy in COVERS)


def tune_history(*folders):
    """Tune the history's `heuristic` on training episodes of the bundled shops and of any folders."""
    shops = (*HISTORIES, *((folder, {}) for folder in folders))
    sims = [training_batch(task, terms) for task, terms in shops]

    covers = [best_cover(sim) for sim in sims]
    baselines = np.array([best for best, _ in covers])

    def objective(tuning):
        """The mean log of the lead over the best `cover:N`, so that a shop with a thin lead counts most."""
        profits = np.array(
            [rollout_profit(sim, ProductPolicy(newsvendor, tuning, reads_forecast=True)) for sim in sims]
        )
        return np.log(np.maximum((profits - baselines) / np.abs(baselines) + 0.04, 1e-6)).mean()

    tuning = coordinate_search(objective, TUNING, HISTORY_SEARCH)[0]
    print(tuning)
    for (task, terms), sim, (best, cover) in zip(shops, sims, covers, strict=True):
        profit = rollout_profit(sim, ProductPolicy(newsvendor, tuning, reads_forecast=True))
        print(f"{task} {terms}: {profit:,.0f}; {cover} {best:,.0f}")


if __name__ == "__main__":
    if sys.argv[1:2] not in (["store"], ["history"]):
        sys.exit(__doc__)
    {"store": tune_store, "history": tune_history}[sys.argv[1]](*sys.argv[2:])
