"""Stores for tests: small ones written out by hand, and random ones with bundles to match."""

import random

from hypothesis import strategies as st

from fashionsim.social_media.settings import Replay, SocialSettings
from fashionsim.store.scenario import (
    BEHAVIORS,
    SELLERS,
    MarketRow,
    PendingOrder,
    Scenario,
    SellerProfile,
    Settings,
    StockRow,
    StoreFigures,
    Upgrade,
)

A, B, C, D = SELLERS
KINDS = ("classic", "market", "trends", "replay", "drift")
# Either side of a vector's width and of a machine word's.
SIZES = (1, 2, 3, 7, 8, 9, 15, 16, 17, 63, 64, 65, 127, 128, 129)


def stocked(name, quantity=100, buying=80, selling=90, demand=70):
    return StockRow(
        product_name=name,
        unit="box",
        buying_price_inr=buying,
        selling_price_inr=selling,
        demand_score=demand,
        quantity_on_hand=quantity,
        stock_value_inr=buying * quantity,
    )


def offered(name, prices=(80, 80, 80, 80), days=(1, 1, 1, 1), demand=70, topic="Staples"):
    offers = {}
    for letter, price, quoted in zip("abcd", prices, days, strict=True):
        offers[f"seller_{letter}_price_inr"] = price
        offers[f"seller_{letter}_etd_days"] = None if price is None else quoted
    return MarketRow(product_name=name, category=topic, unit="pack", demand_score=demand, **offers)


def pending(name, quantity, price, days, order_id="opening", seller=B):
    return PendingOrder(
        order_id=order_id,
        product_name=name,
        quantity=quantity,
        seller_name=seller,
        buy_price_inr=price,
        days_remaining=days,
        status="pending",
        created_day=0,
    )


def upgrade(action_id, cost=0, recurring=0, satisfaction=0, capacity=0):
    return Upgrade(
        action_id=action_id,
        description=f"Upgrade {action_id}",
        customer_satisfaction_delta=satisfaction,
        cost_inr=cost,
        recurring_cost_inr=recurring,
        order_processing_capacity_delta=capacity,
    )


def shop(
    stock=(),
    market=(),
    *,
    orders=(),
    upgrades=(),
    behaviors=BEHAVIORS,
    day=1,
    expense=0,
    bank=100_000,
    satisfaction=50,
    capacity=20,
    earned=0,
    replay=None,
    **settings,
):
    """By default ten shoppers a day, no expenses, and one product on offer."""
    if settings.get("rules") == "market":
        settings.setdefault("reward", "profit")
    return Scenario(
        name="test",
        description="A store for a test.",
        settings=Settings(**settings),
        store=StoreFigures(
            day=day,
            current_daily_expense_inr=expense,
            bank_balance_inr=bank,
            customer_satisfaction=satisfaction,
            order_processing_capacity=capacity,
            cumulative_profit_inr=earned,
        ),
        stock=stock,
        market=market if market or stock else [offered("Rice")],
        sellers=[
            SellerProfile(
                seller_name=name, timeline_behavior=behavior, reliability_note="", default_etd_days=2
            )
            for name, behavior in zip(SELLERS, behaviors, strict=True)
        ],
        pending_orders=orders,
        upgrades=upgrades,
        replay=replay,
    )


def order(product, quantity, seller=B):
    return {"product": product, "seller": seller, "quantity": quantity}


def priced(product, price):
    return {"product": product, "price": price}


def dice():
    """Hypothesis picks each example's shape, and this fills in its hundreds of figures."""
    return st.integers(0, 2**32).map(random.Random)


@st.composite
def shops(draw, kind):
    rng = draw(dice())
    products = [f"Item {number}" for number in range(draw(st.sampled_from(SIZES)))]
    topics = [f"Style {number}" for number in range(draw(st.sampled_from([1, 2, 3, 9])))]
    settings = _settings(rng, kind)
    day = draw(st.sampled_from([1, 1, 2, 7, 70]))
    steps = draw(st.sampled_from([6, 10, 3, 1]))
    settings["horizon_days"] = (steps + (day - 1) // settings["commit_days"]) * settings["commit_days"]

    share_stocked, share_blank = rng.choice([0.1, 0.5, 1]), rng.choice([0, 0.4])
    most_demand = 100 * settings.get("margin_weight", 1) - 1
    stock, market = [], []
    for name in products:
        cost, demand = rng.uniform(2, 300), rng.uniform(0.2, 1) * most_demand
        in_market = name == products[0] or rng.random() < 0.9
        if in_market:
            asked = [round(cost * rng.uniform(0.8, 1.3), rng.choice([0, 2])) for _ in SELLERS]
            carrier = rng.randrange(4)
            prices = [None if n != carrier and rng.random() < share_blank else asked[n] for n in range(4)]
            days = [rng.choice([1, 1, 2, 3, 5, 9, 40]) for _ in SELLERS]
            market.append(offered(name, prices, days, demand, rng.choice(topics)))
        if not in_market or rng.random() < share_stocked:
            quantity = rng.choice([0, 5e-10, 1, rng.uniform(0, 20), rng.uniform(0, 20), rng.randint(20, 500)])
            own_demand = rng.uniform(10, 100) if kind == "classic" else demand
            stock.append(stocked(name, quantity, cost, cost * rng.uniform(0.6, 1.6), own_demand))
    rng.shuffle(stock)

    replay = None
    if kind == "replay":
        length = 14 + settings["horizon_days"] + settings["social"].lag_days + rng.choice([0, 1, 50])
        named = list(dict.fromkeys(row.category for row in market))
        mapped = rng.sample(named, rng.randint(1, len(named)))
        replay = Replay(curves={topic: [rng.random() for _ in range(length)] for topic in mapped})

    if kind == "drift":
        settings["price_drift"], settings["delay_drift"] = rng.choice([(0.05, 4), (0.5, 0), (0, 30)])
        settings["drift_days"] = rng.choice([45, 1])
        if settings["social"]:
            seasons = {row.category: rng.choice([1, 365, rng.randint(1, 365)]) for row in market[:3]}
            settings["social"] = settings["social"].model_copy(update={"seasons": seasons})

    capacity = rng.choice([30, 200, 900])
    return shop(
        stock,
        market,
        orders=[
            pending(rng.choice(products), rng.uniform(1, 40), rng.uniform(2, 300), rng.randint(0, 9), f"o{n}")
            for n in range(draw(st.sampled_from([0, 3, 20])))
        ],
        upgrades=[
            upgrade(
                number,
                cost=rng.uniform(0, 3000),
                recurring=rng.choice([0, rng.uniform(0, 200)]),
                satisfaction=rng.uniform(-40, 60),
                capacity=rng.choice([-capacity / 70, rng.uniform(0, 100)]),
            )
            for number in rng.sample(range(1, 200), draw(st.sampled_from([5, 0, 1, 15, 65])))
        ],
        behaviors=rng.choice([BEHAVIORS, rng.choices(BEHAVIORS, k=4)]),
        day=day,
        expense=rng.uniform(0, 1500),
        bank=rng.choice([5e3, 6e4, 1e6, 1e6]),
        satisfaction=rng.uniform(1, 100),
        capacity=capacity,
        earned=rng.choice([0, rng.uniform(-1e4, 1e4)]),
        replay=replay,
        **settings,
    )


def _settings(rng, kind):
    commit = rng.choice([3, 3, 1, 2, 5, 17])
    settings = {
        "commit_days": commit,
        "lookahead_days": commit + rng.choice([3, 3, 0, 1, 8]),
        "new_item_markup": rng.choice([1.18, 1.1, 1.0, 2.2]),
        "reward": rng.choice(["forecast", "profit"]),
    }
    if kind != "classic":
        settings |= {
            "rules": "market",
            "margin_weight": rng.choice([1, 0.6, 2.5]),
            "walk_away_score": rng.choice([1500, 40, 0]),
            "salvage_fraction": rng.choice([0.3, 0.75, 0, 1]),
        }
    settings["social"] = None
    if kind in ("trends", "replay") or (kind == "drift" and rng.random() < 0.7):
        settings["reward"] = "profit"
        settings["social"] = SocialSettings(
            retention=rng.choice([0.9, 0, 0.99]),
            base=rng.uniform(0, 0.1),
            viral_rate=rng.choice([0.012, 0.3, 0, 1]),
            viral_size=rng.uniform(0.5, 15),
            word_of_mouth=rng.choice([0.01, 0, 0.2]),
            life_floor=rng.choice([0.25, 0.6, 0.01, 1]),
            life_width=rng.choice([28, 3]),
            lag_days=rng.choice([9, 0, 1, 2, 14, 15, 16, 60]),
            elasticity=rng.choice([0.7, 0.24, 1, 0]),
            posts_per_day=rng.choice([20, 0.5, 400]),
            campaign_lift=rng.uniform(1, 8),
            campaign_half_budget=rng.choice([20_000, 300]),
        )
    return settings


def legal_bundle(rng, reference):
    """A bundle that the rules allow just now. It often orders one product several times."""
    rows, bundle = reference.state["stock"], {}
    some = rng.sample(list(reference.market), min(len(reference.market), rng.choice([1, 4, 200])))
    bundle["orders"] = [
        order(name, rng.choice([1, rng.randint(1, 60)]), rng.choice(list(reference.offers(name))))
        for name in rng.choices(some, k=rng.choice([0, 1, 3, 8, 40]))
    ]
    bundle["prices"] = [
        priced(name, rng.choice([1, 1, 1, 0.01, 30]) * rng.uniform(0.8, 1.6) * _cost(rows[name]))
        for name in rng.sample(list(rows), min(len(rows), rng.choice([0, 0, 1, 4, 200])))
    ]
    idle = [number for number in reference.upgrades if number not in reference.state["active"]]
    bundle["action_ids"] = rng.sample(idle, min(len(idle), rng.choice([0, 0, 1, 4])))
    topics = reference.trends.topics if reference.trends else []
    bundle["campaigns"] = [
        {"topic": topic, "budget": rng.uniform(1, 4000)}
        for topic in rng.sample(topics, min(len(topics), rng.choice([0, 1, 3])))
    ]
    return bundle


def risky_bundle(rng, reference):
    """A legal bundle with one more entry picked blind, which the rules may or may not allow."""
    bundle = legal_bundle(rng, reference)
    product = rng.choice(reference.products)
    field, entry = rng.choice(
        [
            ("orders", order(product, rng.choice([5, 5, 0, -1, 2.5]), rng.choice([*SELLERS, "Seller E"]))),
            ("prices", priced(product, rng.choice([50, 50, 0, -3, float("nan"), float("inf")]))),
            ("action_ids", rng.choice([*reference.upgrades, 0])),
            ("campaigns", {"topic": f"Style {rng.randrange(3)}", "budget": rng.choice([100, 100, -1])}),
        ]
    )
    bundle[field].insert(rng.randint(0, len(bundle[field])), entry)
    return bundle


def _cost(row):
    return max(1, row["buying_price_inr"])
