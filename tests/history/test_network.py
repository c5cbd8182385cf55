"""The history's network: the heuristic at 0, free of units, and with features that plain loops confirm."""

import numba
import numpy as np
import pytest
from hypothesis import given

import fashionsim
from bench import generated_shops
from bench.public_shops import write_folder
from fashionsim.kernels.history.network import NETWORK
from tests.history.shops import any_shop, day, fewer, on_disk, random_shop
from tests.training.small import any_policy

FEATURES = NETWORK.heads[0].features


def opened(shop, **settings):
    with on_disk(shop) as folder:
        sim = fashionsim.make_batch(folder, 1, 0, split="test", autoreset=False, **settings)
    sim.reset()
    return sim


def orders(sim, policy):
    action = sim.empty_action()
    sim.policy(policy)(sim)(sim.current_obs(), action)
    return action


def features(sim):
    slates = sim.network().allocate(sim.sizes.lengths, sim.num_features, 1)
    sim.network().featurize(sim, slates)
    return dict(zip(FEATURES, slates.features[0, 0, :, : len(sim.products)], strict=True))


def contrast(one, other):
    return (one - other) / (one + other)


@pytest.fixture(scope="module")
def blank():
    return any_policy("drugstore", 0)


@pytest.fixture(scope="module")
def wild():
    return any_policy("drugstore", 0.3)


@pytest.mark.kernel
@fewer
@given(shop=any_shop(periods=30, played=5))
def test_with_no_weights_it_orders_as_the_heuristic_does_whatever_pays(blank, shop):
    sim = opened(shop)
    known = sim.params
    error = 1e-4 if numba.config.DISABLE_JIT else 1e-12  # NumPy widens some float32 steps and not others
    pays = (known.price + known.shortage_cost > known.cost) | (known.backorder_cost > 0)
    while not sim.done.all():
        usual = orders(sim, "heuristic")
        assert orders(sim, blank).order_quantity == pytest.approx(usual.order_quantity * pays, error, error)
        sim.step(usual)


@fewer
@given(shop=any_shop())
def test_any_weights_order_legally_and_alike_fused_or_not(wild, shop):
    sim = opened(shop)
    fused = sim.fork([0]).rollout(wild)["profit"]
    while not sim.done.all():
        assert all(np.isfinite(values).all() for values in features(sim).values())
        assert not sim.step(orders(sim, wild))[3]["ignored"].any()
    assert sim.totals()["profit"] == fused


def test_it_orders_the_same_in_another_currency(wild):
    shop, money = random_shop(3, 30), ("price", "cost", "holding_cost", "shortage_cost", "backorder_cost")
    dearer = [row | {name: 1024 * row[name] for name in money if name in row} for row in shop["products"]]
    ours, theirs = (opened(each).rollout(wild) for each in (shop, shop | {"products": dearer}))
    assert theirs["units_sold"] == ours["units_sold"] > 0
    assert theirs["profit"] == pytest.approx(1024 * ours["profit"])


def test_growth_is_that_of_the_other_products_in_each_group():
    sim = opened(random_shop(5, 210, periods=20, played=6), period="day")  # two tiles
    sim.rollout("heuristic", 4)
    recent, long_run = sim.sizes.from_tiles(sim.state.baseline)[0, :2]
    factors, shown = sim.demand_model.factors, features(sim)
    factor = factors.regular(factors.data.periods - 3, factors.data.periods + 4).mean(axis=0)
    for pool in ("item", "category", "location", "shop"):
        groups = np.zeros(210) if pool == "shop" else getattr(sim.params, pool)[0]
        for product in range(210):
            others = [at for at in range(210) if at != product and groups[at] == groups[product]]
            now, usual = (2 + (factor * each)[others].sum() for each in (recent, long_run))
            assert shown[f"{pool}_trend"][product] == pytest.approx(4 * contrast(now, usual), abs=1e-5)
    assert shown["shop_trend"].any()


def test_a_planned_peak_is_no_surprise_and_an_unplanned_one_is(tmp_path):
    products = [{"product": name, "price": 2, "cost": 1} for name in ("planned", "unplanned")]
    sales = [
        {"date": day(at), "product": row["product"], "units": 40 if at in (98, 99) else 10}
        for at in range(110)
        for row in products
    ]
    plans = [{"start": day(98), "end": day(99), "product": "planned", "lift": 4}]
    folder = write_folder(tmp_path, {"test_from": day(100)}, products=products, sales=sales, plans=plans)
    sim = fashionsim.make_batch(folder, split="test")
    sim.reset()
    shown = features(sim)
    for name in ("quick", "trend", "last", "before_last", "recent"):
        planned, unplanned = shown[name]
        assert abs(planned) < 0.15 < unplanned, name


def test_the_long_run_is_the_regular_sales_of_two_years(tmp_path):
    sold = np.random.default_rng(0).poisson(np.linspace(40, 20, 50))
    sales = [
        {"date": day(7 * week), "product": "tea", "units": units, "price": 1.5 if week % 10 == 4 else 2}
        for week, units in enumerate(sold)
    ]
    products, settings = (
        [{"product": "tea", "price": 2, "cost": 1}],
        {"period": "week", "test_from": day(280)},
    )
    sim = fashionsim.make_batch(
        write_folder(tmp_path, settings, products=products, sales=sales), split="test"
    )
    regular = sold[:40][np.arange(40) % 10 != 4]
    assert np.ravel(sim.demand_model.long_run) == pytest.approx(
        [regular.mean(), regular.var() / regular.mean(), 0.1], rel=1e-4
    )


def test_learned_beats_the_heuristic_on_most_shops_that_it_has_not_seen():
    wins = 0
    for seed in range(50_000, 50_040):
        sim = fashionsim.make_batch(generated_shops.shop(seed), 8, 0, autoreset=False)
        sim.reset()
        wins += (
            sim.fork(range(8)).rollout("learned")["profit"].sum() > sim.rollout("heuristic")["profit"].sum()
        )
    assert wins >= 26


def test_training_leaves_alone_the_weights_of_what_a_shop_never_shows():
    poor = any_policy("drugstore", 0.02, bias=-0.4)
    trained = fashionsim.train("drugstore", generations=3, start=poor, test=False).policy
    before, after = (policy.networks["products"] for policy in (poor, trained))
    moved = {name for name in before.hidden if before.hidden[name] != after.hidden[name]}
    assert {"stock", "trend"} <= moved
    assert moved.isdisjoint({"shop.lead_spread", "shop.weekly", "waits"})
    assert before.dials["safety"]["waits"] == after.dials["safety"]["waits"]


def test_no_output_buys_more_of_a_product_that_has_stopped_selling(tmp_path):
    products = [{"product": name, "price": 10, "cost": 4} for name in ("dead", "alive")]
    sales = [{"date": day(at), "product": "alive", "units": 3} for at in range(200)]
    sales.append({"date": day(80), "product": "dead", "units": 21})
    stock = [{"date": day(200), "product": row["product"], "units": 0} for row in products]
    folder = write_folder(tmp_path, {}, products=products, sales=sales, stock=stock)
    usual, bold = (
        {line.product: line.quantity for line in fashionsim.advise(folder, policy).lines}
        for policy in ("heuristic", any_policy("drugstore", 0, bias=1.0))
    )
    assert bold["dead"] <= usual["dead"] + 1
    assert bold["alive"] > 1.5 * usual["alive"]  # stock is cheap here, which halves the outputs


@pytest.mark.parametrize("output", [-1.0, 1.0])
def test_no_output_buys_what_has_ended_is_at_clearance_or_is_out_of_season(tmp_path, output):
    days = range(900)
    sold = {
        "tee": [(at, 4, 10) for at in days],
        "ended": [(at, 4, 10) for at in days],
        "cleared": [(at, 4, 10) if at < 870 else (at, 12, 5) for at in days],
        "coat": [(at, 4, 10) for at in days if at % 365 < 120],
    }
    products = [{"product": name, "price": 10, "cost": 3} for name in sold]
    products[1]["ends"] = day(902)
    sales = [
        {"date": day(at), "product": name, "units": units, "price": price}
        for name, rows in sold.items()
        for at, units, price in rows
    ]
    stock = [{"date": day(900), "product": name, "units": 0} for name in sold]
    folder = write_folder(tmp_path, {"order_every": 7}, products=products, sales=sales, stock=stock)
    usual, bold = (
        {line.product: line.quantity or 0 for line in fashionsim.advise(folder, policy).lines}
        for policy in ("heuristic", any_policy("drugstore", 0, bias=output))
    )
    assert (bold["ended"], bold["cleared"]) == (0, 0)
    assert bold["coat"] <= usual["coat"] + 1 <= 3
    assert output * (bold["tee"] - usual["tee"]) > 10


@pytest.mark.parametrize("output", [-1.0, 1.0])
def test_no_output_moves_the_order_for_a_planned_peak_far(tmp_path, output):
    folder = write_folder(
        tmp_path,
        {"order_every": 7},
        products=[{"product": "egg", "price": 5, "cost": 2}],
        sales=[{"date": day(at), "product": "egg", "units": 2} for at in range(200)],
        stock=[{"date": day(200), "product": "egg", "units": 14}],
        plans=[{"start": day(207), "end": day(213), "lift": 40}],
    )
    usual, bold = (
        fashionsim.advise(folder, policy).lines[0].quantity
        for policy in ("heuristic", any_policy("drugstore", 0, bias=output))
    )
    assert usual > 7 * 2 * 40
    assert bold == pytest.approx(usual, rel=0.15)
