"""The history engine against the same shop in JAX, at ten times each size, and on one wide episode."""

import dataclasses
import datetime
import tracemalloc
from statistics import median

import jax
import jax.numpy as jnp
import numpy as np

import fashionsim
from bench.public_shops import write_folder
from bench.timing import interleave, ratio, timed
from fashionsim.batch.threads import usable_cores
from fashionsim.history.loader import load_scenario
from fashionsim.history.scenario import Products

PRODUCTS, DAYS, HORIZON, LEAD, PACK, LIFE, COVER = 200, 730, 91, 3, 6, 7, 5
PRICE, COST, HOLDING = 5.0, 3.0, 0.002
POLICY = f"cover:{COVER}"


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
    """A lap of whole episodes, in product-days a second."""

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
    seconds, sizes = effort.seconds, (64, 256, 1024) if effort.rounds > 1 else (64,)
    plays = {
        "even": (shop, POLICY),
        "rule": ("supermarket", POLICY),
        "heuristic": ("supermarket", "heuristic"),
    }
    runners = {("jax", envs): jax_episodes(shop.sales, envs, seconds) for envs in sizes}
    for name, (task, policy) in plays.items():
        runners |= {
            (name, envs): episodes(fashionsim.make_batch(task, envs), policy, seconds) for envs in sizes
        }
    speeds = interleave(runners, effort.rounds)
    best = {name: np.max([speeds[name, envs] for envs in sizes], axis=0) for name in ("jax", *plays)}
    shops = {"even": "even, against JAX", "rule": "supermarket", "heuristic": "supermarket"}
    rows = [
        {"shop": shops[name], "policy": plays[name][1], "product-days a second": median(best[name])}
        for name in plays
    ]
    rows[0] |= {"JAX": median(best["jax"]), "ratio": ratio(best["even"], best["jax"])}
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
        laps = {
            threads: stepping(sim) if name == "sim.step" else episodes(sim, name, effort.seconds)
            for threads, sim in sims.items()
        }
        speeds = interleave(laps, effort.rounds)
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
