"""Search the settings of the `heuristic` and `trend` policies: python -m bench.tune_fashion [TASK].

Both get the same budget, and the same margin. The seeds are not those that `run` and `compare` use.
"""

import functools
import sys

import fashionsim
from bench.climbing import climb
from fashionsim.kernels.store.policies import follow_posts, follow_sales
from fashionsim.store.policies import POSTS_TUNING, SALES_TUNING, boutique_policy

EPISODES = 400
# For each setting: its first stride, and its range.
STRIDES = {
    "safety_days": (4.0, -10.0, 60.0),
    "closing_days": (4.0, -20.0, 30.0),
    "recency": (0.2, 0.05, 1.0),
    "reversion": (0.2, 0.0, 1.0),
    "usual_attention": (0.4, 0.1, 4.0),
    "rush_days": (2.0, -12.0, 30.0),
}


def profit(sim, decide, tuning):
    sim.begin(0)
    return sim.rollout(boutique_policy(decide, tuning))["profit"].mean()


def main(task="fashion"):
    sim = fashionsim.make_batch(task, EPISODES)
    found = []
    for decide, start in ((follow_sales, SALES_TUNING), (follow_posts, POSTS_TUNING)):
        tuning, best = climb(functools.partial(profit, sim, decide), start, STRIDES)
        found.append(tuning)
        print(f"{decide.__name__}: {best:,.0f} with {tuning}")
    for share in (0.7, 0.78, 0.8, 0.82, 0.84, 0.86, 0.9):
        sales, posts = (tuning._replace(margin_share=share) for tuning in found)
        print(
            f"margin {share}: {profit(sim, follow_sales, sales):,.0f}",
            f"and {profit(sim, follow_posts, posts):,.0f}",
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
