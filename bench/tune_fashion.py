"""Search the settings of the `heuristic` and `trend` policies: python -m bench.tune_fashion [TASK].

Both get the same budget, and the same margin. The seeds are not those that `run` and `compare` use.
"""

import sys

import fashionsim
from fashionsim.kernels.store.boutique import follow_posts, follow_sales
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


def climb(sim, decide, tuning):
    """One setting at a time, with strides that halve."""
    best = profit(sim, decide, tuning)
    for scale in (1, 1, 0.5, 0.25):
        for name, (stride, low, high) in STRIDES.items():
            for direction in (scale, -scale):
                while True:
                    value = round(min(max(getattr(tuning, name) + direction * stride, low), high), 2)
                    trial = tuning._replace(**{name: value})
                    if trial == tuning or (earned := profit(sim, decide, trial)) <= best:
                        break
                    tuning, best = trial, earned
    return tuning, best


def main(task="fashion"):
    sim = fashionsim.make_batch(task, EPISODES)
    found = []
    for decide, start in ((follow_sales, SALES_TUNING), (follow_posts, POSTS_TUNING)):
        tuning, best = climb(sim, decide, start)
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
