"""Results that others have published, in the engine and in the reference."""

import tarfile
from pathlib import Path

import numpy as np
import pytest
from pytest import approx
from scipy.stats import poisson

from bench import public_shops
from tests.history.shops import Engine, Reference, day

BENCHMARKS = Path(__file__).parents[3] / "shared" / "data" / "benchmarks"
pytestmark = pytest.mark.parametrize("player", [Engine, Reference])
downloaded = pytest.mark.skipif(not BENCHMARKS.exists(), reason="needs the benchmarks' real exports")


def alike(folder, demand, stock, **terms):
    """A product for each column of `demand`, all on the same terms."""
    names = range(demand.shape[1])
    return public_shops.write_folder(
        folder,
        {"test_from": day(0)},
        products=[{"product": name, **terms} for name in names],
        sales=[{"date": day(t), "product": p, "units": units} for (t, p), units in np.ndenumerate(demand)],
        stock=[{"date": day(0), "product": name, "units": stock} for name in names],
    )


def best_perishable_policy(life, most=12):
    """Value iteration over stock by age, youngest first. Returns the gain a day and each state's order."""
    shape = (most + 1,) * life
    stock = np.indices(shape).reshape(life, -1, 1)
    demand = np.arange(40)
    chance = poisson.pmf(demand, 5)
    older = np.cumsum(stock[::-1], axis=0)[::-1] - stock
    left = stock - np.clip(demand - older, 0, stock)
    takings = (stock - left).sum(axis=0) @ chance
    value = np.zeros(shape)
    for _ in range(60):
        worth = [takings - 0.5 * order + value[order][tuple(left[:-1])] @ chance for order in range(most + 1)]
        gain = np.max(worth, axis=0).reshape(shape) - value
        value += gain
    assert np.ptp(gain) < 1e-6
    return gain.mean(), np.argmax(worth, axis=0).reshape(shape)


@pytest.mark.parametrize(("life", "published"), [(2, 2.215), (3, 2.399)])
def test_hendrix_perishables(player, life, published, tmp_path):
    """Hendrix, Ortega, Haijema, Buisman and García (2019), on value iteration for perishable stock."""
    gain, orders = best_perishable_policy(life)
    assert gain == approx(published, abs=5e-4)

    # Every day deals out the same quantiles of demand, which takes most of the noise out of the mean.
    products, days, warm_up = 400, 110, 10
    quantiles = poisson.ppf((np.arange(products) + 0.5) / products, 5)
    demand = np.random.default_rng(0).permuted(np.tile(quantiles, (days, 1)), axis=1)
    game = player(alike(tmp_path, demand, 5, price=1, cost=0.5, lead_time=1, holding_cost=0, shelf_life=life))
    rewards = []
    for _ in range(days):
        by_age = game.sees("stock_by_age")[:life]
        by_age[0] += game.sees("on_order")
        rewards.append(game.step(orders[tuple(by_age.astype(int))]))
    assert np.mean(rewards[warm_up:]) == approx(published, abs=0.01)


def test_backorders_cost_what_the_newsvendor_says(player, tmp_path):
    """A day's cost hangs on three days' demand. Each total has a product, so the mean is exact."""
    rng, totals = np.random.default_rng(0), np.arange(60)
    demand = np.vstack([rng.poisson(5, (20, 60)), rng.multinomial(totals, [1 / 3] * 3).T])
    game = player(alike(tmp_path, demand, 20, price=0, cost=0, lead_time=2, holding_cost=1, backorder_cost=9))
    for _ in demand:
        rewards = game.step(20 - game.sees("stock") - game.sees("on_order") + game.sees("waiting"))
    assert -rewards @ poisson.pmf(totals, 15) == approx(7.123, abs=5e-4)


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    folder = tmp_path_factory.mktemp("benchmarks")
    for name in ("vn2", "inventorybench"):
        with tarfile.open(BENCHMARKS / f"{name}.tar.xz") as archive:
            archive.extractall(folder, filter="data")
    return folder


@downloaded
def test_vn2_without_an_order(player, sources, tmp_path):
    game = player(public_shops.vn2(sources / "vn2", tmp_path))
    assert game.sees("periods_left") == 8
    costs = [-game.step(0).sum() for _ in range(8)]
    assert [*costs[:2], sum(costs[2:])] == approx([380.6, 533.2, 9961.2])


@downloaded
@pytest.mark.parametrize(
    ("kind", "lead", "published"),
    [("real", 0, 0.6708), ("real", 4, 0.3017), ("synthetic", 0, 0.8179), ("synthetic", 4, 0.5359)],
)
def test_inventorybench_with_its_published_orders(player, kind, lead, published, sources, tmp_path):
    source = sources / "inventorybench"
    game = player(public_shops.inventorybench(source, kind, lead, tmp_path))
    products = public_shops.read(tmp_path / "products.csv")
    names, margins = [row["product"] for row in products], [float(row["price"]) for row in products]
    orders = public_shops.inventorybench_orders(source / "published_or_orders", kind, lead, names)
    assert game.sees("periods_left") == len(orders)
    profits = sum(map(game.step, orders))
    demands = game.figure("units_sold") + game.figure("units_lost")
    assert public_shops.inventorybench_score(profits, margins, demands) == approx(published, abs=5e-5)
