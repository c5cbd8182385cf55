"""The history engine's speed. `python -m bench.history [COMMIT]` compares it with JAX and that commit.

The tables of docs/results.md come from here too: each path against its limit, `JaxEnv`, and growth with size.
"""

import argparse
import dataclasses
import datetime
import functools
import tempfile
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

import jax
import jax.numpy as jnp
import numba
import numpy as np

import fashionsim
from bench import release, timing
from bench.public_shops import write_folder
from bench.results import markdown
from bench.timing import interleave, ratio, timed
from fashionsim.adapters.jax import JaxEnv
from fashionsim.batch.threads import usable_cores
from fashionsim.history.loader import load_scenario
from fashionsim.history.scenario import Products
from fashionsim.kernels.runtime.network import HIDDEN
from fashionsim.kernels.runtime.simd import double, lane_sum, multiply_add, single, sqrt
from fashionsim.kernels.runtime.wide import WIDTH, full

PRODUCTS, DAYS, HORIZON, LEAD, PACK, LIFE, COVER = 200, 730, 91, 3, 6, 7, 5
PRICE, COST, HOLDING = 5.0, 3.0, 0.002
POLICY = f"cover:{COVER}"
ENVS = 256
PATHS = {
    f"fused `{POLICY}`": ("history_rollouts", "supermarket", POLICY, ENVS),
    "fused `heuristic`": ("history_rollouts", "supermarket", "heuristic", ENVS),
    "fused `learned`": ("history_rollouts", "supermarket", "learned", ENVS),
    "`sim.step`, with `copy=False`": ("history_steps", "supermarket", ENVS),
    '`make_vec(observations="products")`': ("history_vector_steps", "supermarket", ENVS),
}
"""Each is a function of bench/timing.py, with its arguments but for the seconds."""
# Counted in kernels/history, for one product and one day of `supermarket`.
COVER_OPERATIONS, HEURISTIC_ROOTS, HEURISTIC_DIVISIONS = 45, 12, 13


def even_shop(folder):
    """Poisson sales, and the same terms for every product."""
    rng = np.random.default_rng(0)
    sold = rng.poisson(rng.lognormal(1.5, 0.8, PRODUCTS), (DAYS, PRODUCTS))
    first, terms = datetime.date(2023, 1, 2), {"lead_time": LEAD, "pack": PACK, "shelf_life": LIFE}
    products = [
        {"product": f"p{at}", "price": PRICE, "cost": COST, "holding_cost": HOLDING, **terms}
        for at in range(PRODUCTS)
    ]
    sales = [
        {"date": first + datetime.timedelta(day), "product": f"p{at}", "units": units}
        for (day, at), units in np.ndenumerate(sold)
    ]
    return load_scenario(write_folder(folder, {"horizon": HORIZON}, products=products, sales=sales))


def resized(shop, products, days, **settings):
    """Its products and dates repeated."""
    own, dates = np.arange(products) % len(shop.products.ids), np.arange(days) % len(shop.sales)
    columns = Products._make(np.asarray(column)[own] for column in shop.products)
    names = {name: tuple(getattr(columns, name)) for name in ("name", "category", "location", "supplier")}
    columns = columns._replace(ids=tuple(map(str, range(products))), **names)
    sales = shop.sales[np.ix_(dates, own)]
    larger = dataclasses.replace(shop, products=columns, sales=sales, demand=sales, own_terms=None)
    return load_scenario(larger, test_from=shop.date_of(days * 4 // 5), **settings)


def episodes(sim, policy, seconds):
    """A trial of whole episodes, in product-days a second."""

    def work():
        sim.begin(0)
        return sim.rollout(policy)["steps"].sum() * len(sim.products)

    return timed(work, seconds)


def jax_episodes(sales, envs, seconds):
    """With every advantage: float32, one compiled scan, and no figures or checks."""
    history = jnp.asarray(sales, jnp.float32)

    def period(state, day):
        shelf, coming, pace, profit = state  # the shelf has the oldest first
        wanted = jnp.maximum(COVER * pace - sum(shelf) - sum(coming), 0)
        arrived, *coming = (*coming, jnp.ceil(wanted / PACK) * PACK)
        unmet, left = history[day], []
        for lot in (*shelf, arrived):
            taken = jnp.minimum(lot, unmet)
            unmet = unmet - taken
            left.append(lot - taken)
        sold, (wasted, *shelf) = history[day] - unmet, left
        profit += sold * (PRICE - COST) - wasted * COST - sum(shelf) * HOLDING
        return (shelf, coming, pace + 0.1 * (sold - pace), profit), None

    @jax.jit
    def play(starts):
        pace = history[starts - 1]
        none = jnp.zeros_like(pace)
        opening = [none] * (LIFE - 2) + [pace * (LEAD + 1)], [none] * LEAD, pace, none
        return jax.lax.scan(period, opening, starts + jnp.arange(HORIZON)[:, None])[0][3].sum(axis=1)

    starts = jnp.asarray(np.random.default_rng(1).integers(28, DAYS * 4 // 5 - HORIZON, envs))

    def work():
        play(starts).block_until_ready()
        return envs * HORIZON * PRODUCTS

    return timed(work, seconds)


def against_jax(shop, effort):
    """Each side plays the even shop at its best batch size."""
    seconds, sizes = effort.seconds, (64, 256, 1024) if effort.rounds > 1 else (64,)
    trials = {("jax", envs): jax_episodes(shop.sales, envs, seconds) for envs in sizes}
    trials |= {("ours", envs): timing.history_rollouts(shop, POLICY, envs, seconds) for envs in sizes}
    speeds = interleave(trials, effort.rounds)
    ours, theirs = (np.max([speeds[side, envs] for envs in sizes], axis=0) for side in ("ours", "jax"))
    return [
        {
            "policy": POLICY,
            "product-days a second": median(ours),
            "JAX": median(theirs),
            "ratio": ratio(ours, theirs),
        }
    ]


@numba.njit(nogil=True)
def _chains(kind, rounds, seed):
    """Independent chains of one kind of operation, four to a round or, mixed, eight, to keep every unit busy.

    Roots and divisions are in float32, as the heuristic's are.
    """
    a, b, c, d, x = full(seed), full(seed + 1), full(seed + 2), full(seed + 3), full(seed / 4)
    e, f, g, h = a, b, c, d
    p, q, r, s, y = single(a), single(b), single(c), single(d), single(x)
    for _ in range(rounds if kind == "root" else 0):
        p, q, r, s = sqrt(p + y), sqrt(q + y), sqrt(r + y), sqrt(s + y)
    for _ in range(rounds if kind == "division" else 0):
        p, q, r, s = y / p, y / q, y / r, y / s
    for _ in range(rounds if kind == "multiply-add" else 0):
        a, b, c, d = (
            multiply_add(a, x, x),
            multiply_add(b, x, x),
            multiply_add(c, x, x),
            multiply_add(d, x, x),
        )
    for _ in range(rounds if kind == "mixed" else 0):
        a, b, c, d = (
            multiply_add(a, x, x),
            multiply_add(b, x, x),
            multiply_add(c, x, x),
            multiply_add(d, x, x),
        )
        e, f, g, h = e + x, f + x, g + x, h + x
    return lane_sum(a + b + c + d + e + f + g + h + double(p + q + r + s))


def peak(kind, seconds):
    """A trial of the most operations a second that all cores can do."""
    pool, rounds = ThreadPoolExecutor(usable_cores()), 1_000_000

    def work():
        list(pool.map(lambda _: _chains(kind, rounds, 1.0), range(usable_cores())))
        return usable_cores() * rounds * WIDTH * (8 if kind == "mixed" else 4)

    return timed(work, seconds)


def against_limits(effort):
    """Each path's rate, and its share of the rate at which the machine could do only its bounding work."""
    seconds, envs = effort.seconds, ENVS if effort.rounds > 1 else 4
    sim = fashionsim.make_batch("supermarket", envs)
    tables = fashionsim.make_vec("supermarket", envs, 0, observations="products").reset()[0]
    inputs = 1 + tables["shop"].any(axis=0).sum() + tables["products"].any(axis=(0, 1)).sum()
    weights = inputs * HIDDEN + tables["mask"].shape[-1] * (inputs + HIDDEN)
    state, rows = envs * sim.bytes_per_env, envs * len(sim.products)
    sizes = state + 4 * envs * sim.num_features, state + sum(table.nbytes for table in tables.values())

    trials = {
        name: getattr(timing, trial)(*arguments[:-1], envs, seconds)
        for name, (trial, *arguments) in PATHS.items()
    }
    trials |= {kind: peak(kind, seconds) for kind in ("mixed", "root", "division", "multiply-add")}
    trials |= {size: timing.bandwidth(size, usable_cores(), seconds) for size in sizes}
    speeds = {name: np.array(rates) for name, rates in interleave(trials, effort.rounds).items()}
    limits = [
        (f"{COVER_OPERATIONS} operations", speeds["mixed"] / COVER_OPERATIONS),
        (
            f"{HEURISTIC_ROOTS} float32 roots and {HEURISTIC_DIVISIONS} divisions",
            1 / (HEURISTIC_ROOTS / speeds["root"] + HEURISTIC_DIVISIONS / speeds["division"]),
        ),
        (f"{weights} float32 multiply-adds", 2 * speeds["multiply-add"] / weights),
        *((f"{size // rows} bytes", speeds[size] * rows / size) for size in sizes),
    ]
    return [
        {
            "path": name,
            "product-days a second": median(speeds[name]),
            "bounded by": work,
            "share of that limit": f"{ratio(speeds[name], limit):.0%}",
        }
        for name, (work, limit) in zip(PATHS, limits, strict=True)
    ]


def jax_env(effort):
    """`JaxEnv` in float32 on JAX's default device: episodes under a cover rule, and their gradients."""
    env, envs = JaxEnv("supermarket"), ENVS if effort.rounds > 1 else 4
    keys = jax.random.split(jax.random.key(0), envs)

    def episode(days, key):
        def period(carry, _):
            state, obs = carry
            state, obs, reward, _ = env.step(state, days * obs.pace - obs.stock - obs.on_order)
            return (state, obs), reward.sum()

        return jax.lax.scan(period, env.reset(key), length=env.horizon)[1].sum()

    def trial(function):
        compiled = jax.jit(jax.vmap(function, (None, 0)))
        return timed(
            lambda: compiled(float(COVER), keys).block_until_ready().size * env.horizon * len(env.products),
            effort.seconds,
        )

    speeds = interleave(
        {"episodes": trial(episode), "with gradients": trial(jax.grad(episode))}, effort.rounds
    )
    return [
        {"device": jax.devices()[0].device_kind, **{name: median(rates) for name, rates in speeds.items()}}
    ]


def against_commit(commit, effort):
    """Every path in both commits, which take turns."""
    rows = []
    with release.trial_process(release.unpacked(commit)) as old, release.trial_process(release.ROOT) as new:
        for name, call in PATHS.items():
            sides = {commit: old, "now": new}
            trials = {side: functools.partial(run, (*call, effort.seconds)) for side, run in sides.items()}
            speeds = interleave(trials, effort.rounds)
            rates = {side: median(each) for side, each in speeds.items()}
            rows.append(
                {"product-days a second": name, **rates, "ratio": ratio(speeds["now"], speeds[commit])}
            )
    return rows


def growth(shop, effort):
    """Ten times the days is ten times the history and the episode."""
    products, days, envs = (200, 365, 64) if effort.rounds > 1 else (20, 100, 2)
    sizes = [
        (products, days, envs),
        (10 * products, days, envs),
        (products, 10 * days, envs),
        (products, days, 10 * envs),
    ]
    runners, rows = {}, []
    for size in sizes:
        task = resized(shop, *size[:2], horizon=size[1] // 4)
        tracemalloc.start()
        sim = fashionsim.make_batch(task, size[2])
        held = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
        runners[size] = episodes(sim, POLICY, effort.seconds)
        history = sum(array.nbytes for array in sim.kernel_params)
        rows.append(dict(zip(("products", "days", "envs"), size, strict=True)))
        rows[-1] |= {"history, MB": history / 1e6, "in all, MB": held / 1e6}
    speeds = interleave(runners, effort.rounds)
    for row, size in zip(rows, sizes, strict=True):
        row["memory, times"] = row["in all, MB"] / rows[0]["in all, MB"]
        work = size[0] * (size[1] // 4) * size[2] / (products * (days // 4) * envs)
        row["time, times"] = work * ratio(speeds[sizes[0]], speeds[size])
    return rows


def one_wide_episode(shop, effort):
    """The test of a shop of 50,000 products: one env, on one thread and on all."""
    task = resized(shop, 50_000 if effort.rounds > 1 else 500, 365, split="test")
    sims = {
        threads: fashionsim.make_batch(task, threads=threads, copy=False) for threads in (1, usable_cores())
    }

    def stepping(sim):
        action = sim.empty_action()
        sim.reset()
        return timed(lambda: sim.step(action)[3]["product_reward"].size, effort.seconds)

    rows = []
    for name in (POLICY, "heuristic", "sim.step"):
        trials = {
            threads: stepping(sim) if name == "sim.step" else episodes(sim, name, effort.seconds)
            for threads, sim in sims.items()
        }
        speeds = interleave(trials, effort.rounds)
        one, every = speeds[1], speeds[usable_cores()]
        rows.append(
            {
                "played by": name,
                "one thread": median(one),
                "all threads": median(every),
                "ratio": ratio(every, one),
            }
        )
    return rows


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commit", nargs="?", default=release.RELEASE)
    parser.add_argument("--rounds", type=int, default=9)
    options = parser.parse_args()
    chosen = timing.FULL._replace(rounds=options.rounds, seconds=0.3)
    print(markdown(against_commit(options.commit, chosen)), end="\n\n", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        print(markdown(against_jax(even_shop(Path(scratch) / "even"), chosen)))
