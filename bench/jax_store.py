"""The classic store step in JAX (jit + vmap), the way a gymnax or Jumanji user would write it.

It is the baseline, and is given every advantage: float32, donated buffers, actions already
on the device, six simulated days a step instead of nine, and no validation of actions.
"""

import csv
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

# Eleven equally likely ETA offsets per seller.
OFFSETS = np.array(
    [
        [0] * 2 + [1] * 4 + [2] * 5,
        [0] * 11,
        [-2] * 5 + [-1] * 4 + [0] * 2,
        [-1] * 2 + [0] * 4 + [1] * 3 + [2] * 2,
    ]
)


class State(NamedTuple):
    quantity: jax.Array
    cost: jax.Array
    price: jax.Array
    due_units: jax.Array  # (days ahead, skus)
    due_value: jax.Array
    active: jax.Array
    bank: jax.Array
    satisfaction: jax.Array
    day: jax.Array


def _rows(folder: Path, name: str) -> list[dict[str, str]]:
    with (folder / f"{name}.csv").open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def build(folder: Path, num_envs: int) -> tuple[State, Callable]:
    """Return the opening batch and step(state, actions, tick) -> (state, obs, reward, done)."""
    top = {k: float(v) for k, v in _rows(folder, "store_state")[0].items()}
    market, upgrades = _rows(folder, "market_offers"), _rows(folder, "marketing_actions")
    stock = {r["product_name"]: r for r in _rows(folder, "stock")}

    def stocked(column: str) -> jax.Array:
        return jnp.array([float(stock.get(r["product_name"], {}).get(column, 0)) for r in market])

    def upgrade(column: str) -> jax.Array:
        return jnp.array([float(r[column]) for r in upgrades])

    demand = jnp.array([float(r["demand_score"]) for r in market])
    offer = jnp.array([[float(r[f"seller_{s}_price_inr"]) for r in market] for s in "abcd"])
    quoted = jnp.array([[int(r[f"seller_{s}_etd_days"]) for r in market] for s in "abcd"])
    lift, setup = upgrade("customer_satisfaction_delta"), upgrade("cost_inr")
    upkeep, extra = upgrade("recurring_cost_inr"), upgrade("order_processing_capacity_delta")
    skus, depth = len(market), max(6, int(quoted.max()) + 2)
    empty = jnp.zeros((depth, skus))
    opening = State(
        stocked("quantity_on_hand"),
        stocked("buying_price_inr"),
        stocked("selling_price_inr"),
        empty,
        empty,
        jnp.zeros(len(upgrades), bool),
        jnp.float32(top["bank_balance_inr"]),
        jnp.float32(top["customer_satisfaction"]),
        jnp.int32(1),
    )

    def scores(quantity, cost, price):
        return jnp.where(quantity > 0, jnp.maximum(0, demand - 300 * (price - cost) / price), 0)

    def pick(table, seller):
        return jnp.select([seller == s for s in range(4)], list(table))

    def one(s: State, action: dict, noise: jax.Array):
        units, seller = action["order_quantity"], action["seller"]
        quantity, cost = s.quantity, s.cost
        start, before = s.bank + quantity @ cost, scores(quantity, cost, s.price).sum()
        price = jnp.where((action["price"] > 0) & (s.price > 0), action["price"], s.price)
        new, active = action["activate"] & ~s.active, action["activate"] | s.active
        after = scores(quantity, cost, price).sum()
        satisfaction = (s.satisfaction + new @ lift) * jnp.where(after > 0, 2 - before / after, 1)
        satisfaction = jnp.clip(satisfaction, 1, 100)
        eta = jnp.maximum(1, pick(quoted, seller) + jnp.asarray(OFFSETS)[seller, noise % 11])
        lands, value = jnp.arange(1, depth + 1)[:, None] == eta, units * pick(offer, seller)
        due_units, due_value = s.due_units + lands * units, s.due_value + lands * value
        bank, recurring = s.bank - value.sum() - new @ setup, active @ upkeep
        orders = (top["order_processing_capacity"] + active @ extra) * satisfaction / 100
        for d in range(6):
            score = scores(quantity, cost, price)
            sold = jnp.minimum(quantity, score * (orders / jnp.maximum(score.sum(), 1e-20)))
            bank += sold @ price - recurring - top["current_daily_expense_inr"]
            left, arrives = quantity - sold, due_units[d] > 0
            quantity = left + due_units[d]
            cost = jnp.where(arrives, (left * cost + due_value[d]) / quantity, cost)
            price = jnp.where(arrives & (price == 0), jnp.maximum(cost + 1, jnp.ceil(cost * 1.18)), price)
            if d == 2:
                later = [jnp.concatenate([due[3:], empty[:3]]) for due in (due_units, due_value)]
                live = State(quantity, cost, price, *later, active, bank, satisfaction, s.day + 3)
        reward = 0.5 + (bank + quantity @ cost - start - 6 * recurring) / start
        done = (live.bank < 0) | (live.day > 30)
        live = jax.tree.map(lambda fresh, old: jnp.where(done, fresh, old), opening, live)
        scalars = jnp.array([live.bank, live.satisfaction, live.day])
        obs = jnp.concatenate(
            [live.quantity, live.cost, live.price, live.due_units.sum(0), live.active, scalars]
        )
        return live, obs, reward, done

    def step(state: State, actions: dict, tick: int):
        # An integer hash is several times cheaper than jax.random on a CPU.
        x = jnp.arange(num_envs * skus, dtype=jnp.uint32) + jnp.uint32(tick) * jnp.uint32(0x9E3779B9)
        x = (x ^ (x >> 16)) * jnp.uint32(0x7FEB352D)
        x = (x ^ (x >> 15)) * jnp.uint32(0x846CA68B)
        return jax.vmap(one)(state, actions, (x ^ (x >> 16)).reshape(num_envs, skus))

    batch = jax.tree.map(lambda x: jnp.repeat(x[None], num_envs, 0), opening)
    return batch, jax.jit(step, donate_argnums=0)
