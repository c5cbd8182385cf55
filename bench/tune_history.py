"""Search the settings of the history's `heuristic`: python -m bench.tune_history [FOLDER ...].

It plays training episodes only. The bundled shops are played on other terms too, so that the settings do
not fit just theirs. Any folders join them.
"""

import sys

import numpy as np

import fashionsim
from bench.climbing import climb
from fashionsim.kernels.history.newsvendor import TUNING
from fashionsim.kernels.history.policies import newsvendor
from fashionsim.policies.conventions import StatePolicy

EPISODES = 48
SHOPS = (
    ("supermarket", {}),
    ("supermarket", {"order_every": 2, "lead_spread": 1, "reliability": 0.9}),
    ("drugstore", {}),
    ("drugstore", {"holding_rate": 2.0}),
    ("drugstore", {"period": "week", "order_every": 1, "holding_rate": 1.0, "salvage_fraction": 0.5}),
)
STRIDES = {
    "unseen": (0.5, 0.0, 1.0),  # more would suit a list of best sellers, and restock dead lines elsewhere
    "slow": (0.1, 0.0, 0.8),
    "tail": (0.5, 0.0, 8.0),
    "caution": (1.0, 0.0, 20.0),
    "fresh": (0.2, 0.0, 1.0),
    "rounding": (0.2, 0.0, 1.0),
}
COVERS = [f"cover:{days}" for days in (*range(1, 15), *range(16, 42, 2), *range(42, 183, 7))]


def profit(sim, policy):
    sim.begin(0)
    return sim.rollout(policy)["profit"].mean()


def training(task, terms):
    products = len(fashionsim.make_batch(task, **terms).products)
    return fashionsim.make_batch(task, max(6, min(EPISODES, 10_000 // products)), split="train", **terms)


def best_cover(sim):
    return max((profit(sim, policy), policy) for policy in COVERS)


def main(*folders):
    shops = (*SHOPS, *((folder, {}) for folder in folders))
    sims = [training(task, terms) for task, terms in shops]

    covers = [best_cover(sim) for sim in sims]
    rivals = np.array([best for best, _ in covers])

    def earnings(tuning):
        """A shop in which the lead over the best `cover:N` is thin counts most."""
        profits = np.array([profit(sim, StatePolicy(newsvendor, tuning)) for sim in sims])
        return np.log(np.maximum((profits - rivals) / np.abs(rivals) + 0.04, 1e-6)).mean()

    tuning = climb(earnings, TUNING, STRIDES)[0]
    print(tuning)
    for (task, terms), sim, (best, cover) in zip(shops, sims, covers, strict=True):
        print(f"{task} {terms}: {profit(sim, StatePolicy(newsvendor, tuning)):,.0f}; {cover} {best:,.0f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
