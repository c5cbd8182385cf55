"""Train an ordering policy by backpropagating through the simulator. Needs the `jax` extra.

    python examples/train_by_backprop.py

The shop holds the eight lost-sales cases of Zipkin (2008), "Old and new methods for lost-sales inventory
systems", whose least possible costs are known. One small network learns all of them. The test's sampling
error is about 0.5%, so a cost can come out below its optimum.
"""

import tempfile
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

from fashionsim.adapters.jax import JaxEnv

# The least cost of a period, by the penalty for a lost sale and the lead time.
OPTIMA = {(4, 1): 4.04, (4, 2): 4.40, (4, 3): 4.60, (4, 4): 4.73}
OPTIMA |= {(9, 1): 5.44, (9, 2): 6.09, (9, 3): 6.53, (9, 4): 6.84}
MEAN, COPIES, TRAIN_DAYS, TEST_DAYS, UPDATES = 5, 24, 800, 4000, 600


def write_shop(folder):
    """Each case is several products with Poisson sales and a holding cost of 1. Any amount can be ordered."""
    cases = [case for case in OPTIMA for _ in range(COPIES)]
    rows = [f"p{at},0,0,1,{penalty},{lead},0.001\n" for at, (penalty, lead) in enumerate(cases)]
    (folder / "products.csv").write_text(
        "product,price,cost,holding_cost,shortage_cost,lead_time,pack\n" + "".join(rows)
    )
    dates = (np.datetime64("2000-01-01") + np.arange(TRAIN_DAYS + TEST_DAYS)).astype(str).tolist()
    sales = np.random.default_rng(0).poisson(MEAN, (len(dates), len(cases))).tolist()
    rows = [
        f"{date},p{at},{units}\n"
        for date, day in zip(dates, sales, strict=True)
        for at, units in enumerate(day)
    ]
    (folder / "sales.csv").write_text("date,product,units\n" + "".join(rows))
    (folder / "scenario.toml").write_text(f"horizon = 60\ntest_from = {dates[TRAIN_DAYS]}\n")


def network(layers, obs, params):
    """Each product's order, from its stock, its orders on the way and its terms."""
    pipeline = jnp.vstack([obs.stock + obs.orders_by_due[0], obs.orders_by_due[1:4]]) / MEAN - 1
    values = jnp.vstack(
        [pipeline, jax.nn.one_hot(params.lead_time - 1, 4).T, params.shortage_cost / 5 - 1.3]
    ).T
    for weights, bias in layers[:-1]:
        values = jax.nn.elu(values @ weights + bias)
    return MEAN * jax.nn.softplus(values @ layers[-1][0] + layers[-1][1])[:, 0]


def mean_costs(layers, env, key, rounding=lambda orders: orders):
    """Each product's mean cost in a period of one episode, once its opening stock has sold."""

    def period(carry, _):
        state, obs, reward, _ = env.step(carry[0], rounding(network(layers, carry[1], env.params)))
        return (state, obs), -reward

    return jax.lax.scan(period, env.reset(key), length=env.horizon)[1][10:].mean(axis=0)


def train(env):
    """Adam, with a learning rate that falls to 0."""

    def update(carry, count):
        layers, mean, square = carry
        gradient = jax.grad(lambda layers: mean_costs(layers, env, jax.random.key(count)).mean())(layers)
        mean = jax.tree.map(lambda old, new: 0.9 * old + 0.1 * new, mean, gradient)
        square = jax.tree.map(lambda old, new: 0.99 * old + 0.01 * new**2, square, gradient)
        rate = 0.02 * (1 - count / UPDATES)
        layers = jax.tree.map(lambda old, m, s: old - rate * m / (s**0.5 + 1e-8), layers, mean, square)
        return (layers, mean, square), None

    rng = np.random.default_rng(1)
    layers = [
        (jnp.array(rng.normal(0, 0.5 / m**0.5, (m, n))), jnp.zeros(n))
        for m, n in ((9, 16), (16, 16), (16, 1))
    ]
    zeros = jax.tree.map(jnp.zeros_like, layers)
    return jax.lax.scan(update, (layers, zeros, zeros), jnp.arange(UPDATES))[0][0]


def main():
    with tempfile.TemporaryDirectory() as folder:
        write_shop(Path(folder))
        training, test = JaxEnv(folder, split="train"), JaxEnv(folder, split="test")
    costs = mean_costs(train(training), test, jax.random.key(0), jnp.round).reshape(-1, COPIES).mean(axis=1)
    print("penalty  lead time  cost   optimum  gap")
    for ((penalty, lead), optimum), cost in zip(OPTIMA.items(), costs.tolist(), strict=True):
        print(f"{penalty:7}  {lead:9}  {cost:.3f}  {optimum:7.2f}  {cost / optimum - 1:+.1%}")


if __name__ == "__main__":
    main()
