"""What `train` earns on dates and seeds that it never used, and the weights of the built-in `learned`.

    python -m bench.training history [FOLDER ...]  # the bundled histories and yours, against the best cover
    python -m bench.training store                 # the boutique and varied shops, against `trend`
    python -m bench.training multichannel          # against PPO; needs the sb3 extra and matplotlib
    python -m bench.training ppo-example           # examples/train_ppo.py on the stores
    python -m bench.training ENVIRONMENT --ship    # write that environment's `learned` instead

No learner's clock counts imports, compiling or the test.
"""

import contextlib
import json
import statistics
import sys
import time
from pathlib import Path

import numpy as np

import fashionsim
from bench import generated_shops
from bench.results import argument_parser, median_and_range, publish
from bench.scoreboard import COVERS
from fashionsim.evaluation.summary import interval, with_half_width

ROOT = Path(__file__).parents[1]
SEEDS = 5
BOUTIQUE, STORE_EPISODES, PPO_EPISODES = "fashion-v0", 6_400, 2_000
RETAILERS = ("easy", "medium_simple", "medium_challenge", "hard", "expert")
CURVE_SHARES = (1 / 16, 1 / 8, 1 / 4, 1 / 2, 1)
"""Shares of `--seconds`. `train` paces itself by its time limit, so each point is a training of its own."""
COLOURS = {"train": "#009e73", "PPO": "#0072b2", "heuristic": "#d55e00"}


def trainings(task, seeds, **keywords):
    """Train once for each seed from 0, without the closing test."""
    runs = []
    for seed in range(seeds):
        runs.append(fashionsim.train(task, seed=seed, test=False, **keywords))
        print(f"seed {seed}: {' '.join(runs[-1].summary())}", file=sys.stderr, flush=True)
    return runs


def cpu_seconds(runs):
    return round(statistics.median(run.cpu_seconds for run in runs))


def rollout_profit(sim, policy):
    """The mean profit over the first episode of each env."""
    sim.begin(0)
    return sim.rollout(policy)["profit"].mean()


def compared_profit(task, policy, episodes):
    """The mean profit on the seeds of `compare`, which training never plays."""
    return fashionsim.compare(task, {"policy": policy}, episodes, reward="profit")["profit"].mean()


def history_row(task, seeds, generations):
    """The baseline is the best `cover:N` on the test itself, which no shop could have known."""
    runs = trainings(task, seeds, generations=generations)
    sim = fashionsim.make_batch(task, split="test", autoreset=False)
    cover = max(COVERS, key=lambda policy: rollout_profit(sim, policy))
    middle = sorted(runs, key=lambda run: rollout_profit(sim, run.policy))[len(runs) // 2].policy
    table = fashionsim.compare(task, {"cover": cover, "learned": "learned", "trained": middle})
    return {
        "shop": f"`{sim.tasks[0].name}`",
        "`learned`": round(rollout_profit(sim, "learned")),
        "`learned` lead": interval(table.difference("learned", "cover").metrics["profit"]),
        "trained": median_and_range([rollout_profit(sim, run.policy) for run in runs]),
        "trained lead": interval(table.difference("trained", "cover").metrics["profit"]),
        "CPU seconds": cpu_seconds(runs),
    }


def history(options):
    tasks = ("supermarket", "drugstore", *options.folders)
    return [history_row(task, options.seeds, options.generations) for task in tasks]


def store(options):
    rows = []
    for trained_on, tested_on in ((BOUTIQUE, BOUTIQUE), (f"{BOUTIQUE}~0..31", f"{BOUTIQUE}~32..63")):
        runs = trainings(trained_on, options.seeds, seconds=options.seconds)
        trend = compared_profit(tested_on, "trend", STORE_EPISODES)
        leads = [compared_profit(tested_on, run.policy, STORE_EPISODES) / trend - 1 for run in runs]
        rows.append(
            {
                "trained on": f"`{trained_on}`",
                "tested on": f"`{tested_on}`",
                "lead over `trend`": median_and_range(leads, ".1%"),
                "CPU seconds": cpu_seconds(runs),
            }
        )
    return rows


def clocks():
    return np.array([time.perf_counter(), time.process_time()])


def train_curve(task, seed, options):
    """A learning curve of `train`, as rows of wall seconds, CPU seconds and test profit."""
    fashionsim.train(task, generations=1, threads=1, test=False)  # so that compiling is not timed
    curve = [(0, 0, compared_profit(task, "heuristic", PPO_EPISODES))]  # the first weights play as it does
    for share in CURVE_SHARES:
        began, seconds = clocks(), share * options.seconds
        training = fashionsim.train(task, seconds=seconds, seed=seed, threads=options.threads, test=False)
        curve.append((*(clocks() - began), compared_profit(task, training.policy, PPO_EPISODES)))
    print(f"{task}, seed {seed}: {' '.join(training.summary())}", file=sys.stderr, flush=True)
    return curve


def ppo_curve(task, seed, options):
    """The same rows for PPO, at each of the example's checkpoints."""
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
        curve.append((*taken, compared_profit(task, policy, PPO_EPISODES)))
        began = clocks() - taken

    with contextlib.redirect_stdout(sys.stderr):
        train_ppo.train(task, 1, seed)  # so that compiling is not timed
        began = clocks()
        train_ppo.train(task, options.ppo_steps or train_ppo.STEPS, seed, watch)
    if kept:
        kept.parent.mkdir(parents=True, exist_ok=True)
        kept.write_text(json.dumps(curve))
    return curve


def plot_curves(results, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 3.8), layout="constrained")
    for axes, (task, heuristic, learners) in zip(figure.subplots(1, len(results)), results, strict=True):
        for name, curves in learners.items():
            wall, _, profits = np.array(curves).transpose(2, 0, 1)
            seconds, colour = np.median(wall, axis=0), COLOURS[name]
            label = (
                f"{name}, median and range of {len(curves)} seeds" if len(curves) > 1 else f"{name}, one seed"
            )
            axes.plot(seconds, np.median(profits, axis=0), "o-", color=colour, markersize=3, label=label)
            axes.fill_between(
                seconds, profits.min(axis=0), profits.max(axis=0), color=colour, alpha=0.2, lw=0
            )
        axes.axhline(heuristic, color=COLOURS["heuristic"], linestyle="--", label="heuristic")
        axes.set(title=task, xlabel="Seconds of training")
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
    figure.axes[0].set_ylabel(f"Mean profit on {PPO_EPISODES:,} test seeds")
    figure.legend(
        *figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False
    )
    figure.savefig(path, dpi=110)


def multichannel(options):
    """`train` against the PPO example, on the same test seeds. It also plots their learning curves."""
    results, rows = [], []
    for task in ("hard", "expert"):
        learners = {
            "PPO": [ppo_curve(task, seed, options) for seed in range(options.ppo_seeds)],
            "train": [train_curve(task, seed, options) for seed in range(options.seeds)],
        }
        results.append((task, compared_profit(task, "heuristic", PPO_EPISODES), learners))
        for name, curves in learners.items():
            if curves:
                seconds, _, profits = np.array(curves)[:, -1].T
                figures = {"profit": median_and_range(profits), "seconds": np.median(seconds)}
                rows.append({"task": f"`{task}`", "learner": name, **figures})
    if options.seeds and options.ppo_seeds:
        picture = ROOT / ("docs/images" if options.docs else "build") / "train-against-ppo.png"
        picture.parent.mkdir(exist_ok=True)
        plot_curves(results, picture)
    return rows


def ppo_example(options):
    """One training of the example on each store, against a flat action of zeros and the heuristic."""
    import torch

    from examples import train_ppo

    torch.set_num_threads(1)  # as the example does
    rows = []
    for task in ("kirana", BOUTIQUE):
        with contextlib.redirect_stdout(sys.stderr):
            model, policy, _ = train_ppo.train(task, options.ppo_steps or train_ppo.STEPS, 0)
        shape = model.action_space.shape
        zeros = fashionsim.flat_policy(lambda obs, shape=shape: np.zeros((len(obs), *shape)))
        policies = {"zero action": zeros, "PPO": policy, "heuristic": "heuristic"}
        table = fashionsim.compare(task, policies, PPO_EPISODES, reward="profit")
        profits = {name: round(table.results[name].metrics["profit"].mean) for name in ("zero action", "PPO")}
        lead = with_half_width(table.difference("PPO", "heuristic").metrics["profit"]).replace(" +/- ", "±")
        rows.append({"task": f"`{task}`", **profits, "lead over `heuristic`": lead})
    return rows


def shipped_training(environment):
    """The tasks and keywords that train an environment's `learned`, at any speed of machine."""
    if environment == "history":
        # Steady shops are doubled, as their gains are small beside the other shops' noise.
        seeds = [*range(384), *range(384, 768, 8)]
        return [generated_shops.splits(seed) for seed in seeds], {"generations": 2_000, "lessons": 32}
    if environment == "store":
        return [generated_shops.market_store(seed) for seed in range(1_000, 1_192)], {"generations": 2_000}
    varied = [fashionsim.vary(task, seed) for seed in range(3) for task in RETAILERS]
    redrawn = [generated_shops.redrawn_retailer(task, seed) for seed in range(3, 15) for task in RETAILERS]
    listed = map(generated_shops.listed_retailer, range(40))
    return [*RETAILERS, *varied, *redrawn, *listed], {"generations": 2_500}


def ship(environment):
    tasks, keywords = shipped_training(environment)
    [run] = trainings(tasks, 1, start="scratch", **keywords)
    run.policy.save(ROOT / "data" / "learned" / f"{run.policy.environment}.json")


def main():
    tables = {"history": history, "store": store, "multichannel": multichannel, "ppo-example": ppo_example}
    parser = argument_parser(__doc__)
    parser.add_argument("table", choices=tables)
    parser.add_argument("folders", nargs="*", help="further histories")
    parser.add_argument("--seeds", type=int, default=SEEDS, help="how many trainings (default %(default)s)")
    parser.add_argument("--seconds", type=float, help="of the others (default 60, or 10 against PPO)")
    parser.add_argument("--generations", type=int, default=300, help="on a history (default %(default)s)")
    parser.add_argument("--ship", action="store_true", help="write data/learned/ENVIRONMENT.json instead")
    ppo = parser.add_argument_group("against PPO")
    ppo.add_argument("--threads", type=int, default=1, help="of `train` (default 1, as PPO has)")
    ppo.add_argument("--ppo-seeds", type=int, default=SEEDS, help="(default %(default)s)")
    ppo.add_argument("--ppo-steps", type=int, help="for a quick trial (default: the example's)")
    ppo.add_argument("--keep", type=Path, metavar="DIR", help="save PPO's curves here, and reuse them")
    options = parser.parse_args()
    options.seconds = options.seconds or (10 if options.table == "multichannel" else 60)
    if not options.ship:
        publish(f"train_{options.table}", tables[options.table](options), options.docs)
    elif options.table == "ppo-example":
        parser.error("--ship needs an environment")
    else:
        ship(options.table)


if __name__ == "__main__":
    main()
