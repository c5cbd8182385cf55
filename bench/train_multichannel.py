"""`train` against the PPO example on `hard` and `expert`: profit on the same test seeds, and the time taken.

    python -m bench.train_multichannel                        # both; needs the sb3 extra and matplotlib
    python -m bench.train_multichannel --seeds 0 --keep DIR   # PPO alone; a later --keep DIR reuses its runs
    python -m bench.train_multichannel --ship                 # write the built-in `learned`

Neither learner's clock counts imports, compiling or the test.
"""

import argparse
import contextlib
import json
import random
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import fashionsim
from bench import schooling
from fashionsim.importing.retailer import task_from_spreadsheet
from fashionsim.multichannel.scenario import Scenario, load_scenario

TASKS, BUNDLED = ("hard", "expert"), ("easy", "medium_simple", "medium_challenge", "hard", "expert")
PICTURE = Path(__file__).parents[1] / "docs" / "images" / "train-against-ppo.png"
COLOURS = {"train": "#009e73", "PPO": "#0072b2", "heuristic": "#d55e00"}
EPISODES = 2_000
SHARES = (1 / 16, 1 / 8, 1 / 4, 1 / 2, 1)
"""Of `--seconds`. `train` paces itself by the time it is given, so each point is a training of its own."""
GENERATIONS, VARIED, REFITTED, LISTED = 2_500, 3, 12, 40
"""Of the policy that ships, and its shops. Those varied and refitted are for each bundled task."""


def profit(task, policy):
    table = fashionsim.compare(task, {"policy": policy}, EPISODES, reward="profit", threads=1)
    return table.results["policy"].metrics["profit"].mean


def clocks():
    return np.array([time.perf_counter(), time.process_time()])


def train_curve(task, seed, options):
    """Rows of wall seconds, CPU seconds and test profit."""
    fashionsim.train(task, generations=1, threads=1, test=False)  # which compiles
    curve = [(0, 0, profit(task, "heuristic"))]  # the first weights play just as it does
    for share in SHARES:
        began, seconds = clocks(), share * options.seconds
        training = fashionsim.train(task, seconds=seconds, seed=seed, threads=options.threads, test=False)
        curve.append((*(clocks() - began), profit(task, training.policy)))
    print(f"{task}, seed {seed}: {' '.join(training.summary())}", file=sys.stderr, flush=True)
    return curve


def ppo_curve(task, seed, options):
    """Likewise, at each of the example's checkpoints."""
    kept = options.keep and options.keep / f"ppo-{task}-seed-{seed}-steps-{options.ppo_steps or 'usual'}.json"
    if kept and kept.exists():
        return json.loads(kept.read_text())
    import torch

    from examples import train_ppo

    torch.set_num_threads(1)  # as the example does
    curve = []

    def watch(policy):
        nonlocal began
        taken = clocks() - began
        curve.append((*taken, profit(task, policy)))
        began = clocks() - taken

    with contextlib.redirect_stdout(sys.stderr):
        train_ppo.train(task, 1, seed)  # which compiles
        began = clocks()
        train_ppo.train(task, options.ppo_steps or train_ppo.STEPS, seed, watch)
    if kept:
        kept.parent.mkdir(parents=True, exist_ok=True)
        kept.write_text(json.dumps(curve))
    return curve


def rows(task, heuristic, learners):
    yield task, "heuristic", "", f"{heuristic:,.0f}", "", ""
    for name, curves in learners.items():
        if curves:
            wall, cpu, profits = np.array(curves)[:, -1].T
            times = (schooling.spread(seconds, ",.1f") for seconds in (wall, cpu))
            yield task, name, str(len(curves)), schooling.spread(profits), *times


def plot(results, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 3.8), layout="constrained")
    for axes, (task, heuristic, learners) in zip(figure.subplots(1, len(results)), results, strict=True):
        for name, curves in learners.items():
            wall, _, profits = np.array(curves).transpose(2, 0, 1)
            seconds, ink = np.median(wall, axis=0), COLOURS[name]
            label = (
                f"{name}, median and range of {len(curves)} seeds" if len(curves) > 1 else f"{name}, one seed"
            )
            axes.plot(seconds, np.median(profits, axis=0), "o-", color=ink, markersize=3, label=label)
            axes.fill_between(seconds, profits.min(axis=0), profits.max(axis=0), color=ink, alpha=0.2, lw=0)
        axes.axhline(heuristic, color=COLOURS["heuristic"], linestyle="--", label="heuristic")
        axes.set(title=task, xlabel="Seconds of training")
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
    figure.axes[0].set_ylabel(f"Mean profit on {EPISODES:,} test seeds")
    figure.legend(
        *figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False
    )
    figure.savefig(path, dpi=110)


def refitted(task, seed):
    """`vary` keeps a task's terms, customers and price bounds, which users' own shops do not."""
    keys, dice = fashionsim.vary(task, seed).model_dump(), random.Random(f"{task} {seed}")
    volume, one_segment, tight = dice.choice((0.25, 1, 1, 4, 16)), dice.random() < 0.4, dice.random() < 0.5
    for product in keys["products"]:
        for key in ("stock", "max_inventory"):
            product[key] = round(product[key] * volume)
        product["max_inventory"] *= dice.choice((1, 3))
        product["demand_budget"] *= volume
        product["demand_luxury"] *= 0 if one_segment else volume
        product["elasticity"] *= dice.uniform(0.6, 1.5)
        product["holding_cost"] *= dice.choice((0.05, 0.3, 1))
        product["cost"] *= dice.uniform(0.6, 1.1)
        product["promotion_scale"] *= volume * dice.choice((0.5, 1, 3, 6))
        if one_segment:
            product["price_luxury"] = product["price_budget"]
        if tight:
            product["max_price"] = product["price_luxury"] * dice.uniform(1, 1.3)
    if dice.random() < 0.5:
        keys |= {"reliability": 1, "lead_spread": 0, "disruption_rate": 0}
    keys |= {
        "horizon": dice.choice((keys["horizon"], 45, 90)),
        "cash": keys["cash"] * volume * dice.choice((0.5, 1, 3)),
        "cash_floor": keys["cash_floor"] * volume,
        "bundle": dice.random() < 0.7,
        "stock_at_cost": dice.random() < 0.5,
        "order_fee": volume * dice.choice((0, 0, 2, 10)),
        "stockout_penalty": dice.choice((0, 2)),
    }
    return Scenario(**keys)


def listed(seed):
    """What `fashionsim new --from` makes of a made-up product list."""
    dice, lines = random.Random(seed), ["name,cost,price,stock,daily sales,lead time,elasticity"]
    for number in range(dice.choice((1, 3, 8, 16))):
        price, sales = dice.uniform(50, 150), 10 ** dice.uniform(-1.3, 2.3)
        cost, stock = price * dice.uniform(0.35, 0.85), int(sales * dice.choice((0, 3, 10, 30, 100)))
        lead, elasticity = dice.choice((1, 2, 3, 7, 14, 28)), dice.choice((0.8, 1.5, 1.5, 1.5, 2, 3))
        lines.append(f"P{number},{cost:.2f},{price:.2f},{stock},{sales:.2f},{lead},{elasticity}")
    with tempfile.TemporaryDirectory() as folder:
        source, task = Path(folder, "products.csv"), Path(folder, f"listed-{seed}.toml")
        source.write_text("\n".join(lines))
        task_from_spreadsheet(source, task)
        return load_scenario(task)


def ship(threads):
    varied = [fashionsim.vary(task, seed) for seed in range(VARIED) for task in BUNDLED]
    refits = [refitted(task, VARIED + seed) for seed in range(REFITTED) for task in BUNDLED]
    schooling.ship([*BUNDLED, *varied, *refits, *map(listed, range(LISTED))], GENERATIONS, threads=threads)


def main():
    flags = schooling.parser(__doc__, seconds=10)
    flags.formatter_class = argparse.RawDescriptionHelpFormatter
    flags.add_argument("--threads", type=int, default=1, help="of `train` (default 1, as PPO has)")
    flags.add_argument("--ppo-seeds", type=int, default=schooling.SEEDS, help="(default %(default)s)")
    flags.add_argument("--ppo-steps", type=int, help="for a quick trial (default: the example's)")
    flags.add_argument("--keep", type=Path, metavar="DIR", help="save PPO's curves here, and reuse them")
    flags.add_argument("--picture", type=Path, default=PICTURE, help="drawn when both learners have run")
    flags.add_argument("--ship", action="store_true", help="write data/learned/multichannel.json instead")
    options = flags.parse_args()
    if options.ship:
        return ship(options.threads)
    results = []
    for task in TASKS:
        learners = {
            "PPO": [ppo_curve(task, seed, options) for seed in range(options.ppo_seeds)],
            "train": [train_curve(task, seed, options) for seed in range(options.seeds)],
        }
        results.append((task, profit(task, "heuristic"), learners))
    headings = ("task", "policy", "seeds", "profit", "wall seconds", "CPU seconds")
    schooling.show(headings, [row for result in results for row in rows(*result)])
    if options.seeds > 0 and options.ppo_seeds > 0:
        plot(results, options.picture)


if __name__ == "__main__":
    main()
