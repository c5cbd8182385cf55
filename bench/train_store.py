"""Train on the boutique, and on varied shops: python -m bench.train_store [--ship].

Each result is tested on `compare`'s seeds, which training never plays. The varied shops that it is tested on
are not those that it was trained on.
"""

import random

import fashionsim
from bench import schooling
from fashionsim.store.loader import load_scenario

SHOPS, EPISODES = 32, 6_400
SHIPPED_SHOPS, SHIPPED_GENERATIONS = range(1_000, 1_192), 2_000


def varied(first):
    return f"fashion~{first}..{first + SHOPS - 1}"


def profit(task, policy):
    return fashionsim.compare(task, {"it": policy}, EPISODES)["profit"].mean()


def measure(name, practice, test, seeds, seconds):
    runs = list(schooling.trainings(practice, seeds, seconds=seconds))
    trend, profits = profit(test, "trend"), [profit(test, run.policy) for run in runs]
    leads = schooling.spread([each / trend - 1 for each in profits], "+.1%")
    shipped = profit(test, "learned")
    return (
        name,
        f"{trend:,.0f}",
        f"{shipped:,.0f}",
        schooling.spread(profits),
        leads,
        schooling.cpu_seconds(runs),
    )


def market_shop(seed):
    """A boutique or a grocer under the market rules. Three in four have their settings redrawn as well."""
    draw = random.Random(seed).random  # the one method whose sequence Python promises to keep

    def between(low, high):
        return low * (high / low) ** draw()

    def pick(*choices):
        return choices[int(draw() * len(choices))]

    if seed % 4 == 0:
        return fashionsim.vary("fashion-v0", seed)
    grocer, commit = seed % 4 == 1, pick(2, 3, 3, 5, 7)
    social = {
        "retention": 1 - between(0.06, 0.2),
        "viral_rate": between(0.004, 0.03),
        "word_of_mouth": between(0.002, 0.02) / (10 if grocer else 1),
        "life_floor": between(0.15, 0.7),
        "life_width": between(15, 60),
        "lag_days": pick(3, 6, 9, 14),
        "elasticity": between(0.3, 0.8),
        "posts_per_day": between(5, 80),
        "campaign_lift": between(2, 6),
        "campaign_half_budget": between(10_000, 60_000) / (15 if grocer else 1),
    }
    shop = load_scenario(
        fashionsim.vary("kirana" if grocer else "fashion-v0", seed),
        rules="market",
        reward="profit",
        commit_days=commit,
        lookahead_days=commit,
        horizon_days=commit * round(between(24, 120) / commit),
        margin_weight=between(2, 3) if grocer else between(1, 1.3),
        walk_away_score=between(50, 800) if grocer else between(500, 2_000),
        salvage_fraction=pick(0.5, 0.8, 1.0) if grocer else pick(0.0, 0.3, 0.6),
        social=social if draw() < (0.25 if grocer else 0.75) else None,
    )
    figures = {
        "bank_balance_inr": round(shop.store.bank_balance_inr * between(0.7, 2)),
        "current_daily_expense_inr": round(shop.store.current_daily_expense_inr * between(0.4, 1)),
    }
    return shop.model_copy(update={"store": shop.store.model_copy(update=figures)})


def main():
    parser = schooling.parser(__doc__, seconds=60.0)
    parser.add_argument("--ship", action="store_true", help="write the store's `learned` instead")
    flags = parser.parse_args()
    if flags.ship:
        return schooling.ship([market_shop(seed) for seed in SHIPPED_SHOPS], SHIPPED_GENERATIONS)
    rows = [
        measure("fashion, unseen seeds", "fashion", "fashion", flags.seeds, flags.seconds),
        measure(f"{SHOPS} shops, on {SHOPS} others", varied(0), varied(SHOPS), flags.seeds, flags.seconds),
    ]
    return schooling.show(("", "trend", "learned", "trained", "over trend", "CPU seconds"), rows)


if __name__ == "__main__":
    main()
