"""The typed environment: what it shows, what it refuses, and what it shares."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import fashionsim
from fashionsim import InputError, InvalidAction
from fashionsim.agent.llm import CONTEXT, MAX_TOKENS
from fashionsim.agent.prompts import tokens_in
from fashionsim.history.models import MOST_URGENT

BAKERY = Path(__file__).parents[1] / "stored" / "history.format1"
LATER_BANDS = (1, 2, 3, 4, 7, 14)
"""The periods until due at which each band of `orders_by_due` but the first begins."""


@pytest.fixture
def bakery(tmp_path):
    return shutil.copytree(BAKERY, tmp_path / "bakery")


@pytest.fixture(scope="module")
def warehouse(tmp_path_factory):
    """Several tiles, the last of them part full."""
    folder, items = tmp_path_factory.mktemp("warehouse"), range(1501)
    sales = (f"2024-01-{day:02},SKU-{at:05},{(at + day) % 9}\n" for day in range(1, 21) for at in items)
    products = (f"SKU-{at:05},A long name for item {at},12.5,7.25,{1 + at % 6},{at % 4},5\n" for at in items)
    (folder / "sales.csv").write_text("date,product,units\n" + "".join(sales))
    (folder / "products.csv").write_text(
        "product,name,price,cost,pack,lead_time,shelf_life\n" + "".join(products)
    )
    return folder


def assert_agrees(env, observation):
    seen = env.sim.split(env.sim.current_obs()[0])
    for name in ("stock", "on_order", "waiting", "expiring", "pace", "spread", "recent_sales"):
        shown = np.array([getattr(shelf, name) for shelf in observation.shelves]).T
        np.testing.assert_allclose(shown, getattr(seen, name), rtol=1e-5, atol=1e-5, err_msg=name)
    assert [shelf.sold_out for shelf in observation.shelves] == (seen.recent_sold_out[-1] > 0).tolist()
    places = {row.product: at for at, row in enumerate(observation.catalog)}
    by_due = np.zeros(seen.orders_by_due.shape)
    for order in observation.open_orders:
        by_due[np.searchsorted(LATER_BANDS, order.due_in, "right"), places[order.product]] += order.quantity
    np.testing.assert_allclose(by_due, seen.orders_by_due, rtol=1e-5)
    np.testing.assert_allclose(by_due.sum(axis=0), seen.on_order, rtol=1e-5)
    assert (observation.step, observation.date.weekday()) == (seen.day, seen.weekday)
    assert observation.periods_to_order_day == seen.periods_to_order_day


def assert_plays_like_the_batch(task, seed, policy, **settings):
    env, sim = fashionsim.make(task, **settings), fashionsim.make_batch(task, 1, seed, **settings)
    observation, play = env.reset(seed), env.player(policy)
    assert_agrees(env, observation)
    while not observation.done:
        observation = env.step(play(observation).model_dump(mode="json"))
        assert_agrees(env, observation)
    sim.reset()
    profit = sim.rollout(policy)["profit"][0]
    assert (observation.takings.profit, env.totals()["profit"]) == pytest.approx((profit, profit))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("settings", [{}, {"split": "test", "order_every": 1, "reliability": 0.5}])
def test_it_shows_the_batchs_features_when_orders_are_late_or_lost(seed, settings):
    assert_plays_like_the_batch(BAKERY, seed, "cover:20", **settings)


@pytest.mark.parametrize("task", ["supermarket", "drugstore"])
def test_it_shows_the_batchs_features_in_the_bundled_shops(task):
    assert_plays_like_the_batch(task, 1, "cover:28", horizon=24)


def test_it_shows_the_batchs_features_across_tiles(warehouse):
    assert fashionsim.make(warehouse).sim.sizes.tiles > 1
    assert_plays_like_the_batch(warehouse, 1, "cover:7", split="test")


def test_a_policys_orders_come_in_packs_and_only_on_order_days():
    env = fashionsim.make(BAKERY, split="test")
    observation, play = env.reset(0), env.player("cover:40")
    action = play(observation)
    assert action.orders["007"] % 6 == 0 and action.orders["007"] >= 12
    assert play(env.step(action)) == env.pass_action()


@pytest.mark.parametrize(
    ("action", "cause"),
    [
        ({"orders": {"rye": 1, "ryee": 1}}, "unknown product 'ryee'.*rye"),
        ({"orders": {"Rye loaf": 1}}, "that is the name of 'rye'"),
        ({"orders": {"cake": 1}}, "unknown product 'cake'"),
        *(
            ({"orders": {"rye": units}}, "orders.rye")
            for units in (-1, 1e10, float("nan"), True, "some", None)
        ),
        ({"orders": [{"product": "rye", "quantity": 1}]}, "orders"),
        ({"rye": 1}, "rye"),
    ],
)
def test_a_wrong_action_is_named_and_changes_nothing(action, cause):
    env = fashionsim.make(BAKERY, split="test")
    env.reset(0)
    twin = env.clone()
    with pytest.raises(InvalidAction, match=cause):
        env.step(action)
    assert env.step({}) == twin.step({})


def test_an_order_on_another_day_is_skipped_and_said_to_be():
    env = fashionsim.make(BAKERY, split="test")
    env.reset(0)
    assert "No orders for 1 day" in env.step({}).to_text()
    observation = env.step({"orders": {"tin": 5}})
    assert "tin" not in {order.product for order in observation.open_orders}
    assert "Skipped 1 order" in observation.to_text()


def test_edits_are_seen_at_the_next_reset_and_a_broken_file_spares_the_episode(bakery):
    env, products = fashionsim.make(bakery), bakery / "products.csv"
    env.reset(0)
    written = products.read_text(encoding="utf-8")
    products.write_text(written.replace("tin,20,", "tin,twenty,"), encoding="utf-8")
    with pytest.raises(InputError, match=r"products\.csv"):
        env.reset(0)
    products.write_text(written.replace("tin,20,", "tin,21.5,"), encoding="utf-8")
    (bakery / "scenario.toml").write_text("horizon = 3\n")
    assert env.step({}).catalog[2].price == 20
    assert (env.reset(0).catalog[2].price, env.task.max_steps) == (21.5, 3)


@pytest.mark.parametrize("settings", [{}, {"split": "test"}])
def test_sessions_share_one_history_and_nothing_else(settings):
    one, other = (fashionsim.make("supermarket", **settings) for _ in range(2))
    first, second = one.reset(0), other.reset(0)
    assert all(map(np.shares_memory, *((a for a in env.sim.kernel_params if a.size) for env in (one, other))))
    assert first.catalog[0] is second.catalog[0]
    one.step({"orders": {"1": 500}})
    assert other.sim.observe(0) == second


def test_a_large_shops_text_lists_what_is_urgent_and_fits_the_context(warehouse):
    env = fashionsim.make(warehouse)
    opening = env.reset(0)
    texts = [opening.to_text(), env.step(env.player("cover:2")(opening)).to_text()]
    assert [text.count("\nSKU-") for text in texts] == [MOST_URGENT] * 2
    assert sum(map(tokens_in, texts)) < CONTEXT - MAX_TOKENS
